// Package cluster makes a node part of a cluster: it finds the other nodes,
// agrees with them on who owns what, steers replication through failures, and
// answers the CLUSTER commands.
//
// It joins up its sub-packages, which do the work:
//
//	topology   the agreed state and the commands that change it
//	bus        the port that nodes talk through
//	gossip     who seems alive
//	consensus  the Raft group that holds the topology
//	failover   when a node leads its shard
//	transfer   slots streamed between primaries
//	catalog    users, libraries and settings that every node shares
//	relay      published messages between nodes
//
// No command on the data calls it, unless the keyspace has refused that command.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/shoal/shoal/cluster/bus"
	"github.com/shoal/shoal/cluster/catalog"
	"github.com/shoal/shoal/cluster/consensus"
	"github.com/shoal/shoal/cluster/failover"
	"github.com/shoal/shoal/cluster/gossip"
	"github.com/shoal/shoal/cluster/topology"
	"github.com/shoal/shoal/internal/sleep"
)

// Cluster is one node's part in a cluster. All methods may run concurrently.
// Errors from the CLUSTER methods are whole Redis error lines. Those that take
// []string want the arguments after the subcommand, with arity already checked.
type Cluster struct {
	opts     Options
	id       topology.NodeID
	seeds    []string
	logger   *zap.Logger
	settings atomic.Pointer[Settings]

	bus    *bus.Bus
	gossip *gossip.Gossip
	driver *failover.Driver
	// raft is nil until the node has founded or joined a cluster.
	raft atomic.Pointer[consensus.Node]

	// joining is a lock, held to change which cluster the node is in and for
	// anything that must not happen meanwhile. It guards store.
	joining chan struct{}
	store   *consensus.Store
	// invitations carries addresses through which to join.
	invitations chan string
	meetings    atomic.Int32
	// successors carries nodes of a cluster that has taken this one's place.
	successors chan topology.NodeID

	// seen is replaced under publishing.
	seen       atomic.Pointer[snapshot]
	publishing sync.Mutex
	// viewing orders the views given to the driver, and guards view.
	viewing sync.Mutex
	view    failover.View
	// admitted is what the keyspace was last told. Only the driver uses it.
	admitted failover.Gate
	// heldLinks maps a replica to its newest link that has yet to be served.
	heldLinks  sync.Map
	queryLinks queryLinks
	tickets    tickets
	timeline   timeline
	// relaying ends the relay link to each peer. Only adopt uses it.
	relaying map[topology.NodeID]context.CancelFunc

	ctx       context.Context
	stop      context.CancelFunc
	wg        sync.WaitGroup
	closeOnce sync.Once
}

// snapshot is what the node knows at one moment. It is never modified.
type snapshot struct {
	// Topology lists only this node until it is a member.
	*topology.Topology
	member bool
	// replica is the last role that the node was listed in.
	replica bool
	state   failover.State
	// stale is closed when there is a newer snapshot, or news from gossip.
	stale chan struct{}
}

// Start opens the bus and begins to look for the cluster. It does not wait for it.
func Start(opts Options) (_ *Cluster, err error) {
	if opts.Settings.FailoverTimeout <= 0 || opts.Replicas < 0 {
		return nil, errors.New("failover-timeout must be positive, and cluster-replicas not negative")
	}
	if len(opts.Bind) == 0 {
		opts.Bind = []string{"127.0.0.1"}
	}
	opts.BusPort = cmp.Or(opts.BusPort, opts.Port+BusPortOffset)
	if opts.BusPort > maxPort {
		return nil, errors.New("the client port is too high to have the cluster bus 10000 above it; set cluster-port")
	}
	if opts.Catalog == nil {
		opts.Catalog = catalog.New(zap.NewNop())
	}
	c := &Cluster{opts: opts, logger: cmp.Or(opts.Logger, zap.NewNop()), joining: make(chan struct{}, 1), invitations: make(chan string, 1)}
	c.ctx, c.stop = context.WithCancel(context.Background())
	c.successors = make(chan topology.NodeID, 1)
	c.settings.Store(&opts.Settings)
	c.tickets.latest = map[int]ticket{}
	c.relaying = map[topology.NodeID]context.CancelFunc{}
	defer func() {
		if err != nil {
			c.Close()
		}
	}()
	if c.seeds, err = parseSeeds(opts.Seeds); err != nil {
		return nil, err
	}
	if err := c.open(); err != nil {
		return nil, err
	}

	c.joining <- struct{}{}
	c.bus.Serve(handler{c})
	if !c.store.Member() && len(c.seeds) == 0 {
		err = c.store.Found(c.seen.Load().Topology)
	}
	if err == nil && c.store.Member() {
		err = c.startRaft()
	}
	<-c.joining
	if err != nil {
		return nil, err
	}
	c.wg.Go(c.form)
	c.wg.Go(c.maintain)
	c.wg.Go(c.reconnect)
	c.wg.Go(c.followSuccessors)
	c.wg.Go(c.reconcile)
	c.wg.Go(c.migrate)
	if opts.Subscribers != nil {
		c.wg.Go(c.followSlots)
	}
	// A cluster of one needs nobody, so its first client should find it working.
	if s := c.seen.Load(); s.member && len(s.Nodes) == 1 {
		c.await(c.ctx, time.Second, func(s *snapshot) bool { return s.state.Phase == failover.Serving })
	}
	return c, nil
}

// open sets up the parts that run whether or not the node is a member.
func (c *Cluster) open() (err error) {
	opts := c.opts
	if c.store, err = consensus.Open(opts.Dir); err != nil {
		return err
	}
	if c.store.Torn {
		c.logger.Warn("Dropped an unfinished record from the end of " + consensus.FileName)
	}
	c.id = c.store.ID()
	c.bus, err = bus.Listen(bus.Options{
		Self: c.id, Bind: opts.Bind, Port: opts.BusPort, Secret: opts.Secret, Password: opts.Password, Logger: c.logger, Superseded: c.superseded,
		AnnounceHost: opts.AnnounceHost, AnnouncePort: cmp.Or(opts.AnnounceBusPort, opts.BusPort),
	})
	if err != nil {
		return err
	}
	alone, err := topology.Alone(c.self())
	if err != nil {
		return err
	}
	alone.Replicas, alone.Definitions = opts.Replicas, opts.Brought
	if err := alone.CheckDefinitions(); err != nil {
		return err
	}
	c.seen.Store(&snapshot{Topology: alone, stale: make(chan struct{})})

	boot := rand.Uint64() | 1
	c.gossip, err = gossip.Start(gossip.Options{
		Self: c.id, Boot: boot, Network: c.bus, Logger: c.logger,
		Address: func() string { return c.self().Bus() },
		Offset:  func() int64 { return opts.Replication.Status().Position.Offset },
		Changed: c.notify,
	})
	if err != nil {
		return err
	}
	c.driver = failover.NewDriver(c.id, boot, c.store.Fresh || opts.fresh, opts.Settings.failover(), host{c}, opts.Replication, c.logger)
	return nil
}

// startRaft runs the group that the store is in. The caller holds joining.
func (c *Cluster) startRaft() error {
	node, err := consensus.Start(consensus.Options{
		Store: c.store, Logger: c.logger, Changed: c.adopt,
		Timeout: func() time.Duration { return c.settings.Load().FailoverTimeout },
		Send:    func(to topology.NodeID, message []byte) { c.bus.Send(to, bus.RaftMessages, message) },
	})
	if err != nil {
		return err
	}
	c.raft.Store(node)
	c.driver.Wake()
	c.notify()
	return nil
}

// ID returns the node's id, for CLUSTER MYID.
func (c *Cluster) ID() string { return string(c.id) }

// self describes this node as it is now.
func (c *Cluster) self() topology.Node {
	opts := c.opts
	return topology.Node{ID: c.id, Zone: opts.Zone, Address: topology.Address{
		Host: c.bus.Host(), Port: cmp.Or(opts.AnnouncePort, opts.Port), BusPort: cmp.Or(opts.AnnounceBusPort, opts.BusPort),
		TLSPort: opts.TLSPort, ExternalHost: opts.ExternalHost, ExternalPort: opts.ExternalPort,
	}}
}

// Configure changes the settings. FailoverTimeout must be positive.
func (c *Cluster) Configure(settings Settings) {
	c.settings.Store(&settings)
	c.driver.Do(func(m *failover.Machine) { m.Configure(settings.failover()) })
	c.refreshView()
	c.notify()
}

func (s Settings) failover() failover.Settings {
	return failover.Settings{Timeout: s.FailoverTimeout, ReplicaAck: s.ReplicaAck, MinReplicas: s.MinReplicasToWrite}
}

// Block drops bus traffic from the nodes in from and to those in to, in place
// of any earlier call. Block(nil, nil) heals.
func (c *Cluster) Block(from, to []string) {
	ids := func(names []string) (ids []topology.NodeID) {
		for _, name := range names {
			ids = append(ids, topology.NodeID(name))
		}
		return ids
	}
	c.bus.Block(ids(from), ids(to))
}

// Shutdown hands the node's duties to others, then closes. It gives up on the
// handover when ctx ends, or after a few failover timeouts.
func (c *Cluster) Shutdown(ctx context.Context) error {
	if raft := c.raft.Load(); raft != nil {
		timeout := c.settings.Load().FailoverTimeout
		// One change of leader at a time, since Raft drops proposals during its own.
		raft.Retire()
		c.await(ctx, timeout/4, func(*snapshot) bool {
			status := raft.Status()
			return status.Leader != c.id && status.Leader != "" || len(status.Voters) == 1
		})
		c.driver.Do((*failover.Machine).Leave)
		c.await(ctx, 3*timeout, func(s *snapshot) bool { return s.state.Left })
	}
	return c.Close()
}

// Close stops at once, and leaves replication idle.
func (c *Cluster) Close() error {
	c.closeOnce.Do(func() {
		c.stop()
		if c.driver != nil {
			c.driver.Close()
		}
		if c.gossip != nil {
			c.gossip.Close()
		}
		if c.bus != nil {
			c.bus.Close()
		}
		// The lock is never released, so nothing starts Raft again.
		c.joining <- struct{}{}
		c.wg.Wait()
		if raft := c.raft.Load(); raft != nil {
			raft.Close()
		}
		if c.store != nil {
			c.store.Close()
		}
	})
	return nil
}

// publish replaces the snapshot with a changed copy, and wakes its waiters.
func (c *Cluster) publish(change func(*snapshot)) (old *snapshot) {
	c.publishing.Lock()
	defer c.publishing.Unlock()
	old = c.seen.Load()
	next := *old
	next.stale = make(chan struct{})
	change(&next)
	c.seen.Store(&next)
	close(old.stale)
	return old
}

// notify wakes waiters for news that is not in the snapshot.
func (c *Cluster) notify() { c.publish(func(*snapshot) {}) }

// await waits up to limit for a snapshot that done accepts, and reports
// whether one came.
func (c *Cluster) await(ctx context.Context, limit time.Duration, done func(*snapshot) bool) bool {
	var deadline <-chan time.Time
	for {
		s := c.seen.Load()
		if done(s) {
			return true
		}
		if deadline == nil {
			deadline = time.After(limit)
		}
		select {
		case <-s.stale:
			continue
		case <-deadline:
		case <-ctx.Done():
		case <-c.ctx.Done():
		}
		return done(c.seen.Load())
	}
}

// sleep reports whether the node is still open after d.
func (c *Cluster) sleep(d time.Duration) bool { return sleep.For(c.ctx, d) == nil }
