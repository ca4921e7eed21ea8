package consensus

import (
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"
)

// Heartbeats keep voters from standing, and learners never stand. So in a large
// group, a learner that has caught up gets only one heartbeat in seven. It then
// cannot tell as soon that it has gone deaf, and so checks before it proposes.
const (
	fewLearners = 8
	// restTicks pass between a resting learner's heartbeats.
	restTicks = 13
	// restingSilenceTicks is what electionTicks is to the others.
	restingSilenceTicks = 32
	maxHeldProposals    = 64
)

// resting belongs to the run goroutine.
type resting struct {
	// beaten has when each learner was last sent a heartbeat.
	beaten map[uint64]time.Time
	held   []heldProposal
}

type heldProposal struct {
	data  []byte
	since time.Time
}

// silenceTicks returns how long the leader and a node may not hear each other.
func (n *Node) silenceTicks(id uint64) int {
	if len(n.members.GetLearners()) > fewLearners && !slices.Contains(n.members.GetVoters(), id) {
		return restingSilenceTicks
	}
	return electionTicks
}

// spares reports whether a message is a heartbeat that need not be sent.
func (n *Node) spares(m *pb.Message) bool {
	if m.GetType() != pb.MsgHeartbeat || n.silenceTicks(m.GetTo()) == electionTicks {
		return false
	}
	// A heartbeat's commit index is no more than its receiver is known to hold.
	if m.GetCommit() >= n.applied && time.Since(n.beaten[m.GetTo()]) < restTicks*n.tick() {
		return true
	}
	n.beaten[m.GetTo()] = time.Now()
	return false
}

// offer proposes at once if the leader has just been heard. A resting learner
// otherwise asks it for a sign of life first.
func (n *Node) offer(data []byte) {
	if n.heardWithin(electionTicks) {
		_ = n.raft.Propose(data)
	} else if n.Quorum() && len(n.held) < maxHeldProposals {
		n.held = append(n.held, heldProposal{data, time.Now()})
		n.raft.ReadIndex(binary.AppendUvarint(nil, rand.Uint64()))
	}
}

// heardLeader follows each message from the leader.
func (n *Node) heardLeader() {
	n.touched.Store(new(time.Now()))
	n.tickIn(int(n.ownSilenceTicks.Load()))
	for _, proposal := range n.held {
		if time.Since(proposal.since) < electionTicks*n.tick() {
			_ = n.raft.Propose(proposal.data)
		}
	}
	n.held = nil
}
