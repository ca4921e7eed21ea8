package shard

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/shoal/shoal/bench/trace"
	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/enginetest"
	"github.com/shoal/shoal/internal/hashslot"
	"github.com/shoal/shoal/internal/rdb"
)

// cache is a keyspace whose clock stands until it is advanced.
type cache struct {
	*user
	now atomic.Int64
}

func usualLimit(policy string, bytes int64) MemoryLimit {
	p := engine.NamedPolicy(policy)
	p.Samples, p.LogFactor, p.DecayMinutes = 5, 10, 1
	return MemoryLimit{Bytes: bytes, Policy: p, Tenacity: 100}
}

func newCache(t testing.TB, policy string, bytes int64) *cache {
	c := &cache{}
	c.now.Store(enginetest.Start)
	k := newKeyspace(t, Options{Clock: c.now.Load})
	k.SetMemoryLimit(usualLimit(policy, bytes))
	c.user = newUser(k)
	return c
}

func (c *cache) advance(seconds int64) { c.keyspace.roughSeconds.Store(c.now.Add(1000*seconds) / 1000) }

var filler = strings.Repeat("v", 100)

// missPercent replays a trace slowly enough for LRU to be exact, and too fast for LFU to decay.
func missPercent(t *testing.T, policy string, keys int, requests []int) float64 {
	c, misses := newCache(t, policy, EmptyBytes+int64(keys)*17), 0
	warmUp := len(requests) / 4
	for i, key := range requests {
		if i%100 == 0 && policy == "allkeys-lru" {
			c.advance(1)
		}
		if name := strconv.Itoa(key); c.do("TOUCH", name).Text == "0" {
			if c.do("SET", name, filler); i >= warmUp {
				misses++
			}
		}
	}
	return 100 * float64(misses) / float64(len(requests)-warmUp)
}

func TestAdaptiveMatchesTheBetterPolicy(t *testing.T) {
	const keys = 25_000
	for _, name := range trace.Names {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			requests := trace.New(name, keys, 4*keys)
			lru, lfu := missPercent(t, "allkeys-lru", keys, requests), missPercent(t, "allkeys-lfu", keys, requests)
			if adaptive := missPercent(t, "allkeys-adaptive", keys, requests); adaptive > min(lru, lfu)+1 {
				t.Errorf("%.1f%% missed, against %.1f%% under LRU and %.1f%% under LFU", adaptive, lru, lfu)
			}
		})
	}
}

// fill sets keys of a prefix, with any further arguments.
func (c *cache) fill(prefix string, count int, more ...string) {
	for i := range count {
		c.do(append([]string{"SET", prefix + strconv.Itoa(i), filler}, more...)...)
	}
}

func (c *cache) each(command, prefix string, count int) (found int) {
	for i := range count {
		if c.do(command, prefix+strconv.Itoa(i)).Text != "0" {
			found++
		}
	}
	return found
}

func TestPoliciesSpareWhatTheyShould(t *testing.T) {
	const keys = 3000
	read := func(c *cache, prefix string) { c.each("STRLEN", prefix, keys) }
	write := func(c *cache, prefix string) { c.fill(prefix, keys, "EX", "9000") }
	for order, favour := range map[string]func(c *cache, hot, cold string){
		"lru":      func(c *cache, hot, _ string) { read(c, hot) },
		"lfu":      func(c *cache, hot, _ string) { read(c, hot) },
		"adaptive": func(c *cache, hot, _ string) { read(c, hot) },
		"lrm":      func(c *cache, hot, cold string) { write(c, hot); c.advance(2); read(c, cold) },
		"ttl":      func(c *cache, hot, _ string) { write(c, hot) },
	} {
		// With tags, each kind of key has one slot to itself.
		for _, prefixes := range [][2]string{{"hot", "cold"}, {"{a}", "{b}"}} {
			for _, policy := range []string{"allkeys-" + order, "volatile-" + order} {
				if policy == "allkeys-ttl" || policy == "volatile-adaptive" {
					continue
				}
				c, hot, cold := newCache(t, policy, 0), prefixes[0], prefixes[1]
				c.fill(hot, keys, "EX", "1000")
				c.fill(cold, keys, "EX", "1000")
				c.advance(2)
				favour(c, hot, cold)
				limit := c.keyspace.Stats().UsedBytes - keys*100/2
				c.keyspace.SetMemoryLimit(usualLimit(policy, limit))
				c.OutOfRoom()
				if hot, cold := c.each("EXISTS", hot, keys), c.each("EXISTS", cold, keys); hot < keys*99/100 || cold < keys/3 || c.keyspace.Stats().UsedBytes > limit {
					t.Errorf("%s with %v left %d favoured keys and %d others", policy, prefixes, hot, cold)
				}
			}
		}
	}
}

func TestRoomLeavesOutKeysThatMayNotBeEvicted(t *testing.T) {
	c := newCache(t, "volatile-lru", 0)
	c.fill("kept", 30_000)
	c.fill("cached", 10_000, "EX", "100")
	limit := c.keyspace.Stats().UsedBytes
	for policy, percent := range map[string]int64{"noeviction": 0, "volatile-lru": 25, "allkeys-lru": 100} {
		c.keyspace.SetMemoryLimit(usualLimit(policy, limit))
		if room, _ := c.keyspace.Room(); (100*room+limit/2)/limit != percent {
			t.Errorf("%s has room for %d of %d bytes", policy, room, limit)
		}
	}
}

func TestVolatilePoliciesFindTheFewAndThenRefuse(t *testing.T) {
	for _, policy := range []string{"volatile-random", "volatile-ttl"} {
		c := newCache(t, policy, 0)
		c.fill("{tag}", 20_000)
		c.fill("kept", 20_000)
		c.do("HSETEX", "hash", "EX", "100", "FIELDS", "1", "f", "v")
		enginetest.Converse(t, c.do, "SET {tag}x v EX 100 -> OK\nSELECT 3 -> OK\nSET y v EX 100 -> OK")
		c.keyspace.SetMemoryLimit(usualLimit(policy, 1))
		if got := c.do("SET", "z", "v").Text; got != string(ErrOOM) || c.keyspace.KeyCount() != 40_001 {
			t.Errorf("%s: SET gave %s, and %d keys are left", policy, got, c.keyspace.KeyCount())
		}
		c.advance(3)
		if current, total := c.keyspace.OverLimitFor(); current != 3*time.Second || total != current {
			t.Errorf("over the limit for %v, and %v in all", current, total)
		}
	}
}

func TestFrequencyGrowsAndDecays(t *testing.T) {
	for factor, wants := range map[int][3]int{0: {104, 255, 255}, 1: {18, 49, 255}, 10: {10, 18, 142}, 100: {8, 11, 49}} {
		c, limit := newCache(t, "allkeys-lfu", 0), usualLimit("allkeys-lfu", 0)
		limit.Policy.LogFactor = factor
		c.keyspace.SetMemoryLimit(limit)
		c.call.Random = rand.New(rand.NewPCG(1, 2))
		c.do("SET", "k", "0")
		frequency := func() int {
			n, _ := strconv.Atoi(c.do("OBJECT", "FREQ", "k").Text)
			return n
		}
		hits := 1
		for i, upTo := range []int{100, 1000, 100_000} {
			for ; hits < upTo; hits++ {
				c.do("INCR", "k")
			}
			if got := frequency(); got < wants[i]*4/5-1 || got > wants[i]*6/5+1 {
				t.Errorf("factor %d: the counter is %d after %d hits, want about %d", factor, got, hits, wants[i])
			}
		}
		before := frequency()
		if c.advance(180); frequency() != before-3 {
			t.Errorf("three minutes took the counter from %d to %d", before, frequency())
		}
	}
}

func TestSnapshotsKeepIdleTimesAndCounters(t *testing.T) {
	for policy, test := range map[string][2]string{"allkeys-lru": {"IDLETIME", "77"}, "volatile-lfu": {"FREQ", "200"}} {
		from, to := newCache(t, policy, 0), newCache(t, policy, 0)
		from.do("SET", "k", "v")
		from.do("RESTORE", "k", "0", from.do("DUMP", "k").Text, "REPLACE", test[0], test[1])
		from.copyTo(t, to.keyspace)
		enginetest.Converse(t, to.do, "OBJECT "+test[0]+" k -> "+test[1])
	}
}

func (c *cache) copyTo(t *testing.T, to *Keyspace) {
	loadSnapshot(t, c.keyspace.BeginSnapshot(func() {}), to)
}

func loadSnapshot(t *testing.T, snapshot *Snapshot, to *Keyspace) {
	var file bytes.Buffer
	defer snapshot.Close()
	if err := rdb.WriteFile(&file, snapshot); err != nil {
		t.Fatal(err)
	}
	reader, err := rdb.NewReader(&file)
	if err == nil {
		err = to.Load(reader)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestFollowerEndsEqualAndEvictsNothing(t *testing.T) {
	for _, policy := range []string{"allkeys-lru", "allkeys-adaptive", "volatile-random"} {
		const limit = 2*EmptyBytes + 20<<10
		primary, follower, journal := newCache(t, policy, limit).keyspace, newCache(t, policy, 1).keyspace, &memoryJournal{}
		primary.SetRole(Role{Journal: journal})
		follower.SetRole(Role{Follower: true})
		var writers sync.WaitGroup
		for seed := range uint64(3) {
			writers.Go(func() {
				u, random := newUser(primary), rand.New(rand.NewPCG(seed, 0))
				for range 10_000 {
					u.do(randomWrite(random)...)
				}
			})
		}
		writers.Wait()
		primary.SetPaused(true)
		if _, err := follower.NewApplier(0).Apply(journal.log, 0); err != nil {
			t.Fatal(err)
		}
		newUser(follower).EvictFirst()
		if !maps.Equal(contents(primary), contents(follower)) || primary.Stats().Evicted == 0 || follower.Stats().Evicted != 0 {
			t.Errorf("%s: the primary evicted %d and has %d keys; the follower %d and %d", policy,
				primary.Stats().Evicted, primary.KeyCount(), follower.Stats().Evicted, follower.KeyCount())
		}
	}
}

// PING, HELLO and CLUSTER FAILOVER must work on a full node that cannot commit.
func TestARequestThatReadsNothingDoesNotWaitForAnEviction(t *testing.T) {
	c, journal := newCache(t, "allkeys-lru", 2*EmptyBytes), &memoryJournal{lost: errors.New("deposed")}
	c.keyspace.SetRole(Role{Journal: journal})
	pinger := newUser(c.keyspace)
	for range 20 { // Upkeep may get there first.
		c.do("SETRANGE", "large", strconv.Itoa(4*EmptyBytes), "x")
		pinger.EvictFirst()
	}
	if err := pinger.Settle(); err != nil {
		t.Errorf("a request that read nothing got %v", err)
	}
	if pinger.do("GET", "large"); pinger.Settle() == nil {
		t.Error("a read of the evicted key did not wait")
	}
}

// A write asks for room before it takes its lane, and the slots may come in between.
func TestANewPrimaryThatAwaitsItsSlotsIsNotOutOfRoom(t *testing.T) {
	k, all := newKeyspace(t, Options{Clustered: true}), new(Slots)
	for slot := range hashslot.Count {
		all.Owned.Add(slot)
	}
	k.SetSlots(all)
	u := newUser(k)
	for i := range 1000 {
		u.do("SET", strconv.Itoa(i), filler)
	}
	k.SetSlots(nil)
	k.SetMemoryLimit(usualLimit("allkeys-lru", k.Stats().UsedBytes-10_000))
	if u.OutOfRoom() {
		t.Error("it would answer OOM, with every key free to go")
	}
}

func TestLargeValuesAreFreedBetweenOtherWrites(t *testing.T) {
	c := newCache(t, "allkeys-lru", 0)
	c.do("SET", "kept", "v")
	before := c.keyspace.Stats().UsedBytes
	build := func() {
		for i := range 6000 {
			n := strconv.Itoa(i)
			for _, words := range [][]string{
				{"HSETEX", "{t}hash", "EX", "100", "FIELDS", "1", n, n}, {"SADD", "{t}set", "m" + n}, {"ZADD", "{t}zset", n, n},
				{"RPUSH", "{t}list", filler}, {"XADD", "{t}stream", "*", "f", n}, {"ARSET", "{t}array", n + "00", filler + filler},
			} {
				c.do(words...)
			}
			if i%500 == 0 {
				c.keyspace.eachLane(func(l *lane) { l.store.FreeRetired() })
			}
		}
	}
	const deleteAll = "DEL {t}hash {t}set {t}zset {t}list {t}stream {t}array -> 6"
	build()
	enginetest.Converse(t, c.do, deleteAll)
	build()
	enginetest.Converse(t, c.do, "ZSCORE {t}zset 77 -> \"77\"\n"+deleteAll)
	// What is pending makes room before any live key does.
	c.keyspace.SetMemoryLimit(usualLimit("allkeys-lru", before+1000))
	c.OutOfRoom()
	c.keyspace.Purge()
	if s := c.keyspace.Stats(); s.UsedBytes != before || s.LazilyFreed != 12 || s.PendingFrees != 0 || s.Evicted != 0 {
		t.Errorf("%d bytes became %+v", before, s)
	}
	c.keyspace.SetMemoryLimit(MemoryLimit{})
	build()
	enginetest.Converse(t, c.do, deleteAll)
	c.keyspace.eachLane(func(l *lane) { l.store.FreeRetired() })
	enginetest.Converse(t, c.do, "FLUSHALL -> OK\nSET kept v -> OK")
	if s := c.keyspace.Stats(); s.UsedBytes != before || s.PendingFrees != 0 {
		t.Errorf("after a flush in the middle of freeing, %d bytes became %+v", before, s)
	}
}

func TestEvictionEndsWithItsLimit(t *testing.T) {
	const keys = 20_000
	for _, next := range []int64{0, 1 << 30} {
		c := newCache(t, "allkeys-random", 0)
		k := c.keyspace
		c.fill("k", keys)
		// This writer read a low limit, and got its turn only after that was lifted.
		k.SetMemoryLimit(usualLimit("allkeys-random", next))
		if outcome := c.makeRoom(EmptyBytes+1<<20, time.Minute); outcome != done || k.KeyCount() != keys {
			t.Errorf("under a limit of %d, eviction ended with %d and left %d keys", next, outcome, k.KeyCount())
		}
	}
}

func TestFlushMakesRoomDuringASnapshot(t *testing.T) {
	const keys = 20_000
	for _, policy := range []string{"noeviction", "allkeys-lru"} {
		c, loaded := newCache(t, policy, 0), newCache(t, policy, 0)
		k := c.keyspace
		c.fill("kept", 100)
		c.do("SELECT", "1")
		c.fill("old", keys)
		for i := range 5000 {
			c.do("HSET", "hash", strconv.Itoa(i), filler)
		}
		k.SetMemoryLimit(usualLimit(policy, k.Stats().UsedBytes))
		want, snapshot := contents(k), k.BeginSnapshot(func() {})
		c.do("FLUSHDB")
		c.fill("new", keys/2)
		if got := k.KeyCount(); got != 100+keys/2 {
			t.Errorf("%s: %d keys are left", policy, got)
		}
		if loadSnapshot(t, snapshot, loaded.keyspace); !maps.Equal(contents(loaded.keyspace), want) {
			t.Errorf("%s: the snapshot has %d keys, of %d", policy, loaded.keyspace.KeyCount(), len(want))
		}
	}
}

func BenchmarkEviction(b *testing.B) {
	const items = 1_000_000
	for _, policy := range []string{"allkeys-lru", "allkeys-adaptive"} {
		b.Run(policy, func(b *testing.B) {
			c := newCache(b, policy, 16<<20)
			requests := make([]Request, items)
			for i := range requests {
				requests[i] = c.request("SET", fmt.Sprintf("key:%010d", rand.IntN(items)), filler[:32])
			}
			b.ResetTimer()
			for done := 0; done < b.N; done += BatchSize {
				c.reply.Buf = c.reply.Buf[:0]
				_, _ = c.Run(requests[done%items:][:BatchSize], &c.ahead)
			}
		})
	}
}
