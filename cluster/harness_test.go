package cluster

import (
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"go.uber.org/zap/zaptest"

	"github.com/shoal/shoal/cluster/topology"
)

// testNode is a cluster member inside the test's process.
type testNode struct {
	*Cluster
	t    *testing.T
	opts Options
	data *fakeData
}

var portsTaken atomic.Int32

// freePort returns a client port whose bus port is free. Bus ports stay below
// the range that the kernel hands to outgoing connections.
func freePort(t *testing.T) int {
	for range 700 {
		port := 22000 + (os.Getpid()*97+int(portsTaken.Add(1)))%700
		if listener, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(port+BusPortOffset)); err == nil {
			listener.Close()
			return port
		}
	}
	t.Fatal("no port is free")
	return 0
}

func newNode(t *testing.T) *testNode {
	port := freePort(t)
	logger := zaptest.NewLogger(t, zaptest.Level(zapcore.InfoLevel)).With(zap.Int("port", port))
	return &testNode{t: t, data: newFakeData(), opts: Options{Dir: t.TempDir(), Port: port, Settings: safeSettings(), Logger: logger}}
}

func (n *testNode) start() *testNode {
	n.t.Helper()
	n.data.SetSlots(nil)
	n.opts.Replication, n.opts.Keyspace = n.data, n.data
	c, err := Start(n.opts)
	if err != nil {
		n.t.Fatal(err)
	}
	n.Cluster = c
	n.t.Cleanup(func() { c.Close() })
	return n
}

func (n *testNode) address() string { return "127.0.0.1:" + strconv.Itoa(n.opts.Port) }

func (n *testNode) meet(other *testNode) error {
	return n.Meet([]string{"127.0.0.1", strconv.Itoa(other.opts.Port)})
}

func (n *testNode) shard() topology.Shard {
	shard, _ := n.seen.Load().ShardOf(n.id)
	return shard
}

// seeded returns nodes that list each other as seeds, not yet started.
func seeded(t *testing.T, count, replicas int) []*testNode {
	nodes := make([]*testNode, count)
	var seeds []string
	for i := range nodes {
		nodes[i] = newNode(t)
		seeds = append(seeds, nodes[i].address())
	}
	for _, n := range nodes {
		n.opts.Seeds, n.opts.Replicas = seeds, replicas
	}
	return nodes
}

// form starts nodes and waits until all are ready.
func form(t *testing.T, nodes []*testNode) []*testNode {
	t.Helper()
	for _, n := range nodes {
		n.start()
	}
	allReady(t, nodes...)
	return nodes
}

func allReady(t *testing.T, nodes ...*testNode) {
	t.Helper()
	eventually(t, "all are ready", func() (err error) {
		for _, n := range nodes {
			if why := n.Ready(); why != nil {
				err = errors.Join(err, fmt.Errorf("%s: %w", n.address(), why))
			}
		}
		return err
	})
}

func eventually(t *testing.T, what string, check func() error) {
	t.Helper()
	start := time.Now()
	for err := check(); err != nil; err = check() {
		if time.Since(start) > 20*time.Second {
			t.Fatalf("waiting until %s: %v", what, err)
		}
		time.Sleep(2 * time.Millisecond)
	}
	t.Logf("%s after %v", what, time.Since(start).Round(time.Millisecond))
}

func until(t *testing.T, what string, done func() bool) {
	t.Helper()
	eventually(t, what, func() error {
		if !done() {
			return errors.New("not so")
		}
		return nil
	})
}

// text is an error as a client would read it.
func text(err error) string {
	if err == nil {
		return "OK"
	}
	return err.Error()
}

func expect(t *testing.T, err error, want string) {
	t.Helper()
	if got := text(err); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

// isolate cuts a node off from the others, in the directions given.
func isolate(n *testNode, others []*testNode, inbound, outbound bool) {
	var from, to []string
	for _, other := range others {
		if other != n && inbound {
			from = append(from, other.ID())
		}
		if other != n && outbound {
			to = append(to, other.ID())
		}
	}
	n.Block(from, to)
}

// safeSettings returns the settings that lose no acknowledged write.
func safeSettings() Settings {
	return Settings{FailoverTimeout: 500 * time.Millisecond, NodeTimeout: 15 * time.Second, ReplicaAck: true, HandoffLagBytes: 1 << 20, HandoffTimeout: 10 * time.Second}
}
