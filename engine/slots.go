package engine

import (
	"github.com/shoal/shoal/internal/arena"
	"github.com/shoal/shoal/internal/hashslot"
	"github.com/shoal/shoal/internal/table"
)

// Hide leaves the keys of some slots out of listings, counts, expiry and
// eviction, because they are another node's. The store is that of the given lane.
func (s *Store) Hide(lane int, slots *hashslot.Set) {
	s.hidden = nil
	for index := range s.slotCount() {
		if !slots.Has(index<<s.laneShift | lane) {
			continue
		}
		if s.hidden == nil {
			s.hidden = make([]bool, s.slotCount())
		}
		s.hidden[index] = true
	}
}

// hides takes a table's index among the lane's slots.
func (s *Store) hides(index int) bool { return s.hidden != nil && s.hidden[index] }

// shownKeys counts a database's keys that are not hidden.
func (s *Store) shownKeys(db *database) int {
	if db == nil {
		return 0
	}
	keys := db.keys
	for index, hidden := range s.hidden {
		if hidden {
			keys -= s.tableAt(db.slots, index).Len()
		}
	}
	return keys
}

// Flushes counts the times that a database was emptied.
func (s *Store) Flushes() int { return s.flushes }

// Stored is a key as it lies in its record, valid until anything is changed.
type Stored struct {
	Name []byte
	Value
	Deadline int64
	ref      arena.Ref
}

// MemoryUsage is that of Key.
func (k *Stored) MemoryUsage(samples int) int { return memoryUsage(k.ref, k.Value, samples) }

// Perishes reports whether parts of the value have deadlines.
func (k *Stored) Perishes() bool { return k.perishes() }

// Stored looks a key up, and leaves no trace. It returns nil if there is none.
func (c *Call) Stored(name []byte) *Stored {
	k := c.find(c.DB, name)
	defer k.Close()
	if !k.Exists() {
		return nil
	}
	return &Stored{name, k.Value, k.deadline, k.record.ref}
}

// WalkSlot visits about limit of a slot's keys, hidden and expired ones too. It
// returns the cursor to go on from, or 0 at the end, and the slot's size. The keys
// whose Position is below that cursor have been passed. visit must change nothing.
func (c *Call) WalkSlot(slot int, cursor uint32, limit int, visit func(*Stored)) (next uint32, keys int) {
	s := c.Stores[slot&(len(c.Stores)-1)]
	db := s.dbs[c.DB]
	if db == nil {
		return 0, 0
	}
	t := s.tableOf(db.slots, slot)
	var key Stored
	var room [256]arena.Ref
	refs := room[:0]
	read := func(cell table.Cell) {
		// The table has asked for the start of the record, and most have a second line.
		s.arena.Prefetch(cell.Ref(), lineBytes-4)
		refs = append(refs, cell.Ref())
	}
	// A sweep hashes nothing, but its cursor is only good while the table stands still.
	for whole := cursor == 0 && t.Len() <= limit; t.Len() > 0; {
		if whole {
			cursor = t.Sweep(s.arena, cursor, false, read)
		} else {
			cursor = t.Scan(s.arena, cursor, recordName, read)
		}
		for _, ref := range refs {
			r := readRecord(s.arena, ref)
			key = Stored{r.name(s.arena), r.shownValue(s.arena), r.deadline(s.arena), ref}
			visit(&key)
		}
		if limit, refs = limit-len(refs), refs[:0]; cursor == 0 || !whole && limit <= 0 {
			return cursor, t.Len()
		}
	}
	return 0, 0
}

// Position returns a name's place in the order of WalkSlot.
func Position(name []byte) uint32 { return table.Position(name) }
