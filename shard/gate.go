package shard

import (
	"cmp"
	"errors"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/hashslot"
)

// ErrReadOnly refuses a write on a follower.
const ErrReadOnly engine.Error = "READONLY You can't write against a read only replica."

// ErrElsewhere refuses a command whose slot, Session.Slot, the node may not
// serve it for. The cluster knows who may.
var ErrElsewhere = errors.New("the slot is served elsewhere")

// gate is all that decides whether and how a command runs. It is never changed,
// only replaced, so one comparison tells a session that it is up to date.
type gate struct {
	Role
	routes
	clusterRefusal error
	paused         bool
	limits         *engine.Limits
	// torn is set for good once the data holds writes that the log lacks.
	torn bool

	// writeErr refuses writes, for whichever reason.
	writeErr error
	replaced chan struct{}
}

func newGate() *gate {
	return &gate{routes: routes{slots: new(hashslot.Set)}, limits: new(engine.DefaultLimits()), replaced: make(chan struct{})}
}

func (k *Keyspace) changeGate(change func(*gate)) {
	k.lock(k.allLanes())
	defer k.unlock(k.allLanes())
	k.replaceGate(change)
}

// replaceGate needs all lanes.
func (k *Keyspace) replaceGate(change func(*gate)) {
	old, next := k.gate, *k.gate
	if change(&next); next.torn {
		next.Unavailable = ErrAbandoned
	}
	if next.writeErr = cmp.Or(next.Refusal, next.clusterRefusal); next.Follower {
		next.writeErr = ErrReadOnly
	} else if next.paused && next.writeErr == nil {
		next.writeErr = ErrPaused
	}
	if next.Journal != old.Journal {
		k.restartOffsets(next.Journal)
		k.scripts.NewTerm()
	}
	if !next.Follower {
		clear(k.hollow[:])
	}
	next.replaced = make(chan struct{})
	k.gate = &next
	close(old.replaced)
}

// restartOffsets makes every read of a new term wait for what it inherited.
func (k *Keyspace) restartOffsets(journal Journal) {
	var end int64
	if journal != nil {
		end = journal.End()
	}
	k.logged(k.allLanes(), end)
	for i := range k.lanes {
		clear(k.lanes[i].lastWrite[:])
	}
}

// SetRole returns once no command of the former role is running.
func (k *Keyspace) SetRole(role Role) { k.changeGate(func(g *gate) { g.Role = role }) }

// Follows reports whether the role is a replica's.
func (k *Keyspace) Follows() bool {
	k.lock(1)
	defer k.unlock(1)
	return k.gate.Follower
}

// SetWriteRefusal sets the cluster's reply to every write, or with nil clears it.
func (k *Keyspace) SetWriteRefusal(err error) { k.changeGate(func(g *gate) { g.clusterRefusal = err }) }

// SetPaused holds back writes and expiry, or lets them go on.
func (k *Keyspace) SetPaused(paused bool) { k.changeGate(func(g *gate) { g.paused = paused }) }

// SetLimits changes the settings that commands consult.
func (k *Keyspace) SetLimits(limits engine.Limits) {
	k.changeGate(func(g *gate) { g.limits = &limits })
}

func (g *gate) expiryMode() engine.ExpiryMode {
	if g.Follower || g.paused || g.Refusal != nil || g.Unavailable != nil {
		return engine.Hide
	}
	return engine.Reap
}

const noSlot = -1

// admit decides, under the lanes, on commands with the given flags.
func (s *Session) admit(flags engine.Flags, slot int) error {
	g, write := s.gate, flags&engine.Write != 0
	if s.call.Clustered && slot != noSlot && (!g.slots.Has(slot) || g.Follower && (write || !s.ReadOnly || s.keyspace.hollow[slot])) {
		if err := s.admitOpen(flags, slot); err != nil {
			return err
		}
	}
	// A script that may write must not meet a pause halfway.
	const mayWrite = engine.MayReplicate | engine.AnyKey
	if g.Unavailable != nil || !write && (flags&mayWrite != mayWrite || !errors.Is(g.writeErr, ErrPaused)) {
		return g.Unavailable
	}
	return g.writeErr
}
