package health

import (
	"cmp"
	"net"
	"slices"
)

// judgeDurability says where an acknowledged write is less safe than Shoal's defaults make it.
func (s *State) judgeDurability() {
	if s.Clustered {
		s.judgeCopies()
	}
	logs := func(n *Node) bool { return n.Info["aof_enabled"] != "0" }
	neverSaves := func(n *Node) bool {
		schedule, known := n.settings["save"]
		return known && schedule == ""
	}
	s.findWhere(Notice, "no-log", "Durability is weakened on %s: with appendonly no, a crash loses the node's writes since its last snapshot.",
		func(n *Node) bool { return !logs(n) && !neverSaves(n) })
	s.findWhere(Notice, "no-log", "Durability is weakened on %s: with appendonly no and no save schedule, a crash loses the node's data.",
		func(n *Node) bool { return !logs(n) && neverSaves(n) })
	s.findWhere(Notice, "lazy-sync", "Durability is weakened on %s: with appendfsync everysec, a power cut can lose a second of writes that no replica has.",
		func(n *Node) bool { return logs(n) && n.settings["appendfsync"] == "everysec" })
	s.findWhere(Notice, "lazy-sync", "Durability is weakened on %s: with appendfsync no, a power cut can lose many writes that no replica has.",
		func(n *Node) bool { return logs(n) && n.settings["appendfsync"] == "no" })
	s.findWhere(Notice, "async-replicas", "Durability is weakened on %s: with replica-ack no, a failover can lose the latest writes.",
		func(n *Node) bool { return s.Clustered && n.settings["replica-ack"] == "no" })
	if s.isOtherProduct() && len(s.where(func(n *Node) bool { return n.Role == Replica })) > 0 {
		s.find(Notice, "async-replicas", nil, "%s acknowledges a write before its replicas have it, so a failover can lose the latest writes.", s.Product)
	}
}

func (s *State) judgeCopies() {
	var bare, together []*Node
	for _, shard := range s.Serving() {
		primary := shard.Primary()
		if !primary.Up {
			continue
		}
		wanted := 0
		if primary.Figures != nil {
			wanted = int(primary.settings.Int("cluster-replicas"))
		}
		copies := slices.DeleteFunc(slices.Clone(shard.Replicas()), func(n *Node) bool { return !n.Up || !n.InSync })
		switch one := []*Node{primary}; {
		case len(copies) == 0 && len(shard.Replicas())+wanted > 0:
			s.find(Warning, "one-copy", one, "Durability is weakened for %s: %s has no replica in sync, so it holds the only copy of new writes and nothing can take over.",
				slotsPhrase(shard.Slots), primary.Addr)
		case len(copies) == 0:
			bare = append(bare, primary)
		case len(shard.Replicas()) < wanted:
			s.find(Warning, "few-replicas", one, "%s has %d of the %d replicas that cluster-replicas asks for. Start another node.", primary.Addr, len(shard.Replicas()), wanted)
		case primary.Figures != nil && !slices.ContainsFunc(copies, func(n *Node) bool { return n.Figures == nil || n.domain() != primary.domain() }):
			together = append(together, primary)
		}
	}
	if len(bare) > 0 {
		s.find(Notice, "no-replica", bare, "Durability is weakened on %s: with no replica, losing the node stops its slots, and losing its disk loses their data.", s.name(bare))
	}
	if len(together) > 0 {
		s.find(Notice, "one-machine", together, "The replicas of %s share their primary's host or zone, so one failure can take every copy.", s.name(together))
	}
}

// domain names what a node is likely to fail together with.
func (n *Node) domain() string {
	host, _, _ := net.SplitHostPort(n.Addr)
	return cmp.Or(n.Zone, host)
}
