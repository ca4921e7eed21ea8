// Package catalog keeps what a cluster defines once for all of its nodes:
// named, versioned definitions of several kinds, such as users.
//
// The topology holds them. A kind has a Keeper, which puts them in force on this
// node, and changes them through Catalog.Change. The catalog outlives any one
// cluster that the node is in.
//
// Invariant: a kind's Keeper sees its versions in order, though maybe not each.
package catalog

import (
	"context"
	"sync"

	"go.uber.org/zap"

	"github.com/shoal/shoal/cluster/topology"
)

// Keeper is the node's side of one kind. Its methods may wait.
type Keeper interface {
	// Install makes these the only definitions in force.
	Install(topology.Definitions)
	// Welcome says why a definition that a joining node brings, under a name
	// that is new here, cannot be taken. alone is set if it joins a single node.
	Welcome(name, value string, alone bool) error
	// Portable reports whether a node that leaves a cluster takes them along.
	Portable() bool
}

// Catalog is one node's. All methods but Keep may run concurrently.
type Catalog struct {
	logger  *zap.Logger
	shelves map[topology.Kind]*shelf
	ctx     context.Context
	stop    context.CancelFunc
	wg      sync.WaitGroup

	mu     sync.Mutex
	group  Group
	latest *topology.Topology
	// news is closed and replaced when anything that mu guards changes.
	news chan struct{}
}

// shelf is one kind. Each has a goroutine, so that one which waits holds up no other.
type shelf struct {
	kind   topology.Kind
	keeper Keeper
	// turn is a lock that orders this node's changes. It guards answered, which
	// has the version of each name that a client has been told of here.
	turn     chan struct{}
	answered map[topology.Text]uint64

	// The catalog's mu guards the rest.
	installed mark
	// confirmed has what each peer has installed, and owed what each waits for.
	confirmed, owed map[topology.NodeID]uint64
}

// mark names a version. Those of two clusters do not compare.
type mark struct {
	cluster topology.ClusterID
	version uint64
}

// New returns a catalog with no kinds.
func New(logger *zap.Logger) *Catalog {
	c := &Catalog{logger: logger, shelves: map[topology.Kind]*shelf{}, news: make(chan struct{}), latest: new(topology.Topology)}
	c.ctx, c.stop = context.WithCancel(context.Background())
	return c
}

// Keep adds a kind. It must come before the cluster starts.
func (c *Catalog) Keep(kind topology.Kind, keeper Keeper) {
	s := &shelf{kind: kind, keeper: keeper, turn: make(chan struct{}, 1)}
	c.shelves[kind] = s
	c.wg.Go(func() { c.install(s) })
}

// Close waits for the keepers to return.
func (c *Catalog) Close() {
	c.stop()
	c.wg.Wait()
}

// Adopt takes each topology of the group that the node is in. It never waits.
func (c *Catalog) Adopt(group Group, t *topology.Topology) {
	c.mu.Lock()
	defer c.mu.Unlock()
	old := c.latest
	c.group, c.latest = group, t
	changed := false
	for _, s := range c.shelves {
		if old.Cluster != t.Cluster {
			s.confirmed, s.owed = map[topology.NodeID]uint64{}, map[topology.NodeID]uint64{}
		}
		changed = changed || markOf(old, s.kind) != markOf(t, s.kind)
	}
	if changed {
		c.announce()
	}
}

func markOf(t *topology.Topology, kind topology.Kind) mark {
	return mark{t.Cluster, t.Definitions[kind].Version}
}

// Installed reports whether every kind is in force as the topology has it.
func (c *Catalog) Installed() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, s := range c.shelves {
		if !c.current(s) {
			return false
		}
	}
	return true
}

// current needs mu.
func (c *Catalog) current(s *shelf) bool { return s.installed == markOf(c.latest, s.kind) }

// Portable returns the definitions of t that a node keeps on leaving its
// cluster: all of them if it was alone there.
func (c *Catalog) Portable(t *topology.Topology, alone bool) map[topology.Kind]topology.Definitions {
	kept := map[topology.Kind]topology.Definitions{}
	for kind, definitions := range t.Definitions {
		if s := c.shelves[kind]; s != nil && (s.keeper.Portable() || alone) {
			kept[kind] = definitions
		}
	}
	return kept
}

func (c *Catalog) install(s *shelf) {
	var t *topology.Topology
	for c.await(c.ctx, func() bool { t = c.latest; return !c.current(s) }) {
		s.keeper.Install(t.Definitions[s.kind])
		c.mu.Lock()
		s.installed = markOf(t, s.kind)
		c.confirm(s)
		c.announce()
		c.mu.Unlock()
	}
}

// announce needs mu.
func (c *Catalog) announce() {
	close(c.news)
	c.news = make(chan struct{})
}

// await calls done under mu until it agrees, and reports whether it did in time.
func (c *Catalog) await(ctx context.Context, done func() bool) bool {
	for ctx.Err() == nil {
		c.mu.Lock()
		over, news := done(), c.news
		c.mu.Unlock()
		if over {
			return true
		}
		select {
		case <-news:
		case <-ctx.Done():
		}
	}
	return false
}
