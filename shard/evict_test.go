package shard

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/shoal/shoal/bench/trace"
	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/enginetest"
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
	const keys = 40_000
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
