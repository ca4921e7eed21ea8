package test

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/shoal/shoal/internal/launch"
)

// outvoted returns a cluster of two shards, its keys written, and a majority of
// its voters that leaves each shard a node.
func outvoted(t *testing.T) (f *fleet, doomed, survivors []*launch.Server) {
	f = startFleet(t, 8, 3, "--failover-timeout", "300")
	for deadline := time.Now().Add(20 * time.Second); strings.Count(f.info(f.Nodes[0], "cluster_raft_voters"), ",") < 4; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the cluster never had five voters")
		}
	}
	f.eachKey(f.Nodes[0], func(client *redis.ClusterClient, key string) error { return client.Set(t.Context(), key, key, 0).Err() })
	f.expect(f.Nodes[:1], "OK", "acl", "setuser", "kept", "on", ">pw")
	voters := f.info(f.Nodes[0], "cluster_raft_voters")
	for _, node := range f.Nodes {
		if len(doomed) < 3 && strings.Contains(voters, f.ask(node, "cluster", "myid")) {
			doomed = append(doomed, node)
		} else {
			survivors = append(survivors, node)
		}
	}
	return f, doomed, survivors
}

func (f *fleet) eachKey(through *launch.Server, do func(*redis.ClusterClient, string) error) {
	f.t.Helper()
	client := redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{through.Addr()}, MaxRedirects: 20})
	defer client.Close()
	for i := range 100 {
		if err := do(client, "key"+strconv.Itoa(i)); err != nil {
			f.t.Fatal(i, err)
		}
	}
}

func (f *fleet) recoverThrough(node *launch.Server) {
	f.t.Helper()
	f.await(node, "Nothing has been changed", "cluster", "recover")
	f.expect(only(node), "does not confirm", "cluster", "recover", "yes")
	plan := strings.Fields(f.ask(node, "cluster", "recover"))
	f.expect(only(node), "new voters", "cluster", "recover", plan[len(plan)-1])
}

func TestRecoveryFromALostMajority(t *testing.T) {
	f, doomed, survivors := outvoted(t)
	f.expect(survivors[:1], "nothing to recover", "cluster", "recover")
	for _, node := range doomed {
		node.Kill()
	}
	f.expect(survivors[:1], "nothing to recover", "cluster", "recover")
	f.Nodes = survivors
	f.recoverThrough(survivors[len(survivors)-1])
	f.ready()
	f.expect(survivors, "nothing to recover", "cluster", "recover")
	f.expect(survivors, "OK", "auth", "kept", "pw")
	f.eachKey(survivors[0], func(client *redis.ClusterClient, key string) error {
		if got := client.SetArgs(t.Context(), key, "later", redis.SetArgs{Get: true}); got.Val() != key {
			t.Fatal(got)
		}
		return nil
	})

	// The old majority comes back all at once, and only falls in line.
	f.restart(doomed...)
	f.Nodes = slices.Concat(survivors, doomed)
	f.ready()
	if primaries := f.primaries(); len(primaries) != 2 || slices.ContainsFunc(primaries, func(node *launch.Server) bool { return slices.Contains(doomed, node) }) {
		t.Fatalf("%d primaries, or one that came back", len(primaries))
	}
	f.restart(f.Nodes...)
	f.ready()
	f.eachKey(doomed[0], func(client *redis.ClusterClient, key string) error {
		if got := client.Get(t.Context(), key); got.Val() != "later" {
			t.Fatal(got)
		}
		return nil
	})
}

func TestAVoterThatWentOnIsKeptOutOfTheRecoveredCluster(t *testing.T) {
	f, doomed, survivors := outvoted(t)
	for _, node := range survivors {
		node.Kill()
	}
	f.await(doomed[0], "OK", "acl", "setuser", "unseen", "on")
	for _, node := range doomed {
		node.Kill()
	}
	f.restart(survivors...)
	f.Nodes = survivors
	f.recoverThrough(survivors[0])
	f.ready()

	_ = doomed[0].Restart() // It may stop before it answers.
	select {
	case <-doomed[0].Exited():
	case <-time.After(10 * time.Second):
		t.Fatal("the old voter still runs")
	}
	if err := doomed[0].Restart(); err == nil || !strings.Contains(err.Error(), "recovered without this node") {
		t.Fatal(err)
	}
	if err := doomed[0].Wipe(); err != nil {
		t.Fatal(err)
	}
	f.restart(doomed[0])
	f.Nodes = append(f.Nodes, doomed[0])
	f.ready()
	f.expect(f.Nodes, "[default kept]", "acl", "users")
}
