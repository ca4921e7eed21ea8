package server

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/shoal/shoal/engine/enginetest"
	"github.com/shoal/shoal/internal/config"
	"github.com/shoal/shoal/internal/launch"
)

type testNode struct {
	*Server
	t       *testing.T
	address string
}

func start(t *testing.T, flags ...string) *testNode {
	t.Helper()
	port, err := launch.FreePort()
	if err != nil {
		t.Fatal(err)
	}
	cfg, err := config.FromArgs(slices.Insert(flags, bit(len(flags) > 0 && !strings.HasPrefix(flags[0], "--")), // After a config file.
		"--port", strconv.Itoa(port), "--dir", t.TempDir(), "--appendonly", "no"))
	if err != nil {
		t.Fatal(err)
	}
	s, err := Start(cfg, zap.NewNop(), zap.NewAtomicLevel())
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(context.Background())
	ended := make(chan error)
	go func() { ended <- s.Run(ctx) }()
	t.Cleanup(func() {
		if stop(); <-ended != nil {
			t.Error("the node did not stop cleanly")
		}
	})
	<-s.started
	return &testNode{s, t, "127.0.0.1:" + strconv.Itoa(port)}
}

func (n *testNode) dial() *enginetest.Client { return enginetest.Dial(n.t, n.address) }

func (n *testNode) converse(c *enginetest.Client, script string) {
	n.t.Helper()
	enginetest.Converse(n.t, c.Do, script)
}

func (n *testNode) send(c *enginetest.Client, text string) {
	n.t.Helper()
	if _, err := io.WriteString(c, text); err != nil {
		n.t.Fatal(err)
	}
}

// expect reads replies, where "" stands for the end of the connection.
func (n *testNode) expect(c *enginetest.Client, replies ...string) {
	n.t.Helper()
	for _, want := range replies {
		got := ""
		if reply := c.Next(); reply.Kind != 0 {
			got = reply.String()
		}
		if got != want {
			n.t.Fatalf("got %.200q, want %.200q", got, want)
		}
	}
}

func info(c *enginetest.Client, field string) string {
	_, rest, _ := strings.Cut(c.Do("INFO", "everything").Text, "\n"+field+":")
	value, _, _ := strings.Cut(rest, "\r")
	return value
}

func (n *testNode) awaitInfo(c *enginetest.Client, field, want string) {
	n.t.Helper()
	for deadline := time.Now().Add(20 * time.Second); info(c, field) != want; time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			n.t.Fatalf("%s is %q, want %q", field, info(c, field), want)
		}
	}
}

func TestHandshakes(t *testing.T) {
	n := start(t)
	c := n.dial()
	const modules = `%["name" "ReJSON" "ver" 80800 "path" "" "args" []] %["name" "search" "ver" 80800 "path" "" "args" []] ` +
		`%["name" "bf" "ver" 80800 "path" "" "args" []] ` +
		`%["name" "timeseries" "ver" 80800 "path" "" "args" []] %["name" "vectorset" "ver" 1 "path" "" "args" []]`
	n.converse(c, `
		CLIENT SETINFO LIB-NAME some-lib   -> OK
		CLIENT SETNAME "a b"               -> -ERR Client names cannot contain spaces, newlines or special characters.
		CLIENT MAINT_NOTIFICATIONS ON      -> -ERR unknown subcommand 'MAINT_NOTIFICATIONS'. Try CLIENT HELP.
		HELLO 4                            -> -NOPROTO unsupported protocol version
		HELLO 3 SETNAME me                 -> %["server" "redis" "version" "8.8.0" "proto" 3 "id" 1 "mode" "standalone" "role" "master" "modules" [`+modules+`]]
		CLIENT GETNAME                     -> "me"
		READONLY                           -> -ERR This instance has cluster support disabled
		CLUSTER SHARDS                     -> -ERR This instance has cluster support disabled
		"no\r\nsuch" a b                   -> -ERR unknown command 'no  such', with args beginning with: 'a' 'b' 
		object encoding                    -> -ERR wrong number of arguments for 'object|encoding' command
		COMMAND GETKEYS ZUNIONSTORE d 1 s  -> ["d" "s"]
		DEBUG SLEEP 0                      -> -ERR DEBUG command not allowed. If the enable-debug-command option is set to "local", you can run it from a local connection, otherwise you need to set this option in the configuration file, and then restart the server.
	`)
	if line := c.Do("CLIENT", "LIST").Text; !strings.Contains(line, " name=me ") || !strings.Contains(line, " lib-name=some-lib ") {
		t.Errorf("CLIENT LIST gave %q", line)
	}
	if info(c, "redis_version") != "8.8.0" || info(c, "shoal_version") == "" {
		t.Error("INFO lacks a version")
	}
}

func TestPassword(t *testing.T) {
	n := start(t, "--requirepass", "sesame")
	c := n.dial()
	n.converse(c, `
		GET k              -> -NOAUTH Authentication required.
		AUTH wrong         -> -WRONGPASS invalid username-password pair or user is disabled.
		AUTH other sesame  -> -WRONGPASS invalid username-password pair or user is disabled.
	`)
	// The tight limits end with AUTH, even within one pipeline.
	n.send(c, "AUTH sesame\r\n*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$20000\r\n"+strings.Repeat("v", 20000)+"\r\nRESET\r\nSTRLEN k\r\n*11\r\n$1\r\n")
	n.expect(c, "OK", "OK", "RESET", "-NOAUTH Authentication required.", "-ERR Protocol error: unauthenticated multibulk length", "")
}

func TestBadInputEndsOnlyItsConnection(t *testing.T) {
	n := start(t, "--proto-max-bulk-len", "2mb", "--client-query-buffer-limit", "1mb")
	bystander := n.dial()
	for input, replies := range map[string][]string{
		"INCR n\r\n*1\r\n$-2\r\n":             {"1", "-ERR Protocol error: invalid bulk length", ""},
		"*1\r\n$2097153\r\n":                  {"-ERR Protocol error: invalid bulk length", ""},
		"POST / HTTP/1.1\r\n\r\nINCR n\r\n":   {""},
		"\r\n*0\r\nECHO 'a b'\nQUIT\r\nDEL n": {`"a b"`, "OK", ""},
	} {
		c := n.dial()
		n.send(c, input)
		n.expect(c, replies...)
	}
	c := n.dial()
	_, _ = io.WriteString(c, "*1\r\n$2000000\r\n"+strings.Repeat("x", 1500000)) // The node may hang up first.
	n.expect(c, "")
	n.converse(bystander, `GET n -> "1"`)
}

func TestRequestsCutAnywhere(t *testing.T) {
	n := start(t)
	c := n.dial()
	for _, b := range "*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$2\r\nhi\r\nGET k\r\n" {
		n.send(c, string(b))
		time.Sleep(time.Millisecond)
	}
	n.expect(c, "OK", `"hi"`)
	big := strings.Repeat("0123456789", 2_000_000)
	if c.Do("SET", "big", big); c.Do("GET", "big").Text != big {
		t.Error("a large value came back changed")
	}
}

func TestCloseThatArrivesWithDataIsNoticed(t *testing.T) {
	n := start(t)
	for range 200 {
		c := n.dial()
		n.send(c, "PING\r\n")
		_ = c.Conn.(*net.TCPConn).CloseWrite()
		n.expect(c, "PONG", "")
	}
	n.awaitInfo(n.dial(), "connected_clients", "1")
}

func TestClientThatSendsEverythingBeforeReading(t *testing.T) {
	const requests, valueBytes = 400_000, 300
	n := start(t)
	c := n.dial()
	c.Do("SET", strings.Repeat("k", 50), strings.Repeat("v", valueBytes))
	n.send(c, strings.Repeat("*2\r\n$3\r\nGET\r\n$50\r\n"+strings.Repeat("k", 50)+"\r\n", requests))
	_ = c.Conn.(*net.TCPConn).CloseWrite()
	// What it holds is replies up to the bound, and the rest as requests.
	if unsent, _ := strconv.Atoi(info(n.dial(), "mem_clients_normal")); unsent > maxQueuedBytes+requests*75 {
		t.Errorf("%d bytes are queued for one client", unsent)
	}
	if got, err := io.Copy(io.Discard, c); err != nil || got != requests*(valueBytes+8) {
		t.Errorf("read %d bytes, want %d; error %v", got, requests*(valueBytes+8), err)
	}
}

func TestLimitsOnClients(t *testing.T) {
	n := start(t, "--maxclients", "2", "--client-output-buffer-limit", "normal", "1mb", "0", "0")
	admin, slow := n.dial(), n.dial()
	slow.Do("SET", "k", strings.Repeat("v", 100_000))
	n.expect(n.dial(), "-ERR max number of clients reached", "")
	n.send(slow, strings.Repeat("GET k\r\n", 1000))
	n.awaitInfo(admin, "connected_clients", "1")
	greedy := n.dial()
	n.send(greedy, "MGET"+strings.Repeat(" k", 20)+"\r\n")
	if got, _ := io.Copy(io.Discard, greedy); got != 0 {
		t.Errorf("%d bytes of a reply over the limit were sent", got)
	}
	victim := n.dial()
	n.converse(admin, fmt.Sprintf("CLIENT KILL ID %s -> 1", victim.Do("CLIENT", "ID")))
	n.expect(victim, "")
}

func TestConfig(t *testing.T) {
	n := start(t)
	c := n.dial()
	n.converse(c, `
		CONFIG SET hash-max-listpack-entries 1 maxmemory 0 -> OK
		HSET h a 1 b 2                                     -> 2
		CONFIG SET maxmemory 1                             -> OK
		CONFIG GET maxmemory                               -> ["maxmemory" "1"]
		OBJECT ENCODING h                                  -> "hashtable"
		HSET h c 3                                         -> -OOM command not allowed when used memory > 'maxmemory'.
		HDEL h a                                           -> 1
		CONFIG SET dir /tmp                                -> -ERR CONFIG SET failed (possibly related to argument 'dir') - can't set protected config
	`)
	port, _ := launch.FreePort()
	c.Do("CONFIG", "SET", "port", strconv.Itoa(port))
	n.converse(enginetest.Dial(t, "127.0.0.1:"+strconv.Itoa(port)), "HLEN h -> 1")
}

func TestTakenPortIsNamed(t *testing.T) {
	cfg := start(t).config.Load()
	other, _ := config.FromArgs([]string{"--port", strconv.Itoa(cfg.Port), "--dir", t.TempDir()})
	if _, err := Start(other, zap.NewNop(), zap.NewAtomicLevel()); err == nil || !strings.Contains(err.Error(), "port "+strconv.Itoa(cfg.Port)) {
		t.Errorf("got %v", err)
	}
}

func TestTransactions(t *testing.T) {
	n := start(t)
	c, other := n.dial(), n.dial()
	n.converse(c, `
		MULTI        -> OK
		SET k v      -> QUEUED
		PING         -> QUEUED
		INCR k       -> QUEUED
		SELECT 1     -> QUEUED
		ECHO e       -> QUEUED
		GET k        -> QUEUED
		EXEC         -> [OK PONG -ERR value is not an integer or out of range OK "e" nil]
		MULTI        -> OK
		SET k        -> -ERR wrong number of arguments for 'set' command
		SET k v      -> QUEUED
		EXEC         -> -EXECABORT Transaction discarded because of previous errors.
		SELECT 0     -> OK
		WATCH k      -> OK
	`)
	other.Do("APPEND", "k", "!")
	n.converse(c, `
		MULTI  -> OK
		DEL k  -> QUEUED
		EXEC   -> nil[]
		GET k  -> "v!"
	`)
}

func TestTracking(t *testing.T) {
	n := start(t)
	cacher, listener, writer := n.dial(), n.dial(), n.dial()
	cacher.Do("HELLO", "3")
	listener.Do("HELLO", "3")
	n.converse(listener, "CLIENT TRACKING ON BCAST PREFIX z PREFIX un PREFIX a PREFIX ba -> OK")
	n.converse(cacher, `
		CLIENT TRACKING ON OPTIN  -> OK
		GET uncached              -> nil
		CLIENT CACHING YES        -> OK
		MULTI                     -> OK
		PTTL a                    -> QUEUED
		GET b                     -> QUEUED
		EXEC                      -> [-2 nil]
		GET uncached              -> nil
	`)
	writer.Do("MSET", "uncached", "1", "b", "2")
	n.expect(cacher, `>["invalidate" ["b"]]`)
	n.expect(listener, `>["invalidate" ["uncached"]]`)
	writer.Do("SET", "b", "3")
	writer.Do("FLUSHALL")
	n.expect(cacher, `>["invalidate" nil]`)

	late := n.dial()
	late.Do("HELLO", "3")
	n.send(late, "MULTI\r\nCLIENT TRACKING ON\r\nGET c\r\nEXEC\r\nWAIT 1 0\r\n")
	n.expect(late, "OK", "QUEUED", "QUEUED", "[OK nil]")
	writer.Do("SET", "c", "1")
	n.expect(late, `>["invalidate" ["c"]]`)
}

func TestStrangerThatNeverReadsIsDropped(t *testing.T) {
	n := start(t, "--requirepass", "sesame")
	c, flood := n.dial(), strings.Repeat("hello\r\n", 10000)
	_ = c.SetWriteDeadline(time.Now().Add(20 * time.Second))
	for sent := 0; sent < 64<<20; sent += len(flood) {
		if _, err := io.WriteString(c, flood); err != nil && !os.IsTimeout(err) {
			return
		}
	}
	t.Error("the connection stayed open")
}

func TestCostlyPatternsAreRefused(t *testing.T) {
	n := start(t, "--enable-debug-command", "yes")
	c, long := n.dial(), strings.Repeat("a", 100_000)
	c.Do("DEBUG", "POPULATE", "5000")
	c.Do("ARSET", "array", "0", long)
	c.Do("SET", long, "v")
	for _, request := range []string{"KEYS", "SCAN 0 MATCH", "PSUBSCRIBE", "PUBSUB CHANNELS", "FUNCTION LIST LIBRARYNAME", "ARGREP array 0 1 GLOB"} {
		n.match(c.Do(append(strings.Fields(request), "*"+long[:50_000]+"b")...).String(), "^-ERR the pattern has more than 1024 bytes")
	}
	if got := c.Do("KEYS", long[:50_000]+"*a").String(); !strings.Contains(got, long) {
		t.Errorf("a long prefix gave %.50s", got)
	}
}
