package replication

import (
	"context"
	"net"
	"time"
)

// Position orders logs: by the epoch that the log's end belongs to, then by
// its length in bytes.
type Position struct {
	Epoch  uint64
	Offset int64
}

// Rule says when a primary's entry is committed.
type Rule struct {
	// Replicas must all have written the entry to their logs. One that has no
	// link holds the commit point where it is.
	Replicas []string
	// Sync makes the entry wait for the primary's own fdatasync as well.
	Sync bool
}

// Source is a primary to follow.
type Source struct {
	// Epoch is the least epoch that the primary must be leading in.
	Epoch uint64
	// Dial opens a link that the primary hands to ServeReplica. It is called
	// again whenever the link breaks.
	Dial func(context.Context) (net.Conn, error)
	// Host and Port are the primary's client address, for ROLE and INFO.
	Host string
	Port int
}

// Peer names the replica at the far end of a link.
type Peer struct {
	ID string
	// Host and Port are its client address, for ROLE and INFO.
	Host string
	Port int
}

// ReplicaStatus is a primary's view of one link.
type ReplicaStatus struct {
	Peer
	// Streaming is set once the replica's log is a prefix of the primary's and
	// its data is loaded: any full sync is over.
	Streaming bool
	// Written is how much of the log the replica has acknowledged on this link.
	Written int64
	// Received counts every byte that the replica has reported taking in, so
	// it grows in the middle of one huge entry or a full sync too.
	Received int64
}

// Status is a node's replication state at one moment.
type Status struct {
	Leading bool
	// Position is the end of the node's log.
	Position  Position
	Committed int64
	// Logging is set if the log is kept on disk.
	Logging bool
	// Short is the durable mark of a log that may lack what it acknowledged.
	Short bool
	// DiskErr is set while the log cannot be written, or its disk hangs.
	DiskErr error
	// Replicas lists a primary's open links.
	Replicas []ReplicaStatus
	// Streaming is set on a follower whose link is up and past any full sync.
	Streaming bool
}

// Control is how the cluster steers a node's replication. The node starts
// idle: a follower of nobody. Status, SetLease and Require never wait for a
// lane, a disk or a peer. The others may, and are called one at a time.
type Control interface {
	// Status never waits, so that heartbeats can use it.
	Status() Status
	// Changed receives when a link opens, starts streaming or closes, and when
	// DiskErr changes.
	Changed() <-chan struct{}

	// Lead stops following, applies the rest of the log, durably starts epoch
	// at its end and takes writes. Until the first SetLease it holds no lease.
	Lead(epoch uint64, rule Rule) error
	// Require changes the rule for everything not yet committed.
	Require(rule Rule)
	// SetLease lets replies out until the given bootclock time.
	SetLease(until time.Duration)
	// Sync returns once all that the log held at the call is on stable storage.
	Sync() error
	// Pause makes writes wait, or lets them go on. Once it has returned from
	// pausing, the log's end stays where it is.
	Pause(paused bool)
	// ServeReplica feeds a replica over conn until the link breaks. It closes
	// the link at once unless the node is leading. It may run concurrently.
	ServeReplica(conn net.Conn, peer Peer)

	// Follow makes the node a replica of source, ending any other role.
	Follow(source Source)
	// Idle ends any role. When it returns, a former replica sends no further
	// acknowledgement, and replies waiting on a former primary have failed.
	Idle()

	// Disown gives an idle node's log a history of its own, so that its epochs are
	// no longer compared with those of the shard that it was in.
	Disown() error

	// ClearShort durably removes the Short mark.
	ClearShort() error
}
