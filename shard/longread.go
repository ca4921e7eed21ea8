package shard

import (
	"runtime"
	"time"

	"github.com/shoal/shoal/internal/stopwatch"
)

// sliceTime is how long a long command runs before it lets others have a turn.
const sliceTime = time.Millisecond

// longRead is a session's state while a command writes a long reply.
//
// A read of one key need only keep that key still. So between slices it lends
// its lane to the commands on one other key, and all else waits for its end.
type longRead struct {
	// lendable is set during a command that reads only the key with that hash.
	lendable bool
	hash     uint64
	// loan is nil until the first pause.
	loan    *loan
	lent    bool
	resumed time.Duration
}

// pauser is a session as its reply's writer sees it.
type pauser struct{ *Session }

func (s pauser) Pause(longCopy bool) {
	r := &s.long
	if !longCopy && stopwatch.Since(max(s.lap, r.resumed)) < sliceTime {
		return
	}
	// A command that has itself borrowed the lane cannot lend it.
	if l := s.held; r.lendable && l.loan == r.loan {
		if r.loan == nil {
			r.loan = &loan{idle: true, shared: true, keeps: r.hash, ended: make(chan struct{})}
		}
		l.loan, r.lent = r.loan, true
		l.Unlock()
	}
	s.yield()
}

func (s pauser) Resume() {
	if s.long.lent {
		s.held.Mutex.Lock()
		s.long.lent = false
	}
}

// yield sleeps, since a goroutine that only steps aside is run again before the
// scheduler looks for sockets with input. It also steps aside, since on a busy core
// those that have input wait in a queue that is otherwise served once in 61 turns.
func (s *Session) yield() {
	time.Sleep(time.Microsecond)
	runtime.Gosched()
	s.long.resumed = stopwatch.Now()
}

func (s *Session) endLoan(l *lane) {
	close(s.long.loan.ended)
	l.loan, s.long.loan = nil, nil
}
