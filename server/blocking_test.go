package server

import (
	"fmt"
	"strconv"
	"sync"
	"testing"

	"github.com/shoal/shoal/engine/enginetest"
)

// block sends each request on a connection of its own, and waits for it to block.
func (n *testNode) block(admin *enginetest.Client, requests ...string) (clients []*enginetest.Client) {
	n.t.Helper()
	n.awaitInfo(admin, "blocked_clients", "0")
	for i, request := range requests {
		clients = append(clients, n.dial())
		n.send(clients[i], request+"\r\n")
		n.awaitInfo(admin, "blocked_clients", strconv.Itoa(i+1))
	}
	return clients
}

func TestWaitersAreServedInOrderBeforeThePusherGoesOn(t *testing.T) {
	n := start(t)
	c := n.dial()
	waiters := n.block(c, "PING\r\nBLPOP other q 0", "BZPOPMIN q 0", "BLMOVE q next LEFT LEFT 0", "BRPOP next 0", "BLMPOP 0 1 q LEFT COUNT 5")
	n.expect(waiters[0], "PONG")
	n.send(c, "SET q string\r\nDEL q\r\nRPUSH q a b c d\r\nLLEN q\r\nZADD q 1 m\r\n")
	n.expect(c, "OK", "1", "4", "0", "1")
	for i, want := range []string{`["q" "a"]`, `["q" "m" "1"]`, `"b"`, `["next" "b"]`, `["q" ["c" "d"]]`} {
		n.expect(waiters[i], want)
	}
}

func TestBlockedReadKeepsItsPlaceInTheStream(t *testing.T) {
	n := start(t)
	c := n.dial()
	c.Do("XADD", "s", "1-0", "f", "old")
	reader := n.block(c, "XREAD BLOCK 0 STREAMS s $")[0]
	c.Do("XADD", "s", "2-0", "f", "new")
	n.expect(reader, `[["s" [["2-0" ["f" "new"]]]]]`)
}

func TestWaitsEnd(t *testing.T) {
	n := start(t)
	c := n.dial()
	n.converse(c, `
		BLPOP q 0.01               -> nil[]
		BLMOVE q r LEFT LEFT 0.01  -> nil[]
		BLPOP q -1                 -> -ERR timeout is negative
		MULTI                      -> OK
		BLMOVE q r LEFT LEFT 0     -> QUEUED
		BLPOP q 0                  -> QUEUED
		EXEC                       -> [nil nil[]]
	`)
	waiters := n.block(c, "BLPOP q 0", "CLIENT ID\r\nBLPOP q 0", "BLPOP q 0")
	_ = waiters[0].Close()
	n.converse(c, fmt.Sprintf("CLIENT UNBLOCK %s ERROR -> 1", waiters[1].Next()))
	n.expect(waiters[1], "-"+string(errUnblocked))
	n.awaitInfo(c, "blocked_clients", "1")
	n.converse(c, "SELECT 1 -> OK\nRPUSH q a b -> 2\nSWAPDB 0 1 -> OK")
	n.expect(waiters[2], `["q" "a"]`)

	waiters = n.block(c, "BLPOP none 0")
	c.Do("REPLICAOF", "127.0.0.1", strconv.Itoa(start(t).config.Load().Port))
	n.expect(waiters[0], "-"+string(errRoleChanged))
}

func TestEachPushGivesOneReply(t *testing.T) {
	const pushers, consumers, each = 3, 5, 1000
	n := start(t, "--appendonly", "yes", "--appendfsync", "no")
	taken := make(chan string, pushers*each+consumers)
	var pushing, consuming sync.WaitGroup
	for i := range consumers {
		c := n.dial()
		consuming.Go(func() {
			for {
				if reply := c.Do("BLPOP", "a", "b", "end", []string{"0", "0.001"}[i%2]); !reply.Null {
					if taken <- reply.Items[1].Text; reply.Items[0].Text == "end" {
						return
					}
				}
			}
		})
	}
	for i := range pushers {
		c := n.dial()
		pushing.Go(func() {
			for j := range each {
				c.Do("RPUSH", []string{"a", "b"}[j%2], strconv.Itoa(i*each+j))
			}
		})
	}
	pushing.Wait()
	n.dial().Do("RPUSH", "end", "x", "x", "x", "x", "x")
	consuming.Wait()
	distinct, count := map[string]bool{}, len(taken)
	for range count {
		distinct[<-taken] = true
	}
	if count != pushers*each+consumers || len(distinct) != pushers*each+1 {
		t.Errorf("%d replies, %d of them different", count, len(distinct))
	}
}

func TestWaitThatWasCalledOffTakesNothing(t *testing.T) {
	n := start(t)
	c := n.dial()
	for _, callOff := range []string{"CLIENT KILL ID", "CLIENT UNBLOCK"} {
		for range 10 {
			waiter := n.block(c, "CLIENT ID\r\nBLPOP q 0")[0]
			n.send(c, fmt.Sprintf("%s %s\r\nRPUSH q a\r\nLPOP q\r\n", callOff, waiter.Next()))
			n.expect(c, "1", "1", `"a"`)
		}
	}
}
