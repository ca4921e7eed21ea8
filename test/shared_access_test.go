package test

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/shoal/shoal/internal/launch"
)

func writeFile(t *testing.T, name, text string) string {
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestUsersInOneNodesFileCanBeRemovedThroughAnother(t *testing.T) {
	f := startFleet(t, 3, 0, "--aclfile", writeFile(t, "users.acl", "user kept on >pw +@all\n"))
	other := f.launch("--cluster-enabled", "yes", "--aclfile", writeFile(t, "users.acl", "user deleted on >pw +@all\nuser unlisted on >pw +@all\n"))
	f.meet(other)
	f.expect(f.Nodes[:1], "0", "acl", "deluser", "deleted")
	f.expect(only(other), "[default unlisted]", "acl", "users")
	f.expect(f.Nodes[:1], "OK", "acl", "load")
	f.expect(only(other), "[default kept]", "acl", "users")
	f.restart(other)
	f.await(other, "[default kept]", "acl", "users")
}

func TestAJoinerLeavesASingleNodesPassword(t *testing.T) {
	f := startFleet(t, 1, 0)
	for _, guardedIsLower := range []bool{false, true} { // Ids break the tie between two single nodes.
		guarded, open := f.launch("--cluster-enabled", "yes"), f.launch("--cluster-enabled", "yes")
		f.await(guarded, "OK", "cluster", "saveconfig")
		f.await(open, "OK", "cluster", "saveconfig")
		if f.ask(guarded, "cluster", "myid") < f.ask(open, "cluster", "myid") != guardedIsLower {
			guarded, open = open, guarded
		}
		f.expect(only(open), "OK", "acl", "setuser", "default", "nopass")
		f.expect(only(guarded), "OK", "config", "set", "requirepass", "mine")
		f.expect(only(open), "OK", "cluster", "meet", "127.0.0.1", strconv.Itoa(guarded.Port))
		f.await(open, "OK", "acl", "setuser", "marker") // It returns once both have every change.
		f.expect(only(guarded), "NOAUTH", "ping")
	}
}

func TestANodeThatWasBehindEndsItsMistakenLogins(t *testing.T) {
	f := startFleet(t, 3, 0)
	f.expect(f.Nodes[:1], "OK", "acl", "setuser", "app", "on", ">old", ">new", "+@all")
	away, others := f.Nodes[2], f.Nodes[:2]
	rightful := f.connect(f.Nodes[0])
	f.on(rightful, "auth", "app", "old")
	away.Kill()
	f.await(f.Nodes[0], "OK", "acl", "setuser", "app", "<old")
	signal := func(nodes []*launch.Server, signal syscall.Signal) {
		for _, node := range nodes {
			if err := node.Signal(signal); err != nil {
				t.Fatal(err)
			}
		}
	}
	signal(others, syscall.SIGSTOP)
	f.restart(away)
	stale, current := f.connect(away), f.connect(away)
	got := f.on(stale, "auth", "app", "old") + f.on(current, "auth", "app", "new")
	if signal(others, syscall.SIGCONT); got != "OKOK" {
		t.Fatal(got)
	}
	f.ready()
	f.expect(others[:1], "OK", "acl", "setuser", "default", ">pw")
	if f.on(stale, "ping") == "PONG" || f.on(current, "ping")+f.on(rightful, "ping") != "PONGPONG" {
		t.Fatal("just the login that the cluster would have refused should end")
	}

	joiner := f.launch("--cluster-enabled", "yes")
	early, operator := f.connect(joiner), f.connect(joiner)
	if got := f.on(early, "ping") + f.on(operator, "cluster", "meet", "127.0.0.1", strconv.Itoa(away.Port)); got != "PONGOK" {
		t.Fatal(got)
	}
	f.await(joiner, "NOAUTH", "ping")
	f.on(operator, "acl", "setuser", "later")
	if f.on(early, "ping") == "PONG" {
		t.Fatal("a connection from before the node joined needs no password")
	}
}

func TestAChangedPasswordNoLongerOpensTheBus(t *testing.T) {
	f := startFleet(t, 1, 0)
	start := func(password string) *launch.Server {
		return f.launch("--cluster-enabled", "yes", "--requirepass", password)
	}
	as := func(password string, node *launch.Server, args ...string) string {
		conn := f.connect(node)
		defer conn.Close()
		f.on(conn, "auth", password)
		return f.on(conn, args...)
	}
	await := func(password string, node *launch.Server, want string, args ...string) {
		t.Helper()
		for deadline := time.Now().Add(20 * time.Second); !strings.Contains(as(password, node, args...), want); time.Sleep(20 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("%q gave %q, want %q", args, as(password, node, args...), want)
			}
		}
	}
	first, second := start("old"), start("old")
	meet := []string{"cluster", "meet", "127.0.0.1", strconv.Itoa(first.Port)}
	await("old", second, "OK", meet...)
	for _, node := range only(first, second) {
		await("old", node, "cluster_known_nodes:2", "cluster", "info")
	}
	await("old", first, "OK", "acl", "setuser", "default", "resetpass", ">new")
	await("new", second, "PONG", "ping")

	second.Args[slices.Index(second.Args, "old")] = "new"
	f.restart(first, second)
	await("new", first, "OK", "acl", "setuser", "marker")
	await("new", second, "marker", "acl", "users")

	await("old", start("old"), "different cluster secret", meet...)
	await("new", first, "OK", "config", "set", "requirepass", "new")
	await("new", start("new"), "OK", meet...)
	await("new", first, "cluster_known_nodes:3", "cluster", "info")
}
