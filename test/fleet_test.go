package test

import (
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/shoal/shoal/internal/launch"
	"github.com/shoal/shoal/internal/localcluster"
)

// fleet is a seeded cluster of real processes, asked one node at a time.
type fleet struct {
	*localcluster.Cluster
	t      *testing.T
	binary string
}

func startFleet(t *testing.T, count, replicas int, args ...string) *fleet {
	binary, err := launch.Shoal()
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("SHOAL_PASSWORD", "")
	ports := make([]int, count)
	for i := range ports {
		ports[i] = freePorts(t, 1)
	}
	c, err := localcluster.Start(t.Context(), localcluster.Options{Binary: binary, Ports: ports, Replicas: replicas, Dir: t.TempDir(), Args: args})
	if err != nil {
		t.Fatal(err)
	}
	f := &fleet{c, t, binary}
	for _, node := range c.Nodes {
		f.own(node)
	}
	return f
}

func (f *fleet) own(node *launch.Server) {
	f.t.Cleanup(func() {
		if node.Close(); f.t.Failed() {
			f.t.Logf("%s:\n%s", node.Addr(), node.LogTail())
		}
	})
}

// launch starts a node that is not yet one of the fleet.
func (f *fleet) launch(args ...string) *launch.Server {
	node, err := launch.Start(launch.Options{Binary: f.binary, Dir: f.t.TempDir(), Args: args})
	if err != nil {
		f.t.Fatal(err)
	}
	f.own(node)
	return node
}

// grow adds a node through the seeds.
func (f *fleet) grow() *launch.Server {
	node := f.launch(f.Nodes[0].Args...)
	f.Nodes = append(f.Nodes, node)
	f.ready()
	return node
}

func (f *fleet) ready() {
	f.t.Helper()
	if err := f.AwaitReady(f.t.Context()); err != nil {
		f.t.Fatal(err)
	}
}

func (f *fleet) restart(nodes ...*launch.Server) {
	f.t.Helper()
	for _, node := range nodes {
		node.Kill()
	}
	for _, node := range nodes {
		if err := node.Restart(); err != nil {
			f.t.Fatal(err)
		}
	}
}

func (f *fleet) connect(node *launch.Server) *redis.Conn {
	client := redis.NewClient(&redis.Options{Addr: node.Addr(), Protocol: 2, MaxRetries: -1, DialerRetries: 1, ReadTimeout: 20 * time.Second})
	f.t.Cleanup(func() { client.Close() })
	return client.Conn()
}

// on gives a reply or an error as text.
func (f *fleet) on(conn *redis.Conn, args ...string) string {
	request := make([]any, len(args))
	for i, arg := range args {
		request[i] = arg
	}
	reply, err := conn.Do(f.t.Context(), request...).Result()
	if err != nil {
		return err.Error()
	}
	return fmt.Sprint(reply)
}

func (f *fleet) ask(node *launch.Server, args ...string) string {
	conn := f.connect(node)
	defer conn.Close()
	return f.on(conn, args...)
}

// expect wants a reply that holds some text from each of the nodes.
func (f *fleet) expect(nodes []*launch.Server, want string, args ...string) {
	f.t.Helper()
	for _, node := range nodes {
		if got := f.ask(node, args...); !strings.Contains(got, want) {
			f.t.Fatalf("%s: %.80q gave %.300q, want %q", node.Addr(), args, got, want)
		}
	}
}

func (f *fleet) await(node *launch.Server, want string, args ...string) {
	f.t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !strings.Contains(f.ask(node, args...), want); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.expect([]*launch.Server{node}, want, args...)
		}
	}
}

func (f *fleet) primaries() []*launch.Server {
	return slices.DeleteFunc(slices.Clone(f.Nodes), func(node *launch.Server) bool { return !strings.HasPrefix(f.ask(node, "role"), "[master") })
}

// info returns a field of CLUSTER INFO.
func (f *fleet) info(node *launch.Server, field string) string {
	_, value, _ := strings.Cut(f.ask(node, "cluster", "info"), field+":")
	value, _, _ = strings.Cut(value, "\r\n")
	return value
}

func (f *fleet) meet(node *launch.Server) {
	f.t.Helper()
	f.expect([]*launch.Server{node}, "OK", "cluster", "meet", "127.0.0.1", strconv.Itoa(f.Nodes[0].Port))
	f.await(node, "cluster_ready:yes", "cluster", "info")
}

// run wants a subcommand to print some text, and to succeed or not.
func (f *fleet) run(succeeds bool, want string, args ...string) {
	f.t.Helper()
	output, err := exec.Command(f.binary, args...).CombinedOutput()
	if _, exited := errors.AsType[*exec.ExitError](err); exited == succeeds || !strings.Contains(string(output), want) {
		f.t.Fatalf("shoal %q: %v, printing %q; want %q", args, err, output, want)
	}
}

func only(nodes ...*launch.Server) []*launch.Server { return nodes }
