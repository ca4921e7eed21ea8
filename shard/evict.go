package shard

import (
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/stopwatch"
)

// MemoryLimit is maxmemory, and what is done about it.
type MemoryLimit struct {
	// Bytes is 0 for no limit.
	Bytes  int64
	Policy engine.Policy
	// Tenacity, from 0 to 100, sets how long a command evicts before it runs regardless.
	Tenacity int
}

// eviction is done by one session at a time. Writers that find the node over
// its limit wait their turn, which keeps them from outrunning it.
type eviction struct {
	// The mutex comes before any lane, and guards evictor and limit.
	sync.Mutex
	evictor engine.Evictor
	// limit is the one being evicted to, which may have been changed since.
	limit int64

	patience atomic.Int64 // a time.Duration
	// overSince is the Unix millisecond from which the node has been left over
	// its limit, or 0. overMillis adds up the spells that have ended.
	overSince, overMillis atomic.Int64
}

// SetMemoryLimit also evicts for a moment, if need be, and leaves the rest to upkeep.
func (k *Keyspace) SetMemoryLimit(limit MemoryLimit) {
	k.Freeze(func() {
		engine.SetPolicy(k.stores, limit.Policy, k.clock())
		for i := range k.lanes {
			l := &k.lanes[i]
			l.limited = limit.Bytes != 0
			l.store.Arena().LimitSlack(k.laneSlackBytes(limit.Bytes))
			k.report(l)
		}
		k.maxMemory.Store(limit.Bytes)
		k.evicts.Store(limit.Policy.Order != engine.NoEviction)
		k.evictsVolatile.Store(limit.Policy.Volatile)
	})
	k.eviction.patience.Store(int64(patienceOf(limit.Tenacity)))
	s := k.NewSession(nil)
	s.evictInBackground()
	s.passOn()
}

// patienceOf rises evenly to 500 µs at 10, and then by 15% a step.
func patienceOf(tenacity int) time.Duration {
	const usual, unit = 10, 50 * time.Microsecond
	if tenacity >= 100 {
		return math.MaxInt64
	}
	return time.Duration(float64(unit) * float64(min(tenacity, usual)) * math.Pow(1.15, float64(max(0, tenacity-usual))))
}

// OutOfRoom evicts if the node is over its limit, and reports whether it stays
// over with nothing left to evict. The session must hold no lanes of a command.
func (s *Session) OutOfRoom() bool {
	limit := s.keyspace.maxMemory.Load()
	if limit == 0 || s.replaying {
		return false
	}
	if s.release(); s.keyspace.owesCompaction(limit) {
		s.compactNow(limit)
	}
	return s.keyspace.excess(limit) > 0 && s.makeRoom(limit, time.Duration(s.keyspace.eviction.patience.Load())) == stuck
}

// EvictFirst precedes a batch of any commands, so that nobody sees the node over
// its limit after a large write. It reports whether it may have evicted.
func (s *Session) EvictFirst() bool {
	k := s.keyspace
	limit := k.maxMemory.Load()
	if limit == 0 || k.excess(limit) <= 0 || k.eviction.overSince.Load() != 0 {
		return false
	}
	owing := s.owing
	if s.OutOfRoom(); s.owing && !owing {
		s.owing, s.evictedFirst = false, true
	}
	return true
}

// evictInBackground reports whether there is more to evict.
func (s *Session) evictInBackground() bool {
	const mostPatience = 25 * time.Millisecond
	k := s.keyspace
	if limit := k.maxMemory.Load(); limit != 0 && k.excess(limit) > 0 {
		return s.makeRoom(limit, min(time.Duration(k.eviction.patience.Load()), mostPatience)) == unfinished
	}
	k.noteOver(false)
	return false
}

type progress uint8

const (
	// done is also for a node that may not evict now, and so may not write.
	done progress = iota
	unfinished
	stuck
)

func (s *Session) makeRoom(limit int64, patience time.Duration) progress {
	k := s.keyspace
	k.eviction.Lock()
	k.eviction.limit = limit
	s.forgetTime()
	began, outcome := s.lap, done
	if k.excess(limit) > 0 {
		// Going a little further lets the next writes pass on the rough size alone.
		outcome = s.evictTo(limit-min(limit>>10, 2*k.doubt()), began, patience)
		if s.release(); k.excess(limit) <= 0 {
			outcome = done
		}
	}
	k.noteOver(outcome != done)
	k.eviction.Unlock()
	if k.evicted != nil && outcome != stuck {
		k.evicted(stopwatch.Since(began))
	}
	s.serveReady()
	s.forgetTime()
	return outcome
}

// evictTo may end holding a lane.
func (s *Session) evictTo(target int64, began, patience time.Duration) progress {
	// A round finds nothing if the few keys that may go are lost among many.
	const mostIdleRounds, keysPerLook = 32, 16
	k, e := s.keyspace, &s.keyspace.eviction.evictor
	for evicted, idleRounds := 0, 0; ; {
		if s.release(); k.excess(target) <= 0 {
			return done
		}
		if evicted > 0 && stopwatch.Since(began) >= patience {
			return unfinished
		}
		if l := k.laneFreeing(); l != nil {
			// What was deleted already comes before any live key.
			if !s.holdUnderLimit(l) {
				return done
			}
			l.store.FreeForRoom()
			evicted++
			continue
		}
		before, goal := evicted, k.exactBytes()-target
		for candidate := e.Next(k.stores); candidate != nil; candidate = e.Next(k.stores) {
			l := &k.lanes[k.laneOf(candidate.Slot())]
			if l != s.held && !s.holdToEvict(l) {
				return done
			}
			used := l.store.UsedBytes()
			if s.evict(l, candidate) {
				evicted, idleRounds = evicted+1, 0
			}
			if goal -= used - l.store.UsedBytes(); goal <= 0 || evicted-before == keysPerLook || l.store.CanFree() {
				break
			}
		}
		if evicted == before {
			if outcome := s.fillPool(); outcome != unfinished {
				return outcome
			}
			if idleRounds++; idleRounds > mostIdleRounds {
				return stuck
			}
		}
	}
}

func (k *Keyspace) laneFreeing() *lane {
	for i := range k.lanes {
		if k.lanes[i].freeing.Load() {
			return &k.lanes[i]
		}
	}
	return nil
}

// holdUnderLimit reports whether the session has the lane, and the limit still stands.
func (s *Session) holdUnderLimit(l *lane) bool {
	return s.hold(l, nil) == nil && s.keyspace.maxMemory.Load() == s.keyspace.eviction.limit
}

// holdToEvict reports whether the session has the lane and may delete from it.
// A cluster's new primary may not until it is given its slots.
func (s *Session) holdToEvict(l *lane) bool {
	return s.holdUnderLimit(l) && s.call.Expiry == engine.Reap && s.gate.writeErr == nil && (s.gate.given != nil || !s.call.Clustered)
}

// evict logs each key as an entry of its own, so that only reads of that key wait for it.
func (s *Session) evict(l *lane, candidate *engine.Candidate) bool {
	if s.admit(engine.Write, candidate.Slot()) != nil {
		return false
	}
	hash, evicted := s.keyspace.eviction.evictor.Evict(&s.call, candidate)
	if l.store.Refresh(); !s.call.Effects.Empty() {
		offset := s.gate.Journal.Append(s.call.Effects.Take())
		l.loggedKey(hash, offset)
		// No reply tells of the eviction, so only its event waits for the commit.
		if s.owing = true; !s.call.Events.Empty() {
			s.owe(offset)
		}
	}
	if len(l.ready) > 0 {
		s.collectReady(1 << s.keyspace.laneOf(candidate.Slot()))
	}
	return evicted
}

// fillPool returns unfinished if eviction can go on.
func (s *Session) fillPool() progress {
	k, e := s.keyspace, &s.keyspace.eviction.evictor
	e.Begin()
	for i := range k.lanes {
		if !s.holdToEvict(&k.lanes[i]) {
			return done
		}
		e.Count(k.stores[i])
	}
	if !e.Plan(s.call.Random) {
		return stuck
	}
	for i := range k.lanes {
		if !s.holdToEvict(&k.lanes[i]) {
			e.Begin()
			return done
		}
		e.Draw(&s.call, i)
	}
	s.release()
	e.Choose(k.roughSeconds.Load())
	return unfinished
}

func (k *Keyspace) noteOver(over bool) {
	e := &k.eviction
	switch since := e.overSince.Load(); {
	case over && since == 0:
		e.overSince.Store(k.clock())
	case !over && since != 0 && e.overSince.CompareAndSwap(since, 0):
		e.overMillis.Add(k.clock() - since)
	}
}

// OverLimitFor returns how long the node has been over its limit: this time, and in all.
func (k *Keyspace) OverLimitFor() (current, total time.Duration) {
	if since := k.eviction.overSince.Load(); since != 0 {
		current = time.Duration(k.clock()-since) * time.Millisecond
	}
	return current, current + time.Duration(k.eviction.overMillis.Load())*time.Millisecond
}
