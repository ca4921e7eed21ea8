package table

import (
	"iter"
	"math/bits"
	"math/rand/v2"

	"github.com/shoal/shoal/internal/arena"
)

// All yields every cell. The loop must not insert or delete.
func (t *Table) All(a *arena.Arena) iter.Seq[Cell] {
	return func(yield func(Cell) bool) {
		for s := range t.segments(a) {
			for cell := range s.cells(a, false) {
				if !yield(cell) {
					return
				}
			}
		}
	}
}

// Scan visits about a bucket's worth of keys from cursor on, and returns the
// next cursor. A scan starts and ends with 0. Whatever changes between calls,
// it visits each key that stays throughout exactly once, because each call
// covers the next range of positions. visit must not insert or delete.
func (t *Table) Scan(a *arena.Arena, cursor uint32, keyOf KeyFunc, visit func(Cell)) uint32 {
	if t.count == 0 {
		return 0
	}
	s := *t.segmentAt(a, cursor)
	home := s.home(cursor)
	at := home
	for range s.buckets {
		b := s.bucket(a, at)
		for cells := b.occupied(); cells != 0; cells &= cells - 1 {
			a.Prefetch(b.refs[bits.TrailingZeros(cells)], 0)
		}
		for cells := b.occupied(); cells != 0; cells &= cells - 1 {
			cell := Cell{b, bits.TrailingZeros(cells)}
			if p := position(Hash(keyOf(a, cell.Ref()))); p >= cursor && s.home(p) == home {
				visit(cell)
			}
		}
		if b.passed == 0 {
			break
		}
		at = s.after(at)
	}
	width, buckets := uint64(1)<<(32-s.depth), uint64(s.buckets)
	return cursor&^uint32(width-1) + uint32((uint64(home+1)*width+buckets-1)/buckets)
}

// Position returns the cursor that Scan must pass to have visited a key.
func Position(key []byte) uint32 { return position(Hash(key)) }

// Sweep is a cheaper Scan that takes a whole segment at a time, or only its
// marked cells. It may visit a key again after the table has shrunk.
func (t *Table) Sweep(a *arena.Arena, cursor uint32, onlyMarked bool, visit func(Cell)) uint32 {
	if t.count == 0 {
		return 0
	}
	s := *t.segmentAt(a, cursor)
	for cell := range s.cells(a, onlyMarked) {
		visit(cell)
	}
	return s.end(cursor)
}

// Random returns a cell of a table that is not empty, each with equal chance:
// it draws places that a cell could have until one has.
func (t *Table) Random(a *arena.Arena, random *rand.Rand) Cell {
	for {
		draw := random.Uint64()
		s, buckets := t.root, uint32(t.root.buckets)
		if t.hasDirectory() {
			index := t.indexOf(position(draw))
			s, buckets = t.directory(a)[index], maxBuckets
			if index&(1<<(t.root.depth-s.depth)-1) != 0 {
				continue
			}
		}
		place := int(uint64(uint32(draw)) * uint64(buckets*bucketCells) >> 32)
		if at, i := place/bucketCells, place%bucketCells; at < int(s.buckets) && s.bucket(a, at).tags[i] != 0 {
			return Cell{s.bucket(a, at), i}
		}
	}
}

// Evacuate is Sweep that first offers the segment, and the directory, to arena.Move.
func (t *Table) Evacuate(a *arena.Arena, cursor uint32, visit func(Cell)) uint32 {
	if t.count == 0 {
		return 0
	}
	if cursor == 0 || !t.hasDirectory() {
		a.Move(&t.root.ref)
	}
	if t.hasDirectory() {
		if run := t.run(a, cursor); a.Move(&run[0].ref) {
			for i := range run {
				run[i].ref = run[0].ref
			}
		}
	}
	return t.Sweep(a, cursor, false, visit)
}

// Compact evacuates until the arena's step is over, and reports whether it reached the end.
func (t *Table) Compact(a *arena.Arena, at arena.Cursor, visit func(Cell)) bool {
	for {
		if at[0] = uint64(t.Evacuate(a, uint32(at[0]), visit)); at[0] == 0 || a.StepOver() {
			return at[0] == 0
		}
	}
}
