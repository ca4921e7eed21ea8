package test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/shoal/shoal/internal/health"
	"github.com/shoal/shoal/internal/launch"
)

// awaitStatus waits for an exit code, and for findings. Codes after a minus must be absent.
func (f *fleet) awaitStatus(via *launch.Server, healthy bool, codes string) (state health.State) {
	f.t.Helper()
	for deadline := time.Now().Add(20 * time.Second); ; time.Sleep(20 * time.Millisecond) {
		output, err := exec.Command(f.binary, "status", via.Addr(), "--json").Output()
		state = health.State{}
		if json.Unmarshal(output, &state) == nil && (err == nil) == healthy && !slices.ContainsFunc(strings.Fields(codes), func(code string) bool {
			name, absent := strings.CutPrefix(code, "-")
			return slices.ContainsFunc(state.Findings, func(found health.Finding) bool { return found.Code == name }) == absent
		}) {
			return state
		} else if time.Now().After(deadline) {
			f.t.Fatalf("want %s, got %v and %v", codes, err, state.Findings)
		}
	}
}

func TestStatusSeesRealFaults(t *testing.T) {
	f := startFleet(t, 4, 1)
	state := f.awaitStatus(f.Nodes[0], true, "one-machine -no-log")
	at := func(node *health.Node) *launch.Server {
		return f.Nodes[slices.IndexFunc(f.Nodes, func(s *launch.Server) bool { return s.Addr() == node.Addr })]
	}
	primary, replica, other := at(state.Shards[0].Primary()), at(state.Shards[0].Replicas()[0]), at(state.Shards[1].Primary())

	f.expect(only(primary), "OK", "set", "b", strings.Repeat("v", 1<<20))
	f.expect(only(primary), "OK", "config", "set", "maxmemory", "1mb")
	f.expect(only(other), "OK", "config", "set", "appendonly", "no")
	f.awaitStatus(other, false, "memory-full no-log")
	f.expect(only(primary), "OK", "config", "set", "maxmemory", "0")
	f.awaitStatus(other, true, "no-log")

	f.expect(only(other), "OK", "cluster", "setslot", "7", "importing", state.Shards[0].Primary().ID)
	f.expect(only(primary), "OK", "cluster", "setslot", "7", "migrating", state.Shards[1].Primary().ID)
	if got := fmt.Sprint(f.awaitStatus(replica, true, "open-slots").Migrations); got != fmt.Sprintf("[{[[7 7]] %s %s true }]", primary.Addr(), other.Addr()) {
		t.Errorf("the migrations are %s", got)
	}

	// A watcher outlives the node that it was given.
	watch := exec.Command(f.binary, "status", primary.Addr(), "--json", "--interval", "100ms")
	output, err := watch.StdoutPipe()
	if err != nil || watch.Start() != nil {
		t.Fatal(err)
	}
	defer time.AfterFunc(30*time.Second, func() { _ = watch.Process.Kill() }).Stop()
	lines := bufio.NewScanner(output)
	lines.Scan()
	primary.Kill()
	for !strings.Contains(lines.Text(), replica.Addr()+" has no replica in sync") {
		if !lines.Scan() {
			t.Fatal("the watcher never saw the takeover")
		}
	}
	if _ = watch.Process.Signal(syscall.SIGINT); watch.Wait() == nil {
		t.Error("the watcher exited with 0")
	}
	f.awaitStatus(other, false, "node-down one-copy -primary-down")

	replica.Kill()
	at(state.Shards[1].Replicas()[0]).Kill()
	f.awaitStatus(other, false, "primary-down no-quorum")
}
