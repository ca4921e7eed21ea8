package replication

import (
	"context"

	"github.com/shoal/shoal/engine"
)

const (
	errWaitOnReplica engine.Error = "ERR WAIT cannot be used with replica instances. Please also note that since Redis 4.0 " +
		"if a replica is configured to be writable (which is not the default) writes to replicas are just local and are not propagated."
	errWaitAOFOnReplica engine.Error = "ERR WAITAOF cannot be used with replica instances. Please also note that writes to replicas are just local and are not propagated."
	errWaitAOFNoLog     engine.Error = "ERR WAITAOF cannot be used when numlocal is set but appendonly is disabled."
	errWaitDeposed      engine.Error = "UNBLOCKED force unblock from blocking operation, instance state changed (master -> replica?)"
)

// Wait is WAIT: it returns how many replicas have applied the log up to offset,
// the end of the client's last write, once there are enough or ctx has ended.
// An offset past the log's end stands for the end.
func (n *Node) Wait(ctx context.Context, offset int64, replicas int) (int, error) {
	offset = min(offset, n.backlog.End())
	return n.waitFor(ctx, errWaitOnReplica, replicas, func(f *feed) bool {
		if f.ack.Applied < offset && f.wantApplied < offset {
			f.wantApplied = offset
			f.overdue.raise()
		}
		return f.ack.Applied >= offset
	})
}

// WaitAOF is WAITAOF: it returns whether this node, and how many replicas, have
// synced the log up to offset. It asks for those syncs rather than wait for them.
func (n *Node) WaitAOF(ctx context.Context, offset int64, wantLocal bool, replicas int) (local bool, count int, err error) {
	offset = min(offset, n.backlog.End())
	var leading, logging bool
	n.locked(func() {
		leading, logging = n.term.leading, n.logging
		if wantLocal && n.disk != nil && n.synced < offset {
			n.disk.stale.raise()
		}
	})
	switch {
	case !leading:
		return false, 0, errWaitAOFOnReplica
	case wantLocal && !logging:
		return false, 0, errWaitAOFNoLog
	}
	asked := map[*feed]bool{}
	count, err = n.waitFor(ctx, errWaitAOFOnReplica, replicas, func(f *feed) bool {
		if f.ack.Synced < offset && replicas > 0 && !asked[f] {
			asked[f], f.wantSynced = true, max(f.wantSynced, offset)
			f.overdue.raise()
		}
		return f.ack.Synced >= offset
	})
	if err == nil && wantLocal {
		_ = n.until(ctx, func() bool { return !n.logging || n.synced >= offset }) // the reply says how it ended
	}
	n.locked(func() { local = n.logging && n.synced >= offset })
	return local, count, err
}

// waitFor counts the replicas that have something. has runs under mu.
func (n *Node) waitFor(ctx context.Context, onReplica error, replicas int, has func(*feed) bool) (count int, err error) {
	var t *term
	if n.locked(func() { t = n.term }); !t.leading {
		return 0, onReplica
	}
	t.Flush()
	// When ctx ends, the count so far is the answer.
	_ = n.until(ctx, func() bool {
		if t.ended {
			err = errWaitDeposed
			return true
		}
		count = 0
		for _, f := range n.feeds {
			if has(f) {
				count++
			}
		}
		return count >= replicas
	})
	return count, err
}
