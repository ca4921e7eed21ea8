package differential

import (
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/shoal/shoal/internal/launch"
)

func importCommand(t *testing.T, args ...string) *exec.Cmd {
	binary, err := launch.Shoal()
	noError(t, err)
	return exec.CommandContext(t.Context(), binary, append([]string{"import"}, args...)...)
}

func runImport(t *testing.T, args ...string) (string, error) {
	out, err := importCommand(t, args...).CombinedOutput()
	return string(out), err
}

// following is a run of shoal import --follow.
type following struct {
	t       *testing.T
	command *exec.Cmd
	log     string
}

func startFollowing(t *testing.T, source, target *client, flags ...string) *following {
	f := &following{t, importCommand(t, append(flags, "redis://"+source.server.Addr(), "--to", target.server.Addr(), "--follow")...), t.TempDir() + "/log"}
	log, err := os.Create(f.log)
	noError(t, err)
	defer log.Close()
	f.command.Stderr = log
	noError(t, f.command.Start())
	return f
}

func (f *following) output() string {
	text, _ := os.ReadFile(f.log)
	return string(text)
}

func (f *following) await(want string) {
	f.t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !strings.Contains(f.output(), want); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) || strings.Contains(f.output(), "shoal:") && !strings.Contains(f.output(), want) {
			f.t.Fatalf("seed %d: import has not said %q:\n%s", *seed, want, f.output())
		}
	}
}

func (f *following) finish() {
	f.t.Helper()
	f.await("Following the source")
	noError(f.t, f.command.Process.Signal(os.Interrupt))
	f.await("the target has every write;")
	noError(f.t, f.command.Wait())
}

func startShoalCluster(t *testing.T, count, replicas int) (nodes []*client) {
	var ports []int
	var seeds []string
	for range count {
		port, err := launch.FreePort()
		noError(t, err)
		ports, seeds = append(ports, port), append(seeds, fmt.Sprint("127.0.0.1:", port))
	}
	for _, port := range ports {
		nodes = append(nodes, connect(t, startOn(t, port, *binary, "--cluster-enabled", "yes", "--cluster-replicas", fmt.Sprint(replicas), "--cluster-seeds", strings.Join(seeds, ","))))
	}
	for _, c := range nodes {
		await(t, c.server, "the cluster", func() bool { return strings.Contains(c.do("CLUSTER", "INFO").text, "cluster_ready:yes") })
	}
	return nodes
}

func primariesOf(nodes []*client) []*client {
	return slices.DeleteFunc(slices.Clone(nodes), func(c *client) bool { return c.info("role") != "master" })
}

func clusterContent(nodes []*client) map[place]entry {
	entries := map[place]entry{}
	for _, c := range primariesOf(nodes) {
		maps.Copy(entries, c.portable(1))
	}
	return entries
}

func TestImportFollowsEveryWrite(t *testing.T) {
	cluster, single := startShoalCluster(t, 3, 0), connect(t, start(t, *binary))
	eachPeer(t, func(t *testing.T, name, peer string) {
		for _, c := range append(cluster, single) {
			c.must("FLUSHALL")
		}
		source := start(t, peer, "--repl-diskless-sync-delay", "0", "--repl-backlog-size", "16mb")
		writer, old := connect(t, source), connect(t, source)
		random := traffic{generator: newGenerator(everyCommand, 2)}
		random.send(writer, *steps/4)
		whole, picked := startFollowing(t, old, single), startFollowing(t, old, cluster[0], "--db", "0")
		for round := range 6 {
			if random.send(writer, *steps/6); round == 3 {
				whole.await("Following the source")
				old.must("CLIENT", "KILL", "TYPE", "replica")
			}
			old.must("INCR", "mark")
			if old.must("WAIT", "2", "10000").number() != 2 {
				t.Fatalf("seed %d: no acknowledgement:\n%s%s", *seed, whole.output(), picked.output())
			}
			expectSame(t, "on one node", single.portable(databases), old.portable(databases), random.sent)
			expectSame(t, "on a cluster", clusterContent(cluster), old.portable(1), random.sent)
		}
		whole.finish()
		picked.finish()
		if name == "redis-8.8" && strings.Contains(whole.output()+picked.output(), "differs") {
			t.Errorf("seed %d: verification had to repair:\n%s%s", *seed, whole.output(), picked.output())
		}
	})
}

func TestImportKeepsAKeyThatIsProlongedLate(t *testing.T) {
	needRedis(t)
	old, target := connect(t, start(t, "redis-server", "--repl-diskless-sync-delay", "0")), connect(t, start(t, *binary))
	f := startFollowing(t, old, target)
	f.await("Following the source")
	old.script("HSET session user ann; PEXPIRE session 500; WAIT 1 0")
	noError(t, f.command.Process.Signal(syscall.SIGSTOP))
	old.script("HSET session page 2; PEXPIRE session 100000")
	time.Sleep(1800 * time.Millisecond)
	noError(t, f.command.Process.Signal(syscall.SIGCONT))
	f.finish()
	expectSame(t, "after the lag", target.portable(1), old.portable(1), nil)
}

func TestImportRefusesBeforeItWrites(t *testing.T) {
	const fixture = "testdata/redis-8.8/snapshot-base/dump.rdb"
	cluster := startShoalCluster(t, 3, 0)
	sound, err := os.ReadFile(fixture)
	noError(t, err)
	cut, module := t.TempDir()+"/cut.rdb", t.TempDir()+"/module.rdb"
	noError(t, os.WriteFile(cut, sound[:len(sound)-20], 0o600))
	noError(t, os.WriteFile(module, []byte("REDIS0011\x00\x01k\x01v\x07\x03odd\x81\x69\xb7\x1d\x79\xf8\x21\x88\x00"), 0o600))
	for path, want := range map[string]string{fixture: "uses database 3", cut: "the data ends early", module: `key "odd": the module type "abcdefghi" is not supported`} {
		if out, err := runImport(t, path, "--to", cluster[1].server.Addr()); err == nil || !strings.Contains(out, want) || len(clusterContent(cluster)) > 0 {
			t.Errorf("%s: got %v: %s", path, err, out)
		}
	}
	for _, step := range []struct{ flags, want string }{{"--db 3", "verified 1 keys"}, {"--db 0", "already has keys"}, {"--db 0 --replace", "verified"}} {
		if out, _ := runImport(t, append(strings.Fields(step.flags), fixture, "--to", cluster[1].server.Addr())...); !strings.Contains(out, step.want) {
			t.Errorf("%s: %s", step.flags, out)
		}
	}
	if _, kept := clusterContent(cluster)[place{key: "other"}]; !kept || cluster[2].do("FCALL", "answer", "0").text != "42" {
		t.Error("the earlier key or the function is missing")
	}
}

func TestImportOfAClusterOutlastsChangesOnBothSides(t *testing.T) {
	needRedis(t)
	var source []*client
	create := []string{"--cluster", "create"}
	for range 4 {
		source = append(source, connect(t, start(t, "redis-server", "--cluster-enabled", "yes", "--repl-diskless-sync-delay", "0")))
	}
	for _, c := range source[:3] {
		create = append(create, c.server.Addr())
	}
	tool := func(args ...string) {
		t.Helper()
		if out, err := exec.Command("redis-cli", append(args, "--cluster-yes")...).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
	}
	id := func(c *client) string { return c.must("CLUSTER", "MYID").text }
	tool(create...)
	tool("--cluster", "add-node", source[3].server.Addr(), source[0].server.Addr(), "--cluster-slave", "--cluster-master-id", id(source[0]))
	source[3].awaitInfo("replication", "master_link_status:up")
	for _, c := range source {
		await(t, c.server, "word of the replica", func() bool { return len(c.do("CLUSTER", "REPLICAS", id(source[0])).items) == 1 })
	}
	target := startShoalCluster(t, 6, 1)

	ctx, stop := context.WithCancel(t.Context())
	var writing sync.WaitGroup
	defer writing.Wait()
	defer stop()
	writing.Go(func() {
		clients := redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{source[1].server.Addr()}})
		defer clients.Close()
		for i := 0; ctx.Err() == nil; i++ {
			tag := fmt.Sprint("{", i%1000, "}")
			clients.Incr(ctx, tag+"count")
			clients.RPush(ctx, tag+"in", i)
			clients.LMove(ctx, tag+"in", tag+"out", "LEFT", "RIGHT")
			time.Sleep(200 * time.Microsecond)
		}
	})
	f := startFollowing(t, source[1], target[0])
	f.await("Following the source")

	source[2].must("FLUSHALL")
	owners := primariesOf(target)
	tool("--cluster", "reshard", owners[0].server.Addr(), "--cluster-from", id(owners[0]), "--cluster-to", id(owners[2]), "--cluster-slots", "30")
	first := owners[0].must("CLUSTER", "SLOTS").items[0]
	taker := owners[slices.IndexFunc(owners, func(c *client) bool { return id(c) != first.items[2].items[2].text })]
	taker.must("CLUSTER", "MIGRATION", "IMPORT", first.items[0].text, first.items[1].text)
	await(t, taker.server, "the target's slots", func() bool {
		return taker.must("CLUSTER", "SLOTS").items[0].items[2].items[2].text == id(taker)
	})
	victim := owners[1]
	victim.server.Kill()
	target = slices.DeleteFunc(target, func(c *client) bool { return c == victim })
	source[3].must("CLUSTER", "FAILOVER")
	f.await("has taken over")
	await(t, source[3].server, "the source to agree", func() bool {
		return exec.Command("redis-cli", "--cluster", "check", source[1].server.Addr()).Run() == nil
	})
	tool("--cluster", "reshard", source[1].server.Addr(), "--cluster-from", id(source[1]), "--cluster-to", id(source[2]), "--cluster-slots", "200")
	source[1].must("CLUSTER", "MIGRATION", "IMPORT", "0", "500")
	await(t, source[1].server, "the slots", func() bool { return strings.Contains(source[2].do("CLUSTER", "NODES").text, " 0-500 ") })
	f.await("moving slots")
	stop()
	writing.Wait()
	f.finish()
	want := clusterContent(source)
	if expectSame(t, f.output(), clusterContent(target), want, nil); len(want) < 1000 {
		t.Errorf("the source has only %d keys", len(want))
	}
	t.Log(f.output())
}
