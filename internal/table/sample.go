package table

import (
	"math/bits"

	"github.com/shoal/shoal/internal/arena"
)

// UsualBucketKeys is about how many keys a bucket of a grown table holds.
const UsualBucketKeys = 8

// Place names a cell in a way that is safe to keep. After changes to the table
// it may name another key, or none.
type Place struct {
	// Ref is what the cell held when it was sampled.
	Ref, segment  arena.Ref
	position      uint32
	bucket, index uint8
}

// Prefetch prepares for At, and for reading the block. It needs no lock.
func (p *Place) Prefetch(a *arena.Arena) {
	a.Prefetch(p.segment, uint32(p.bucket)*bucketBytes)
	a.Prefetch(p.Ref, 0)
	a.Prefetch(p.Ref, 28) // A short name may end in the next line.
}

// Sample appends the places of the keys, or only the marked ones, of some buckets from the
// home of hash on. It prefetches their blocks. The table must not be empty.
func (t *Table) Sample(a *arena.Arena, hash uint64, buckets int, onlyMarked bool, to []Place) []Place {
	s := *t.segmentAt(a, position(hash))
	at := s.home(position(hash))
	for range min(buckets, int(s.buckets)) {
		b := s.bucket(a, at)
		cells := uint(b.marks)
		if !onlyMarked {
			cells = b.occupied()
		}
		for ; cells != 0; cells &= cells - 1 {
			i := bits.TrailingZeros(cells)
			a.Prefetch(b.refs[i], 0)
			to = append(to, Place{b.refs[i], s.ref, position(hash), uint8(at), uint8(i)})
		}
		at = s.after(at)
	}
	return to
}

// At returns the cell at a place, if a key is there.
func (t *Table) At(a *arena.Arena, place *Place) Cell {
	if t.count == 0 {
		return Cell{}
	}
	s := *t.segmentAt(a, place.position)
	b := s.bucket(a, min(int(place.bucket), int(s.buckets)-1))
	if b.tags[place.index] == 0 {
		return Cell{}
	}
	return Cell{b, int(place.index)}
}
