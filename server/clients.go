package server

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/shoal/shoal/internal/config"
)

func (s *Server) maxClients(cfg *config.Config) int { return min(cfg.MaxClients, s.clientRoom) }

func (s *Server) forget(c *client) {
	c.place.Leave()
	c.showLatest()
	s.clientsMu.Lock()
	defer s.clientsMu.Unlock()
	delete(s.clients, c.id)
	s.departed.add(&c.shown.counters, 1)
}

// client returns nil if none has that id.
func (s *Server) client(id int64) *client {
	s.clientsMu.Lock()
	defer s.clientsMu.Unlock()
	return s.clients[id]
}

// allClients lists the clients, oldest first.
func (s *Server) allClients() []*client {
	s.clientsMu.Lock()
	clients := slices.Collect(maps.Values(s.clients))
	s.clientsMu.Unlock()
	slices.SortFunc(clients, func(a, b *client) int { return cmp.Compare(a.id, b.id) })
	return clients
}

func (s *Server) dropOverQueryLimit(c *client) {
	if c.ctx.Err() != nil {
		return
	}
	s.log.Warn("closing a client over client-query-buffer-limit", zap.String("address", c.address))
	s.stats.queryLimitCloses.Add(1)
	c.kill()
}

// dropStalled closes the clients that are idle, or behind, for too long.
func (s *Server) dropStalled(now time.Time) {
	cfg := s.config.Load()
	if cfg.Timeout == 0 && cfg.OutputLimits.Normal.SoftBytes == 0 && s.registry.Empty() {
		return
	}
	for _, c := range s.allClients() {
		c.mu.Lock()
		idle := time.Duration(s.upSeconds.Load()-c.shown.lastActive) * time.Second
		if c.enforceOutputLimit(now); cfg.Timeout > 0 && idle > cfg.Timeout && !c.shown.blocked && !c.shown.monitoring && !c.subscriber.Active() {
			c.kill()
		}
		c.mu.Unlock()
	}
}
