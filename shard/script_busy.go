package shard

import (
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/lua"
	"github.com/shoal/shoal/internal/stopwatch"
)

const errKilled engine.Error = "ERR Script killed by user with SCRIPT KILL..."

// ErrAbandoned says that a script was stopped halfway through its writes. None
// of them is logged, and the keyspace is neither served nor saved again.
var ErrAbandoned = errors.New("ERR the node is shutting down, and has dropped a script's unfinished writes")

// Busy is a script that has run too long for clients to go on waiting.
type Busy struct {
	Name       string
	IsFunction bool
	// Args is the request that started it.
	Args  [][]byte
	Began time.Time

	state atomic.Int32
}

// The states of a Busy.
const (
	killable = iota
	unkillable
	killed
	abandoned
)

// Refusal is the reply to most commands meanwhile.
func (b *Busy) Refusal() error {
	if b.IsFunction {
		return engine.Error("BUSY Redis is busy running a script. You can only call FUNCTION KILL or SHUTDOWN NOSAVE.")
	}
	return engine.Error("BUSY Redis is busy running a script. You can only call SCRIPT KILL or SHUTDOWN NOSAVE.")
}

// Kill stops the script soon, unless it has written.
func (b *Busy) Kill() bool {
	return b.state.CompareAndSwap(killable, killed) || b.state.Load() == killed
}

// Abandon stops the script even so. It is for a node that is shutting down.
func (b *Busy) Abandon() { b.state.Store(abandoned) }

// Busy returns the script that has run too long, or nil. If told to wait, it
// first waits until a running script has either ended or become busy.
func (k *Keyspace) Busy(wait bool) *Busy {
	if l := &k.lanes[0]; wait && k.scriptRunning.Load() {
		if l.Mutex.Lock(); l.outwait(false) == nil {
			l.Unlock()
		}
	}
	return k.busy.Load()
}

// WatchScript is for a script to call often. It reports whether the script has
// just become busy, and returns the error that must end it, if any.
func (s *Session) WatchScript(threshold time.Duration) (becameBusy bool, err error) {
	run, k := &s.script, s.keyspace
	if run.wrote && k.unreportedBytes() > k.scripts.MemoryBytes.Load() {
		return false, lua.ErrMemory // Once it has written, maxmemory no longer stops it.
	}
	if run.busy != nil {
		if run.busy.state.Load() >= killed {
			return false, errKilled
		}
		return false, nil
	}
	took := stopwatch.Since(run.began)
	if threshold == 0 || took < threshold {
		return false, nil
	}
	run.busy = &Busy{Name: run.program.Name, IsFunction: run.program.Library != nil, Began: time.Now().Add(-took)}
	for _, arg := range run.args {
		run.busy.Args = append(run.busy.Args, slices.Clone(arg))
	}
	if run.wrote {
		run.busy.state.Store(unkillable)
	}
	k.busy.Store(run.busy)
	k.lend(&loan{refusal: run.busy.Refusal()})
	return true, nil
}

// unreportedBytes is about how much the data has grown under the holder of all lanes.
func (k *Keyspace) unreportedBytes() (grown int64) {
	for i := range k.lanes {
		grown += k.stores[i].UsedBytes() - k.lanes[i].reportedBytes
	}
	return grown
}

func (s *Session) endBusy() error {
	k := s.keyspace
	k.lend(nil)
	k.busy.Store(nil)
	if s.script.busy.state.Load() != abandoned || !s.script.wrote {
		return nil
	}
	if s.call.Logging = false; !s.call.Effects.Empty() {
		s.call.Effects.Take()
	}
	s.call.Events = engine.Events{}
	k.replaceGate(func(g *gate) { g.torn = true })
	return ErrAbandoned
}
