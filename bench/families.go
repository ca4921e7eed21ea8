package main

import (
	"fmt"
	"strings"
)

// familyWorkloads are the commands that take paths of their own, beyond those of the core and extra suites.
func familyWorkloads() []workload {
	value := fmt.Sprintf("{value:%d}", *valueBytes)
	set, hset, rpush := "SET key:{item} "+value, "HSET hsh:{key} fld:{item} "+value, "RPUSH lst:{key} "+value
	sadd, zadd := "SADD set:{key} mem:{item}", "ZADD zst:{key} {score} mem:{item}"
	// These have the same members in every key.
	sadds, zadds := "SADD set:{key} m{field}", "ZADD zst:{key} {score} m{field}"
	xadd := "XADD str:{key} * field " + value
	geoadd, bits := "GEOADD geo:{key} {field}e-4 {score}e-6 mem:{item}", "SETRANGE bit:{key} 100000 x"
	row := func(name string, size int, fill string, commands ...string) workload {
		return workload{name: name, collectionSize: size, fill: fill, commands: commands}
	}
	return []workload{
		row("ping", 0, "", "PING"),
		row("info", 0, set, "INFO"),
		row("config-get", 0, "", "CONFIG GET maxmemory"),
		row("client-setname", 0, "", "CLIENT SETNAME c{conn}"),
		row("time", 0, "", "TIME"),
		row("eval-trivial", 0, "", `EVAL "return 1" 0`),
		row("publish-to-none", 0, "", "PUBLISH news:{item} "+value),
		row("mset-10", 0, set, "MSET"+strings.Repeat(" key:{other} "+value, 10)),
		row("getex", 0, set, "GETEX key:{item} EX {score}"),
		row("setrange", 0, set, "SETRANGE key:{item} 3 abc"),
		row("getrange", 0, set, "GETRANGE key:{item} 3 20"),
		row("append/del", 0, "", "APPEND key:{item} "+value, "APPEND key:{item} "+value, "DEL key:{item}"),
		row("set-nx/getdel", 0, "", "SET lck:{item} "+value+" NX PX 30000", "GETDEL lck:{item}"),
		row("lcs-100", 0, "SET key:{item} {random:100}", "LCS key:{item} key:{other} LEN"),
		row("incrbyfloat", 0, "SET key:{item} {score}", "INCRBYFLOAT key:{item} 0.25"),
		row("del/set", 0, set, "DEL key:{item}", set),
		row("exists", 0, set, "EXISTS key:{item}"),
		row("expire/ttl", 0, set, "EXPIRE key:{item} {score}", "TTL key:{item}"),
		row("copy", 0, set, "COPY key:{item} new:{item} REPLACE"),
		row("rename", 0, "", "SET tmp:{conn} "+value, "RENAME tmp:{conn} key:{item}"),
		row("type", 0, set, "TYPE key:{item}"),
		row("memory-usage", 10, hset, "MEMORY USAGE hsh:{key}"),
		row("dbsize", 0, set, "DBSIZE"),
		row("copy-100", 100, hset, "COPY hsh:{key} out:{conn} REPLACE"),
		row("scan-100", 0, set, "SCAN {score} COUNT 100"),
		row("randomkey", 0, set, "RANDOMKEY"),
		row("dump-100", 100, hset, "DUMP hsh:{key}"),
		row("sort-100", 100, "RPUSH lst:{key} {score}", "SORT lst:{key} LIMIT 0 10"),
		row("bitcount-1k", 100, "SETRANGE bit:{key} 1000 x", "BITCOUNT bit:{key}"),
		row("bitop-1k", 100, "SETRANGE bit:{key} 1000 x", "BITOP XOR out:{conn} bit:{key} bit:0000000000"),
		row("bitop-and-100k", 1000, bits, "BITOP AND out:{conn} bit:{key} bit:0000000000"),
		row("bitcount-100k", 1000, bits, "BITCOUNT bit:{key}"),
		row("bitpos-100k", 1000, bits, "BITPOS bit:{key} 1"),
		row("bitfield", 100, "SETRANGE bit:{key} 1000 x", "BITFIELD bit:{key} INCRBY u8 #7 1"),
		row("pfcount", 10_000, "PFADD hll:{key} {int}", "PFADD hll:{key} {random:8}", "PFCOUNT hll:{key}"),
		row("pfmerge", 10_000, "PFADD hll:{key} {int}", "PFMERGE out:{conn} hll:{key}"),
		row("hget-of-100", 100, hset, "HGET hsh:{key} fld:{item}"),
		row("hincrby", 10, "HSET hsh:{key} f{field} 1", "HINCRBY hsh:{key} f{field} 1"),
		row("hmget-3", 20, "HSET hsh:{key} f{field} "+value, "HMGET hsh:{key} f{field} f00000 f00019"),
		row("hdel/hset", 1000, hset, "HDEL hsh:{key} fld:{item}", hset),
		row("hkeys-1000", 1000, hset, "HKEYS hsh:{key}"),
		row("hrandfield-10", 1000, hset, "HRANDFIELD hsh:{key} 10"),
		row("hscan-100", 10_000, hset, "HSCAN hsh:{key} 0 COUNT 100"),
		row("lindex", 10_000, rpush, "LINDEX lst:{key} 5000"),
		row("lpos-of-100", 100, "RPUSH lst:{key} e{field}", "LPOS lst:{key} e{field}"),
		row("lmove", 100, rpush, "LMOVE lst:{key} lst:{key} LEFT RIGHT"),
		row("lset", 10_000, rpush, "LSET lst:{key} 5000 "+value),
		row("linsert/lrem", 1000, "RPUSH lst:{key} e{field}", "LINSERT lst:{key} BEFORE e{field} x{conn}", "LREM lst:{key} 1 x{conn}"),
		row("lpush/ltrim", 100, rpush, "LPUSH lst:{key} "+value, "LTRIM lst:{key} 0 99"),
		row("rpush/blpop", 100, rpush, rpush, "BLPOP lst:{key} 0"),
		row("sismember", 0, sadd, "SISMEMBER set:{key} mem:{item}"),
		row("smembers-100", 100, sadd, "SMEMBERS set:{key}"),
		row("srandmember", 0, sadd, "SRANDMEMBER set:{key}"),
		row("sadd/spop", 1000, sadd, "SADD set:{key} {random:14}", "SPOP set:{key}"),
		row("smove", 1000, sadd, "SMOVE set:{key} out:{conn} mem:{item}", "SMOVE out:{conn} set:{key} mem:{item}"),
		row("sscan-100", 10_000, sadd, "SSCAN set:{key} 0 COUNT 100"),
		row("sdiff-1000", 1000, sadd, "SDIFF set:{key} set:none"),
		row("sinter-1000", 1000, sadds, "SINTERCARD 2 set:{key} set:0000000000"),
		row("sunionstore-1000", 1000, sadds, "SUNIONSTORE out:{conn} set:{key} set:0000000000"),
		row("zscore", 0, zadd, "ZSCORE zst:{key} mem:{item}"),
		row("zadd/zpopmin", 1000, zadd, "ZADD zst:{key} {score} {random:14}", "ZPOPMIN zst:{key}"),
		row("zcount", 0, zadd, "ZCOUNT zst:{key} {score} +inf"),
		row("zunionstore-1000", 1000, zadds, "ZUNIONSTORE out:{conn} 2 zst:{key} zst:0000000000"),
		row("zinterstore-1000", 1000, zadds, "ZINTERSTORE out:{conn} 2 zst:{key} zst:0000000000"),
		row("zrange-byscore-10", 0, zadd, "ZRANGE zst:{key} -inf {score} BYSCORE LIMIT 0 10 WITHSCORES"),
		row("zrange-bylex-10", 0, "ZADD zst:{key} 0 mem:{item}", "ZRANGE zst:{key} [mem:{item} + BYLEX LIMIT 0 10"),
		row("zadd/zremrangebyscore", 100, zadd, "ZADD zst:{key} 5 {random:14}", "ZREMRANGEBYSCORE zst:{key} 0 9"),
		row("zrandmember-10", 1000, zadd, "ZRANDMEMBER zst:{key} 10"),
		row("zscan-100", 10_000, zadd, "ZSCAN zst:{key} 0 COUNT 100"),
		row("geoadd", 0, "", geoadd),
		row("geodist", 0, geoadd, "GEODIST geo:{key} mem:{item} mem:{other}"),
		row("geopos", 0, geoadd, "GEOPOS geo:{key} mem:{item}"),
		row("xrange-10", 1000, xadd, "XRANGE str:{key} - + COUNT 10"),
		row("xrevrange-1", 1000, xadd, "XREVRANGE str:{key} + - COUNT 1"),
		row("xadd-capped", 1000, xadd, "XADD str:{key} MAXLEN ~ 1000 * field "+value),
		row("xread-10", 1000, xadd, "XREAD COUNT 10 STREAMS str:{key} 0"),
		row("xinfo", 1000, xadd, "XINFO STREAM str:{key}"),
		row("watch/multi", 0, set, "WATCH own:{conn}", "MULTI", "SET own:{conn} "+value, "EXEC"),
	}
}
