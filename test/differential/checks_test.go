package differential

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// pair is a connection to the server under test and one to Redis.
type pair struct {
	subject, redis *client
	generator      *generator
}

// A check sends a command to both servers and describes any disagreement.
type check func(p pair, c command) string

const scratchKey = "scratch"

// checkFor returns nil for the commands whose replies must be equal byte for byte.
func checkFor(c command) check {
	switch c.name() {
	case "SMEMBERS", "SINTER", "SUNION", "SDIFF", "KEYS", "HKEYS", "HVALS", "HGETALL":
		return pair.unordered
	case "TTL", "PTTL", "EXPIRETIME", "PEXPIRETIME":
		return pair.deadline
	case "HTTL", "HPTTL", "HEXPIRETIME", "HPEXPIRETIME":
		return pair.fieldDeadlines
	case "SRANDMEMBER", "HRANDFIELD", "ZRANDMEMBER", "RANDOMKEY":
		return pair.randomPick
	case "SPOP":
		return pair.randomPop
	case "SCAN", "HSCAN", "SSCAN", "ZSCAN":
		return pair.scan
	case "XINFO", "XPENDING", "XREADGROUP":
		return pair.timeless
	case "ARINFO":
		return pair.arrayInfo
	case "DUMP":
		return pair.dump
	case "OBJECT":
		return pair.encoding
	case "GEOSEARCH", "GEORADIUS", "GEORADIUS_RO", "GEORADIUSBYMEMBER", "GEORADIUSBYMEMBER_RO":
		if !c.has("ASC") && !c.has("DESC") && !c.has("COUNT") {
			return pair.unordered
		}
	case "BLPOP", "BRPOP", "BLMOVE", "BRPOPLPUSH", "BZPOPMIN", "BZPOPMAX":
		return briefly(c[len(c)-1])
	case "BITFIELD":
		// Redis 8.8 saturates a value near the least integer to the greatest.
		if c.has("SAT") && slices.ContainsFunc(c, func(arg string) bool { return strings.HasPrefix(arg, "-92233720368547758") }) {
			return skip
		}
	case "BLMPOP", "BZMPOP":
		return briefly(c[min(1, len(c)-1)])
	case "SORT", "SORT_RO":
		return pair.sort
	}
	if tripsRedis(c) {
		return pair.harmless
	}
	if strings.Contains(c.name(), "LEX") && c.name() != "DELEX" || c.has("BYLEX") {
		return pair.lexRange
	}
	return nil
}

func skip(pair, command) string { return "" }

// briefly leaves out a command whose timeout has been mangled into a long one.
func briefly(timeout string) check {
	if seconds, err := strconv.ParseFloat(timeout, 64); err == nil && (seconds == 0 || seconds > 0.001 && seconds < 1e16 || seconds < 0 && seconds > -0.001) || strings.HasPrefix(timeout, "0x") {
		return skip
	}
	return pair.exact
}

// tripsRedis picks out two requests that Redis 8.8 gets wrong. LSET cuts a huge
// index down to 32 bits, and SET GET answers a malformed digest twice.
func tripsRedis(c command) bool {
	if c.name() == "LSET" && len(c) == 4 {
		index, err := strconv.ParseInt(c[2], 10, 64)
		return err == nil && index != int64(int32(index))
	}
	for i := 3; i+1 < len(c) && c.name() == "SET" && c.has("GET"); i++ {
		if (strings.EqualFold(c[i], "IFDEQ") || strings.EqualFold(c[i], "IFDNE")) && len(c[i+1]) != 16 {
			return true
		}
	}
	return false
}

// harmless sends such a request only if its key exists, when it must be refused.
func (p pair) harmless(c command) string {
	if p.redis.must("EXISTS", c[1]).number() == 0 || c.has("NX") {
		return ""
	}
	if got := p.subject.do(c...); got.header[0] != '-' {
		return "got " + got.String() + ", want an error"
	}
	return ""
}

func (p pair) both(c ...string) (got, want reply) { return p.subject.do(c...), p.redis.do(c...) }

func (p pair) exact(c command) string { return differ(p.both(c...)) }

func differ(got, want reply) string { return contrast(got.String(), want.String()) }

func (p pair) unordered(c command) string {
	got, want := p.both(c...)
	size := 1
	if c.name() == "HGETALL" {
		size = 2
	}
	return contrast(fmt.Sprint(got.header, got.groups(size)), fmt.Sprint(want.header, want.groups(size)))
}

func (p pair) deadline(c command) string {
	got, want := p.both(c...)
	perSecond := int64(1)
	if c.name()[0] == 'P' {
		perSecond = 1000
	}
	if got.header[0] == ':' && want.header[0] == ':' && nearTime(got.number(), want.number(), perSecond) {
		return ""
	}
	return differ(got, want)
}

// nearTime allows for the two servers' having read their clocks at different moments.
func nearTime(got, want, perSecond int64) bool {
	wasAbsolute := firstDeadline <= want/perSecond && want/perSecond <= firstDeadline+deadlineSpan
	if got < 0 || want < 0 || wasAbsolute {
		return got == want
	}
	return max(got-want, want-got) <= 5*perSecond
}

// shape is a reply without its values.
func shape(r reply) string {
	if r.isString() || r.header[0] == ',' {
		return r.header[:1]
	}
	var items strings.Builder
	for _, item := range r.items {
		items.WriteString(shape(item))
	}
	return r.header + "[" + items.String() + "]"
}

func (p pair) randomPick(c command) string {
	got, want := p.both(c...)
	if shape(got) != shape(want) {
		return differ(got, want)
	}
	if want.isString() {
		got.items = []reply{got}
	}
	if len(got.items) == 0 {
		return ""
	}
	everything := command{"KEYS", "*"}
	if c.name() != "RANDOMKEY" {
		everything = slices.Concat(c[:2], command{"1000000"}, c[min(3, len(c)):])
	}
	size := 1
	if len(c) == 4 && got.items[0].isString() {
		size = 2
	}
	picked, all := got.groups(size), p.redis.must(everything...).groups(size)
	for i, item := range picked {
		if _, found := slices.BinarySearch(all, item); !found {
			return "picked " + item + ", which is not there"
		}
		if c.number(2) > 0 && i > 0 && item == picked[i-1] {
			return "picked " + item + " twice"
		}
	}
	return ""
}

// randomPop has Redis pop from a copy, for the reply's shape, and then remove what the subject chose.
func (p pair) randomPop(c command) string {
	if len(c) < 2 {
		return p.exact(c)
	}
	p.redis.must("COPY", c[1], scratchKey)
	got, want := p.subject.do(c...), p.redis.do(slices.Concat(command{c[0], scratchKey}, c[2:])...)
	p.redis.must("DEL", scratchKey)
	if shape(got) != shape(want) {
		return differ(got, want)
	}
	if got.isString() {
		got.items = []reply{got}
	}
	for _, member := range got.items {
		if p.redis.must("SREM", c[1], member.text).number() != 1 {
			return "popped " + member.String() + ", which is not there"
		}
	}
	// Popping most of a set can change its encoding, which SREM does not; build both afresh.
	if len(got.items) > 4 {
		return p.exact(command{"SUNIONSTORE", c[1], c[1]})
	}
	return ""
}

// scan compares what whole iterations find.
func (p pair) scan(c command) string {
	cursorAt, size := 2, 1
	if c.name() == "SCAN" {
		cursorAt = 1
	} else if c.name() == "ZSCAN" || c.name() == "HSCAN" && !c.has("NOVALUES") {
		size = 2
	}
	iterate := func(server *client) string {
		var found []string
		for next, calls := slices.Clone(c), 0; calls < 100_000; calls++ {
			r := server.do(next...)
			if len(r.items) != 2 || !r.items[0].isString() || r.items[1].header[0] != '*' {
				return r.String()
			}
			if c[cursorAt] != "0" {
				return "a page" // A made-up cursor promises no more.
			}
			found = append(found, r.items[1].groups(size)...)
			if next[cursorAt] = r.items[0].text; next[cursorAt] == "0" {
				slices.Sort(found)
				return fmt.Sprint(slices.Compact(found))
			}
		}
		return "an iteration without end on " + server.server.Addr()
	}
	return contrast(iterate(p.subject), iterate(p.redis))
}

// dump has each server restore the other's payload.
func (p pair) dump(c command) string {
	got, want := p.both(c...)
	if !got.isString() || !want.isString() {
		return differ(got, want)
	}
	// Redis orders a large collection at random, which would make a seed's traffic vary.
	if encoding := p.redis.must("OBJECT", "ENCODING", c[1]).text; encoding != "hashtable" {
		p.generator.payload = want.text
	}
	defer p.both("DEL", scratchKey)
	original := p.redis.content(c[1])
	if r := p.subject.do("RESTORE", scratchKey, "0", want.text); r.isError() {
		return "Redis's payload was refused: " + r.String()
	}
	if r := p.redis.do("RESTORE", scratchKey, "0", got.text); r.isError() {
		return "Redis refused the payload: " + r.String()
	}
	return contrast(p.subject.content(scratchKey), original) + contrast(p.redis.content(scratchKey), original)
}

// encoding excuses the differences that are meant: embstr's limit, and collections that shrink back.
func (p pair) encoding(c command) string {
	got, want := p.both(c...)
	if !got.isString() || !want.isString() || got.text == want.text {
		return differ(got, want)
	}
	if !*encodings {
		return ""
	}
	key := c[2]
	sizeCommand := map[string]string{"string": "STRLEN", "hash": "HLEN", "list": "LLEN", "set": "SCARD", "zset": "ZCARD"}
	size := p.redis.must(sizeCommand[p.redis.must("TYPE", key).text], key).number()
	meant := false
	switch want.text + " " + got.text {
	case "raw embstr":
		meant = size <= 44 && size+int64(len(key)) > 41 // Redis counts the key too.
	case "quicklist listpack":
		meant = size <= 128 // Redis converts before an insertion that then does not happen.
	case "listpackex listpack":
		meant = int64(strings.Count(p.redis.content(key), "]-1")) == size // Redis converts whether or not a deadline is set.
	case "hashtable listpack", "hashtable listpackex", "skiplist listpack", "hashtable intset":
		// It may have shrunk back and grown since, as far as Redis keeps a fresh copy compact.
		defer p.redis.do("DEL", scratchKey)
		p.redis.must("RESTORE", scratchKey, "0", p.redis.must("DUMP", key).text, "REPLACE")
		fresh := p.redis.must("OBJECT", "ENCODING", scratchKey).text
		meant = fresh != want.text && (got.text == "intset" || size <= 128)
	}
	if meant {
		return ""
	}
	return fmt.Sprintf("%s (of size %d)", differ(got, want), size)
}

// sort leaves out the orders that Redis does not define: an unsorted set's, and that of tied texts.
func (p pair) sort(c command) string {
	by := slices.IndexFunc(c, func(arg string) bool { return strings.EqualFold(arg, "BY") })
	if by > 1 && by+1 < len(c) {
		sorts := strings.Contains(c[by+1], "*")
		if sorts && c.has("ALPHA") || !sorts && p.redis.must("TYPE", c[1]).text == "set" {
			return ""
		}
	}
	if len(c) > 1 && p.redis.must("TYPE", c[1]).text == "zset" && p.redis.must("OBJECT", "ENCODING", c[1]).text == "listpack" {
		defer p.repack(c[1])
	}
	return p.exact(c)
}

// repack undoes a side effect of Redis's SORT, which leaves a small sorted set a skiplist.
func (p pair) repack(key string) {
	if p.redis.must("TYPE", key).text == "zset" {
		deadline := strconv.FormatInt(max(0, p.redis.must("PEXPIRETIME", key).number()), 10)
		// On both, since it breaks a WATCH.
		p.both("RESTORE", key, deadline, p.redis.must("DUMP", key).text, "REPLACE", "ABSTTL")
	}
}

// lexRange leaves out sorted sets of mixed scores, on which such a range is undefined.
func (p pair) lexRange(c command) string {
	for _, key := range c[1:min(3, len(c))] {
		if counted := p.redis.do("ZCOUNT", key, "0", "0"); counted.header != p.redis.do("ZCARD", key).header {
			return ""
		}
	}
	return p.exact(c)
}
