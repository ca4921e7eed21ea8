package main

import (
	"fmt"
	"strings"
)

// workload is a data set and the commands timed on it, written as package load
// describes. Keys and members are 14 bytes long.
type workload struct {
	name           string
	fill           string // Run once for each item beforehand.
	commands       []string
	collectionSize int
}

func workloads() []workload {
	value := fmt.Sprintf("{value:%d}", *valueBytes)
	set := "SET key:{item} " + value
	hset := "HSET hsh:{key} fld:{item} " + value
	sadd := "SADD set:{key} mem:{item}"
	zadd := "ZADD zst:{key} {score} mem:{item}"
	lpush := "LPUSH lst:{key} " + value
	var tenFields strings.Builder
	for i := range 10 {
		fmt.Fprintf(&tenFields, " field%d %s", i, value)
	}
	timed := func(name, fill string, commands ...string) workload {
		return workload{name, fill, commands, *collectionSize}
	}
	return []workload{
		timed("get", set, "GET key:{item}"),
		timed("set", set, set),
		timed("incr", "SET key:{item} {score}", "INCR key:{item}"),
		timed("hset", hset, hset),
		timed("hgetall", "HSET hsh:{item}"+tenFields.String(), "HGETALL hsh:{item}"),
		timed("sadd", sadd, sadd),
		timed("zincrby", zadd, "ZINCRBY zst:{key} {score} mem:{item}"),
		timed("zrank", zadd, "ZRANK zst:{key} mem:{item}"),
		timed("lpush/rpop", lpush, lpush, "RPOP lst:{key}"),
	}
}

// shapes are the data sets whose memory is measured.
var shapes = []workload{
	{name: "string-10", fill: "SET key:{item} {random:10}"},
	{name: "string-10-ttl", fill: "SET key:{item} {random:10} EX {score}"},
	{name: "counter", fill: "INCRBY key:{item} {score}"},
	{name: "string-100", fill: "SET key:{item} {random:100}"},
	{name: "hash-of-10", fill: "HSET hsh:{key} f{field} {random:12}", collectionSize: 10},
	{name: "hash-of-10000", fill: "HSET hsh:{key} fld:{item} {random:12}", collectionSize: 10_000},
	{name: "set-of-10000", fill: "SADD set:{key} mem:{item}", collectionSize: 10_000},
	{name: "intset-of-10000", fill: "SADD set:{key} {int}", collectionSize: 10_000},
	{name: "one-zset", fill: "ZADD zst:{key} {score} mem:{item}"},
	{name: "list-of-10000", fill: "RPUSH lst:{key} {random:20}", collectionSize: 10_000},
}
