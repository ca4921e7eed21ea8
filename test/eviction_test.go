package test

import (
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/shoal/shoal/engine/enginetest"
	"github.com/shoal/shoal/internal/launch"
)

type cacheNode struct {
	*launch.Server
	*enginetest.Client
}

func startCache(t *testing.T, args ...string) cacheNode {
	binary, err := launch.Shoal()
	if err != nil {
		t.Fatal(err)
	}
	server, err := launch.Start(launch.Options{Binary: binary, Args: append(args, "--appendonly", "no", "--maxmemory-policy", "allkeys-lru")})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	return cacheNode{server, enginetest.Dial(t, server.Addr())}
}

func (n cacheNode) number(field string) int {
	_, rest, _ := strings.Cut(n.Do("INFO").Text, "\n"+field+":")
	text, _, _ := strings.Cut(rest, "\r")
	value, _ := strconv.Atoi(text)
	return value
}

func TestStalledReplicaEvictsNoKey(t *testing.T) {
	primary := startCache(t, "--maxmemory", "2mb", "--replica-ack", "no", "--repl-backlog-size", "1mb")
	replica := startCache(t, "--maxmemory", "1mb", "--replicaof", "127.0.0.1", strconv.Itoa(primary.Port))
	awaitReplica := func() {
		if reply := primary.Do("WAIT", "1", "20000"); reply.Text != "1" {
			t.Fatal("the replica has not caught up:", reply)
		}
	}
	value := strings.Repeat("v", 20_000)
	for i := range 200 {
		primary.Do("SET", strconv.Itoa(i), value)
	}
	awaitReplica()
	key, evicted, uncounted := primary.Do("RANDOMKEY").Text, primary.number("evicted_keys"), primary.number("mem_not_counted_for_evict")
	if err := replica.Signal(syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	for range 2000 {
		primary.Do("SET", key, value)
	}
	if grown := primary.number("mem_not_counted_for_evict") - uncounted; evicted < 100 || primary.number("evicted_keys") != evicted || grown < 20<<20 {
		t.Errorf("evictions went from %d to %d while the backlog grew by %d", evicted, primary.number("evicted_keys"), grown)
	}
	if err := replica.Signal(syscall.SIGCONT); err != nil {
		t.Fatal(err)
	}
	awaitReplica()
	for deadline := time.Now().Add(20 * time.Second); replica.Do("DBSIZE").Text != strconv.Itoa(200-evicted); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("the replica has %s keys, want %d", replica.Do("DBSIZE").Text, 200-evicted)
		}
	}
	if own := replica.number("evicted_keys"); own != 0 {
		t.Errorf("the replica evicted %d keys by itself", own)
	}
}
