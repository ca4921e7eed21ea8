package differential

import (
	"flag"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/shoal/shoal/internal/launch"
)

var (
	seed      = flag.Uint64("seed", 1, "seed of the random commands")
	steps     = flag.Int("steps", 3000, "commands for each family and protocol")
	binary    = flag.String("binary", "", "server to test (default: build ./cmd/node)")
	encodings = flag.Bool("encodings", true, "compare OBJECT ENCODING")
	failures  = flag.Int("failures", 8, "different commands to report before a subtest gives up")
)

const stepsBetweenAudits = 500

// start gives every server Shoal's thresholds, where Redis's own differ, short
// timeouts on time, and no room for a mangled offset to make a huge string.
func start(t *testing.T, binary string, args ...string) *launch.Server {
	return startOn(t, 0, binary, args...)
}

func startOn(t *testing.T, port int, binary string, args ...string) *launch.Server {
	var err error
	if binary == "" {
		if binary, err = launch.Shoal(); err != nil {
			t.Fatal(err)
		}
	}
	args = append([]string{"--save", "", "--hz", "500", "--proto-max-bulk-len", "1mb", "--hash-max-ziplist-entries", "128", "--list-max-ziplist-size", "128"}, args...)
	server, err := launch.Start(launch.Options{Binary: binary, Port: port, Args: args, Env: []string{"LC_ALL=C"}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	return server
}

func needRedis(t *testing.T) {
	if version, _ := exec.Command("redis-server", "--version").Output(); !strings.Contains(string(version), "v=8.8.") {
		t.Skip("needs redis-server 8.8 on PATH")
	}
}

func TestSameRepliesAsRedis(t *testing.T) {
	needRedis(t)
	for _, family := range families {
		t.Run(family.name, func(t *testing.T) {
			for _, protocol := range []int{2, 3} {
				t.Run(fmt.Sprint("resp", protocol), func(t *testing.T) { compare(t, family.commands, protocol) })
			}
		})
	}
}

// comparison is one family's run against fresh servers.
type comparison struct {
	pair
	auditors pair // Connections of their own, outside any transaction.
	t        *testing.T
	sent     history
	inMulti  bool
	reported map[string]bool
}

func compare(t *testing.T, table string, protocol int) {
	subject, redis := start(t, *binary, "--appendonly", "no"), start(t, "redis-server")
	r := comparison{
		pair:     pair{connect(t, subject), connect(t, redis), newGenerator(table, uint64(protocol))},
		auditors: pair{subject: connect(t, subject), redis: connect(t, redis)},
		t:        t, reported: map[string]bool{},
	}
	r.subject.must("HELLO", strconv.Itoa(protocol))
	r.redis.must("HELLO", strconv.Itoa(protocol))
	for step := 1; step <= *steps && len(r.reported) < *failures; step++ {
		c := r.generator.next()
		if difference := r.send(c); difference != "" {
			r.report(c.name(), fmt.Sprintf("step %d: %s\n%s", step, c, difference), keysOf(c)...)
		}
		if step%stepsBetweenAudits == 0 || step == *steps {
			r.audit(step)
		}
	}
}

func (r *comparison) send(c command) string {
	check := checkFor(c)
	if check != nil && r.inMulti {
		return "" // EXEC's reply is compared byte for byte.
	}
	r.sent = append(r.sent, c)
	if check != nil {
		return check(r.pair, c)
	}
	got, want := r.both(c...)
	switch name := c.name(); {
	case name == "EXEC", name == "DISCARD" && !want.isError():
		r.inMulti = false
	case name == "MULTI" && !want.isError():
		r.inMulti = true
	}
	return differ(got, want)
}

func (r *comparison) audit(step int) {
	near := func(got, want int64) bool { return nearTime(got, want, 1000) }
	if key, difference := firstDifference(r.auditors.subject.keyspace(), r.auditors.redis.keyspace(), near); difference != "" {
		r.report("keyspace "+key, fmt.Sprintf("after step %d, %s", step, difference), key)
	}
}

// report fails once for each topic, and empties both servers so that one fault does not breed others.
func (r *comparison) report(topic, message string, keys ...string) {
	if !r.reported[topic] {
		r.reported[topic] = true
		r.t.Errorf("seed %d, %s\n%s", *seed, message, r.sent.about(keys...))
	}
	for _, c := range []command{{"DISCARD"}, {"UNWATCH"}, {"SELECT", "0"}, {"FLUSHALL"}} {
		r.both(c...)
	}
	r.sent, r.inMulti = nil, false
}

var keyName = regexp.MustCompile(`^(str|hash|list|set|ints|zset|lex)\d$`)

func keysOf(c command) []string {
	return slices.DeleteFunc(slices.Clone(c), func(arg string) bool { return !keyName.MatchString(arg) })
}
