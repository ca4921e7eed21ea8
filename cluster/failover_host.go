package cluster

import (
	"context"
	"net"

	"github.com/shoal/shoal/cluster/bus"
	"github.com/shoal/shoal/cluster/failover"
	"github.com/shoal/shoal/cluster/topology"
	"github.com/shoal/shoal/replication"
)

var errNoReplicas = reply("NOREPLICAS Not enough good replicas to write.")

// adopt takes a topology from Raft.
func (c *Cluster) adopt(t *topology.Topology) {
	if old := c.seen.Load(); !old.member || old.Topology != t {
		c.bus.SetKey(t.Key)
		c.bus.SetCluster(t.Cluster, t.Formers()...)
		for id, node := range t.Nodes {
			if !old.member || old.Nodes[id].Address != node.Address {
				c.bus.Suggest(id, node.Bus())
			}
		}
		c.logChanges(old, t)
		c.noteChanges(old, t)
		c.relayTo(t)
	}
	c.publish(func(s *snapshot) {
		s.Topology, s.member = t, true
		if own, listed := t.ShardOf(c.id); listed {
			s.replica = own.Primary != c.id
		}
	})
	c.refreshView()
	c.opts.Catalog.Adopt(group{c}, t)
}

// refreshView tells the failover machine of the latest topology.
func (c *Cluster) refreshView() {
	c.viewing.Lock()
	defer c.viewing.Unlock()
	s := c.seen.Load()
	if !s.member {
		return
	}
	shard, _ := s.ShardOf(c.id)
	view := failover.View{Shard: shard, Members: s.Members(shard.ID), PrimaryAddress: s.Nodes[shard.Primary].Address}
	if s.HoldsData(shard.ID) && !c.stopped(s) {
		if view.Slots = s.DutiesOf(shard.ID); view.Slots.Equal(c.view.Slots) {
			view.Slots = c.view.Slots
		}
	}
	c.view = view
	c.driver.SetView(view)
}

// host is the node as the failover driver sees it.
type host struct{ *Cluster }

func (h host) Send(to topology.NodeID, message failover.Message) {
	h.bus.Send(to, bus.FailoverMessages, message.Encode())
}

func (h host) Propose(command topology.Command) {
	if raft := h.raft.Load(); raft != nil {
		raft.Propose(command)
	}
}

func (h host) Quorum() bool {
	raft := h.raft.Load()
	return raft != nil && raft.Quorum()
}

func (h host) Source(term failover.Term) replication.Source {
	return replication.Source{
		Epoch: term.Epoch, Host: term.Address.Host, Port: term.Address.ClientPort(),
		Dial: func(ctx context.Context) (net.Conn, error) {
			return h.bus.Open(ctx, term.Primary, bus.ReplicationStream)
		},
	}
}

func (h host) Admit(gate failover.Gate) {
	keyspace, old := h.opts.Keyspace, h.admitted
	h.admitted = gate
	if gate.TooFewReplicas && !old.TooFewReplicas {
		keyspace.SetWriteRefusal(errNoReplicas)
	} else if !gate.TooFewReplicas && old.TooFewReplicas {
		keyspace.SetWriteRefusal(nil)
	}
	if gate.Slots == nil && old.Slots != nil {
		keyspace.SetSlots(nil)
	} else if gate.Slots != old.Slots {
		keyspace.SetSlots(slotDuties(gate.Slots))
	}
}

func (h host) Publish(state failover.State) {
	if old := h.publish(func(s *snapshot) { s.state = state }); old.state.Phase != state.Phase || old.state.Heir != state.Heir {
		h.logPhase(old, state)
		h.notePhase(old, state.Phase)
	}
}
