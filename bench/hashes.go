package main

import "fmt"

// fieldExpirySuite measures hashes whose fields have deadlines.
func fieldExpirySuite(products []product) error {
	if err := compareStandalone("Hash fields with deadlines", products, fieldExpiryWorkloads()); err != nil {
		return err
	}
	return compareMemory("Growth in resident bytes per hash field with a deadline", products, fieldExpiryShapes)
}

func fieldExpiryWorkloads() []workload {
	hsetex := fmt.Sprintf("HSETEX hsh:{key} EX {score} FIELDS 1 fld:{item} {value:%d}", *valueBytes)
	timed := func(name, command string, fields int) workload {
		return workload{name: name, fill: hsetex, commands: []string{command}, collectionSize: fields}
	}
	return []workload{
		timed("hsetex", hsetex, *collectionSize),
		timed("hsetex-of-10", hsetex, 10),
		timed("hexpire", "HEXPIRE hsh:{key} {score} FIELDS 1 fld:{item}", *collectionSize),
		timed("hget-ttl", "HGET hsh:{key} fld:{item}", *collectionSize),
		timed("hgetall-ttl", "HGETALL hsh:{key}", 10),
	}
}

var fieldExpiryShapes = []workload{
	{name: "hash-of-10-ttl", fill: "HSETEX hsh:{key} EX {score} FIELDS 1 f{field} {random:12}", collectionSize: 10},
	{name: "hash-of-10000-ttl", fill: "HSETEX hsh:{key} EX {score} FIELDS 1 fld:{item} {random:12}", collectionSize: 10_000},
}
