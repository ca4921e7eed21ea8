package server

import (
	"errors"
	"math"
	"sync/atomic"
	"time"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/config"
	"github.com/shoal/shoal/internal/stopwatch"
	"github.com/shoal/shoal/server/observe"
	"github.com/shoal/shoal/shard"
	"github.com/shoal/shoal/shard/script"
)

// observers are all that look at the commands once they have run.
type observers struct {
	calls   *observe.Calls
	errors  observe.Errors
	slowLog observe.SlowLog
	spikes  observe.Spikes
	// monitors and hotKeys are nil unless every command must be shown to them.
	monitors atomic.Pointer[[]*client]
	hotKeys  atomic.Pointer[hotKeys]
	// slotCosts is nil until it is first wanted.
	slotCosts atomic.Pointer[slotCosts]
	// lastHotKeys is the latest search, ended or not.
	lastHotKeys atomic.Pointer[hotKeys]
}

// handle runs a request whose command has no Run, and writes its reply. It
// leaves the outcome in r, for record.
func (c *client) handle(r *shard.Request) {
	if r.DB = c.session.DB(); r.Command.Flags&engine.SkipMonitor != 0 {
		c.showMonitors(r) // A script comes before the commands that it runs.
	}
	mark, began := c.reply.Mark(), stopwatch.Now()
	r.Err = c.server.handlers[r.Command.ID](c, r.Args)
	if r.Err != nil && !errors.Is(r.Err, errRetry) {
		c.reply.Buf = c.reply.Buf[:mark]
		c.reply.Error(r.Err.Error())
	}
	r.Took, r.ReplyBytes = stopwatch.Since(began), c.reply.Mark()-mark
}

// record counts requests that have run, and shows them to whoever is looking.
func (c *client) record(requests ...shard.Request) {
	s, cfg := c.server, c.server.config.Load()
	notable := time.Duration(math.MaxInt64)
	if cfg.SlowlogThreshold >= 0 {
		notable = cfg.SlowlogThreshold
	}
	if cfg.LatencyThreshold > 0 {
		notable = min(notable, cfg.LatencyThreshold)
	}
	more := s.monitors.Load() != nil || s.hotKeys.Load() != nil || cfg.ClusterSlotStats&(config.SlotCPU|config.SlotNet) != 0
	stripe := s.calls.Stripe(c.work.stripe)
	stripe.Lock()
	for i := range requests {
		r := &requests[i]
		counts := stripe.Of(r.Command.ID)
		counts.Calls++
		if counts.Took += r.Took; cfg.LatencyTracking {
			counts.Histogram.Add(r.Took)
		}
		if r.Err != nil || r.Took >= notable {
			more = true
			if counts.Failed += int64(bit(r.Err != nil)); isSlow(r, cfg) && !c.scripting {
				counts.AddSlow(r.Took)
			}
		}
	}
	stripe.Unlock()
	c.recent.commands += int64(len(requests))
	for i := 0; more && i < len(requests); i++ {
		c.examine(&requests[i], cfg)
	}
}

func isSlow(r *shard.Request, cfg *config.Config) bool {
	return cfg.SlowlogThreshold >= 0 && r.Took >= cfg.SlowlogThreshold && r.Command.Flags&engine.SkipSlowlog == 0
}

func (c *client) examine(r *shard.Request, cfg *config.Config) {
	s := c.server
	if _, counted := errors.AsType[script.Counted](r.Err); r.Err != nil && !counted {
		c.countError(r.Err)
	}
	if r.Command.Flags&engine.SkipMonitor == 0 && !c.shownEarly {
		c.showMonitors(r)
	}
	if c.scripting {
		return // The script is what its caller waited for.
	}
	if cfg.ClusterEnabled && cfg.ClusterSlotStats&(config.SlotCPU|config.SlotNet) != 0 {
		s.chargeSlot(r, cfg.ClusterSlotStats)
	}
	if hot := s.hotKeys.Load(); hot != nil {
		hot.add(r)
	}
	if isSlow(r, cfg) {
		s.slowLog.Add(observe.SlowCall{
			At: time.Now(), Took: r.Took, Address: c.address, Name: c.shown.name,
			Args: observe.Abridge(redacted(r.Command, r.Args), cfg.SlowlogMaxArgs, cfg.SlowlogMaxArgBytes),
		}, cfg.SlowlogMaxLen)
	}
	if r.Command.Flags&engine.Fast != 0 {
		s.noteDelay("fast-command", r.Took)
	} else {
		s.noteDelay("command", r.Took)
	}
}

// noteDelay tells the latency monitor of something that held clients up.
func (s *Server) noteDelay(event string, took time.Duration) {
	if threshold := s.config.Load().LatencyThreshold; threshold > 0 && took >= threshold {
		s.spikes.Add(event, time.Now(), took)
	}
}

func (c *client) countError(err error) {
	c.recent.errors++
	c.server.errors.Add(err.Error())
}

// reject answers a request that did not run. command is nil if it is unknown.
func (c *client) reject(command *engine.Command, err error) {
	c.reply.Error(err.Error())
	c.countRejection(command, err)
}

func (c *client) countRejection(command *engine.Command, err error) {
	if c.countError(err); command != nil {
		stripe := c.server.calls.Stripe(c.work.stripe)
		stripe.Lock()
		defer stripe.Unlock()
		stripe.Of(command.ID).Rejected++
	}
}
