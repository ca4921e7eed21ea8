package cluster

import (
	"net"
	"time"

	"go.uber.org/zap"

	"github.com/shoal/shoal/cluster/bus"
	"github.com/shoal/shoal/cluster/failover"
	"github.com/shoal/shoal/cluster/topology"
	"github.com/shoal/shoal/replication"
)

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
	switch purpose {
	case bus.QueryStream:
		h.serveQueries(conn)
	case bus.StatusStream:
		if h.opts.ServeStatus != nil {
			h.opts.ServeStatus(conn)
		}
	case bus.MigrationStream:
		h.receive(from, conn)
	case bus.RelayStream:
		if h.opts.Relay != nil {
			h.opts.Relay.Listen(from, conn, h.opts.Subscribers.Sink())
		}
	default:
		h.serveReplica(from, conn)
	}
}

func (h handler) serveReplica(from topology.NodeID, conn net.Conn) {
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
