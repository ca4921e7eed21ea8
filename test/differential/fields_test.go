package differential

import (
	"fmt"
	"slices"
	"strconv"
)

const fieldExpiryCommands = `
	20 HSET $hash {$member $value}
	2 HSET $hash *{$member $int}
	30 HSETEX $hash [FNX|FXX] [EX $ttl|PX $ttl|EXAT $at|PXAT $atms|KEEPTTL] FIELDS #{$member $value}
	5 HSETEX $hash FIELDS #{$member $int} [{(FNX|FXX|KEEPTTL|PERSIST|PXAT $atms)}]
	20 HGETEX $hash [EX $ttl|PX $ttl|EXAT $at|PXAT $atms|PERSIST] FIELDS #{$member}
	3 HGETEX $hash FIELDS #{$member} {(KEEPTTL|PERSIST|EXAT $at)}
	50 (HEXPIRE $hash $ttl|HPEXPIRE $hash $ttl|HEXPIREAT $hash $at|HPEXPIREAT $hash $atms) [NX|XX|GT|LT] FIELDS #{$member}
	5 HPEXPIREAT $hash $atms [NX|XX] FIELDS #{$member} [GT|XX|FIELDS 1 m1]
	30 (HTTL|HPTTL|HEXPIRETIME|HPEXPIRETIME) $hash FIELDS #{$member}
	(HPERSIST|HPERSIST|HGETDEL) $hash FIELDS #{$member}
	(HDEL|HMGET) $hash {$member}
	(HINCRBY $hash $member $int|HINCRBYFLOAT $hash $member $float|HSETNX $hash $member $value)
	(HLEN|HKEYS|HVALS|HGETALL|OBJECT ENCODING|DUMP) $hash
	(HGET $hash $member|HSTRLEN $hash $member|HRANDFIELD $hash [$index [WITHVALUES]]|HSCAN $hash 0 [NOVALUES])
	4 (RENAME $hash $hash|COPY $hash $hash REPLACE|RESTORE $hash 0 $payload REPLACE|DEL $hash)`

func (p pair) fieldDeadlines(c command) string {
	got, want := p.both(c...)
	perSecond := int64(1)
	if c.name()[1] == 'P' {
		perSecond = 1000
	}
	if want.header[0] == '*' && slices.EqualFunc(got.items, want.items, func(got, want reply) bool {
		return got.header[0] == ':' && nearTime(got.number(), want.number(), perSecond)
	}) {
		return ""
	}
	return differ(got, want)
}

// hashContent gives only the deadlines that were stated as absolute, since
// the others depend on when each server read its clock.
func (c *client) hashContent(key string) string {
	pairs := slices.Collect(slices.Chunk(c.must("HGETALL", key).items, 2))
	ask := command{"HPEXPIRETIME", key, "FIELDS", strconv.Itoa(len(pairs))}
	for _, pair := range pairs {
		ask = append(ask, pair[0].text)
	}
	var fields []string
	for i, deadline := range c.must(ask...).items {
		if n := deadline.number(); n > 0 && nearTime(n+1, n, 1000) {
			deadline.text = "some day"
		}
		fields = append(fields, fmt.Sprint(pairs[i], deadline.text))
	}
	slices.Sort(fields)
	return fmt.Sprint("hash ", fields)
}
