package server

import (
	"cmp"
	"slices"
	"sync/atomic"

	"go.uber.org/zap"

	"github.com/shoal/shoal/internal/config"
)

// clientMemory enforces maxmemory-clients.
type clientMemory struct {
	// total is the sum of the clients' chargedBytes, and limit is 0 if there is none.
	total, limit atomic.Int64
	// over asks the server's tick to close some clients.
	over chan struct{}
}

func (m *clientMemory) configure(cfg *config.Config) {
	// A limit below what one ordinary request takes would lock everybody out.
	const leastBytes = 128 << 10
	limit := cfg.MaxMemoryClients.Of(cfg.MaxMemory)
	if limit > 0 {
		limit = max(limit, leastBytes)
	}
	m.limit.Store(limit)
	m.add(0)
}

func (m *clientMemory) add(bytes int64) {
	if total, limit := m.total.Add(bytes), m.limit.Load(); limit > 0 && total > limit {
		select {
		case m.over <- struct{}{}:
		default:
		}
	}
}

// heldBytes returns the memory that the client's requests and replies take. It runs under mu.
func (c *client) heldBytes() int64 {
	return int64(c.shown.inputBytes) + c.shown.queuedBytes + c.shown.lateBytes + c.output.bytes + c.inbox.bytes
}

// charge follows a change of heldBytes, under mu. A client that keeps up holds
// nothing between batches, and so never writes to the shared total.
func (c *client) charge() {
	held := c.heldBytes()
	if held != 0 && (c.shown.noEvict || c.ctx.Err() != nil) {
		held = 0
	}
	if more := held - c.chargedBytes; more != 0 {
		c.chargedBytes = held
		c.server.clientMemory.add(more)
	}
}

// chargeLate notes the input that has come while the client waits.
func (c *client) chargeLate(bytes int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.shown.lateBytes = int64(bytes)
	c.charge()
}

// evictClients closes the largest clients until the rest fit.
func (s *Server) evictClients() {
	type sized struct {
		*client
		bytes int64
	}
	var holders []sized
	var total int64
	for _, c := range s.allClients() {
		c.mu.Lock()
		if c.charge(); c.chargedBytes > 0 {
			holders, total = append(holders, sized{c, c.chargedBytes}), total+c.chargedBytes
		}
		c.mu.Unlock()
	}
	slices.SortFunc(holders, func(a, b sized) int { return cmp.Compare(b.bytes, a.bytes) })
	for _, c := range holders {
		if limit := s.clientMemory.limit.Load(); limit == 0 || total <= limit {
			return
		}
		s.log.Warn("closing a client because of maxmemory-clients", zap.String("address", c.address), zap.Int64("bytes", c.bytes))
		s.stats.evictedClients.Add(1)
		c.kill()
		c.chargeLate(0)
		total -= c.bytes
	}
}
