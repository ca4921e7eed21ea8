package test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/shoal/shoal/internal/launch"
	"github.com/shoal/shoal/internal/localcluster"
)

// markup would add an element, or end the script that holds a recording, if it did not stay text.
const markup = `</script><img/src=x>`

// startWatched runs two shards with a replica each, and returns the first HTTP port.
func startWatched(t *testing.T, args ...string) (*localcluster.Cluster, int) {
	binary, err := launch.Shoal()
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("SHOAL_PASSWORD", "sesame")
	first := freePorts(t, 8)
	c, err := localcluster.Start(t.Context(), localcluster.Options{
		Binary: binary, Ports: []int{first, first + 1, first + 2, first + 3}, HTTPPort: first + 4, Replicas: 1, Dir: t.TempDir(), Args: args})
	if err != nil {
		t.Fatal(err)
	}
	for _, node := range c.Nodes {
		t.Cleanup(node.Close)
	}
	return c, first + 4
}

func runOn(t *testing.T, node *launch.Server, args ...any) *redis.Cmd {
	client := redis.NewClient(&redis.Options{Addr: node.Addr(), Password: "sesame"})
	defer client.Close()
	return client.Do(t.Context(), args...)
}

func fetch(t *testing.T, port int, path string) (int, string) {
	response, err := http.Get(fmt.Sprintf("http://default:sesame@127.0.0.1:%d%s", port, path))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(body)
}

func TestPageOutlivesTheNodeThatServedIt(t *testing.T) {
	b := startBrowser(t)
	c, port := startWatched(t, "--cluster-zone", markup)
	first, second := c.Nodes[0], c.Nodes[1]
	b.open(fmt.Sprintf("http://default:sesame@127.0.0.1:%d/", port))
	b.sees("#verdict", "Healthy")
	b.sees("#slots", "16,384 of 16,384 served")
	b.sees("#shards", markup)
	b.finds("document.images.length", "0")
	b.finds("document.querySelectorAll('.plot svg').length", "4")

	if err := runOn(t, second, "cluster", "migration", "import", 0, 99).Err(); err != nil {
		t.Fatal(err)
	}
	b.sees("#timeline", "Slots 0-99 moved to "+second.Addr())
	// The second shard now has the first slot, and keeps its name.
	b.sees(".shard:nth-child(2)", "0–99, 8192–16383")

	first.Kill()
	b.sees("#timeline", "took over from "+first.Addr())
	b.sees("#source", "now through")
	b.sees("#verdict", "Degraded")
	b.sees(".shard:nth-child(1) .down", first.Addr())
	if err := first.Restart(); err != nil {
		t.Fatal(err)
	}
	b.sees("#timeline", first.Addr()+" is in sync")
	b.sees("#verdict", "Healthy")

	b.call("Emulation.setDeviceMetricsOverride", `{"width":340,"height":700,"deviceScaleFactor":1,"mobile":false}`)
	b.finds("document.documentElement.scrollWidth <= innerWidth", "true")
	for _, node := range c.Nodes {
		node.Kill()
	}
	b.sees("#verdict", "No node answers")
}

func TestDrillIsDrawnInOneFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "crash.html")
	run := drill(t, true, "crash", "--report", path, "--", "--cluster-zone", markup)
	b := startBrowser(t)
	b.open("file://" + path)
	b.sees("#verdict", "Passed")
	b.sees("#checks", "0 of "+strconv.Itoa(run.Checks.Acknowledged)+" acknowledged")
	b.sees("#timeline", "kill -9")
	b.sees("#timeline", "has taken over from")
	b.sees("#shards", markup)
	b.sees("#findings", "Needs attention")
	b.finds("document.images.length + performance.getEntriesByType('resource').length", "0")
	b.value("time.value = 0; time.dispatchEvent(new Event('input'))")
	b.finds("document.querySelectorAll('.node.good').length", "6")
}

func TestProbesJudgeTheNodeOrTheCluster(t *testing.T) {
	c, port := startWatched(t)
	if status, _ := fetch(t, port, "/readyz?cluster"); status != http.StatusOK {
		t.Errorf("a whole cluster got %d", status)
	}
	c.Nodes[1].Kill()
	c.Nodes[3].Kill()
	eventually(t, func() error {
		if status, body := fetch(t, port, "/readyz?cluster"); status != http.StatusServiceUnavailable || !strings.Contains(body, "in reach") {
			return fmt.Errorf("without a shard the cluster got %d %s", status, body)
		}
		return nil
	})
	if status, body := fetch(t, port, "/readyz"); status != http.StatusOK {
		t.Errorf("a primary that serves got %d %s", status, body)
	}
}

func TestAlertsAndGrafanaNameOnlyRealMetrics(t *testing.T) {
	c, port := startWatched(t)
	if err := runOn(t, c.Nodes[0], "set", "b", "1").Err(); err != nil {
		t.Fatal(err)
	}
	runOn(t, c.Nodes[0], "nonsense")
	_, primary := fetch(t, port, "/metrics")
	_, replica := fetch(t, port+2, "/metrics")
	for _, file := range []string{"../deploy/monitoring/alerts.yml", "../deploy/monitoring/grafana.json", "../docs/monitoring.md"} {
		content, err := os.ReadFile(file)
		names := regexp.MustCompile(`shoal_\w+`).FindAllString(string(content), -1)
		if err != nil || len(names) == 0 {
			t.Fatalf("%s names no metric: %v", file, err)
		}
		for _, name := range names {
			if !regexp.MustCompile(`(?m)^(# TYPE )?` + name + `[ {]`).MatchString(primary + replica) {
				t.Errorf("%s names %s, which no node has", file, name)
			}
		}
	}
}
