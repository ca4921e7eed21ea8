package differential

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

var peerVersion = regexp.MustCompile(`v=(\d+\.\d+)`)

// eachPeer runs a test with redis-server 8.8, and with each server in SHOAL_PEERS,
// which is a list like PATH.
func eachPeer(t *testing.T, test func(t *testing.T, name, peer string)) {
	needRedis(t)
	for _, peer := range append([]string{"redis-server"}, filepath.SplitList(os.Getenv("SHOAL_PEERS"))...) {
		version, err := exec.Command(peer, "--version").Output()
		if err != nil {
			t.Fatal(err)
		}
		name := strings.TrimSuffix(filepath.Base(peer), "server") + string(peerVersion.FindSubmatch(version)[1])
		t.Run(name, func(t *testing.T) { test(t, name, peer) })
	}
}

// portable is keyspace, in what every version of Redis and Valkey can say.
func (c *client) portable(databases int) map[place]entry {
	entries := map[place]entry{}
	for db := range databases {
		c.must("SELECT", strconv.Itoa(db))
		for _, key := range c.must("KEYS", "*").items {
			e := entry{content: c.portableContent(key.text)}
			if left := c.must("PTTL", key.text).number(); left >= 0 {
				e.deadlineMillis = time.Now().UnixMilli() + left
			}
			entries[place{db, key.text}] = e
		}
	}
	c.must("SELECT", "0")
	return entries
}

func (c *client) portableContent(key string) (text string) {
	switch kind := c.must("TYPE", key).text; kind {
	case "hash":
		for _, pair := range c.must("HGETALL", key).groups(2) {
			text += pair
		}
		for _, field := range slices.Sorted(slices.Values(texts(c.must("HKEYS", key)))) {
			if r := c.do("HPEXPIRETIME", key, "FIELDS", "1", field); !r.isError() && r.items[0].number() > 0 {
				text += fmt.Sprintf(" %q until %s", field, r.items[0].text)
			}
		}
	case "zset":
		for pair := range slices.Chunk(c.must("ZRANGE", key, "0", "-1", "WITHSCORES").items, 2) {
			score, _ := strconv.ParseFloat(pair[1].text, 64)
			if score == 0 {
				score = 0 // Versions differ on its sign.
			}
			text += fmt.Sprint(pair[0], score, " ")
		}
	case "stream":
		text = c.must("XRANGE", key, "-", "+").String()
		for _, group := range c.must("XINFO", "GROUPS", key).items {
			text += fmt.Sprint(" ", group.items[1], group.items[7])
			for _, pending := range c.must("XPENDING", key, group.items[1].text, "-", "+", "1000").items {
				if len(c.must("XRANGE", key, pending.items[0].text, pending.items[0].text).items) > 0 {
					text += fmt.Sprint(pending.items[:2])
				}
			}
		}
	case "string":
		if value := c.must("GET", key).text; strings.HasPrefix(value, "HYLL") && len(value) > 16 {
			return strconv.Quote(value[16:]) // The header caches a count.
		}
		fallthrough
	default:
		return c.content(key)
	}
	return text
}

func texts(r reply) (texts []string) {
	for _, item := range r.items {
		texts = append(texts, item.text)
	}
	return texts
}

func expectSame(t *testing.T, what string, got, want map[place]entry, sent history) {
	t.Helper()
	if key, difference := firstDifference(got, want, func(got, want int64) bool { return max(got-want, want-got) < 2000 }); difference != "" {
		t.Fatalf("seed %d, %s: %s\n%s", *seed, what, difference, sent.about(key))
	}
}

func (c *client) awaitInfo(section, want string) {
	c.t.Helper()
	await(c.t, c.server, want, func() bool { return strings.Contains(c.do("INFO", section).text, want) })
}

// traffic sends random commands, of which an older server refuses some.
type traffic struct {
	*generator
	sent history
}

func (r *traffic) send(to *client, count int) {
	for range count {
		c := r.next()
		r.sent = append(r.sent, c)
		if reply := to.do(c...); c.name() == "DUMP" && reply.isString() {
			r.payload = reply.text
		}
	}
	to.do("DISCARD")
}
