package replication

import (
	"errors"
	"slices"
	"time"

	"github.com/shoal/shoal/replication/link"
)

const (
	calmTick = time.Second
	// alertTick is used while the disk fails or the backlog is full.
	alertTick = 100 * time.Millisecond
	// stallLimit is how long a replica that reads nothing may hold writers back.
	// It runs while the backlog is still filling, so they seldom wait at all.
	stallLimit = 2 * time.Second
	// hangLimit is how long a disk may hold commits back without any progress.
	// It is far above what a busy one needs for a sync.
	hangLimit = 5 * time.Second
)

var (
	errSilent  = errors.New("silent for longer than repl-timeout")
	errStalled = errors.New("stalled while the backlog was full")
)

// supervise does everything that depends on time alone.
func (n *Node) supervise() {
	timer := time.NewTimer(0)
	defer timer.Stop()
	var lastSync time.Time
	for {
		select {
		case <-timer.C:
		case <-n.kick:
		case <-n.ctx.Done():
			return
		}
		now, next := time.Now(), calmTick
		n.mu.Lock()
		syncDue := now.Sub(lastSync) >= calmTick
		if syncDue {
			lastSync = now
		}
		n.tendDisk(syncDue)
		n.watchDisk(now)
		if full := n.tendLinks(now); full || n.diskErr() != nil {
			next = alertTick
		}
		saveDue := n.saveDueAfter(now)
		n.mu.Unlock()
		timer.Reset(min(next, time.Until(lastSync.Add(calmTick))))

		// These wait for lanes, and a stalled replica must be dropped meanwhile.
		if n.tending.CompareAndSwap(false, true) {
			n.tasks.Go(func() {
				defer n.tending.Store(false)
				n.refreshRole()
				n.saveIfChanged(saveDue)
			})
		}
	}
}

func (n *Node) tendDisk(syncDue bool) {
	if n.broken != nil && !n.repairing && n.loaded && time.Now().After(n.repairAt) {
		n.repairing = n.spawn(n.repairLog)
	}
	d := n.disk
	if d == nil || n.broken != nil {
		return
	}
	// What a replica failed to write may since have been cut off.
	if n.written < n.backlog.End() || n.writeErr != nil {
		d.wake.raise()
	}
	if n.spareErr != nil {
		d.needy.raise()
	}
	if syncDue && n.synced < n.written && (n.settings.AppendFsync != FsyncNo || d.log.UnsyncedSegments() > 0) {
		d.stale.raise()
	}
	s, grown := &n.settings, n.written-n.baseOffset
	due := grown >= max(1, s.RewriteMinBytes, n.baseBytes/100*int64(s.RewritePercent))
	// It may be the log itself that has filled the disk.
	wouldFree := n.spareErr != nil && grown > 2*n.baseBytes
	if s.RewritePercent > 0 && (due || wouldFree) && n.rewrites.ready() {
		n.rewriteInBackground()
	}
}

// watchDisk notices a disk that hangs rather than fails. Heartbeats do not
// depend on it, so nothing else would move the shard to a replica.
func (n *Node) watchDisk(now time.Time) {
	d := n.disk
	if d == nil {
		return
	}
	stored := d.log.End()
	if n.syncEach.Load() {
		stored = d.log.Synced()
	}
	place := int64(link.None)
	if stored < n.backlog.End() {
		place = d.log.End() + stored // moves with a write or a sync
	}
	if place != d.seenAt || place == link.None {
		d.seenAt, d.seenSince = place, now
	}
	if hung := now.Sub(d.seenSince) >= hangLimit; hung != d.hung {
		d.hung = hung
		n.changed.raise()
	}
}

// tendLinks drops dead links, and reports whether the backlog is full.
func (n *Node) tendLinks(now time.Time) bool {
	if up := n.upstream; up != nil && up.hangUp != nil && n.loaded && now.Sub(up.heard) > n.settings.Timeout {
		up.hangUp(errSilent)
	}
	end, limit := n.backlog.End(), n.settings.BacklogLimitBytes
	for _, f := range n.feeds {
		if now.Sub(f.heard) > n.settings.Timeout {
			f.hangUp(errSilent)
		}
		place := int64(link.None)
		if f.cursor != nil && f.cursor.Offset() < end {
			place = f.cursor.Offset()
		}
		if place != f.seenAt || place == link.None {
			f.seenAt, f.seenSince = place, now
		}
		// The cluster decides about a replica that commits wait for.
		if end-place > limit && now.Sub(f.seenSince) >= stallLimit && !slices.Contains(n.rule.Replicas, f.ID) {
			f.hangUp(errStalled)
		}
	}
	return end-n.backlog.Oldest() > limit
}

// saveDueAfter returns how many changes call for a save now, or noLimit.
func (n *Node) saveDueAfter(now time.Time) int64 {
	changes := int64(noLimit)
	if !n.loaded || !n.saves.ready() {
		return changes
	}
	if n.retired && !n.logging && !n.enabling || n.saveErr != nil && len(n.settings.Save) > 0 {
		return 0
	}
	for _, point := range n.settings.Save {
		if now.Sub(n.lastSave) >= point.After {
			changes = min(changes, max(1, point.Changes))
		}
	}
	return changes
}

func (n *Node) saveIfChanged(enough int64) {
	if enough == noLimit {
		return
	}
	changes := n.keys.Changes()
	n.mu.Lock()
	defer n.mu.Unlock()
	if changes-n.savedChanges >= enough {
		n.saveInBackground()
	}
}
