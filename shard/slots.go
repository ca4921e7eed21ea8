package shard

import (
	"errors"
	"fmt"
	"maps"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/hashslot"
)

// Slots says what a cluster's node is to do about each slot. Nothing in it is changed afterwards.
type Slots struct {
	// Owned are those to serve, as primary or for READONLY reads. Open has those being moved key by key.
	Owned hashslot.Set
	Open  map[int]Stage
	// Transfers are the attempts to stream slots that can still complete, by name.
	Transfers map[string]Transfer
	// Leftover slots have keys that are waiting to be trimmed.
	Leftover hashslot.Set
}

// Transfer is one attempt to stream slots to another node, or from one.
type Transfer struct {
	Slots   *hashslot.Set
	Inbound bool
}

var (
	// errStilled makes a command wait while its slot is about to change hands.
	errStilled = fmt.Errorf("%w for a migration", ErrPaused)
	// ErrTransferOver stops an attempt that can no longer complete.
	ErrTransferOver = errors.New("the attempt has ended")
	errFlushed      = errors.New("the data was flushed")
)

// routes is the gate's part that concerns slots.
type routes struct {
	// given is nil while the node serves none.
	given *Slots
	// slots are served with no more ado. They leave out those that are open or still.
	slots *hashslot.Set
	open  map[int]Stage
	// stilled has the slots that wait for each transfer, and still all of them, or is nil.
	stilled map[string]*hashslot.Set
	still   *hashslot.Set
	// served is slots and leaving, which are those at the stage Migrating.
	served  []Span
	leaving []int
	// hidden slots hold keys that are another node's.
	hidden hashslot.Set
}

func (r *routes) derive() {
	r.slots, r.open, r.still, r.served, r.leaving = new(hashslot.Set), nil, nil, nil, nil
	if r.given == nil {
		return
	}
	*r.slots, r.open = r.given.Owned, r.given.Open
	for slot := range r.open {
		r.slots.Remove(slot)
	}
	for _, slots := range r.stilled {
		if r.still == nil {
			r.still = new(hashslot.Set)
		}
		r.still.Merge(slots)
		r.slots.Subtract(slots)
	}
	served := *r.slots
	for slot, stage := range r.open {
		if stage == Migrating {
			served.Add(slot)
			r.leaving = append(r.leaving, slot)
		}
	}
	r.served = spansOf(served)
}

// SetSlots replaces the node's duties. With nil it serves nothing, and keeps
// what it has promised its transfers.
func (k *Keyspace) SetSlots(given *Slots) {
	k.changeGate(func(g *gate) {
		old := g.routes
		if g.given = given; given != nil {
			g.stilled = maps.Clone(g.stilled)
			maps.DeleteFunc(g.stilled, func(name string, _ *hashslot.Set) bool { return given.Transfers[name].Slots == nil })
			k.hide(g, given)
		}
		g.derive()
		k.reviewDoubts(&old, g.open)
	})
}

// hide needs all lanes.
func (k *Keyspace) hide(g *gate, given *Slots) {
	hidden, handedOver := given.Leftover, given.Leftover
	for _, transfer := range given.Transfers {
		if transfer.Inbound {
			hidden.Merge(transfer.Slots)
		}
	}
	for slot, hollow := range k.hollow {
		k.hollow[slot] = hollow && given.Open[slot] == 0 && (given.Owned.Has(slot) || hidden.Has(slot))
	}
	if hidden == g.hidden {
		return
	}
	handedOver.Subtract(&g.hidden)
	g.hidden = hidden
	for i := range k.lanes {
		if k.stores[i].Hide(i, &hidden); !handedOver.Empty() {
			k.lanes[i].allChanged() // Clients would not hear of the new owner's writes.
		}
	}
}

// still makes a transfer's slots wait, if check passes under all lanes. They
// stay so until resume, or until SetSlots leaves the transfer out.
func (k *Keyspace) still(name string, check func(*gate) error) (err error) {
	k.changeGate(func(g *gate) {
		if err = check(g); err == nil {
			stilled := map[string]*hashslot.Set{name: g.given.Transfers[name].Slots}
			maps.Copy(stilled, g.stilled)
			g.stilled = stilled
			g.derive()
		}
	})
	return err
}

func (k *Keyspace) resume(name string) {
	k.changeGate(func(g *gate) {
		g.stilled = maps.Clone(g.stilled)
		delete(g.stilled, name)
		g.derive()
	})
}

// transfer returns the slots of a transfer that the node, as primary, can go on with.
func (g *gate) transfer(name string) (*hashslot.Set, error) {
	if g.Follower || g.given == nil || g.given.Transfers[name].Slots == nil {
		return nil, ErrTransferOver
	}
	return g.given.Transfers[name].Slots, g.Unavailable
}

// stills reports whether commands that may write to any slot must wait.
func (g *gate) stills() bool { return g.still != nil && !g.Follower }

// flushes reports whether a command changes keys that it does not name.
func flushes(command *engine.Command) bool {
	return command.Keys == nil && command.Flags&engine.Write != 0
}
