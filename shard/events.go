package shard

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/shoal/shoal/engine"
)

// maxUnsentEventBytes bounds the events that no client waits for: those of a
// replica's log and of the search for expired keys. More are dropped.
const maxUnsentEventBytes = 256 << 20

// EventSink takes keyspace events once what they report has committed. Its
// calls never overlap, and no lane is held.
type EventSink interface {
	// Add borrows some events.
	Add(*engine.Events)
	// Send follows the events that came together.
	Send()
}

// eventQueue orders a node's events. They join it before their lanes are
// released, so those of a key are in the order of its changes.
//
// A client sends its own, and any before them, ahead of its replies. A
// goroutine sends those that have no client.
type eventQueue struct {
	sink EventSink
	wake chan struct{}

	mu             sync.Mutex
	waiting, spare []*eventBatch
	bytes          int
	// posted counts the batches so far, and sent those that have left.
	posted uint64
	sent   atomic.Uint64

	// sending guards taken and the sink.
	sending sync.Mutex
	taken   []*eventBatch
}

// eventBatch is one session's events, to be sent when offset has committed.
type eventBatch struct {
	engine.Events
	session *Session
	journal Journal
	offset  int64
}

// postEvents runs under the lanes of the commands that gave the events, once
// their effects are in the log.
func (s *Session) postEvents() {
	q, events := &s.keyspace.events, &s.call.Events
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.sink == nil || (s.replaying || s.call.Reply == nil) && q.bytes > maxUnsentEventBytes {
		events.Clear()
		return
	}
	b := q.batchFor(s)
	if b.offset = s.owed; s.replaying {
		b.offset = s.appliedEnd
		q.nudge()
	}
	q.bytes += events.Bytes()
	events.MoveTo(&b.Events)
	s.lastBatch = q.posted
}

// batchFor returns the last batch, having made it the session's.
func (q *eventQueue) batchFor(s *Session) (b *eventBatch) {
	if n := len(q.waiting); n > 0 && q.waiting[n-1].session == s && q.waiting[n-1].journal == s.gate.Journal {
		return q.waiting[n-1]
	}
	if n := len(q.spare); n > 0 {
		b, q.spare = q.spare[n-1], q.spare[:n-1]
	} else {
		b = new(eventBatch)
	}
	b.session, b.journal = s, s.gate.Journal
	q.waiting = append(q.waiting, b)
	q.posted++
	return b
}

func (q *eventQueue) nudge() {
	select {
	case q.wake <- struct{}{}:
	default:
	}
}

// sendThrough returns once that many batches have left. One whose term ends
// before it commits is dropped.
func (q *eventQueue) sendThrough(last uint64) {
	if q.sent.Load() >= last {
		return
	}
	q.sending.Lock()
	defer q.sending.Unlock()
	sent := q.sent.Load()
	if sent >= last {
		return
	}
	q.mu.Lock()
	q.taken = append(q.taken[:0], q.waiting[:last-sent]...)
	q.waiting = slices.Delete(q.waiting, 0, len(q.taken))
	q.mu.Unlock()
	var committed debt
	for _, b := range q.taken {
		if b.journal != nil && (b.journal != committed.journal || b.offset > committed.offset) {
			if b.journal.Await(b.offset) != nil {
				continue
			}
			committed = debt{b.journal, b.offset}
		}
		q.sink.Add(&b.Events)
	}
	q.sink.Send()
	q.sent.Store(last)
	q.recycle()
}

func (q *eventQueue) recycle() {
	const keepBatches = 32
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, b := range q.taken {
		if q.bytes -= b.Bytes(); len(q.spare) < keepBatches {
			b.Clear()
			b.session, b.journal, q.spare = nil, nil, append(q.spare, b)
		}
	}
	clear(q.taken)
}

// run sends whatever is waiting each time it is nudged.
func (q *eventQueue) run(stop <-chan struct{}) {
	for {
		select {
		case <-stop:
			return
		case <-q.wake:
		}
		q.mu.Lock()
		last := q.posted
		q.mu.Unlock()
		q.sendThrough(last)
	}
}
