package health

import (
	"cmp"
	"maps"
	"net"
	"slices"
	"strings"

	"github.com/shoal/shoal/internal/hashslot"
	"github.com/shoal/shoal/internal/remote"
)

// account is a report that has been read.
type account struct {
	Report
	// figures is nil for a failure.
	figures *Figures
	view    remote.View
}

// Assess takes at least one report. The first is that of the node that the user named, whose addresses are
// the ones shown. A member without a report is judged by what the others say of it.
func Assess(reports []Report) State {
	accounts := make([]account, len(reports))
	for i, report := range reports {
		accounts[i] = read(report)
	}
	first := accounts[0]
	s := State{Migrations: []Migration{}, Findings: []Finding{}}
	if first.figures != nil {
		s.Product, s.Version = productOf(first.figures.Info)
	}
	if s.Clustered = len(first.view) > 0; s.Clustered {
		s.arrange(accounts)
	} else {
		s.arrangeAlone(first)
	}
	s.judge()
	return s
}

func read(report Report) account {
	a := account{Report: report}
	var err error
	if a.view, err = remote.ParseView(report.ClusterNodes); err != nil {
		a.Failure, a.Refused = err.Error(), true
	}
	if a.ID = cmp.Or(a.view.Self().ID, a.ID); a.Failure != "" {
		return a
	}
	info := remote.ParseInfo(report.Info + "\n" + report.ClusterInfo)
	uncounted := info.Int("mem_not_counted_for_evict")
	a.figures = &Figures{
		Phase: info["cluster_my_phase"], Zone: report.Settings["cluster-zone"], Loading: info["loading"] == "1",
		UptimeSeconds: info.Int("uptime_in_seconds"), Clients: info.Int("connected_clients"),
		CountedBytes: info.Int("used_memory") - uncounted, UncountedBytes: uncounted, ResidentBytes: info.Int("used_memory_rss"),
		LimitBytes: info.Int("maxmemory"), Policy: info["maxmemory_policy"],
		OpsPerSecond: info.Int("instantaneous_ops_per_sec"), Commands: info.Int("total_commands_processed"),
		Hits: info.Int("keyspace_hits"), Misses: info.Int("keyspace_misses"), Evicted: info.Int("evicted_keys"), Expired: info.Int("expired_keys"),
		Offset: info.Int("master_repl_offset"), Info: info, settings: report.Settings,
	}
	_, a.figures.Version = productOf(info)
	for _, db := range info.Numbered("db") {
		a.figures.Keys += db.Int("keys")
		a.figures.ExpiringKeys += db.Int("expires")
	}
	return a
}

func productOf(info remote.Fields) (product, version string) {
	for _, product = range []string{"Shoal", "Valkey", "Redis"} {
		if version = info[strings.ToLower(product)+"_version"]; version != "" {
			break
		}
	}
	return product, version
}

func (a account) node(role Role) *Node {
	return &Node{ID: a.ID, Addr: a.Addr, Role: role, Up: a.Failure == "" || a.Refused, Failure: a.Failure, Figures: a.figures}
}

// arrangeAlone knows a standalone node's primary and replicas only from that node.
func (s *State) arrangeAlone(a account) {
	self := a.node(Primary)
	self.InSync = true
	shard := Shard{Slots: [][2]int{}, Nodes: []*Node{self}}
	if self.Figures != nil && self.Info["role"] == "slave" {
		self.Role, self.InSync = Replica, self.Info["master_link_status"] == "up"
		primary := &Node{Addr: net.JoinHostPort(self.Info["master_host"], self.Info["master_port"]), Role: Primary, InSync: true}
		primary.Up = self.InSync || self.Info["master_sync_in_progress"] == "1"
		shard.Nodes = []*Node{primary, self}
	}
	shard.Nodes = append(shard.Nodes, self.followers()...)
	s.Shards = []Shard{shard}
}

// followers are the replicas that are connected to a node, as it sees them.
func (n *Node) followers() (replicas []*Node) {
	if n.Figures == nil {
		return nil
	}
	links := n.Info.Numbered("slave")
	for _, i := range slices.Sorted(maps.Keys(links)) {
		link := links[i]
		replicas = append(replicas, &Node{Addr: net.JoinHostPort(link["ip"], link["port"]), Role: Replica, Up: true,
			InSync: link["state"] == "online", LagBytes: max(n.Offset-link.Int("offset"), 0)})
	}
	return replicas
}

func (s *State) arrange(accounts []account) {
	// A node that is cut off has an old picture, so the latest epoch decides.
	latest, byID, addresses := accounts[0], map[string]account{}, map[string]string{}
	for _, a := range accounts {
		if byID[a.ID] = a; len(a.view) > 0 && a.epoch() > latest.epoch() {
			latest = a
		}
	}
	for _, member := range slices.Concat(latest.view, accounts[0].view) {
		addresses[member.ID] = member.Addr
	}
	nodes := map[string]*Node{}
	for _, member := range latest.view {
		node := &Node{ID: member.ID, Role: Primary, Up: !member.Doubted}
		if a, asked := byID[member.ID]; asked {
			node = a.node(Primary)
		}
		if node.Addr = addresses[member.ID]; strings.HasPrefix(node.Addr, ":") {
			node.Addr = cmp.Or(byID[member.ID].Addr, "node "+member.ID[:min(8, len(member.ID))])
		}
		nodes[member.ID] = node
	}
	s.group(latest.view, nodes)
	s.markVoters(accounts, nodes)
	s.collectMigrations(accounts, nodes)
}

func (a account) epoch() int64 {
	if a.figures == nil {
		return -1
	}
	return a.figures.Info.Int("cluster_current_epoch")
}

func (s *State) group(view remote.View, nodes map[string]*Node) {
	replicas := map[string][]*Node{}
	for _, member := range view {
		replicas[member.Follows] = append(replicas[member.Follows], nodes[member.ID])
	}
	for _, member := range view {
		if nodes[member.Follows] != nil {
			continue
		}
		slices.SortFunc(replicas[member.ID], func(a, b *Node) int { return cmp.Compare(a.Addr, b.Addr) })
		shard := Shard{Slots: append([][2]int{}, member.Slots...), Epoch: int64(member.Epoch), Nodes: append([]*Node{nodes[member.ID]}, replicas[member.ID]...)}
		shard.relate()
		s.Shards = append(s.Shards, shard)
	}
	firstSlot := func(shard Shard) int {
		if len(shard.Slots) == 0 {
			return hashslot.Count
		}
		return shard.Slots[0][0]
	}
	slices.SortFunc(s.Shards, func(a, b Shard) int {
		return cmp.Or(cmp.Compare(firstSlot(a), firstSlot(b)), cmp.Compare(a.Primary().Addr, b.Primary().Addr))
	})
}

// relate fills in the roles, and how far each replica has come.
func (s Shard) relate() {
	primary := s.Primary()
	if primary.InSync = true; len(s.Slots) == 0 && len(s.Nodes) == 1 {
		primary.Role = Spare
	}
	set, hasSet := "", false
	if i := slices.IndexFunc(s.Nodes, func(n *Node) bool { return n.Figures != nil }); i >= 0 {
		set, hasSet = s.Nodes[i].Info["cluster_my_shard_in_sync"]
	}
	links := primary.followers()
	for _, replica := range s.Replicas() {
		replica.Role, replica.InSync = Replica, replica.Up
		// The primary's account is of one moment, unlike two nodes' offsets.
		if i := slices.IndexFunc(links, func(link *Node) bool { return link.Addr == replica.Addr }); i >= 0 {
			replica.LagBytes = links[i].LagBytes
		} else if primary.Figures != nil && replica.Figures != nil {
			replica.LagBytes = max(primary.Offset-replica.Offset, 0)
		}
		if hasSet {
			replica.InSync = slices.Contains(strings.Split(set, ","), replica.ID)
		} else if replica.Figures != nil {
			replica.InSync = replica.Info["master_link_status"] == "up"
		}
	}
}

// markVoters believes the first node that knows of a leader, or else the first that knows of voters.
func (s *State) markVoters(accounts []account, nodes map[string]*Node) {
	for _, field := range []string{"cluster_raft_leader", "cluster_raft_voters"} {
		for _, a := range accounts {
			if a.figures == nil || a.figures.Info[field] == "" {
				continue
			}
			for id := range strings.SplitSeq(a.figures.Info["cluster_raft_voters"], ",") {
				if node := nodes[id]; node != nil {
					node.Voter, node.Leader = true, id == a.figures.Info["cluster_raft_leader"]
				}
			}
			return
		}
	}
}

func (s *State) collectMigrations(accounts []account, nodes map[string]*Node) {
	type identity struct {
		slot     int
		from, to string
	}
	address := func(id string) string { return cmp.Or(nodes[id], &Node{Addr: id}).Addr }
	seen := map[identity]bool{}
	for _, a := range accounts {
		moving := slices.Clone(a.Migrations)
		for _, open := range a.view.Self().Open {
			moving = append(moving, Migration{Slots: [][2]int{{open.Slot, open.Slot}}, From: open.From, To: open.To, KeyByKey: true})
		}
		for _, m := range moving {
			if len(m.Slots) > 0 && !seen[identity{m.Slots[0][0], m.From, m.To}] {
				seen[identity{m.Slots[0][0], m.From, m.To}] = true
				m.From, m.To = address(m.From), address(m.To)
				s.Migrations = append(s.Migrations, m)
			}
		}
	}
	slices.SortStableFunc(s.Migrations, func(a, b Migration) int { return cmp.Compare(a.Slots[0][0], b.Slots[0][0]) })
}
