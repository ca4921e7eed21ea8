package soak

import (
	"crypto/sha1"
	"fmt"
)

const (
	script = `redis.call('HINCRBY', KEYS[1], 'count', 1)
		redis.call('ZADD', KEYS[2], ARGV[1], ARGV[2])
		return cjson.encode({redis.call('HLEN', KEYS[1]), redis.call('ZCARD', KEYS[2])})`
	library = `#!lua name=soak
		redis.register_function('turn', function(keys, args)
			redis.call('LPUSH', keys[1], args[1])
			redis.call('LTRIM', keys[1], 0, args[2])
			return redis.call('INCR', keys[2])
		end)`
)

var scriptSHA = fmt.Sprintf("%x", sha1.Sum([]byte(script)))

var definitions = []string{
	"FUNCTION LOAD REPLACE $library",
	"SCRIPT LOAD $script",
	"FT.CREATE kept ON HASH PREFIX 1 kept:doc: SCHEMA text TEXT tag TAG n NUMERIC SORTABLE",
	"FT.CREATE loose ON JSON PREFIX 1 loose: SCHEMA $.text AS text TEXT $.n AS n NUMERIC $.v AS v VECTOR HNSW 6 TYPE FLOAT32 DIM 2 DISTANCE_METRIC L2",
}

// keptTable depends on neither time nor chance, so a twin can follow it. Its keys have no deadline, and are never evicted.
var keptTable = parseTable(`
	SET @string $blob GET
	SETRANGE @string $n $v
	GETRANGE @string 0 $n
	5 MSET @left $v @right $blob
	5 MGET @left @right
	INCRBY @counter $n
	5 INCRBYFLOAT @float $f
	SETBIT @bits $n$few 1
	BITFIELD @bits INCRBY u8 $n $few
	5 BITOP XOR @mixed @bits @left
	5 BITCOUNT @bits
	PFADD @hll ... $m$few
	3 PFMERGE @hlls @hll

	20 HSET @hash ... $m $v
	HDEL @hash ... $m
	HPEXPIREAT @hash $far FIELDS 2 m$few $m
	5 HSETEX @hash PXAT $far FIELDS 1 m$few $v
	5 HPERSIST @hash FIELDS 1 m$few
	HMGET @hash ... $m
	2 HGETALL @hash

	20 RPUSH @list ... $v
	LPUSH @list $v
	LPOP @list $few
	LTRIM @list 0 $most
	5 LINSERT @list BEFORE a $v
	5 LREM @list 1 $v
	5 LMOVE @list @list LEFT RIGHT
	5 LRANGE @list $n -1
	2 SORT @list ALPHA LIMIT 0 $most STORE @sorted

	20 SADD @set ... $m
	SADD @ints ... $n
	SREM @set ... $m
	5 SREM @ints ... $n
	5 SMOVE @ints @set $n
	2 SUNIONSTORE @union @set @ints
	2 SINTER @set @union

	20 ZADD @zset ... $f $m
	ZINCRBY @zset $f $m
	ZREM @zset ... $m
	5 ZPOPMIN @zset $few
	5 ZRANGE @zset $f +inf BYSCORE LIMIT 0 20 WITHSCORES
	2 ZUNIONSTORE @zunion 2 @zset @set
	GEOADD @geo ... $f $f $m
	3 GEOSEARCH @geo FROMLONLAT $f $f BYRADIUS 500 km

	5 XGROUP CREATE @stream group 0 MKSTREAM
	30 XADD @stream MAXLEN $most $seq-0 field $v
	XREADGROUP GROUP group c$few COUNT $few STREAMS @stream >
	5 XAUTOCLAIM @stream group c$few 0 0 COUNT 20 JUSTID
	3 XGROUP DELCONSUMER @stream group c$few
	5 XACK @stream group ... $recent-0
	5 XDEL @stream ... $recent-0
	5 XPENDING @stream group

	ARSET @array $n$few ... $v
	ARDEL @array ... $n$few
	2 ARDELRANGE @array $n $n$few
	ARRING @ring $most ... $v
	5 ARLASTITEMS @ring $few

	3 JSON.SET @json $ {"n":0,"list":[],"map":{}} NX
	JSON.SET @json $.map.$m {"text":"$v","n":[$n,$f]}
	5 JSON.DEL @json $.map.$m
	JSON.NUMINCRBY @json $.n $few
	JSON.ARRAPPEND @json $.list ... "$v"
	5 JSON.ARRTRIM @json $.list 0 $most
	5 JSON.GET @json $.map.$m

	BF.MADD @bloom ... $m
	CF.ADDNX @cuckoo $m
	5 CF.DEL @cuckoo $m
	2 CMS.INITBYDIM @cms 200 4
	CMS.INCRBY @cms ... $m $few
	2 TOPK.RESERVE @topk 8
	TOPK.ADD @topk ... $m
	2 TDIGEST.CREATE @tdigest
	TDIGEST.ADD @tdigest ... $f
	3 TDIGEST.QUANTILE @tdigest 0.5 0.9

	20 TS.ADD @series $seq $f RETENTION $most$few CHUNK_SIZE 128
	5 TS.ADD @series $recent $f ON_DUPLICATE MAX RETENTION $most$few
	5 TS.RANGE @series - + AGGREGATION max 1000

	20 VADD @vectors VALUES 3 $f $f $f $m SETATTR {"n":$n}
	VREM @vectors $m
	5 VSIM @vectors VALUES 3 $f $f $f COUNT 5

	MULTI ; INCR @counter ; SADD @set $m ; LPOP @list ; EXEC
	WATCH @counter ; MULTI ; DECR @counter ; HSET @hash $m $v ; EXEC
	EVAL $script 2 @hash @zset $f $m
	EVALSHA $sha 2 @hash @zset $f $m
	FCALL turn 2 @list @counter $v $most

	1 COPY @hash @copy REPLACE
	1 COPY @zset @copy REPLACE
	1 COPY @stream @copy REPLACE
	1 COPY @json @copy REPLACE
	1 COPY @vectors @copy REPLACE
	1 RENAME @copy @renamed
	1 UNLINK @renamed
`)

// searchTable has one client, which so knows all that the index holds.
var searchTable = parseTable(`
	40 HSET @$doc text $word~$word~$v tag $word n $n
	HSET @$doc n $n
	5 DEL @$doc
	2 FT.SEARCH kept $word~@n:[0~$n] LIMIT 0 0
	2 FT.AGGREGATE kept * GROUPBY 1 ~@tag REDUCE COUNT 0 AS count REDUCE SUM 1 ~@n AS sum
	1 FT.TAGVALS kept tag
`)

// looseTable depends on time and chance, and several clients share its keys. No line may get an error.
var looseTable = parseTable(`
	SET @string$few $blob PX $soon
	SET @brief$n $v PX $soon
	GETEX @string$few PX $soon
	INCREX @counter PX $soon
	20 HSETEX @hash PX $soon FIELDS 2 $m $v m$few $v
	HSET @hash ... $m $v
	HPEXPIRE @hash $soon FIELDS 3 $m $m $m
	HRANDFIELD @hash $few
	HSCAN @hash 0
	SADD @set ... $m
	SPOP @set $few
	1 PEXPIRE @set $soon
	1 EXPIRE @hash 10000000

	MULTI ; RPUSH @list ... $v ; LTRIM @list 0 $most ; EXEC
	ZADD @zset ... $f $m
	1 PEXPIRE @zset $soon
	20 XADD @stream MAXLEN $most * field $v
	EVAL return~redis.call('SPOP',KEYS[1])~or~$seq 1 @set
	EVAL return~redis.call('SET',KEYS[1],redis.call('TIME')[2],'PX',ARGV[1]) 1 @time $soon
	WATCH @watched ; MULTI ; INCR @watched ; PEXPIRE @watched $soon ; EXEC

	MULTI ; JSON.SET @json$doc $ {"text":"$word~$v","n":$n,"v":[$f,$f]} ; EXEC
	5 PEXPIRE @json$doc $soon
	5 EXPIRE @json$doc 10000000
	1 FT.SEARCH loose $word|~@n:[0~$n] LIMIT 0 5
	1 FT.SEARCH loose *=>[KNN~3~@v~$V] PARAMS 2 V AAAABBBB DIALECT 2
	1 FT.AGGREGATE loose * LOAD 1 ~@n WITHCURSOR COUNT 1 MAXIDLE 500
	TS.ADD @series * $f RETENTION 20000 ON_DUPLICATE SUM LABELS kind soak
	1 TS.MRANGE - + COUNT 3 FILTER kind=soak

	PUBLISH news$few $blob
	SPUBLISH @news $v
	2 SCAN 0 COUNT 100
	1 RANDOMKEY
	1 INFO
`)

// blockingTable waits for what looseTable writes.
var blockingTable = parseTable(`
	BLPOP @list @none 0.$few
	BLMPOP 0.$few 1 @list RIGHT COUNT $most
	BZPOPMIN @zset 0.$few
	BZMPOP 0.$few 1 @zset MAX COUNT $most
	XREAD BLOCK $soon STREAMS @stream $
	EVAL return~redis.pcall('XGROUP','CREATE',KEYS[1],'group','0','MKSTREAM')and~1 1 @stream ; XREADGROUP GROUP group c$few BLOCK $soon NOACK STREAMS @stream >
	3 INCR @waited ; WAIT 1 $soon
`)
