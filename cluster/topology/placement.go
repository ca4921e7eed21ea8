package topology

import (
	"cmp"
	"crypto/rand"
	"slices"

	"github.com/shoal/shoal/internal/hashslot"
)

// Alone returns a cluster of one node, without slots.
func Alone(node Node) (*Topology, error) {
	t := empty(0)
	t.addShard(node, Shard{})
	return t, t.index()
}

// Found lays out a new cluster. Primaries and replicas are spread over failure
// domains, and otherwise taken in the order given. A node that is not
// Automatic holds data, so it becomes a primary or a spare but never a replica.
func Found(nodes []Node, replicas int) (*Topology, error) {
	t := empty(replicas)
	free := slices.Clone(nodes)
	take := func(cost func(Node) int) Node {
		best := slices.MinFunc(free, func(a, b Node) int { return cmp.Compare(cost(a), cost(b)) })
		free = slices.DeleteFunc(free, func(n Node) bool { return n.ID == best.ID })
		return best
	}

	shards := make([]ShardID, max(1, len(nodes)/(replicas+1)))
	primariesIn := map[string]int{}
	for i := range shards {
		primary := take(func(n Node) int {
			if !n.Automatic {
				return -1
			}
			return primariesIn[n.Domain()]
		})
		primariesIn[primary.Domain()]++
		primary.Automatic = false
		t.ConfigEpoch++
		slots := Range{boundary(i, len(shards)), boundary(i+1, len(shards)) - 1}
		shards[i] = t.addShard(primary, Shard{Slots: []Range{slots}, ConfigEpoch: t.ConfigEpoch})
	}

	var placed []NodeID
	for range replicas {
		for _, shard := range shards {
			if !slices.ContainsFunc(free, func(n Node) bool { return n.Automatic }) {
				break
			}
			replica := take(func(n Node) int {
				if !n.Automatic {
					return len(nodes)
				}
				return t.neighbours(n, shard)
			})
			replica.Shard, replica.Automatic = shard, false
			t.Nodes[replica.ID] = replica
			placed = append(placed, replica.ID)
		}
	}
	t.separate(placed)
	for _, spare := range free {
		t.addShard(spare, Shard{})
	}
	return t, t.index()
}

func empty(replicas int) *Topology {
	return &Topology{Cluster: NewID[ClusterID](), Key: rand.Text(), Replicas: replicas, Nodes: map[NodeID]Node{}, Shards: map[ShardID]Shard{}}
}

// boundary rounds to the nearest slot, which gives the ranges of redis-cli.
func boundary(i, shards int) int { return (2*i*hashslot.Count + shards) / (2 * shards) }

func (t *Topology) addShard(primary Node, shard Shard) ShardID {
	shard.ID, shard.Primary, shard.InSync = NewID[ShardID](), primary.ID, []NodeID{primary.ID}
	primary.Shard = shard.ID
	t.Nodes[primary.ID] = primary
	t.store(shard)
	return shard.ID
}

// neighbours counts the other nodes of shard in node's failure domain.
func (t *Topology) neighbours(node Node, shard ShardID) int {
	count := 0
	for _, other := range t.Nodes {
		if other.Shard == shard && other.ID != node.ID && !other.Displaced && other.Domain() == node.Domain() {
			count++
		}
	}
	return count
}

// separate swaps replicas where that helps, since choosing greedily can leave
// the last shard only nodes from its own domain.
func (t *Topology) separate(replicas []NodeID) {
	for _, first := range replicas {
		for _, second := range replicas {
			a, b := t.Nodes[first], t.Nodes[second]
			crowding := t.neighbours(a, a.Shard)
			if crowding == 0 {
				break
			}
			if a.Domain() != b.Domain() && t.neighbours(a, b.Shard)+t.neighbours(b, a.Shard) < crowding+t.neighbours(b, b.Shard) {
				a.Shard, b.Shard = b.Shard, a.Shard
				t.Nodes[first], t.Nodes[second] = a, b
			}
		}
	}
}

func (t *Topology) isSpare(id NodeID) bool {
	node := t.Nodes[id]
	return node.Automatic && !t.HoldsData(node.Shard) && len(t.Members(node.Shard)) == 1
}

// Placement picks a spare for the shard that most lacks a replica, preferably
// from another failure domain. It returns nil if there is nothing to do.
func (t *Topology) Placement(failed func(NodeID) bool) *Replicate {
	var best *Replicate
	var bestCost []int
	lost := func(id NodeID) bool { return t.Nodes[id].Displaced || failed(id) }
	for _, spare := range t.NodeIDs() {
		if !t.isSpare(spare) || lost(spare) {
			continue
		}
		for _, span := range t.spans {
			working := len(slices.DeleteFunc(slices.Clone(t.Members(span.Shard)), lost))
			cost := []int{working, t.neighbours(t.Nodes[spare], span.Shard)}
			// Only a primary can be copied.
			primary := t.Shards[span.Shard].Primary
			if !lost(primary) && working <= t.Replicas && (best == nil || slices.Compare(cost, bestCost) < 0) {
				best, bestCost = &Replicate{Node: spare, Primary: primary, Automatic: true}, cost
			}
		}
	}
	return best
}
