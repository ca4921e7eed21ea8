package cluster

import (
	"context"
	"net"

	"github.com/shoal/shoal/cluster/bus"
	"github.com/shoal/shoal/cluster/relay"
	"github.com/shoal/shoal/cluster/topology"
)

// Subscribers are the node's pub/sub clients as the cluster sees them.
type Subscribers interface {
	// Sink returns a way in for one peer's messages.
	Sink() relay.Sink
	// KeepSlots ends the subscriptions to shard channels in other slots.
	KeepSlots(keep func(slot int) bool)
}

// relayTo keeps a relay link to each other node of t. Only adopt calls it.
func (c *Cluster) relayTo(t *topology.Topology) {
	if c.opts.Relay == nil {
		return
	}
	// Few links cost little, and spare the first message a wait.
	if len(t.Nodes) > 1 && len(t.Nodes) <= fewSeeds {
		c.opts.Relay.Connect()
	}
	for id, stop := range c.relaying {
		if _, listed := t.Nodes[id]; !listed {
			stop()
			delete(c.relaying, id)
		}
	}
	for id := range t.Nodes {
		if id == c.id || c.relaying[id] != nil {
			continue
		}
		run := c.opts.Relay.Expect(id, func(ctx context.Context) (net.Conn, error) { return c.bus.Open(ctx, id, bus.RelayStream) })
		ctx, stop := context.WithCancel(c.ctx)
		c.relaying[id] = stop
		go run(ctx) // Close does not wait for it, since Raft may still call adopt then.
	}
}

// followSlots tells the subscribers of each change of topology.
func (c *Cluster) followSlots() {
	var last *topology.Topology
	for c.ctx.Err() == nil {
		s := c.seen.Load()
		if s.Topology != last {
			c.opts.Subscribers.KeepSlots(c.HasSlot)
		}
		last = s.Topology
		select {
		case <-s.stale:
		case <-c.ctx.Done():
		}
	}
}

// HasSlot reports whether a slot belongs to the node's shard.
func (c *Cluster) HasSlot(slot int) bool { return c.hasSlot(c.seen.Load(), slot) }

func (c *Cluster) hasSlot(s *snapshot, slot int) bool {
	owner, assigned := s.Owner(slot)
	return assigned && owner.ID == s.Nodes[c.id].Shard
}

// RedirectChannel is Redirect for a shard channel, which every node of the shard
// serves whatever its role. It never waits.
func (c *Cluster) RedirectChannel(slot int, via Listener) error {
	s := c.seen.Load()
	if c.hasSlot(s, slot) {
		return nil
	}
	_, err := c.route(s, slot, via)
	return err
}
