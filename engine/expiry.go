package engine

import (
	"math"

	"github.com/shoal/shoal/internal/notify"
	"github.com/shoal/shoal/internal/table"
)

// Expired keys are found without an index of their own. A slot knows roughly
// its earliest deadline, and its table marks the cells of the keys that have
// one, on themselves or on a part, so a sweep reads only those keys of only the
// slots that are due.

const dueShift = 10

// dueTime is a deadline in units of about a second, rounded down, and never 0.
func dueTime(deadline int64) uint32 { return uint32(min(max(deadline>>dueShift, 1), math.MaxUint32)) }

func (t *slotTable) noteDeadline(deadline int64) {
	if due := dueTime(deadline); t.due == 0 || due < t.due {
		t.due = due
	}
}

func (db *database) countDeadline(deadline int64, sign int) {
	if deadline != 0 {
		db.volatile += sign
		db.dueSum += int64(sign) * int64(dueTime(deadline))
	}
}

// indexDeadline follows a change of the deadline, or of whether parts have any.
func (k *Key) indexDeadline(deadline int64, perished bool) {
	if perished {
		k.db.perishing--
	}
	if k.perishes() {
		k.db.perishing++
	}
	k.db.countDeadline(k.deadline, -1)
	k.db.countDeadline(deadline, 1)
	k.currentCell().Mark(deadline != 0 || k.perishes())
	if k.deadline = deadline; deadline != 0 {
		k.table.noteDeadline(deadline)
	}
}

// Expired is false at the deadline itself: a key lives through it.
func (c *Call) Expired(deadline int64) bool {
	return deadline != 0 && deadline < c.Now() && c.Expiry != Ignore
}

// Passed reports whether giving a key that deadline should delete it instead.
func (c *Call) Passed(deadline int64) bool { return deadline <= c.Now() && c.Expiry != Ignore }

// ExpireAt gives the key a deadline, or deletes it if that has passed, and
// logs whichever it did. It does nothing to a key that does not exist.
func (k *Key) ExpireAt(deadline int64) {
	switch c := k.call; {
	case !k.Exists():
	case c.Passed(deadline):
		k.Delete()
		k.store.Stats.Expired++
		k.NotifyIfGone()
		c.Effect("DEL", k.name)
	default:
		k.SetDeadline(max(deadline, 1))
		k.Notify(GenericEvent, "expire")
		c.Effect("PEXPIREAT", k.name, c.Digits(deadline))
	}
}

// Persist removes the key's deadline, and reports whether it had one.
func (k *Key) Persist() bool {
	had := k.deadline != 0
	if had {
		k.SetDeadline(0)
		k.Notify(GenericEvent, "persist")
	}
	return had
}

func (k *Key) expire() {
	c := k.call
	if c.Expiry == Hide {
		k.forget()
		return
	}
	k.drop(c, notify.Expired, "expired")
	k.store.Stats.Expired++
}

// drop deletes a key that no command asked to, and logs that.
func (k *Key) drop(by *Call, class notify.Flags, event string) {
	k.preserve()
	k.notify(by)
	k.freeValue()
	k.remove()
	k.Notify(class, event)
	if c := k.call; c.Logging {
		c.Effects.Add(k.dbIndex, "DEL", k.name)
	}
}

// nameList gathers copies of names, since deleting a key frees its own.
type nameList struct {
	bytes []byte
	ends  []int
}

func (l *nameList) add(name []byte) {
	l.bytes = append(l.bytes, name...)
	l.ends = append(l.ends, len(l.bytes))
}

func (l *nameList) at(i int) []byte {
	if i == 0 {
		return l.bytes[:l.ends[0]]
	}
	return l.bytes[l.ends[i-1]:l.ends[i]]
}

// drain yields the names, and empties the list.
func (l *nameList) drain(yield func([]byte) bool) {
	for i, start := 0, 0; i < len(l.ends) && yield(l.bytes[start:l.ends[i]]); i++ {
		start = l.ends[i]
	}
	l.bytes, l.ends = l.bytes[:0], l.ends[:0]
}

// reap looks each name up, which deletes it if it has expired.
func (l *nameList) reap(c *Call, db int) {
	for name := range l.drain {
		c.Exists(db, name)
	}
}

// Sweep goes on looking for expired keys and parts in one store, and deletes
// them. It stops after checking about limit of them, or at the end of a pass.
func (c *Call) Sweep(s *Store, limit int) (checked, expired int, passEnded bool) {
	c.CloseAll()
	for ; s.expiryDB < len(s.dbs); s.expiryDB++ {
		db := s.dbs[s.expiryDB]
		if db == nil {
			continue
		}
		for at := &db.sweep; at.slot < s.slotCount() && db.volatile+db.perishing > 0; {
			t := s.tableAt(db.slots, at.slot)
			if s.hides(at.slot) {
				if at.cursor != 0 {
					t.due = 1 // Its pass was cut short.
				}
				at.slot, at.cursor = at.slot+1, 0
				continue
			}
			if at.cursor == 0 && (t.due == 0 || t.due > dueTime(c.Now())) {
				at.slot++
				continue
			}
			if checked >= limit {
				return checked, expired, false
			}
			if at.cursor == 0 {
				t.due = 0 // The survivors set it again.
			}
			next, seen, deleted := c.sweepSegment(s, t, at.cursor, limit)
			if checked, expired = checked+1+seen, expired+deleted; next < 0 {
				return checked, expired, false
			}
			if at.cursor = uint32(next); at.cursor == 0 {
				at.slot++
			}
		}
		db.sweep = walk{}
	}
	s.expiryDB = 0
	return checked, expired, true
}

// sweepSegment returns the next cursor, or -1 if the segment may have more than
// limit expired parts.
func (c *Call) sweepSegment(s *Store, t *slotTable, cursor uint32, limit int) (next int64, checked, expired int) {
	var whole, partly nameList
	cursor = t.Sweep(s.arena, cursor, true, func(cell table.Cell) {
		r := readRecord(s.arena, cell.Ref())
		checked++
		if deadline := r.deadline(s.arena); c.Expired(deadline) {
			whole.add(r.name(s.arena))
			return
		} else if deadline != 0 {
			t.noteDeadline(deadline)
		}
		if v := r.value(s.arena); !v.perishes() {
			return
		} else if due := v.due(); c.Expired(due) {
			partly.add(r.name(s.arena))
		} else {
			t.noteDeadline(due)
		}
	})
	expired = len(whole.ends)
	s.Stats.Swept += int64(expired)
	whole.reap(c, s.expiryDB)
	parts := partly.reapParts(c, s.expiryDB, limit)
	if next = int64(cursor); parts >= limit {
		next = -1
	}
	return next, checked + parts, expired + parts
}
