package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/shoal/shoal/cluster/consensus"
	"github.com/shoal/shoal/cluster/failover"
	"github.com/shoal/shoal/cluster/topology"
)

const (
	errUnassigned = reply("CLUSTERDOWN Hash slot not served")
	errDown       = reply("CLUSTERDOWN The cluster is down")
	// redirectTimeouts is how many failover timeouts a command may wait for its
	// shard to settle.
	redirectTimeouts = 3
)

// endpoint is a client address.
type endpoint struct {
	host string
	port int
}

// String puts no brackets around an IPv6 address, since Redis puts none.
func (e endpoint) String() string { return e.host + ":" + strconv.Itoa(e.port) }

// endpoint returns where the clients of a listener find a node.
func (c *Cluster) endpoint(t *topology.Topology, id topology.NodeID, via Listener) endpoint {
	address := c.addressFor(t, id, via)
	if via == Secure && address.TLSPort != 0 {
		return endpoint{address.Host, address.TLSPort}
	}
	return endpoint{address.Host, address.ClientPort()}
}

func (c *Cluster) addressFor(t *topology.Topology, id topology.NodeID, via Listener) topology.Address {
	address := t.Nodes[id].Address
	if id == c.id {
		listed := address.Host
		address = c.self().Address
		address.Host = cmp.Or(address.Host, listed)
	}
	if via == External && address.ExternalPort != 0 {
		return topology.Address{Host: cmp.Or(address.ExternalHost, address.Host), Port: address.ExternalPort}
	}
	return address
}

// Redirect says what to do with a command for slot that the keyspace refused.
// It returns the error to send, or nil to run the command again. While the
// node's own shard is changing primary, it waits a little for the outcome.
func (c *Cluster) Redirect(slot int, via Listener) (err error) {
	c.await(c.ctx, redirectTimeouts*c.settings.Load().FailoverTimeout, func(s *snapshot) (settled bool) {
		settled, err = c.route(s, slot, via)
		return settled
	})
	if err == nil && c.ctx.Err() != nil {
		return errDown
	}
	return err
}

// route returns the answer for now, and whether waiting could improve it.
func (c *Cluster) route(s *snapshot, slot int, via Listener) (settled bool, answer error) {
	owner, assigned := s.Owner(slot)
	moved := func(to topology.NodeID) error {
		return reply("MOVED " + strconv.Itoa(slot) + " " + c.endpoint(s.Topology, to, via).String())
	}
	switch {
	case !assigned:
		return true, errUnassigned
	case c.stopped(s):
		return true, errDown
	case owner.ID != s.Nodes[c.id].Shard:
		if c.failed(s, owner.Primary) {
			return true, c.downReply(s, owner, via)
		}
		return true, moved(owner.Primary)
	}

	switch state := s.state; {
	case state.Phase == failover.Stuck:
		return true, reply("CLUSTERDOWN " + c.advice(s, owner, state.Heir, via))
	case state.Phase == failover.Isolated:
		// Most likely a replica has taken over, on the other side of a partition.
		for _, id := range owner.InSync {
			if id != c.id && c.gossip.Sighting(id).Alive {
				return true, moved(id)
			}
		}
		return true, errDown
	case owner.Primary != c.id && state.Phase == failover.Following:
		return true, moved(owner.Primary)
	case owner.Primary == c.id && state.Phase == failover.Serving && state.Gate.Slots != nil && state.Gate.Slots.Has(slot) && c.gateIsCurrent(s):
		return true, nil
	}
	return false, errDown
}

// downReply is the answer for another shard whose primary has failed.
func (c *Cluster) downReply(s *snapshot, shard topology.Shard, via Listener) error {
	if !(host{c}).Quorum() {
		return errDown
	}
	// From outside the shard, the offsets in gossip are all there is to go by.
	var heir topology.NodeID
	longest := int64(-1)
	for _, id := range s.Members(shard.ID) {
		if sighting := c.gossip.Sighting(id); sighting.Alive && sighting.Offset > longest {
			heir, longest = id, sighting.Offset
		}
	}
	if heir == "" {
		return errDown
	}
	return reply("CLUSTERDOWN " + c.advice(s, shard, heir, via))
}

// advice tells the operator how to end a shard's wait for a lost node.
func (c *Cluster) advice(s *snapshot, shard topology.Shard, survivor topology.NodeID, via Listener) string {
	lost := c.endpoint(s.Topology, shard.Primary, via).String()
	if shard.Primary == survivor || shard.Primary == c.id {
		lost = "the log of " + lost
		for _, id := range shard.InSync {
			if _, listed := s.Nodes[id]; listed && id != survivor && id != c.id {
				lost = c.endpoint(s.Topology, id, via).String()
			} else if !listed {
				lost = string(id)
			}
		}
	}
	return fmt.Sprintf("The shard has no node that is sure to hold every acknowledged write. Bring back %s, "+
		"or accept the loss and run CLUSTER FAILOVER TAKEOVER on %s", lost, c.endpoint(s.Topology, survivor, via))
}

// failed reports whether a node has been out of reach for the node timeout.
func (c *Cluster) failed(s *snapshot, id topology.NodeID) bool {
	sighting := c.gossip.Sighting(id)
	return !sighting.Alive && (s.Nodes[id].Displaced || time.Since(sighting.Since) >= c.settings.Load().NodeTimeout)
}

// stopped reports whether cluster-require-full-coverage forbids serving.
func (c *Cluster) stopped(s *snapshot) bool {
	return c.settings.Load().RequireFullCoverage &&
		(!s.Covered() || slices.ContainsFunc(s.Spans(), func(span topology.Span) bool { return c.failed(s, s.Shards[span.Shard].Primary) }))
}

// nodeReady is Ready as far as this node alone goes.
func (c *Cluster) nodeReady(s *snapshot, raft *consensus.Node) error {
	own, listed := s.ShardOf(c.id)
	switch {
	case raft == nil:
		return errors.New("waiting for the seeds")
	case !listed:
		return errors.New("removed from the cluster")
	case !c.opts.Catalog.Installed():
		return errors.New("still taking the cluster's users, libraries or settings")
	case own.Primary == c.id && (s.state.Phase != failover.Serving || len(own.Slots) > 0 && s.state.Gate.Slots == nil):
		return errors.New("not serving yet")
	case own.Primary != c.id && (!s.state.InSync || len(own.Slots) > 0 && s.state.Gate.Slots == nil):
		return errors.New("not in sync with the primary")
	}
	return nil
}

// Ready returns nil once this node serves or is a replica in sync, every slot
// has a live primary, and the cluster can agree on a failover. Otherwise it
// says what is missing.
func (c *Cluster) Ready() error {
	s, raft := c.seen.Load(), c.raft.Load()
	switch err := c.nodeReady(s, raft); {
	case err != nil:
		return err
	case !s.Covered():
		return errors.New("some slots have no owner")
	case !raft.Quorum() || len(raft.Status().Voters) < min(3, consensus.VotersFor(s.Present())):
		return errors.New("too few voters are in reach")
	}
	for _, span := range s.Spans() {
		if shard := s.Shards[span.Shard]; shard.Claim == 0 || !c.gossip.Sighting(shard.Primary).Alive {
			return fmt.Errorf("slots %s have no primary in reach", span.Range)
		}
	}
	return nil
}
