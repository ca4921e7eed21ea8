package failover

import (
	"slices"
	"time"

	"github.com/shoal/shoal/cluster/topology"
	"github.com/shoal/shoal/replication"
)

// stage is how far a replica outside the in-sync set is on its way in.
type stage uint8

const (
	// behind: commits do not wait for it.
	behind stage = iota
	// awaited: commits wait for it, but earlier ones may not have.
	awaited
	// fenced: as awaited, and its target covers every earlier commit.
	fenced
	// ready: it holds every committed entry, so it can be proposed.
	ready
)

// membership is what a primary has set in motion at one version of its shard.
// Any of its proposals may commit until the version moves.
type membership struct {
	version uint64
	// pending and doomed list the nodes proposed for adding and for removal.
	pending, doomed []topology.NodeID
	// proposed is the last set proposed, and firstProposed when any first was.
	proposed      []topology.NodeID
	firstProposed time.Duration
	// wantsAlone is set before proposing to be the only member. syncBegun and
	// synced follow the sync of the log that must come between.
	wantsAlone, syncBegun, synced bool
}

// awaited lists the replicas whose acknowledgements and leases are needed.
func (m *Machine) awaited() []topology.NodeID {
	p, shard := m.primary, m.view.Shard
	ids := make([]topology.NodeID, 0, len(m.view.Members))
	for _, id := range shard.InSync {
		if id != m.self && (m.keeps(waitUntilRemoved) || p.proposed == nil || slices.Contains(p.proposed, id)) {
			ids = append(ids, id)
		}
	}
	if !m.keeps(waitBeforeAdding) {
		return ids
	}
	for _, id := range m.view.Members {
		if f := p.followers[id]; !shard.Lists(id) && (f != nil && f.stage != behind || slices.Contains(p.pending, id)) {
			ids = append(ids, id)
		}
	}
	return ids
}

func (m *Machine) rule() replication.Rule {
	p := m.primary
	alone := len(m.view.Shard.InSync) == 1 && (m.keeps(syncUntilAnotherListed) || len(p.pending) == 0)
	rule := replication.Rule{Sync: alone || p.wantsAlone && m.keeps(syncWhileProposingAlone)}
	if m.settings.ReplicaAck {
		for _, id := range m.awaited() {
			rule.Replicas = append(rule.Replicas, string(id))
		}
	}
	return rule
}

// stepMembership moves the in-sync set towards the replicas that keep up. It
// returns false if the term must end first.
func (m *Machine) stepMembership() bool {
	p, shard := m.primary, m.view.Shard
	if p.version != shard.Version {
		p.membership = membership{version: shard.Version}
		for _, f := range p.followers {
			f.stage = behind
		}
	}
	if !m.keeps(timedOutStaysPending) && p.proposed != nil && m.Now > p.firstProposed+m.settings.Timeout {
		p.membership = membership{version: shard.Version}
	}

	wanted, kept := m.wantedSet()
	p.tooFew = m.settings.MinReplicas > 0 && (!p.serving || kept < m.settings.MinReplicas)
	p.open = p.serving
	p.tookWrites = p.tookWrites || !p.tooFew
	p.wantsAlone = p.wantsAlone || len(wanted) == 1 && len(shard.InSync) > 1
	m.require()

	// While a proposal is open, even the present set is worth proposing: that
	// moves the version, and so closes the others.
	if slices.Equal(wanted, shard.InSync) && p.proposed == nil && !p.wantsAlone {
		return true
	}
	if p.tooFew && p.tookWrites && kept < len(shard.InSync)-1 {
		// Writes that are waiting must not commit on too few nodes.
		if !m.gate.TooFewReplicas || m.task.Kind == Admit {
			return true
		}
		if m.Log.Committed < m.Log.Position.Offset {
			return false
		}
	}
	unsynced := len(wanted) == 1 && p.wantsAlone && !p.synced && m.keeps(syncBeforeAlone)
	if !unsynced && m.proposalDue() {
		m.proposeSet(wanted)
	}
	return true
}

// wantedSet returns what the in-sync set should be, and how many of the replicas
// now in it are sure to stay.
func (m *Machine) wantedSet() (wanted []topology.NodeID, kept int) {
	p, shard := m.primary, m.view.Shard
	wanted = make([]topology.NodeID, 0, len(m.view.Members))
	for _, id := range m.view.Members {
		switch {
		case id == m.self:
			wanted = append(wanted, id)
		case !m.healthy(id):
			p.followers[id].stage = behind
		case shard.Lists(id):
			wanted = append(wanted, id)
			if !slices.Contains(p.doomed, id) {
				kept++
			}
		case m.advance(id):
			wanted = append(wanted, id)
		}
	}
	return wanted, kept
}

func (m *Machine) proposeSet(wanted []topology.NodeID) {
	p, shard := m.primary, m.view.Shard
	if p.proposed == nil {
		p.firstProposed = m.Now
	}
	p.proposed = wanted
	for _, id := range wanted {
		if !shard.Lists(id) && !slices.Contains(p.pending, id) {
			p.pending = append(p.pending, id)
		}
	}
	for _, id := range shard.InSync {
		if !slices.Contains(wanted, id) && !slices.Contains(p.doomed, id) {
			p.doomed = append(p.doomed, id)
		}
	}
	m.out.Propose(topology.Command{SetInSync: &topology.SetInSync{Shard: shard.ID, Version: shard.Version, InSync: wanted}})
}

func (m *Machine) require() {
	p, rule := m.primary, m.rule()
	if rule.Sync != p.required.Sync || !slices.Equal(rule.Replicas, p.required.Replicas) {
		p.required = rule
		m.out.Require(rule)
	}
}

// healthy reports whether a replica answers, keeps up and means to stay.
func (m *Machine) healthy(id topology.NodeID) bool {
	peer, f := m.peers[id], m.primary.followers[id]
	// A replica that is leaving stays until clients are served again, and for
	// good if the whole shard is stopping.
	leaving := peer.last.Leaving && m.primary.serving && !m.leaving
	// One whose log goes past this term's start must reload, which takes too long
	// to wait for.
	position := peer.last.Position
	reloads := !f.link.Streaming && position.Epoch < m.view.Shard.Epoch && position.Offset > m.primary.inherited && m.view.Shard.Lists(id)
	return !peer.gone && !leaving && !reloads && !peer.last.DiskFailed && !m.expired(f.grantedAt) && !m.expired(f.progressAt)
}

// advance takes a replica outside the set one stage further if it can, and
// reports whether it is ready.
func (m *Machine) advance(id topology.NodeID) bool {
	f, end := m.primary.followers[id], m.Log.Position.Offset
	if !f.link.Streaming {
		f.stage, f.targetAt = behind, 0
		return false
	}
	reached := f.link.Written >= f.target
	switch f.stage {
	case behind:
		// Waiting for a replica that is far behind would stall every write.
		near := f.link.Written >= end || reached && f.targetAt != 0 && m.Now-f.targetAt <= m.settings.Timeout/2
		if near && f.leaseUntil > m.Now {
			f.stage = awaited
			m.hurry()
		} else if reached || f.targetAt == 0 {
			f.target, f.targetAt = end, m.Now
		}
	case awaited:
		// This step's end was read after the last one's Require.
		f.stage, f.target = fenced, end
	case fenced:
		if reached || !m.keeps(catchUpBeforeAdding) {
			f.stage = ready
		}
	}
	return f.stage == ready
}
