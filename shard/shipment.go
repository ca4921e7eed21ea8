package shard

import (
	"errors"
	"fmt"
	"slices"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/hashslot"
	"github.com/shoal/shoal/internal/resp"
)

// errHeld makes a write wait for the MIGRATE that holds one of its keys.
var errHeld = fmt.Errorf("%w for a MIGRATE", ErrPaused)

const errRoleLost engine.Error = "ERR The node stopped serving the keys before it could delete them"

// departures is what a lane knows of keys on their way out.
type departures struct {
	// held is nil unless a MIGRATE holds some key, in any database, of that name.
	held map[string]*Shipment
	// doubts numbers the slots in doubt.
	doubts    map[int]uint64
	lastDoubt uint64
}

// Parcel is a key as RESTORE takes it.
type Parcel struct {
	Name, Payload []byte
	// Deadline is in Unix milliseconds, or 0.
	Deadline int64
}

// Shipment is the keys of one MIGRATE. Until Finish they can be read but not
// written, and their lanes are free for other keys.
type Shipment struct {
	Parcels []Parcel
	// Slot is the keys' slot on a cluster, and Open says that it is Migrating.
	Slot int
	Open bool

	session *Session
	journal Journal
	// lanes is empty inside a transaction or a script, which keeps its own.
	lanes    laneSet
	finished chan struct{}
}

// Ship dumps and holds the existing keys of a MIGRATE, unless it returns a
// refusal. If there are any, Finish must follow.
func (s *Session) Ship(r Request, ahead *Lookahead) (*Shipment, error) {
	k, c := s.keyspace, &s.call
	shipment := &Shipment{session: s, finished: make(chan struct{})}
	if !s.call.Transacting && !c.Scripted {
		p := s.plan([]Request{r}, ahead)
		if err := s.enter(p, r); err != nil {
			return nil, err
		}
		shipment.lanes = p.lanes
		defer s.unlock(p.lanes)
	}
	seen := map[string]bool{}
	for name := range r.Command.KeysIn(r.Args) {
		if seen[string(name)] {
			continue
		}
		seen[string(name)] = true
		c.CloseAll()
		key, _ := c.Read(name, engine.AnyType)
		if !key.Exists() {
			continue
		}
		shipment.Parcels = append(shipment.Parcels, Parcel{name, key.AppendDump(nil), key.Deadline()})
		shipment.Slot = hashslot.Of(name)
		l := &k.lanes[k.laneOf(shipment.Slot)]
		if l.held == nil {
			l.held = map[string]*Shipment{}
		}
		l.held[string(name)] = shipment
	}
	shipment.journal, shipment.Open = s.gate.Journal, s.gate.open[shipment.Slot] == Migrating
	return shipment, nil
}

// Confirm waits until the parcels may be sent: their values have committed, and
// the node was still the primary after the call began. After an error, no reply
// of the session's may be sent.
func (sh *Shipment) Confirm() error {
	switch {
	case sh.journal == nil:
		return nil
	case sh.lanes == 0:
		return sh.journal.Await(0) // Nothing may wait for a commit under lanes.
	}
	sh.session.owe(0)
	return sh.session.Settle()
}

// Finish deletes the keys that have arrived, and lets go of all. unsure says
// that others may have arrived too, or may yet.
func (sh *Shipment) Finish(arrived [][]byte, unsure bool, cancel <-chan struct{}) (err error) {
	s, k := sh.session, sh.session.keyspace
	if sh.lanes != 0 {
		s.lock(sh.lanes)
		for cancelled := false; !cancelled && len(arrived) > 0 && errors.Is(s.gate.writeErr, ErrPaused); {
			changed := s.gate.replaced
			k.unlock(sh.lanes)
			select {
			case <-changed:
			case <-cancel:
				cancelled = true
			}
			s.lock(sh.lanes)
		}
		defer s.unlock(sh.lanes)
	}
	defer close(sh.finished)
	for _, parcel := range sh.Parcels {
		l := &k.lanes[k.laneOf(hashslot.Of(parcel.Name))]
		if delete(l.held, string(parcel.Name)); len(l.held) == 0 {
			l.held = nil
		}
	}
	if s.gate.Follower || s.call.Clustered && s.gate.Journal != sh.journal {
		err = errRoleLost
	} else {
		err = s.delete(arrived)
	}
	if (unsure || err != nil) && s.gate.open[sh.Slot] == Migrating {
		k.lanes[k.laneOf(sh.Slot)].doubt(sh.Slot)
	}
	return err
}

// delete runs DEL under the keys' lanes, and drops its reply.
func (s *Session) delete(names [][]byte) error {
	if len(names) == 0 {
		return nil
	}
	if s.gate.writeErr != nil {
		return s.gate.writeErr
	}
	reply := s.call.Reply
	s.call.Reply = new(resp.Writer)
	defer func() { s.call.Reply = reply }()
	return s.runHeld(&Request{Command: s.keyspace.commands.Named("del"), Args: slices.Concat([][]byte{[]byte("DEL")}, names)})
}

// awaitHolds refuses a write that could change a key which a MIGRATE holds.
func (s *Session) awaitHolds(p plan, names [][]byte) error {
	if !p.writes() {
		return nil
	}
	k := s.keyspace
	var holder *Shipment
	switch {
	case p.anyKey && s.call.Clustered && p.slot != noSlot && p.flags&engine.Write == 0:
		holder = k.lanes[k.laneOf(p.slot)].holdIn(p.slot) // A script's other keys are checked as it goes.
	case p.anyKey:
		for l := range k.in(p.lanes) {
			if holder = l.holdIn(noSlot); holder != nil {
				break
			}
		}
	default:
		for _, name := range names {
			if holder = k.lanes[k.laneOf(hashslot.Of(name))].held[string(name)]; holder != nil {
				break
			}
		}
	}
	if holder == nil {
		return nil
	}
	s.released = holder.finished
	return errHeld
}

// holdIn returns a shipment that holds some key of a slot, or with noSlot any.
func (d *departures) holdIn(slot int) *Shipment {
	for _, shipment := range d.held {
		if slot == noSlot || shipment.Slot == slot {
			return shipment
		}
	}
	return nil
}

// Flush empties a primary.
func (k *Keyspace) Flush() error {
	s := k.NewSession(new(resp.Writer))
	if _, err := s.Run([]Request{{Command: k.commands.Named("flushall"), Args: [][]byte{[]byte("FLUSHALL")}}}, new(Lookahead)); err != nil {
		return err
	}
	return s.Settle()
}
