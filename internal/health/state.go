// Package health describes the state of a cluster or a standalone node, and says in
// plain words what needs attention.
//
// Assess is a pure function of what each node reports, so it can be fed over client
// connections, as Gather does, or from inside a node. It reads Redis's reports too.
// Its strings come from servers, and must be escaped for wherever they are shown.
package health

import (
	"iter"
	"strings"

	"github.com/shoal/shoal/internal/remote"
)

// Settings are those that a Report should carry.
var Settings = []string{"appendfsync", "replica-ack", "cluster-replicas", "cluster-zone", "min-replicas-to-write", "save"}

// Report is what one node says of itself.
type Report struct {
	// ID matches the report to a line of CLUSTER NODES. One with ClusterNodes can do without.
	ID   string
	Addr string
	// Failure is why the node could not be asked. Refused means that it answered with an error.
	Failure string
	Refused bool
	// Info, ClusterInfo and ClusterNodes are the texts of those commands. A standalone node has only the first.
	Info, ClusterInfo, ClusterNodes string
	// Settings has CONFIG GET's answers. Missing ones are not judged.
	Settings map[string]string
	// Migrations are the streamed ones under way, with nodes named by id.
	Migrations []Migration
}

// State is a cluster at one moment. A standalone node and its replicas are one shard without slots.
type State struct {
	// Healthy means that no finding is worse than a Notice.
	Healthy bool `json:"healthy"`
	// Product is Shoal, Redis or Valkey.
	Product   string `json:"product"`
	Version   string `json:"version"`
	Clustered bool   `json:"clustered"`
	// Shards are in order of first slot, and spares come last.
	Shards     []Shard     `json:"shards"`
	Migrations []Migration `json:"migrations"`
	// Findings has the worst first.
	Findings []Finding `json:"findings"`
}

// Shard is a primary and its replicas.
type Shard struct {
	// Slots has the first and last slot of each range.
	Slots [][2]int `json:"slots"`
	// Epoch rises with each change of primary.
	Epoch int64 `json:"epoch"`
	// Nodes has the primary first.
	Nodes []*Node `json:"nodes"`
}

// Primary is never nil, though it may be down.
func (s Shard) Primary() *Node { return s.Nodes[0] }

// Replicas includes those that are down.
func (s Shard) Replicas() []*Node { return s.Nodes[1:] }

// Role is a node's part in its shard.
type Role string

// The roles. A spare has neither slots nor replicas.
const (
	Primary Role = "primary"
	Replica Role = "replica"
	Spare   Role = "spare"
)

// Node is one process.
type Node struct {
	ID   string `json:"id,omitempty"`
	Addr string `json:"address"`
	Role Role   `json:"role"`
	// Up says that the node answered or, if it was not asked, that the others hear it.
	Up      bool   `json:"up"`
	Failure string `json:"failure,omitempty"`
	// InSync is membership of the in-sync set. Where there is none, it says that the link is up.
	InSync bool `json:"in_sync"`
	// LagBytes is how much of its primary's log a replica has yet to acknowledge.
	LagBytes int64 `json:"lag_bytes"`
	Voter    bool  `json:"voter"`
	Leader   bool  `json:"raft_leader"`
	// Figures is nil unless the node has reported.
	*Figures
}

// Figures are a node's own account. Counters run from its start.
type Figures struct {
	Version       string `json:"version"`
	Phase         string `json:"phase,omitempty"`
	Zone          string `json:"zone,omitempty"`
	Loading       bool   `json:"loading"`
	UptimeSeconds int64  `json:"uptime_seconds"`
	Clients       int64  `json:"clients"`
	Keys          int64  `json:"keys"`
	ExpiringKeys  int64  `json:"expiring_keys"`
	// CountedBytes is what maxmemory limits. UncountedBytes is the backlog and its like.
	CountedBytes   int64  `json:"counted_bytes"`
	UncountedBytes int64  `json:"uncounted_bytes"`
	ResidentBytes  int64  `json:"resident_bytes"`
	LimitBytes     int64  `json:"limit_bytes"`
	Policy         string `json:"policy"`
	OpsPerSecond   int64  `json:"ops_per_second"`
	Commands       int64  `json:"commands"`
	Hits           int64  `json:"hits"`
	Misses         int64  `json:"misses"`
	Evicted        int64  `json:"evicted_keys"`
	Expired        int64  `json:"expired_keys"`
	Offset         int64  `json:"offset"`
	// Info has every field of INFO and CLUSTER INFO.
	Info     remote.Fields `json:"-"`
	settings remote.Fields
}

// CanEvict reports whether a full node has keys that its policy lets it drop.
func (f *Figures) CanEvict() bool {
	return strings.HasPrefix(f.Policy, "allkeys") || strings.HasPrefix(f.Policy, "volatile") && f.ExpiringKeys > 0
}

// Migration is slots on their way between two nodes, which a State names by address.
type Migration struct {
	Slots [][2]int `json:"slots"`
	From  string   `json:"from"`
	To    string   `json:"to"`
	// KeyByKey is set for redis-cli's way, as opposed to a streamed migration.
	KeyByKey  bool   `json:"key_by_key"`
	LastError string `json:"last_error,omitempty"`
}

// isOtherProduct is false too when no node has answered, and so the product is not known.
func (s *State) isOtherProduct() bool { return s.Product != "" && s.Product != "Shoal" }

// Nodes yields every node, shard by shard.
func (s *State) Nodes() iter.Seq[*Node] {
	return func(yield func(*Node) bool) {
		for _, shard := range s.Shards {
			for _, node := range shard.Nodes {
				if !yield(node) {
					return
				}
			}
		}
	}
}

// Serving lists the shards that hold data.
func (s *State) Serving() (shards []Shard) {
	for _, shard := range s.Shards {
		if len(shard.Slots) > 0 || !s.Clustered {
			shards = append(shards, shard)
		}
	}
	return shards
}
