package shard

import (
	"math"
	"slices"
	"time"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/hashslot"
	"github.com/shoal/shoal/internal/piecewise"
	"github.com/shoal/shoal/internal/resp"
	"github.com/shoal/shoal/internal/stopwatch"
)

// Tail reads the log as it is written.
type Tail interface {
	// Drain passes all that has been logged since the last call, in pieces that are
	// valid only meanwhile. The last ends an entry.
	Drain(take func([]byte) error) error
}

// Outflow turns a transfer's slots into commands that build them elsewhere, while
// writes go on.
//
// It needs no snapshot. It copies keys a few at a time, each time under their lane
// and having read the log to its end. So every logged command comes either before
// a key's copy, and is dropped, or after it, and is forwarded. Only in a slot too
// large for one step can a command name keys of both kinds: see slotCopy.
type Outflow struct {
	name    string
	slots   *hashslot.Set
	session *Session
	tail    Tail
	// turn is how long it goes on at a lane, since under heavy writes the next is a long wait away.
	turn time.Duration

	parser resp.Parser
	args   [][]byte
	// pending is the start of a logged command.
	pending []byte

	// The slots below current's have been copied.
	current slotCopy
	pieces
}

// BeginOutflow needs a tail that is already open.
func (k *Keyspace) BeginOutflow(name string, tail Tail) (o *Outflow, err error) {
	o = &Outflow{name: name, session: k.newQuietSession(), tail: tail, turn: 3 * sliceTime, parser: resp.Parser{MaxBulkBytes: math.MaxInt64}}
	if k.Freeze(func() { o.slots, err = k.gate.transfer(name) }); err != nil {
		return nil, err
	}
	o.current.slot = o.slots.Next(0)
	// Clients loaded their scripts only on the shards that had slots then.
	for _, source := range k.scripts.Save().Pinned() {
		o.addCommand("SCRIPT", []byte("LOAD"), []byte(source))
	}
	return o, nil
}

// Copied reports whether only the log is left to forward.
func (o *Outflow) Copied() bool { return o.current.slot == hashslot.Count }

// Still makes the slots' clients wait.
func (o *Outflow) Still() error {
	k := o.session.keyspace
	return k.still(o.name, func(g *gate) error {
		_, err := g.transfer(o.name)
		return err
	})
}

// Idle follows Still, and reports whether the next Forward is the last. A MIGRATE
// that began earlier may have yet to delete its keys.
func (o *Outflow) Idle() bool {
	idle := true
	o.session.keyspace.survey(func(l *lane) {
		for _, shipment := range l.held {
			idle = idle && !o.slots.Has(shipment.Slot)
		}
	})
	return idle
}

// Resume undoes Still. It must not follow a proposal to hand the slots over.
func (o *Outflow) Resume() { o.session.keyspace.resume(o.name) }

// Forward reads the log to its end.
func (o *Outflow) Forward() error { return o.tail.Drain(o.take) }

func (o *Outflow) take(data []byte) error {
	joined := len(o.pending) > 0
	if joined {
		o.pending = piecewise.Append(o.pending, data)
		data = o.pending
	}
	for rest := data; ; {
		args, length, err := o.parser.Parse(rest, o.args[:0])
		if length == 0 {
			if !joined || len(rest) < len(data) {
				o.pending = slices.Clone(rest)
			}
			return err
		}
		if o.args = args; len(args) > 0 {
			if err := o.consider(args, rest[:length]); err != nil {
				return err
			}
		}
		rest = rest[length:]
	}
}

// consider forwards a logged command if the target has its keys. Transactions
// fall apart, since nobody sees the slots there before the end.
func (o *Outflow) consider(args [][]byte, encoded []byte) error {
	command, err := o.session.keyspace.commands.Resolve(args)
	if err != nil {
		if engine.Is(args[0], "multi") || engine.Is(args[0], "exec") {
			return nil
		}
		return err
	}
	r := Request{Command: command, Args: args}
	switch slot := firstSlot(&r); {
	case slot == noSlot && (command.Name == "flushall" || command.Name == "flushdb"):
		return errFlushed
	case loadsScript(&r):
		o.forward(encoded)
	case slot == noSlot || slot > o.current.slot || !o.slots.Has(slot):
	case slot < o.current.slot || o.current.forwards(&r):
		o.forward(encoded)
	}
	return nil
}

func loadsScript(r *Request) bool { return r.Command.Name == "script" && engine.Is(r.Args[1], "load") }

// Copy copies a few more keys, unless all are Copied.
func (o *Outflow) Copy() error {
	// Most of the log is read before taking the lane.
	if err := o.Forward(); err != nil || o.Copied() {
		return err
	}
	s := o.session
	defer s.yieldIfDue()
	lane := laneSet(1) << s.keyspace.laneOf(o.current.slot)
	s.lock(lane)
	_, err := s.gate.transfer(o.name)
	if err == nil {
		err = o.Forward()
	}
	var large *engine.Stored
	for began, more := stopwatch.Now(), err == nil; more; {
		large = o.step()
		more = large == nil && !o.current.done() && stopwatch.Since(began) < o.turn
	}
	if large != nil {
		large.Bytes = o.saveAside(large)
	}
	if s.keyspace.unlock(lane); large != nil {
		err = o.addSaved(large.Name, large.Deadline, large.Bytes)
	}
	if o.flushKeys(); o.current.done() {
		o.current = slotCopy{slot: o.slots.Next(o.current.slot + 1)}
	}
	return err
}

// saveAside lends the lane meanwhile, so that only the users of that key, and of
// several at once, wait for it.
func (o *Outflow) saveAside(key *engine.Stored) (saved []byte) {
	if key.Type.Definition().Kind().IsModule() {
		return key.AppendSaved(nil) // An extension counts on its lane.
	}
	k := o.session.keyspace
	var at engine.Location
	at.Locate(key.Name)
	k.lanes[k.laneOf(at.Slot)].Aside(at.Hash, func() { saved = key.AppendSaved(nil) })
	return saved
}
