// Package server makes a node out of a keyspace, its replication and its
// cluster, and serves it to Redis clients.
//
// Each connection has a goroutine, which parses what has arrived, runs it as a
// batch and writes the replies once. The commands declared here are those about
// the connection or the node; the data's are the engine's.
//
// Invariant: no reply or published message leaves before shard.Session.Settle has allowed it.
package server

import (
	"context"
	"errors"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/shoal/shoal/cluster"
	"github.com/shoal/shoal/cluster/relay"
	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/admission"
	"github.com/shoal/shoal/internal/config"
	"github.com/shoal/shoal/internal/version"
	"github.com/shoal/shoal/replication"
	"github.com/shoal/shoal/replication/lineage"
	"github.com/shoal/shoal/server/acl"
	"github.com/shoal/shoal/server/observe"
	"github.com/shoal/shoal/server/pubsub"
	"github.com/shoal/shoal/server/secure"
	"github.com/shoal/shoal/shard"
)

const errLoading engine.Error = "LOADING Redis is loading the dataset in memory"

// Server is one node.
type Server struct {
	log      *zap.Logger
	logLevel zap.AtomicLevel
	commands *engine.Index
	handlers []handler
	runID    string
	began    time.Time

	keyspace    *shard.Keyspace
	replication *replication.Node
	registry    *pubsub.Registry
	relay       *relay.Relay
	upstream    messageSource
	migrations  targetLinks
	answerers   sync.Pool
	// cluster is nil on a standalone node, and until the data is loaded.
	cluster atomic.Pointer[cluster.Cluster]

	config atomic.Pointer[config.Config]
	// configuring guards listeners, and orders changes of config.
	configuring sync.Mutex
	listeners   []net.Listener
	secured     atomic.Pointer[secure.Configs]

	// upSeconds is the time since began, which setting the clock does not move.
	upSeconds atomic.Int64
	// started is closed once the data is loaded and the cluster joined.
	started chan struct{}
	// shutdown takes SHUTDOWN's order.
	shutdown chan shutdownOrder
	// failed takes the error that leaves the node unable to go on.
	failed chan error
	// ctx ends when the clients must go.
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup

	clientsMu    sync.Mutex
	clients      map[int64]*client
	lastClientID int64
	clientRoom   int
	departed     counters
	stats        stats
	clientMemory clientMemory
	// strangers are the clients that have yet to log in.
	strangers admission.Lobby

	sharing
	users   *acl.Users
	denials acl.Log
	pauses  pauses
	observers
	website
	// allowsAllInScripts is DEBUG's.
	allowsAllInScripts atomic.Bool
}

// Start takes the node's folder and ports. Clients get LOADING until Run has
// loaded the data. Run must follow, and sets logLevel from the settings.
func Start(cfg *config.Config, log *zap.Logger, logLevel zap.AtomicLevel) (*Server, error) {
	if cfg.ClusterEnabled && cfg.ReplicaOf.Host != "" {
		return nil, errors.New("replicaof is not allowed with cluster-enabled yes")
	}
	s := &Server{
		log: log, logLevel: logLevel, runID: lineage.NewID(), began: time.Now(),
		started: make(chan struct{}), shutdown: make(chan shutdownOrder), failed: make(chan error, 1), clients: map[int64]*client{}, clientRoom: admission.Available().Clients,
	}
	cfg, recalled, err := s.recall(cfg)
	if err != nil {
		return nil, err
	}
	s.config.Store(cfg)
	s.clientMemory.over = make(chan struct{}, 1)
	s.relay = relay.New(log)
	s.registry = pubsub.New(s.relay)
	s.commands, s.handlers = commandTable()
	s.calls, s.users = observe.NewCalls(len(s.handlers)), acl.NewUsers(s.commands)
	s.users.SetAllChannels(cfg.ACLPubSubDefault == "allchannels")
	if err := s.loadUsers(cfg); err != nil {
		return nil, err
	}
	secured, err := secure.Load(cfg)
	if err != nil {
		return nil, err
	}
	s.secured.Store(&secured)
	if s.keyspace, err = shard.New(shard.Options{
		Databases: cfg.Databases, Clustered: cfg.ClusterEnabled, Events: s.newEventSink(),
		Swept:   func(took time.Duration) { s.noteDelay("expire-cycle", took) },
		Evicted: func(took time.Duration) { s.noteDelay("eviction-cycle", took) },
		Warn:    func(warning string) { log.Warn(warning) },
	}); err != nil {
		return nil, err
	}
	s.keyspace.Scripts().PassedOver = func(name string) {
		s.log.Warn("passing over a library that is in the snapshot but not in the cluster; unless it was deleted, use FUNCTION LOAD", zap.String("library", name))
	}
	s.keyspace.Scripts().Log = s.logFromScript
	s.apply(cfg)
	if s.replication, err = replication.Open(replication.Options{
		Dir: cfg.Dir, Keyspace: s.keyspace, Logger: log, Cluster: cfg.ClusterEnabled,
		ReplicaOf: replication.Address(cfg.ReplicaOf), Salvage: cfg.LogSalvage, Settings: replicationSettings(cfg, secured),
		Inheritance: inheritance(cfg), Publish: s.publishFromRedis,
	}); err != nil {
		s.keyspace.Close()
		return nil, err
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.prepareWebsite()
	s.startSharing(recalled)
	if err := s.listen(cfg); err != nil {
		return nil, errors.Join(err, s.close())
	}
	s.running.Go(s.tick)
	log.Info("Shoal is starting", zap.String("version", version.Shoal), zap.Int("pid", os.Getpid()), zap.String("dir", cfg.Dir))
	if s.clientRoom < cfg.MaxClients {
		log.Warn("the limit on open files leaves room for fewer clients than maxclients; raise ulimit -n", zap.Int("clients", s.clientRoom))
	}
	for _, warning := range cfg.Weakened() {
		log.Warn(warning)
	}
	return s, nil
}

// Run loads the data and serves it until ctx ends or a client sends SHUTDOWN.
func (s *Server) Run(ctx context.Context) error {
	stopped, err := s.load(ctx)
	if stopped {
		return s.close()
	}
	if err == nil && s.config.Load().ClusterEnabled {
		err = s.join()
	}
	if err != nil {
		return errors.Join(err, s.close())
	}
	close(s.started)
	s.running.Go(s.doChores)
	s.followMessages()
	s.log.Info("ready to accept connections", zap.Int("port", s.config.Load().Port), zap.String("mode", s.mode()))
	for signalled := ctx.Done(); ; {
		var order shutdownOrder
		select {
		case <-signalled:
			signalled = nil
		case order = <-s.shutdown:
		case err := <-s.failed:
			return errors.Join(err, s.close())
		}
		err := s.prepareToStop(order)
		if err == nil {
			return s.close()
		}
		s.log.Error("cannot shut down without losing data, so the node goes on; SHUTDOWN NOSAVE stops it regardless", zap.Error(err))
		if order.failed != nil {
			close(order.failed)
		}
	}
}

// load gives up if the node is told to stop meanwhile.
func (s *Server) load(ctx context.Context) (stopped bool, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	loaded := make(chan error)
	go func() { loaded <- s.replication.Load(ctx) }()
	select {
	case <-s.shutdown:
		cancel()
		err = <-loaded
	case err = <-loaded:
	}
	return ctx.Err() != nil, err
}

func (s *Server) close() error {
	s.configuring.Lock()
	s.stopListening()
	s.clientsMu.Lock()
	s.cancel()
	s.clientsMu.Unlock()
	s.configuring.Unlock()
	s.web.Close()
	for _, c := range s.allClients() {
		c.kill()
	}
	var err error
	if node := s.cluster.Load(); node != nil {
		err = node.Close()
	}
	s.stopSharing()
	err = errors.Join(err, s.replication.Close())
	s.running.Wait()
	s.migrations.closeIdle(time.Now())
	s.unpause()
	s.keyspace.Close()
	return err
}

// whileLoading returns the reply to a command that needs the data loaded.
func (s *Server) whileLoading() error {
	select {
	case <-s.started:
		return nil
	default:
		return errLoading
	}
}

func (s *Server) mode() string {
	if s.config.Load().ClusterEnabled {
		return "cluster"
	}
	return "standalone"
}

func (s *Server) isPrimary() bool {
	return s.replication.Replication().Primary == replication.Address{}
}

// Ready is closed once Run has loaded the data, and the node takes commands.
func (s *Server) Ready() <-chan struct{} { return s.started }

// fail stops a node that cannot go on.
func (s *Server) fail(cause error) {
	select {
	case s.failed <- cause:
	default:
	}
}

// enter holds off the closing of the keyspace until running.Done, unless the node is stopping already.
func (s *Server) enter() bool {
	s.clientsMu.Lock()
	defer s.clientsMu.Unlock()
	if s.ctx.Err() != nil {
		return false
	}
	s.running.Add(1)
	return true
}
