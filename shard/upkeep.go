package shard

import (
	"time"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/stopwatch"
)

const (
	upkeepEvery = 100 * time.Millisecond
	trimEvery   = 500 * time.Millisecond
	// While work remains, upkeep takes about a quarter of one core.
	restPerWork = 3

	// sweepKeys bounds how long a search for expired keys holds a lane.
	sweepKeys = 512
	// A search in which fewer than one key in worthwhileYield has expired can
	// wait for the next round.
	worthwhileYield = 64
)

// SetActiveExpiry says whether expired keys and fields are searched for, as
// they are at first, or deleted only when a command meets them.
func (k *Keyspace) SetActiveExpiry(on bool) { k.onlyLazyExpiry.Store(!on) }

// keepUp does the work that no command asks for, a short step to a lane.
func (k *Keyspace) keepUp() {
	s := k.NewSession(nil)
	timer, trimmed := time.NewTimer(upkeepEvery), time.Now()
	for {
		select {
		case <-k.stop:
			return
		case <-timer.C:
		}
		if now := k.clock() / 1000; now != k.roughSeconds.Load() {
			k.roughSeconds.Store(now)
		}
		started, more := time.Now(), false
		trim := started.Sub(trimmed) >= trimEvery
		if trim {
			trimmed = started
		}
		// Lanes fill their chunks at about the same time, and to promote one in each would stall a core.
		var promotion func()
		for i := range k.lanes {
			more = s.tend(i, trim, &promotion) || more
		}
		if promotion != nil {
			promotion()
			more = true
		}
		more = s.evictInBackground() || more
		s.passOn()
		if rest := restPerWork * time.Since(started); more && rest < upkeepEvery {
			timer.Reset(rest)
		} else {
			timer.Reset(upkeepEvery)
		}
	}
}

// passOn tells the log's readers and the subscribers of the work of a session that has no client.
func (s *Session) passOn() {
	if s.owing {
		s.owing = false
		s.gate.Journal.Flush()
	}
	s.owedEarlier = nil
	s.keyspace.events.nudge()
}

// tend reports whether the lane has more work that should not wait. It
// looks for a chunk to promote unless another lane has one.
func (s *Session) tend(index int, trim bool, promotion *func()) (more bool) {
	store, owing := s.keyspace.stores[index], s.owing
	s.lock(1 << index)
	if s.call.Expiry == engine.Reap && !s.keyspace.onlyLazyExpiry.Load() && s.keyspace.importers.Load() == 0 {
		checked, expired, passEnded := s.call.Sweep(store, sweepKeys)
		more = !passEnded && expired*worthwhileYield >= checked
		if owing = owing || expired > 0; expired > 0 && s.keyspace.swept != nil {
			s.keyspace.swept(stopwatch.Since(s.lap))
		}
	}
	more = store.FreeRetired() || more
	store.TendIndexers()
	store.Age(s.call.Now())
	more = s.compact(&s.keyspace.lanes[index], trim) || more
	if *promotion == nil {
		*promotion = s.keyspace.nextPromotion(store.Arena())
	}
	s.unlock(1 << index)
	s.owing = s.owing && owing // Only a deletion gives the log's readers work.
	return more
}
