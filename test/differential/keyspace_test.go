package differential

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
)

const databases = 16

type place struct {
	db  int
	key string
}

type entry struct {
	content        string
	deadlineMillis int64
}

// content spells out a key's type and value, whatever order the server keeps it in.
func (c *client) content(key string) string {
	switch kind := c.must("TYPE", key).text; kind {
	case "string":
		return "string " + c.must("GET", key).String()
	case "hash":
		return c.hashContent(key)
	case "list":
		return "list " + c.must("LRANGE", key, "0", "-1").String()
	case "set":
		return fmt.Sprint("set ", c.must("SMEMBERS", key).groups(1))
	case "zset":
		return "zset " + c.must("ZRANGE", key, "0", "-1", "WITHSCORES").String()
	case "array":
		return c.arrayContent(key)
	case "vectorset":
		return c.vectorContent(key)
	case "stream":
		return "stream " + withoutTimes(c.must("XINFO", "STREAM", key, "FULL", "COUNT", "0")).String()
	default:
		return kind
	}
}

// keyspace reads every database, and leaves the connection in the last.
func (c *client) keyspace() map[place]entry {
	entries := map[place]entry{}
	for db := range databases {
		c.database(db, entries)
	}
	return entries
}

// database adds one database's keys to entries.
func (c *client) database(db int, entries map[place]entry) map[place]entry {
	c.must("SELECT", strconv.Itoa(db))
	for _, key := range c.must("KEYS", "*").items {
		entries[place{db, key.text}] = entry{c.content(key.text), c.must("PEXPIRETIME", key.text).number()}
	}
	return entries
}

// firstDifference describes a key on which two keyspaces disagree, or returns "".
func firstDifference(got, want map[place]entry, sameDeadline func(got, want int64) bool) (key, difference string) {
	for _, p := range slices.AppendSeq(slices.Collect(maps.Keys(want)), maps.Keys(got)) {
		g, w := got[p], want[p]
		if g.content != w.content {
			return p.key, fmt.Sprintf("key %q in database %d differs\n%s", p.key, p.db, contrast(g.content, w.content))
		}
		if !sameDeadline(g.deadlineMillis, w.deadlineMillis) {
			return p.key, fmt.Sprintf("key %q in database %d expires at %d, want %d", p.key, p.db, g.deadlineMillis, w.deadlineMillis)
		}
	}
	return "", ""
}

// contrast shows two texts from shortly before they part, or returns "" if they are equal.
func contrast(got, want string) string {
	if got == want {
		return ""
	}
	same := 0
	for same < min(len(got), len(want)) && got[same] == want[same] {
		same++
	}
	if same > 200 {
		got, want = "..."+got[same-100:], "..."+want[same-100:]
	}
	return fmt.Sprintf("got:  %s\nwant: %s", shorten(got), shorten(want))
}

// history is the commands sent since the keyspace was last known to be empty.
type history []command

// about lists the latest commands that named any of the keys.
func (h history) about(keys ...string) string {
	text, shown := "", 0
	for _, c := range slices.Backward(h) {
		if shown < 12 && slices.ContainsFunc(c[1:], func(arg string) bool { return slices.Contains(keys, arg) }) {
			text, shown = "\n  "+c.String()+text, shown+1
		}
	}
	return fmt.Sprintf("latest commands on %q:%s", keys, text)
}
