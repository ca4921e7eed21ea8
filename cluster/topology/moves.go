package topology

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/shoal/shoal/internal/hashslot"
)

// Move is a slot whose keys may lie in two shards. It ends only on the word of
// one of them that it has none and can gain none.
type Move struct {
	Slot int
	// From owns the slot, or last did.
	From, To ShardID
	// Migrating is From's half of the move, and Importing To's.
	Migrating, Importing bool `json:",omitempty"`
	// Halted is set once the move is called off after To could have taken keys.
	// Neither side then serves the slot, since each may lack some.
	Halted bool `json:",omitempty"`
	// Since is the revision that last changed it.
	Since uint64
}

// Involves reports whether shard is one of the move's sides.
func (m Move) Involves(shard ShardID) bool { return m.From == shard || m.To == shard }

// Duties are what one shard serves.
type Duties struct {
	Shard ShardID
	hashslot.Set
	Moves      []Move
	Migrations []*Migration
}

// DutiesOf returns what a shard serves.
func (t *Topology) DutiesOf(shard ShardID) *Duties {
	return &Duties{shard, *SetOf(t.Shards[shard].Slots), t.MovesOf(shard), t.MigrationsOf(shard)}
}

// Equal reports whether two duties ask the same of a keyspace.
func (d *Duties) Equal(other *Duties) bool {
	return other != nil && d.Shard == other.Shard && d.Set == other.Set && slices.Equal(d.Moves, other.Moves) &&
		slices.EqualFunc(d.Migrations, other.Migrations, (*Migration).Equal)
}

// MoveOf returns a slot's move, if it has one.
func (t *Topology) MoveOf(slot int) (Move, bool) {
	if i, found := t.findMove(slot); found {
		return t.Moves[i], true
	}
	return Move{}, false
}

// MovesOf lists the moves that involve a shard.
func (t *Topology) MovesOf(shard ShardID) []Move {
	return slices.DeleteFunc(slices.Clone(t.Moves), func(m Move) bool { return !m.Involves(shard) })
}

// HoldsData reports whether a shard has slots or a part in a move or a migration.
func (t *Topology) HoldsData(shard ShardID) bool {
	return len(t.Shards[shard].Slots) > 0 || len(t.MovesOf(shard)) > 0 || len(t.MigrationsOf(shard)) > 0
}

func (t *Topology) findMove(slot int) (int, bool) {
	return slices.BinarySearchFunc(t.Moves, slot, func(m Move, slot int) int { return cmp.Compare(m.Slot, slot) })
}

func (t *Topology) storeMove(m Move) {
	i, found := t.findMove(m.Slot)
	if found && t.Moves[i] == m {
		return
	}
	if m.Since = t.Revision + 1; found {
		t.Moves[i] = m
	} else {
		t.Moves = slices.Insert(t.Moves, i, m)
	}
}

func (t *Topology) dropMoves(drop func(Move) bool) { t.Moves = slices.DeleteFunc(t.Moves, drop) }

// callOff ends a move, or halts it if its keys may be on both sides.
func (t *Topology) callOff(m Move) {
	if !m.Importing {
		t.dropMoves(func(other Move) bool { return other.Slot == m.Slot })
		return
	}
	m.Migrating, m.Halted = false, true
	t.storeMove(m)
}

func errMoving(slot int) Refusal {
	return Refusal(fmt.Sprintf("Slot %d is being moved between other nodes", slot))
}

// SlotAction is what CLUSTER SETSLOT does to a move.
type SlotAction string

// The actions.
const (
	Migrate   SlotAction = "migrating"
	Import    SlotAction = "importing"
	Stabilize SlotAction = "stable"
)

// SetSlot opens or calls off a move at the request of Node.
type SetSlot struct {
	Slot   int
	Action SlotAction
	// Peer is the node at the other end, unless Action is Stabilize.
	Node, Peer NodeID
}

// ErrNotPrimary refuses SETSLOT on a replica.
const ErrNotPrimary = Refusal("Please use SETSLOT only with masters.")

// ErrPeerNotPrimary refuses SETSLOT that names a replica.
const ErrPeerNotPrimary = Refusal("Target node is not a master")

func (c *SetSlot) apply(t *Topology) error {
	own, _ := t.ShardOf(c.Node)
	peer, known := t.ShardOf(c.Peer)
	owner, assigned := t.Owner(c.Slot)
	m, open := t.MoveOf(c.Slot)
	switch {
	case own.Primary != c.Node || own.ID == "":
		return ErrNotPrimary
	case c.Action == Stabilize:
		if open && m.Involves(own.ID) {
			t.callOff(m)
		}
		return nil
	case c.Action == Migrate && owner.ID != own.ID:
		return Refusal(fmt.Sprintf("I'm not the owner of hash slot %d", c.Slot))
	case c.Action == Import && owner.ID == own.ID:
		return Refusal(fmt.Sprintf("I'm already the owner of hash slot %d", c.Slot))
	case !known:
		return Refusal("I don't know about node " + c.Peer)
	case peer.Primary != c.Peer:
		return ErrPeerNotPrimary
	case !assigned:
		return Refusal(fmt.Sprintf("Slot %d has no owner to import it from", c.Slot))
	case peer.ID == own.ID:
		return Refusal("A slot cannot move between a node and itself")
	}
	to := own.ID
	if c.Action == Migrate {
		to = peer.ID
	}
	// Until the target imports, it has no keys, and another may take its place.
	if !open || m.To != to && !m.Importing {
		m = Move{Slot: c.Slot, From: owner.ID, To: to}
	} else if m.To != to {
		return errMoving(c.Slot)
	}
	if c.Action == Migrate {
		m.Migrating, m.Halted = true, false
	} else {
		m.Importing = true
	}
	t.storeMove(m)
	return nil
}

// EndMove carries the word of a shard's primary that it has none of a slot's
// keys, and will gain none while the move stays as it is. If that shard is the
// source, the slot goes to the target.
type EndMove struct {
	Slot         int
	Since, Epoch uint64
	Emptied      ShardID
}

func (c *EndMove) apply(t *Topology) error {
	m, open := t.MoveOf(c.Slot)
	sealed := m.Migrating && c.Emptied == m.From || m.Halted && c.Emptied == m.To
	if !open || !sealed || m.Since != c.Since || t.Shards[c.Emptied].Epoch != c.Epoch {
		return ErrStale
	}
	if t.dropMoves(func(other Move) bool { return other.Slot == c.Slot }); c.Emptied == m.To {
		return nil
	}
	t.give(m.From, m.To, []Range{{c.Slot, c.Slot}})
	return nil
}

// give changes the owner of slots. The shards keep their versions, so that a long
// run of moves starves no takeover.
func (t *Topology) give(owner, heir ShardID, slots []Range) {
	from, to := t.Shards[owner], t.Shards[heir]
	kept := SetOf(from.Slots)
	kept.Subtract(SetOf(slots))
	from.Slots, to.Slots = RangesOf(kept.Has), RangesOf(SetOf(slices.Concat(to.Slots, slots)).Has)
	t.bump(&to)
	t.Shards[owner], t.Shards[heir] = from, to
}

// adoptMoves follows AddSlots: only a side of a halted move may take its slot.
func (t *Topology) adoptMoves(shard ShardID, slots *hashslot.Set) error {
	for _, m := range t.Moves {
		switch {
		case !slots.Has(m.Slot):
		case !m.Involves(shard):
			return errMoving(m.Slot)
		case m.To == shard:
			m.From, m.To = m.To, m.From
			t.storeMove(m)
		}
	}
	return nil
}

// BumpEpoch gives Node's shard the greatest config epoch, unless it has it.
type BumpEpoch struct{ Node NodeID }

func (c *BumpEpoch) apply(t *Topology) error {
	shard, ok := t.ShardOf(c.Node)
	if !ok {
		return UnknownNode(c.Node)
	}
	t.bump(&shard)
	t.Shards[shard.ID] = shard
	return nil
}

func (t *Topology) bump(shard *Shard) {
	if shard.ConfigEpoch == 0 || shard.ConfigEpoch != t.ConfigEpoch {
		t.ConfigEpoch++
		shard.ConfigEpoch = t.ConfigEpoch
	}
}

func (t *Topology) checkMoves() error {
	for i, m := range t.Moves {
		owner, assigned := t.Owner(m.Slot)
		placed := owner.ID == m.From || !assigned && m.Halted
		if !placed || t.Shards[m.From].ID == "" || t.Shards[m.To].ID == "" || m.From == m.To ||
			!(Range{m.Slot, m.Slot}).valid() || i > 0 && m.Slot <= t.Moves[i-1].Slot {
			return fmt.Errorf("the move of slot %d is misfiled", m.Slot)
		}
	}
	return nil
}
