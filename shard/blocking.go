package shard

import (
	"container/list"
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/hashslot"
)

// waiter is a blocked command. Whoever changes one of its keys runs it again,
// on its session, before going on to a command of their own; so the session's
// owner must leave the session alone until it has ended the wait.
//
// It is guarded by holding all of its plan's lanes.
type waiter struct {
	session *Session
	request *Request
	plan    plan
	wait    engine.Wait
	// places has its element in each key's queue. It is nil once the wait is over.
	places map[keyName]*list.Element
	served chan struct{}
	// refusal is set if the wait ended without a reply.
	refusal error
	// givenUp returns an error from the moment the wait is called off, which is before
	// the owner has woken to leave.
	givenUp func() error
}

// waiting is one lane's blocked commands.
type waiting struct {
	// queues lists each key's waiters, in the order they blocked.
	queues map[keyName]*list.List
	// ready has the keys with waiters that the lane's holder has changed.
	ready []keyName
	// minding counts each key's waiters that care about its being gone. Without
	// any, a queue is left alone once its key is.
	minding map[keyName]int
}

func (w *waiting) wake(db int, name []byte) {
	if _, waited := w.queues[keyName{db, string(name)}]; waited {
		w.ready = append(w.ready, keyName{db, string(name)})
	}
}

func (w *waiting) wakeAll(db int) {
	for key := range w.queues {
		if key.db == db {
			w.ready = append(w.ready, key)
		}
	}
}

func (k *Keyspace) laneOfKey(key keyName) *lane {
	return &k.lanes[k.laneOf(hashslot.Of([]byte(key.name)))]
}

// block queues the command that has just returned engine.ErrBlocked.
func (s *Session) block(r *Request, p plan) *waiter {
	r.Args = s.call.Args // The command may have settled what some of them mean.
	w := &waiter{
		session: s, request: r, plan: p, wait: s.call.Wait,
		places: map[keyName]*list.Element{}, served: make(chan struct{}),
	}
	for _, name := range w.wait.Keys {
		key := keyName{s.call.DB, string(name)}
		l := s.keyspace.laneOfKey(key)
		if l.queues == nil {
			l.queues, l.minding = map[keyName]*list.List{}, map[keyName]int{}
		}
		if l.queues[key] == nil {
			l.queues[key] = list.New()
		}
		if w.places[key] == nil {
			if w.places[key] = l.queues[key].PushBack(w); w.wait.Always {
				l.minding[key]++
			}
		}
		l.updateObserver()
	}
	return w
}

func (w *waiter) leave() {
	for key, place := range w.places {
		l := w.session.keyspace.laneOfKey(key)
		if w.wait.Always {
			if l.minding[key]--; l.minding[key] == 0 {
				delete(l.minding, key)
			}
		}
		if l.queues[key].Remove(place); l.queues[key].Len() == 0 {
			delete(l.queues, key)
			l.updateObserver()
		}
	}
	w.places = nil
}

// serveReady runs the commands that wait on the keys which the session has
// changed, and on those that these change in turn. It holds no lane.
func (s *Session) serveReady() {
	for i := 0; i < len(s.ready); i++ {
		key, l := s.ready[i], s.keyspace.laneOfKey(s.ready[i])
		var last *list.Element
		for more := true; more; {
			l.Lock()
			next := l.nextWaiter(key, last)
			l.Unlock()
			if next == nil {
				break
			}
			var stays bool
			if stays, more = s.offer(next.Value.(*waiter), key); stays {
				last = next
			}
		}
	}
	s.ready = s.ready[:0]
}

// nextWaiter starts over if the waiter before has left meanwhile.
func (l *lane) nextWaiter(key keyName, after *list.Element) *list.Element {
	queue := l.queues[key]
	switch {
	case queue == nil:
		return nil
	case after == nil || after.Prev() == nil && queue.Front() != after:
		return queue.Front()
	}
	return after.Next()
}

// offer runs a waiter again if a key suits it. It reports whether the waiter
// stays in the queue, and whether the key may suit those behind it.
func (s *Session) offer(w *waiter, key keyName) (stays, more bool) {
	k, theirs := s.keyspace, w.session
	k.lock(w.plan.lanes)
	defer k.unlock(w.plan.lanes)
	if w.places == nil {
		return false, true
	}
	theirs.begin()
	t, exists := theirs.call.TypeOf([]byte(key.name))
	switch refusal := w.readmit(); {
	case w.givenUp() != nil:
	case displaces(refusal):
		w.refusal = refusal
		w.leave()
	case refusal == nil && w.accepts(t, exists):
		w.retry()
	}
	w.log()
	s.lastBatch = max(s.lastBatch, theirs.lastBatch)
	s.collectReady(w.plan.lanes)
	if w.places == nil {
		close(w.served)
	}
	return w.places != nil, exists || w.refusal != nil || k.laneOfKey(key).minding[key] > 0
}

// log ends a step. A command that still waits has no reply to hold back, and a
// debt to a term that ends meanwhile would cost it the reply that it gets later.
func (w *waiter) log() {
	s, owing := w.session, w.session.owing
	if s.log(w.plan.lanes); w.places != nil {
		s.owing = owing
	}
}

func (w *waiter) suits(name []byte) bool { return w.accepts(w.session.call.TypeOf(name)) }

func (w *waiter) accepts(t engine.Type, exists bool) bool {
	return exists && t == w.wait.Type || w.wait.Always
}

func (w *waiter) retry() {
	if w.session.answering.Store(true); w.session.attempt(w.request) {
		w.leave()
	} else {
		w.session.answering.Store(false)
	}
}

// Answering returns a flag that is raised before the command in Block writes its
// reply. The session's owner lowers it; any goroutine may read it.
func (s *Session) Answering() *atomic.Bool { return &s.answering }

func (s *Session) collectReady(set laneSet) {
	for l := range s.keyspace.in(set) {
		if len(l.ready) > 0 {
			s.ready, l.ready = append(s.ready, l.ready...), l.ready[:0]
		}
	}
}

// Try runs a command with the engine.Blocking flag. It returns a refusal, or
// engine.ErrBlocked if the command would have to wait.
func (s *Session) Try(r *Request, ahead *Lookahead) error {
	p := s.plan([]Request{*r}, ahead)
	if err := s.enter(p, *r); err != nil {
		return err
	}
	defer s.unlock(p.lanes)
	if !s.attempt(r) {
		return engine.ErrBlocked
	}
	return nil
}

// attempt reports whether a command that may block has replied.
func (s *Session) attempt(r *Request) bool {
	s.call.MayBlock = true
	err := s.runHeld(r)
	s.call.MayBlock = false
	return !errors.Is(err, engine.ErrBlocked)
}

// Block is Try that waits, having called queued. After an error the command has
// not replied: that is a refusal, context.DeadlineExceeded when its own timeout
// has passed, or ctx's cause.
func (s *Session) Block(ctx context.Context, r *Request, ahead *Lookahead, queued func()) error {
	p := s.plan([]Request{*r}, ahead)
	for err := s.enter(p, *r); err != nil; err = s.enter(p, *r) {
		if !errors.Is(err, ErrPaused) {
			return err
		}
		select {
		case <-s.RoleChanged():
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	s.answering.Store(true)
	if err := context.Cause(ctx); err != nil || s.attempt(r) {
		s.unlock(p.lanes)
		return err
	}
	s.answering.Store(false)
	w := s.block(r, p)
	if w.wait.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, w.wait.Timeout)
		defer cancel()
	}
	w.givenUp = ctx.Err
	queued()
	return w.await(ctx)
}

// await starts out holding the lanes.
func (w *waiter) await(ctx context.Context) (err error) {
	s, k := w.session, w.session.keyspace
	for w.places != nil {
		roleChanged := s.RoleChanged()
		var due <-chan time.Time
		if after := s.call.Wait.Retry; after > 0 {
			due = time.After(after)
		}
		w.log()
		k.unlock(w.plan.lanes)
		select {
		case <-due:
		case <-w.served:
			return w.refusal
		case <-roleChanged:
		case <-ctx.Done():
		}
		k.lock(w.plan.lanes)
		s.begin()
		switch refusal := w.readmit(); {
		case w.places == nil:
			err = w.refusal
		case ctx.Err() != nil:
			err = context.Cause(ctx)
			w.leave()
		case displaces(refusal):
			w.leave()
			k.unlock(w.plan.lanes)
			return refusal
		case refusal == nil && slices.ContainsFunc(w.wait.Keys, w.suits):
			w.retry() // A key was offered while writes were refused.
		}
	}
	s.unlock(w.plan.lanes)
	return err
}
