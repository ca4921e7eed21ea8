package server

import (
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
