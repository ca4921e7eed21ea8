// Package traffic runs a drill's clients and records what they see.
//
// Cluster clients follow each shard's primary, and measure the outage. Pinned
// clients stay with one node whatever happens, so that a deposed primary which
// still answers is caught doing so. No client ever repeats a write.
package traffic

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shoal/shoal/internal/drill/history"
	"github.com/shoal/shoal/internal/hashslot"
	"github.com/shoal/shoal/internal/remote"
)

const (
	mainWriters  = 8
	otherWriters = 2
	// Each shard moves on to a new key this often, since the time and memory
	// that checking a key takes grow with the square of its operations.
	writesPerKey = 500
)

// Traffic is the running clients.
type Traffic struct {
	// Began is the origin of every recorded time.
	Began time.Time
	// Prefix starts the name of every key.
	Prefix string

	access   remote.Server
	pauses   int
	shards   []*shard
	clients  []*client
	tokens   atomic.Int64
	sessions atomic.Int32
	stop     context.CancelFunc
	running  sync.WaitGroup
}

type shard struct {
	slot int
	// stem starts the name of the shard's keys, and has a hash tag for slot.
	stem   string
	writes atomic.Int64

	mu    sync.Mutex
	route route
	// acks has the times of the cluster clients' acknowledged writes, and
	// lastCall the latest time at which one of those writes began.
	acks     []time.Duration
	lastCall time.Duration
}

// Start sends traffic to one slot of each shard, and most of it to the first.
// Its clients rest for that many pauses between operations.
func Start(ctx context.Context, access remote.Server, addrs []string, slots []int, pauses int) *Traffic {
	t := &Traffic{access: access, pauses: pauses, Began: time.Now(), Prefix: "shoal-drill:" + rand.Text()[:8] + ":"}
	ctx, t.stop = context.WithCancel(ctx)
	for _, slot := range slots {
		t.shards = append(t.shards, &shard{slot: slot, stem: t.Prefix + TagFor(slot)})
	}
	for i, s := range t.shards {
		writers := otherWriters
		if i == 0 {
			writers = mainWriters
		}
		for _, kind := range append(slices.Repeat([]history.Kind{history.Write}, writers), history.Read) {
			c := t.newClient(kind)
			t.running.Go(func() { c.follow(ctx, s) })
		}
	}
	for i, addr := range addrs {
		node := &node{addr: addr}
		t.running.Go(func() {
			Sleep(ctx, watchInterval*time.Duration(i)/time.Duration(len(addrs)))
			t.watch(ctx, node)
		})
		for _, kind := range []history.Kind{history.Write, history.Read, history.ReplicaRead} {
			c := t.newClient(kind)
			t.running.Go(func() { c.stay(ctx, node) })
		}
	}
	return t
}

// TagFor returns a hash tag, with its braces, for a slot.
func TagFor(slot int) string {
	for n := 0; ; n++ {
		if tag := "{" + strconv.Itoa(n) + "}"; hashslot.Of([]byte(tag)) == slot {
			return tag
		}
	}
}

func (s *shard) currentKey() string {
	return fmt.Sprintf("%s:%d", s.stem, s.writes.Load()/writesPerKey)
}

// Now returns the time on the history's clock.
func (t *Traffic) Now() time.Duration { return time.Since(t.Began) }

// Stem returns how the names of a shard's keys start.
func (t *Traffic) Stem(shard int) string { return t.shards[shard].stem }

// ServedSince reports whether a shard has acknowledged a write that began after a time.
func (t *Traffic) ServedSince(shard int, since time.Duration) bool {
	s := t.shards[shard]
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.lastCall > since
}

// Record is what the clients saw.
type Record struct {
	// Ops has the operations on each key.
	Ops map[string][]history.Op
	// Acks has, for each shard, the sorted times when cluster clients had writes acknowledged.
	Acks [][]time.Duration
	// Errors counts the failed operations by cause.
	Errors map[string]int
	// Ended is when the clients were told to stop.
	Ended time.Duration
}

// Stop ends the clients.
func (t *Traffic) Stop() Record {
	record := Record{Ops: map[string][]history.Op{}, Errors: map[string]int{}, Ended: t.Now()}
	t.stop()
	t.running.Wait()
	for _, c := range t.clients {
		for _, key := range slices.Collect(maps.Keys(c.ops)) {
			record.Ops[key] = append(record.Ops[key], c.ops[key]...)
			delete(c.ops, key)
		}
		for cause, count := range c.errors {
			record.Errors[cause] += count
		}
	}
	for _, s := range t.shards {
		slices.Sort(s.acks)
		record.Acks = append(record.Acks, s.acks)
	}
	return record
}

// Sleep waits, and reports false if ctx has ended.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}
