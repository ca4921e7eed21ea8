package test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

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

// churn writes several times what a node holds, in values of every kind, and reads some back.
func churn(t *testing.T, client *redis.ClusterClient, prefix string) {
	var writers sync.WaitGroup
	for writer := range 4 {
		writers.Go(func() {
			members := make([]any, 200)
			for i := range members {
				members[i] = strings.Repeat("m", i%2) + strconv.Itoa(i)
			}
			for batch := range 10 {
				_, err := client.Pipelined(t.Context(), func(p redis.Pipeliner) error {
					for i := range 100 {
						key := fmt.Sprintf("%s:%d:%d:%d", prefix, writer, batch, i)
						p.Set(t.Context(), key, strings.Repeat("v", i*30), time.Hour)
						p.IncrBy(t.Context(), prefix+strconv.Itoa(i), 1000)
						if i%10 == 0 {
							p.SAdd(t.Context(), key+"s", members...)
							p.RPush(t.Context(), key+"l", members...)
							p.Exists(t.Context(), key)
						}
					}
					return nil
				})
				if err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	writers.Wait()
}

func TestClusterEvictsAlikeOnReplicas(t *testing.T) {
	const limit = 2 << 20
	members, addresses := startMembers(t, 4)
	members[0].say("CLUSTER ADDSLOTSRANGE 0 8191 -> OK")
	members[1].say("CLUSTER ADDSLOTSRANGE 8192 16383 -> OK")
	for _, m := range members[1:] {
		m.say("CLUSTER MEET 127.0.0.1 %d -> OK", members[0].Port)
	}
	for i, m := range members {
		m.say("CONFIG SET maxmemory %d maxmemory-policy %s -> OK", limit, []string{"allkeys-adaptive", "allkeys-lru"}[i%2])
		if i >= 2 {
			m.await("OK", "CLUSTER", "REPLICATE", members[i-2].id())
		}
	}
	awaitReady(members)
	client := redis.NewClusterClient(&redis.ClusterOptions{Addrs: addresses, ReadTimeout: time.Minute})
	defer client.Close()
	nodeOf := func(m member) cacheNode { return cacheNode{m.Server, enginetest.Dial(t, m.Addr())} }
	// check takes each replica's count of evictions from before.
	check := func(primaries, replicas []member, before [2]int) {
		for i := range primaries {
			primary, replica := nodeOf(primaries[i]), nodeOf(replicas[i])
			eventually(t, func() error {
				want, got := slices.Sorted(slices.Values(primary.Do("KEYS", "*").Texts())), slices.Sorted(slices.Values(replica.Do("KEYS", "*").Texts()))
				if used := primary.number("used_memory") - primary.number("mem_not_counted_for_evict"); len(want) < 100 || !slices.Equal(got, want) || used > limit {
					return fmt.Errorf("shard %d has %d keys in %d bytes, and its replica %d", i, len(want), used, len(got))
				}
				return nil
			})
			if evicted := primary.number("evicted_keys"); evicted < 500 || replica.number("evicted_keys") != before[i] {
				t.Errorf("shard %d evicted %d keys, and its replica %d", i, evicted, replica.number("evicted_keys")-before[i])
			}
		}
	}
	churn(t, client, "a")
	check(members[:2], members[2:], [2]int{})
	for _, m := range members[2:] {
		m.await("OK", "CLUSTER", "FAILOVER")
		m.await("role:master", "INFO", "replication")
	}
	awaitReady(members)
	// A primary may go on evicting for a moment after the last write.
	evicted := [2]int{nodeOf(members[0]).number("evicted_keys"), nodeOf(members[1]).number("evicted_keys")}
	churn(t, client, "b")
	check(members[2:], members[:2], evicted)
}
