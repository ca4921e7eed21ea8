package cluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/shoal/shoal/cluster/bus"
	"github.com/shoal/shoal/cluster/consensus"
	"github.com/shoal/shoal/cluster/failover"
	"github.com/shoal/shoal/cluster/topology"
	"github.com/shoal/shoal/internal/hashslot"
	"github.com/shoal/shoal/internal/num"
)

const (
	errNoQuorum = reply("CLUSTERDOWN A majority of the cluster's voters is out of reach. The change may still take effect.")
	errStale    = reply("ERR The cluster changed meanwhile, try again")
	errBadSlot  = reply("ERR Invalid or out of range slot")
	// settleTimeout bounds the wait for a committed change to show in the keyspace.
	settleTimeout = time.Second
)

// submit commits an operator's command, or says why not.
func (c *Cluster) submit(command topology.Command) error {
	ctx, cancel := context.WithTimeout(c.ctx, bus.CallTimeout)
	defer cancel()
	// A cluster of one must not change between asking to join and joining.
	if len(c.seen.Load().Nodes) == 1 {
		if err := c.lock(ctx); err != nil {
			return asReply(err)
		}
		defer c.unlock()
	}
	raft := c.raft.Load()
	if raft == nil {
		return asReply(errBusy)
	}
	if !raft.Quorum() {
		// Without Raft's say, a mistake can still be named.
		if _, err := c.seen.Load().Apply(command); err != nil && !c.await(ctx, settleTimeout, func(*snapshot) bool { return raft.Quorum() }) {
			return asReply(err)
		}
	}
	err := raft.Submit(ctx, command)
	if errors.Is(err, consensus.ErrNoQuorum) {
		return c.blame(errNoQuorum)
	} else if errors.Is(err, topology.ErrStale) {
		return errStale
	}
	return asReply(err)
}

// blame names the node's own disk if that is why it does not hear from the voters.
func (c *Cluster) blame(otherwise error) error {
	if raft := c.raft.Load(); raft != nil {
		if err := raft.Unwritable(); err != nil {
			return reply("CLUSTERDOWN This node " + printable(err.Error()) + ". The change may still take effect.")
		}
	}
	return otherwise
}

// catchUp learns of every change that has committed, if the voters are in reach.
func (c *Cluster) catchUp() {
	if (host{c}).Quorum() {
		_ = c.submit(topology.Command{}) // It is refused once all before it have been applied.
	}
}

// AddSlots implements CLUSTER ADDSLOTS.
func (c *Cluster) AddSlots(args []string) error { return c.changeSlots(args, false, true) }

// AddSlotsRange implements CLUSTER ADDSLOTSRANGE.
func (c *Cluster) AddSlotsRange(args []string) error { return c.changeSlots(args, true, true) }

// DelSlots implements CLUSTER DELSLOTS. The slots lose their owner on every
// node, not only on this one as in Redis.
func (c *Cluster) DelSlots(args []string) error { return c.changeSlots(args, false, false) }

// DelSlotsRange implements CLUSTER DELSLOTSRANGE.
func (c *Cluster) DelSlotsRange(args []string) error { return c.changeSlots(args, true, false) }

func (c *Cluster) changeSlots(args []string, pairs, add bool) error {
	name, rule := "delslotsrange", (*topology.Topology).CheckAssigned
	if add {
		name, rule = "addslotsrange", (*topology.Topology).CheckFree
	}
	caughtUp := false
	check := func(slot int) error {
		// Another node may have been told of a change that has yet to get here.
		if !caughtUp && rule(c.seen.Load().Topology, slot) != nil {
			caughtUp = true
			c.catchUp()
		}
		return rule(c.seen.Load().Topology, slot)
	}
	if pairs && len(args)%2 != 0 {
		return reply("ERR wrong number of arguments for 'cluster|" + name + "' command")
	}
	slots, err := parseSlots(args, pairs, check)
	if err != nil || len(slots) == 0 {
		return asReply(err)
	}
	command := topology.Command{DelSlots: &topology.DelSlots{Slots: slots}}
	if add {
		command = topology.Command{AddSlots: &topology.AddSlots{Node: c.id, Slots: slots}}
	}
	if err := c.submit(command); err != nil {
		return err
	}
	c.awaitGate()
	return nil
}

// FlushSlots implements CLUSTER FLUSHSLOTS.
func (c *Cluster) FlushSlots() error {
	if c.opts.Keyspace.KeyCount() > 0 {
		return reply("ERR DB must be empty to perform CLUSTER FLUSHSLOTS.")
	}
	own, _ := c.seen.Load().ShardOf(c.id)
	if own.Primary != c.id || len(own.Slots) == 0 {
		return nil
	}
	defer c.awaitGate()
	return c.submit(topology.Command{DelSlots: &topology.DelSlots{Slots: own.Slots}})
}

// ParseSlot reads the number of a slot.
func ParseSlot(text string) (int, error) {
	if n, ok := num.ParseInt([]byte(text)); ok && n >= 0 && n < hashslot.Count {
		return int(n), nil
	}
	return 0, errBadSlot
}

// parseSlots reads single slots or pairs of first and last, and reports the
// mistake that Redis would find first.
func parseSlots(args []string, pairs bool, check func(slot int) error) ([]topology.Range, error) {
	step := 2
	if !pairs {
		step = 1
		for _, arg := range args {
			if _, err := ParseSlot(arg); err != nil {
				return nil, err
			}
		}
	}
	var named hashslot.Set
	for ; len(args) >= step; args = args[step:] {
		first, firstErr := ParseSlot(args[0])
		last, lastErr := ParseSlot(args[step-1])
		if firstErr != nil || lastErr != nil {
			return nil, errBadSlot
		}
		if first > last {
			return nil, fmt.Errorf("start slot number %d is greater than end slot number %d", first, last)
		}
		for slot := first; slot <= last; slot++ {
			if err := check(slot); err != nil {
				return nil, err
			}
			if named.Has(slot) {
				return nil, topology.Refusal(fmt.Sprintf("Slot %d specified multiple times", slot))
			}
			named.Add(slot)
		}
	}
	return topology.RangesOf(named.Has), nil
}

// SetConfigEpoch implements CLUSTER SET-CONFIG-EPOCH.
func (c *Cluster) SetConfigEpoch(epoch string) error {
	n, ok := num.ParseInt([]byte(epoch))
	if !ok {
		return reply("ERR value is not an integer or out of range")
	}
	if n < 0 {
		return reply("ERR Invalid config epoch specified: " + epoch)
	}
	return c.submit(topology.Command{SetConfigEpoch: &topology.SetConfigEpoch{Node: c.id, Epoch: uint64(n)}})
}

// BumpEpoch implements CLUSTER BUMPEPOCH, and returns its status line.
func (c *Cluster) BumpEpoch() (string, error) {
	before, _ := c.seen.Load().ShardOf(c.id)
	err := c.submit(topology.Command{BumpEpoch: &topology.BumpEpoch{Node: c.id}})
	after, _ := c.seen.Load().ShardOf(c.id)
	if after.ConfigEpoch == before.ConfigEpoch {
		return fmt.Sprint("STILL ", after.ConfigEpoch), err
	}
	return fmt.Sprint("BUMPED ", after.ConfigEpoch), err
}

// SaveConfig implements CLUSTER SAVECONFIG.
func (c *Cluster) SaveConfig() error {
	raft := c.raft.Load()
	if raft == nil {
		return asReply(errBusy)
	}
	if err := raft.Rewrite(); err != nil {
		return reply("ERR error saving the cluster node config: " + printable(err.Error()))
	}
	return nil
}

// Replicate implements CLUSTER REPLICATE. It waits briefly for the replica to
// be in sync, so that a new cluster is safe as soon as it is made.
func (c *Cluster) Replicate(id string) error {
	s := c.seen.Load()
	command := topology.Command{Replicate: &topology.Replicate{Node: c.id, Primary: topology.NodeID(id)}}
	if own, _ := s.ShardOf(c.id); own.Primary == c.id && c.opts.Keyspace.KeyCount() > 0 {
		if _, err := s.Apply(command); err != nil {
			return asReply(err)
		}
		return asReply(topology.ErrNotEmpty)
	}
	if err := c.submit(command); err != nil {
		return err
	}
	c.await(c.ctx, settleTimeout, func(s *snapshot) bool { return s.state.InSync })
	return nil
}

// Forget implements CLUSTER FORGET. It removes the node from the whole cluster.
func (c *Cluster) Forget(id string) error {
	s, node := c.seen.Load(), topology.NodeID(id)
	shard, _ := s.ShardOf(node)
	if shard.Primary == node && s.HoldsData(shard.ID) && shard.ID != s.Nodes[c.id].Shard && c.gossip.Sighting(node).Alive {
		return reply("ERR Can't forget a master that is serving slots")
	}
	return c.submit(topology.Command{Forget: &topology.Forget{Node: node, By: c.id}})
}

// Failover implements CLUSTER FAILOVER. As in Redis, it returns once the
// failover has begun.
func (c *Cluster) Failover(mode FailoverMode) (err error) {
	order := [...]failover.Order{FailoverHandover: failover.Handover, FailoverForce: failover.Force, FailoverTakeover: failover.Takeover}[mode]
	quorum := c.await(c.ctx, c.settings.Load().FailoverTimeout, func(*snapshot) bool { return host{c}.Quorum() })
	if !quorum && c.seen.Load().state.Phase != failover.Serving {
		return reply("CLUSTERDOWN A majority of the cluster's voters is out of reach")
	}
	c.driver.Do(func(m *failover.Machine) { err = m.Order(order) })
	switch {
	case errors.Is(err, failover.ErrPrimary):
		return reply("ERR You should send CLUSTER FAILOVER to a replica")
	case errors.Is(err, failover.ErrPrimaryDown):
		return reply("ERR Master is down or failed, please use CLUSTER FAILOVER FORCE")
	case errors.Is(err, failover.ErrNotInSync):
		return reply("ERR This replica may lack acknowledged writes. To promote it anyway, use CLUSTER FAILOVER TAKEOVER")
	}
	return err
}
