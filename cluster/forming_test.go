package cluster

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/shoal/shoal/cluster/consensus"
	"github.com/shoal/shoal/cluster/topology"
)

func TestSeedsFormThreeShards(t *testing.T) {
	t.Parallel()
	nodes := seeded(t, 6, 1)
	for i, n := range nodes {
		n.opts.Secret, n.opts.ExternalHost, n.opts.ExternalPort = "a secret", "outside.example", 7001+i
	}
	form(t, nodes)

	want := ""
	for i, slots := range []string{"0-5460", "5461-10922", "10923-16383"} {
		want += fmt.Sprintf("%s %d %d;", slots, 7001+i, 7004+i)
	}
	for _, n := range nodes {
		eventually(t, "CLUSTER SLOTS is whole", func() error {
			got := ""
			for _, entry := range n.Slots(External) {
				got += entry.String()
				for _, node := range entry.Nodes {
					got += " " + strconv.Itoa(node.Port)
				}
				got += ";"
			}
			if got != want {
				return fmt.Errorf("got %s, want %s", got, want)
			}
			return nil
		})
	}
	expect(t, nodes[0].Redirect(0, Internal), "OK")
	expect(t, nodes[3].Redirect(0, Internal), "MOVED 0 "+nodes[0].address())
	expect(t, nodes[0].Redirect(16383, Internal), "MOVED 16383 "+nodes[2].address())
	expect(t, nodes[0].Redirect(16383, External), "MOVED 16383 outside.example:7003")
	until(t, "there are five voters", func() bool { return len(nodes[0].raft.Load().Status().Voters) == 5 })
	if info := nodes[5].Info(); !strings.HasPrefix(info, "cluster_state:ok\r\ncluster_slots_assigned:16384\r\n") || !strings.Contains(info, "cluster_known_nodes:6\r\ncluster_size:3\r\n") {
		t.Errorf("CLUSTER INFO says %q", info)
	}
}

func TestFoundingWaitsForEverySeed(t *testing.T) {
	t.Parallel()
	nodes := seeded(t, 3, 0)
	nodes[0].start()
	nodes[1].start()
	time.Sleep(300 * time.Millisecond)
	expect(t, nodes[0].Ready(), "waiting for the seeds")
	expect(t, nodes[1].Redirect(0, Internal), "CLUSTERDOWN Hash slot not served")
	nodes[2].start()
	allReady(t, nodes...)
}

func TestDifferentSeedListsFoundNothing(t *testing.T) {
	t.Parallel()
	nodes := seeded(t, 3, 0)
	slices.SortFunc(nodes, func(a, b *testNode) int { return a.opts.Port - b.opts.Port })
	nodes[2].opts.Seeds = []string{nodes[1].address(), nodes[2].address()}
	for _, n := range nodes {
		n.start()
	}
	time.Sleep(500 * time.Millisecond)
	for _, n := range nodes {
		expect(t, n.Ready(), "waiting for the seeds")
	}
}

func TestJoinersBecomeReplicasOrSpares(t *testing.T) {
	t.Parallel()
	nodes := seeded(t, 3, 1)
	for _, n := range nodes {
		n.opts.Settings.NodeTimeout = 300 * time.Millisecond
	}
	form(t, nodes)
	primary, replica, spare := nodes[0], nodes[1], nodes[2]

	loaded := newNode(t)
	loaded.opts.Seeds, loaded.data.keys = primary.opts.Seeds, 10
	allReady(t, loaded.start())
	if spare.ShardID() == primary.ShardID() || loaded.ShardID() == primary.ShardID() {
		t.Fatal("a shard got more replicas than it should have")
	}

	until(t, "there are three voters", func() bool { return len(primary.raft.Load().Status().Voters) == 3 })
	replica.Close()
	until(t, "the spare replaces the replica", func() bool { return primary.shard().Lists(spare.id) })
	if loaded.ShardID() == primary.ShardID() {
		t.Error("a node that holds keys was made a replica")
	}
}

func TestEmptiedNodeRejoinsUnderANewID(t *testing.T) {
	t.Parallel()
	nodes := form(t, seeded(t, 3, 2))
	wiped, oldID := nodes[0], nodes[0].ID()
	wiped.Close()
	wiped.opts.Dir, wiped.data = t.TempDir(), newFakeData()
	wiped.start()
	until(t, "it is a replica in sync", func() bool { return nodes[1].shard().Lists(wiped.id) })
	if wiped.ID() == oldID || nodes[1].shard().Primary == wiped.id {
		t.Error("the emptied node kept its id or its role")
	}
	if list := nodes[1].Nodes(Internal); !strings.Contains(list, oldID+" :0@0 slave,fail,noaddr") {
		t.Errorf("CLUSTER NODES says\n%s", list)
	}
	until(t, "it has the old id's vote", func() bool {
		voters := nodes[1].raft.Load().Status().Voters
		return slices.Contains(voters, wiped.id) && !slices.Contains(voters, topology.NodeID(oldID))
	})
}

func TestRestartWithEveryAddressChanged(t *testing.T) {
	t.Parallel()
	nodes := form(t, seeded(t, 4, 1))
	var ids, seeds []string
	for _, n := range nodes {
		ids = append(ids, n.ID())
		n.Close()
		n.opts.Port = freePort(t)
		seeds = append(seeds, n.address())
	}
	for _, n := range nodes {
		n.opts.Seeds = seeds
		n.data.status.Short = true
	}
	form(t, nodes)
	for i, n := range nodes {
		if n.ID() != ids[i] {
			t.Errorf("node %d changed its id", i)
		}
		until(t, "its address is listed", func() bool { return strings.Contains(nodes[0].Nodes(Internal), n.ID()+" "+n.address()) })
	}
}

// This is the sequence of redis-cli --cluster create.
func TestMeetBuildsACluster(t *testing.T) {
	t.Parallel()
	var nodes []*testNode
	for i := range 6 {
		nodes = append(nodes, newNode(t).start())
		expect(t, nodes[i].SetConfigEpoch(strconv.Itoa(i+1)), "OK")
	}
	for i, slots := range [][]string{{"0", "99"}, {"100", "9999"}, {"10000", "16383"}} {
		expect(t, nodes[i].AddSlotsRange(slots), "OK")
	}
	var wg sync.WaitGroup
	for _, n := range nodes[1:] {
		wg.Go(func() { expect(t, n.meet(nodes[0]), "OK") })
	}
	wg.Wait()
	allReady(t, nodes...)
	for i, n := range nodes[3:] {
		until(t, "all have met", func() bool { return len(n.seen.Load().Nodes) == 6 })
		expect(t, n.Replicate(nodes[i].ID()), "OK")
	}
	allReady(t, nodes...)
	lines, err := nodes[4].Replicas(nodes[1].ID(), Internal)
	want := fmt.Sprintf("%s %s@%d myself,slave %s 0 0 2 connected", nodes[4].ID(), nodes[4].address(), nodes[4].opts.Port+BusPortOffset, nodes[1].ID())
	if err != nil || !slices.Equal(lines, []string{want}) {
		t.Errorf("CLUSTER REPLICAS gave %q, %v; want %q", lines, err, want)
	}

	// Without seeds, one MEET for each brings nodes together at new addresses.
	for _, n := range nodes {
		n.Close()
	}
	for _, n := range nodes {
		n.opts.Port = freePort(t)
		expect(t, n.start().meet(nodes[0]), "OK")
	}
	allReady(t, nodes...)
}

func TestMeetRefusesWhatCannotMerge(t *testing.T) {
	t.Parallel()
	a, b, c, d, e := newNode(t).start(), newNode(t).start(), newNode(t).start(), newNode(t).start(), newNode(t).start()
	expect(t, a.AddSlots([]string{"7"}), "OK")
	expect(t, e.AddSlots([]string{"7"}), "OK")
	expect(t, a.meet(b), "OK")
	expect(t, c.meet(d), "OK")
	until(t, "two pairs have formed", func() bool { return len(a.seen.Load().Nodes) == 2 && len(c.seen.Load().Nodes) == 2 })
	expect(t, a.meet(c), "ERR Both nodes are in clusters of several nodes, and those cannot be merged")
	expect(t, a.meet(e), "ERR Slot 7 is already busy")
	if !e.data.serves(7) {
		t.Error("the refused node lost its slot")
	}

	locked := newNode(t)
	locked.opts.Secret = "a secret"
	expect(t, a.meet(locked.start()), "ERR only one of the two nodes has a cluster secret")
}

func TestStartNamesWhatIsWrong(t *testing.T) {
	t.Parallel()
	for want, spoil := range map[string]func(*Options){
		"cannot listen on the cluster bus port": func(o *Options) {
			listener, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(o.Port+BusPortOffset))
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { listener.Close() })
		},
		"missing/cluster.state": func(o *Options) { o.Dir += "/missing" },
		"not a cluster state file": func(o *Options) {
			if err := os.WriteFile(filepath.Join(o.Dir, consensus.FileName), []byte("junk"), 0o600); err != nil {
				t.Fatal(err)
			}
		},
		`the seed "nowhere"`: func(o *Options) { o.Seeds = []string{"nowhere"} },
		"not a host name":    func(o *Options) { o.AnnounceHost = "two words" },
		"set cluster-port":   func(o *Options) { o.Port = 60000 },
	} {
		n := newNode(t)
		n.opts.Replication, n.opts.Keyspace = n.data, n.data
		spoil(&n.opts)
		if _, err := Start(n.opts); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}
