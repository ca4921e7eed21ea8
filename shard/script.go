package shard

import (
	"slices"
	"time"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/hashslot"
	"github.com/shoal/shoal/internal/stopwatch"
	"github.com/shoal/shoal/shard/script"
)

// scriptRun is the script that a session is running. It holds all lanes, since
// real scripts touch keys that they do not declare.
type scriptRun struct {
	program    *script.Program
	args, keys [][]byte
	began      time.Duration
	// These are the caller's, which the script's SELECT and READONLY do not change.
	db           int
	readsReplica bool
	// slot is that of the keys so far.
	slot                       int
	readOnly, overLimit, wrote bool
	// busy is set once it has run too long.
	busy *Busy
}

// Scripts returns the node's scripts and functions.
func (k *Keyspace) Scripts() *script.Engine { return &k.scripts }

// RunsScript reports whether a command is EVAL, FCALL or one of their kin.
func RunsScript(command *engine.Command) bool {
	return command.Categories&engine.InScripting != 0 && command.Keys != nil
}

// WarmScripts prefetches the first key of each script among up to BatchSize requests.
func (s *Session) WarmScripts(requests []Request, ahead *Lookahead) {
	located := ahead.several[:0]
	for i := range requests {
		if r := &requests[i]; RunsScript(r.Command) && len(r.Args) > 3 && string(r.Args[2]) != "0" {
			located = located[:len(located)+1]
			p := &located[len(located)-1]
			p.Locate(r.Args[3])
			p.Member = nil
		}
	}
	if len(located) > 1 {
		engine.Warm(s.call.Stores, s.call.DB, located)
	}
}

// BeginScript takes all lanes for a request with some keys, unless it returns a
// refusal. EndScript must follow. Inside Transact, the request must be marked
// engine.AnyKey.
func (s *Session) BeginScript(args, keys [][]byte) error {
	k, p := s.keyspace, plan{slot: noSlot}
	for i := 0; k.clustered && i < len(keys); i++ {
		p.add(k, hashslot.Of(keys[i]))
	}
	if p.lanes = k.allLanes(); !s.call.Transacting {
		if err := s.enterScript(p); err != nil {
			return err
		}
	}
	s.script = scriptRun{args: args, keys: keys, began: s.lap, db: s.call.DB, readsReplica: s.ReadOnly, slot: p.slot}
	s.call.Scripted = true
	k.scriptRunning.Store(true)
	return nil
}

// AdmitScript decides whether a program may start, given its command's flags.
func (s *Session) AdmitScript(p *script.Program, command engine.Flags) error {
	run, flags := &s.script, p.Flags.Applied(command)
	run.program, run.readOnly = p, flags&engine.MayReplicate == 0
	run.overLimit = s.full && p.Flags&script.AllowOOM == 0
	err := s.admit(flags, run.slot)
	if needs := (plan{lanes: s.keyspace.allLanes(), flags: flags &^ engine.Write, slot: run.slot, anyKey: true}); err == nil && !s.call.Transacting && s.unsettled(needs) {
		err = s.admitKeys(needs, run.keys)
	}
	switch {
	case err != nil:
		return err
	case run.slot == noSlot && s.gate.stills() && !s.call.Transacting:
		return errStilled // It may use any slot.
	case flags&engine.DenyOOM != 0 && run.overLimit:
		return ErrOOM
	case p.Flags&script.NoCluster != 0 && s.call.Clustered:
		return engine.Error("ERR Can not run script on cluster, 'no-cluster' flag is set.")
	case flags&engine.Write != 0 && run.readOnly:
		return engine.Error("ERR Can not execute a script with write flag using *_ro command.")
	case s.call.Clustered && s.keyspace.scripts.Unlogged(p):
		s.logScript(p)
	}
	return nil
}

// EndScript logs the script's effects as one entry, or leaves them to its
// transaction. After ErrAbandoned, no reply of the session's may be sent.
func (s *Session) EndScript() (err error) {
	k := s.keyspace
	if s.script.busy != nil {
		err = s.endBusy()
	}
	k.scriptRunning.Store(false)
	s.call.DB, s.ReadOnly, s.call.Scripted, s.script = s.script.db, s.script.readsReplica, false, scriptRun{}
	if !s.call.Transacting {
		s.leaveScript()
	}
	return err
}

// AdmitFromScript returns the refusal of a script's command, if any.
func (s *Session) AdmitFromScript(r *Request) error {
	run, flags := &s.script, r.Command.Flags
	write := flags&engine.Write != 0
	switch {
	case run.readOnly && flags&(engine.Write|engine.MayReplicate) != 0:
		return engine.Error("ERR Write commands are not allowed from read-only scripts.")
	case write && s.gate.writeErr != nil:
		return s.gate.writeErr
	case flags&engine.DenyOOM == 0:
	case run.overLimit && !run.wrote: // Stopping later would leave half of its work done.
		return ErrOOM
	case slices.ContainsFunc(s.call.Stores, isNearlyFull):
		return errLaneFull
	}
	if s.call.Clustered {
		if err := s.routeFromScript(r); err != nil {
			return err
		}
	}
	if write && !run.wrote {
		if run.busy != nil && !run.busy.state.CompareAndSwap(killable, unkillable) {
			return errKilled
		}
		run.wrote = true
	}
	return nil
}

func isNearlyFull(store *engine.Store) bool { return store.Arena().NearlyFull() }

func (s *Session) routeFromScript(r *Request) error {
	run, p := &s.script, plan{slot: noSlot}
	for name := range r.Command.KeysIn(r.Args) {
		p.add(s.keyspace, hashslot.Of(name))
	}
	switch {
	case s.gate.stills() && (flushes(r.Command) || p.slot != noSlot && s.gate.still.Has(p.slot)):
		return engine.Error("TRYAGAIN The script reached outside its slot, into one that is changing hands")
	case p.slot == noSlot:
	case p.crossSlot:
		return engine.Errorf("ERR Command '%s' in script attempted to access keys that don't hash to the same slot", r.Command.Name)
	case Redirects(s.admit(r.Command.Flags, p.slot)), !s.mayReach(r, p.slot):
		return engine.Error("ERR Script attempted to access a non local key in a cluster node")
	case run.slot == noSlot:
		run.slot = p.slot
	case p.slot != run.slot && run.program.Flags&script.AllowCrossSlot == 0:
		return engine.Error("ERR Script attempted to access keys that do not hash to the same slot")
	}
	return nil
}

// RunFromScript runs an admitted command that has a Run. It does not block.
func (s *Session) RunFromScript(r *Request) {
	s.lap = stopwatch.Now()
	_ = s.runHeld(r) // The error is in r.
}

// Aside lets a script call what reads the keyspace's statistics, and so would
// wait for the script's own lanes.
func (s *Session) Aside(during func()) {
	k, idle := s.keyspace, &loan{idle: true}
	var resumed *loan
	if busy := s.script.busy; busy != nil {
		idle.refusal, resumed = busy.Refusal(), &loan{refusal: busy.Refusal()}
	}
	k.lend(idle)
	defer k.lend(resumed)
	during()
}
