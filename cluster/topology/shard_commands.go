package topology

import (
	"fmt"
	"slices"
)

// Takeover makes Node the primary of its shard, in a new epoch.
type Takeover struct {
	Shard   ShardID
	Version uint64
	Node    NodeID
	// Claim is the proposer's boot nonce.
	Claim uint64
	// LogEpoch is the epoch of the proposer's log, which the new one exceeds.
	LogEpoch uint64
	// Forced is an operator's order: Node's log becomes the truth, and Node
	// the only member of the in-sync set.
	Forced bool `json:",omitempty"`
}

func (c *Takeover) apply(t *Topology) error {
	shard, ok := t.ShardOf(c.Node)
	if !ok || shard.ID != c.Shard || shard.Version != c.Version {
		return ErrStale
	}
	if c.Forced {
		shard.InSync = []NodeID{c.Node}
	} else if !shard.Lists(c.Node) {
		return Refusal("The node is not in sync")
	}
	if shard.Primary != c.Node {
		t.ConfigEpoch++
		shard.ConfigEpoch = t.ConfigEpoch
	}
	shard.Primary, shard.Claim = c.Node, c.Claim
	shard.Epoch = max(shard.Epoch, c.LogEpoch) + 1
	t.store(shard)
	return nil
}

// SetInSync replaces a shard's in-sync set. Only its primary proposes it.
type SetInSync struct {
	Shard   ShardID
	Version uint64
	InSync  []NodeID
}

func (c *SetInSync) apply(t *Topology) error {
	shard, ok := t.Shards[c.Shard]
	if !ok || shard.Version != c.Version {
		return ErrStale
	}
	for _, id := range c.InSync {
		if t.Nodes[id].Shard != shard.ID {
			return UnknownNode(id)
		}
	}
	shard.InSync = slices.Compact(slices.Sorted(slices.Values(c.InSync)))
	shard.Replicated = shard.Replicated || len(shard.InSync) > 1
	t.store(shard)
	return nil
}

// AddSlots gives free slots to the shard of which Node is the primary.
type AddSlots struct {
	Node  NodeID
	Slots []Range
}

func (c *AddSlots) apply(t *Topology) error {
	shard, ok := t.ShardOf(c.Node)
	if !ok {
		return UnknownNode(c.Node)
	}
	if shard.Primary != c.Node {
		return Refusal("Please use ADDSLOTS only with masters.")
	}
	if err := t.checkSlots(c.Slots, t.CheckFree); err != nil {
		return err
	}
	shard.Slots = RangesOf(SetOf(slices.Concat(shard.Slots, c.Slots)).Has)
	t.store(shard)
	return t.adoptMoves(shard.ID, SetOf(c.Slots))
}

// DelSlots leaves slots without an owner.
type DelSlots struct{ Slots []Range }

func (c *DelSlots) apply(t *Topology) error {
	if err := t.checkSlots(c.Slots, t.CheckAssigned); err != nil {
		return err
	}
	gone := SetOf(c.Slots)
	for _, m := range slices.Clone(t.Moves) {
		if gone.Has(m.Slot) {
			t.callOff(m)
		}
	}
	for _, shard := range t.Shards {
		owned := SetOf(shard.Slots)
		kept := RangesOf(func(slot int) bool { return owned.Has(slot) && !gone.Has(slot) })
		if !slices.Equal(kept, shard.Slots) {
			shard.Slots = kept
			t.store(shard)
		}
	}
	return nil
}

// CheckFree refuses a slot that has an owner.
func (t *Topology) CheckFree(slot int) error {
	if _, owned := t.Owner(slot); owned {
		return Refusal(fmt.Sprintf("Slot %d is already busy", slot))
	}
	return nil
}

// CheckAssigned refuses a slot that has no owner.
func (t *Topology) CheckAssigned(slot int) error {
	if _, owned := t.Owner(slot); !owned {
		return Refusal(fmt.Sprintf("Slot %d is already unassigned", slot))
	}
	return nil
}

// checkSlots wants ranges in ascending order, which bounds its work.
func (t *Topology) checkSlots(ranges []Range, check func(slot int) error) error {
	for i, r := range ranges {
		if !r.valid() || i > 0 && r.First <= ranges[i-1].Last {
			return Refusal("Invalid or out of range slot")
		}
		for slot := r.First; slot <= r.Last; slot++ {
			if err := check(slot); err != nil {
				return err
			}
		}
	}
	return nil
}

// SetConfigEpoch numbers a cluster of one before it joins another.
type SetConfigEpoch struct {
	Node  NodeID
	Epoch uint64
}

func (c *SetConfigEpoch) apply(t *Topology) error {
	shard, ok := t.ShardOf(c.Node)
	if !ok || len(t.Nodes) > 1 {
		return Refusal("The user can assign a config epoch only when the node does not know any other node.")
	}
	if shard.ConfigEpoch != 0 {
		return Refusal("Node config epoch is already non-zero")
	}
	shard.ConfigEpoch, t.ConfigEpoch = c.Epoch, max(t.ConfigEpoch, c.Epoch)
	t.store(shard)
	return nil
}
