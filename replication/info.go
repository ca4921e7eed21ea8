package replication

import (
	"strings"
	"time"
)

// LinkState is a replica's link as ROLE names it.
type LinkState string

// The states of a link, in order.
const (
	LinkConnect    LinkState = "connect"
	LinkConnecting LinkState = "connecting"
	LinkSync       LinkState = "sync"
	LinkConnected  LinkState = "connected"
)

// ReplicaInfo is a line of INFO replication, or an element of ROLE.
type ReplicaInfo struct {
	Address
	// State is "online", or "send_bulk" during a full sync.
	State  string
	Offset int64
	// Lag is the time since the replica was last heard.
	Lag time.Duration
}

// ReplicationInfo is what ROLE and INFO say of replication.
type ReplicationInfo struct {
	Leading  bool
	Replicas []ReplicaInfo
	// GoodReplicas is min_slaves_good_slaves.
	GoodReplicas int
	// FailoverState is master_failover_state.
	FailoverState string

	// Primary is whom the node follows, and zero if it leads or is idle.
	Primary Address
	Link    LinkState
	// LinkErr is why the link is down.
	LinkErr error
	// FromRedis is set if the primary is Redis or Valkey. ID, Offset and Received
	// are then those of its stream.
	FromRedis bool
	// LastHeard is zero unless the link is up. DownSince is zero if it never was.
	LastHeard, DownSince time.Time

	// ID and PreviousID are master_replid and master_replid2. The previous one
	// holds up to PreviousEnd (second_repl_offset), which is -1 without one.
	ID, PreviousID string
	PreviousEnd    int64
	// Offset is the log's end on a primary, and what a replica has applied.
	// Received is the log's end on both.
	Offset, Received, Committed int64

	// BacklogActive is set if writes are being logged. The backlog holds the
	// log from BacklogStart to Received.
	BacklogActive bool
	BacklogStart  int64

	// These are sync_full, sync_partial_ok and sync_partial_err.
	FullSyncs, PartialSyncs, RefusedPartialSyncs int64
}

// Replication describes the node's role and links.
func (n *Node) Replication() ReplicationInfo {
	n.mu.Lock()
	defer n.mu.Unlock()
	end := n.backlog.End()
	info := ReplicationInfo{
		Leading: n.term.leading, GoodReplicas: n.goodReplicas(), FailoverState: "no-failover", Link: LinkConnect,
		ID: n.line.History, PreviousID: strings.Repeat("0", len(n.line.History)), PreviousEnd: -1,
		Offset: end, Received: end, Committed: n.commitPoint(),
		BacklogActive: !n.unlogged, BacklogStart: n.backlog.Start(),
		FullSyncs: n.fullSyncs, PartialSyncs: n.partialSyncs, RefusedPartialSyncs: n.refusedPartialSyncs,
	}
	if last := len(n.line.Spans) - 1; last >= 0 {
		info.ID = n.line.Spans[last].ID
		if last > 0 {
			info.PreviousID, info.PreviousEnd = n.line.Spans[last-1].ID, n.line.Spans[last].Start+1
		}
	}
	if !info.Leading {
		info.Offset = n.applied.Load()
	}
	if up := n.upstream; up != nil {
		info.Primary, info.Link, info.DownSince = Address{up.Host, up.Port}, up.state, up.downSince
		if up.state == LinkConnected {
			info.LastHeard = up.heard
		} else {
			info.LinkErr = up.failure
		}
		if info.FromRedis = up.isRedis; up.redis.ID != "" {
			at := up.redis.Offset
			info.ID, info.Offset, info.Received, info.Committed, info.BacklogStart = up.redis.ID, at, at, at, max(0, at-(end-info.BacklogStart))
		}
	}
	if job := n.failover; job != nil && job.promoting {
		info.FailoverState = "failover-in-progress"
	} else if job != nil {
		info.FailoverState = "waiting-for-sync"
	}
	for _, f := range n.feeds {
		replica := ReplicaInfo{Address{f.Host, f.Port}, "send_bulk", 0, time.Since(f.heard)}
		if f.streaming() {
			replica.State, replica.Offset = "online", f.ack.Written
		}
		info.Replicas = append(info.Replicas, replica)
	}
	for _, e := range n.exports {
		if e.replica.Port != 0 {
			replica := e.replica
			replica.Lag = time.Since(e.heard)
			info.Replicas = append(info.Replicas, replica)
		}
	}
	return info
}

// JobInfo describes the runs of BGSAVE or of BGREWRITEAOF.
type JobInfo struct {
	// Running is since when one has been under way, or zero.
	Running time.Time
	// Count runs have finished, the last after LastTook and with LastErr.
	Count    int64
	LastTook time.Duration
	LastErr  error
}

// PersistenceInfo is what INFO says of persistence.
type PersistenceInfo struct {
	// Loading is set from LoadBegan on, while LoadedBytes grows to LoadBytes.
	Loading                bool
	LoadBegan              time.Time
	LoadedBytes, LoadBytes int64
	// KeysLoaded is rdb_last_load_keys_loaded.
	KeysLoaded int64

	LastSave         time.Time
	ChangesSinceSave int64
	Saves, Rewrites  JobInfo

	AppendOnly bool
	// DiskErr is set while the log cannot be written.
	DiskErr error
	// BaseBytes is the size of the log's snapshot; CurrentBytes adds the log.
	BaseBytes, CurrentBytes int64
	// UnwrittenBytes is aof_buffer_length.
	UnwrittenBytes, UnsyncedBytes int64
}

// Persistence describes the node's files. The caller must hold no lane.
func (n *Node) Persistence() PersistenceInfo {
	changes := n.keys.Changes()
	n.mu.Lock()
	defer n.mu.Unlock()
	loaded := n.progress.Load()
	info := PersistenceInfo{
		Loading: !n.loaded, LoadBegan: n.loadBegan, LoadedBytes: loaded, LoadBytes: max(loaded, n.loadBytes),
		KeysLoaded: n.keysLoaded, LastSave: n.lastSave, Saves: n.saves.info(), Rewrites: n.rewrites.info(),
		AppendOnly: n.settings.AppendOnly, DiskErr: n.diskErr(),
	}
	if n.loaded {
		info.ChangesSinceSave = max(0, changes-n.savedChanges)
	}
	if n.logging && n.loaded {
		info.BaseBytes, info.CurrentBytes = n.baseBytes, n.baseBytes+n.written-n.baseOffset
		info.UnwrittenBytes, info.UnsyncedBytes = n.backlog.End()-n.written, n.written-n.synced
	}
	return info
}

// Loading is Persistence's field of that name, without the wait for the lanes.
func (n *Node) Loading() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return !n.loaded
}

func (j *job) info() JobInfo { return JobInfo{j.running, j.count, j.took, j.err} }

// BacklogBytes returns the backlog's memory, which is mem_not_counted_for_evict.
// It takes no lock.
func (n *Node) BacklogBytes() int64 { return n.backlog.MappedBytes() }
