package shard

import (
	"math/bits"

	"github.com/shoal/shoal/engine"
)

// loan lets go of the lanes' mutexes while a script keeps the lanes, so that
// those who wait behind it can be told so. Whoever takes a mutex and finds a
// loan must not touch the lane.
type loan struct {
	// refusal, if set, is the reply to clients. Otherwise they wait.
	refusal error
	// idle is set while the script leaves the lanes alone, and they may be read.
	idle bool
	// shared is set on a long read's loan. Commands on one key may then run,
	// unless keeps is its hash.
	shared bool
	keeps  uint64
	ended  chan struct{}
}

// admits reports whether a command on one key may use the lane. at may be nil.
func (l *loan) admits(at *engine.Location) bool { return l.shared && at != nil && at.Hash != l.keeps }

// Lock takes the lane, however long a script keeps it.
func (l *lane) Lock() {
	for l.Mutex.Lock(); l.loan != nil; {
		l.awaitLoan()
	}
}

// Aside implements engine.Lender, for the holder of a lane that is not on loan.
func (l *lane) Aside(hash uint64, work func()) {
	lent := &loan{idle: true, shared: true, keeps: hash, ended: make(chan struct{})}
	l.loan = lent
	l.Unlock()
	work()
	l.Mutex.Lock()
	l.loan = nil
	close(lent.ended)
}

func (l *lane) awaitLoan() {
	ended := l.loan.ended
	l.Unlock()
	<-ended
	l.Mutex.Lock()
}

// outwait starts with the mutex. It ends with the lane, or with nothing and a refusal.
func (l *lane) outwait(patient bool) error {
	for l.loan != nil {
		if refusal := l.loan.refusal; refusal != nil && !patient {
			l.Unlock()
			return refusal
		}
		l.awaitLoan()
	}
	return nil
}

// survey is eachLane for a visit that only reads. A script may call it from Aside.
func (k *Keyspace) survey(visit func(*lane)) {
	for i := range k.lanes {
		k.lanes[i].survey(visit)
	}
}

func (l *lane) survey(visit func(*lane)) {
	for l.Mutex.Lock(); l.loan != nil && !l.loan.idle; {
		l.awaitLoan()
	}
	visit(l)
	l.Unlock()
}

// lend is for the holder of all lanes. It replaces their loan, or with nil ends it.
func (k *Keyspace) lend(next *loan) {
	old := k.loan
	if k.loan = next; next != nil {
		next.ended = make(chan struct{})
	}
	for i := range k.lanes {
		if old != nil {
			k.lanes[i].Mutex.Lock()
		}
		k.lanes[i].loan = next
	}
	for i := 0; next != nil && i < len(k.lanes); i++ {
		k.lanes[i].Unlock()
	}
	if old != nil {
		close(old.ended)
	}
}

// lockUnlessBusy is lock that a busy script refuses.
func (s *Session) lockUnlessBusy(set laneSet) error {
	first := &s.keyspace.lanes[bits.TrailingZeros64(uint64(set))]
	first.Mutex.Lock()
	if err := first.outwait(s.replaying); err != nil {
		return err
	}
	s.keyspace.lock(set & (set - 1)) // A script has all the lanes or none.
	s.begin()
	return nil
}

// whileBusy is the refusal of a command that needs no lane.
func (s *Session) whileBusy() error {
	if busy := s.keyspace.busy.Load(); busy != nil && !s.replaying {
		return busy.Refusal()
	}
	return nil
}
