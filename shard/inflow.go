package shard

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/hashslot"
	"github.com/shoal/shoal/internal/resp"
)

// ErrNoRoom ends an import that maxmemory cannot hold.
var ErrNoRoom = errors.New("the target has reached its maxmemory")

// Inflow takes in what an Outflow sends. It commits that like any writes, but no
// client sees the keys until SetSlots makes the node their owner.
type Inflow struct {
	name  string
	slots *hashslot.Set
	// evictor makes room, which a quiet session cannot.
	session, evictor *Session
	journal          Journal
	flushes          int

	parser   resp.Parser
	ahead    Lookahead
	requests []Request
	args     [][]byte
}

// BeginInflow deletes whatever an earlier attempt left in a transfer's slots.
func (k *Keyspace) BeginInflow(name string) (in *Inflow, err error) {
	in = &Inflow{name: name, session: k.newQuietSession(), evictor: k.NewSession(nil), parser: resp.Parser{MaxBulkBytes: math.MaxInt64}}
	k.Freeze(func() {
		in.slots, err = k.gate.transfer(name)
		in.journal, in.flushes = k.gate.Journal, k.stores[0].Flushes()
	})
	if err != nil {
		return nil, err
	}
	return in, k.Trim(in.slots, in.check)
}

// check runs under a slot's lane.
func (in *Inflow) check(slot int) error {
	k := in.session.keyspace
	_, err := k.gate.transfer(in.name)
	switch {
	case err != nil:
		return err
	case !k.gate.given.Transfers[in.name].Inbound || k.gate.stilled[in.name] != nil || k.gate.Journal != in.journal:
		return ErrTransferOver
	case k.stores[k.laneOf(slot)].Flushes() != in.flushes:
		return errFlushed
	}
	return k.gate.writeErr
}

// Apply runs whole commands, and returns the offset for Await.
func (in *Inflow) Apply(commands []byte) (offset int64, err error) {
	for len(commands) > 0 && err == nil {
		var length int
		if length, err = in.parse(commands); err == nil {
			err = in.run(commands[:length])
		}
		commands = commands[length:]
		in.session.yieldIfDue()
	}
	clear(in.args[:cap(in.args)]) // They may point into a huge value.
	return in.session.lastWrite, err
}

// parse reads as many commands as may hold their lanes together.
func (in *Inflow) parse(commands []byte) (length int, err error) {
	const batchBytes = 8 << 10
	in.requests, in.args = in.requests[:0], in.args[:0]
	for len(in.requests) < BatchSize && length < min(len(commands), batchBytes) {
		var n int
		first := len(in.args)
		if in.args, n, err = in.parser.Parse(commands[length:], in.args); n == 0 || len(in.args) == first {
			return 0, cmp.Or(err, errors.New("a command is cut short"))
		}
		r := Request{Args: in.args[first:]}
		if r.Command, err = in.session.keyspace.commands.Resolve(r.Args); err != nil {
			return 0, err
		}
		if slot := firstSlot(&r); (slot == noSlot || !in.slots.Has(slot)) && !loadsScript(&r) {
			return 0, fmt.Errorf("%s is not for the slots being imported", r.Command.Name)
		}
		in.requests, length = append(in.requests, r), length+n
	}
	return length, nil
}

func firstSlot(r *Request) int {
	if key := r.Command.SoleKey(); key != 0 {
		return hashslot.Of(r.Args[key])
	}
	for name := range r.Command.KeysIn(r.Args) {
		return hashslot.Of(name)
	}
	return noSlot
}

// run logs the commands as they came, since they are effects already.
func (in *Inflow) run(encoded []byte) (err error) {
	s, k := in.session, in.session.keyspace
	full := in.evictor.OutOfRoom()
	if in.evictor.passOn(); full {
		return ErrNoRoom
	}
	p := s.plan(in.requests, &in.ahead)
	s.lock(p.lanes)
	defer k.unlock(p.lanes)
	if err := in.check(max(p.slot, 0)); err != nil {
		return err
	}
	for l := range k.in(p.lanes) {
		if isNearlyFull(l.store) {
			return ErrNoRoom
		}
	}
	s.call.Logging, s.call.Planned, s.call.Reply.Buf = false, in.ahead.several[:p.located], s.call.Reply.Buf[:0]
	for i := 0; i < len(in.requests) && err == nil; i++ {
		r := &in.requests[i]
		if _, err = s.call.Run(r.Command, r.Args); err != nil {
			err = fmt.Errorf("%s %q: %w", r.Command.Name, engine.Quotable(r.Args[1]), err)
		}
	}
	// A failure leaves keys here that the log lacks, and the trim that follows deletes them.
	if s.call.Planned = nil; err == nil && in.journal != nil {
		s.lastWrite = in.journal.Append(0, encoded)
	}
	return err
}

// Seal follows the last command. From then on clients of the slots wait for the
// outcome, and so does a flush, which would delete keys that the source still serves.
func (in *Inflow) Seal() (offset int64, err error) {
	s := in.session
	err = s.keyspace.still(in.name, func(*gate) error {
		err := in.check(0)
		if bitmap, _ := in.slots.MarshalBinary(); err == nil && in.journal != nil {
			s.lastWrite = in.journal.Append(0, resp.AppendCommand(nil, slotsWhole, bitmap))
		}
		return err
	})
	return s.lastWrite, err
}

// Await waits for an offset to commit. It may run beside Apply.
func (in *Inflow) Await(offset int64) error {
	if in.journal == nil {
		return nil
	}
	return in.journal.Await(offset)
}
