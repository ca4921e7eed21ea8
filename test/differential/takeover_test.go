package differential

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/shoal/shoal/internal/launch"
)

func TestEveryWriteSurvivesATakeover(t *testing.T) {
	var ports []int
	var seeds []string
	for range 3 {
		port, err := launch.FreePort()
		if err != nil {
			t.Fatal(err)
		}
		ports, seeds = append(ports, port), append(seeds, fmt.Sprint("127.0.0.1:", port))
	}
	var nodes []*client
	for _, port := range ports {
		nodes = append(nodes, connect(t, startOn(t, port, *binary, "--cluster-enabled", "yes", "--cluster-replicas", "2", "--cluster-seeds", strings.Join(seeds, ","))))
	}
	primary := func() (found *client) {
		await(t, nodes[0].server, "a primary with its replicas in sync", func() bool {
			ready := !slices.ContainsFunc(nodes, func(c *client) bool { return !strings.Contains(c.do("CLUSTER", "INFO").text, "cluster_ready:yes") })
			i := slices.IndexFunc(nodes, func(c *client) bool { return !c.do("DEL", "probe").isError() })
			found = nodes[max(i, 0)]
			return ready && i >= 0
		})
		return found
	}

	old := primary()
	writer, g := connect(t, old.server), newGenerator(everyCommand, 1)
	g.tag = "{one}"
	var sent history
	for range *steps {
		c := g.next()
		sent = append(sent, c)
		if r := writer.do(c...); c.name() == "DUMP" && r.isString() {
			g.payload = r.text
		}
	}
	want := old.database(0, map[place]entry{})
	if len(want) < 5 {
		t.Fatalf("the traffic left only %d keys", len(want))
	}
	old.server.Kill()
	nodes = slices.DeleteFunc(nodes, func(c *client) bool { return c == old })
	if key, difference := firstDifference(primary().database(0, map[place]entry{}), want, func(got, want int64) bool { return got == want }); difference != "" {
		t.Fatalf("seed %d: %s\n%s", *seed, difference, sent.about(key))
	}
}
