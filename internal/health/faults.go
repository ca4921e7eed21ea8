package health

import (
	"cmp"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/shoal/shoal/internal/hashslot"
)

const (
	// farBehindBytes is the default size of the backlog.
	farBehindBytes = 16 << 20
	// nearly and full are shares of a limit. A node that refuses writes may be a little under its own.
	nearly, full = 0.9, 0.99
)

func (s *State) judgeShard(shard Shard) {
	primary := shard.Primary()
	holdsData := len(shard.Slots) > 0 || !s.Clustered
	if holdsData {
		s.judgePrimary(shard)
	}
	for _, node := range shard.Nodes {
		switch one := []*Node{node}; {
		case !node.Up && node == primary && !holdsData:
			s.find(Warning, "node-down", one, "%s, which has no slots, is down%s.", node.Addr, because(node.Failure))
		case !node.Up && node != primary:
			s.find(Warning, "node-down", one, "The replica %s is down%s.", node.Addr, because(node.Failure))
		case node.Up && node.Failure != "":
			s.find(Warning, "node-refuses", one, "%s cannot be checked%s.", node.Addr, because(node.Failure))
		case node == primary || !primary.Up:
		case !node.InSync:
			s.find(Warning, "out-of-sync", one, "The replica %s is not in sync with %s, and may lack acknowledged writes.", node.Addr, primary.Addr)
		case node.LagBytes > farBehindBytes:
			s.find(Warning, "lagging", one, "The replica %s is %s behind %s.", node.Addr, humanize.IBytes(uint64(node.LagBytes)), primary.Addr)
		}
	}
}

func because(failure string) string {
	if failure == "" {
		return ""
	}
	return " (" + strings.TrimSuffix(failure, ".") + ")"
}

func (s *State) judgePrimary(shard Shard) {
	primary, slots := shard.Primary(), slotsPhrase(shard.Slots)
	one := []*Node{primary}
	inPhase := func(phase string) func(*Node) bool {
		return func(n *Node) bool { return n.Figures != nil && n.Phase == phase }
	}
	switch stuck := slices.DeleteFunc(slices.Clone(shard.Nodes), func(n *Node) bool { return !inPhase("stuck")(n) }); {
	case !s.Clustered && !primary.Up && len(shard.Nodes) > 1:
		replica := shard.Nodes[1]
		s.find(Critical, "primary-down", one, "%s has lost the link to its primary %s, so its data is going stale%s.",
			replica.Addr, primary.Addr, because(replica.Info["master_link_error"]))
	case !s.Clustered && !primary.Up:
		s.find(Critical, "primary-down", one, "%s is down%s.", primary.Addr, because(primary.Failure))
	case len(stuck) > 0:
		best := slices.MaxFunc(stuck, func(a, b *Node) int { return cmp.Compare(a.Offset, b.Offset) })
		s.find(Critical, "stuck", shard.Nodes, "Nothing serves %s: no node in reach is sure to hold every acknowledged write. "+
			"Bring back the shard's lost nodes, or accept the loss and run CLUSTER FAILOVER TAKEOVER on %s.", slots, best.Addr)
	case !primary.Up:
		outlook := "No replica can take over, so bring it back."
		if slices.ContainsFunc(shard.Replicas(), func(n *Node) bool { return n.Up && (n.InSync || s.isOtherProduct()) }) {
			outlook = "A replica can take over while a majority of the voters is up."
		}
		s.find(Critical, "primary-down", one, "Nothing serves %s: the primary %s is down%s. %s", slots, primary.Addr, because(primary.Failure), outlook)
	case inPhase("isolated")(primary):
		s.find(Critical, "isolated", one, "Nothing serves %s: the primary %s reaches neither its replicas nor the voters, and has stepped down.", slots, primary.Addr)
	case primary.Figures != nil && primary.Phase != "" && primary.Phase != "serving":
		s.find(Warning, "changing", one, "The primary of %s is changing, and commands wait for that.", slots)
	}
}

func (s *State) judgeSlots() {
	var owned [][2]int
	for _, shard := range s.Shards {
		owned = append(owned, shard.Slots...)
	}
	slices.SortFunc(owned, func(a, b [2]int) int { return cmp.Compare(a[0], b[0]) })
	var gaps [][2]int
	next := 0
	for _, r := range append(owned, [2]int{hashslot.Count, hashslot.Count}) {
		if r[0] > next {
			gaps = append(gaps, [2]int{next, r[0] - 1})
		}
		next = max(next, r[1]+1)
	}
	if len(s.where(func(n *Node) bool { return n.Figures != nil && strings.Contains(n.Info["cluster_ready"], "the seeds") })) > 0 {
		s.find(Critical, "forming", nil, "The cluster has not formed, since not every seed has answered. The nodes' logs name those that are missing.")
	} else if len(gaps) > 0 {
		s.find(Critical, "unowned-slots", nil, "No shard owns %s. Give them to a primary with CLUSTER ADDSLOTSRANGE.", slotsPhrase(gaps))
	}
	s.findWhere(Critical, "cluster-down", "Clients get CLUSTERDOWN from %s.", func(n *Node) bool { return n.Info["cluster_state"] == "fail" })

	var open [][2]int
	for _, m := range s.Migrations {
		switch {
		case m.KeyByKey:
			open = append(open, m.Slots...)
		case m.LastError != "":
			s.find(Warning, "migration-retrying", nil, "The move of %s from %s to %s is being tried again%s.", slotsPhrase(m.Slots), m.From, m.To, because(m.LastError))
		default:
			s.find(Notice, "migration", nil, "%s is taking %s from %s.", m.To, slotsPhrase(m.Slots), m.From)
		}
	}
	if len(open) > 0 {
		s.find(Notice, "open-slots", nil, "A key-by-key move of %s is unfinished. If no reshard is running, finish it with redis-cli --cluster fix.", slotsPhrase(open))
	}
}

func (s *State) judgeVoters() {
	// Among Redis's nodes, the primaries with slots vote.
	voters, remedy := s.where(func(n *Node) bool { return n.Voter }), "Bring them back or, if they are lost for good, run CLUSTER RECOVER."
	if s.isOtherProduct() {
		remedy = "Bring them back."
		for _, shard := range s.Serving() {
			voters = append(voters, shard.Primary())
		}
	}
	down := slices.DeleteFunc(slices.Clone(voters), func(n *Node) bool { return n.Up })
	leaderless := s.Product == "Shoal" && !slices.ContainsFunc(voters, func(n *Node) bool { return n.Leader })
	switch up := len(voters) - len(down); {
	case len(voters) == 0:
	case up <= len(down):
		s.find(Critical, "no-quorum", down, "Nothing can fail over: only %d of %d voters are up, without %s. %s", up, len(voters), s.name(down), remedy)
	case leaderless:
		s.find(Critical, "no-leader", nil, "Nothing can fail over: the voters have no leader. If that lasts, check that they reach each other's bus ports.")
	case len(voters) < 3:
		s.find(Notice, "few-voters", nil, "The cluster has fewer than three voters, so losing one stops every failover.")
	}
}

// judgeNodes looks at what needs no other node's figures.
func (s *State) judgeNodes() {
	s.findWhere(Warning, "loading", "Data is still being loaded on %s.", func(n *Node) bool { return n.Loading })
	s.findWhere(Warning, "outside", "The cluster has not admitted, or has forgotten, %s.", func(n *Node) bool {
		return n.Phase == "outside" && !strings.Contains(n.Info["cluster_ready"], "the seeds")
	})
	s.findWhere(Critical, "log-failing", "The log cannot be written on %s, so writes get MISCONF there. Check the disk.",
		func(n *Node) bool { return n.Info["aof_last_write_status"] == "err" })
	s.findWhere(Warning, "snapshot-failing", "The last snapshot failed on %s. Check the disk.",
		func(n *Node) bool {
			return n.Info["rdb_last_bgsave_status"] == "err" || n.Info["aof_last_bgrewrite_status"] == "err"
		})
	s.findWhere(Critical, "too-few-replicas", "Writes get NOREPLICAS from %s: fewer replicas are in sync than min-replicas-to-write.", func(n *Node) bool {
		return n.Role == Primary && n.Info["min_slaves_good_slaves"] != "" && n.Info.Int("min_slaves_good_slaves") < n.settings.Int("min-replicas-to-write")
	})
	s.findWhere(Warning, "clients", "Connections are near maxclients on %s.", func(n *Node) bool { return reaches(n.Clients, nearly, n.Info.Int("maxclients")) })

	uses := func(n *Node, share float64) bool {
		return n.Role == Primary && reaches(n.CountedBytes, share, n.LimitBytes)
	}
	const remedy = " Raise maxmemory, add a shard, or set a maxmemory-policy that can evict."
	s.findWhere(Critical, "memory-full", "Memory is full on %s and no key can be evicted, so writes get OOM."+remedy,
		func(n *Node) bool { return uses(n, full) && !n.CanEvict() })
	s.findWhere(Warning, "memory-nearly-full", "Memory is over 90%% of maxmemory on %s, and no key can be evicted."+remedy,
		func(n *Node) bool { return uses(n, nearly) && !uses(n, full) && !n.CanEvict() })
	s.findWhere(Notice, "evicting", "Keys are being evicted to stay under maxmemory on %s.",
		func(n *Node) bool { return uses(n, nearly) && n.CanEvict() && n.Evicted > 0 })
	s.findWhere(Notice, "mixed-versions", "The version on %s differs from that of the node that was asked.", func(n *Node) bool { return n.Version != s.Version })
}

func reaches(amount int64, share float64, limit int64) bool {
	return limit > 0 && float64(amount) >= share*float64(limit)
}
