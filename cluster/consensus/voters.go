package consensus

import (
	"cmp"
	"slices"
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
	"go.etcd.io/raft/v3/tracker"
	"go.uber.org/zap"

	"github.com/shoal/shoal/cluster/topology"
)

const (
	maxVoters = 5
	// deadAfterTimeouts is how many failover timeouts of silence cost a voter
	// its vote. A restart should take fewer.
	deadAfterTimeouts = 10
)

// steward is the state of the leader's care for the group's membership.
type steward struct {
	// since is when this node became the leader.
	since time.Time
	// nextLook and nextChange pace tend and its proposals.
	nextLook, nextChange time.Time
	// retiring is set once the node is shutting down.
	retiring bool
}

// candidate is a node as the leader sees it.
type candidate struct {
	id     uint64
	domain string
	voter  bool
	// fit nodes answer and have caught up; dead ones have long been silent.
	fit, dead bool
	// busy nodes serve slots as a primary.
	busy bool
}

// VotersFor returns how many voters a cluster of that many working nodes gets.
// An even number would survive no more failures than one fewer.
func VotersFor(nodes int) int { return (min(nodes, maxVoters) - 1) | 1 }

// chooseVoters spreads votes over failure domains. Within that it changes as
// little as it can, and favours the earlier candidates.
func chooseVoters(candidates []candidate) []uint64 {
	var usable []candidate
	var voters []uint64
	for _, c := range candidates {
		if c.fit || c.voter && !c.dead {
			usable = append(usable, c)
		}
		if c.voter {
			voters = append(voters, c.id)
		}
	}
	// Going down to one voter would make that one irreplaceable.
	if len(usable) == 0 || len(usable) < 3 && len(voters) >= 3 {
		return voters
	}
	var chosen []uint64
	votesIn := map[string]int{}
	cost := func(c candidate) int {
		if c.voter {
			return 2 * votesIn[c.domain]
		}
		return 2*votesIn[c.domain] + 1
	}
	for range VotersFor(len(usable)) {
		best := slices.MinFunc(usable, func(a, b candidate) int { return cmp.Compare(cost(a), cost(b)) })
		usable = slices.DeleteFunc(usable, func(c candidate) bool { return c.id == best.id })
		chosen = append(chosen, best.id)
		votesIn[best.domain]++
	}
	return chosen
}

// candidates lists the leader first, then the others by id.
func (n *Node) candidates(now time.Time) []candidate {
	matched := map[uint64]uint64{}
	n.raft.WithProgress(func(id uint64, _ raft.ProgressType, progress tracker.Progress) { matched[id] = progress.Match })
	var list []candidate
	for _, id := range n.state.NodeIDs() {
		node, raftID := n.state.Nodes[id], id.RaftID()
		shard, silence := n.state.Shards[node.Shard], now.Sub(n.heard[raftID])
		c := candidate{id: raftID, domain: node.Domain(), voter: slices.Contains(n.members.Voters, raftID)}
		c.busy = shard.Primary == id && len(shard.Slots) > 0
		if id == n.self {
			c.fit = true
			list = slices.Insert(list, 0, c)
			continue
		}
		c.fit = silence < time.Duration(n.silenceTicks(raftID))*n.tick() && matched[raftID] > 0 && matched[raftID]+8 >= n.applied
		c.dead = node.Displaced || min(silence, now.Sub(n.since)) > deadAfterTimeouts*n.opts.Timeout()
		list = append(list, c)
	}
	return list
}

// tend takes one step towards the group that the topology calls for, if this
// node leads it. It reports whether it did.
func (n *Node) tend() bool {
	now := time.Now()
	if now.Before(n.nextLook) || now.Before(n.nextChange) || !n.leads() {
		return false
	}
	candidates := n.candidates(now)
	n.nextLook = now.Add(time.Second)
	if len(n.members.Voters) < VotersFor(len(candidates)) && now.Sub(n.since) < deadAfterTimeouts*n.opts.Timeout() ||
		slices.ContainsFunc(candidates, func(c candidate) bool { _, heard := n.heard[c.id]; return heard && !c.voter && !c.fit && !c.dead }) {
		n.nextLook = now
	}
	// Raft drops a change that comes while the last is unapplied.
	status := n.raft.BasicStatus()
	if last, _ := n.storage.LastIndex(); n.applied < last || status.LeadTransferee != 0 {
		n.nextLook = now
		return false
	}

	kind, id := nextChange(candidates, n.members)
	resign := id == n.self.RaftID() || n.retiring
	if id != 0 && !resign {
		n.nextChange = now.Add(n.opts.Timeout())
		n.opts.Logger.Debug("Changing the voters", zap.Stringer("change", kind), zap.String("node", string(n.names[id])))
		return n.raft.ProposeConfChange(&pb.ConfChange{Type: &kind, NodeId: &id}) == nil
	}
	// A leader that is no primary fails on its own, and takes no time from clients.
	others := slices.DeleteFunc(slices.Clone(candidates), func(c candidate) bool { return !c.voter || !c.fit || c.id == n.self.RaftID() })
	idle := slices.IndexFunc(others, func(c candidate) bool { return !c.busy })
	settled := now.Sub(n.since) > 2*time.Second
	if len(others) == 0 || !resign && (idle < 0 || !candidates[0].busy || !settled) {
		return false
	}
	n.nextChange = now.Add(n.opts.Timeout())
	n.raft.TransferLeader(others[max(idle, 0)].id)
	return true
}

// nextChange adds before it takes away. It returns id 0 if all is well.
func nextChange(candidates []candidate, members *pb.ConfState) (kind pb.ConfChangeType, id uint64) {
	all, chosen := slices.Concat(members.Voters, members.Learners), chooseVoters(candidates)
	listed := func(id uint64) bool {
		return slices.ContainsFunc(candidates, func(c candidate) bool { return c.id == id })
	}
	for _, c := range candidates {
		if !slices.Contains(all, c.id) {
			return pb.ConfChangeAddLearnerNode, c.id
		}
	}
	for _, id := range chosen {
		if !slices.Contains(members.Voters, id) {
			return pb.ConfChangeAddNode, id
		}
	}
	if len(chosen) == 0 {
		return 0, 0
	}
	for _, id := range all {
		if !listed(id) {
			return pb.ConfChangeRemoveNode, id
		}
	}
	// The dead go first, so that the rest keep their majority.
	for _, fit := range []bool{false, true} {
		for _, c := range candidates {
			if c.voter && c.fit == fit && !slices.Contains(chosen, c.id) {
				return pb.ConfChangeAddLearnerNode, c.id
			}
		}
	}
	return 0, 0
}

// Retire makes the node pass on the leadership whenever it has it.
func (n *Node) Retire() {
	n.post(func() { n.steward = steward{since: n.since, retiring: true} })
}

// Gone notes that a node's process has ended. If it was the leader, the voters
// need not wait to find that out; they stand in turn, to avoid a split vote.
func (n *Node) Gone(id topology.NodeID) {
	n.post(func() {
		delete(n.heard, id.RaftID())
		if n.raft.BasicStatus().Lead != id.RaftID() {
			return
		}
		_ = n.raft.ForgetLeader()
		voters := slices.DeleteFunc(slices.Clone(n.members.GetVoters()), func(v uint64) bool { return v == id.RaftID() })
		turn := slices.Index(voters, n.self.RaftID())
		if turn < 0 {
			return
		}
		time.AfterFunc(n.tick()/4+time.Duration(turn)*n.tick(), func() {
			n.post(func() {
				if n.raft.BasicStatus().Lead == raft.None {
					_ = n.raft.Campaign()
				}
			})
		})
	})
}
