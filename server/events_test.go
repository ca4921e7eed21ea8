package server

import (
	"strconv"
	"strings"
	"testing"

	"github.com/shoal/shoal/engine/enginetest"
)

func (n *testNode) listenToEvents() *enginetest.Client {
	c := n.dial()
	c.Do("CONFIG", "SET", "notify-keyspace-events", "AE")
	c.Do("PSUBSCRIBE", "__keyevent@0__:*")
	return c
}

// expectEvents takes "event:key" words.
func (n *testNode) expectEvents(c *enginetest.Client, events string) {
	n.t.Helper()
	for _, want := range strings.Fields(events) {
		texts := c.Next().Texts()
		if got := strings.TrimPrefix(texts[2], "__keyevent@0__:") + ":" + texts[3]; got != want {
			n.t.Fatalf("got %s, want %s of %s", got, want, events)
		}
	}
}

func TestEventsOfWaitersTransactionsAndExpiry(t *testing.T) {
	n := start(t)
	listener, waiter, c := n.listenToEvents(), n.dial(), n.dial()
	n.send(waiter, "BLMOVE from to LEFT RIGHT 0\r\n")
	n.awaitInfo(c, "blocked_clients", "1")
	n.send(c, "MULTI\r\nRPUSH from a\r\nSET k v PX 1\r\nEXEC\r\n")
	n.expectEvents(listener, "rpush:from set:k expire:k rpush:to lpop:from del:from expired:k")
}

func TestReplicaReportsWhatItApplies(t *testing.T) {
	primary := start(t)
	replica := start(t, "--replicaof", "127.0.0.1", strconv.Itoa(primary.config.Load().Port))
	primary.awaitInfo(replica.dial(), "master_link_status", "up")
	primary.listenToEvents()
	listener := replica.listenToEvents()
	primary.send(primary.dial(), "SADD s a\r\nSPOP s\r\nHSETEX h PX 1 FIELDS 1 f v\r\n")
	replica.expectEvents(listener, "sadd:s srem:s del:s hset:h hexpire:h hdel:h del:h")
}

func TestEventSetting(t *testing.T) {
	n := start(t, "--notify-keyspace-events", "xE")
	n.converse(n.dial(), `
		CONFIG GET notify-keyspace-events          -> ["notify-keyspace-events" "xE"]
		CONFIG SET notify-keyspace-events VmnKA    -> OK
		CONFIG GET notify-keyspace-events          -> ["notify-keyspace-events" "AnKmV"]
		CONFIG SET notify-keyspace-events K?       -> -ERR CONFIG SET failed (possibly related to argument 'notify-keyspace-events') - Invalid event class character. Use 'Ag$lshzxeKEtmdnocaSTIV'.
	`)
}
