package shard

import (
	"bytes"
	"slices"
	"sync/atomic"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/hashslot"
)

// maxTrackedKeys bounds the names that a node remembers clients reading. Past
// it, one is forgotten and its readers are told that it changed.
const maxTrackedKeys = 1_000_000

// Tracker tells a client which of the keys that it caches have changed.
type Tracker struct {
	// Invalidate is called under a lane, by whoever made the change, with a
	// borrowed name, or with nil if any key may have changed.
	Invalidate func(name []byte)
	// Prefixes, if there are any, stand in for remembering what was read.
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
	if !s.transacting {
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
			l.readers = nil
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
		for victim := range l.readers {
			if len(l.readers) < maxTrackedKeys/len(k.lanes) || len(readers) > 0 {
				break
			}
			l.invalidateReaders([]byte(victim), nil)
		}
		readers = slices.DeleteFunc(readers, func(t *Tracker) bool { return t.stopped.Load() })
		l.readers[string(name)] = append(readers, s.tracker)
	}
}

func (t *Tracker) invalidate(name []byte, by *engine.Call) {
	if !t.stopped.Load() && (!t.SkipOwn || by != &t.session.call) {
		t.Invalidate(name)
	}
}

func (t *tracking) invalidateReaders(name []byte, by *engine.Call) {
	for _, reader := range t.readers[string(name)] {
		reader.invalidate(name, by)
	}
	delete(t.readers, string(name))
}

func (t *tracking) keyChanged(name []byte, by *engine.Call) {
	if name == nil {
		name = []byte{}
	}
	t.invalidateReaders(name, by)
	for _, tracker := range t.listeners {
		if slices.ContainsFunc(tracker.Prefixes, func(prefix []byte) bool { return bytes.HasPrefix(name, prefix) }) {
			tracker.invalidate(name, by)
		}
	}
}

func (t *tracking) allChanged() {
	t.readers = nil
	for _, tracker := range t.trackers {
		tracker.invalidate(nil, nil)
	}
}
