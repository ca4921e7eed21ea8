package cluster

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shoal/shoal/cluster/failover"
	"github.com/shoal/shoal/replication"
)

// twoShards returns four nodes. The first serves slot 0 and the third is its replica.
func twoShards(t *testing.T) (primary, replica *testNode, all []*testNode) {
	all = form(t, seeded(t, 4, 1))
	return all[0], all[2], all
}

// takesOver waits for next to serve slot 0, and fails if both ever do.
func takesOver(t *testing.T, next, old *testNode) {
	t.Helper()
	until(t, "the replica serves", func() bool { return next.data.serves(0) })
	if old.data.serves(0) {
		t.Fatal("two nodes serve one slot")
	}
}

func TestReplicaReplacesACrashedPrimary(t *testing.T) {
	t.Parallel()
	primary, replica, all := twoShards(t)
	primary.Close()
	takesOver(t, replica, primary)
	until(t, "others redirect to it", func() bool { return text(all[1].Redirect(0, Internal)) == "MOVED 0 "+replica.address() })
	primary.start()
	allReady(t, all...)
	expect(t, primary.Redirect(0, Internal), "MOVED 0 "+replica.address())
}

func TestReplicaReplacesAPartitionedPrimary(t *testing.T) {
	for name, blocked := range map[string][2]bool{"both ways": {true, true}, "inbound": {true, false}, "outbound": {false, true}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			primary, replica, all := twoShards(t)
			isolate(primary, all, blocked[0], blocked[1])
			takesOver(t, replica, primary)
			until(t, "the old primary lets its clients go", func() bool { return !primary.data.Status().Leading })
			primary.Block(nil, nil)
			allReady(t, all...)
		})
	}
}

// Its messages still arrive, so it could have its replicas removed.
func TestDeafRaftLeaderProposesNothing(t *testing.T) {
	t.Parallel()
	nodes := form(t, seeded(t, 3, 2))
	primary := nodes[slices.IndexFunc(nodes, func(n *testNode) bool { return n.id == n.raft.Load().Status().Leader })]
	_ = primary.Failover(FailoverHandover)
	until(t, "the leader is the primary", func() bool { return primary.data.serves(0) })
	allReady(t, nodes...)
	isolate(primary, nodes, true, false)
	until(t, "a replica serves", func() bool {
		return slices.ContainsFunc(nodes, func(n *testNode) bool { return n != primary && n.data.serves(0) })
	})
}

func TestHealthyShardNeedsNoQuorum(t *testing.T) {
	t.Parallel()
	nodes := form(t, seeded(t, 6, 1))
	until(t, "there are five voters", func() bool { return len(nodes[0].raft.Load().Status().Voters) == 5 })
	for _, i := range []int{1, 2, 4, 5} {
		nodes[i].Close()
	}
	time.Sleep(time.Second)
	until(t, "the shard still serves", func() bool { return nodes[0].data.serves(0) })
	expect(t, nodes[3].Failover(FailoverHandover), "CLUSTERDOWN A majority of the cluster's voters is out of reach")
}

func TestHandover(t *testing.T) {
	t.Parallel()
	primary, replica, all := twoShards(t)
	expect(t, replica.Failover(FailoverHandover), "OK")
	takesOver(t, replica, primary)
	allReady(t, all...)

	expect(t, primary.Failover(FailoverForce), "OK")
	takesOver(t, primary, replica)
	allReady(t, all...)

	start := time.Now()
	expect(t, primary.Shutdown(context.Background()), "OK")
	t.Logf("shut down in %v", time.Since(start))
	takesOver(t, replica, primary)
}

func TestPrimaryWithAFailedDiskHandsOver(t *testing.T) {
	t.Parallel()
	primary, replica, _ := twoShards(t)
	primary.data.announce(func() { primary.data.status.DiskErr = errors.New("no space") })
	takesOver(t, replica, primary)
}

func TestOperatorDecidesWhenNoReplicaIsInSync(t *testing.T) {
	t.Parallel()
	all := form(t, seeded(t, 6, 1))
	primary, replica := all[0], all[3]
	until(t, "there are five voters", func() bool { return len(primary.raft.Load().Status().Voters) == 5 })
	replica.Close()
	until(t, "the primary is alone", func() bool { return len(primary.shard().InSync) == 1 })
	primary.Close()
	replica.start()
	until(t, "the replica is stuck", func() bool { return replica.seen.Load().state.Phase == failover.Stuck })

	advice := "CLUSTERDOWN The shard has no node that is sure to hold every acknowledged write. Bring back " +
		primary.address() + ", or accept the loss and run CLUSTER FAILOVER TAKEOVER on " + replica.address()
	expect(t, replica.Redirect(0, Internal), advice)
	settings := safeSettings()
	settings.NodeTimeout = time.Millisecond
	all[1].Configure(settings)
	until(t, "others give the same advice", func() bool { return text(all[1].Redirect(0, Internal)) == advice })
	expect(t, all[1].Redirect(6000, Internal), "OK")

	settings.RequireFullCoverage = true
	all[1].Configure(settings)
	until(t, "full coverage stops the other shards", func() bool { return !all[1].data.serves(6000) })
	expect(t, all[1].Redirect(6000, Internal), "CLUSTERDOWN The cluster is down")

	expect(t, replica.Failover(FailoverHandover), "ERR Master is down or failed, please use CLUSTER FAILOVER FORCE")
	expect(t, replica.Failover(FailoverForce), "ERR This replica may lack acknowledged writes. To promote it anyway, use CLUSTER FAILOVER TAKEOVER")
	expect(t, replica.Failover(FailoverTakeover), "OK")
	until(t, "both shards serve", func() bool { return replica.data.serves(0) && all[1].data.serves(6000) })
}

func TestOperatorIsSentToTheLatestLog(t *testing.T) {
	t.Parallel()
	all := form(t, seeded(t, 6, 2))
	until(t, "there are five voters", func() bool { return len(all[0].raft.Load().Status().Voters) == 5 })
	primary, outsider, empty, best := all[0], all[1], all[2], all[4]
	if empty.id > best.id {
		empty, best = best, empty
	}
	for _, replica := range []*testNode{empty, best} {
		replica.data.announce(func() { replica.data.status.DiskErr = errors.New("no space") })
	}
	until(t, "the primary is alone", func() bool { return len(primary.shard().InSync) == 1 })
	primary.Close()
	until(t, "the links are down", func() bool { return !empty.data.Status().Streaming && !best.data.Status().Streaming })
	empty.data.announce(func() { empty.data.status = replication.Status{Position: replication.Position{Epoch: 9}} })
	best.data.announce(func() { best.data.status = replication.Status{Position: replication.Position{Epoch: 1, Offset: 100}} })

	settings := safeSettings()
	settings.NodeTimeout = time.Millisecond
	outsider.Configure(settings)
	advice := "Bring back " + primary.address() + ", or accept the loss and run CLUSTER FAILOVER TAKEOVER on " + best.address()
	for _, n := range []*testNode{empty, best, outsider} {
		until(t, "it names the node with data", func() bool { return strings.HasSuffix(text(n.Redirect(0, Internal)), advice) })
	}
}

func TestCommitRuleFollowsTheSettings(t *testing.T) {
	t.Parallel()
	primary, replica, _ := twoShards(t)
	rule := func(replicas []string, sync bool, refusal string) func() bool {
		return func() (ok bool) {
			data := primary.data
			data.with(func() {
				ok = slices.Equal(data.rule.Replicas, replicas) && data.rule.Sync == sync && strings.HasPrefix(text(data.refusal), refusal)
			})
			return ok
		}
	}
	until(t, "commits wait for the replica", rule([]string{replica.ID()}, false, "OK"))
	settings := safeSettings()
	settings.ReplicaAck, settings.MinReplicasToWrite = false, 1
	primary.Configure(settings)
	until(t, "commits wait for nobody", rule(nil, false, "OK"))
	replica.Close()
	until(t, "writes are refused", rule(nil, true, "NOREPLICAS"))
	replica.start()
	until(t, "writes are taken again", rule(nil, false, "OK"))
}

func TestDeadVoterIsReplaced(t *testing.T) {
	t.Parallel()
	nodes := seeded(t, 4, 0)
	for _, n := range nodes {
		n.opts.Settings.FailoverTimeout = 150 * time.Millisecond
	}
	form(t, nodes)
	voters := nodes[0].raft.Load().Status().Voters
	i := slices.IndexFunc(nodes, func(n *testNode) bool { return n.id == voters[0] })
	nodes[i].Close()
	until(t, "the learner has its vote", func() bool {
		now := nodes[(i+1)%4].raft.Load().Status().Voters
		return len(now) == 3 && !slices.Contains(now, voters[0])
	})
}
