package server

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.uber.org/zap/zapcore"

	"github.com/shoal/shoal/cluster"
	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/config"
	"github.com/shoal/shoal/server/secure"
)

const configures = anyTime | engine.Admin

var configCommands = []command{group(
	on(engine.Command{Name: "config", Arity: -2, Summary: "Reads and changes settings."}, nil),
	on(engine.Command{Name: "config|get", Arity: -3, Flags: configures,
		Syntax: "pattern [pattern ...]", Summary: "Gives the settings whose names match."}, (*client).configGet),
	on(engine.Command{Name: "config|set", Arity: -4, Flags: configures, Tips: onAllNodes,
		Syntax: "name value [name value ...]", Summary: "Changes settings on this node, all or none."}, (*client).configSet),
	on(engine.Command{Name: "config|cluster-set", Arity: -4, Flags: configures,
		Syntax: "name value [name value ...]", Summary: "Changes settings on every node of the cluster, now and later."}, (*client).configClusterSet),
	on(engine.Command{Name: "config|cluster-unset", Arity: 3, Flags: configures,
		Syntax: "name", Summary: "Gives each node its own value of a setting again."}, (*client).configClusterUnset),
	on(engine.Command{Name: "config|cluster-list", Arity: 2, Flags: configures,
		Summary: "Gives the settings that the cluster has for every node."}, (*client).configClusterList),
	on(engine.Command{Name: "config|rewrite", Arity: 2, Flags: configures, Tips: onAllNodes,
		Summary: "Writes the settings and users in force to the config file."}, (*client).configRewrite),
	on(engine.Command{Name: "config|resetstat", Arity: 2, Flags: configures, Tips: onAllNodes,
		Summary: "Zeroes INFO's counters."}, (*client).configResetstat),
)}

// settings returns the config, with what REPLICAOF has changed since.
func (s *Server) settings() *config.Config {
	cfg := s.config.Load()
	if cfg.ClusterEnabled || s.whileLoading() != nil {
		return cfg
	}
	return cfg.WithPrimary(config.Endpoint(s.replication.Replication().Primary))
}

func (c *client) configRewrite([][]byte) error {
	s := c.server
	s.configuring.Lock()
	defer s.configuring.Unlock()
	s.takeAlteredSettings()
	cfg := s.settings()
	if cfg.ClusterEnabled {
		cfg = s.layers.own // In the file, the cluster's values would outlast being unset.
	}
	if cfg.File == "" {
		return engine.Error("ERR The server is running without a config file")
	}
	var users []string
	if cfg.ACLFile == "" {
		users = s.users.LinesBeyond(cfg.RequirePass)
	}
	if err := cfg.Rewrite(users); err != nil {
		return engine.Errorf("ERR Rewriting config file: %v", err)
	}
	if cfg.ACLFile == "" {
		s.users.Saved(true)
	}
	return c.okUnless(nil)
}

func (c *client) configGet(args [][]byte) error {
	if s := c.server; s.keyspace.Extensions().Altered() {
		s.configuring.Lock()
		s.takeAlteredSettings()
		s.configuring.Unlock()
	}
	pairs := c.server.settings().Get(texts(args[2:]))
	c.reply.Map(len(pairs) / 2)
	for _, text := range pairs {
		c.reply.BulkString(text)
	}
	return nil
}

func (c *client) configSet(args [][]byte) error {
	s := c.server
	s.configuring.Lock()
	defer s.configuring.Unlock()
	if err := s.whileLoading(); err != nil {
		return err
	}
	s.takeAlteredSettings()
	old := s.config.Load()
	next, err := old.With(texts(args[2:]), c.local)
	if err != nil {
		return err
	}
	var named []string
	for pair := range slices.Chunk(args[2:], 2) {
		named = append(named, strings.ToLower(string(pair[0])))
	}
	if slices.Contains(named, "requirepass") && s.users.SharesPasswords() {
		return config.ApplyError("requirepass", errors.New("the cluster sets the default user's passwords; use ACL SETUSER default, or CONFIG CLUSTER-UNSET requirepass"))
	}
	// Naming a setting does these even if its value stays: the files, or the user, may have changed.
	secured := *s.secured.Load()
	if i := slices.IndexFunc(named, func(name string) bool { return strings.HasPrefix(name, "tls-") }); i >= 0 {
		if secured, err = secure.Load(next); err != nil {
			return config.ApplyError(named[i], err)
		}
	}
	if err := s.reconfigure(old, next, secured); err != nil {
		return err
	}
	if s.layers.setOwn(texts(args[2:])); slices.Contains(named, "requirepass") {
		s.users.SetPassword(next.RequirePass)
	}
	return c.okUnless(nil)
}

func (c *client) configResetstat([][]byte) error {
	c.showLatest()
	c.server.resetStats()
	c.reply.OK()
	return nil
}

// reconfigure runs under configuring. After an error, old is still in force.
func (s *Server) reconfigure(old, next *config.Config, secured secure.Configs) error {
	changed := next.Changed(old)
	if slices.Contains(changed, "dir") {
		return config.ApplyError("dir", errors.New("the node's log lives there; stop the node, move the folder and start it again"))
	}
	if err := s.checkClientRoom(next); err != nil && slices.Contains(changed, "maxclients") {
		return err
	}
	i := slices.IndexFunc(changed, func(name string) bool { return name == "port" || name == "tls-port" || name == "bind" })
	if i >= 0 {
		if err := s.rebind(old, next); err != nil {
			return config.ApplyError(changed[i], err)
		}
	}
	if err := s.replication.Configure(replicationSettings(next, secured)); err != nil {
		if i >= 0 {
			_ = s.rebind(next, old)
		}
		return config.ApplyError("appendonly", err)
	}
	s.secured.Store(&secured)
	s.apply(next)
	for _, warning := range next.Weakened() {
		if !slices.Contains(old.Weakened(), warning) {
			s.log.Warn(warning)
		}
	}
	return nil
}

func (s *Server) checkClientRoom(cfg *config.Config) error {
	if cfg.MaxClients > s.clientRoom {
		return config.ApplyError("maxclients", fmt.Errorf("the limit on open files leaves room for only %d clients", s.clientRoom))
	}
	return nil
}

func (s *Server) rebind(old, next *config.Config) error {
	if old.ClusterEnabled {
		return errors.New("a cluster's node takes a new address only at a restart")
	}
	if s.ctx.Err() != nil {
		return errors.New("the node is shutting down")
	}
	s.stopListening()
	if err := s.listen(next); err != nil {
		return cmp.Or(s.listen(old), err)
	}
	return nil
}

// apply puts in force the settings that cannot fail.
func (s *Server) apply(cfg *config.Config) {
	s.config.Store(cfg)
	s.logLevel.SetLevel(map[string]zapcore.Level{
		"debug": zapcore.DebugLevel, "verbose": zapcore.DebugLevel, "notice": zapcore.InfoLevel,
		"warning": zapcore.WarnLevel, "nothing": zapcore.FatalLevel,
	}[cfg.LogLevel])
	s.users.SetAllChannels(cfg.ACLPubSubDefault == "allchannels")
	s.limitTracking()
	s.keyspace.Extensions().Configure(cfg.Extended)
	s.keyspace.Scripts().MemoryBytes.Store(cfg.LuaMemoryLimit)
	s.keyspace.SetLimits(engine.Limits{
		HashEntries: cfg.HashMaxListpackEntries, HashValueBytes: cfg.HashMaxListpackValue,
		IntsetEntries: cfg.SetMaxIntsetEntries, SetEntries: cfg.SetMaxListpackEntries, SetValueBytes: cfg.SetMaxListpackValue,
		SortedSetEntries: cfg.ZSetMaxListpackEntries, SortedSetValueBytes: cfg.ZSetMaxListpackValue,
		SparseBytes: cfg.HLLSparseMaxBytes, ListSize: cfg.ListMaxListpackSize, StringBytes: min(cfg.ProtoMaxBulkLen, engine.MaxStringBytes),
		StreamNodeEntries: cfg.StreamNodeMaxEntries, StreamNodeBytes: cfg.StreamNodeMaxBytes,
		StreamIdmpSeconds: cfg.StreamIdmpDuration, StreamIdmpEntries: cfg.StreamIdmpMaxSize,
		Events: cfg.NotifyKeyspaceEvents.Audible(),
	})
	s.limitMemory(cfg)
	if node := s.cluster.Load(); node != nil {
		node.Configure(clusterSettings(cfg))
	}
}

func clusterSettings(cfg *config.Config) cluster.Settings {
	return cluster.Settings{
		FailoverTimeout: cfg.FailoverTimeout, NodeTimeout: cfg.ClusterNodeTimeout, RequireFullCoverage: cfg.ClusterRequireFullCoverage,
		HandoffLagBytes: cfg.HandoffLagBytes, HandoffTimeout: cfg.HandoffTimeout,
		ReplicaAck: cfg.ReplicaAck, MinReplicasToWrite: cfg.MinReplicasToWrite,
	}
}
