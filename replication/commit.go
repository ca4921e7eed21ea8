package replication

import (
	"context"
	"errors"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shoal/shoal/internal/bootclock"
	"github.com/shoal/shoal/replication/link"
)

const (
	noLimit = math.MaxInt64
	forever = time.Duration(math.MaxInt64)
)

var (
	errTermEnded = errors.New("the node's role changed before the reply was safe")
	errLinkDown  = errors.New("the link to the primary broke before the reply was safe")
)

type commitState struct {
	term      *term
	rule      Rule
	committed int64
	// unchecked is set while a primary's entries commit as they are appended,
	// and committed is left behind.
	unchecked bool
	// unlogged is set while writes may bypass the log.
	unlogged bool
	paused   bool
	watchers []*watcher
}

// term is the shard.Journal of one spell of leading or following.
type term struct {
	n       *Node
	leading bool
	// Replies leave up to the offset gate, until the bootclock time lease.
	gate, lease atomic.Int64

	// Under n.mu.
	leased, ended bool
	waiters       []*waiter
}

type waiter struct {
	offset int64
	since  time.Duration
	done   chan error
}

var waiterPool = sync.Pool{New: func() any { return &waiter{done: make(chan error, 1)} }}

func (n *Node) newTerm(leading bool) *term {
	t := &term{n: n, leading: leading}
	t.gate.Store(n.committed)
	if !leading || !n.opts.Cluster {
		t.leased = true
		t.lease.Store(int64(forever))
	}
	return t
}

func (t *term) Append(db int, entry []byte) int64 { return t.n.backlog.Append(db, entry) }

func (t *term) End() int64 {
	if t.leading {
		return t.n.backlog.End()
	}
	return t.n.visible.Load()
}

func (t *term) Flush() {
	if t.leading {
		t.n.flush()
	}
}

func (n *Node) flush() {
	if end := n.backlog.End(); end != n.flushed.Load() {
		n.flushed.Store(end)
		for _, reader := range *n.readers.Load() {
			reader.raise()
		}
	}
}

func (t *term) Await(offset int64) error {
	t.Flush()
	// Zero stands for a lease that has already been seen to be valid.
	var since time.Duration
	if lease := time.Duration(t.lease.Load()); lease != forever {
		if since = bootclock.Now(); since < lease {
			since = 0
		}
	}
	if since == 0 && offset <= t.gate.Load() {
		return nil
	}

	n, w := t.n, waiterPool.Get().(*waiter)
	defer waiterPool.Put(w)
	w.offset, w.since = offset, since
	n.mu.Lock()
	if !t.ended {
		// A full sync may have moved the log back under a key's last write.
		w.offset = min(offset, t.End())
	}
	if !t.settle(w) {
		t.waiters = append(t.waiters, w)
		if offset-n.backlog.Oldest() > n.settings.BacklogLimitBytes {
			n.kick.raise()
		}
	}
	n.mu.Unlock()
	return <-w.done
}

// settle answers w if its outcome is known.
func (t *term) settle(w *waiter) bool {
	n, passed := t.n, w.offset <= t.gate.Load()
	switch {
	case passed && (w.since == 0 || w.since < time.Duration(t.lease.Load())):
		w.done <- nil
	case t.ended:
		w.done <- errTermEnded
	case passed:
		return false
	case t.leading && n.diskStuck() != nil:
		w.done <- n.diskStuck()
	case !t.leading && !n.streaming():
		w.done <- errLinkDown
	default:
		return false
	}
	return true
}

// commitPoint needs mu.
func (n *Node) commitPoint() int64 {
	if n.unchecked {
		return n.backlog.End()
	}
	return n.committed
}

// ruled returns how far the rule lets a primary commit.
func (n *Node) ruled() int64 {
	point := int64(noLimit)
	if n.logging {
		point = n.written
		if n.syncEach.Load() {
			point = n.synced
		}
	}
	for _, id := range n.rule.Replicas {
		written := int64(link.None)
		if f := n.feedOf(id); f != nil {
			written = f.ack.Written
		}
		point = min(point, written)
	}
	return point
}

// check ends the unchecked state. The gate closes first, so that every reply
// which got through is for an entry that is counted as committed.
func (n *Node) check() {
	if n.unchecked {
		n.term.gate.Store(n.committed)
		n.committed, n.unchecked = n.backlog.End(), false
	}
}

// advance moves the commit point, and lets go of whoever waited for that. It
// needs mu, and follows every change to what it reads.
func (n *Node) advance() {
	t := n.term
	gate := n.committed
	if t.leading {
		if gate = n.ruled(); gate == noLimit {
			n.unchecked = true
		} else {
			n.check()
			n.commit(gate)
			gate = n.committed
		}
		if oldest := n.backlog.Oldest(); oldest != noLimit {
			gate = min(gate, oldest+min(n.settings.BacklogLimitBytes, noLimit-oldest))
		}
	}
	t.gate.Store(gate)
	t.waiters = slices.DeleteFunc(t.waiters, t.settle)
	n.watchers = slices.DeleteFunc(n.watchers, (*watcher).notice)
}

func (n *Node) commit(offset int64) {
	if offset > n.committed {
		n.committed = offset
		for _, f := range n.feeds {
			f.noteCommit()
		}
	}
}

// reconsider follows a change of settings, rule, disk or feeds. It needs mu.
func (n *Node) reconsider() {
	fsync := n.settings.AppendFsync
	n.syncEach.Store(fsync == FsyncAlways || fsync == FsyncAuto && n.term.leading && n.rule.Sync)
	var readers []signal
	if n.disk != nil {
		readers = append(readers, n.disk.wake)
		n.disk.wake.raise()
	}
	for _, f := range n.feeds {
		readers = append(readers, f.wake)
	}
	n.readers.Store(&readers)
	if n.linked {
		n.backlog.SetHistory(n.settings.BacklogBytes)
	}
	n.advance()
}

// beginTerm ends the current term, failing the replies that wait on it. It needs mu.
func (n *Node) beginTerm(leading bool, rule Rule) {
	n.check()
	old := n.term
	old.ended = true
	old.gate.Store(n.committed)
	if old.leading && n.opts.Cluster {
		old.lease.Store(0)
	}
	old.waiters = slices.DeleteFunc(old.waiters, old.settle)
	n.term, n.rule, n.paused = n.newTerm(leading), rule, false
	n.flushed.Store(link.None)
	n.reconsider()
}

// watcher waits for a condition that only advance can make true.
type watcher struct {
	holds func() bool
	done  chan struct{}
}

func (w *watcher) notice() bool {
	holds := w.holds()
	if holds {
		close(w.done)
	}
	return holds
}

// until waits for holds, which runs under mu.
func (n *Node) until(ctx context.Context, holds func() bool) error {
	w := &watcher{holds, make(chan struct{})}
	n.mu.Lock()
	if w.notice() {
		n.mu.Unlock()
		return nil
	}
	n.watchers = append(n.watchers, w)
	n.mu.Unlock()
	var err error
	select {
	case <-w.done:
		return nil
	case <-ctx.Done():
		err = ctx.Err()
	case <-n.ctx.Done():
		err = errClosed
	}
	n.locked(func() { n.watchers = slices.DeleteFunc(n.watchers, func(other *watcher) bool { return other == w }) })
	return err
}

// untilCommitted waits for offset to commit in the current term.
func (n *Node) untilCommitted(ctx context.Context, t *term, offset int64) error {
	t.Flush()
	var failed error
	err := n.until(ctx, func() bool {
		if t.ended && offset > t.gate.Load() {
			failed = errTermEnded
		}
		return t.ended || offset <= n.commitPoint()
	})
	if err != nil {
		return err
	}
	return failed
}
