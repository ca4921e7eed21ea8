// Package topology is the state that a cluster agrees on: its nodes, its
// shards and who owns each slot, with the commands that change it.
//
// Invariants:
//   - Every node belongs to one shard. A spare is the primary of a shard
//     without slots.
//   - A shard's primary is one of its nodes and is in its in-sync set.
//   - No slot has two owners, or more than one move.
//
// A Topology is never modified once built, so it may be shared freely. The
// package does no I/O and reads no clock.
package topology

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/shoal/shoal/internal/hashslot"
)

// Shard is a primary, its replicas and the slots that they hold.
type Shard struct {
	ID ShardID
	// Version grows with every change of membership, and guards Takeover and SetInSync.
	Version uint64
	// Epoch grows with every takeover.
	Epoch   uint64
	Primary NodeID
	// Claim is the boot nonce of the process that won the last takeover.
	Claim uint64
	// InSync is sorted. It may still list a node that has left the shard,
	// since only the primary can tell when it is safe to do without it.
	InSync []NodeID
	// Replicated is set for good once a replica has been in sync.
	Replicated bool `json:",omitempty"`
	Slots      []Range
	// ConfigEpoch is the epoch that CLUSTER NODES shows.
	ConfigEpoch uint64
}

// Lists reports whether id is in the in-sync set.
func (s Shard) Lists(id NodeID) bool { return slices.Contains(s.InSync, id) }

// Span is a run of slots with one owner.
type Span struct {
	Range
	Shard ShardID
}

// Topology is one revision of the agreed state.
type Topology struct {
	Cluster ClusterID
	// Key is a secret that only members have.
	Key string
	// Revision counts the commands that have taken effect.
	Revision uint64
	// ConfigEpoch is the greatest of any shard so far.
	ConfigEpoch uint64
	// Replicas is how many replicas spares are used to give each shard.
	Replicas int
	Nodes    map[NodeID]Node
	Shards   map[ShardID]Shard
	// Moves is in order of slot.
	Moves []Move `json:",omitempty"`
	// Definitions holds what every node shares besides, such as users.
	Definitions map[Kind]Definitions `json:",omitempty"`
	Recoveries  []Recovery           `json:",omitempty"`
	// Migrations is in order of creation.
	Migrations []*Migration `json:",omitempty"`
	// Forgotten lists the nodes removed most recently.
	Forgotten []NodeID
	// Requests lists the latest commands by id, so that each runs only once.
	Requests []uint64

	spans   []Span
	members map[ShardID][]NodeID
}

// Spans lists the assigned slots in order.
func (t *Topology) Spans() []Span { return t.spans }

// Members lists a shard's nodes, the primary too, in order of id.
func (t *Topology) Members(shard ShardID) []NodeID { return t.members[shard] }

// NodeIDs lists every node in order of id.
func (t *Topology) NodeIDs() []NodeID { return slices.Sorted(maps.Keys(t.Nodes)) }

// Present counts the nodes that no other has displaced.
func (t *Topology) Present() int {
	count := 0
	for _, node := range t.Nodes {
		if !node.Displaced {
			count++
		}
	}
	return count
}

// ShardOf returns the shard that a node belongs to.
func (t *Topology) ShardOf(id NodeID) (Shard, bool) {
	shard, ok := t.Shards[t.Nodes[id].Shard]
	return shard, ok
}

// Owner returns the shard that owns slot.
func (t *Topology) Owner(slot int) (Shard, bool) {
	i, _ := slices.BinarySearchFunc(t.spans, slot, func(s Span, slot int) int { return cmp.Compare(s.Last, slot) })
	if i == len(t.spans) || t.spans[i].First > slot {
		return Shard{}, false
	}
	return t.Shards[t.spans[i].Shard], true
}

// Covered reports whether every slot has an owner.
func (t *Topology) Covered() bool {
	assigned := 0
	for _, span := range t.spans {
		assigned += span.Len()
	}
	return assigned == hashslot.Count
}

// fields has the default JSON decoding.
type fields Topology

// UnmarshalJSON refuses a topology that breaks an invariant.
func (t *Topology) UnmarshalJSON(data []byte) error {
	if err := json.Unmarshal(data, (*fields)(t)); err != nil {
		return err
	}
	return t.index()
}

// index checks the invariants and builds the look-up tables.
func (t *Topology) index() error {
	if len(t.Nodes) == 0 {
		return fmt.Errorf("cluster %q has no nodes", t.Cluster)
	}
	t.spans, t.members = nil, make(map[ShardID][]NodeID, len(t.Shards))
	for _, id := range t.NodeIDs() {
		node := t.Nodes[id]
		if err := node.Check(); err != nil {
			return err
		}
		if _, ok := t.Shards[node.Shard]; !ok || node.ID != id {
			return fmt.Errorf("node %s is misfiled or has no shard", node.ID)
		}
		t.members[node.Shard] = append(t.members[node.Shard], id)
	}
	for id, shard := range t.Shards {
		if shard.ID != id || !isID(string(id)) || t.Nodes[shard.Primary].Shard != id || !shard.Lists(shard.Primary) {
			return fmt.Errorf("shard %q is misfiled or has no primary in sync", id)
		}
		for _, slots := range shard.Slots {
			t.spans = append(t.spans, Span{slots, id})
		}
	}
	slices.SortFunc(t.spans, func(a, b Span) int { return cmp.Compare(a.First, b.First) })
	for i, span := range t.spans {
		if !span.valid() || i > 0 && span.First <= t.spans[i-1].Last {
			return fmt.Errorf("slots %s are out of range or owned twice", span.Range)
		}
	}
	return cmp.Or(t.checkMoves(), t.checkMigrations())
}
