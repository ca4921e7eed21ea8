package cluster

import (
	"strings"
	"testing"
	"time"

	"github.com/shoal/shoal/cluster/topology"
)

func TestTimelineLeavesOutWhyAMigrationFailed(t *testing.T) {
	c := new(Cluster)
	c.noteMigration(new(topology.Topology), &topology.Migration{
		Source: "aaaaaaaa", Target: "bbbbbbbb", State: topology.Failed, LastError: `restore "session:ann": no room`})
	if events := c.Events(time.Time{}); len(events) != 1 || !strings.Contains(events[0].Text, "failed") || strings.Contains(events[0].Text, "session:ann") {
		t.Errorf("the events are %v", events)
	}
}
