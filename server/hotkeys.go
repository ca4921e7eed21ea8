package server

import (
	"math/rand/v2"
	"sync"
	"syscall"
	"time"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/hashslot"
	"github.com/shoal/shoal/server/observe"
	"github.com/shoal/shoal/shard"
)

// hotKeys is one search for the keys that cost the most time and traffic.
type hotKeys struct {
	hotKeyOptions
	began moment

	mu sync.Mutex
	// ended is zero while it goes on.
	ended                  moment
	all, selected, sampled cost
	byTime, byBytes        observe.Heavy
}

type hotKeyOptions struct {
	cpu, net     bool
	count, ratio int64
	duration     time.Duration
	// slots is nil for all.
	slots *hashslot.Set
}

type cost struct {
	took  time.Duration
	bytes int64
}

func (c *cost) add(more cost) { c.took, c.bytes = c.took+more.took, c.bytes+more.bytes }

// moment is a time, with the processor time that the node had used by then.
type moment struct {
	time.Time
	user, system time.Duration
}

func thisMoment() moment {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return moment{time.Now(), time.Duration(usage.Utime.Nano()), time.Duration(usage.Stime.Nano())}
}

func (h *hotKeys) add(r *shard.Request) {
	if r.Command.Name == "exec" {
		return // Its commands have been added.
	}
	spent := cost{r.Took, int64(r.ReplyBytes + r.Bytes())}
	var keys [][]byte
	for name, flags := range r.Command.KeysIn(r.Args) {
		if flags&engine.NotKey == 0 {
			keys = append(keys, name)
		}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.ended.IsZero() {
		return
	}
	if h.all.add(spent); h.slots != nil && (keys == nil || !h.slots.Has(hashslot.Of(keys[0]))) {
		return
	}
	if h.selected.add(spent); rand.Int64N(h.ratio) != 0 {
		return
	}
	h.sampled.add(spent)
	for _, name := range keys {
		if h.cpu {
			h.byTime.Add(name, int64(spent.took)/int64(len(keys)))
		}
		if h.net {
			h.byBytes.Add(name, spent.bytes/int64(len(keys)))
		}
	}
}

// stopHotKeys reports whether h was going on. h may be nil.
func (s *Server) stopHotKeys(h *hotKeys) bool {
	if h == nil || !s.hotKeys.CompareAndSwap(h, nil) {
		return false
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.ended = thisMoment()
	return true
}

func (r *report) hotKeySearch() {
	if h := r.lastHotKeys.Load(); h != nil {
		r.flag("hotkeys-tracking-active", r.hotKeys.Load() == h)
	}
}
