package engine

import (
	"github.com/shoal/shoal/internal/arena"
	"github.com/shoal/shoal/internal/hashslot"
	"github.com/shoal/shoal/internal/table"
)

// Movable is a Definition whose values refer to blocks that can be moved.
type Movable interface {
	// Compact offers the value's blocks to arena.Move, from a cursor on, until the
	// arena's step is over. It reports whether it reached the end.
	Compact(v Value, at arena.Cursor) bool
}

// compaction is a walk that offers every block of a store to an evacuation.
// Blocks keep their bytes and keys their cells, so nobody can tell.
type compaction struct {
	at walk
	// unfinished names the values in at.db that did not fit in their step.
	// within is the place in the last of them.
	unfinished nameList
	within     [8]uint64
}

// Compact does about that much work toward closing sparse pages: see
// arena.BeginStep. It starts a walk only to free at least worthBytes, and
// reports whether it found any work. No Key of the store may be in use.
func (s *Store) Compact(worthBytes int64, work int) bool {
	a, c := s.arena, &s.compaction
	if a.BeginStep(work); !a.Evacuating() {
		*c = compaction{}
		return a.BeginEvacuation(worthBytes)
	}
	for !a.StepOver() {
		switch db := s.dbs[c.at.db]; {
		case len(c.unfinished.ends) > 0:
			s.resumeValue(db)
		case db != nil && c.at.slot < s.slotCount():
			s.compactSegment(db)
		case c.at.db+1 < len(s.dbs):
			c.at = walk{db: c.at.db + 1}
		default:
			a.EndEvacuation()
			return true
		}
	}
	return true
}

func (s *Store) compactSegment(db *database) {
	a, c := s.arena, &s.compaction
	c.at.cursor = s.tableAt(db.slots, c.at.slot).Evacuate(a, c.at.cursor, func(cell table.Cell) {
		cell.Move(a)
		if t, _ := arena.At[header](a, cell.Ref()).kind(); t == String {
			return
		}
		// There is one cursor, so a value that is cut short here starts over.
		if r := readRecord(a, cell.Ref()); a.StepOver() || !c.walkValue(r.value(a)) {
			clear(c.within[:])
			c.unfinished.add(r.name(a))
		}
	})
	if c.at.cursor == 0 {
		c.at.slot++
	}
}

// resumeValue goes on with whatever now has the last unfinished name.
func (s *Store) resumeValue(db *database) {
	a, c := s.arena, &s.compaction
	name := c.unfinished.last()
	if a.Spend(1); db != nil {
		if cell := s.tableOf(db.slots, hashslot.Of(name)).Find(a, table.Hash(name), name, recordName); cell.Found() {
			if r := readRecord(a, cell.Ref()); !c.walkValue(r.value(a)) {
				return
			}
		}
	}
	clear(c.within[:])
	c.unfinished.dropLast()
}

func (c *compaction) walkValue(v Value) (done bool) {
	movable, ok := v.Type.Definition().(Movable)
	return !ok || movable.Compact(v, c.within[:])
}

func (l *nameList) last() []byte {
	if n := len(l.ends); n > 1 {
		return l.bytes[l.ends[n-2]:]
	}
	return l.bytes
}

func (l *nameList) dropLast() {
	l.bytes, l.ends = l.bytes[:len(l.bytes)-len(l.last())], l.ends[:len(l.ends)-1]
}
