package test

import (
	"fmt"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/shoal/shoal/engine/enginetest"
	"github.com/shoal/shoal/internal/hashslot"
	"github.com/shoal/shoal/internal/launch"
	"github.com/shoal/shoal/internal/localcluster"
)

func wantReply(t *testing.T, got enginetest.Reply, format string, args ...any) {
	t.Helper()
	if want := fmt.Sprintf(format, args...); got.String() != want {
		t.Fatalf("got %.200s, want %.200s", got, want)
	}
}

func TestClusterPubSub(t *testing.T) {
	binary, err := launch.Shoal()
	if err != nil {
		t.Fatal(err)
	}
	ports := make([]int, 4)
	for i := range ports {
		if ports[i], err = launch.FreePort(); err != nil {
			t.Fatal(err)
		}
	}
	cluster, err := localcluster.Start(t.Context(), localcluster.Options{Binary: binary, Ports: ports, Replicas: 1, Dir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = cluster.Stop() }()
	nodes := cluster.Nodes
	dial := func(t *testing.T, i int) *enginetest.Client { return enginetest.Dial(t, nodes[i].Addr()) }
	// Node 0 has the low slots, and so the channel "b".
	replica := 2
	if dial(t, 3).Do("CLUSTER", "MYSHARDID").Text == dial(t, 0).Do("CLUSTER", "MYSHARDID").Text {
		replica = 3
	}
	slot := hashslot.Of([]byte("b"))

	t.Run("a subscription is in force everywhere once confirmed", func(t *testing.T) {
		for from := range nodes {
			for to := range nodes {
				publisher, subscriber := dial(t, from), dial(t, to)
				for i := range 10 {
					channel := fmt.Sprint(from, "-", to, "-", i)
					subscriber.Do("SUBSCRIBE", channel)
					publisher.Do("PUBLISH", channel, "m")
					wantReply(t, subscriber.Next(), `["message" %q "m"]`, channel)
				}
			}
		}
	})

	t.Run("keyspace events stay on the nodes that have the key", func(t *testing.T) {
		var listeners []*enginetest.Client
		for i := range nodes {
			c := dial(t, i)
			c.Do("CONFIG", "SET", "notify-keyspace-events", "KA")
			c.Do("SUBSCRIBE", "__keyspace@0__:b", "end")
			c.Next()
			listeners = append(listeners, c)
		}
		writer := dial(t, 0)
		writer.Do("HSETEX", "b", "PX", "1", "FIELDS", "1", "f", "v")
		for i, events := range map[int]string{0: "hset hexpire hexpired del", replica: "hset hexpire hdel del"} {
			for event := range strings.FieldsSeq(events) {
				wantReply(t, listeners[i].Next(), `["message" "__keyspace@0__:b" %q]`, event)
			}
		}
		writer.Do("PUBLISH", "end", "")
		for _, c := range listeners {
			wantReply(t, c.Next(), `["message" "end" ""]`)
		}
	})

	t.Run("go-redis", func(t *testing.T) {
		for _, protocol := range []int{2, 3} {
			client := redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{nodes[0].Addr()}, Protocol: protocol})
			defer client.Close()
			for publish, subscription := range map[string]*redis.PubSub{
				"publish": client.PSubscribe(t.Context(), "ne?s"), "spublish": client.SSubscribe(t.Context(), "news"),
			} {
				if _, err := subscription.ReceiveTimeout(t.Context(), 10*time.Second); err != nil {
					t.Fatal(err)
				}
				payload := func(i int) string { return strings.Repeat(strconv.Itoa(i), i*i/10) }
				pipeline := client.Pipeline()
				if publish == "publish" {
					// A cluster client spreads these over its connections, and so loses their order.
					node := redis.NewClient(&redis.Options{Addr: nodes[replica].Addr(), Protocol: protocol})
					defer node.Close()
					pipeline = node.Pipeline()
				}
				for i := range 300 {
					if publish == "publish" {
						pipeline.Publish(t.Context(), "news", payload(i))
					} else {
						pipeline.SPublish(t.Context(), "news", payload(i))
					}
				}
				if _, err := pipeline.Exec(t.Context()); err != nil {
					t.Fatal(err)
				}
				for i := range 300 {
					got, err := subscription.ReceiveTimeout(t.Context(), 10*time.Second)
					if message, ok := got.(*redis.Message); !ok || message.Payload != payload(i) {
						t.Fatalf("%s %d: %.100v, %v", publish, i, got, err)
					}
				}
				subscription.Close()
			}
		}
	})

	t.Run("a message waits for the writes before it", func(t *testing.T) {
		publisher, subscriber := dial(t, 0), dial(t, 0)
		subscriber.Do("SUBSCRIBE", "done")
		_ = nodes[replica].Signal(syscall.SIGSTOP)
		time.Sleep(20 * time.Millisecond)
		fmt.Fprint(publisher, "MULTI\r\nSET b 1\r\nPUBLISH done 1\r\nEXEC\r\nPUBLISH done 2\r\n")
		time.Sleep(50 * time.Millisecond)
		early := subscriber.Do("PING")
		_ = nodes[replica].Signal(syscall.SIGCONT)
		wantReply(t, early, `["pong" ""]`)
		wantReply(t, subscriber.Next(), `["message" "done" "1"]`)
		wantReply(t, subscriber.Next(), `["message" "done" "2"]`)
	})

	t.Run("restart and failover", func(t *testing.T) {
		far, near := dial(t, 1), dial(t, replica)
		far.Do("SUBSCRIBE", "a")
		wantReply(t, near.Do("SSUBSCRIBE", "b"), `["ssubscribe" "b" 1]`)
		wantReply(t, dial(t, 0).Do("SPUBLISH", "b", "before"), "0")
		wantReply(t, near.Next(), `["smessage" "b" "before"]`)
		nodes[0].Kill()
		for c, deadline := dial(t, replica), time.Now().Add(10*time.Second); c.Do("SET", "b", "2").String() != "OK"; time.Sleep(10 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatal("the replica did not take over")
			}
		}
		if err := nodes[0].Restart(); err != nil {
			t.Fatal(err)
		}
		publisher := dial(t, 0)
		for strings.HasPrefix(publisher.Do("PUBLISH", "a", "after").String(), "-LOADING") {
			time.Sleep(time.Millisecond)
		}
		wantReply(t, far.Next(), `["message" "a" "after"]`)
		publisher.Do("SPUBLISH", "b", "after")
		wantReply(t, near.Next(), `["smessage" "b" "after"]`)
	})

	t.Run("shard channels follow the slot", func(t *testing.T) {
		outside, subscriber := dial(t, 1), dial(t, 0)
		wantReply(t, outside.Do("SPUBLISH", "b", "m"), "-MOVED %d %s", slot, nodes[replica].Addr())
		wantReply(t, outside.Do("SSUBSCRIBE", "b"), "-MOVED %d %s", slot, nodes[replica].Addr())
		wantReply(t, subscriber.Do("SSUBSCRIBE", "b", "a"), "-CROSSSLOT Keys in request don't hash to the same slot")
		subscriber.Do("SSUBSCRIBE", "b")
		wantReply(t, dial(t, replica).Do("CLUSTER", "DELSLOTS", strconv.Itoa(slot)), "OK")
		wantReply(t, subscriber.Next(), `["sunsubscribe" "b" 0]`)
		wantReply(t, subscriber.Do("PING"), "PONG")
	})
}
