package cluster

import (
	"slices"

	"go.uber.org/zap"

	"github.com/shoal/shoal/cluster/failover"
	"github.com/shoal/shoal/cluster/topology"
)

// logChanges tells the operator what is new for this node and its shard.
func (c *Cluster) logChanges(old *snapshot, t *topology.Topology) {
	shard, listed := t.ShardOf(c.id)
	was, wasListed := old.ShardOf(c.id)
	joined := !old.member || old.Cluster != t.Cluster
	if joined {
		c.logger.Info("In a cluster", zap.String("cluster", string(t.Cluster)), zap.String("myself", c.ID()), zap.Int("nodes", len(t.Nodes)))
	}
	if !listed {
		if wasListed {
			c.logger.Warn("This node has been removed from the cluster. To use it again, run CLUSTER RESET or empty its folder")
		}
		return
	}
	if shard.Primary != c.id && (joined || shard.Primary != was.Primary) {
		c.logger.Info("Replicating", zap.String("primary", c.describe(t, shard.Primary)), zap.Uint64("epoch", shard.Epoch))
	}
	if joined || shard.ID != was.ID {
		return
	}
	for _, id := range shard.InSync {
		if !was.Lists(id) {
			c.logger.Info("A replica is in sync", zap.String("node", c.describe(t, id)))
		}
	}
	for _, id := range was.InSync {
		if !shard.Lists(id) {
			c.logger.Warn("A node has left the in-sync set", zap.String("node", c.describe(t, id)), zap.Int("remaining", len(shard.InSync)))
		}
	}
}

func (c *Cluster) logPhase(old *snapshot, state failover.State) {
	shard, _ := old.ShardOf(c.id)
	switch state.Phase {
	case failover.Serving:
		c.logger.Info("Serving as primary", zap.Uint64("epoch", shard.Epoch), zap.Stringers("slots", slices.Clone(shard.Slots)))
	case failover.Changing:
		if old.state.Phase == failover.Serving {
			c.logger.Info("Handing over")
		} else if shard.Primary != c.id {
			c.logger.Info("Taking over", zap.String("from", c.describe(old.Topology, shard.Primary)))
		}
	case failover.Orphaned:
		if shard.Primary != c.id {
			c.logger.Warn("Lost the primary; waiting for a node that is in sync to take over")
		}
	case failover.Stuck:
		c.logger.Warn(c.advice(old, shard, state.Heir, Internal))
	case failover.Isolated:
		c.logger.Warn("Stepped down: this node is out of touch with its replicas and the voters")
	}
}

func (c *Cluster) describe(t *topology.Topology, id topology.NodeID) string {
	if _, listed := t.Nodes[id]; !listed {
		return string(id)
	}
	return c.endpoint(t, id, Internal).String() + " " + string(id)
}
