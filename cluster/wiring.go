package cluster

import (
	"context"
	"errors"
	"net"
	"time"

	"go.uber.org/zap"

	"github.com/shoal/shoal/cluster/bus"
	"github.com/shoal/shoal/cluster/failover"
	"github.com/shoal/shoal/cluster/topology"
	"github.com/shoal/shoal/replication"
)

var errNoReplicas = reply("NOREPLICAS Not enough good replicas to write.")

// adopt takes a topology from Raft.
func (c *Cluster) adopt(t *topology.Topology) {
	if old := c.seen.Load(); !old.member || old.Topology != t {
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
		ID: string(term.Primary), Epoch: term.Epoch, Host: term.Address.Host, Port: term.Address.ClientPort(),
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

// handler is the node as the bus sees it.
type handler struct{ *Cluster }

func (h handler) Message(from topology.NodeID, channel bus.Channel, payload []byte) {
	switch channel {
	case bus.GossipPackets:
		h.gossip.Packet(payload)
	case bus.RaftMessages:
		if raft := h.raft.Load(); raft != nil {
			raft.Receive(from, payload)
		}
	case bus.CatalogMessages:
		h.opts.Catalog.Receive(from, payload)
	case bus.FailoverMessages:
		if message, err := failover.DecodeMessage(payload); err == nil {
			h.driver.Do(func(m *failover.Machine) { m.Receive(from, message) })
		}
	}
}

func (h handler) Stream(from topology.NodeID, purpose bus.Purpose, conn net.Conn) {
	if purpose == bus.GossipStream {
		h.gossip.Stream(conn)
		return
	}
	defer conn.Close()
	if purpose == bus.QueryStream {
		h.serveQueries(conn)
		return
	}
	if purpose == bus.StatusStream {
		if h.opts.ServeStatus != nil {
			h.opts.ServeStatus(conn)
		}
		return
	}
	if purpose == bus.MigrationStream {
		h.receive(from, conn)
		return
	}
	if purpose == bus.RelayStream {
		if h.opts.Relay != nil {
			h.opts.Relay.Listen(from, conn, h.opts.Subscribers.Sink())
		}
		return
	}
	// A replica may learn of a change a moment before its primary does. Holding
	// the link spares it a wait before the next attempt.
	var replica topology.Node
	h.heldLinks.Store(from, conn)
	leading := h.await(h.ctx, time.Second, func(s *snapshot) bool {
		replica = s.Nodes[from]
		return s.state.Leading && replica.Shard == s.Nodes[h.id].Shard
	})
	if latest := h.heldLinks.CompareAndDelete(from, conn); leading && latest {
		h.opts.Replication.ServeReplica(conn, replication.Peer{ID: string(from), Host: replica.Host, Port: replica.ClientPort()})
	}
}

func (h handler) Reachable(id topology.NodeID, reachable bool) {
	h.gossip.Reachable(id, reachable)
	if reachable {
		if h.opts.Relay != nil {
			h.opts.Relay.Reachable(id)
		}
		return
	}
	if raft := h.raft.Load(); raft != nil {
		raft.Gone(id)
	}
	h.driver.Do(func(m *failover.Machine) { m.Gone(id) })
}

func (h handler) Moved() {
	h.logger.Info("Learned this node's address", zap.String("host", h.bus.Host()))
	h.gossip.Announce()
	h.notify()
}

// reply is an error whose text is a whole Redis error line.
type reply string

func (r reply) Error() string { return string(r) }

// asReply gives an error its Redis prefix.
func asReply(err error) error {
	var whole reply
	if err == nil || errors.As(err, &whole) {
		return err
	}
	return reply("ERR " + printable(err.Error()))
}

// printable keeps text on one line.
func printable(text string) string {
	line := []byte(text)
	for i, b := range line {
		if b == '\r' || b == '\n' {
			line[i] = ' '
		}
	}
	return string(line)
}
