package replication

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/shoal/shoal/replication/backlog"
	"github.com/shoal/shoal/replication/disklog"
)

var (
	errNoLog    = errors.New("the log on disk is closed")
	errDiskHung = errors.New("the disk has stopped answering")
)

type diskState struct {
	// logging is set while commits wait for the disk, and enabling just before.
	logging, enabling bool
	// disk is nil unless logging, and may be nil while broken.
	disk            *disk
	written, synced int64

	// broken calls for a new log. After writeErr the same write may be tried
	// again. After spareErr the log can be written, but not for long.
	broken, writeErr, spareErr error
	repairing                  bool
	repairAt                   time.Time // the earliest next attempt
}

// diskStuck says why nothing more can be written.
func (s *diskState) diskStuck() error {
	if s.broken != nil {
		return s.broken
	}
	return s.writeErr
}

// diskErr says why nothing more should be appended.
func (s *diskState) diskErr() error {
	if err := s.diskStuck(); err != nil {
		return err
	}
	return s.spareErr
}

// disk copies the backlog to one generation of the log on disk.
type disk struct {
	log *disklog.Log
	// These wake the goroutines that write, sync and prepare.
	wake, stale, needy signal
	cancel             context.CancelFunc
	running            sync.WaitGroup

	life   sync.RWMutex // held for reading by whoever uses log
	closed bool

	writing sync.Mutex
	cursor  *backlog.Cursor

	// Under n.mu. The log has been at seenAt, with commits waiting for it, since
	// seenSince; hung is set once that is too long.
	seenAt    int64
	seenSince time.Time
	hung      bool
}

func (n *Node) currentDisk() *disk {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.disk
}

// startDisk makes commits wait for log, which ends at cursor. It needs storing.
func (n *Node) startDisk(log *disklog.Log, cursor *backlog.Cursor) {
	d := &disk{log: log, cursor: cursor, seenSince: time.Now(), wake: newSignal(), stale: newSignal(), needy: newSignal()}
	var ctx context.Context
	ctx, d.cancel = context.WithCancel(context.Background())
	n.changeDisk(func() {
		n.disk, n.logging, n.written, n.synced = d, true, log.End(), log.Synced()
		n.broken, n.writeErr, n.spareErr = nil, nil, nil
	})
	on := func(s signal, work func()) {
		d.running.Go(func() {
			for ctx.Err() == nil {
				select {
				case <-s:
					work()
				case <-ctx.Done():
				}
			}
		})
	}
	// Errors become the node's state.
	on(d.wake, func() {
		// Connections that are ready to run go first, and so share the write.
		runtime.Gosched()
		_ = n.writeOut(d, n.syncEach.Load())
	})
	on(d.stale, func() { _ = n.writeOut(d, true) })
	on(d.needy, func() { n.prepare(d) })
	d.needy.raise()
	n.locked(n.reconsider)
}

// closeDisk stops writing, without a sync. It needs storing.
func (n *Node) closeDisk() {
	var d *disk
	n.locked(func() {
		d, n.disk = n.disk, nil
		n.reconsider()
	})
	if d == nil {
		return
	}
	d.cancel()
	d.running.Wait()
	d.life.Lock()
	defer d.life.Unlock()
	d.closed = true
	d.cursor.Close()
	d.log.Close()
}

// writeOut writes all that the backlog holds, and syncs it if asked.
func (n *Node) writeOut(d *disk, sync bool) error {
	d.life.RLock()
	defer d.life.RUnlock()
	if d.closed {
		return errNoLog
	}
	d.writing.Lock()
	err := d.copy(n.backlog.End())
	d.writing.Unlock()
	if err == nil && sync {
		if err := d.log.Sync(); err != nil {
			n.breakLog(err)
			return err
		}
	}

	n.mu.Lock()
	if n.disk != d {
		n.mu.Unlock()
		return errNoLog
	}
	if n.broken == nil {
		n.written, n.synced = d.log.End(), d.log.Synced()
	}
	changed, broken := (err == nil) != (n.writeErr == nil), n.broken
	if n.spareErr == nil && d.log.NeedsSpare() {
		d.needy.raise()
	}
	n.advance()
	n.mu.Unlock()
	if changed {
		n.changeDisk(func() { n.writeErr = err })
	}
	if err != nil {
		return err
	}
	return broken
}

func (d *disk) copy(end int64) error {
	for data := d.cursor.Peek(end); len(data) > 0; data = d.cursor.Peek(end) {
		written, err := d.log.Append(data)
		d.cursor.Skip(written)
		if err != nil {
			return err
		}
	}
	return nil
}

func (n *Node) prepare(d *disk) {
	var err error
	if d.log.NeedsSpare() {
		err = d.log.Prepare(n.syncEach.Load())
	}
	var changed bool
	n.locked(func() { changed = (err == nil) != (n.spareErr == nil) })
	if changed {
		n.changeDisk(func() { n.spareErr = err })
	}
}

// changeDisk changes the disk's errors, and tells everyone.
func (n *Node) changeDisk(change func()) {
	n.mu.Lock()
	before := n.diskErr()
	change()
	after := n.diskErr()
	n.mu.Unlock()
	n.refreshRole()
	n.locked(n.advance)
	if (before == nil) == (after == nil) {
		return
	}
	if after != nil {
		n.logger.Error("cannot write the log; refusing writes until that clears", zap.Error(after))
	} else {
		n.logger.Info("the log can be written again")
	}
	n.changed.raise()
	n.kick.raise()
}

// breakLog gives up on the log's files, until a snapshot has replaced them.
func (n *Node) breakLog(err error) {
	n.changeDisk(func() {
		if n.logging {
			n.broken = err
		}
	})
}

// Sync implements Control.
func (n *Node) Sync() error { return n.writeNow(true) }

// writeNow writes the log out on the caller's goroutine, if there is one.
func (n *Node) writeNow(sync bool) error {
	n.mu.Lock()
	d, broken := n.disk, n.broken
	n.mu.Unlock()
	if d == nil || broken != nil {
		return broken
	}
	return n.writeOut(d, sync)
}

// cutLog moves the log's end back to offset, in memory and on disk.
func (n *Node) cutLog(offset int64) {
	n.storing.Lock()
	defer n.storing.Unlock()
	if offset == n.backlog.End() {
		return
	}
	d := n.currentDisk()
	var err error
	if d != nil {
		d.life.Lock()
		defer d.life.Unlock()
		err = d.log.Rewind(offset)
	}
	n.backlog.Truncate(offset)
	n.locked(func() {
		n.written, n.synced, n.committed = min(n.written, offset), min(n.synced, offset), min(n.committed, offset)
	})
	if err != nil {
		n.breakLog(err)
	}
}
