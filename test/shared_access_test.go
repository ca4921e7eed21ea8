package test

import (
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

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
