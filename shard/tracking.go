package shard

import (
	"bytes"
	"slices"
	"sync/atomic"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/hashslot"
)

// Tracker tells a client which of the keys that it caches have changed.
type Tracker struct {
	// Invalidate is called under a lane, by whoever made the change, with a
	// borrowed name, or with nil if any key may have changed.
	Invalidate func(name []byte)
	// Prefixes, if there are any, stand in for remembering what was read. They are
	// in order, and none starts with another.
	Prefixes [][]byte
	// SkipOwn leaves out the changes that the client makes itself.
	SkipOwn bool

	session *Session
	stopped atomic.Bool
}

// tracking is one lane's. As in Redis, it takes no notice of databases.
type tracking struct {
	// trackers has them all, and listeners those with Prefixes.
	trackers, listeners []*Tracker
	readers             map[string][]*Tracker
	// trackedKeys is the size of readers, for those who hold no lock.
	trackedKeys atomic.Int64
	readerCount int
}

// Track replaces the session's Tracker, or with nil removes it. Inside Transact,
// its request must be marked engine.AnyKey.
func (s *Session) Track(next *Tracker) {
	old := s.tracker
	if old == nil && next == nil {
		return
	}
	if s.tracker, s.TrackReads = next, false; old != nil {
		old.stopped.Store(true)
	}
	if next != nil {
		next.session = s
	}
	if !s.call.Transacting {
		s.lock(s.keyspace.allLanes())
		defer s.keyspace.unlock(s.keyspace.allLanes())
	}
	for l := range s.keyspace.in(s.keyspace.allLanes()) {
		isOld := func(t *Tracker) bool { return t == old }
		l.trackers, l.listeners = slices.DeleteFunc(l.trackers, isOld), slices.DeleteFunc(l.listeners, isOld)
		if next != nil {
			l.trackers = append(l.trackers, next)
		}
		if next != nil && len(next.Prefixes) > 0 {
			l.listeners = append(l.listeners, next)
		}
		if len(l.trackers) == 0 {
			l.forgetReaders()
		}
		l.updateObserver()
	}
}

// trackReads runs under the lanes of a request that has just run.
func (s *Session) trackReads(r *Request) {
	if r.Command.Flags&engine.ReadOnly == 0 {
		return
	}
	k := s.keyspace
	for name := range r.Command.KeysIn(r.Args) {
		l := &k.lanes[k.laneOf(hashslot.Of(name))]
		readers := l.readers[string(name)]
		if slices.Contains(readers, s.tracker) {
			continue
		}
		if l.readers == nil {
			l.readers = map[string][]*Tracker{}
		}
		if len(readers) == 0 {
			l.trackedKeys.Add(1)
		}
		next := append(slices.DeleteFunc(readers, func(t *Tracker) bool { return t.stopped.Load() }), s.tracker)
		l.readers[string(name)], l.readerCount = next, l.readerCount+len(next)-len(readers)
	}
}

func (t *Tracker) invalidate(name []byte, by *engine.Call) {
	if !t.stopped.Load() && (!t.SkipOwn || by != &t.session.call) {
		t.Invalidate(name)
	}
}

func (t *tracking) invalidateReaders(name []byte, by *engine.Call) {
	if readers := t.readers[string(name)]; readers != nil {
		for _, reader := range readers {
			reader.invalidate(name, by)
		}
		delete(t.readers, string(name))
		t.trackedKeys.Add(-1)
		t.readerCount -= len(readers)
	}
}

func (t *tracking) forgetReaders() {
	t.readers, t.readerCount = nil, 0
	t.trackedKeys.Store(0)
}

// LimitTracking forgets the readers of keys until at most that many keys have
// any, and tells them that the keys changed. The caller holds no lane.
func (k *Keyspace) LimitTracking(maxKeys int) {
	const keysPerStep = 256
	for {
		fullest, excess := &k.lanes[0], -int64(maxKeys)
		for i := range k.lanes {
			count := k.lanes[i].trackedKeys.Load()
			if excess += count; count > fullest.trackedKeys.Load() {
				fullest = &k.lanes[i]
			}
		}
		if excess = min(excess, keysPerStep); excess <= 0 {
			return
		}
		fullest.Lock()
		for name := range fullest.readers {
			fullest.invalidateReaders([]byte(name), nil)
			if excess--; excess == 0 {
				break
			}
		}
		fullest.Unlock()
	}
}

// TrackingStats counts what is remembered for client-side caches.
type TrackingStats struct{ Keys, Readers, Prefixes int }

// TrackingStats waits for each lane in turn.
func (k *Keyspace) TrackingStats() (stats TrackingStats) {
	prefixes := map[string]bool{}
	k.survey(func(l *lane) {
		stats.Keys += len(l.readers)
		stats.Readers += l.readerCount
		for _, tracker := range l.listeners {
			for _, prefix := range tracker.Prefixes {
				prefixes[string(prefix)] = true
			}
		}
	})
	stats.Prefixes = len(prefixes)
	return stats
}

func (t *tracking) keyChanged(name []byte, by *engine.Call) {
	if name == nil {
		name = []byte{}
	}
	t.invalidateReaders(name, by)
	for _, tracker := range t.listeners {
		if at, found := slices.BinarySearchFunc(tracker.Prefixes, name, bytes.Compare); found || at > 0 && bytes.HasPrefix(name, tracker.Prefixes[at-1]) {
			tracker.invalidate(name, by)
		}
	}
}

func (t *tracking) allChanged() {
	t.forgetReaders()
	for _, tracker := range t.trackers {
		tracker.invalidate(nil, nil)
	}
}
