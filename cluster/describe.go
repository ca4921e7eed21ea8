package cluster

import (
	"fmt"
	"slices"
	"strings"

	"github.com/shoal/shoal/cluster/bus"
	"github.com/shoal/shoal/cluster/failover"
	"github.com/shoal/shoal/cluster/topology"
)

// ShardID implements CLUSTER MYSHARDID.
func (c *Cluster) ShardID() string { return string(c.seen.Load().Nodes[c.id].Shard) }

// Info implements CLUSTER INFO: Redis's fields, then Shoal's own.
func (c *Cluster) Info() string {
	s := c.seen.Load()
	var assigned, failed, size int
	for _, span := range s.Spans() {
		assigned += span.Len()
		if c.failed(s, s.Shards[span.Shard].Primary) {
			failed += span.Len()
		}
	}
	for _, shard := range s.Shards {
		size += min(len(shard.Slots), 1)
	}
	state := "ok"
	if assigned == failed || c.stopped(s) || s.state.Phase == failover.Isolated {
		state = "fail"
	}
	own, _ := s.ShardOf(c.id)
	sent, received := c.bus.Counts()
	var leader topology.NodeID
	var voters []topology.NodeID
	if raft := c.raft.Load(); raft != nil {
		status := raft.Status()
		leader, voters = status.Leader, status.Voters
	}

	var b strings.Builder
	fmt.Fprintf(&b, "cluster_state:%s\r\n", state)
	fmt.Fprintf(&b, "cluster_slots_assigned:%d\r\ncluster_slots_ok:%d\r\n", assigned, assigned-failed)
	fmt.Fprintf(&b, "cluster_slots_pfail:0\r\ncluster_slots_fail:%d\r\n", failed)
	fmt.Fprintf(&b, "cluster_known_nodes:%d\r\ncluster_size:%d\r\n", len(s.Nodes), size)
	fmt.Fprintf(&b, "cluster_current_epoch:%d\r\ncluster_my_epoch:%d\r\n", s.ConfigEpoch, own.ConfigEpoch)
	fmt.Fprintf(&b, "cluster_stats_messages_sent:%d\r\ncluster_stats_messages_received:%d\r\n", sent, received)
	fmt.Fprintf(&b, "cluster_stats_bytes_sent:%d\r\n", c.bus.SentBytes())
	b.WriteString("total_cluster_links_buffer_limit_exceeded:0\r\n")
	running, trimming := 0, 0
	for _, m := range s.MigrationsOf(own.ID) {
		if m.State == topology.Running {
			running++
		} else {
			trimming = 1
		}
	}
	fmt.Fprintf(&b, "cluster_slot_migration_active_tasks:%d\r\ncluster_slot_migration_active_trim_running:%d\r\n", running, trimming)
	fmt.Fprintf(&b, "cluster_ready:%s\r\ncluster_my_phase:%s\r\n", verdict(c.Ready()), s.state.Phase)
	fmt.Fprintf(&b, "cluster_my_ready:%s\r\n", verdict(c.NodeReady()))
	fmt.Fprintf(&b, "cluster_my_shard_epoch:%d\r\ncluster_my_shard_in_sync:%s\r\n", own.Epoch, joinIDs(own.InSync))
	fmt.Fprintf(&b, "cluster_raft_leader:%s\r\ncluster_raft_voters:%s\r\n", leader, joinIDs(voters))
	return b.String()
}

func verdict(unready error) string {
	if unready != nil {
		return "no, " + unready.Error()
	}
	return "yes"
}

func joinIDs(ids []topology.NodeID) string {
	names := make([]string, len(ids))
	for i, id := range ids {
		names[i] = string(id)
	}
	return strings.Join(names, ",")
}

// Nodes implements CLUSTER NODES.
func (c *Cluster) Nodes(via Listener) string {
	s := c.seen.Load()
	var b strings.Builder
	for _, id := range s.NodeIDs() {
		b.WriteString(c.nodeLine(s, id, via))
		b.WriteByte('\n')
	}
	return b.String()
}

// Replicas implements CLUSTER REPLICAS and CLUSTER SLAVES.
func (c *Cluster) Replicas(id string, via Listener) ([]string, error) {
	s, primary := c.seen.Load(), topology.NodeID(id)
	shard, listed := s.ShardOf(primary)
	if !listed {
		return nil, asReply(topology.UnknownNode(primary))
	}
	if shard.Primary != primary {
		return nil, reply("ERR The specified node is not a master")
	}
	lines := []string{}
	for _, member := range s.Members(shard.ID) {
		if member != primary {
			lines = append(lines, c.nodeLine(s, member, via))
		}
	}
	return lines, nil
}

func (c *Cluster) nodeLine(s *snapshot, id topology.NodeID, via Listener) string {
	node, sighting := s.Nodes[id], c.gossip.Sighting(id)
	shard := s.Shards[node.Shard]
	address := fmt.Sprintf("%s@%d", c.endpoint(s.Topology, id, via), node.BusPort)
	flags, primary, link := "master", "-", "connected"
	if shard.Primary != id {
		flags, primary = "slave", string(shard.Primary)
	}
	var pingSent, pongReceived int64
	if id == c.id {
		flags = "myself," + flags
	} else if !sighting.Seen.IsZero() {
		pongReceived = sighting.Seen.UnixMilli()
	}
	// Tools skip a disconnected node, so one that is merely new is not called that.
	if failed := c.failed(s, id); failed || !sighting.Alive && !sighting.Seen.IsZero() {
		link, pingSent = "disconnected", sighting.Since.UnixMilli()
		if failed {
			flags += ",fail"
		}
		if node.Displaced {
			address, flags = ":0@0", flags+",noaddr"
		}
	}
	line := fmt.Appendf(nil, "%s %s %s %s %d %d %d %s", id, address, flags, primary, pingSent, pongReceived, shard.ConfigEpoch, link)
	if shard.Primary == id {
		for _, slots := range shard.Slots {
			line = append(append(line, ' '), slots.String()...)
		}
		if id == c.id {
			line = appendMoves(line, s, shard.ID)
		}
	}
	return string(line)
}

// FailureReports implements CLUSTER COUNT-FAILURE-REPORTS. Gossip gives one
// verdict, so there is at most one report.
func (c *Cluster) FailureReports(id string) (int, error) {
	s, node := c.seen.Load(), topology.NodeID(id)
	if _, listed := s.Nodes[node]; !listed {
		return 0, asReply(topology.UnknownNode(node))
	}
	if c.failed(s, node) {
		return 1, nil
	}
	return 0, nil
}

// Links implements CLUSTER LINKS.
func (c *Cluster) Links() []bus.Link { return c.bus.Links() }

// OwnSlots lists the slots of the node's shard.
func (c *Cluster) OwnSlots() []SlotRange {
	own, _ := c.seen.Load().ShardOf(c.id)
	return own.Slots
}

// Slots implements CLUSTER SLOTS. It lists only the replicas that are in sync.
func (c *Cluster) Slots(via Listener) []SlotsEntry {
	s := c.seen.Load()
	nodes := map[topology.ShardID][]NodeInfo{}
	entries := make([]SlotsEntry, 0, len(s.Spans()))
	for _, span := range s.Spans() {
		if nodes[span.Shard] == nil {
			nodes[span.Shard] = slices.DeleteFunc(c.shardNodes(s, s.Shards[span.Shard], via), func(n NodeInfo) bool {
				return n.Role != "master" && n.Health != "online"
			})
		}
		entries = append(entries, SlotsEntry{span.Range, nodes[span.Shard]})
	}
	return entries
}

// Shards implements CLUSTER SHARDS, in order of first slot.
func (c *Cluster) Shards(via Listener) []ShardInfo {
	s := c.seen.Load()
	shards := make([]ShardInfo, 0, len(s.Shards))
	for _, span := range s.Spans() {
		if shard := s.Shards[span.Shard]; shard.Slots[0] == span.Range {
			shards = append(shards, ShardInfo{shard.Slots, c.shardNodes(s, shard, via)})
		}
	}
	for _, id := range s.NodeIDs() {
		if shard, _ := s.ShardOf(id); shard.Primary == id && len(shard.Slots) == 0 {
			shards = append(shards, ShardInfo{nil, c.shardNodes(s, shard, via)})
		}
	}
	return shards
}

// shardNodes lists the primary first.
func (c *Cluster) shardNodes(s *snapshot, shard topology.Shard, via Listener) []NodeInfo {
	var nodes []NodeInfo
	for _, id := range s.Members(shard.ID) {
		address, sighting := c.endpoint(s.Topology, id, via), c.gossip.Sighting(id)
		info := NodeInfo{ID: string(id), Host: address.host, Port: address.port, Role: "replica", Health: "online", ReplicationOffset: sighting.Offset}
		ports := c.addressFor(s.Topology, id, via)
		if info.PlainPort, info.TLSPort = ports.Port, ports.TLSPort; id == c.id {
			info.ReplicationOffset = c.opts.Replication.Status().Position.Offset
		}
		switch {
		case c.failed(s, id), !shard.Lists(id) && !sighting.Alive:
			info.Health = "fail"
		case !shard.Lists(id):
			info.Health = "loading"
		}
		if id == shard.Primary {
			info.Role = "master"
			nodes = slices.Insert(nodes, 0, info)
		} else {
			nodes = append(nodes, info)
		}
	}
	return nodes
}
