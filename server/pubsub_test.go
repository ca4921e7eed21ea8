package server

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

func TestSubscribedMode(t *testing.T) {
	const onlyThese = "only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET are allowed in this context"
	n := start(t)
	c, other := n.dial(), n.dial()
	n.converse(c, `
		UNSUBSCRIBE       -> ["unsubscribe" nil 0]
		PUNSUBSCRIBE a    -> ["punsubscribe" "a" 0]
		SUBSCRIBE news    -> ["subscribe" "news" 1]
		SUBSCRIBE news    -> ["subscribe" "news" 1]
		SSUBSCRIBE news   -> ["ssubscribe" "news" 1]
		PSUBSCRIBE n*     -> ["psubscribe" "n*" 2]
		PING              -> ["pong" ""]
		PING x            -> ["pong" "x"]
		GET a             -> -ERR Can't execute 'get': `+onlyThese+`
		EXEC              -> -EXECABORT Transaction discarded because of: Can't execute 'exec': `+onlyThese)
	n.converse(other, `
		PUBLISH news 1                -> 2
		SPUBLISH news 2               -> 1
		PUBLISH other 3               -> 0
		PUBSUB CHANNELS n*            -> ["news"]
		PUBSUB SHARDCHANNELS x*       -> []
		PUBSUB NUMSUB news none       -> ["news" 1 "none" 0]
		PUBSUB SHARDNUMSUB news       -> ["news" 1]
		PUBSUB NUMPAT                 -> 1
		PUBSUB CHANNELS a b           -> -ERR unknown subcommand or wrong number of arguments for 'CHANNELS'. Try PUBSUB HELP.
		COMMAND GETKEYS SPUBLISH a b  -> -ERR The command has no key arguments
	`)
	if list := other.Do("CLIENT", "LIST", "TYPE", "pubsub").Text; strings.Count(list, "\n") != 1 || !strings.Contains(list, " flags=P db=0 sub=1 psub=1 ssub=1 ") {
		t.Errorf("CLIENT LIST gave %q", list)
	}
	for _, field := range []string{"pubsub_clients", "pubsub_channels", "pubsub_patterns", "pubsubshard_channels"} {
		n.awaitInfo(other, field, "1")
	}
	n.send(c, "UNSUBSCRIBE\r\nRESET\r\nPING\r\nSUBSCRIBE ''\r\n")
	n.expect(c, `["message" "news" "1"]`, `["pmessage" "n*" "news" "1"]`, `["smessage" "news" "2"]`, `["unsubscribe" "news" 1]`,
		"RESET", "PONG", `["subscribe" "" 1]`)
	n.converse(other, `
		PUBLISH news 1           -> 0
		CLIENT KILL TYPE pubsub  -> 1
	`)
	n.awaitInfo(other, "pubsub_channels", "0")
}

func TestSubscriberThatPublishes(t *testing.T) {
	n := start(t, "--appendonly", "yes")
	c := n.dial()
	c.Do("HELLO", "3")
	n.send(c, "PUBLISH a early\r\nSUBSCRIBE a\r\nMULTI\r\nSET k v\r\nPUBLISH a 1\r\nPUBLISH a 2\r\nPING\r\nEXEC\r\nUNSUBSCRIBE\r\n")
	n.expect(c, "0", `>["subscribe" "a" 1]`, "OK", "QUEUED", "QUEUED", "QUEUED", "QUEUED", "[OK 1 1 PONG]",
		`>["message" "a" "1"]`, `>["message" "a" "2"]`, `>["unsubscribe" "a" 0]`)
	n.send(c, "SUBSCRIBE a\r\nMULTI\r\nPUBLISH a last\r\nUNSUBSCRIBE\r\nEXEC\r\n")
	n.expect(c, `>["subscribe" "a" 1]`, "OK", "QUEUED", "QUEUED", `[1 >["unsubscribe" "a" 0]]`, `>["message" "a" "last"]`)
	n.send(c, "SUBSCRIBE a\r\nMULTI\r\nPUBLISH a dropped\r\nDISCARD\r\nBLPOP list 0\r\n")
	n.expect(c, `>["subscribe" "a" 1]`, "OK", "QUEUED", "OK")
	n.converse(n.dial(), "PUBLISH a meanwhile -> 1")
	n.expect(c, `>["message" "a" "meanwhile"]`)
}

func TestMessagesKeepTheirOrderAndTearNoReply(t *testing.T) {
	const publishers, messages = 3, 2000
	n := start(t)
	c, value := n.dial(), strings.Repeat("v", 100_000)
	c.Do("HELLO", "3")
	c.Do("SET", "k", value)
	c.Do("SUBSCRIBE", "a")
	var sending sync.WaitGroup
	defer sending.Wait()
	for p := range publishers {
		conn := n.dial()
		sending.Go(func() {
			for i := range messages {
				fmt.Fprintf(conn, "PUBLISH a %d:%d\r\n", p, i)
			}
		})
	}
	n.send(c, strings.Repeat("GET k\r\n", 100))
	var next [publishers]int
	for range publishers*messages + 100 {
		if reply := c.Next(); reply.Text != value {
			var p, i int
			if _, err := fmt.Sscanf(reply.String(), `>["message" "a" "%d:%d"]`, &p, &i); err != nil || i != next[p] {
				t.Fatalf("got %.100s after %v", reply, next)
			}
			next[p]++
		}
	}
}

func TestSlowSubscriberIsDroppedAndIdleOneKept(t *testing.T) {
	n := start(t, "--timeout", "1", "--client-output-buffer-limit", "pubsub", "1mb", "0", "0")
	slow, prompt, idle, publisher := n.dial(), n.dial(), n.dial(), n.dial()
	slow.Do("SUBSCRIBE", "a")
	prompt.Do("SUBSCRIBE", "a")
	payload := strings.Repeat("m", 100_000)
	for sent := 0; publisher.Do("PUBLISH", "a", payload).String() == "2"; sent++ {
		if prompt.Next().Texts()[2] != payload || sent > 1000 {
			t.Fatalf("after %d messages", sent)
		}
	}
	prompt.Next()
	n.awaitInfo(publisher, "client_output_buffer_limit_disconnections", "1")
	if _, err := io.Copy(io.Discard, slow); err != nil {
		t.Error(err)
	}
	n.expect(idle, "")
	n.expect(publisher, "")
	n.converse(prompt, `PING -> ["pong" ""]`)
}

func TestTrackingRedirect(t *testing.T) {
	n := start(t)
	cacher, target, writer := n.dial(), n.dial(), n.dial()
	id := target.Do("CLIENT", "ID").String()
	target.Do("SUBSCRIBE", "__redis__:invalidate")
	cacher.Do("HELLO", "3")
	n.converse(cacher, `
		CLIENT GETREDIR                     -> -1
		CLIENT TRACKING ON BCAST PREFIX ab PREFIX a -> -ERR Prefix 'ab' overlaps with another provided prefix 'a'. Prefixes for a single client must not overlap.
		CLIENT TRACKING ON REDIRECT 999     -> -ERR The client ID you want redirect to does not exist
		CLIENT TRACKING ON REDIRECT `+id+`  -> OK
		CLIENT GETREDIR                     -> `+id+`
		MGET a b                            -> [nil nil]
	`)
	writer.Do("SET", "a", "1")
	n.expect(target, `["message" "__redis__:invalidate" ["a"]]`)
	n.converse(target, "QUIT -> OK")
	n.expect(target, "")
	writer.Do("SET", "b", "1")
	n.expect(cacher, `>["tracking-redir-broken" `+id+`]`)
	n.converse(cacher, `CLIENT TRACKINGINFO -> %["flags" ~["on" "broken_redirect"] "redirect" `+id+` "prefixes" []]`)
}

func TestMessagesReachAStandaloneReplica(t *testing.T) {
	primary, replica := start(t, "--requirepass", "sesame"), start(t, "--masterauth", "sesame")
	publisher, c := primary.dial(), replica.dial()
	publisher.Do("AUTH", "sesame")
	c.Do("HELLO", "3")
	c.Do("REPLICAOF", "127.0.0.1", strconv.Itoa(primary.config.Load().Port))
	c.Do("PSUBSCRIBE", "*")
	c.Do("SSUBSCRIBE", "s")
	offset := info(publisher, "master_repl_offset")
	primary.converse(publisher, `
		PUBLISH a 1   -> 0
		SPUBLISH s 2  -> 0
	`)
	replica.expect(c, `>["pmessage" "*" "a" "1"]`, `>["smessage" "s" "2"]`)
	if after := info(publisher, "master_repl_offset"); after != offset {
		t.Errorf("the log grew from %s to %s", offset, after)
	}
	c.Do("REPLICAOF", "NO", "ONE")
	time.Sleep(50 * time.Millisecond)
	publisher.Do("PUBLISH", "a", "unheard")
	replica.converse(c, "PUBLISH a own -> 1")
	replica.expect(c, `>["pmessage" "*" "a" "own"]`)
}

func TestOwnMessageNeverPassesForAReply(t *testing.T) {
	n := start(t)
	c := n.dial()
	n.send(c, "MULTI\r\nSUBSCRIBE a\r\nPUBLISH a 1\r\nUNSUBSCRIBE\r\nEXEC\r\n")
	n.expect(c, "OK", "QUEUED", "QUEUED", "QUEUED", `[["subscribe" "a" 1] 1 ["unsubscribe" "a" 0]]`)
	n.converse(c, "PING -> PONG")
	c.Do("HELLO", "3")
	c.Do("SUBSCRIBE", "a")
	n.send(c, "PUBLISH a 2\r\nMULTI\r\nRESET\r\n")
	n.expect(c, "1", "OK", "RESET")
	n.converse(c, "PING -> PONG")
}
