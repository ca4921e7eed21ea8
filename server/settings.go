package server

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"go.uber.org/zap/zapcore"

	"github.com/shoal/shoal/cluster"
	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/config"
	"github.com/shoal/shoal/replication"
	"github.com/shoal/shoal/server/secure"
	"github.com/shoal/shoal/shard"
)

// limitMemory puts maxmemory and maxmemory-clients in force.
func (s *Server) limitMemory(cfg *config.Config) {
	policy := engine.NamedPolicy(cfg.MaxMemoryPolicy)
	policy.Samples, policy.LogFactor, policy.DecayMinutes = cfg.MaxMemorySamples, cfg.LFULogFactor, cfg.LFUDecayMinutes
	s.keyspace.SetMemoryLimit(shard.MemoryLimit{Bytes: cfg.MaxMemory, Policy: policy, Tenacity: cfg.EvictionTenacity})
	s.clientMemory.configure(cfg)
}

func replicationSettings(cfg *config.Config, secured secure.Configs) replication.Settings {
	settings := replication.Settings{
		AppendOnly: cfg.AppendOnly, AppendFsync: replication.Fsync(cfg.AppendFsync),
		RewritePercent: cfg.AutoAOFRewritePercentage, RewriteMinBytes: cfg.AutoAOFRewriteMinSize,
		DBFilename: cfg.DBFilename, StopWritesOnSaveError: cfg.StopWritesOnBgsaveError,
		BacklogBytes: cfg.ReplBacklogSize, BacklogLimitBytes: cfg.ReplBacklogLimit, Timeout: cfg.ReplTimeout,
		Port: cfg.Port, MasterUser: cfg.MasterUser, MasterAuth: cfg.MasterAuth, TLS: secured.Client,
		MinReplicasToWrite: cfg.MinReplicasToWrite, MinReplicasMaxLag: cfg.MinReplicasMaxLag,
	}
	if cfg.TLS.Port != 0 && (cfg.TLS.Replication || cfg.Port == 0) {
		settings.Port = cfg.TLS.Port
	}
	for _, point := range cfg.Save {
		settings.Save = append(settings.Save, replication.SavePoint(point))
	}
	return settings
}

func inheritance(cfg *config.Config) replication.Inheritance {
	return replication.Inheritance{
		DirName: cfg.Inherit.DirName, FileName: cfg.Inherit.FileName, LoadTruncated: cfg.Inherit.LoadTruncated, Chosen: cfg.Origin("appendonly") != "",
	}
}

// takeAlteredSettings brings into the config what modules' commands have set. They
// cannot do so themselves, as they may hold lanes. It runs under configuring.
func (s *Server) takeAlteredSettings() {
	for number, value := range s.keyspace.Extensions().TakeAltered() {
		pair := config.ExtendedPair(number, value)
		if next, err := s.config.Load().With(pair, true); err == nil {
			s.config.Store(next)
			s.layers.setOwn(pair)
		}
	}
}

// settings returns the config, with what REPLICAOF has changed since.
func (s *Server) settings() *config.Config {
	cfg := s.config.Load()
	if cfg.ClusterEnabled || s.whileLoading() != nil {
		return cfg
	}
	return cfg.WithPrimary(config.Endpoint(s.replication.Replication().Primary))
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
	s.keyspace.SetLimits(limitsOf(cfg))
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

func limitsOf(cfg *config.Config) engine.Limits {
	return engine.Limits{
		HashEntries: cfg.HashMaxListpackEntries, HashValueBytes: cfg.HashMaxListpackValue,
		IntsetEntries: cfg.SetMaxIntsetEntries, SetEntries: cfg.SetMaxListpackEntries, SetValueBytes: cfg.SetMaxListpackValue,
		SortedSetEntries: cfg.ZSetMaxListpackEntries, SortedSetValueBytes: cfg.ZSetMaxListpackValue,
		SparseBytes: cfg.HLLSparseMaxBytes, ListSize: cfg.ListMaxListpackSize, StringBytes: min(cfg.ProtoMaxBulkLen, engine.MaxStringBytes),
		StreamNodeEntries: cfg.StreamNodeMaxEntries, StreamNodeBytes: cfg.StreamNodeMaxBytes,
		StreamIdmpSeconds: cfg.StreamIdmpDuration, StreamIdmpEntries: cfg.StreamIdmpMaxSize,
		Events: cfg.NotifyKeyspaceEvents.Audible(),
	}
}
