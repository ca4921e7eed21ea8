package replication

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/builtin"
	"github.com/shoal/shoal/internal/rdb"
	"github.com/shoal/shoal/internal/resp"
	"github.com/shoal/shoal/replication/folder/foldertest"
	"github.com/shoal/shoal/shard"
)

// machine is what outlives a process.
type machine struct {
	dataDir, logDir *foldertest.Folder
	boot            string
}

func newMachine() machine { return machine{foldertest.New(), foldertest.New(), "boot"} }

func (m machine) afterKill() machine {
	return machine{m.dataDir.AfterKill(), m.logDir.AfterKill(), m.boot}
}

func (m machine) afterPowerLoss(seed uint64, survival float64) machine {
	random := rand.New(rand.NewPCG(seed, 0))
	return machine{m.dataDir.AfterPowerLoss(random, survival), m.logDir.AfterPowerLoss(random, survival), m.boot + "+"}
}

type testNode struct {
	*Node
	machine
	t    *testing.T
	logs *observer.ObservedLogs
	halt func()
}

type option func(*Options)

func inCluster(o *Options)  { o.Cluster = true }
func withoutLog(o *Options) { o.Settings.AppendOnly = false }

func tryStart(t *testing.T, m machine, options ...option) (*testNode, error) {
	keys, err := shard.New(shard.Options{Lanes: 2})
	must(t, err)
	core, logs := observer.New(zap.DebugLevel)
	opts := Options{Keyspace: keys, Logger: zap.New(core), Settings: safeSettings()}
	for _, o := range options {
		o(&opts)
	}
	node, err := open(opts, m.dataDir, m.logDir, m.boot)
	if err != nil {
		keys.Close()
		return nil, err
	}
	n := &testNode{Node: node, machine: m, t: t, logs: logs}
	n.halt = sync.OnceFunc(func() {
		_ = node.Close()
		keys.Close()
	})
	t.Cleanup(func() {
		n.halt()
		for _, entry := range logs.All() {
			if t.Failed() {
				t.Log(node.id[:4], entry.Message, entry.ContextMap())
			}
		}
	})
	return n, node.Load(t.Context())
}

func start(t *testing.T, m machine, options ...option) *testNode {
	t.Helper()
	n, err := tryStart(t, m, options...)
	must(t, err)
	return n
}

// kill stops the node, and returns its machine as kill -9 would have left it.
func (n *testNode) kill() machine {
	m := n.afterKill()
	n.halt()
	return m
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(10 * time.Second); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("never happened:", what)
		}
	}
}

func (n *testNode) change(change func(*Settings)) {
	n.t.Helper()
	s := n.Settings()
	change(&s)
	must(n.t, n.Configure(s))
}

func (n *testNode) logged(text string) bool {
	return n.logs.Filter(func(e observer.LoggedEntry) bool {
		return strings.Contains(fmt.Sprint(e.Message, e.ContextMap()), text)
	}).Len() > 0
}

const closed = "connection closed"

var commands = engine.NewIndex(builtin.Commands)

func requestsOf(lines []string) (requests []shard.Request) {
	for _, line := range lines {
		args := bytes.Fields([]byte(line))
		command, err := commands.Resolve(args)
		if err != nil {
			panic(err)
		}
		requests = append(requests, shard.Request{Command: command, Args: args})
	}
	return requests
}

// do runs commands as one client would, and returns the last line of the replies.
func (n *testNode) do(lines ...string) string {
	var reply resp.Writer
	session := n.keys.NewSession(&reply)
	defer session.Reset()
	var ahead shard.Lookahead
	for requests := requestsOf(lines); len(requests) > 0; {
		done, err := session.Run(requests, &ahead)
		if err != nil {
			return err.Error()
		}
		requests = requests[done:]
	}
	if session.Settle() != nil {
		return closed
	}
	text := strings.TrimSpace(string(reply.Buf))
	return strings.TrimLeft(text[strings.LastIndexByte(text, '\n')+1:], "+:")
}

func (n *testNode) expect(command, prefix string) {
	n.t.Helper()
	if got := n.do(strings.Split(command, ";")...); !strings.HasPrefix(got, prefix) {
		n.t.Fatalf("%.60s -> %.200q, want %q", command, got, prefix)
	}
}

// pending runs a command whose reply must be held back for now.
func (n *testNode) pending(command string) <-chan string {
	n.t.Helper()
	reply := make(chan string, 1)
	go func() { reply <- n.do(command) }()
	n.stillPending(reply)
	return reply
}

func (n *testNode) stillPending(reply <-chan string) {
	n.t.Helper()
	select {
	case got := <-reply:
		n.t.Fatalf("answered %q too early", got)
	case <-time.After(30 * time.Millisecond):
	}
}

func (n *testNode) answers(reply <-chan string, want string) {
	n.t.Helper()
	eventually(n.t, "a reply", func() bool { return len(reply) > 0 })
	if got := <-reply; got != want {
		n.t.Fatalf("answered %q, want %q", got, want)
	}
}

// contents returns every string that the node holds.
func (n *testNode) contents() map[string]string {
	snapshot := n.keys.BeginSnapshot(func() {})
	defer snapshot.Close()
	var file bytes.Buffer
	must(n.t, rdb.WriteFile(&file, snapshot))
	r, err := rdb.NewReader(&file)
	must(n.t, err)
	all := map[string]string{}
	for {
		entry, err := r.Next()
		if errors.Is(err, io.EOF) {
			return all
		}
		must(n.t, err)
		item, _ := entry.Value.Next()
		all[fmt.Sprintf("%d %s", entry.DB, entry.Key)] = string(item.Member)
	}
}

func (n *testNode) catchesUpWith(primary *testNode) {
	n.t.Helper()
	eventually(n.t, "catching up", func() bool {
		ours, theirs := n.Replication(), primary.Replication()
		return ours.Link == LinkConnected && ours.ID == theirs.ID && ours.Offset == theirs.Offset && len(theirs.Replicas) > 0
	})
	if ours, theirs := n.contents(), primary.contents(); !maps.Equal(ours, theirs) {
		n.t.Fatalf("the replica's %d keys differ from the primary's %d", len(ours), len(theirs))
	}
}

func (n *testNode) hasSynced(full, partial int64) {
	n.t.Helper()
	if info := n.Replication(); info.FullSyncs != full || info.PartialSyncs != partial {
		n.t.Fatalf("%d full and %d partial syncs, want %d and %d", info.FullSyncs, info.PartialSyncs, full, partial)
	}
}

// wire connects a cluster's replica to its primary, and can hold data up.
type wire struct {
	mu    sync.Mutex
	flow  *sync.Cond
	left  int // how many more bytes reach the replica; negative for any number
	conns []net.Conn
}

func (n *testNode) followOver(primary *testNode, id string) *wire {
	w := &wire{left: -1}
	w.flow = sync.NewCond(&w.mu)
	n.Follow(Source{Dial: func(context.Context) (net.Conn, error) {
		near, far := net.Pipe()
		w.mu.Lock()
		defer w.mu.Unlock()
		w.conns = append(w.conns, near)
		go primary.ServeReplica(far, Peer{ID: id})
		return &wireEnd{Conn: near, w: w}, nil
	}})
	return w
}

func (w *wire) allow(bytes int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.left = bytes
	w.flow.Broadcast()
}

func (w *wire) cut() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, conn := range w.conns {
		conn.Close()
	}
}

type wireEnd struct {
	net.Conn
	w      *wire
	closed bool
	held   []byte
}

func (e *wireEnd) Read(p []byte) (int, error) {
	if len(e.held) == 0 {
		n, err := e.Conn.Read(p)
		if err != nil {
			return 0, err
		}
		e.held = bytes.Clone(p[:n])
	}
	w := e.w
	w.mu.Lock()
	defer w.mu.Unlock()
	for w.left == 0 && !e.closed {
		w.flow.Wait()
	}
	if e.closed {
		return 0, net.ErrClosed
	}
	if w.left > 0 {
		p = p[:min(len(p), len(e.held), w.left)]
		w.left -= len(p)
	}
	n := copy(p, e.held)
	e.held = e.held[n:]
	return n, nil
}

func (e *wireEnd) Close() error {
	e.w.mu.Lock()
	defer e.w.mu.Unlock()
	e.closed = true
	e.w.flow.Broadcast()
	return e.Conn.Close()
}

// port is a client port that knows only what a standalone replica sends.
type port struct {
	Address
	mu       sync.Mutex
	node     *testNode
	password string
}

func listen(t *testing.T, n *testNode) *port {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	p := &port{Address: Address{"127.0.0.1", listener.Addr().(*net.TCPAddr).Port}}
	p.serve(n, "")
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go p.handle(conn)
		}
	}()
	return p
}

func (p *port) serve(n *testNode, password string) {
	n.change(func(s *Settings) { s.Port = p.Port })
	p.mu.Lock()
	defer p.mu.Unlock()
	p.node, p.password = n, password
}

func (p *port) handle(conn net.Conn) {
	defer conn.Close()
	p.mu.Lock()
	node, password := p.node, p.password
	p.mu.Unlock()
	for lines := bufio.NewScanner(conn); lines.Scan(); {
		switch line := lines.Text(); {
		case line == password:
			password = ""
			_, _ = io.WriteString(conn, "+OK\r\n")
		case line == SyncCommand && password != "":
			_, _ = io.WriteString(conn, "-NOAUTH Authentication required.\r\n")
		case line == SyncCommand:
			node.ServeSync(conn)
		}
	}
}

// safeSettings returns settings that lose no acknowledged write.
func safeSettings() Settings {
	return Settings{
		AppendOnly:            true,
		AppendFsync:           FsyncAuto,
		RewritePercent:        100,
		RewriteMinBytes:       64 << 20,
		DBFilename:            "dump.rdb",
		StopWritesOnSaveError: true,
		BacklogBytes:          16 << 20,
		BacklogLimitBytes:     256 << 20,
		Timeout:               time.Minute,
		MinReplicasMaxLag:     10 * time.Second,
	}
}
