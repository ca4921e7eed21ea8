package cluster

import (
	"math/rand/v2"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/shoal/shoal/cluster/topology"
)

const (
	upkeepInterval = time.Second
	// joinsPerRound bounds the gossip joins made at once.
	joinsPerRound    = 3
	joinPausePerNode = 5 * time.Millisecond
	// calmSeedsEvery paces a node of a large cluster that sees most of the others.
	calmSeedsEvery = 30 * time.Second
)

// maintain keeps the topology true to what the node knows, and reacts to what
// only the passing of time changes.
func (c *Cluster) maintain() {
	var last *topology.Topology
	alive := map[topology.NodeID]bool{}
	for {
		s, next := c.seen.Load(), upkeepInterval
		if raft := c.raft.Load(); raft != nil {
			if command, needed := c.correction(s, raft.Status().Leader == c.id); needed {
				raft.Propose(command)
				next /= 10
			}
			if c.settings.Load().RequireFullCoverage {
				c.refreshView()
			}
			c.logSightings(s, alive)
			if last != nil && last != s.Topology {
				for id := range last.Nodes {
					if _, listed := s.Nodes[id]; !listed {
						// The node is told of its removal before it is cut off.
						time.AfterFunc(upkeepInterval, func() { c.bus.Drop(id) })
						delete(alive, id)
					}
				}
			}
			last = s.Topology
		}
		select {
		case <-s.stale:
		case <-time.After(next):
		case <-c.ctx.Done():
			return
		}
	}
}

// correction returns the next command that this node should propose.
func (c *Cluster) correction(s *snapshot, leader bool) (topology.Command, bool) {
	self := c.self()
	if listed, ok := s.Nodes[c.id]; ok {
		if self.Host == "" && len(s.Nodes) > 1 {
			self.Host = listed.Host
		}
		if listed.Address != self.Address || listed.Zone != self.Zone || listed.Displaced {
			return topology.Command{Announce: &topology.Announce{Node: c.id, Address: self.Address, Zone: self.Zone}}, true
		}
	}
	if !leader {
		return topology.Command{}, false
	}
	placement := s.Placement(func(id topology.NodeID) bool { return c.failed(s, id) })
	return topology.Command{Replicate: placement}, placement != nil
}

func (c *Cluster) logSightings(s *snapshot, alive map[topology.NodeID]bool) {
	for id := range s.Nodes {
		now := c.gossip.Sighting(id).Alive
		was, known := alive[id]
		switch {
		case was && !now:
			c.logger.Warn("A node is out of reach", zap.String("node", c.describe(s.Topology, id)))
		case known && !was && now:
			c.logger.Info("A node is back", zap.String("node", c.describe(s.Topology, id)))
		}
		if known || now {
			alive[id] = now
		}
	}
}

// reconnect looks for the nodes that gossip has lost or never met: at their
// known addresses, and through the seeds, whose names may resolve anew.
func (c *Cluster) reconnect() {
	const firstPause = 20 * time.Millisecond
	pause, known := firstPause, 0
	var askedSeeds time.Time
	for {
		s := c.seen.Load()
		var missing []topology.NodeID
		for id, node := range s.Nodes {
			if !node.Displaced && !c.gossip.Sighting(id).Alive {
				missing = append(missing, id)
			}
		}
		if len(missing) == 0 || len(s.Nodes) != known {
			pause, known = firstPause, len(s.Nodes)
		}
		if len(missing) == 0 {
			select {
			case <-s.stale:
				continue
			case <-c.ctx.Done():
				return
			}
		}

		joins, least := joinsPerRound, time.Duration(0)
		if len(s.Nodes) > fewSeeds {
			// One exchange brings a whole list, so more at once would only crowd the machines.
			joins, least = 1, min(time.Duration(len(s.Nodes))*joinPausePerNode, upkeepInterval)
		}
		var wg sync.WaitGroup
		rand.Shuffle(len(missing), func(i, j int) { missing[i], missing[j] = missing[j], missing[i] })
		for _, id := range missing[:min(len(missing), joins)] {
			wg.Go(func() { _ = c.gossip.Join(id) })
		}
		seedsEvery := 2 * max(pause, least)
		if len(s.Nodes) > fewSeeds && 2*len(missing) < len(s.Nodes) {
			seedsEvery = calmSeedsEvery
		}
		if pause > firstPause && time.Since(askedSeeds) > seedsEvery {
			askedSeeds = time.Now()
			c.callAll(c.someSeeds(), request{}, func(a answer) bool {
				if a.Cluster == s.Cluster {
					c.bus.Suggest(a.Node.ID, a.Node.Bus())
				}
				return false
			})
		}
		wg.Wait()
		if !c.sleep(max(pause, least)) {
			return
		}
		pause = min(pause*3/2, upkeepInterval)
	}
}
