package census

import (
	"cmp"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/shoal/shoal/internal/health"
	"github.com/shoal/shoal/internal/remote"
	"github.com/shoal/shoal/internal/terminal"
)

const (
	lowHitRatio   = 0.8
	enoughLookups = 1000
	// A key that has gone is missed about once before it is written again. Losses explain the misses from that share of them.
	explainingShare = 0.2
	// fewEvictable is a share of all keys' memory.
	fewEvictable = 0.1
)

func (r *Report) adviseOnHits() {
	t, period := r.Traffic, ""
	if r.Changes != nil && r.Changes.Traffic != nil {
		t, period = *r.Changes.Traffic, " since the last census"
	}
	lookups := t.Hits + t.Misses
	if lookups < enoughLookups || float64(t.Hits) >= lowHitRatio*float64(lookups) {
		return
	}
	opening := "Only " + terminal.Percent(t.Hits, lookups) + " of reads" + period + " found their key"
	misses, evicted, expired := count(t.Misses, "miss", "misses"), count(t.Evicted, "eviction", "evictions"), count(t.Expired, "expiry", "expiries")
	switch {
	case float64(t.Evicted+t.Expired) < explainingShare*float64(t.Misses):
		r.find(health.Notice, "misses-unwritten", "%s, and %s and %s cannot explain %s. Clients ask for keys that were never written; more memory would not help.",
			opening, evicted, expired, misses)
	case t.Evicted >= t.Expired:
		policy := "allkeys-lfu"
		if r.Product == "Shoal" {
			policy = "allkeys-adaptive"
		}
		r.find(health.Warning, "misses-evicted", "%s, and evictions explain it: %s against %s and %s. Raise maxmemory or add a shard; %s may also keep better keys.",
			opening, evicted, misses, expired, policy)
	default:
		r.find(health.Warning, "misses-expired", "%s, and expiry explains it: %s against %s and %s. Longer TTLs would help, and more memory would not.",
			opening, expired, misses, evicted)
	}
}

func (c *census) adviseOnPolicy() {
	r := &c.report
	var volatile, bare []string
	var policy string
	for _, s := range c.sources {
		if strings.HasPrefix(s.Policy, "volatile") && s.LimitBytes > 0 && s.Keys > 0 {
			if policy, volatile = s.Policy, append(volatile, s.Addr); s.ExpiringKeys == 0 {
				bare = append(bare, s.Addr)
			}
		}
	}
	const remedy = "Give the keys TTLs, or choose an allkeys policy."
	if len(bare) > 0 {
		r.find(health.Warning, "volatile-no-ttl", "The policy %s evicts only keys with a TTL, and there are none on %s. At maxmemory, writes get OOM. %s", policy, health.Enumerate(bare), remedy)
	} else if len(volatile) > 0 && float64(r.ExpiringBytes) < fewEvictable*float64(r.Bytes) {
		r.find(health.Warning, "volatile-few-ttls", "The policy %s evicts only keys with a TTL, and they hold just %s of the memory. Once they are gone, writes get OOM. %s",
			policy, terminal.Percent(r.ExpiringBytes, r.Bytes), remedy)
	}
	for _, finding := range c.state.Findings {
		if strings.HasPrefix(finding.Code, "memory-") {
			r.Findings = append(r.Findings, finding)
		}
	}
}

// adviseOnHeadroom takes the nodes at one address to share a machine.
func (c *census) adviseOnHeadroom() {
	type machine struct{ has, limits, needs, unlimited int64 }
	machines := map[string]machine{}
	for node := range c.state.Nodes() {
		if node.Figures == nil {
			continue
		}
		host, _, _ := net.SplitHostPort(node.Addr)
		m := machines[host]
		m.has = cmp.Or(c.machineBytes, node.Info.Int("total_system_memory"))
		if node.LimitBytes == 0 {
			m.unlimited += max(node.ResidentBytes, node.CountedBytes)
		} else {
			m.limits, m.needs = m.limits+node.LimitBytes, m.needs+peakBytes(node, c.settings[node])
		}
		machines[host] = m
	}
	for _, host := range slices.Sorted(maps.Keys(machines)) {
		switch m := machines[host]; {
		case m.has == 0:
		case m.limits > 0 && m.needs+m.unlimited > m.has:
			c.report.find(health.Warning, "headroom", "Too little headroom on %s: maxmemory allows %s, which can become %s with the allocator's slack and the buffers "+
				"that maxmemory does not count, and the machine has %s. Lower maxmemory, or the system may kill a node.",
				host, terminal.Bytes(m.limits), terminal.Bytes(m.needs+m.unlimited), terminal.Bytes(m.has))
		case m.unlimited > m.has/2:
			c.report.find(health.Warning, "no-limit", "On %s, %s of the machine's %s is in use with no maxmemory. Set one, or the system may kill a node.",
				host, terminal.Bytes(m.unlimited), terminal.Bytes(m.has))
		}
	}
}

// peakBytes is what a full node may take while a replica or the disk is behind.
func peakBytes(node *health.Node, settings remote.Fields) int64 {
	const slackPercent, baseBytes = 15, 32 << 20
	backlog := max(node.UncountedBytes, settings.Int("repl-backlog-limit"))
	clients := node.Info.Int("mem_clients_normal")
	if node.Info["shoal_version"] == "" {
		clients = 0 // Redis's maxmemory counts them.
		words := strings.Fields(settings["client-output-buffer-limit"])
		if i := slices.IndexFunc(words, func(word string) bool { return word == "slave" || word == "replica" }); i >= 0 && i+1 < len(words) && node.Info.Int("connected_slaves") > 0 {
			limit, _ := strconv.ParseInt(words[i+1], 10, 64)
			backlog = max(backlog, limit)
		}
	}
	return node.LimitBytes + node.LimitBytes/100*slackPercent + baseBytes + backlog + clients
}
