package cluster

import (
	"slices"
	"time"

	"github.com/shoal/shoal/cluster/bus"
	"github.com/shoal/shoal/cluster/failover"
	"github.com/shoal/shoal/cluster/topology"
	"github.com/shoal/shoal/shard"
)

const (
	errResetKeys   = reply("ERR CLUSTER RESET can't be called with master nodes containing keys")
	errResetNeeded = reply("ERR CLUSTER RESET would drop keys that this replica's shard may have nowhere else")
	errResetting   = reply("CLUSTERDOWN The node is being reset")
	// leaveTimeout bounds the wait for the other voters to do without this one.
	leaveTimeout = 2 * time.Second
)

// Reset implements CLUSTER RESET. Unless it returns c itself, c is closed and
// the node goes on as next, with or without an error. next is nil if it cannot.
//
// A node that leaves others behind always takes a new id. They may still count
// on the votes and the log of the old one, which it no longer has.
func (c *Cluster) Reset(hard bool) (next *Cluster, err error) {
	s, keyspace := c.seen.Load(), c.opts.Keyspace
	own, listed := s.ShardOf(c.id)
	if !s.member {
		return c, asReply(errBusy)
	}
	keyspace.SetWriteRefusal(errResetting)
	if keyspace.KeyCount() > 0 {
		if !s.replica {
			err = errResetKeys
		} else if listed && s.state.Phase != failover.Following {
			err = errResetNeeded
		}
	}
	if err != nil {
		if keyspace.SetWriteRefusal(nil); c.seen.Load().state.Gate.TooFewReplicas {
			keyspace.SetWriteRefusal(errNoReplicas)
		}
		return c, err
	}

	alone := listed && len(s.Nodes) == 1
	dispensable := alone || c.withdraw()
	_ = c.Close()
	keyspace.SetSlots(new(shard.Slots))
	keyspace.SetWriteRefusal(nil)
	hasKeys := keyspace.KeyCount() > 0
	switch {
	case hasKeys && !c.seen.Load().replica:
		err = errResetKeys
	case hasKeys && !dispensable:
		err = errResetNeeded
	case hard:
		err = c.refound(topology.NewID[topology.NodeID](), 0)
	case alone:
		err = c.refound(c.id, own.ConfigEpoch)
	default:
		err = c.refound(topology.NewID[topology.NodeID](), own.ConfigEpoch)
	}
	opts, settings := c.opts, *c.settings.Load()
	if opts.Settings, opts.fresh = settings, err == nil; opts.fresh {
		opts.Settings.MinReplicasToWrite = 0 // It would refuse the flush.
	}
	next, startErr := Start(opts)
	if startErr != nil {
		return nil, asReply(startErr)
	}
	if err == nil && hasKeys {
		next.await(next.ctx, bus.CallTimeout, (*snapshot).serving)
		err = keyspace.Flush()
	}
	next.Configure(settings)
	return next, asReply(err)
}

// withdraw takes the node out of its shard and of Raft, as far as the others can
// be reached. It reports whether the shard is sure to do without the node's keys.
func (c *Cluster) withdraw() (dispensable bool) {
	raft := c.raft.Load()
	c.driver.Do((*failover.Machine).Leave)
	c.await(c.ctx, redirectTimeouts*c.settings.Load().FailoverTimeout, func(s *snapshot) bool { return s.state.Left })
	s := c.seen.Load()
	own, listed := s.ShardOf(c.id)
	dispensable = !listed || !own.Lists(c.id) && s.state.Phase == failover.Following
	if !dispensable && c.opts.Keyspace.KeyCount() > 0 || raft == nil {
		return false
	}
	if !listed || raft.Quorum() && c.submit(topology.Command{Forget: &topology.Forget{Node: c.id}}) == nil {
		c.await(c.ctx, leaveTimeout, func(*snapshot) bool {
			status := raft.Status()
			return !slices.Contains(status.Voters, c.id) || !raft.Quorum()
		})
	}
	return dispensable
}

// refound makes the closed node's file that of a new cluster of one.
func (c *Cluster) refound(id topology.NodeID, configEpoch uint64) error {
	self := c.self()
	self.ID = id
	t, err := topology.Alone(self)
	if err == nil {
		old := c.seen.Load()
		// The definitions' versions must stay in the past.
		t.Replicas, t.Revision, t.Definitions = c.opts.Replicas, old.Revision, c.opts.Catalog.Portable(old.Topology, old.Nodes[c.id].ID != "" && len(old.Nodes) == 1)
		t, err = t.Apply(topology.Command{SetConfigEpoch: &topology.SetConfigEpoch{Node: id, Epoch: configEpoch}})
	}
	if err == nil {
		err = c.opts.Replication.Disown()
	}
	if err != nil {
		return err
	}
	defer c.store.Close()
	return c.store.FoundAs(id, t)
}
