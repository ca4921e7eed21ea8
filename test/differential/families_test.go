package differential

// Each line is a command in the notation of grammar_test.go. A leading number
// is its weight, which is otherwise 10.

const stringCommands = `
	30 SET $str $value [NX|XX|IFEQ $value|IFNE $value|IFDEQ $digest|IFDNE $digest] [GET] [EX $ttl|PX $ttl|EXAT $at|PXAT $atms|KEEPTTL]
	SET $str ($int|$float)
	SET $str $value {(NX|XX|GET|KEEPTTL|EX $ttl|PXAT $atms|IFEQ $value)}
	(SETNX|GETSET|APPEND) $str $value
	(SETEX|PSETEX) $str $ttl $value
	20 (GET|GET|STRLEN|DIGEST|GETDEL) $str
	GETEX $str [EX $ttl|PX $ttl|EXAT $at|PXAT $atms|PERSIST]
	DELEX $str [IFEQ $value|IFNE $value|IFDEQ $digest|IFDNE $digest]
	(GETRANGE|SUBSTR) $str $index $index
	SETRANGE $str $index $value
	(INCR|DECR) $str
	(INCRBY|DECRBY) $str $int
	INCRBYFLOAT $str $float
	INCREX $str [BYINT $int] [SATURATE] [LBOUND $int] [UBOUND $int] [EX $ttl|PX $ttl|EXAT $at|PXAT $atms|PERSIST] [ENX]
	INCREX $str BYFLOAT $float [SATURATE] [LBOUND $float] [UBOUND $float] [(EX $ttl|PXAT $atms) [ENX]|PERSIST]
	MGET {$str}
	(MSET|MSETNX) {$str $value}
	MSETEX #{$str $value} [NX|XX] [EX $ttl|PX $ttl|EXAT $at|PXAT $atms|KEEPTTL]
	LCS $str $str [LEN] [IDX] [MINMATCHLEN $count] [WITHMATCHLEN]
	(TTL|PEXPIRETIME|OBJECT ENCODING|OBJECT ENCODING|DEL) $str`

const hashCommands = `
	30 (HSET|HSET|HMSET) $hash {$member $value}
	2 HSET $hash *{$member $int}
	HSETNX $hash $member $value
	20 (HGET|HEXISTS|HSTRLEN) $hash $member
	20 (HMGET|HDEL) $hash {$member}
	2 (HMGET|HDEL) $hash *{$member}
	HGETDEL $hash FIELDS #{$member}
	20 (HLEN|HKEYS|HVALS|HGETALL) $hash
	HINCRBY $hash $member $int
	HINCRBYFLOAT $hash $member $float
	HRANDFIELD $hash [$index [WITHVALUES]]
	HSCAN $hash 0 [MATCH $pattern] [COUNT $count] [NOVALUES]
	(OBJECT ENCODING|OBJECT ENCODING|DEL) $hash`

const listCommands = `
	40 (LPUSH|RPUSH|LPUSH|RPUSH|LPUSHX|RPUSHX) $list {$member}
	3 (LPUSH|RPUSH) $list *{$member}
	2 (LPUSH|RPUSH) $list $value
	20 (LPOP|RPOP) $list [$count]
	LMPOP #{$list} (LEFT|RIGHT) [COUNT $count]
	LLEN $list
	LINDEX $list $index
	LSET $list $index $value
	20 LRANGE $list $index $index
	4 LTRIM $list $index $index
	LINSERT $list (BEFORE|AFTER) $member $member
	LREM $list $index $member
	20 LPOS $list $member [RANK $index] [COUNT $count] [MAXLEN $count]
	LMOVE $list $list (LEFT|RIGHT) (LEFT|RIGHT)
	RPOPLPUSH $list $list
	(OBJECT ENCODING|OBJECT ENCODING|DEL) $list`

const setCommands = `
	20 SADD $set {$member}
	20 SADD $ints {$int}
	2 SADD $set *{$member}
	3 SADD $ints *{$int}
	20 (SREM|SMISMEMBER) ($set {$member}|$ints {$int})
	2 SREM ($set *{$member}|$ints *{$int})
	SISMEMBER ($set|$ints) $member
	(SCARD|SMEMBERS) ($set|$ints)
	SMOVE ($set|$ints) ($set|$ints) $member
	SPOP ($set|$ints) [$count]
	SRANDMEMBER ($set|$ints) [$index]
	20 (SINTER|SUNION|SDIFF) {($set|$ints)}
	(SINTERSTORE|SUNIONSTORE|SDIFFSTORE) $set {($set|$ints)}
	SINTERCARD #{($set|$ints)} [LIMIT $count]
	SSCAN ($set|$ints) 0 [MATCH $pattern] [COUNT $count]
	(OBJECT ENCODING|OBJECT ENCODING|DEL) ($set|$ints)`

const sortedSetCommands = `
	30 ZADD $zset {$float $member}
	20 ZADD $zset [NX|XX] [GT|LT] [CH] ({$float $member}|INCR $float $member)
	3 ZADD $zset {(NX|XX|GT|LT|CH|INCR)} {$float $member}
	3 ZADD $zset *{$int $member}
	ZADD $lex {0 $member}
	2 ZADD $lex *{0 $member}
	ZINCRBY $zset $float $member
	(ZREM|ZMSCORE) $zset {$member}
	1 ZREM $zset *{$member}
	(ZCARD $zset|ZSCORE $zset $member)
	(ZRANK|ZREVRANK) $zset $member [WITHSCORE]
	(ZCOUNT|ZCOUNT|ZREMRANGEBYSCORE) $zset $bound $bound
	(ZLEXCOUNT|ZLEXCOUNT|ZREMRANGEBYLEX) $lex $lexbound $lexbound
	4 ZREMRANGEBYRANK $zset $index $index
	(ZRANGE|ZREVRANGE) $zset $index $index [WITHSCORES]
	20 ZRANGE ($zset $index $index|$zset $bound $bound BYSCORE|$lex $lexbound $lexbound BYLEX) [REV] [LIMIT $index $index] [WITHSCORES]
	ZRANGESTORE $zset ($zset $index $index|$zset $bound $bound BYSCORE|$lex $lexbound $lexbound BYLEX) [REV] [LIMIT $count $index]
	(ZRANGEBYSCORE|ZREVRANGEBYSCORE) $zset $bound $bound [WITHSCORES] [LIMIT $index $index]
	(ZRANGEBYLEX|ZREVRANGEBYLEX) $lex $lexbound $lexbound [LIMIT $index $index]
	(ZPOPMIN|ZPOPMAX) $zset [$count]
	ZMPOP #{$zset} (MIN|MAX) [COUNT $count]
	ZRANDMEMBER $zset [$index [WITHSCORES]]
	(ZUNION|ZINTER) #{($zset|$zset|$set)} [WEIGHTS ={$float}] [AGGREGATE (SUM|MIN|MAX|COUNT)] [WITHSCORES]
	(ZUNIONSTORE|ZINTERSTORE) $zset #{($zset|$zset|$set)} [WEIGHTS ={$float}] [AGGREGATE (SUM|MIN|MAX|COUNT)]
	(ZDIFF #{($zset|$set)} [WITHSCORES]|ZDIFFSTORE $zset #{($zset|$set)})
	ZINTERCARD #{($zset|$zset|$set)} [LIMIT $count]
	ZSCAN $zset 0 [MATCH $pattern] [COUNT $count]
	4 SADD $set {$member}
	(OBJECT ENCODING|OBJECT ENCODING|DEL) ($zset|$lex)`

const blockingCommands = `
	30 (RPUSH $list {$member}|ZADD $zset {$float $member})
	(BLPOP|BRPOP) {$list} $timeout
	(BLMOVE $list $list (LEFT|RIGHT) (LEFT|RIGHT)|BRPOPLPUSH $list $list) $timeout
	BLMPOP $timeout #{$list} (LEFT|RIGHT) [COUNT $count]
	(BZPOPMIN|BZPOPMAX) {$zset} $timeout
	BZMPOP $timeout #{$zset} (MIN|MAX) [COUNT $count]`

const bitmapCommands = `
	SET $str $value
	20 SETBIT $str $index (0|1|1)
	GETBIT $str $index
	BITCOUNT $str [$index $index [BYTE|BIT]]
	20 BITPOS $str (0|1) [$index [$index [BYTE|BIT]]]
	BITOP (AND|OR|XOR|NOT|DIFF|DIFF1|ANDOR|ONE) $str {$str}
	30 BITFIELD $str {(GET $field $bit|[OVERFLOW (WRAP|SAT|FAIL)] (SET|INCRBY) $field $bit $int)}
	BITFIELD_RO $str [{GET $field $bit}]
	(GET|OBJECT ENCODING|DEL) $str`

const sketchCommands = `
	30 PFADD $str [{$member}]
	30 PFADD $str *{$int}
	20 PFCOUNT {$str}
	PFMERGE {$str}
	2 PFDEBUG (GETREG|DECODE|ENCODING|ENCODING|TODENSE) $str
	GET $str
	1 DEL $str`

const geoCommands = `
	30 GEOADD $geo [NX|XX] [CH] {$lon $lat $member}
	2 GEOADD $geo *{$lon $lat $member}
	(GEOPOS|GEOHASH) $geo [{$member}]
	GEODIST $geo $member $member [$unit]
	30 GEOSEARCH $geo (FROMMEMBER $member|FROMLONLAT $lon $lat) (BYRADIUS $length|BYBOX $length $length) $unit [ASC|DESC] [WITHCOORD] [WITHDIST] [WITHHASH]
	GEOSEARCHSTORE $geo $geo FROMLONLAT $lon $lat BYRADIUS $length $unit [COUNT $count]
	(GEORADIUS|GEORADIUS_RO) $geo $lon $lat $length $unit [WITHDIST] [COUNT $count] [DESC] [STORE $geo]
	(GEORADIUSBYMEMBER|GEORADIUSBYMEMBER_RO) $geo $member $length $unit [WITHCOORD] [STORE $geo]
	2 DEL $geo`

const keyCommands = `
	80 (SET $str $value|HSET $hash {$member $value}|RPUSH $list {($int|$int|$member)}|SADD $set {$member}|SADD $ints {$int}|ZADD $zset {$float $int})
	4 (HSET $hash *{$member $int}|RPUSH $list *{$int}|SADD $set *{$member}|SADD $ints *{$int}|ZADD $zset *{$int $member})
	(DEL|UNLINK|EXISTS|TOUCH) {$key}
	20 (TYPE|PERSIST|OBJECT ENCODING) $key
	20 (TTL|PTTL|EXPIRETIME|PEXPIRETIME) $key
	30 (EXPIRE $key $ttl|PEXPIRE $key $ttl|EXPIREAT $key $at|PEXPIREAT $key $atms) [NX|XX|GT|LT|{(NX|XX|GT|LT)}]
	(RENAME|RENAMENX) $key $key
	COPY $key $key [DB $db] [REPLACE]
	MOVE $key $db
	3 (SELECT $db|SWAPDB $db $db)
	(DBSIZE|RANDOMKEY|KEYS $pattern)
	SCAN 0 [MATCH $pattern] [COUNT $count] [TYPE (string|hash|LIST|set|zset|stream|array)]
	DUMP $key
	RESTORE $key (0|$ttl|$atms ABSTTL) $payload [REPLACE] [IDLETIME $count|FREQ $count]
	30 (SORT|SORT_RO) ($list|$ints|$zset) [BY (nosort|str*|hash*->m1)] [LIMIT $index $index] [{GET ($self|str*|hash*->m1|str0)}] [ASC|DESC] [ALPHA]
	SORT ($list|$ints|$set|$zset) [BY nosort] [GET str*] [DESC] [ALPHA] STORE $list
	1 (FLUSHDB|FLUSHALL|OBJECT FREQ $key) [SYNC|ASYNC]`

const transactionCommands = `
	150 MULTI
	250 EXEC
	20 DISCARD
	40 WATCH {$key}
	UNWATCH
	4 NOSUCHCOMMAND [$value]`

// background gives every family keys of other types, deadlines, and fresh starts.
const background = `
	4 (SET str0 text|HSET hash0 m1 1|RPUSH list0 1 2|SADD set0 m1 m2|ZADD zset0 1 m1)
	3 DEL $key
	3 (PEXPIREAT $key $atms|PEXPIRETIME $key|TYPE $key)`

var everyCommand = bitmapCommands + sketchCommands + geoCommands + streamCommands + arrayCommands +
	stringCommands + hashCommands + fieldExpiryCommands + listCommands + setCommands + sortedSetCommands + keyCommands + transactionCommands + scriptCommands

var families = []struct{ name, commands string }{
	{"strings", stringCommands},
	{"hashes", hashCommands},
	{"fieldexpiry", fieldExpiryCommands},
	{"lists", listCommands},
	{"sets", setCommands},
	{"sortedsets", sortedSetCommands},
	{"blocking", blockingCommands},
	{"bitmaps", bitmapCommands},
	{"hyperloglog", sketchCommands},
	{"geo", geoCommands},
	{"streams", streamCommands},
	{"arrays", arrayCommands},
	{"keys", keyCommands},
	{"scripting", scriptCommands + functionCommands},
	{"transactions", everyCommand},
}
