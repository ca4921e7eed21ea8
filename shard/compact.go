package shard

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/shoal/shoal/internal/arena"
	"github.com/shoal/shoal/internal/stopwatch"
)

// compactWork bounds how long a step of compaction holds a lane: about 0.1 ms.
const compactWork = 2048

// compaction keeps what the arenas hold close to maxmemory. Upkeep alone can be
// outrun when values change size, so past a margin the writers do its work.
//
// Pages come free only toward the end of a walk over a lane. Rather than wait
// for that, writers earn grace as they walk: a byte for every walkedPerGrace.
type compaction struct {
	// The mutex comes before any lane, and guards lane.
	sync.Mutex
	lane int
	// held adds up the lanes' heldBytes, and is known only under a limit.
	held, grace atomic.Int64
}

const walkedPerGrace = 32

// showHeld runs, under a limit, before a lane is released.
func (k *Keyspace) showHeld(l *lane) {
	if held := l.store.Arena().Sizes().Held + l.store.IndexBytes(); held != l.heldBytes {
		k.compaction.held.Add(held - l.heldBytes)
		l.heldBytes = held
	}
}

// overheld returns how far the arenas and indexes are past their margin.
func (k *Keyspace) overheld(limit int64) int64 {
	const share, leastBytes = 14, 2 << 20
	return k.compaction.held.Load() - max(limit, k.roughlyUsed.Load()) - limit/share - leastBytes
}

// laneSlackBytes is a lane's share of the margin, less some for compaction to work in.
func (k *Keyspace) laneSlackBytes(limit int64) int64 {
	const share, leastBytes = 20, 3 << 19
	if limit == 0 {
		return 0
	}
	return (limit/share + leastBytes) / int64(len(k.lanes))
}

func (k *Keyspace) owesCompaction(limit int64) bool {
	return k.overheld(limit) > k.compaction.grace.Load()
}

// nextPromotion makes no huge page near the margin, since writers would split it again.
func (k *Keyspace) nextPromotion(a *arena.Arena) func() {
	if limit := k.maxMemory.Load(); limit != 0 && k.overheld(limit) > -limit/32 {
		return nil
	}
	return a.NextPromotion()
}

// compactNow works for a moment at what is owed. The session must hold no lanes.
func (s *Session) compactNow(limit int64) {
	const patience, idleGraceBytes = time.Millisecond, 256 << 10
	k, c := s.keyspace, &s.keyspace.compaction
	c.Lock()
	defer c.Unlock()
	began, worthBytes := stopwatch.Now(), limit/int64(len(k.lanes))/128
	for idleLanes := 0; k.owesCompaction(limit) && stopwatch.Since(began) < patience; {
		if s.lockUnlessBusy(1<<c.lane) != nil {
			return
		}
		store := k.stores[c.lane]
		worked := store.Arena().Shed(worthBytes)
		if !worked && store.Compact(2*worthBytes, compactWork) {
			worked = true
			c.grace.Add(int64(store.Arena().OfferedBytes() / walkedPerGrace))
		}
		k.unlock(1 << c.lane)
		if k.limitGrace(limit); worked {
			idleLanes = 0
		} else if c.lane, idleLanes = (c.lane+1)%len(k.lanes), idleLanes+1; idleLanes == len(k.lanes) {
			c.grace.Store(k.overheld(limit) + idleGraceBytes)
		}
	}
}

// limitGrace takes back the grace that is no longer needed. What it spares is less
// than a walk over one lane frees, or the grace would only ever grow.
func (k *Keyspace) limitGrace(limit int64) {
	spareBytes := min(limit/int64(len(k.lanes))/128, 256<<10)
	k.compaction.grace.Store(min(k.compaction.grace.Load(), max(0, k.overheld(limit)+spareBytes)))
}

// compact is upkeep's step for a lane that it holds. It reports whether there is more to do.
func (s *Session) compact(l *lane, trim bool) (more bool) {
	a := l.store.Arena()
	// A walk reads every key, so a lane in use lets more waste gather first.
	worthBytes := a.Used()/16 + 256<<10
	if trim {
		if a.Used() == l.trimmedAtBytes {
			worthBytes = a.Used()/128 + 64<<10
		}
		l.trimmedAtBytes = a.Used()
		a.BeginTrim()
		s.keyspace.limitGrace(s.keyspace.maxMemory.Load())
	}
	more = a.TrimStep()
	more = s.call.Shrink(l.store) || more
	return l.store.Compact(worthBytes, compactWork) || more
}
