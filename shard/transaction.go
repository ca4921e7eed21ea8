package shard

import (
	"slices"
	"sync/atomic"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/hashslot"
	"github.com/shoal/shoal/internal/stopwatch"
)

// watch is a session's watched keys.
type watch struct {
	keys []watchedKey
	// broken is set by whoever changes one of them.
	broken atomic.Bool
}

type watchedKey struct {
	keyName
	slot    int
	existed bool
}

type keyName struct {
	db   int
	name string
}

// watches lists who watches each of a lane's keys.
type watches map[keyName][]*watch

func (w watches) keyChanged(db int, name []byte) {
	for _, watcher := range w[keyName{db, string(name)}] {
		watcher.broken.Store(true)
	}
}

func (w watches) replacing(db int, has func(name []byte) bool) {
	for key := range w {
		if key.db == db && has([]byte(key.name)) {
			w.keyChanged(db, []byte(key.name))
		}
	}
}

// Check returns the refusal that a request would get now, without running it.
func (s *Session) Check(r Request, ahead *Lookahead) error {
	p := s.plan([]Request{r}, ahead)
	err := s.enter(p, r)
	if err == nil {
		s.keyspace.unlock(p.lanes)
	}
	return err
}

// Watch makes the next Transact fail if any of a request's keys changes first.
func (s *Session) Watch(r Request, ahead *Lookahead) error {
	p := s.plan([]Request{r}, ahead)
	if err := s.enter(p, r); err != nil {
		return err
	}
	defer s.unlock(p.lanes)
	for _, name := range r.Args[1:] {
		// This deletes a key that has already expired, which is no change.
		key := watchedKey{keyName{s.call.DB, string(name)}, hashslot.Of(name), s.call.Exists(s.call.DB, name)}
		l := &s.keyspace.lanes[s.keyspace.laneOf(key.slot)]
		if slices.Contains(l.watches[key.keyName], &s.watch) {
			continue
		}
		if l.watches == nil {
			l.watches = watches{}
		}
		l.watches[key.keyName] = append(l.watches[key.keyName], &s.watch)
		s.watch.keys = append(s.watch.keys, key)
		l.updateObserver()
	}
	return nil
}

// Watching returns the number of watched keys.
func (s *Session) Watching() int { return len(s.watch.keys) }

// Unwatch forgets the watched keys.
func (s *Session) Unwatch() {
	for _, key := range s.watch.keys {
		l := &s.keyspace.lanes[s.keyspace.laneOf(key.slot)]
		l.Lock()
		l.watches[key.keyName] = slices.DeleteFunc(l.watches[key.keyName], func(w *watch) bool { return w == &s.watch })
		if len(l.watches[key.keyName]) == 0 {
			delete(l.watches, key.keyName)
		}
		l.updateObserver()
		l.Unlock()
	}
	s.watch.keys = nil
	s.watch.broken.Store(false)
}

// Transact runs requests as one step and writes the reply of EXEC, unless it
// returns a refusal. The index of a request with no Run, or whose Err is already
// set, is passed to other, in its turn and with lanes held.
func (s *Session) Transact(requests []Request, ahead *Lookahead, other func(int)) (ran bool, refusal error) {
	p := s.plan(requests, ahead)
	p.flags &^= engine.Migrates | engine.Asking // One command's leave does not cover the others.
	for _, key := range s.watch.keys {
		p.lanes |= 1 << s.keyspace.laneOf(key.slot)
	}
	if err := s.enter(p, requests...); err != nil {
		return false, err
	}
	defer s.unlock(p.lanes)
	if s.watchBroken() {
		s.call.Reply.NullArray()
		return false, nil
	}
	s.call.Transacting, s.call.Planned = true, ahead.several[:p.located]
	defer func() { s.call.Transacting, s.call.Planned = false, nil }()
	s.call.Reply.Array(len(requests))
	for i := range requests {
		if r := &requests[i]; r.Command.Run == nil || r.Err != nil {
			other(i)
			s.lap = stopwatch.Now()
		} else {
			_ = s.runHeld(r) // Its error is its reply, and stops nothing.
		}
	}
	return true, nil
}

func (s *Session) watchBroken() bool {
	return slices.ContainsFunc(s.watch.keys, func(key watchedKey) bool {
		return key.existed && !s.call.Exists(key.db, []byte(key.name)) || s.missesChanges(key) // It may have expired unnoticed.
	}) || s.watch.broken.Load()
}
