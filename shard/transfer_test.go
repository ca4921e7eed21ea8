package shard

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/shoal/shoal/engine/enginetest"
	"github.com/shoal/shoal/internal/hashslot"
)

// memoryTail reads a memoryJournal in small pieces, which cut its commands.
type memoryTail struct {
	journal *memoryJournal
	at      int
}

func (t *memoryTail) Drain(take func([]byte) error) error {
	t.journal.mu.Lock()
	log := t.journal.log
	t.journal.mu.Unlock()
	for t.at < len(log) {
		piece := log[t.at:min(len(log), t.at+1000)]
		if t.at += len(piece); take(piece) != nil {
			return errFlushed
		}
	}
	return nil
}

// crossing is a source that owns every slot, and a target that imports those of the tags a and b.
type crossing struct {
	*testing.T
	source, target *Keyspace
	from, to       *memoryJournal
	moving         *hashslot.Set
	out            *Outflow
	in             *Inflow
}

func newCrossing(t *testing.T) *crossing {
	c := &crossing{T: t, from: &memoryJournal{}, to: &memoryJournal{}, moving: new(hashslot.Set)}
	c.source, c.target = newKeyspace(t, Options{Lanes: 4, Clustered: true}), newKeyspace(t, Options{Lanes: 2, Clustered: true})
	c.source.SetRole(Role{Journal: c.from})
	c.source.SetActiveExpiry(false)
	c.target.SetRole(Role{Journal: c.to})
	c.moving.Add(hashslot.Of([]byte("a")))
	c.moving.Add(hashslot.Of([]byte("b")))
	c.source.SetSlots(&Slots{Owned: allSlots(), Transfers: map[string]Transfer{"m": {Slots: c.moving}}})
	c.target.SetSlots(&Slots{Transfers: map[string]Transfer{"m": {Slots: c.moving, Inbound: true}}})
	return c
}

func allSlots() (all hashslot.Set) {
	for slot := range hashslot.Count {
		all.Add(slot)
	}
	return all
}

func (c *crossing) check(err error) {
	if c.Helper(); err != nil {
		c.Fatal(err)
	}
}

func (c *crossing) begin() {
	var outErr, inErr error
	c.out, outErr = c.source.BeginOutflow("m", &memoryTail{c.from, int(c.from.End())})
	c.in, inErr = c.target.BeginInflow("m")
	c.check(errors.Join(outErr, inErr))
	c.out.turn = 0
}

func (c *crossing) deliver() {
	for _, piece := range c.out.Take(true) {
		_, err := c.in.Apply(piece.Commands)
		c.check(err)
	}
}

// finish copies with a call to between after each step, and seals.
func (c *crossing) finish(between func()) {
	for !c.out.Copied() {
		c.check(c.out.Copy())
		c.deliver()
		between()
	}
	c.check(errors.Join(c.out.Still(), c.out.Forward()))
	c.deliver()
	_, err := c.in.Seal()
	c.check(err)
}

// compare hands the slots over, and wants the target and its replica to hold what the source did.
func (c *crossing) compare() {
	want := contents(c.source)
	for name := range want {
		if !c.moving.Has(hashslot.Of([]byte(name[len("0 "):]))) {
			delete(want, name)
		}
	}
	replica := newKeyspace(c.T, Options{Clustered: true})
	replica.SetRole(Role{Follower: true})
	c.target.SetActiveExpiry(false)
	c.target.SetSlots(&Slots{Owned: *c.moving})
	_, err := replica.NewApplier(0).Apply(c.to.log, 0)
	c.check(err)
	for _, got := range []map[string]string{contents(c.target), contents(replica)} {
		for name, value := range want {
			if got[name] != value {
				c.Fatalf("%s arrived as %.200q, want %.200q", name, got[name], value)
			}
		}
		if len(got) != len(want) {
			c.Fatalf("%d keys arrived, want %d", len(got), len(want))
		}
	}
}

func fillLarge(u *user, tag string) {
	for at := 0; at < 12000; at += 100 {
		hash, set, zset, list := []string{"HSET", tag + "h0"}, []string{"SADD", tag + "t0"}, []string{"ZADD", tag + "z0"}, []string{"RPUSH", tag + "l0"}
		for i := at; i < at+100; i++ {
			n, long := strconv.Itoa(i), fmt.Sprintf("%030d", i)
			hash, set, zset, list = append(hash, n, n, long, n), append(set, n, long), append(zset, n+".1", n, "1", long), append(list, long)
		}
		for _, words := range [][]string{hash, set, zset, list} {
			u.do(words...)
		}
		u.do("XADD", tag+"x0", "*", "f", strings.Repeat("v", 3000))
	}
	u.do("COPY", tag+"h0", tag+"h1")
	u.do("HEXPIRE", tag+"h1", "1000", "FIELDS", "2", "5", "7")
	u.do("COPY", tag+"l0", tag+"l1")
	u.do("SETRANGE", tag+"s0", "300000", "end")
	u.do("EXPIRE", tag+"z0", "1000")
}

// taggedWrite is for slots with many keys, of which those numbered 0 are large. Unless
// rough, it writes to those only member by member.
func taggedWrite(random *rand.Rand, rough bool) []string {
	tag, n := []string{"{a}", "{b}", "{c}"}[random.IntN(3)], strconv.Itoa(random.IntN(13000))
	large := func(kind string) string { return tag + kind + "0" }
	key := func(kind string) string {
		if rough && random.IntN(20) == 0 {
			return large(kind)
		}
		return tag + kind + strconv.Itoa(2+random.IntN(400))
	}
	writes := [][]string{
		{"HINCRBY", large("h"), n, "3"}, {"HDEL", large("h"), n}, {"HSETNX", large("h"), n, "1"}, {"SREM", large("t"), n}, {"SPOP", large("t")},
		{"SADD", large("t"), n}, {"ZINCRBY", large("z"), "2", n}, {"ZADD", large("z"), "NX", "5", n}, {"ZADD", large("z"), "XX", "GT", "7", n},
		{"ZREM", large("z"), n}, {"EXPIRE", large("t"), "500"}, {"PERSIST", large("z")}, {"LMOVE", large("l"), tag + "l1", "LEFT", "RIGHT"},
		{"SET", key("s"), n}, {"SET", key("s"), n, "PX", "1"}, {"INCR", key("s")}, {"MSET", key("s"), n, key("s"), n}, {"DEL", key("s"), key("z")},
		{"HSET", key("h"), n, n}, {"RENAME", key("h"), key("h")}, {"SADD", key("t"), n}, {"SUNIONSTORE", key("t"), key("t"), key("t")},
		{"ZADD", key("z"), n, n}, {"ZPOPMIN", key("z")}, {"LPUSH", key("l"), n}, {"RPOPLPUSH", key("l"), key("l")}, {"XADD", key("x"), "*", "f", n},
		{"SORT", key("l"), "BY", "nosort", "LIMIT", "0", "3", "GET", tag + "s*", "STORE", key("l")}, {"HPEXPIRE", key("h"), "100000", "FIELDS", "1", n},
	}
	return writes[random.IntN(len(writes))]
}

func TestTransferGivesTheTargetTheSlots(t *testing.T) {
	for seed := range uint64(4) {
		c, random := newCrossing(t), rand.New(rand.NewPCG(seed, 0))
		u := newUser(c.source)
		for range 15000 {
			u.do(taggedWrite(random, false)...)
		}
		u.do("DEL", "{a}h0", "{a}t0", "{a}z0")
		fillLarge(u, "{a}")
		c.begin()
		c.finish(func() {
			for range random.IntN(100) {
				u.do(taggedWrite(random, seed%2 == 1)...)
			}
		})
		c.compare()
	}
}

// moduleWrite is for one slot, with rules between its time series.
func moduleWrite(random *rand.Rand) []string {
	n := strconv.Itoa(random.IntN(5000))
	key := func(kind string) string { return "{a}" + kind + strconv.Itoa(random.IntN(60)) }
	writes := [][]string{
		{"TS.ADD", key("ts"), n, n}, {"TS.ADD", key("ts"), n, "1", "ON_DUPLICATE", "SUM"}, {"TS.MADD", key("ts"), n, n, key("ts"), n, n},
		{"TS.CREATERULE", key("ts"), key("ts"), "AGGREGATION", []string{"sum", "twa"}[random.IntN(2)], "100"}, {"TS.DEL", key("ts"), n, n + "0"},
		{"TS.INCRBY", key("ts"), "1", "TIMESTAMP", n}, {[]string{"DEL", "TS.DELETERULE", "RENAME", "COPY"}[random.IntN(4)], key("ts"), key("ts")},
		{"JSON.SET", key("j"), "$", `{"a":[1.5],"n":` + n + "}"}, {"JSON.ARRAPPEND", key("j"), "$.a", n}, {"JSON.MSET", key("j"), "$.n", n, key("j"), "$.m", n},
		{"BF.ADD", key("b"), n}, {"CF.ADD", key("c"), n}, {"CMS.INITBYDIM", key("m"), "10", "2"}, {"CMS.INCRBY", key("m"), n, "1"},
		{"CMS.MERGE", key("m"), "1", key("m")}, {"TDIGEST.CREATE", key("d")}, {"TDIGEST.ADD", key("d"), n}, {"TDIGEST.MERGE", key("d"), "1", key("d")},
		{"TOPK.RESERVE", key("k"), "3"}, {"TOPK.ADD", key("k"), n}, {"PFADD", key("p"), n}, {"PFMERGE", key("p"), key("p")}, {"PFCOUNT", key("p")},
	}
	return writes[random.IntN(len(writes))]
}

func TestTransferOfModuleTypes(t *testing.T) {
	for seed := range uint64(6) {
		c, random := newCrossing(t), rand.New(rand.NewPCG(seed, 0))
		u := newUser(c.source)
		for i := range 3000 {
			u.do("SET", "{a}"+strconv.Itoa(i), "1")
			u.do(moduleWrite(random)...)
		}
		c.begin()
		c.finish(func() {
			for range 500 {
				u.do(moduleWrite(random)...)
			}
		})
		c.compare()
	}
}

func TestTransferOfAQueueThatFeedsNewKeys(t *testing.T) {
	c := newCrossing(t)
	u, steps := newUser(c.source), 0
	for i := range 12000 {
		u.do("RPUSH", "{a}queue", fmt.Sprintf("%0100d", i))
		u.do("SET", "{a}"+strconv.Itoa(i), "1")
	}
	c.begin()
	c.finish(func() {
		for i := range 50 {
			u.do("LMOVE", "{a}queue", fmt.Sprintf("{a}job:%d:%d", steps, i), "LEFT", "LEFT")
		}
		if steps++; steps > 60 {
			t.Fatal("the copy makes no headway")
		}
	})
	c.compare()
	if sent := len(c.to.log); sent > 5<<20 {
		t.Errorf("%d bytes were sent", sent)
	}
}

func TestTransferOutwaitsMigrate(t *testing.T) {
	c := newCrossing(t)
	u := newUser(c.source)
	u.do("MSET", "a", "1", "{a}2", "2")
	shipment, err := u.Ship(u.request("DEL", "a"), &u.ahead)
	c.check(err)
	c.begin()
	c.finish(func() {
		if c.out.Idle() == (shipment != nil) {
			t.Errorf("with shipment %v, Idle says %v", shipment, c.out.Idle())
		}
		if shipment != nil {
			c.check(errors.Join(c.out.Still(), shipment.Finish([][]byte{[]byte("a")}, false, nil)))
			shipment = nil
		}
	})
	c.compare()
}

func TestTransferBesideWriters(t *testing.T) {
	c := newCrossing(t)
	fillLarge(newUser(c.source), "{b}")
	var writers sync.WaitGroup
	var stop atomic.Bool
	for seed := range uint64(2) {
		writers.Go(func() {
			for u, random := newUser(c.source), rand.New(rand.NewPCG(seed, 1)); !stop.Load(); {
				u.do(taggedWrite(random, false)...)
			}
		})
	}
	defer writers.Wait()
	defer stop.Store(true)
	c.begin()
	c.finish(func() {})
	c.compare()
}

func TestSlotsInTransit(t *testing.T) {
	const waits = "-writes are paused for a migration"
	c := newCrossing(t)
	source, target := newUser(c.source), newUser(c.target)
	enginetest.Converse(t, source.do, "MSET a 1 {a}2 2 -> OK\nSET c 3 -> OK")
	c.begin()
	c.check(c.out.Copy())
	c.check(c.out.Copy())
	c.deliver()
	enginetest.Converse(t, target.do, `
		DBSIZE    -> 0
		KEYS *    -> []
		SCAN 0    -> ["0" []]
		RANDOMKEY -> nil
		GET a     -> -the slot is served elsewhere
		FLUSHALL  -> OK`)
	if _, err := c.in.Seal(); !errors.Is(err, errFlushed) {
		t.Fatalf("sealing after a flush: %v", err)
	}

	c.begin()
	c.finish(func() {})
	for _, u := range []*user{source, target} {
		enginetest.Converse(t, u.do, fmt.Sprintf("GET a -> %[1]s\nSET b 1 -> %[1]s\nFLUSHALL -> %[1]s", waits))
	}
	c.source.SetSlots(nil)
	c.source.SetSlots(&Slots{Owned: allSlots(), Transfers: map[string]Transfer{"m": {Slots: c.moving}}})
	enginetest.Converse(t, source.do, "INCR c -> 4\nGET a -> "+waits)

	// The source's replica has yet to hear of the new owner.
	replica := newKeyspace(t, Options{Clustered: true})
	replica.SetRole(Role{Follower: true})
	replica.SetSlots(&Slots{Owned: allSlots()})
	kept := allSlots()
	kept.Subtract(c.moving)
	c.source.SetSlots(&Slots{Owned: kept, Leftover: *c.moving})
	enginetest.Converse(t, source.do, "DBSIZE -> 1\nGET a -> -the slot is served elsewhere")
	c.check(c.source.Trim(c.moving, func(int) error { return nil }))
	_, err := replica.NewApplier(0).Apply(c.from.log, 0)
	c.check(err)
	reader := newUser(replica)
	reader.ReadOnly = true
	enginetest.Converse(t, reader.do, "GET c -> \"4\"\nGET a -> -the slot is served elsewhere")
	if c.source.KeyCount() != 1 || replica.KeyCount() != 1 {
		t.Errorf("%d and %d keys are left", c.source.KeyCount(), replica.KeyCount())
	}
}
