package shard

import (
	"cmp"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/hashslot"
	"github.com/shoal/shoal/internal/resp"
)

// Trim deletes a primary's keys in some slots, a few at a time and with no
// events, and waits for that to commit. It stops at a slot that may, which runs
// under the slot's lane, refuses.
func (k *Keyspace) Trim(slots *hashslot.Set, may func(slot int) error) error {
	const stepKeys, stepsPerCommit = 256, 64
	s, steps := k.newQuietSession(), 0
	drop := Request{Command: k.commands.Named(dropKeys)}
	var names []byte
	for slot := range slots.All() {
		for cursor, more := uint32(0), true; more; {
			lane := laneSet(1) << k.laneOf(slot)
			s.lock(lane)
			names, drop.Args = names[:0], append(drop.Args[:0], []byte(dropKeys))
			cursor, _ = s.call.WalkSlot(slot, cursor, stepKeys, func(key *engine.Stored) {
				names = append(names, key.Name...)
				drop.Args = append(drop.Args, names[len(names)-len(key.Name):])
			})
			more = cursor != 0
			err := may(slot)
			if err == nil && s.gate.Follower {
				err = ErrReadOnly
			}
			if err == nil && len(drop.Args) > 1 {
				steps++
				err = s.writeUnasked(&drop)
			}
			if s.unlock(lane); err == nil && steps == stepsPerCommit {
				steps, err = 0, s.Settle()
			}
			if err != nil {
				return err
			}
			s.yieldIfDue()
		}
	}
	return s.Settle()
}

// newQuietSession is for moving keys as they are: none counts as expired or used, and none gives an event.
func (k *Keyspace) newQuietSession() *Session {
	s := k.NewSession(new(resp.Writer))
	s.quiet, s.call.NoTouch = true, true
	return s
}

// writeUnasked runs a write of the node's own under its lanes, unless the node takes none.
func (s *Session) writeUnasked(r *Request) error {
	if err := cmp.Or(s.gate.Unavailable, s.gate.writeErr); err != nil {
		return err
	}
	s.call.Reply.Buf = s.call.Reply.Buf[:0]
	return s.runHeld(r)
}
