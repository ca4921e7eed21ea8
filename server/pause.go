package server

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/shard"
)

// pauses are CLIENT PAUSE's. The keyspace itself holds back writes and expiry,
// so that none is under way once the command returns; the rest waits here.
type pauses struct {
	// current is nil while clients are not paused.
	current atomic.Pointer[pause]

	mu    sync.Mutex
	timer *time.Timer
}

type pause struct {
	// all is set if reads wait too.
	all      bool
	until    time.Time
	replaced chan struct{}
}

// setPause runs under pauses.mu. next may be nil.
func (s *Server) setPause(next *pause) {
	p := &s.pauses
	if next != nil {
		next.replaced = make(chan struct{})
	}
	old := p.current.Swap(next)
	if s.keyspace.SetPaused(next != nil); old != nil {
		p.timer.Stop()
		close(old.replaced)
	}
	if next != nil {
		p.timer = time.AfterFunc(time.Until(next.until), func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			if p.current.Load() == next {
				s.setPause(nil)
			}
		})
	}
}

func (s *Server) unpause() {
	s.pauses.mu.Lock()
	defer s.pauses.mu.Unlock()
	s.setPause(nil)
}

func (c *client) clientPause(args [][]byte) error {
	switch {
	case len(args) > 4:
		return errSubcommandArgs(args)
	case len(args) == 4 && !engine.Is(args[3], "write") && !engine.Is(args[3], "all"):
		return engine.Error("ERR CLIENT PAUSE mode must be WRITE or ALL")
	}
	length, err := engine.TimeoutMillis(args[2])
	if err != nil {
		return err
	}
	next := &pause{all: len(args) == 3 || engine.Is(args[3], "all"), until: time.Now().Add(length)}
	p := &c.server.pauses
	p.mu.Lock()
	defer p.mu.Unlock()
	// A pause is never shortened or weakened by another.
	if old := p.current.Load(); old != nil {
		if next.all = next.all || old.all; old.until.After(next.until) {
			next.until = old.until
		}
	}
	c.server.setPause(next)
	return c.okUnless(nil)
}

func (c *client) clientUnpause([][]byte) error {
	c.server.unpause()
	return c.okUnless(nil)
}

// sitOutPause returns errRetry if a request must wait.
func (c *client) sitOutPause(r *shard.Request) error {
	p := c.server.pauses.current.Load()
	if p == nil {
		return nil
	}
	waits := p.all || c.mayReplicate(*r)
	if r.Command.Name == "exec" && c.transaction != nil {
		waits = waits || slices.ContainsFunc(c.transaction.requests, c.mayReplicate)
	}
	if !waits {
		return nil
	}
	return c.retryAfter(p.replaced)
}

func (c *client) mayReplicate(r shard.Request) bool {
	return c.server.asDeclared(&r).Flags&(engine.Write|engine.MayReplicate) != 0
}

// retryAfter has the current request read again once event is closed.
func (c *client) retryAfter(event <-chan struct{}) error {
	c.wait = func(ctx context.Context) {
		c.showBlocked(nil, nil)
		select {
		case <-event:
		case <-ctx.Done():
			c.closing = true
		}
	}
	return errRetry
}
