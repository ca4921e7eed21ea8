package failover

import (
	"slices"
	"time"

	"github.com/shoal/shoal/cluster/topology"
	"github.com/shoal/shoal/replication"
)

// primary is the state of one term as primary.
type primary struct {
	followers map[topology.NodeID]*follower
	nextBeat  time.Duration
	// failed is set while the log refuses to lead. The node then sends no
	// heartbeats, so that another takes over.
	failed bool
	// inherited is the end of the log when the term began, or -1 until then.
	inherited int64
	// serving is set for good once earlier primaries are fenced off and the
	// inherited log has committed.
	serving bool
	// open follows serving by a step, once tooFew has been worked out anew.
	open bool
	// required and lease are what replication was last told.
	required replication.Rule
	lease    time.Duration
	// leaseFloor voids grants for heartbeats sent before it.
	leaseFloor time.Duration

	membership
	// tooFew is set while min-replicas-to-write is not met, and tookWrites
	// once it has been.
	tooFew, tookWrites bool

	handover     *handover
	nextHandover time.Duration
}

// follower is a primary's view of one replica.
type follower struct {
	leaseUntil time.Duration
	// grantedAt and progressAt are when it last answered and last kept up.
	grantedAt, progressAt time.Duration
	link                  replication.ReplicaStatus
	// target is an end that the log had at targetAt, for it to reach.
	target   int64
	targetAt time.Duration
	stage    stage
}

// newPrimary gives each replica a full timeout to answer, except the former
// primary, which may have used its up already.
func (m *Machine) newPrimary(former topology.NodeID) *primary {
	p := &primary{followers: map[topology.NodeID]*follower{}, inherited: -1, leaseFloor: m.Now}
	p.version, p.tooFew = m.view.Shard.Version, m.settings.MinReplicas > 0
	if old := m.peers[former]; old != nil {
		p.followers[former] = &follower{grantedAt: old.heardAt, progressAt: m.Now}
	}
	return p
}

func (m *Machine) follower(id topology.NodeID) *follower {
	f := m.primary.followers[id]
	if f == nil {
		f = &follower{grantedAt: m.Now, progressAt: m.Now}
		m.primary.followers[id] = f
	}
	return f
}

func (m *Machine) stepPrimary() {
	p := m.primary
	// As a replica, the node may have followed a later epoch than it knew of.
	if !m.leads() && m.task.Kind != Lead && m.Log.Position.Epoch >= m.view.Shard.Epoch && m.keeps(restartNeedsTakeover) {
		m.resign()
		return
	}
	if m.leads() {
		if p.inherited < 0 {
			p.inherited = m.Log.Position.Offset
			for _, f := range p.followers {
				f.progressAt = m.Now
			}
			m.hurry()
		}
		m.observeLinks()
		if !m.stepMembership() || m.cutOff() {
			m.resign()
			return
		}
		m.stepHandover()
		m.stepLease()
	}
	if m.Now >= p.nextBeat && !p.failed {
		p.nextBeat = m.Now + m.settings.beatInterval()
		for _, id := range m.view.Members {
			if id != m.self {
				m.sendBeat(id)
			}
		}
	}
	m.wakeBy(p.nextBeat)
}

func (m *Machine) sendBeat(to topology.NodeID) {
	beat := Header{Kind: Beat, Lease: m.settings.lease(), Counted: m.view.Shard.Lists(to) && !slices.Contains(m.primary.doomed, to)}
	if h := m.primary.handover; h != nil && h.yielded {
		beat.Lease, beat.Handover = 0, to == h.to
	}
	m.send(to, beat)
}

func (m *Machine) handleGrant(from topology.NodeID, grant Header) {
	if grant.EchoBoot != m.boot || grant.Epoch != m.view.Shard.Epoch || grant.Echo < m.primary.leaseFloor {
		return
	}
	f, start := m.follower(from), grant.Echo
	if !m.keeps(leaseFromSending) {
		start = m.Now
	}
	f.grantedAt, f.leaseUntil = m.Now, max(f.leaseUntil, start+grant.Lease)
}

// observeLinks notes which replicas are keeping up with the log.
func (m *Machine) observeLinks() {
	for id := range m.primary.followers {
		if m.peers[id] == nil {
			delete(m.primary.followers, id)
		}
	}
	for _, id := range m.view.Members {
		if id == m.self {
			continue
		}
		f, link := m.follower(id), replication.ReplicaStatus{}
		for _, candidate := range m.Log.Replicas {
			if candidate.ID == string(id) && candidate.Streaming {
				link = candidate
			}
		}
		moved := link.Written != f.link.Written || link.Received != f.link.Received
		if link.Streaming && (moved || link.Written >= m.Log.Position.Offset) {
			f.progressAt = m.Now
		}
		if link.Streaming && !f.link.Streaming {
			m.hurry()
		}
		f.link = link
	}
}

// allWrote reports whether every replica that commits wait for has the log up
// to offset.
func (m *Machine) allWrote(offset int64) bool {
	return !slices.ContainsFunc(m.awaited(), func(id topology.NodeID) bool {
		f := m.primary.followers[id]
		return f == nil || !f.link.Streaming || f.link.Written < offset
	})
}

// cutOff reports whether the primary can neither reach a replica that it waits
// for nor have it removed. Its clients are better sent away than left waiting.
func (m *Machine) cutOff() bool {
	// In a handover the news is expected, and Raft is only a moment behind it.
	if h := m.primary.handover; m.superseded() && (h == nil || m.Now > h.began+2*m.settings.beatInterval()) {
		return true
	}
	return !m.Quorum && slices.ContainsFunc(m.awaited(), func(id topology.NodeID) bool {
		f := m.primary.followers[id]
		return f != nil && m.expired(f.grantedAt+m.settings.Timeout/2)
	})
}

// superseded reports whether a peer knows of a takeover that this node has yet
// to learn of through Raft.
func (m *Machine) superseded() bool {
	for _, p := range m.peers {
		if p.last.Epoch > m.view.Shard.Epoch {
			return true
		}
	}
	return false
}

func (m *Machine) stepLease() {
	p := m.primary
	until, latest := forever, time.Duration(0)
	for _, id := range m.awaited() {
		if !m.keeps(leaseFromPending) && !m.view.Shard.Lists(id) {
			continue
		}
		granted := time.Duration(0)
		if f := p.followers[id]; f != nil {
			granted = f.leaseUntil
		}
		until, latest = min(until, granted), max(latest, granted)
	}
	if !m.keeps(holdEveryLease) {
		until = max(until, latest)
	}
	if !p.serving {
		m.wakeBy(m.grantedUntil)
		fenced := m.Now >= m.grantedUntil || !m.keeps(waitOutLease)
		committed := m.allWrote(p.inherited) || !m.keeps(commitInheritedTail)
		if p.serving = fenced && committed && until > m.Now && !m.Log.Short; !p.serving {
			return
		}
		// Step again at once, since serving changes what the set should be.
		p.nextBeat, m.hurryUntil, m.wakeAt = m.Now, 0, m.Now
	}
	if p.handover != nil && p.handover.yielded && m.keeps(dropLeasesToYield) {
		until = 0
	}
	m.setLease(until)
}

func (m *Machine) setLease(until time.Duration) {
	if m.leads() && until != m.primary.lease {
		m.primary.lease = until
		m.out.SetLease(until)
	}
}
