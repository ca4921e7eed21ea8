package traffic

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/shoal/shoal/internal/remote"
)

// go-redis reloads the topology at most five times a second, from one node that
// may be the frozen one. That would be measured as outage, so every node is
// watched here instead, and the clients are told of the newest primary.
const watchInterval = 25 * time.Millisecond

// route leads to a shard's primary. Its context ends when another replaces it.
type route struct {
	addr   string
	epoch  uint64
	ctx    context.Context
	cancel context.CancelFunc
}

// node is where pinned clients stay.
type node struct {
	addr string
	role atomic.Pointer[role]
}

// role is the last place that a node said it had.
type role struct {
	shard   *shard
	replica bool
}

func (t *Traffic) watch(ctx context.Context, n *node) {
	for Sleep(ctx, watchInterval) {
		connection := t.access.At(n.addr).Connect()
		session(ctx, connection, func() bool {
			view, err := remote.Ask(ctx, connection)
			if err != nil {
				return false
			}
			for _, s := range t.shards {
				s.offer(ctx, view.Owner(s.slot))
			}
			if i := slices.IndexFunc(t.shards, func(s *shard) bool { return view.Holds(s.slot) }); i >= 0 {
				n.role.Store(&role{t.shards[i], view.Self().Follows != ""})
			}
			return Sleep(ctx, watchInterval)
		})
	}
}

// session repeats step until it says to stop, then closes the connection. So does
// the end of ctx, which interrupts a step. A failed connection is never reused,
// because go-redis would wait a second before dialling again.
func session(ctx context.Context, connection redis.UniversalClient, step func() bool) {
	defer connection.Close()
	defer context.AfterFunc(ctx, func() { _ = connection.Close() })()
	for ctx.Err() == nil && step() {
	}
}

// offer routes to a claimant if its claim is the newest.
func (s *shard) offer(ctx context.Context, claimant remote.Member) {
	s.mu.Lock()
	defer s.mu.Unlock()
	known := s.route.ctx != nil
	if claimant.ID == "" || claimant.Failed || known && claimant.Epoch <= s.route.epoch {
		return
	}
	if s.route.epoch = claimant.Epoch; claimant.Addr == s.route.addr {
		return
	}
	if known {
		s.route.cancel()
	}
	s.route.addr = claimant.Addr
	s.route.ctx, s.route.cancel = context.WithCancel(ctx)
}

func (s *shard) currentRoute() route {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.route
}
