package cluster

import (
	"context"
	"errors"

	"github.com/shoal/shoal/cluster/bus"
	"github.com/shoal/shoal/cluster/topology"
)

const errNoVoters = reply("CLUSTERDOWN A majority of the cluster's voters is out of reach, so nothing was changed")

// Standing returns the cluster that the node is in, and whether it hears of changes there.
func (c *Cluster) Standing() (id topology.ClusterID, inTouch bool) {
	return c.seen.Load().Cluster, host{c}.Quorum()
}

func (c *Cluster) guarded() bool { return c.opts.Guarded != nil && c.opts.Guarded() }

// group is the cluster as the catalog sees it.
type group struct{ *Cluster }

func (g group) AwaitQuorum() error {
	quorum := func(*snapshot) bool { return host(g).Quorum() }
	// Hearing a leader again is not always news, so this looks from time to time.
	for range 20 {
		if g.await(g.ctx, settleTimeout/10, quorum) {
			return nil
		}
	}
	return g.blame(errNoVoters)
}

func (g group) Define(change topology.Define) error {
	// One that is too large is not worth sending round.
	_, err := g.seen.Load().Apply(topology.Command{Define: &change})
	if err == nil {
		err = g.submit(topology.Command{Define: &change})
	}
	if errors.Is(err, errStale) || errors.Is(err, topology.ErrStale) {
		return topology.ErrStale
	}
	return asReply(err)
}

func (g group) Peers() (alive []topology.NodeID) {
	for id := range g.seen.Load().Nodes {
		if id != g.id && g.gossip.Sighting(id).Alive {
			alive = append(alive, id)
		}
	}
	return alive
}

func (g group) Tell(to topology.NodeID, message []byte) { g.bus.Send(to, bus.CatalogMessages, message) }

// welcome takes in what a node that has just been admitted brings. Whatever
// cannot be added now, the joiner must keep, so it is told to try again.
func (c *Cluster) welcome(ctx context.Context, brought map[topology.Kind]topology.Definitions) error {
	raft := c.raft.Load()
	if len(brought) == 0 || raft == nil {
		return nil
	}
	var refusal topology.Refusal
	err := c.opts.Catalog.Welcome(brought, len(c.seen.Load().Nodes) == 2, func(change topology.Define) error {
		err := raft.Submit(ctx, topology.Command{Define: &change})
		if errors.As(err, &refusal) {
			c.logger.Warn("Left out definitions that a joining node brought: " + refusal.Error())
			return nil
		}
		return err
	})
	if err != nil {
		return errBusy
	}
	return nil
}
