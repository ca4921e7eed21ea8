package main

import "fmt"

// fieldExpiryWorkloads are hashes whose fields have deadlines.
func fieldExpiryWorkloads() []workload {
	hsetex := fmt.Sprintf("HSETEX hsh:{key} EX {score} FIELDS 1 fld:{item} {value:%d}", *valueBytes)
	hexpire := "HEXPIRE hsh:{key} {score} FIELDS 1 fld:{item}"
	return []workload{
		{"hsetex", hsetex, []string{hsetex}, *collectionSize},
		{"hsetex-of-10", hsetex, []string{hsetex}, 10},
		{"hexpire", hsetex, []string{hexpire}, *collectionSize},
		{"hget-ttl", hsetex, []string{"HGET hsh:{key} fld:{item}"}, *collectionSize},
		{"hgetall-ttl", hsetex, []string{"HGETALL hsh:{key}"}, 10},
	}
}

var fieldExpiryShapes = []workload{
	{name: "hash-of-10-ttl", fill: "HSETEX hsh:{key} EX {score} FIELDS 1 f{field} {random:12}", collectionSize: 10},
	{name: "hash-of-10000-ttl", fill: "HSETEX hsh:{key} EX {score} FIELDS 1 fld:{item} {random:12}", collectionSize: 10_000},
}
