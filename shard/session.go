package shard

import (
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/eager"
	"github.com/shoal/shoal/internal/resp"
	"github.com/shoal/shoal/internal/stopwatch"
)

// Session is one client's state in the keyspace. One goroutine uses it at a time.
type Session struct {
	// ReadOnly lets the client read from a cluster's replica.
	ReadOnly bool
	// TrackReads has the session's Tracker remember the keys that are read.
	TrackReads bool
	// Asking lets the client use a slot that is being imported.
	Asking bool
	// User, if set, limits the keys that a command may show without naming them.
	User User
	// Slot is the one that ErrElsewhere or ErrAsk refers to.
	Slot int

	keyspace *Keyspace
	gate     *gate
	// held is the lane kept between two commands of a batch.
	held *lane
	// full is set if there was no room when the session took its lanes.
	full bool
	// released is closed when the MIGRATE that held up the last command ends.
	released chan struct{}
	// lap is the stopwatch at the start of the current command.
	lap time.Duration

	// owed is the offset in the gate's Journal that the unsent replies wait
	// for, if owing. owedEarlier is the same for former terms.
	owed        int64
	owing       bool
	owedEarlier []debt
	lastWrite   int64
	// evictedFirst is set after evictions that no reply need wait for, as that to a PING does not.
	evictedFirst bool
	// lastBatch is the number of the last batch of events that the replies must follow.
	lastBatch uint64

	// replaying is set on an Applier's session, which has no replies to hold
	// back. appliedEnd is then where the data being applied ends in the log.
	replaying  bool
	appliedEnd int64
	importing  bool
	// quiet is set on a session that moves keys as they are.
	quiet bool

	// ready has the changed keys whose waiters the session has yet to serve.
	ready     []keyName
	answering atomic.Bool

	script    scriptRun
	row       scriptRow
	long      longRead
	gathering gathering
	watch     watch
	tracker   *Tracker
	call      engine.Call
}

type debt struct {
	journal Journal
	offset  int64
}

// NewSession starts in database 0, and writes replies to reply.
func (k *Keyspace) NewSession(reply *resp.Writer) *Session {
	s := &Session{keyspace: k, gate: &noGate, call: engine.Call{
		Reply: reply, Stores: k.stores, Clustered: k.clustered, Clock: k.clock, Extensions: k.extensions, Limits: &defaultLimits,
		Random: rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64())),
	}}
	s.call.Host = host{s}
	return s
}

var noGate gate

// defaultLimits serve a session until it has taken a lane.
var defaultLimits = engine.DefaultLimits()

// DB returns the selected database.
func (s *Session) DB() int { return s.call.DB }

// Reset returns the session to its first state. It must precede dropping one.
func (s *Session) Reset() {
	s.Unwatch()
	s.Track(nil)
	s.SetImporting(false)
	s.call.DB, s.call.NoTouch, s.call.NoStats, s.ReadOnly, s.Asking = 0, false, false, false, false
}

// NoTouch returns the switch that keeps the session's reads from counting as uses of keys.
func (s *Session) NoTouch() *bool { return &s.call.NoTouch }

// NoStats returns the switch that keeps the session's reads from counting as hits or misses.
func (s *Session) NoStats() *bool { return &s.call.NoStats }

// Release lets go of the last request, so that a huge one can be collected.
func (s *Session) Release() { s.call.Release() }

// LastWrite returns the log offset after the session's last write.
func (s *Session) LastWrite() int64 { return s.lastWrite }

// RoleChanged is closed once what refused the last command may have changed.
func (s *Session) RoleChanged() <-chan struct{} {
	if released := s.released; released != nil {
		s.released = nil
		return released
	}
	return s.gate.replaced
}

// catchUp runs under a lane, and takes on a new gate.
func (s *Session) catchUp() {
	g := s.keyspace.gate
	if g.Journal != s.gate.Journal {
		if s.owing {
			s.owedEarlier = append(s.owedEarlier, debt{s.gate.Journal, s.owed})
		}
		s.owed, s.owing = 0, false
	}
	s.gate = g
	c := &s.call
	c.Limits, c.Expiry, c.Logging = g.limits, g.expiryMode(), g.Journal != nil
	if c.Events.Wanted = g.limits.Events; g.Unavailable != nil || s.quiet {
		c.Events.Wanted = 0
	}
	if s.importing && c.Expiry == engine.Reap {
		c.Expiry = engine.Ignore
	}
	if s.replaying || s.quiet {
		// The log holds only what its primary accepted.
		c.Limits, c.Expiry, c.Logging = new(*g.limits), engine.Ignore, c.Logging && s.quiet
		c.Limits.StringBytes = engine.MaxStringBytes
	}
}

func (s *Session) owe(offset int64) { s.owed, s.owing = max(s.owed, offset), true }

// Owing reports whether Settle has anything to wait for.
func (s *Session) Owing() bool { return s.owing || len(s.owedEarlier) > 0 }

// Settle waits until the replies written so far may be sent: until all that
// their commands wrote or read has committed. After an error they never may.
// It sends their keyspace events.
func (s *Session) Settle() error {
	if s.evictedFirst && !s.Owing() {
		s.owing, s.lastBatch = s.gate.Journal != nil, 0
		s.passOn()
	}
	s.evictedFirst = false
	for _, d := range s.owedEarlier {
		if err := d.journal.Await(d.offset); err != nil {
			return err
		}
	}
	s.owedEarlier = nil
	if s.owing {
		s.owing = false
		if err := s.gate.Journal.Await(s.owed); err != nil {
			return err
		}
	}
	if s.lastBatch != 0 {
		s.keyspace.events.sendThrough(s.lastBatch)
		s.lastBatch = 0
	}
	return nil
}

// hold makes l the one lane that the session holds, for only one key if that is set, unless a script is busy.
func (s *Session) hold(l *lane, only *engine.Location) error {
	s.release()
	if !l.TryLock() && eager.Lock(&l.Mutex) {
		s.forgetTime()
	}
	if l.loan != nil && !l.loan.admits(only) {
		if err := l.outwait(s.replaying); err != nil {
			return err
		}
		s.forgetTime()
	}
	if s.held = l; s.gate != s.keyspace.gate {
		s.catchUp()
	}
	return nil
}

func (s *Session) release() {
	if l := s.held; l != nil {
		if !s.call.Events.Empty() {
			s.postEvents()
		}
		s.keyspace.report(l)
		l.Unlock()
		s.held = nil
	}
}

// lock takes a set of lanes, which must not be empty.
func (s *Session) lock(set laneSet) {
	s.release()
	s.keyspace.lock(set)
	s.begin()
}

// begin readies the session to run under lanes that have just been taken.
func (s *Session) begin() {
	if s.forgetTime(); s.gate != s.keyspace.gate {
		s.catchUp()
	}
	s.call.Located = nil
	s.call.CloseAll()
}

func (s *Session) forgetTime() {
	s.call.ForgetNow(s.keyspace.roughSeconds.Load())
	s.lap = stopwatch.Now()
}

// unlock ends a step: it logs it, releases the lanes and serves whoever waited.
func (s *Session) unlock(set laneSet) {
	s.log(set)
	s.collectReady(set)
	s.keyspace.unlock(set)
	s.serveReady()
}

// log appends the gathered effects as one entry, and queues the events.
func (s *Session) log(set laneSet) {
	k := s.keyspace
	switch {
	case s.replaying:
		k.logged(set, s.appliedEnd)
	case !s.call.Effects.Empty():
		s.lastWrite = s.gate.Journal.Append(s.call.Effects.Take())
		k.logged(set, s.lastWrite)
		fallthrough
	case s.call.Logging:
		for l := range k.in(set) {
			s.owe(l.latest)
		}
	}
	if !s.call.Events.Empty() {
		s.postEvents()
	}
}
