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
	then           string // Run after each fill, on the same connection.
	first          string // Run once before all else.
	setup          string // Run once on each connection beforehand.
	commands       []string
	collectionSize int
	listeners      int  // Further connections, subscribed to channel.
	mayRefuse      bool // Redis answers OOM now and then while it evicts.
	versusSet      bool // The peers lack the commands, and run plain SET in this row.
}

// runBy returns what a server runs in the workload's row.
func (w workload) runBy(p product) workload {
	if !w.versusSet || !p.isPeer {
		return w
	}
	set := fmt.Sprintf("SET key:{item} {value:%d}", *valueBytes)
	return workload{name: w.name, fill: set, commands: []string{set}}
}

const channel = "news"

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
		return workload{name: name, fill: fill, commands: commands, collectionSize: *collectionSize}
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
		{name: "set-ex", fill: set, commands: []string{set + " EX {score}"}},
		{name: "mget-10", fill: set, commands: []string{"MGET" + strings.Repeat(" key:{other}", 10)}},
		{name: "lrange-100", fill: "RPUSH lst:{key} " + value, commands: []string{"LRANGE lst:{key} 0 99"}, collectionSize: 1000},
		{name: "zrange-10", fill: "ZADD zst:{key} {score} mem:{item}", commands: []string{"ZRANGE zst:{key} {field}e2 +inf BYSCORE LIMIT 0 10 WITHSCORES"}},
		{name: "xadd", fill: xadd, commands: []string{xadd}},
		{name: "sadd-integers", fill: "SADD set:{key} {int}", commands: []string{"SREM set:{key} {int}", "SADD set:{key} {int}"}},
		{name: "setbit", fill: setbit, commands: []string{setbit}},
		{name: "pfadd", fill: pfadd, commands: []string{pfadd}},
		{name: "geosearch", fill: "GEOADD geo:{key} {field}e-4 {score}e-6 mem:{item}", commands: []string{"GEOSEARCH geo:{key} FROMMEMBER mem:{item} BYRADIUS 2 km ASC"}},
		{name: "xreadgroup", setup: "XGROUP CREATE str:{conn} group $ MKSTREAM", commands: []string{
			"XADD str:{conn} MAXLEN ~ 10000 {serial}-0 field " + value,
			"XREADGROUP GROUP group worker COUNT 1 STREAMS str:{conn} >",
			"XACK str:{conn} group {serial}-0"}},
		{name: "multi", fill: "MSET cnt:{item} 0 key:{item} " + value, commands: []string{"MULTI", set, "INCR cnt:{item}", "EXEC"}},
		{name: "publish-to-10", commands: []string{"PUBLISH " + channel + " " + value}, listeners: 10},
		{name: "publish-to-50", commands: []string{"PUBLISH " + channel + " " + value}, listeners: 50},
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
	{name: "set-of-300", fill: "SADD set:{key} mem:{item}", collectionSize: 300},
	{name: "zset-of-300", fill: "ZADD zst:{key} {score} mem:{item}", collectionSize: 300},
	{name: "list-of-300", fill: "RPUSH lst:{key} {random:20}", collectionSize: 300},
	{name: "stream", fill: "XADD str:{key} * field {random:20}"},
	{name: "stream-pending", setup: "XGROUP CREATE str:{conn} group $ MKSTREAM", fill: "XADD str:{conn} * field {random:20}",
		then: "XREADGROUP GROUP group worker COUNT 1 STREAMS str:{conn} >"},
}
