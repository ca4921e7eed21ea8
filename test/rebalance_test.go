package test

import (
	"context"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/shoal/shoal/internal/launch"
)

func TestRebalanceAndRemove(t *testing.T) {
	t.Parallel()
	members, addresses := startMembers(t, 7)
	first := members[0]
	first.say("CLUSTER ADDSLOTSRANGE 0 16383 -> OK")
	for _, m := range members[1:] {
		m.say("CLUSTER MEET 127.0.0.1 %d -> OK", first.Port)
	}
	members[1].await("OK", "CLUSTER", "REPLICATE", first.id())
	awaitReady(members)
	binary, _ := launch.Shoal()
	shoal := func(succeeds bool, want string, args ...string) { t.Helper(); wantOutput(t, succeeds, want, args...) }
	load := startTraffic(t, addresses, 60, 400)

	shoal(false, "primary of the only shard", "remove", first.Addr(), first.Addr())
	shoal(true, "Move 5,461 slots", "rebalance", first.Addr(), "--dry-run")
	first.await("cluster_size:1", "CLUSTER", "INFO")
	sha := first.do("SCRIPT", "LOAD", "return 1").Text
	for _, after := range []time.Duration{30, 120} {
		interrupted := exec.CommandContext(t.Context(), binary, "rebalance", first.Addr())
		if err := interrupted.Start(); err != nil {
			t.Fatal(err)
		}
		time.Sleep(after * time.Millisecond)
		_ = interrupted.Process.Signal(syscall.SIGKILL)
		_ = interrupted.Wait()
	}
	shoal(true, "without slots: a shard takes 2 nodes", "rebalance", first.Addr())
	shoal(true, "The 3 shards are even already", "rebalance", "redis://"+members[6].Addr())
	if replicas := strings.Count(first.do("CLUSTER", "NODES").Text, "slave"); replicas != 3 {
		t.Errorf("there are %d replicas", replicas)
	}
	for _, m := range members {
		if !strings.Contains(m.do("INFO", "REPLICATION").Text, "role:master\r\nconnected_slaves:0") {
			m.await("[1]", "SCRIPT", "EXISTS", sha)
		}
	}

	// Every key is in the first shard's first 60 slots.
	shoal(true, "Moved ", "rebalance", first.Addr(), "--by", "memory")
	if keys := first.do("DBSIZE").String(); len(keys) != len("8000") {
		t.Errorf("of some 24,000 keys the first shard keeps %s", keys)
	}
	shoal(false, "has no node", "remove", first.Addr(), "127.0.0.1:1")
	shoal(true, "dry run", "remove", first.Addr(), first.id()[:8], "--dry-run")
	shoal(true, "Removed "+first.Addr(), "remove", first.Addr(), first.Addr())
	shoal(true, "removed already", "remove", members[1].Addr(), first.Addr())
	members[1].await("cluster_known_nodes:6", "CLUSTER", "INFO")
	members[1].await("cluster_size:2", "CLUSTER", "INFO")
	if failed := load.failed.Load(); failed > 0 {
		t.Errorf("%d commands failed", failed)
	}
	load.finish()
}

func TestRemoveThatCannotGoOn(t *testing.T) {
	t.Parallel()
	members, _ := twoShards(t)
	source, target := members[0], members[1]
	target.awaitMigration(target.startImport(0, 0), "completed")
	source.say("SETRANGE b 3000000 x -> 3000001")
	target.say("CONFIG SET maxmemory 2mb -> OK")
	wantOutput(t, false, "its maxmemory is 2.0 MiB", "remove", target.Addr(), source.Addr(), "--dry-run")

	target.say("CONFIG SET maxmemory 0 -> OK\nCLIENT PAUSE 20000 WRITE -> OK")
	var removal sync.WaitGroup
	defer removal.Wait()
	removal.Go(func() {
		wantOutput(t, false, "a migration is held up", "remove", target.Addr(), source.Addr(), "--timeout", "300ms")
	})
	source.await("in_progress", "CLUSTER", "MIGRATION", "STATUS", "ALL")
	source.Kill()
	members[2].Kill()
}

// wantOutput runs the shoal command.
func wantOutput(t *testing.T, succeeds bool, want string, args ...string) {
	t.Helper()
	binary, _ := launch.Shoal()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	output, err := exec.CommandContext(ctx, binary, args...).CombinedOutput()
	if (err == nil) != succeeds || !strings.Contains(string(output), want) {
		t.Errorf("%s: %v, want %q in:\n%s", args, err, want, output)
	}
}
