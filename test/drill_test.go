package test

import (
	"bytes"
	"encoding/json"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/shoal/shoal/internal/launch"
)

type drillRun struct {
	Passed        bool
	ReplicasEqual bool `json:"replicas_equal"`
	Faults        []struct{ Fault string }
	Logs          string
	Checks        struct {
		Acknowledged int `json:"acknowledged_writes"`
		Lost         int `json:"lost_writes"`
		Reads        int
		ReplicaReads int `json:"replica_reads"`
		Linearizable string
	}
}

// drillCommand returns `shoal drill` with a folder of its own for temporary files.
func drillCommand(t *testing.T, args ...string) (command *exec.Cmd, dir string) {
	binary, err := launch.Shoal()
	if err != nil {
		t.Fatal(err)
	}
	command, dir = exec.Command(binary, append([]string{"drill"}, args...)...), t.TempDir()
	command.Env = append(os.Environ(), "SHOAL_PASSWORD=", "TMPDIR="+dir)
	return command, dir
}

// drill fails the test unless the drill passes or fails as wanted.
func drill(t *testing.T, wantPass bool, args ...string) drillRun {
	command, _ := drillCommand(t, append([]string{"--json"}, args...)...)
	var complaints bytes.Buffer
	command.Stderr = &complaints
	output, failure := command.Output()
	var report struct{ Runs []drillRun }
	if err := json.Unmarshal(output, &report); err != nil || len(report.Runs) != 1 || report.Runs[0].Passed != wantPass || (failure == nil) != wantPass {
		t.Fatalf("%v, %v\n%s%s", failure, err, output, &complaints)
	}
	return report.Runs[0]
}

func requireClean(t *testing.T, run drillRun) {
	checks := run.Checks
	if checks.Lost != 0 || checks.Linearizable != "yes" || !run.ReplicasEqual || min(checks.Acknowledged, checks.Reads, checks.ReplicaReads, len(run.Faults)) == 0 {
		t.Errorf("got %+v", run)
	}
}

func TestDrillsLoseNothing(t *testing.T) {
	for _, args := range []string{"crash", "partition", "wipe", "lag", "chaos --seed 3 --faults 4", "migrate --faults 3", "migrate-keys --faults 3"} {
		t.Run(args, func(t *testing.T) { requireClean(t, drill(t, true, strings.Fields(args)...)) })
	}
}

func TestDrillNoticesLoss(t *testing.T) {
	run := drill(t, false, "kill-all", "--", "--appendonly", "no")
	if run.Checks.Lost == 0 || run.Checks.Linearizable != "no" {
		t.Errorf("got %+v", run)
	}
	for _, name := range []string{"report.txt", "history.html"} {
		if _, err := os.Stat(filepath.Join(run.Logs, name)); err != nil {
			t.Error(err)
		}
	}
}

func TestDrillAttachesAndLeavesNoKeys(t *testing.T) {
	port, dir := freePorts(t, 6), t.TempDir()
	startCluster(t, port, dir)
	addr := "127.0.0.1:" + strconv.Itoa(port)
	client := redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{addr}})
	defer client.Close()
	first := redis.NewClient(&redis.Options{Addr: addr})
	defer first.Close()
	if err := client.Set(t.Context(), "mine", "kept", 0).Err(); err != nil {
		t.Fatal(err)
	}
	pid := first.InfoMap(t.Context(), "server").Item("Server", "process_id")
	requireClean(t, drill(t, true, "attach", "--addr", addr,
		"--inject", `test "$DRILL_HOST:$DRILL_PORT" = `+addr+" && kill -STOP "+pid, "--heal", "kill -CONT "+pid))

	after := redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{addr}})
	defer after.Close()
	if size, err := after.DBSize(t.Context()).Result(); size != 1 || after.Get(t.Context(), "mine").Val() != "kept" {
		t.Errorf("%d keys are left, %v", size, err)
	}
}

func TestInterruptedDrillLeavesNothing(t *testing.T) {
	command, dir := drillCommand(t, "chaos", "--faults", "500")
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	var nodes []string
	for deadline := time.Now().Add(time.Minute); len(nodes) < 6 && time.Now().Before(deadline); time.Sleep(time.Second) {
		nodes, _ = filepath.Glob(filepath.Join(dir, "*", "[0-9]*"))
	}
	_ = command.Process.Signal(syscall.SIGINT)
	if err := command.Wait(); command.ProcessState.ExitCode() != 1 || len(nodes) != 6 {
		t.Fatalf("the drill had %d nodes and ended with %v", len(nodes), err)
	}
	for _, node := range nodes {
		listener, err := net.Listen("tcp", "127.0.0.1:"+filepath.Base(node))
		if err != nil {
			t.Fatalf("a node outlived the drill: %v", err)
		}
		listener.Close()
	}
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("%s was left behind", left[0].Name())
	}
}

func TestDrillExplainsBadArguments(t *testing.T) {
	for args, want := range map[string]string{
		"":                           "name a scenario",
		"crush":                      "choose from crash",
		"crash extra":                "go after --",
		"crash --runs 0":             "at least 1",
		"crash --faults 3":           "is for chaos",
		"attach":                     "needs --addr",
		"crash --server /no/such":    "cannot run /no/such",
		"crash -- --no-such-thing 1": "no-such-thing",
	} {
		command, _ := drillCommand(t, strings.Fields(args)...)
		if output, err := command.CombinedOutput(); err == nil || !strings.Contains(string(output), want) {
			t.Errorf("drill %s: %v: %s", args, err, output)
		}
	}
}
