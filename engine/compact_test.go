package engine_test

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/enginetest"
	"github.com/shoal/shoal/internal/arena"
	"github.com/shoal/shoal/internal/hashslot"
)

// In a command, K is one of a few keys, M a number, V a text, T a deadline and I a stream's id.
var traffic = map[string]struct{ grow, cut string }{
	"string": {"SET {a}M V|SET kM V PXAT T|APPEND kM V", "DEL {a}M kM|GET kM"},
	"hash":   {"HSET K M V M V|HSET hM a V", "HDEL K M M M M|HGET K M|DEL hM"},
	"fields": {"HSETEX K PXAT T FIELDS 2 M V M V|HSET K M V", "HDEL K M M M M|HPERSIST K FIELDS 1 M|HPEXPIRETIME K FIELDS 1 M"},
	"set":    {"SADD K mM V|SADD iK M -M M 9999999M", "SREM K mM mM mM|SREM iK M -M M M|SISMEMBER iK M"},
	"zset":   {"ZADD K M mM 1 V M M", "ZREM K mM M M|ZRANK K mM|ZREMRANGEBYSCORE K M 40|ZREVRANGE K 50 60|ZPOPMIN K"},
	"list":   {"RPUSH K V V V|LPUSH K V", "LPOP K 3|LSET K M V|LINDEX K M|LREM K 1 V"},
	"array":  {"ARSET K M V M|ARSET K M0000000M V", "ARDEL K M M M|ARGET K M"},
	"stream": {
		"XADD K * f V|XADD K IDMP pK tM * f V|XADD K IDMP pM t * f V|XGROUP CREATE K gK 0|XGROUP CREATE K gM $|XREADGROUP GROUP gK cM COUNT 3 STREAMS K >|XREADGROUP GROUP gK c COUNT 9 CLAIM 9000 STREAMS K >",
		"XDEL K I I|XACK K gK I I I|XGROUP DELCONSUMER K gK cM|XGROUP DESTROY K gM|XPENDING K gK I + 5|XCLAIM K gK cM 0 I JUSTID",
	},
}

var placeholder = regexp.MustCompile(`\b[KVTI]\b|\B[K]\b|\b[a-z]?-?[0-9]*M[0-9]*M?\b`)

func randomCommand(random *rand.Rand, choices string) []string {
	all := strings.Split(choices, "|")
	return strings.Fields(placeholder.ReplaceAllStringFunc(all[random.IntN(len(all))], func(word string) string {
		switch word {
		case "K":
			return "k" + strconv.Itoa(random.IntN(7)/3)
		case "V":
			return strings.Repeat("v", 1+random.IntN(1<<random.IntN(10)))
		case "T":
			return strconv.Itoa(enginetest.Start + 1e9 + random.IntN(100))
		case "I":
			return fmt.Sprintf("%d-%d", enginetest.Start, random.IntN(1500))
		}
		return strings.ReplaceAll(word, "M", strconv.Itoa(1+random.IntN(2500)))
	}))
}

// scatter makes the next blocks lie far apart, once its own are freed.
func scatter(a *arena.Arena, random *rand.Rand) (free func()) {
	var blocks []arena.Ref
	for size := 4; size <= 4096; size = arena.Round(size + 1) {
		for range 48 << 10 / size {
			blocks = append(blocks, a.Alloc(size))
		}
	}
	blocks = slices.DeleteFunc(blocks, func(block arena.Ref) bool {
		gap := random.IntN(4) == 0
		if gap {
			a.Free(block)
		}
		return gap
	})
	return func() {
		for _, block := range blocks {
			a.Free(block)
		}
	}
}

func contents(n *enginetest.Node) (all []string) {
	for slot := range hashslot.Count {
		for name, v := range n.Call.SlotKeys(slot) {
			all = append(all, string(name)+enginetest.Contents(v))
		}
	}
	slices.Sort(all)
	return all
}

func TestCompactionChangesNothing(t *testing.T) {
	for name, commands := range traffic {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			subject, model, random := enginetest.New(t), enginetest.New(t), rand.New(rand.NewPCG(1, uint64(len(name))))
			run := func(count int, choices string, compact bool) {
				for range count {
					command := randomCommand(random, choices)
					if got, want := subject.Do(command...), model.Do(command...); got.String() != want.String() {
						t.Fatalf("%q gave %v, want %v", command, got, want)
					}
					if store := subject.Call.Stores[random.IntN(2)]; compact && !store.Compact(0, 1+random.IntN(200)) {
						store.Arena().Trim() // A stale reference then reads zeros.
					}
				}
			}
			for round := range 3 {
				first, second := scatter(subject.Call.Stores[0].Arena(), random), scatter(subject.Call.Stores[1].Arena(), random)
				run(2500, commands.grow, false)
				first()
				second()
				if round == 1 {
					compactFully(t, subject, 1+random.IntN(50))
				}
				if round == 2 { // Blocks then share spans with larger ones.
					subject.Call.Stores[0].Arena().LimitSlack(1)
					subject.Call.Stores[1].Arena().LimitSlack(1)
				}
				run(1500, commands.grow+"|"+commands.cut, true)
				run(1500, commands.cut, true)
			}
			if !slices.Equal(contents(subject), contents(model)) {
				t.Error("the data differs")
			}
		})
	}
}

// compactFully checks that a walk which nothing disturbs reaches every block.
func compactFully(t *testing.T, n *enginetest.Node, work int) {
	var freed int64
	for _, store := range n.Call.Stores {
		a := store.Arena()
		for a.Evacuating() {
			store.Compact(0, work)
		}
		a.Trim()
		before := a.Sizes()
		for store.Compact(0, work) {
		}
		if freed += before.Active - a.Sizes().Active; a.MissedSpans() > 0 {
			t.Errorf("%d spans were not emptied", a.MissedSpans())
		}
	}
	if freed == 0 {
		t.Error("no page was freed")
	}
}

type failingObserver struct{ *testing.T }

func (o failingObserver) KeyChanged(_ int, name []byte, _ *engine.Call) { o.Errorf("%q changed", name) }
func (o failingObserver) Replacing(int, func([]byte) bool)              {}

// leaveAlone passes some seconds of upkeep, which must go unnoticed.
func leaveAlone(t *testing.T, n *enginetest.Node, seconds int) {
	for range seconds {
		n.Call.SetNow(n.Call.Now() + 1000)
		for _, store := range n.Call.Stores {
			changes := store.Stats.Changes
			for store.Observer = (failingObserver{t}); n.Call.Shrink(store) || store.Compact(0, 100); {
			}
			if store.Observer = nil; store.Stats.Changes != changes || !n.Call.Effects.Empty() {
				t.Fatal("upkeep counted as a write")
			}
		}
	}
}

func TestEncodingsShrinkBack(t *testing.T) {
	long := strings.Repeat("x", 65)
	for _, c := range []struct {
		add, remove string
		most, left  int
		want        string
	}{
		{"HSET K f# v", "HDEL K f#", 200, 63, "listpack"},
		{"HSET K f# v", "HDEL K f#", 200, 64, "hashtable"},
		{"HSET K f# " + long, "HDEL K f#", 9, 1, "hashtable"},
		{"HSET K f# " + long, "HSET K f# v", 9, 0, "listpack"},
		{"HSETEX K EX 99 FIELDS 1 f# v", "HDEL K f#", 200, 63, "listpackex"},
		{"SADD K m#", "SREM K m#", 200, 63, "listpack"},
		{"SADD K m#", "SREM K m#", 200, 64, "hashtable"},
		{"SADD K #", "SREM K #", 600, 255, "intset"},
		{"SADD K #", "SREM K #", 600, 256, "hashtable"},
		{"ZADD K # m#", "ZREM K m#", 200, 63, "listpack"},
		{"ZADD K # m#", "ZREMRANGEBYSCORE K # #", 200, 64, "skiplist"},
	} {
		n := enginetest.New(t)
		keys := []string{"a", "b"}
		for i := range 20 {
			keys = append(keys, "{a}"+strconv.Itoa(i))
		}
		for _, key := range keys {
			each := func(command string, from int) {
				for i := from; i < c.most; i++ {
					n.Do(strings.Fields(strings.NewReplacer(" K ", " "+key+" ", "#", strconv.Itoa(i)).Replace(command))...)
				}
			}
			each(c.add, 0)
			each(c.remove, c.left)
		}
		n.Do("EXPIRE", "a", "1000")
		n.Do("RENAME", "b", "c")
		keys[1] = "c"
		before := contents(n)
		if leaveAlone(t, n, 2); !strings.Contains("hashtable skiplist", n.Do("OBJECT", "ENCODING", "c").Text) {
			t.Errorf("%s: shrank at once", c.remove)
		}
		for _, store := range n.Call.Stores {
			store.BeginSnapshot()
		}
		leaveAlone(t, n, 7)
		var saved []byte
		for _, store := range n.Call.Stores {
			for done := false; !done; {
				var part []byte
				part, done = store.SnapshotStep(nil, nil)
				saved = append(saved, part...)
			}
		}
		for _, key := range keys {
			if got, idle := n.Do("OBJECT", "ENCODING", key).Text, n.Do("OBJECT", "IDLETIME", key).Text; got != c.want || idle != "9" {
				t.Fatalf("%s to %d: %s is a %s, idle for %s", c.remove, c.left, key, got, idle)
			}
		}
		if count := strings.Count(string(saved), "{a}"); count != len(keys)-2 {
			t.Errorf("%s: the snapshot has %d of the tagged keys", c.remove, count)
		}
		if !slices.Equal(contents(n), before) {
			t.Errorf("%s: the data differs", c.remove)
		}
	}
}
