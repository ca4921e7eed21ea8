package differential

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/shoal/shoal/internal/launch"
)

const (
	everyEvent = "AKEnocmSTIV"
	endOfTurn  = "end of turn"
)

// audience is a client whose commands' events are heard.
type audience struct {
	*client
	listener, marker *client
}

func listenTo(t *testing.T, server *launch.Server) audience {
	a := audience{connect(t, server), connect(t, server), connect(t, server)}
	a.must("CONFIG", "SET", "notify-keyspace-events", everyEvent)
	a.listener.must("PSUBSCRIBE", "*")
	return a
}

// heard returns the messages since the last call. They precede their commands' replies.
func (a audience) heard() (messages []string) {
	a.marker.must("PUBLISH", endOfTurn, "")
	for r := a.listener.must("PING"); ; {
		if len(r.items) == 4 && r.items[2].text != endOfTurn {
			messages = append(messages, fmt.Sprintf("%q %q", r.items[2].text, r.items[3].text))
		} else if len(r.items) == 2 {
			return messages
		}
		var err error
		if r, err = a.listener.read(); err != nil {
			a.t.Fatal(err)
		}
	}
}

func TestSameEventsAsRedis(t *testing.T) {
	needRedis(t)
	for _, family := range families {
		t.Run(family.name, func(t *testing.T) { compareEvents(t, family.commands) })
	}
}

func compareEvents(t *testing.T, table string) {
	subject, redis := listenTo(t, start(t, *binary, "--appendonly", "no")), listenTo(t, start(t, "redis-server"))
	g, reported, inMulti := newGenerator(table, 4), map[string]bool{}, false
	var sent history
	both := func(commands ...command) (got, want reply) {
		for _, c := range commands {
			got, want = subject.do(c...), redis.do(c...)
		}
		return got, want
	}
	for step := 1; step <= *steps && len(reported) < *failures; step++ {
		c := g.next()
		if tripsRedis(c) || inMulti && (checkFor(c) != nil || c.name() == "XREAD") {
			continue
		}
		turn := []command{c}
		if !inMulti && slices.Contains(blockingNames, c.name()) {
			turn = []command{{"MULTI"}, c, {"EXEC"}}
		}
		got, want := both(turn...)
		switch name := c.name(); {
		case name == "DUMP" && want.isString():
			g.payload = want.text
		case name == "EXEC", name == "DISCARD" && !want.isError():
			inMulti = false
		case name == "MULTI" && !want.isError():
			inMulti = true
		}
		sent = append(sent, c)
		difference := contrast(summary(c, got, subject.heard()), summary(c, want, redis.heard()))
		// These may leave other contents behind, and SORT then looks up other keys.
		unsettled := c.name() == "SPOP" || c.has("BYLEX") || c.name() == "ZREMRANGEBYLEX" || c.name() == "BITFIELD" && c.has("SAT") ||
			strings.HasPrefix(c.name(), "SORT") && c.has("BY")
		if difference != "" && (!unsettled || got.String() == want.String()) && !reported[c.name()] {
			reported[c.name()] = true
			t.Errorf("seed %d, step %d: %s -> %s\n%s\n%s", *seed, step, c, shorten(want.String()), difference, sent.about(keysOf(c)...))
		}
		if difference != "" || unsettled && (got.String() != want.String() || c.has("STORE") || c.name() == "ZRANGESTORE") {
			both(command{"DISCARD"}, command{"FLUSHALL"})
			sent, inMulti = nil, false
		}
	}
}

// summary excuses three things. Redis's XREAD misses each key twice, its SORT
// looks up weights in no set order, and it may get further before an error.
func summary(c command, r reply, messages []string) string {
	if r.isError() {
		messages = slices.DeleteFunc(messages, func(message string) bool { return strings.Contains(message, "keymiss") })
	}
	if c.name() == "XREAD" || strings.HasPrefix(c.name(), "SORT") && c.has("BY") {
		slices.Sort(messages)
		messages = slices.Compact(messages)
	}
	return strings.ReplaceAll(strings.Join(messages, " "), "__", "")
}

var blockingNames = strings.Fields("BLPOP BRPOP BLMOVE BRPOPLPUSH BLMPOP BZPOPMIN BZPOPMAX BZMPOP")
