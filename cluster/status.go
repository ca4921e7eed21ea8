package cluster

import (
	"context"
	"net"

	"github.com/shoal/shoal/cluster/bus"
	"github.com/shoal/shoal/cluster/topology"
)

// Topology returns the latest agreed state that the node has. It must not be changed.
func (c *Cluster) Topology() *topology.Topology { return c.seen.Load().Topology }

// Name returns a node's address as events give it.
func (c *Cluster) Name(id topology.NodeID) string { return c.nameOf(c.Topology(), id) }

// DialStatus connects to another node's Options.ServeStatus.
func (c *Cluster) DialStatus(ctx context.Context, id topology.NodeID) (net.Conn, error) {
	return c.bus.Open(ctx, id, bus.StatusStream)
}

// NodeReady is Ready as far as this node alone goes.
func (c *Cluster) NodeReady() error { return c.nodeReady(c.seen.Load(), c.raft.Load()) }
