package cluster

import (
	"slices"
	"testing"
	"time"

	"github.com/shoal/shoal/cluster/failover"
)

// Past a few nodes, seeds are sampled and learners get fewer heartbeats.
func TestLargeCluster(t *testing.T) {
	nodes := form(t, seeded(t, 16, 1))
	until(t, "there are five voters", func() bool { return len(nodes[0].raft.Load().Status().Voters) == 5 })
	voters := nodes[0].raft.Load().Status().Voters
	var learners []*testNode
	for _, n := range nodes {
		if n.shard().Primary != n.id && !slices.Contains(voters, n.id) {
			learners = append(learners, n)
		}
	}
	deaf, heir := learners[0], learners[1]

	before := deaf.shard()
	isolate(deaf, nodes, true, false)
	until(t, "the deaf replica is left out", func() bool { return !nodes[0].seen.Load().Shards[before.ID].Lists(deaf.id) })
	time.Sleep(safeSettings().FailoverTimeout)
	if after := nodes[0].seen.Load().Shards[before.ID]; after.Epoch != before.Epoch {
		t.Errorf("a learner that hears nothing took the shard from epoch %d to %d", before.Epoch, after.Epoch)
	}

	nodes[slices.IndexFunc(nodes, func(n *testNode) bool { return n.id == heir.shard().Primary })].Close()
	until(t, "a learner takes over", func() bool { return heir.seen.Load().state.Phase == failover.Serving })
}
