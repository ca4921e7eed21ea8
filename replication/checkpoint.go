package replication

import (
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/replication/backlog"
	"github.com/shoal/shoal/replication/disklog"
	"github.com/shoal/shoal/replication/folder"
	"github.com/shoal/shoal/replication/lineage"
)

const errRewriting engine.Error = "ERR Background append only file rewriting already in progress"

// Rewrite is BGREWRITEAOF: it starts to replace the log on disk by a snapshot.
// A node without a log saves its dump file instead.
func (n *Node) Rewrite() error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if !n.logging {
		n.saveInBackground()
		return nil
	}
	if !n.rewriteInBackground() {
		return errRewriting
	}
	return nil
}

// rewriteInBackground needs mu.
func (n *Node) rewriteInBackground() bool {
	return n.startJob(&n.rewrites, func() {
		err := n.checkpoint()
		if err != nil && n.ctx.Err() == nil {
			n.logger.Error("cannot cut the log back", zap.Error(err))
		}
		n.locked(func() { n.rewrites.finish(err) })
	})
}

// checkpoint cuts the log back to a new snapshot. That need not wait for the
// snapshot to commit: the two together stand for the same log as before.
func (n *Node) checkpoint() error {
	if err := n.beginSnapshots(n.ctx); err != nil {
		return err
	}
	defer n.endSnapshots()
	d := n.currentDisk()
	if d == nil {
		return errNoLog
	}
	draft, err := n.store.NewSnapshot()
	if err != nil {
		return err
	}
	defer draft.Discard()
	began := time.Now()
	from, err := n.writeSnapshot(n.ctx, draft, nil)
	if err == nil {
		err = draft.Finish()
	}
	if err == nil {
		err = n.writeOut(d, true)
	}
	if err == nil {
		err = d.log.Checkpoint(draft, from.Mark, n.neededFromDisk())
	}
	if err != nil {
		return err
	}
	n.locked(func() { n.baseOffset, n.baseBytes = from.Offset, draft.Written() })
	n.logger.Debug("cut the log back", zap.Int64("snapshot_bytes", draft.Written()), zap.Duration("took", time.Since(began)))
	return nil
}

// neededFromDisk returns the first offset that replicas are catching up on. One
// that takes longer than repl-timeout may be slower than the writers, and is
// better served by a full sync.
func (n *Node) neededFromDisk() int64 {
	n.mu.Lock()
	defer n.mu.Unlock()
	needed := int64(noLimit)
	for _, f := range n.feeds {
		if !f.catchingUp.IsZero() && time.Since(f.catchingUp) < n.settings.Timeout {
			needed = min(needed, f.ack.Written)
		}
	}
	return needed
}

// newLog starts the log afresh from a snapshot of the keyspace. It needs the
// right to make snapshots.
func (n *Node) newLog() error {
	draft, err := n.store.NewSnapshot()
	if err != nil {
		return err
	}
	defer draft.Discard()
	var cursor *backlog.Cursor
	from, err := n.writeSnapshot(n.ctx, draft, func(offset int64) { cursor = n.backlog.Open(offset) })
	if cursor == nil {
		panic(fmt.Sprintf("replication: the backlog starts at %d, past the keyspace at %d", n.backlog.Start(), from.Offset))
	}
	if err == nil {
		err = draft.Finish()
	}
	if err != nil {
		cursor.Close()
		return err
	}
	n.storing.Lock()
	defer n.storing.Unlock()
	return n.replaceLog(draft, from.Mark, cursor)
}

// replaceLog makes snapshot, continued from cursor, the log on disk. It needs
// storing, and takes the cursor over.
func (n *Node) replaceLog(snapshot *folder.Draft, at disklog.Mark, cursor *backlog.Cursor) error {
	n.closeDisk()
	var line lineage.Lineage
	n.locked(func() { line = n.line })
	log, err := n.store.Begin(snapshot, at, line)
	if err != nil {
		cursor.Close()
		n.breakLog(err)
		return err
	}
	n.locked(func() { n.baseOffset, n.baseBytes = at.Offset, snapshot.Written() })
	n.startDisk(log, cursor)
	return nil
}

// repairLog replaces a broken log.
func (n *Node) repairLog() {
	defer n.locked(func() { n.repairing = false })
	if n.beginSnapshots(n.ctx) != nil {
		return
	}
	defer n.endSnapshots()
	var broken bool
	if n.locked(func() { broken = n.broken != nil }); !broken {
		return
	}
	err := n.newLog()
	if err != nil {
		n.locked(func() { n.repairAt = time.Now().Add(calmTick) })
		n.logger.Debug("cannot start a new log yet", zap.Error(err))
	}
}

// enableLog turns appendonly on.
func (n *Node) enableLog() error {
	if err := n.beginSnapshots(n.ctx); err != nil {
		return errClosed
	}
	defer n.endSnapshots()
	n.locked(func() { n.enabling = true })
	n.refreshRole()
	defer n.refreshRole()
	defer n.locked(func() { n.enabling = false })

	err := n.supersedeDump()
	if err == nil {
		err = n.newLog()
	}
	if err != nil {
		// The failure may have come after the manifest was replaced.
		_ = n.store.Update(func(m *disklog.Manifest) { m.Logging = false })
		return fmt.Errorf("cannot start the log in %s: %w", n.dir.Path(LogFolder), err)
	}
	return n.Sync()
}

// retireLog turns appendonly off. The files stay until a dump file is newer, so
// that a restart finds the latest data there is.
func (n *Node) retireLog() error {
	if err := n.beginSnapshots(n.ctx); err != nil {
		return errClosed
	}
	defer n.endSnapshots()
	n.storing.Lock()
	defer n.storing.Unlock()
	_ = n.Sync() // a failing disk is a reason to be here
	// Without the mark, a restarted member could take over with a stale log.
	if err := n.store.Update(func(m *disklog.Manifest) { m.Logging = false }); err != nil && n.opts.Cluster {
		return err
	}
	n.locked(func() { n.logging, n.retired = false, true })
	n.closeDisk()
	n.changeDisk(func() { n.broken, n.writeErr, n.spareErr = nil, nil, nil })
	return nil
}
