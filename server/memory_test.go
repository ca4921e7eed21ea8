package server

import (
	"slices"
	"strconv"
	"strings"
	"testing"
)

func TestEvictionIsAChangeLikeAnyOther(t *testing.T) {
	n := start(t, "--maxmemory-policy", "allkeys-random", "--notify-keyspace-events", "Ee")
	c, watcher, tracker, listener, blocked := n.dial(), n.dial(), n.dial(), n.dial(), n.dial()
	n.converse(c, "XGROUP CREATE k g $ MKSTREAM -> OK")
	n.converse(watcher, "WATCH k -> OK")
	tracker.Do("HELLO", "3")
	n.converse(tracker, "CLIENT TRACKING ON NOLOOP -> OK\nXLEN k -> 0")
	listener.Do("SUBSCRIBE", "__keyevent@0__:evicted")
	n.send(blocked, "XREADGROUP GROUP g me BLOCK 0 STREAMS k >\r\n")
	n.awaitInfo(c, "blocked_clients", "1")
	n.converse(c, `
		CLIENT PAUSE 60000 WRITE -> OK
		CONFIG SET maxmemory 1   -> OK
		DBSIZE                   -> 1
		CLIENT UNPAUSE           -> OK
		DBSIZE                   -> 0
		SET k v                  -> -OOM command not allowed when used memory > 'maxmemory'.
		CONFIG SET maxmemory 0   -> OK
	`)
	n.converse(watcher, "MULTI -> OK\nEXEC -> nil[]")
	for want, got := range map[string]string{`"invalidate" ["k"]`: tracker.Next().String(), `evicted" "k"`: listener.Next().String(), "NOGROUP": blocked.Next().String()} {
		if !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	n.awaitInfo(c, "evicted_keys", "1")
}

func TestScriptsAndTransactionsEvictOnlyBeforehand(t *testing.T) {
	n := start(t, "--maxmemory-policy", "allkeys-lru", "--maxmemory", "1mb", "--maxmemory-eviction-tenacity", "100")
	n.converse(n.dial(), `
		EVAL "redis.call('SETRANGE', 'a', 2e6, 'x') redis.call('SET', 'b', 1) return redis.call('DBSIZE')" 0 -> 2
		MULTI                -> OK
		EXISTS a             -> QUEUED
		SETRANGE a 2000000 x -> QUEUED
		SETRANGE c 2000000 x -> QUEUED
		EXISTS a c           -> QUEUED
		EXEC                 -> [0 2000001 2000001 2]
		EXISTS a c           -> 0
	`)
}

func TestObjectFollowsThePolicy(t *testing.T) {
	n := start(t, "--maxmemory-policy", "volatile-lfu", "--lfu-decay-time", "0")
	c := n.dial()
	n.converse(c, "SET a 1 -> OK\nOBJECT FREQ a -> 5\nGET a -> \"1\"\nCONFIG SET lfu-log-factor 0 -> OK\nRENAME a b -> OK\nOBJECT FREQ b -> 7")
	refusesIdle := c.Do("OBJECT", "IDLETIME", "b").Text
	n.converse(c, "CONFIG SET maxmemory-policy allkeys-adaptive -> OK\nSET c 1 -> OK")
	idle, refusesFreq := c.Do("OBJECT", "IDLETIME", "c").Text, c.Do("OBJECT", "FREQ", "c").Text
	if idle != "0" && idle != "1" || !strings.Contains(refusesIdle, "idle time not tracked") || !strings.Contains(refusesFreq, "frequency not tracked") {
		t.Error(refusesIdle, idle, refusesFreq)
	}
}

func TestLargestClientsGoAndNoKey(t *testing.T) {
	n := start(t, "--maxmemory", "10mb", "--maxmemory-policy", "allkeys-lru", "--maxmemory-clients", "30%")
	c, exempt, small, reader, writer, queuer := n.dial(), n.dial(), n.dial(), n.dial(), n.dial(), n.dial()
	value := strings.Repeat("v", 1<<20)
	c.Do("SET", "k", value)
	n.converse(exempt, "CLIENT NO-EVICT ON -> OK")
	n.send(exempt, strings.Repeat("GET k\r\n", 30))
	n.send(small, "*2\r\n$4\r\nECHO\r\n$2\r\nh")
	n.send(reader, strings.Repeat("GET k\r\n", 30))
	n.awaitInfo(c, "evicted_clients", "1")
	_, _ = writer.Write([]byte("*2\r\n$4\r\nECHO\r\n$9000000\r\n" + strings.Repeat(value, 4)))
	n.awaitInfo(c, "evicted_clients", "2")
	_, _ = queuer.Write([]byte("MULTI\r\n" + strings.Repeat("ECHO "+value[:10_000]+"\r\n", 400)))
	n.awaitInfo(c, "evicted_clients", "3")
	n.awaitInfo(c, "connected_clients", "3")
	n.send(small, "i\r\n")
	n.expect(small, `"hi"`)
	if exempt.Next().Text != value || info(c, "evicted_keys") != "0" || n.clientMemory.total.Load() > 1<<20 {
		t.Errorf("%s keys were evicted, and clients are charged %d bytes", info(c, "evicted_keys"), n.clientMemory.total.Load())
	}
}

func TestMemoryStatsAgreeWithUsage(t *testing.T) {
	n := start(t)
	c := n.dial()
	c.Do("SETRANGE", "k", "1000000", "x")
	usage, _ := strconv.Atoi(c.Do("MEMORY", "USAGE", "k").Text)
	stats := c.Do("MEMORY", "STATS").Texts()
	field := func(name string) string { return stats[slices.Index(stats, name)+1] }
	if dataset, _ := strconv.Atoi(field("dataset.bytes")); dataset < usage || dataset > usage+100 || field("keys.count") != "1" || field("total.allocated") != info(c, "used_memory") {
		t.Errorf("the key takes %d, and the stats are %v", usage, stats)
	}
	healthy := c.Do("MEMORY", "DOCTOR").Text
	n.converse(c, "CONFIG SET maxmemory 1 -> OK\nMEMORY PURGE -> OK")
	if full := c.Do("MEMORY", "DOCTOR").Text; strings.Contains(healthy, "more than maxmemory") || !strings.Contains(full, "more than maxmemory") {
		t.Error(healthy, full)
	}
}
