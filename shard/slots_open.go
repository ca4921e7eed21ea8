package shard

import (
	"errors"
	"slices"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/hashslot"
	"github.com/shoal/shoal/internal/resp"
)

// Stage is a node's part in moving a slot's keys.
type Stage uint8

const (
	// Migrating serves the keys that are still here, and so never gains one.
	Migrating Stage = iota + 1
	// Importing serves clients that the source has sent.
	Importing
	// Gathering and Yielding are the owner's and the other side's stages when a
	// move was called off halfway. They serve only MIGRATE towards the owner.
	Gathering
	Yielding
)

// ErrAsk refuses a command whose keys have left Session.Slot's source.
const ErrAsk engine.Error = "ASK"

const (
	errHalted  engine.Error = "TRYAGAIN The slot's move was called off halfway. Finish it, or run redis-cli --cluster fix"
	errInDoubt engine.Error = "TRYAGAIN The slot is being moved, and its target has yet to answer"
)

// Redirects reports whether a refusal concerns where a command's keys are.
func Redirects(refusal error) bool {
	return slices.Contains([]error{ErrElsewhere, ErrAsk, engine.ErrSplitKeys, errHalted, errInDoubt}, refusal)
}

// reviewDoubts follows a change of the open slots, under all lanes.
func (k *Keyspace) reviewDoubts(old *routes, open map[int]Stage) {
	for slot := range old.open {
		if open[slot] != Migrating {
			delete(k.lanes[k.laneOf(slot)].doubts, slot)
		}
	}
	for slot, stage := range open {
		// An earlier primary may have been in the middle of a MIGRATE.
		if stage == Migrating && !old.slots.Has(slot) && old.open[slot] != Migrating {
			k.lanes[k.laneOf(slot)].doubt(slot)
		}
	}
}

// admitOpen routes commands whose slot is not simply the node's own.
func (s *Session) admitOpen(flags engine.Flags, slot int) error {
	s.Slot = slot
	switch stage := s.gate.open[slot]; {
	case s.gate.stills() && s.gate.still.Has(slot):
		return errStilled
	case stage == 0, s.gate.Follower && (flags&engine.Write != 0 || !s.ReadOnly || stage != Migrating):
		return ErrElsewhere
	case flags&engine.Migrates != 0, stage == Migrating:
		return nil
	case stage == Gathering && flags&engine.Asking == 0:
		return errHalted
	case stage == Yielding, !s.Asking && flags&engine.Asking == 0:
		return ErrElsewhere
	}
	return nil
}

// admitKeys follows admit for a plan that is unsettled.
func (s *Session) admitKeys(p plan, names [][]byte) error {
	if err := s.awaitHolds(p, names); err != nil || !s.call.Clustered {
		return err
	}
	stage := s.gate.open[p.slot]
	if stage == Migrating && p.writes() && !s.gate.Follower && s.keyspace.lanes[s.keyspace.laneOf(p.slot)].doubts[p.slot] != 0 {
		return errInDoubt
	}
	if stage != Migrating && stage != Importing || p.flags&engine.Migrates != 0 {
		return nil
	}
	missing, several := 0, false
	for _, name := range names {
		if several = several || string(name) != string(names[0]); !s.has(name) {
			missing++
		}
	}
	switch {
	case missing == 0, stage == Importing && !several:
		return nil
	case missing < len(names) || stage == Importing:
		return engine.ErrSplitKeys
	}
	// Until the deletion has committed, a new primary could bring the key back.
	if s.call.Logging {
		s.owe(s.keyspace.lanes[s.keyspace.laneOf(p.slot)].latest)
	}
	return ErrAsk
}

// has reports whether a key is alive. It deletes nothing, since a refusal logs nothing.
func (s *Session) has(name []byte) bool {
	c, mode := &s.call, s.call.Expiry
	c.CloseAll()
	c.Expiry, c.Located = engine.Hide, nil // It may point into a Lookahead that is now another session's.
	exists := c.Exists(c.DB, name)
	c.Expiry = mode
	return exists
}

func (p plan) writes() bool { return p.flags&(engine.Write|engine.MayReplicate) != 0 }

// keysOf lists the keys that requests declare.
func keysOf(requests ...Request) (names [][]byte) {
	for i := range requests {
		for name, flags := range requests[i].Command.KeysIn(requests[i].Args) {
			if flags&engine.NotKey == 0 {
				names = append(names, name)
			}
		}
	}
	return names
}

// unsettled reports whether a slot is open, or a MIGRATE holds keys in a plan's lanes.
func (s *Session) unsettled(p plan) bool {
	for l := range s.keyspace.in(p.lanes) {
		if l.held != nil {
			return true
		}
	}
	return s.gate.open != nil && s.gate.open[p.slot] != 0
}

// admitKey is admitKeys for a command with a sole key.
func (s *Session) admitKey(r *Request, slot int) error {
	p := plan{flags: r.Command.Flags, slot: noSlot}
	if p.add(s.keyspace, slot); !s.unsettled(p) {
		return nil
	}
	return s.admitKeys(p, r.Args[r.soleKey():][:1])
}

// readmit decides anew on a blocked command.
func (w *waiter) readmit() error {
	s := w.session
	err := s.admit(w.plan.flags, w.plan.slot)
	if err == nil && s.unsettled(w.plan) {
		err = s.admitKeys(w.plan, keysOf(*w.request))
	}
	return err
}

// displaces reports whether a refusal ends a blocked command's wait.
func displaces(refusal error) bool {
	return Redirects(refusal) || errors.Is(refusal, ErrReadOnly) || errors.Is(refusal, errHeld)
}

// mayReach reports whether a running script may use a command's keys. One that
// it did not declare may be on the other side of a move.
func (s *Session) mayReach(r *Request, slot int) bool {
	l := &s.keyspace.lanes[s.keyspace.laneOf(slot)]
	open, write := s.gate.open[slot] != 0, r.Command.Flags&engine.Write != 0
	if !open && l.held == nil {
		return true
	}
	for _, name := range keysOf(*r) {
		if slices.ContainsFunc(s.script.keys, func(declared []byte) bool { return string(declared) == string(name) }) {
			continue
		}
		if open && !s.has(name) || write && (l.held[string(name)] != nil || l.doubts[slot] != 0) {
			return false
		}
	}
	return true
}

// missesChanges reports whether a watched key could have been made on another node.
func (s *Session) missesChanges(key watchedKey) bool {
	g := s.gate
	return s.call.Clustered && (g.hidden.Has(key.slot) || !key.existed && !g.slots.Has(key.slot) && g.open[key.slot] != Importing)
}

// doubt notes that the slot's target may have copies of keys that are still here.
// Such a copy would come to life if its key were deleted, so the slot takes no
// writes until Resolve.
func (l *lane) doubt(slot int) {
	if l.doubts == nil {
		l.doubts = map[int]uint64{}
	}
	l.lastDoubt++
	l.doubts[slot] = l.lastDoubt
}

// Doubt returns a number for Resolve if the slot is in doubt, and otherwise 0.
// busy is set while a MIGRATE of its keys is still under way.
func (k *Keyspace) Doubt(slot int) (doubt uint64, busy bool) {
	l := &k.lanes[k.laneOf(slot)]
	l.Lock()
	defer l.Unlock()
	return l.doubts[slot], l.holdIn(slot) != nil
}

// Resolve ends a doubt, unless a newer one has arisen.
func (k *Keyspace) Resolve(slot int, doubt uint64) {
	l := &k.lanes[k.laneOf(slot)]
	l.Lock()
	defer l.Unlock()
	if l.doubts[slot] == doubt {
		delete(l.doubts, slot)
	}
}

// asPrimary runs a step under a slot's lane, and waits for what it wrote or saw to commit.
func (k *Keyspace) asPrimary(slot int, step func(*Session) error) error {
	s, lane := k.NewSession(new(resp.Writer)), laneSet(1)<<k.laneOf(slot)
	s.lock(lane)
	err := s.gate.Unavailable
	if s.gate.Follower {
		err = ErrReadOnly
	} else if err == nil {
		err = step(s)
	}
	if s.unlock(lane); err != nil {
		return err
	}
	return s.Settle()
}

// SlotKeys lists up to limit of a slot's keys on a primary. Those that it leaves
// out as deleted stay so after a takeover.
func (k *Keyspace) SlotKeys(slot, limit int) (names [][]byte, err error) {
	err = k.asPrimary(slot, func(s *Session) error {
		for name := range s.call.SlotKeys(slot) {
			if names = append(names, append([]byte{}, name...)); len(names) == limit {
				break
			}
		}
		return nil
	})
	return names, err
}

// Discard deletes keys of a slot that is being imported.
func (k *Keyspace) Discard(slot int, names [][]byte) error {
	return k.asPrimary(slot, func(s *Session) error {
		if s.gate.open[slot] != Importing {
			return ErrElsewhere
		}
		var present [][]byte
		for _, name := range names {
			if hashslot.Of(name) == slot && s.has(name) {
				present = append(present, name)
			}
		}
		return s.delete(present)
	})
}
