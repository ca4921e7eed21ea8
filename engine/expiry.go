package engine

import (
	"math"

	"github.com/shoal/shoal/internal/notify"
	"github.com/shoal/shoal/internal/table"
)

// Expired keys are found without an index of their own. A slot knows roughly
// its earliest deadline, and its table marks the cells of the keys that have
// one, so a sweep reads only those keys of only the slots that are due.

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

func (k *Key) indexDeadline(deadline int64) {
	k.db.countDeadline(k.deadline, -1)
	k.db.countDeadline(deadline, 1)
	k.currentCell().Mark(deadline != 0)
	if k.deadline = deadline; deadline != 0 {
		k.table.noteDeadline(deadline)
	}
}

// expired is false at the deadline itself: a key lives through it.
func (c *Call) expired(deadline int64) bool {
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
	k.preserve()
	k.notify()
	k.freeValue()
	k.remove()
	k.store.Stats.Expired++
	k.Notify(notify.Expired, "expired")
	if c.Logging {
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

// reap looks each name up, which deletes it if it has expired.
func (l *nameList) reap(c *Call, db int) {
	start := 0
	for _, end := range l.ends {
		c.Exists(db, l.bytes[start:end])
		start = end
	}
	l.bytes, l.ends = l.bytes[:0], l.ends[:0]
}

// Sweep goes on looking for expired keys in one store, and deletes them. It
// stops after checking about limit keys, or at the end of a pass.
func (c *Call) Sweep(s *Store, limit int) (checked, expired int, passEnded bool) {
	var names nameList
	c.CloseAll()
	for ; s.expiryDB < len(s.dbs); s.expiryDB++ {
		db := s.dbs[s.expiryDB]
		if db == nil {
			continue
		}
		for at := &db.sweep; at.slot < s.slotCount() && db.volatile > 0; {
			t := s.tableAt(db.slots, at.slot)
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
			checked++
			at.cursor = t.Sweep(s.arena, at.cursor, true, func(cell table.Cell) {
				r := readRecord(s.arena, cell.Ref())
				checked++
				if deadline := r.deadline(s.arena); c.expired(deadline) {
					names.add(r.name(s.arena))
				} else {
					t.noteDeadline(deadline)
				}
			})
			expired += len(names.ends)
			names.reap(c, s.expiryDB)
			if at.cursor == 0 {
				at.slot++
			}
		}
		db.sweep = walk{}
	}
	s.expiryDB = 0
	return checked, expired, true
}
