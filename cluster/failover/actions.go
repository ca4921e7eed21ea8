package failover

import (
	"time"

	"github.com/shoal/shoal/cluster/topology"
	"github.com/shoal/shoal/replication"
)

// Actions receives what a Machine decides. No method may wait, or call back
// into the machine.
type Actions interface {
	Send(to topology.NodeID, message Message)
	// Propose offers a command to Raft, which may commit it late or never.
	Propose(command topology.Command)
	// Require and SetLease are those of replication.Control, and have taken
	// effect when they return.
	Require(rule replication.Rule)
	SetLease(until time.Duration)
	// Begin starts a task. No other begins until Done reports its end.
	Begin(task Task)
}

// TaskKind names a step that may wait for a lane or a disk.
type TaskKind uint8

// All but Admit are the replication.Control methods of the same name.
const (
	Lead TaskKind = iota + 1
	Follow
	Idle
	Sync
	Pause
	Resume
	ClearShort
	// Admit tells the keyspace which commands to let in.
	Admit
)

// Task is a TaskKind with its arguments.
type Task struct {
	Kind TaskKind
	// Term is for Lead and Follow, and Rule for Lead.
	Term Term
	Rule replication.Rule
	// Gate is for Admit.
	Gate Gate
}

// Term is one primary's spell in one shard.
type Term struct {
	Shard   topology.ShardID
	Epoch   uint64
	Primary topology.NodeID
	// Address is where a replica finds the primary.
	Address topology.Address
}

// Gate says which commands the keyspace lets in.
type Gate struct {
	// Slots is nil to let in none.
	Slots *topology.Duties
	// TooFewReplicas refuses writes.
	TooFewReplicas bool
}

// Phase sums up what a node is doing for its shard.
type Phase uint8

const (
	// Outside is the phase of a node that belongs to no shard.
	Outside Phase = iota
	// Following is that of a replica with no reason to doubt its primary.
	Following
	// Changing is that of a node that is taking over or handing over.
	Changing
	// Serving is that of a primary that answers clients.
	Serving
	// Orphaned is that of a replica that has lost its primary, and waits for
	// another to take over.
	Orphaned
	// Stuck is that of a node whose shard has no primary, and no node in reach
	// that is sure to hold every acknowledged write.
	Stuck
	// Isolated is that of a primary that stepped down for want of contact.
	Isolated
)

func (p Phase) String() string {
	return [...]string{"outside", "following", "changing", "serving", "orphaned", "stuck", "isolated"}[p]
}

// State is what the rest of the node needs to know of the machine.
type State struct {
	Phase Phase
	// Leading is set once replicas can attach.
	Leading bool
	// Gate is what the keyspace is sure to let in.
	Gate Gate
	// InSync is set on a replica that streams and could take over.
	InSync bool
	// Heir is, while Stuck, the node in reach whose promotion would lose least.
	Heir topology.NodeID
	// Left is set after Leave, once the shard no longer needs the node or
	// nothing more can be done for it.
	Left bool
}
