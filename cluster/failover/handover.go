package failover

import (
	"time"

	"github.com/shoal/shoal/cluster/topology"
)

// replyGrace lets the replies to the last writes out before the lease goes.
const replyGrace = 5 * time.Millisecond

// handover is a primary's attempt to pass its shard on: it stops commands,
// lets the log drain, gives up its leases and tells the successor so. The
// successor then takes over as usual, but has no lease to wait out. Calling it
// off needs no agreement, since the primary must win new leases to answer.
type handover struct {
	to      topology.NodeID
	began   time.Duration
	drained time.Duration
	yielded bool
}

// fit reports whether a replica could take over now.
func (m *Machine) fit(id topology.NodeID) bool {
	peer := m.peers[id]
	return peer != nil && m.view.Shard.Lists(id) && m.healthy(id) && m.primary.followers[id].link.Streaming &&
		!peer.last.Short && !peer.last.Leaving
}

// successor picks the replica to hand over to, or "" if there is no call to.
func (m *Machine) successor() topology.NodeID {
	var best topology.NodeID
	for _, id := range m.view.Members {
		if !m.fit(id) {
			continue
		}
		if last := m.peers[id].last; last.Handover && last.Kind != Beat && last.Epoch == m.view.Shard.Epoch {
			return id
		}
		if best == "" && (m.leaving || m.Log.DiskErr != nil) {
			best = id
		}
	}
	return best
}

func (m *Machine) stepHandover() {
	p := m.primary
	if p.handover == nil {
		if !p.serving || m.Now < p.nextHandover {
			return
		}
		to := m.successor()
		// Only the successor needs Raft. A disk that has failed stops this node's.
		if to == "" || !m.Quorum && !m.peers[to].last.Quorum {
			return
		}
		p.handover = &handover{to: to, began: m.Now}
	}
	h := p.handover
	if !m.paused {
		// The lanes are busy, and so is every client.
		h.began = m.Now
		return
	}
	if !m.fit(h.to) || m.expired(h.began+m.settings.Timeout) {
		p.handover, p.nextHandover, p.nextBeat = nil, m.Now+m.settings.Timeout, m.Now
		return
	}
	if h.yielded {
		return
	}
	m.hurry()
	// A log that cannot be written may never drain. What it holds back was
	// never acknowledged.
	stuck := m.Log.DiskErr != nil && m.Now > h.began+m.settings.beatInterval()
	if h.drained == 0 && (m.allWrote(m.Log.Position.Offset) || stuck) {
		h.drained = m.Now
	}
	if h.drained == 0 || m.Now < h.drained+replyGrace {
		return
	}
	h.yielded, p.nextBeat = true, m.Now
	if m.keeps(dropLeasesToYield) {
		m.setLease(0)
		p.leaseFloor = m.Now + 1
		for _, f := range p.followers {
			f.leaseUntil = 0
		}
	}
}
