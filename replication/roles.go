package replication

import (
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/shoal/shoal/replication/disklog"
	"github.com/shoal/shoal/replication/lineage"
)

// Status implements Control.
func (n *Node) Status() Status {
	n.mu.Lock()
	defer n.mu.Unlock()
	s := Status{
		Leading:   n.term.leading,
		Position:  n.position(),
		Committed: n.commitPoint(),
		Logging:   n.logging,
		Short:     n.short,
		DiskErr:   n.diskErr(),
		Streaming: n.streaming(),
	}
	if s.DiskErr == nil && n.disk != nil && n.disk.hung {
		s.DiskErr = errDiskHung
	}
	for _, f := range n.feeds {
		s.Replicas = append(s.Replicas, f.status())
	}
	return s
}

func (n *Node) position() Position {
	if !n.loaded {
		return n.beforeLoad
	}
	end := n.backlog.End()
	return Position{n.line.At(end).Epoch, end}
}

// Changed implements Control.
func (n *Node) Changed() <-chan struct{} { return n.changed }

// Lead implements Control.
func (n *Node) Lead(epoch uint64, rule Rule) error {
	n.turn.Lock()
	defer n.turn.Unlock()
	return n.lead(lineage.Lineage.Begin, epoch, rule)
}

// beginning is a lineage's Begin or Promote.
type beginning func(line lineage.Lineage, epoch uint64, end int64) lineage.Lineage

func (n *Node) lead(begin beginning, epoch uint64, rule Rule) error {
	n.stepDown()
	var line lineage.Lineage
	var loaded bool
	n.locked(func() { line, loaded = n.line, n.loaded && n.ctx.Err() == nil })
	if !loaded {
		return errLoading
	}
	line = begin(line, epoch, n.backlog.End())
	// The span's start must be on disk before the span is.
	err := n.Sync()
	if err == nil {
		err = n.setLineage(line)
	}
	if err != nil && n.opts.Cluster {
		return fmt.Errorf("starting epoch %d: %w", epoch, err)
	}
	if err != nil {
		// It can serve reads. Repairing the log will store the span.
		n.locked(func() { n.line = line })
		n.breakLog(err)
	}
	n.playing.Lock()
	n.leadDB, n.player = n.player.mark.DB, nil
	n.playing.Unlock()
	rule.Replicas = slices.Clone(rule.Replicas)
	n.locked(func() { n.beginTerm(true, rule) })
	n.refreshRole()
	n.locked(func() { n.serving = true })
	n.logger.Info("leading", zap.Uint64("epoch", epoch), zap.Int64("offset", line.At(noLimit).Start))
	return nil
}

// setLineage durably says whose log this is, before any byte arrives that only
// the new lineage describes.
func (n *Node) setLineage(line lineage.Lineage) error {
	n.storing.Lock()
	defer n.storing.Unlock()
	var needed bool
	n.locked(func() { needed = n.logging && !n.line.Equal(line) })
	if needed {
		if err := n.store.Update(func(m *disklog.Manifest) { m.Lineage = line }); err != nil {
			return err
		}
	}
	n.locked(func() { n.line = line })
	return nil
}

// stepDown ends any role. Afterwards the keyspace holds the whole log, and
// neither changes. It needs turn.
func (n *Node) stepDown() {
	var up *upstream
	var leading bool
	n.locked(func() { up, leading = n.upstream, n.term.leading })
	if up != nil {
		up.cancel()
		<-up.done
	}
	if leading && !n.opts.Cluster {
		// Nobody has deposed a standalone primary, so its last writes can finish.
		n.Pause(true)
		_ = n.Sync() // if not, they fail below
	}
	n.locked(func() {
		n.upstream, n.serving = nil, false
		n.beginTerm(false, Rule{})
	})
	n.refreshRole()
	n.dropFeeds()
	if leading {
		n.playing.Lock()
		n.setPlayer(n.mark())
		n.playing.Unlock()
		n.flush()
		n.refreshRole() // now that the log's end is final
	}
}

// Idle implements Control.
func (n *Node) Idle() {
	n.turn.Lock()
	defer n.turn.Unlock()
	n.stepDown()
}

// Disown implements Control.
func (n *Node) Disown() error {
	n.turn.Lock()
	defer n.turn.Unlock()
	line := lineage.New()
	n.locked(func() { line.Spans = n.line.Spans })
	return n.setLineage(line)
}

// Follow implements Control.
func (n *Node) Follow(source Source) {
	n.turn.Lock()
	defer n.turn.Unlock()
	n.follow(&upstream{Source: source})
}

// Require implements Control.
func (n *Node) Require(rule Rule) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.term.leading {
		n.rule = Rule{slices.Clone(rule.Replicas), rule.Sync}
		n.reconsider()
		if n.unlogged && len(rule.Replicas) > 0 {
			n.kick.raise()
		}
	}
}

// SetLease implements Control.
func (n *Node) SetLease(until time.Duration) {
	n.mu.Lock()
	defer n.mu.Unlock()
	t := n.term
	if !t.leading {
		return
	}
	t.lease.Store(int64(until))
	if !t.leased && until > 0 {
		t.leased = true
		n.kick.raise()
	}
	n.advance()
}

// Pause implements Control.
func (n *Node) Pause(paused bool) {
	n.locked(func() { n.paused = paused && n.term.leading })
	n.refreshRole()
	n.flush()
}

// ClearShort implements Control.
func (n *Node) ClearShort() error {
	// What it caught up on must not be lost along with the mark.
	if err := n.Sync(); err != nil {
		return err
	}
	return n.setShort(false)
}

func (n *Node) setShort(short bool) error {
	err := n.store.Update(func(m *disklog.Manifest) { m.Short = short })
	if err == nil || short {
		n.locked(func() { n.short = short })
	}
	return err
}
