package engine

import (
	"iter"
	"math/rand/v2"

	"github.com/shoal/shoal/internal/hashslot"
	"github.com/shoal/shoal/internal/table"
)

// slotOf returns a slot's table in the current database, or nil if it is empty or hidden.
func (c *Call) slotOf(slot int) (*Store, *slotTable) {
	s := c.Stores[slot&(len(c.Stores)-1)]
	if db := s.dbs[c.DB]; db != nil && !s.hides(slot>>s.laneShift) {
		if t := s.tableOf(db.slots, slot); t.Len() > 0 {
			return s, t
		}
	}
	return s, nil
}

// KeyCount returns the size of the current database. Like Redis's, it includes
// the expired keys that are yet to be deleted.
func (c *Call) KeyCount() (keys int) {
	for _, s := range c.Stores {
		keys += s.shownKeys(s.dbs[c.DB])
	}
	return keys
}

// SlotKeyCount is KeyCount for one slot.
func (c *Call) SlotKeyCount(slot int) int {
	if _, t := c.slotOf(slot); t != nil {
		return t.Len()
	}
	return 0
}

// SlotKeys yields a slot's live keys. The loop must not change anything.
func (c *Call) SlotKeys(slot int) iter.Seq2[[]byte, Value] {
	return func(yield func([]byte, Value) bool) {
		s, t := c.slotOf(slot)
		if t == nil {
			return
		}
		for cell := range t.All(s.arena) {
			r := readRecord(s.arena, cell.Ref())
			if !c.Expired(r.deadline(s.arena)) && !yield(r.name(s.arena), r.shownValue(s.arena)) {
				return
			}
		}
	}
}

// Scan visits the live keys among about count from cursor on, and returns the
// next cursor: a slot above a position in its table. A scan that starts and
// ends with 0 visits each key that stays throughout exactly once.
func (c *Call) Scan(cursor uint64, count int, visit func(name []byte, t Type)) uint64 {
	var expired nameList
	defer expired.reap(c, c.DB)
	for slot, position := int(cursor>>32), uint32(cursor); slot < hashslot.Count; {
		s, t := c.slotOf(slot)
		if t == nil {
			slot, position = slot+1, 0
			continue
		}
		if count <= 0 {
			return uint64(slot)<<32 | uint64(position)
		}
		position = t.Scan(s.arena, position, recordName, func(cell table.Cell) {
			count--
			if r := readRecord(s.arena, cell.Ref()); c.Expired(r.deadline(s.arena)) {
				expired.add(r.name(s.arena))
			} else {
				kind, _ := r.header.kind()
				visit(r.name(s.arena), kind)
			}
		})
		if position == 0 {
			slot++
		}
	}
	return 0
}

// RandomKey returns a live key's name, valid until a key changes, each with equal chance.
func (c *Call) RandomKey() ([]byte, bool) {
	// Keys that are only hidden stay in the draw, so it needs an end.
	for tries := 0; c.KeyCount() > 0 && (c.Expiry != Hide || tries < 100); tries++ {
		s, t := c.slotHolding(c.Random.IntN(c.KeyCount()))
		cell := t.Random(s.arena, c.Random)
		name := recordName(s.arena, cell.Ref())
		if !cell.Marked() {
			return name, true
		}
		// The lookup may delete it.
		if name = append([]byte{}, name...); c.Exists(c.DB, name) {
			return name, true
		}
	}
	return nil, false
}

// drawTable picks a table with a chance in proportion to its keys, or gives up where a few hold most of them.
func (s *Store) drawTable(db *database, random *rand.Rand) *slotTable {
	const tries, slack = 16, 16
	if db.largest == 0 || s.reshapes-db.measuredAt > uint64(db.largest+slack) {
		db.largest, db.measuredAt = 1, s.reshapes
		for index := range s.slotCount() {
			db.largest = max(db.largest, s.tableAt(db.slots, index).Len())
		}
	}
	bound := db.largest + int(s.reshapes-db.measuredAt)
	for range tries {
		index := random.IntN(s.slotCount())
		if t := s.tableAt(db.slots, index); random.IntN(bound) < t.Len() && !s.hides(index) {
			return t
		}
	}
	return nil
}

// slotHolding returns a table of the lane with the current database's nth key. If n is random, every key has an equal chance of being in it.
func (c *Call) slotHolding(n int) (*Store, *slotTable) {
	for _, s := range c.Stores {
		db := s.dbs[c.DB]
		if keys := s.shownKeys(db); n >= keys {
			n -= keys
			continue
		}
		if t := s.drawTable(db, c.Random); t != nil {
			return s, t
		}
		for index := range s.slotCount() {
			if s.hides(index) {
				continue
			}
			t := s.tableAt(db.slots, index)
			if n -= t.Len(); n < 0 {
				return s, t
			}
		}
	}
	panic("engine: the key counts disagree with the tables")
}
