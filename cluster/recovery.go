package cluster

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/shoal/shoal/cluster/bus"
	"github.com/shoal/shoal/cluster/consensus"
	"github.com/shoal/shoal/cluster/topology"
)

// A recovery founds a new Raft group on the latest topology that survives, under
// a new cluster id. The bus keeps the two apart, and tells any node of the former
// cluster that meets the new one. That node then enters it as a learner.

const (
	// leaderlessTimeouts is how many failover timeouts every survivor must have
	// been without a leader. An election or a restart takes fewer.
	leaderlessTimeouts = 10
	surveyTimeout      = 2 * time.Second
)

// recoveryRequest with no field set asks for a node's standing.
type recoveryRequest struct {
	// Found orders the node to found the successor of that cluster.
	Found topology.ClusterID `json:",omitempty"`
	// Show asks for the topology.
	Show bool `json:",omitempty"`
}

// standing is a node's place in Raft.
type standing struct {
	Revision   uint64
	Voters     []topology.NodeID
	Leaderless time.Duration
}

// recoveryPlan is what a survey found.
type recoveryPlan struct {
	*topology.Topology
	// founder has the latest topology. Any survivor would choose the same one.
	founder topology.NodeID
	voters  []topology.NodeID
	lost    []topology.NodeID
}

// Recover implements CLUSTER RECOVER [code]. Without a code it only describes
// what it would do, and gives the code that confirms just that.
func (c *Cluster) Recover(code string, via Listener) (string, error) {
	plan, err := c.survey()
	switch {
	case err != nil:
		return "", asReply(err)
	case code == "":
		return c.describePlan(plan, via), nil
	case code != plan.code():
		return "", reply("ERR That code does not confirm the recovery as it stands now. Run CLUSTER RECOVER without one, and read what it would do")
	}
	if _, err := c.callNode(c.ctx, plan.founder, recoveryRequest{Found: plan.Cluster}); err != nil {
		return "", asReply(err)
	}
	if !c.await(c.ctx, bus.CallTimeout, func(s *snapshot) bool { return s.Cluster != plan.Cluster && (host{c}).Quorum() }) {
		return "", reply("ERR The recovery has begun, but this node has not joined it yet")
	}
	return "The cluster has new voters. CLUSTER FORGET the nodes that will not return.\n", nil
}

// survey returns an error unless a majority of the voters is really out of reach.
func (c *Cluster) survey() (recoveryPlan, error) {
	s := c.seen.Load()
	if _, listed := s.Nodes[c.id]; !listed || !s.member {
		return recoveryPlan{}, errors.New("This node is not in a cluster") //nolint:staticcheck // It is a reply.
	}
	ctx, cancel := context.WithTimeout(c.ctx, surveyTimeout)
	defer cancel()
	ids := s.NodeIDs()
	answers := make([]response, len(ids))
	var wg sync.WaitGroup
	for i, id := range ids {
		wg.Go(func() { answers[i], _ = c.callNode(ctx, id, recoveryRequest{}) })
	}
	wg.Wait()

	plan, wait := recoveryPlan{Topology: s.Topology}, leaderlessTimeouts*c.settings.Load().FailoverTimeout
	var best *standing
	for i, a := range answers {
		switch {
		case a.Standing == nil || a.Cluster != s.Cluster:
			plan.lost = append(plan.lost, ids[i])
		case a.Standing.Leaderless < wait:
			return plan, topology.Refusal(fmt.Sprintf("There is nothing to recover: %s has had a Raft leader, or has started, within the last %v",
				c.endpoint(s.Topology, ids[i], Internal), wait))
		case best == nil || a.Standing.Revision > best.Revision:
			best, plan.founder = a.Standing, ids[i]
		}
	}
	if best == nil {
		return plan, errBusy
	}
	for _, a := range answers {
		// A node that has only just joined knows no voters.
		if a.Standing != nil && a.Cluster == s.Cluster && a.Standing.Revision == best.Revision && len(plan.voters) == 0 {
			plan.voters = a.Standing.Voters
		}
	}
	present := slices.DeleteFunc(slices.Clone(plan.voters), func(id topology.NodeID) bool { return slices.Contains(plan.lost, id) })
	if 2*len(present) > len(plan.voters) {
		return plan, topology.Refusal("There is nothing to recover: a majority of the voters answers. See that they can reach each other, and write to their folders")
	}
	return plan, nil
}

// code stands for one cluster with just these nodes lost.
func (p recoveryPlan) code() string {
	return fmt.Sprintf("%.6x", sha256.Sum256([]byte(string(p.Cluster)+joinIDs(p.lost))))
}

func (c *Cluster) describePlan(p recoveryPlan, via Listener) string {
	var b strings.Builder
	isLost := func(id topology.NodeID) bool { return slices.Contains(p.lost, id) || p.Nodes[id].ID == "" }
	fmt.Fprintf(&b, "%d of %d nodes are out of reach:\n", len(p.lost), len(p.Nodes))
	for _, id := range p.lost {
		fmt.Fprintf(&b, "  %s %s", c.endpoint(p.Topology, id, via), id)
		if slices.Contains(p.voters, id) {
			b.WriteString(" (voter)")
		}
		b.WriteString("\n")
	}
	for _, span := range p.Spans() {
		switch shard := p.Shards[span.Shard]; {
		case !isLost(shard.Primary):
		case slices.ContainsFunc(shard.InSync, func(id topology.NodeID) bool { return !isLost(id) }):
			fmt.Fprintf(&b, "Slots %s will be taken over by a replica in sync.\n", span.Range)
		case slices.ContainsFunc(p.Members(shard.ID), func(id topology.NodeID) bool { return !isLost(id) }):
			fmt.Fprintf(&b, "Slots %s have only a replica that may lack writes, and will need CLUSTER FAILOVER TAKEOVER.\n", span.Range)
		default:
			fmt.Fprintf(&b, "Slots %s have no node left, and will stay down.\n", span.Range)
		}
	}
	b.WriteString("Nothing has been changed. If those nodes are only cut off, they may still be serving, and a recovery would split the cluster.\n")
	fmt.Fprintf(&b, "Once you know that they have stopped, run: CLUSTER RECOVER %s\n", p.code())
	return b.String()
}

// callNode finds a node wherever the bus knows it to be, which without Raft may
// not be where the topology says.
func (c *Cluster) callNode(ctx context.Context, id topology.NodeID, req recoveryRequest) (resp response, err error) {
	data, err := json.Marshal(request{Recovery: &req})
	if id == c.id {
		data = handler{c}.Call(ctx, data)
	} else if err == nil {
		data, err = c.bus.CallNode(ctx, id, data)
	}
	return decodeResponse(data, err)
}

func (c *Cluster) answerRecovery(req *recoveryRequest, resp *response) error {
	s, raft := c.seen.Load(), c.raft.Load()
	switch {
	case raft == nil:
		return errBusy
	case req.Found != "":
		return c.foundSuccessor(req.Found)
	case req.Show:
		resp.Topology = s.Topology
	default:
		resp.Standing = &standing{Revision: s.Revision, Voters: raft.Status().Voters, Leaderless: raft.Leaderless()}
	}
	return nil
}

func (c *Cluster) foundSuccessor(former topology.ClusterID) error {
	if !c.tryLock() {
		return errBusy
	}
	defer c.unlock()
	if c.seen.Load().Cluster != former {
		return nil // Another order came first.
	}
	if (host{c}).Quorum() {
		return topology.Refusal("There is nothing to recover: the voters are back")
	}
	c.logger.Warn("Recovering the cluster on an operator's order, with this node as its first voter")
	return c.restartRaft(func() error { return c.store.Found(c.seen.Load().Recovered()) })
}

// restartRaft changes the store while Raft stands still. If the disk fails, the
// node carries on as what it was. The caller holds joining.
func (c *Cluster) restartRaft(change func() error) error {
	if old := c.raft.Swap(nil); old != nil {
		old.Close()
	}
	err := change()
	if c.store.Member() && !c.store.Stranded {
		err = errors.Join(err, c.startRaft())
	}
	return err
}

// followSuccessors enters any cluster that has taken the place of this one.
func (c *Cluster) followSuccessors() {
	for {
		select {
		case id := <-c.successors:
			resp, err := c.callNode(c.ctx, id, recoveryRequest{Show: true})
			if err == nil && resp.Topology != nil && c.lock(c.ctx) == nil {
				err = c.enterSuccessor(resp.Topology)
				c.unlock()
			}
			if errors.Is(err, consensus.ErrStranded) {
				c.opts.Fail(err)
			} else if err != nil && c.ctx.Err() == nil {
				c.logger.Warn("Cannot enter the recovered cluster yet", zap.Error(err))
			}
		case <-c.ctx.Done():
			return
		}
	}
}

func (c *Cluster) enterSuccessor(t *topology.Topology) error {
	if succeeds, _ := t.Succeeds(c.seen.Load().Topology); !succeeds {
		return nil
	}
	return c.restartRaft(func() error {
		// A node may have acted on changes that the survivors never saw, and
		// then its log cannot be compared with theirs.
		if _, wholly := t.Succeeds(c.seen.Load().Topology); !wholly {
			return errors.Join(consensus.ErrStranded, c.store.Strand())
		}
		c.logger.Warn("The cluster has been recovered; entering it as a learner", zap.String("cluster", string(t.Cluster)))
		return c.store.Join(t)
	})
}

// superseded is the bus's news that a node is in this cluster's successor.
func (c *Cluster) superseded(by topology.NodeID) {
	select {
	case c.successors <- by:
	default:
	}
}
