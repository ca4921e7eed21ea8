package hash_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/enginetest"
	"github.com/shoal/shoal/internal/rdb"
)

func TestFieldDeadlines(t *testing.T) {
	enginetest.Script(t, `
		HSET h a 1 b 2 c 3 d 4                     -> 4
		HPEXPIRE h 9000 FIELDS 3 a b none          -> [1 1 -2]
		HEXPIRE h 100 FIELDS 2 b c NX              -> [0 1]
		HEXPIRE h 1 GT FIELDS 2 c d                -> [0 0]
		HEXPIRE h 1 NX XX FIELDS 1 a               -> -ERR Multiple condition flags specified
		HPEXPIREAT h 70368744177664 FIELDS 1 a     -> -ERR invalid expire time in 'hpexpireat' command
		OBJECT ENCODING h                          -> "listpackex"
		HINCRBY h a 1                              -> 2
		HINCRBYFLOAT h b 0.5                       -> "2.5"
		HTTL h FIELDS 4 a b d none                 -> [9 9 -1 -2]
		HGETEX h PERSIST FIELDS 1 c                -> ["3"]
		HSETEX h FNX EX 9 FIELDS 2 e 5 d 0         -> 0
		HSETEX h PX 9000 FIELDS 1 e 5              -> 1
		HSETEX h FXX KEEPTTL FIELDS 1 e 6          -> 1
		HEXPIRE h 0 FIELDS 1 d                     -> [2]
		RPUSH l 1                                  -> 1
		COPY h h1                                  -> 1
		SORT l GET h*->a                           -> ["2"]
		@advance 9000ms
		HPTTL h FIELDS 1 a                         -> [0]
		@advance 1ms
		HGETALL h                                  -> ["c" "3"]
		HLEN h                                     -> 4
		HGET h a                                   -> nil
		HEXPIRE h 100 FIELDS 1 b                   -> [-2]
		HSET h e 7                                 -> 1
		HLEN h                                     -> 2
		SORT l GET h*->a STORE sorted              -> 1
		LRANGE sorted 0 -1                         -> [""]
		HSETEX h PX 1 FIELDS 2 c 0 e 0             -> 1
		@advance 2ms
		HRANDFIELD h                               -> nil
		EXISTS h                                   -> 0
	`)
}

var peersPayloads = map[string]string{
	"Redis 8.8, small": "\x19\x00P9'\x8c\x04\x00\x00\xc3',\x11,\x00\x00\x00\t\x00\x81a\x02\x01\x01\xf4\x00P9'\x8c\x04 \x0f\x01\x81c@\x0e\x01,Q\xc0\x0e\x06b\x02\x02\x01\x00\x01\xff\x0e\x00\xaciF.\xa5\x96_\xb3",
	"Redis 8.8, large": "\x18\x00P9'\x8c\x04\x00\x00\x04A-\x01c\xc0\x01\x01\x01a\xc0\x01\x00\x01L\xc3\t@D\x01LL\xe07\x00\x01LL\x00\x01b\xc0\x02\x0e\x00\x8c\xaeK\x19e\x90\x84Z",
	"Valkey 9.1":       "\x16\x02\x01b\xc0\x02\xff\xff\xff\xff\xff\xff\xff\xff\x01a\xc0\x01\x00P9'\x8c\x04\x00\x00P\x00\xda\xb0\x98\xff\xf8\xf1\x92\x19",
}

func TestLoadsPeersPayloads(t *testing.T) {
	for peer, payload := range peersPayloads {
		t.Run(peer, func(t *testing.T) {
			n := enginetest.New(t)
			n.Do("RESTORE", "h", "0", payload)
			enginetest.Converse(t, n.Do, `
				HMGET h a b                 -> ["1" "2"]
				HPEXPIRETIME h FIELDS 2 a b -> [5000000000000 -1]`)
		})
	}
}

type timedField struct {
	value    string
	deadline int64
}

// timedModel holds only the fields that have not expired.
type timedModel map[string]timedField

func (m timedModel) pairs() (texts []string) {
	for name, field := range m {
		texts = append(texts, name+"="+field.value)
	}
	slices.Sort(texts)
	return texts
}

func pairsOf(r enginetest.Reply) (texts []string) {
	for pair := range slices.Chunk(r.Texts(), 2) {
		texts = append(texts, strings.Join(pair, "="))
	}
	slices.Sort(texts)
	return texts
}

// change makes one random change to both the hash and the model.
func (m timedModel) change(n *enginetest.Node, random *rand.Rand, name string, longest int) {
	old, had := m[name]
	value, life := strings.Repeat("\x00", random.IntN(longest)), int64(random.IntN(400))
	next := timedField{value, n.Call.Now() + life}
	switch millis := strconv.FormatInt(life, 10); random.IntN(8) {
	case 0:
		n.Do("HSET", "h", name, value)
		next.deadline = 0
	case 1:
		n.Do("HDEL", "h", name)
		next.deadline = -1
	case 2:
		n.Do("HSETEX", "h", "KEEPTTL", "FIELDS", "1", name, value)
		next.deadline = old.deadline
	case 3:
		n.Do("HPERSIST", "h", "FIELDS", "1", name)
		if next = (timedField{value: old.value}); !had {
			return
		}
	case 4, 5:
		n.Do("HPEXPIRE", "h", millis, "FIELDS", "2", name, name)
		if next.value = old.value; !had {
			return
		}
	default:
		n.Do("HSETEX", "h", "PX", millis, "FIELDS", "1", name, value)
	}
	if m[name] = next; next.deadline < 0 || life == 0 && next.deadline == n.Call.Now() && next.deadline != old.deadline {
		delete(m, name)
	}
}

func TestDeadlinesMatchModel(t *testing.T) {
	for _, size := range []struct{ fields, valueBytes int }{{2, 9}, {2, 70}, {60, 64}, {4000, 140}} {
		n, random, model := enginetest.New(t), rand.New(rand.NewPCG(uint64(size.fields), 2)), timedModel{}
		for step := range 10_000 {
			if random.IntN(size.fields) < 30 {
				n.Call.SetNow(n.Call.Now() + 1 + int64(random.IntN(1+100/size.fields)))
				maps.DeleteFunc(model, func(_ string, f timedField) bool { return f.deadline != 0 && f.deadline < n.Call.Now() })
			}
			name := strconv.Itoa(random.IntN(size.fields))
			if model[name].deadline != n.Call.Now() {
				model.change(n, random, name, size.valueBytes)
			}
			want := int64(-2)
			if field, has := model[name]; has {
				want = max(field.deadline, 0) - 1 + min(field.deadline, 1)
			}
			if got := n.Do("HPEXPIRETIME", "h", "FIELDS", "1", name).String(); got != fmt.Sprintf("[%d]", want) {
				t.Fatalf("%v, step %d: the deadline is %s, want %d", size, step, got, want)
			}
			if step%97 == 0 {
				model.audit(t, n, step/97)
			}
		}
	}
}

func (m timedModel) audit(t *testing.T, n *enginetest.Node, round int) {
	want := m.pairs()
	for what, got := range map[string]enginetest.Reply{
		"HGETALL":                n.Do("HGETALL", "h"),
		"a replica's HGETALL":    n.Hidden("HGETALL", "h"),
		"a replica's HSCAN":      n.Hidden("HSCAN", "h", "0", "COUNT", "99999").Items[1],
		"a replica's HRANDFIELD": n.Hidden("HRANDFIELD", "h", "99999", "WITHVALUES"),
	} {
		if !slices.Equal(pairsOf(got), want) {
			t.Fatalf("round %d: %s gave %d fields, want %d", round, what, len(got.Items)/2, len(want))
		}
	}
	for _, count := range []string{"2", "-2"} {
		for _, pair := range pairsOf(n.Hidden("HRANDFIELD", "h", count, "WITHVALUES")) {
			if !slices.Contains(want, pair) {
				t.Fatalf("round %d: HRANDFIELD picked %q", round, pair)
			}
		}
	}
	switch round % 8 {
	case 0, 4:
		n.Sweep(7)
		if got := n.Hidden("HLEN", "h").String(); got != strconv.Itoa(len(m)) {
			t.Fatalf("round %d: a sweep left %s fields, want %d", round, got, len(m))
		}
	case 3:
		for _, name := range []string{"{h}near", "far", "further"} {
			n.Do("RENAME", "h", name)
			n.Do("RENAME", name, "h")
		}
	}
	if n.Do("EXISTS", "h").String() == "1" && round%5 == 0 {
		n.ReloadReplica("h")
	}
}

func TestSweepTakesBoundedSteps(t *testing.T) {
	const fields, limit = 5000, 100
	n := enginetest.New(t)
	for i := range 2 * fields {
		n.Do("HSETEX", "h", "EX", strconv.Itoa(1+i%2*1000), "FIELDS", "1", strconv.Itoa(i), "v")
	}
	census := func() (census engine.Census) {
		for _, store := range n.Call.Stores {
			store.Count(0, &census)
		}
		return census
	}
	n.Call.SetNow(n.Call.Now() + 1001)
	for _, store := range n.Call.Stores {
		if checked, _, _ := n.Call.Sweep(store, limit); checked > 2*limit {
			t.Errorf("a step of %d looked at %d", limit, checked)
		}
	}
	if left := n.Sweep(limit); left != fields-limit || census().Perishing != 1 {
		t.Errorf("%d more fields expired, leaving %+v", left, census())
	}
	n.Call.SetNow(n.Call.Now() + 1_000_000)
	if left := n.Sweep(limit); left != fields || census() != (engine.Census{}) {
		t.Errorf("%d more fields expired, leaving %+v", left, census())
	}
}

// Whatever RESTORE accepts must be a sound hash, which the Node's checks then see.
func FuzzRestore(f *testing.F) {
	for _, payload := range peersPayloads {
		f.Add(payload[:len(payload)-10])
	}
	f.Fuzz(func(t *testing.T, body string) {
		n := enginetest.New(t)
		n.Do("RESTORE", "h", "0", string(rdb.AppendDumpFooter([]byte(body), 0)))
		n.Do("HGETALL", "h")
		n.Sweep(2)
	})
}
