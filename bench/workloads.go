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

// extraWorkloads are the other families, and the reads of many items.
func extraWorkloads() []workload {
	value := fmt.Sprintf("{value:%d}", *valueBytes)
	set, setbit, pfadd := "SET key:{item} "+value, "SETBIT bit:{key} {score} 1", "PFADD hll:{key} {int}"
	xadd := "XADD str:{key} MAXLEN ~ 1000000 * field " + value
	return []workload{
		{"set-ex", set, []string{set + " EX {score}"}, 0},
		{"mget-10", set, []string{"MGET" + strings.Repeat(" key:{other}", 10)}, 0},
		{"lrange-100", "RPUSH lst:{key} " + value, []string{"LRANGE lst:{key} 0 99"}, 1000},
		{"zrange-10", "ZADD zst:{key} {score} mem:{item}", []string{"ZRANGE zst:{key} {field}e2 +inf BYSCORE LIMIT 0 10 WITHSCORES"}, 0},
		{"xadd", xadd, []string{xadd}, 0},
		{"setbit", setbit, []string{setbit}, 0},
		{"pfadd", pfadd, []string{pfadd}, 0},
		{"geosearch", "GEOADD geo:{key} {field}e-4 {score}e-6 mem:{item}", []string{"GEOSEARCH geo:{key} FROMMEMBER mem:{item} BYRADIUS 2 km ASC"}, 0},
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
