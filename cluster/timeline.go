package cluster

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/shoal/shoal/cluster/failover"
	"github.com/shoal/shoal/cluster/topology"
)

const keptEvents = 200

// Event is a change that the node has seen since it started.
type Event struct {
	At time.Time
	// Key is the same on every node that has seen the change.
	Key string
	// Kind is "failover", "trouble", "recovery", "migration" or "membership".
	Kind string
	Text string
}

// timeline keeps the latest events, oldest first.
type timeline struct {
	mu     sync.Mutex
	events []Event
	// changingSince is when this node began to take over from another. Only the driver uses it.
	changingSince time.Time
}

func (j *timeline) add(kind, key, format string, args ...any) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.events = append(j.events[max(0, len(j.events)+1-keptEvents):], Event{time.Now(), key, kind, fmt.Sprintf(format, args...)})
}

// Events lists the changes seen after a time, oldest first.
func (c *Cluster) Events(after time.Time) []Event {
	c.timeline.mu.Lock()
	defer c.timeline.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(c.timeline.events), func(e Event) bool { return !e.At.After(after) })
}

// nameOf is a node's address as people outside a container network know it.
func (c *Cluster) nameOf(t *topology.Topology, id topology.NodeID) string {
	if node, listed := t.Nodes[id]; !listed || node.Displaced {
		return "node " + string(id[:8])
	}
	return c.endpoint(t, id, External).String()
}

func listSlots(ranges []topology.Range) string {
	const most = 3
	var names []string
	for _, r := range ranges[:min(len(ranges), most)] {
		names = append(names, r.String())
	}
	if len(ranges) > most {
		names = append(names, fmt.Sprintf("and %d more ranges", len(ranges)-most))
	}
	return strings.Join(names, ", ")
}

// noteChanges records what differs between two revisions.
func (c *Cluster) noteChanges(old *snapshot, t *topology.Topology) {
	if !old.member || old.Cluster != t.Cluster {
		return
	}
	for id := range t.Nodes {
		if _, known := old.Nodes[id]; !known {
			c.timeline.add("membership", "joined "+string(id), "%s joined the cluster", c.nameOf(t, id))
		}
	}
	for id := range old.Nodes {
		if _, known := t.Nodes[id]; !known {
			c.timeline.add("membership", "forgotten "+string(id), "%s was removed from the cluster", c.nameOf(old.Topology, id))
		}
	}
	for id, shard := range t.Shards {
		if was, known := old.Shards[id]; known && was.Version != shard.Version {
			c.noteShard(t, was, shard)
		}
	}
	for _, m := range t.Migrations {
		if was := old.Migration(m.ID); was == nil || was.State != m.State {
			c.noteMigration(t, m)
		}
	}
}

func (c *Cluster) noteShard(t *topology.Topology, was, shard topology.Shard) {
	key := fmt.Sprintf("epoch %s %d", shard.ID, shard.Epoch)
	switch primary := c.nameOf(t, shard.Primary); {
	case was.Primary != shard.Primary:
		c.timeline.add("failover", key, "%s took over from %s", primary, c.nameOf(t, was.Primary))
	case was.Epoch != shard.Epoch && was.Claim != 0 && len(shard.Slots) > 0:
		c.timeline.add("failover", key, "%s took its shard back", primary)
	}
	for _, id := range t.Members(shard.ID) {
		key := fmt.Sprintf("sync %s %d %s", shard.ID, shard.Version, id)
		if shard.Lists(id) && !was.Lists(id) {
			c.timeline.add("recovery", key, "%s is in sync", c.nameOf(t, id))
		} else if was.Lists(id) && !shard.Lists(id) {
			c.timeline.add("trouble", key, "%s left the in-sync set", c.nameOf(t, id))
		}
	}
}

func (c *Cluster) noteMigration(t *topology.Topology, m *topology.Migration) {
	key := "migration " + m.ID + " " + string(m.State)
	slots, from, to := listSlots(m.Slots), c.nameOf(t, m.Source), c.nameOf(t, m.Target)
	switch m.State {
	case topology.Running:
		c.timeline.add("migration", key, "Slots %s began to move from %s to %s", slots, from, to)
	case topology.Completed:
		c.timeline.add("migration", key, "Slots %s moved to %s", slots, to)
	case topology.Canceled:
		c.timeline.add("migration", key, "The move of slots %s was canceled", slots)
	case topology.Failed:
		// The cause may name a key, which the timeline's readers may have no right to see.
		c.timeline.add("trouble", key, "The move of slots %s failed; CLUSTER MIGRATION STATUS says why", slots)
	}
}

// notePhase records what only this node can tell.
func (c *Cluster) notePhase(old *snapshot, phase failover.Phase) {
	shard, _ := old.ShardOf(c.id)
	key, name := fmt.Sprintf("%s %s %d", phase, c.id, shard.Epoch), c.nameOf(old.Topology, c.id)
	since := c.timeline.changingSince
	c.timeline.changingSince = time.Time{}
	switch {
	case phase == failover.Changing && old.replica && old.state.Phase != failover.Serving:
		c.timeline.changingSince = time.Now()
	case phase == failover.Serving && !since.IsZero():
		c.timeline.add("recovery", key, "%s serves, %d ms after it began to take over", name, time.Since(since).Milliseconds())
	case phase == failover.Stuck:
		c.timeline.add("trouble", key, "%s has no primary, and needs an operator", name)
	case phase == failover.Isolated:
		c.timeline.add("trouble", key, "%s stepped down, out of touch with the others", name)
	}
}
