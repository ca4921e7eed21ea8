package shard

import (
	"errors"
	"time"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/hashslot"
	"github.com/shoal/shoal/internal/stopwatch"
)

// Request is a command whose arity has been checked.
type Request struct {
	Command *engine.Command
	Args    [][]byte
	// Encoded is the request in RESP, or nil if it did not come that way.
	Encoded []byte
	Outcome
}

// Outcome is set once a request has run.
type Outcome struct {
	// Err is the error that it replied with.
	Err error
	// Took leaves out any wait for lanes.
	Took           time.Duration
	DB, ReplyBytes int
}

// Bytes returns the size of the request in RESP, or a little less.
func (r *Request) Bytes() int {
	const framingBytes = len("$1\r\n\r\n")
	if r.Encoded != nil {
		return len(r.Encoded)
	}
	size := len("*1\r\n")
	for _, arg := range r.Args {
		size += len(arg) + framingBytes
	}
	return size
}

// soleKey is Command.SoleKey, also for such as DEL and EXISTS when they name one key.
func (r *Request) soleKey() int {
	c := r.Command
	if key := c.SoleKey(); key != 0 || len(r.Args) != 2 || len(c.Keys) != 1 {
		return key
	} else if c.Keys[0].First == 1 && c.Keys[0].Last == -1 && c.Flags&engine.AnyKey == 0 && c.Flags&(engine.Fast|engine.Write) != 0 {
		return 1
	}
	return 0
}

// run runs a request under its lanes. One reading of the clock ends its time
// and starts the next one's.
func (s *Session) run(r *Request) (verbatim bool, err error) {
	c := &s.call
	mark := len(c.Reply.Buf)
	if verbatim, err = c.Run(r.Command, r.Args); !s.replaying {
		now := stopwatch.Now()
		r.Err, r.Took, r.DB, r.ReplyBytes = err, max(0, now-s.lap), c.DB, len(c.Reply.Buf)-mark
		s.lap = now
	}
	return verbatim, err
}

// BatchSize is the most requests that Run takes.
const BatchSize = 64

// FlushBytes is the size of the replies at which Run stops early.
const FlushBytes = 256 << 10

// Lookahead is Run's working memory. It is apart from Session so that busy
// connections can share the few that are in the cache.
type Lookahead struct {
	sole, several [BatchSize]engine.Prefetch
}

// Warm prefetches for up to BatchSize requests, and returns where those with a sole key lead.
func (s *Session) Warm(requests []Request, ahead *Lookahead) []engine.Prefetch {
	located, pairs := ahead.sole[:0], ahead.several[:0]
	for i := range requests {
		r := &requests[i]
		if key := r.soleKey(); key != 0 {
			located = located[:len(located)+1]
			p := &located[len(located)-1]
			p.Locate(r.Args[key])
			if p.Member = nil; r.Command.Member != 0 && r.Command.Member < len(r.Args) {
				p.Member = r.Args[r.Command.Member]
			}
		} else if keys := r.Command.Keys; len(keys) == 2 && keys[0].First == 1 && keys[1].First == 2 && len(r.Args) > 2 && len(pairs) < cap(pairs) {
			// Two keys are too few for such as RENAME to overlap its own misses.
			pairs = append(pairs, engine.Prefetch{}, engine.Prefetch{})
			pairs[len(pairs)-2].Locate(r.Args[1])
			pairs[len(pairs)-1].Locate(r.Args[2])
		}
	}
	if len(pairs) > 2 {
		engine.Warm(s.call.Stores, s.call.DB, pairs)
	}
	if len(located) > 1 {
		engine.Warm(s.call.Stores, s.call.DB, located)
	}
	return located
}

// Run runs requests in order, and returns how many it has answered: at least
// one, unless it returns an error. That is a refusal of the next request, which
// has had no effect and no reply.
func (s *Session) Run(requests []Request, ahead *Lookahead) (done int, err error) {
	located := s.Warm(requests, ahead)
	s.forgetTime()
	s.call.Reply.PauseFor(pauser{s})
	for reply := s.call.Reply; done < len(requests); done++ {
		if r := &requests[done]; r.soleKey() != 0 {
			err = s.runOnKey(r, &located[0].Location)
			if located = located[1:]; err != nil && errors.Is(err, engine.ErrNarrow) {
				err = s.runOnLanes(requests[done:done+1], ahead)
			}
		} else if r.Command.Lists != nil {
			err = s.runListing(r)
		} else {
			err = s.runOnLanes(requests[done:done+1], ahead)
		}
		if err != nil {
			break
		}
		if (len(reply.Buf) >= FlushBytes || s.call.OwesUndefining) && !s.replaying {
			done++
			break
		}
	}
	s.release()
	return done, err
}

// runOnKey is the path of most commands. It leaves the lane held, since the
// next command may want the same one.
func (s *Session) runOnKey(r *Request, at *engine.Location) error {
	k, c, flags := s.keyspace, &s.call, r.Command.Flags
	overLimit := flags&engine.DenyOOM != 0 && k.maxMemory.Load() != 0 && s.OutOfRoom()
	l := &k.lanes[k.laneOf(at.Slot)]
	if l != s.held || l.loan != nil {
		if err := s.hold(l, at); err != nil {
			return err
		}
	}
	if l.store.Snapshotting() && flags&engine.Write != 0 && l.loan == nil {
		l.store.PreserveAside(c.DB, at, lender{s})
	}
	if !s.replaying {
		if err := s.admit(flags, at.Slot); err != nil {
			return err
		}
		if l.held != nil || s.gate.open != nil {
			if err := s.admitKey(r, at.Slot); err != nil {
				return err
			}
		}
		if overLimit {
			return ErrOOM
		}
		if flags&engine.DenyOOM != 0 && l.store.Arena().NearlyFull() {
			return errLaneFull
		}
	}
	c.Located = at
	s.long.lendable, s.long.hash = flags&engine.ReadOnly != 0, at.Hash
	verbatim, err := s.run(r)
	if s.long.lendable = false; s.long.loan != nil {
		s.endLoan(l)
	}
	if err != nil && (s.replaying || errors.Is(err, engine.ErrNarrow)) {
		return err
	}
	if s.TrackReads {
		s.trackReads(r)
	}
	switch {
	case s.replaying:
		l.loggedKey(at.Hash, s.appliedEnd)
	case !c.Logging:
	case verbatim || !c.Effects.Empty():
		s.logKey(r, verbatim, l, at.Hash)
	case l.latest > s.owed:
		s.owe(l.lastWriteTo(at.Hash))
	default:
		s.owing = true
	}
	if len(l.ready) > 0 {
		s.collectReady(1 << k.laneOf(at.Slot))
		s.release()
		s.serveReady()
	}
	return nil
}

func (s *Session) logKey(r *Request, verbatim bool, l *lane, hash uint64) {
	db, entry := s.call.DB, r.Encoded
	if !verbatim || entry == nil || !s.call.Effects.Empty() {
		s.gather(r, verbatim)
		db, entry = s.call.Effects.Take()
	}
	s.lastWrite = s.gate.Journal.Append(db, entry)
	l.loggedKey(hash, s.lastWrite)
	s.owe(s.lastWrite)
}

func (s *Session) gather(r *Request, verbatim bool) {
	if verbatim && s.call.Logging {
		s.call.Effects.Add(s.call.DB, string(r.Args[0]), r.Args[1:]...)
	}
}

// plan is what a group of commands needs.
type plan struct {
	lanes laneSet
	flags engine.Flags
	// slot is that of the first key.
	slot      int
	crossSlot bool
	// anyKey is set if they may touch keys that they do not name.
	anyKey bool
	// flushes is set if one may change keys in any slot.
	flushes bool
	// located is how many of the keys are in the Lookahead.
	located int
}

func (s *Session) plan(requests []Request, ahead *Lookahead) plan {
	k, p := s.keyspace, plan{slot: noSlot}
	located := ahead.several[:0]
	for i := range requests {
		command, args := requests[i].Command, requests[i].Args
		p.flags |= command.Flags
		if command.Flags&engine.AnyKey != 0 || command.Gather != nil || command.Keys == nil && command.Run != nil && command.Flags&engine.NoData == 0 {
			p.lanes, p.anyKey, p.flushes = k.allLanes(), true, p.flushes || flushes(command)
		}
		if command.Flags&engine.MayWiden != 0 && !k.clustered {
			p.lanes = k.allLanes()
		}
		for spec := range command.Keys {
			first, last, step, ok := command.Keys[spec].Span(args)
			if !ok {
				// The command will say what is wrong, and may look first.
				p.lanes = k.allLanes()
			}
			for key := first; ok && key <= last; key += step {
				var slot int
				if len(located) < cap(located) {
					located = located[:len(located)+1]
					next := &located[len(located)-1]
					next.Locate(args[key])
					slot, next.Member = next.Slot, nil
				} else {
					slot = hashslot.Of(args[key])
				}
				p.add(k, slot)
			}
		}
	}
	if p.located = len(located); p.located > 2 {
		engine.Warm(k.stores, s.call.DB, located)
	}
	return p
}

func (p *plan) add(k *Keyspace, slot int) {
	p.lanes |= 1 << k.laneOf(slot)
	if p.slot == noSlot {
		p.slot = slot
	}
	p.crossSlot = p.crossSlot || slot != p.slot
}

// enter takes a plan's lanes, unless it is refused.
func (s *Session) enter(p plan, requests ...Request) error {
	if p.crossSlot && s.call.Clustered && !s.replaying {
		return engine.ErrCrossSlot
	}
	// A script takes all lanes, and only later says whether it adds data.
	s.full = (p.flags&engine.DenyOOM != 0 || p.lanes == s.keyspace.allLanes()) && s.OutOfRoom()
	if s.release(); p.lanes == 0 {
		return s.whileBusy()
	}
	if err := s.lockUnlessBusy(p.lanes); err != nil || s.replaying {
		return err
	}
	err := s.admit(p.flags, p.slot)
	if err == nil && s.gate.stills() && (p.flushes || p.slot == noSlot && p.flags&engine.AnyKey != 0) {
		err = errStilled
	}
	if err == nil && p.flags != 0 && s.unsettled(p) {
		err = s.admitKeys(p, keysOf(requests...))
	}
	if err == nil && s.full && p.flags&engine.DenyOOM != 0 {
		err = ErrOOM
	}
	for l := range s.keyspace.in(p.lanes) {
		if err == nil && p.flags&engine.DenyOOM != 0 && l.store.Arena().NearlyFull() {
			err = errLaneFull
		}
	}
	if err != nil {
		s.keyspace.unlock(p.lanes)
	}
	return err
}

// runOnLanes runs requests as one step, with one entry in the log.
func (s *Session) runOnLanes(requests []Request, ahead *Lookahead) error {
	p := s.plan(requests, ahead)
	if err := s.enter(p, requests...); err != nil {
		return err
	}
	var err error
	s.call.Planned = ahead.several[:p.located]
	for i := 0; i < len(requests) && err == nil; i++ {
		if err = s.runHeld(&requests[i]); !s.replaying {
			err = nil
		}
	}
	s.call.Planned = nil
	if s.unlock(p.lanes); s.call.AwaitsFreeing && !s.replaying {
		s.call.AwaitsFreeing = false
		s.keyspace.finishFreeing()
	}
	return err
}

func (s *Session) runHeld(r *Request) (err error) {
	var verbatim bool
	if s.call.InTurn(func() { verbatim, err = s.run(r) }); errors.Is(err, engine.ErrBlocked) {
		return err
	}
	if s.gather(r, verbatim); s.TrackReads {
		s.trackReads(r)
	}
	return err
}
