package shard

import (
	"errors"
	"maps"
	"slices"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/hashslot"
	"github.com/shoal/shoal/internal/stopwatch"
)

// Answer is one node's part in a command that has an engine.Gather.
type Answer struct {
	Content []byte
	// Served has the slots that it answers for, in order. It must not be changed.
	Served []Span
	// Leaving are those of them whose keys may already be on another node.
	Leaving []int
}

// Span is the slots from First up to End, which it leaves out.
type Span struct{ First, End int }

func spansOf(slots hashslot.Set) (spans []Span) {
	others := slots
	for i := range others {
		others[i] = ^others[i]
	}
	for first := slots.Next(0); first < hashslot.Count; first = slots.Next(spans[len(spans)-1].End) {
		spans = append(spans, Span{first, others.Next(first)})
	}
	return spans
}

// errShifted is no engine.Error, so that the question is asked again.
var errShifted = errors.New("TRYAGAIN The node's slots changed while it answered")

// gathering is a session's state during a Lead or an Answer outside a transaction.
type gathering struct {
	// done ends a wait for writes to be allowed again.
	done <-chan struct{}
	// flags are those that have yet to be admitted.
	flags engine.Flags
	// entered is the lane that is held, if held has any.
	entered int
	held    laneSet
	// first is the gate at the first Enter, and shifted is set if a later one had other slots.
	first   *gate
	shifted bool
	// arrivals, if set, are the only slots that count.
	arrivals []int
}

// lanes is a session as engine.Lanes, and as the engine.Shards of a standalone node.
type lanes struct{ *Session }

func (s *Session) beginGather(command *engine.Command, args [][]byte, done <-chan struct{}) {
	s.forgetTime()
	s.call.BeginGather(command, args)
	s.gathering = gathering{done: done, flags: command.Flags & (engine.Write | engine.DenyOOM)}
}

// AdmitGather returns the refusal that a command which has a Gather would get now.
func (s *Session) AdmitGather(command *engine.Command) error {
	if command.Flags&(engine.Write|engine.DenyOOM) == 0 {
		return nil
	}
	p := plan{lanes: 1, flags: command.Flags, slot: noSlot}
	err := s.enter(p)
	if err == nil {
		s.keyspace.unlock(p.lanes)
	}
	return err
}

// Lead runs an admitted command that has a Gather. shards is nil on a standalone
// node. A write that is paused halfway waits, unless done is closed.
func (s *Session) Lead(command *engine.Command, args [][]byte, shards engine.Shards, done <-chan struct{}) error {
	s.beginGather(command, args, done)
	if shards != nil {
		return command.Gather.Lead(&s.call, shards)
	}
	s.gathering.flags &^= engine.DenyOOM
	return lanes{s}.finish(command.Gather.Lead(&s.call, lanes{s}))
}

// Answer gives a cluster's node's part. It leaves out the slots that are being imported,
// unless arrivals lists some: then it is for only those. Settle must follow.
func (s *Session) Answer(command *engine.Command, args [][]byte, question []byte, arrivals []int, done <-chan struct{}) (answer Answer, err error) {
	s.beginGather(command, args, done)
	s.gathering.arrivals = arrivals
	answer.Content, err = command.Gather.Answer(&s.call, lanes{s}, question)
	err = lanes{s}.finish(err)
	switch g := s.gathering.first; {
	case s.gathering.shifted:
		return answer, errShifted
	case err != nil:
	case arrivals == nil:
		answer.Served, answer.Leaving = g.served, g.leaving
	default:
		for _, slot := range arrivals {
			if (lanes{s}).Share(slot) == engine.Split {
				answer.Served = append(answer.Served, Span{slot, slot + 1})
			}
		}
	}
	return answer, err
}

// finish makes a command that entered no lane wait for the definitions that it read, and meet LOADING.
func (s lanes) finish(err error) error {
	if s.gathering.first == nil {
		s.gathering.flags = 0
		if refusal := s.Enter(0); refusal != nil {
			err = refusal
		}
	}
	s.Leave()
	return err
}

func (s lanes) Ask(question []byte) ([][]byte, error) {
	s.Leave()
	defer s.Leave()
	answer, err := s.call.Command.Gather.Answer(&s.call, s, question)
	return [][]byte{answer}, err
}

func (s lanes) Local() (engine.Lanes, bool) { return s, true }

func (s lanes) Define(edit func(engine.Draft) error) error {
	if err := s.Enter(engine.EveryLane); err != nil {
		return err
	}
	defer s.Leave()
	return s.call.Define(edit)
}

func (s lanes) Enter(lane int) (err error) {
	s.Leave()
	g, k := &s.gathering, s.keyspace
	set := k.allLanes()
	if lane != engine.EveryLane {
		set = 1 << lane
	}
	if g.flags != 0 || lane == engine.EveryLane {
		err = s.enterPatiently(set)
	} else if err = s.hold(&k.lanes[lane], nil); err == nil && s.gate.Unavailable != nil {
		s.release()
		err = s.gate.Unavailable
	}
	if err != nil {
		g.shifted = g.shifted || s.call.Clustered && errors.Is(err, ErrReadOnly)
		return err
	}
	g.entered, g.held = lane, set
	s.call.CloseAll()
	if g.first == nil {
		g.first = s.gate
	}
	if s.call.Clustered {
		return s.checkSlots()
	}
	return nil
}

// enterPatiently sits out a pause, since what the command has done cannot be done again.
func (s lanes) enterPatiently(set laneSet) error {
	g := &s.gathering
	for {
		err := s.enter(plan{lanes: set, flags: g.flags, slot: noSlot, anyKey: true, flushes: g.flags&engine.Write != 0})
		if !errors.Is(err, ErrPaused) {
			g.flags &^= engine.DenyOOM
			return err
		}
		select {
		case <-s.RoleChanged():
		case <-g.done:
			return err
		}
	}
}

func (s lanes) checkSlots() (err error) {
	g, now := &s.gathering, s.gate
	for l := range s.keyspace.in(g.held) {
		if g.flags&engine.Write != 0 && len(l.doubts) > 0 {
			err = errInDoubt
		}
	}
	if now.Follower || now != g.first && (*now.slots != *g.first.slots || !maps.Equal(now.open, g.first.open)) {
		g.shifted, err = true, errShifted
	}
	if err != nil {
		s.Leave()
	}
	return err
}

func (s lanes) Leave() {
	set := s.gathering.held
	if set == 0 {
		return
	}
	s.gathering.held = 0
	if l := s.held; l != nil && s.call.Effects.Empty() && len(l.ready) == 0 {
		if s.call.Logging {
			s.owe(l.latest)
		}
		s.release()
		return
	}
	s.held = nil
	s.unlock(set)
}

// Pause counts from the last turn that others had, so that Enter need not read the clock.
func (s lanes) Pause() error {
	g := &s.gathering
	if stopwatch.Since(max(s.lap, s.long.resumed)) < sliceTime {
		return nil
	}
	held := g.held != 0
	s.Leave()
	s.yield()
	if s.forgetTime(); !held {
		return nil
	}
	return s.Enter(g.entered)
}

func (s lanes) Share(slot int) engine.Share {
	g := s.gathering.first
	switch {
	case !s.call.Clustered:
		return engine.Whole
	case s.gathering.arrivals != nil:
		if slices.Contains(s.gathering.arrivals, slot) && (g.slots.Has(slot) || g.open[slot] == Importing) {
			return engine.Split
		}
	case g.slots.Has(slot):
		return engine.Whole
	case g.open[slot] == Migrating:
		return engine.Split
	}
	return engine.NotServed
}

func (s lanes) AllWhole() bool {
	g, k := &s.gathering, s.keyspace
	if !s.call.Clustered || g.arrivals != nil || g.entered == engine.EveryLane {
		return !s.call.Clustered
	}
	// A slot that is neither served, open nor hidden gains no keys under one gate.
	l := &k.lanes[g.entered]
	if l.surveyedAt != s.gate {
		l.surveyedAt, l.allWhole = s.gate, true
		for slot := g.entered; slot < hashslot.Count && l.allWhole; slot += len(k.lanes) {
			l.allWhole = s.gate.slots.Has(slot) || !s.gate.hidden.Has(slot) && s.gate.open[slot] == 0 && s.call.SlotKeyCount(slot) == 0
		}
	}
	return l.allWhole
}
