package topology

import "slices"

// Join adds a node as the primary of a shard of its own.
type Join struct {
	Node Node
	// Shard is the one that it had as a cluster of one, or a new one.
	Shard Shard
}

func (c *Join) apply(t *Topology) error {
	node, shard := c.Node, c.Shard
	if _, known := t.Nodes[node.ID]; known {
		return nil
	}
	if slices.Contains(t.Forgotten, node.ID) {
		return Refusal("The node was removed from this cluster; it can join again with an empty folder")
	}
	if _, taken := t.Shards[shard.ID]; taken {
		return Refusal("The node's shard id is in use")
	}
	if err := t.checkSlots(shard.Slots, t.CheckFree); err != nil {
		return err
	}
	for id, other := range t.Nodes {
		if id.RaftID() == node.ID.RaftID() {
			return Refusal("The node's id is too like another's; it can join with an empty folder")
		}
		if other.Bus() == node.Bus() && node.Host != "" {
			other.Displaced = true
			t.Nodes[id] = other
		}
	}
	node.Shard, shard.Primary, shard.InSync = shard.ID, node.ID, []NodeID{node.ID}
	t.ConfigEpoch = max(t.ConfigEpoch, shard.ConfigEpoch)
	t.Nodes[node.ID] = node
	t.store(shard)
	return nil
}

// Announce records where a node is now.
type Announce struct {
	Node    NodeID
	Address Address
	Zone    string
}

func (c *Announce) apply(t *Topology) error {
	node, ok := t.Nodes[c.Node]
	if !ok {
		return UnknownNode(c.Node)
	}
	node.Address, node.Zone, node.Displaced = c.Address, c.Zone, false
	t.Nodes[c.Node] = node
	return nil
}

// ErrNotEmpty refuses to make a replica of a primary that has something to lose.
const ErrNotEmpty = Refusal("To set a master the node must be empty and without assigned slots.")

// Replicate moves Node to the shard of Primary.
type Replicate struct {
	Node, Primary NodeID
	// Automatic marks the cluster's own choice, which yields to an operator's.
	Automatic bool `json:",omitempty"`
}

func (c *Replicate) apply(t *Topology) error {
	target, ok := t.ShardOf(c.Primary)
	if !ok {
		return UnknownNode(c.Primary)
	}
	current, ok := t.ShardOf(c.Node)
	switch {
	case !ok:
		return UnknownNode(c.Node)
	case c.Automatic && !t.isSpare(c.Node):
		return ErrStale
	case c.Node == c.Primary:
		return Refusal("Can't replicate myself")
	case target.Primary != c.Primary:
		return Refusal("I can only replicate a master, not a replica.")
	case current.ID == target.ID:
		return nil
	case current.Primary == c.Node && t.HoldsData(current.ID):
		return ErrNotEmpty
	case target.Lists(c.Node):
		// Its log may be another shard's by now, so it must not count as in sync.
		return Refusal("The node is still leaving that shard, try again")
	}
	// An empty primary takes its replicas along.
	moving := []NodeID{c.Node}
	if current.Primary == c.Node {
		moving = t.Members(current.ID)
		delete(t.Shards, current.ID)
	} else {
		t.store(current)
	}
	for _, id := range moving {
		if target.Lists(id) {
			return Refusal("A replica of the node is still leaving that shard, try again")
		}
		node := t.Nodes[id]
		node.Shard, node.Automatic = target.ID, false
		t.Nodes[id] = node
	}
	return nil
}

// Forget removes Node at the request of By, which is empty if Node is leaving.
type Forget struct{ Node, By NodeID }

func (c *Forget) apply(t *Topology) error {
	// Tools send FORGET to every node, and the first has done the work.
	if slices.Contains(t.Forgotten, c.Node) {
		return nil
	}
	shard, ok := t.ShardOf(c.Node)
	switch {
	case !ok:
		return UnknownNode(c.Node)
	case c.Node == c.By:
		return Refusal("I tried hard but I can't forget myself...")
	case shard.Primary != c.Node:
		t.store(shard)
	case t.Nodes[c.By].Shard == shard.ID:
		return Refusal("Can't forget my master!")
	case len(t.Members(shard.ID)) == 1:
		delete(t.Shards, shard.ID)
		t.dropMoves(func(m Move) bool { return m.Involves(shard.ID) })
	case t.HoldsData(shard.ID) || len(t.spans) == 0:
		return Refusal("Can't forget a master that has replicas. Promote, move or forget them first.")
	default:
		// The replicas of a drained primary go where they are needed most.
		neediest := slices.MinFunc(t.spans, func(a, b Span) int { return len(t.Members(a.Shard)) - len(t.Members(b.Shard)) })
		if err := (&Replicate{Node: c.Node, Primary: t.Shards[neediest.Shard].Primary}).apply(t); err != nil {
			return err
		}
	}
	delete(t.Nodes, c.Node)
	t.Forgotten = keepLatest(t.Forgotten, c.Node, keptForgotten)
	return nil
}
