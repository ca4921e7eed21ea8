package table

import (
	"iter"
	"math/bits"

	"github.com/shoal/shoal/internal/arena"
)

// segment holds the keys whose positions share their first depth bits. In a
// directory it fills a run of entries, and only the first keeps count.
type segment struct {
	ref     arena.Ref
	count   uint16
	buckets uint8
	depth   uint8
}

func newSegment(a *arena.Arena, buckets int, depth uint8) segment {
	size := arena.Round(buckets * bucketBytes)
	return segment{ref: a.AllocZeroed(size), buckets: uint8(size / bucketBytes), depth: depth}
}

// capacity is how many keys a segment takes before probes grow long.
func capacity(buckets int) int { return max(bucketCells, buckets*bucketCells*7/8) }

// bucketsFor sizes a segment so that count keys can grow by about a quarter.
func bucketsFor(count int) int {
	if count < bucketCells {
		return 1
	}
	return min(maxBuckets, max(count*2/21+1, (count*5+21)/42))
}

func (s segment) home(position uint32) int {
	return int(uint64(position<<(s.depth&31)) * uint64(s.buckets) >> 32)
}

func (s segment) after(at int) int {
	if at+1 == int(s.buckets) {
		return 0
	}
	return at + 1
}

// bucket may use Glance because a segment is never a large block.
func (s segment) bucket(a *arena.Arena, at int) *bucket {
	return arena.Glance[bucket](a, s.ref, uint32(at)*bucketBytes)
}

func (s *segment) place(a *arena.Arena, hash uint64, ref arena.Ref) Cell {
	s.count++
	for at := s.home(position(hash)); ; at = s.after(at) {
		b := s.bucket(a, at)
		if empty := b.match(0); empty != 0 {
			i := bits.TrailingZeros(empty)
			b.tags[i], b.refs[i] = tagOf(hash), ref
			return Cell{b, i}
		}
		if b.passed != stuck {
			b.passed++
		}
	}
}

// cells yields the segment's cells, or only the marked ones. It prefetches the
// blocks that they name, two buckets ahead.
func (s segment) cells(a *arena.Arena, onlyMarked bool) iter.Seq[Cell] {
	return func(yield func(Cell) bool) {
		const ahead = 2
		var wanted [maxBuckets]uint16
		for at := range int(s.buckets) + ahead {
			if at < int(s.buckets) {
				b := s.bucket(a, at)
				if wanted[at] = b.marks; !onlyMarked {
					wanted[at] = uint16(b.occupied())
				}
				for cells := wanted[at]; cells != 0; cells &= cells - 1 {
					a.Prefetch(b.refs[bits.TrailingZeros16(cells)], 0)
				}
			}
			if at < ahead {
				continue
			}
			b := s.bucket(a, at-ahead)
			for cells := wanted[at-ahead]; cells != 0; cells &= cells - 1 {
				if !yield(Cell{b, bits.TrailingZeros16(cells)}) {
					return
				}
			}
		}
	}
}

func (t *Table) hasDirectory() bool { return t.root.depth > 0 }

func (t *Table) directory(a *arena.Arena) []segment {
	return arena.Slice[segment](a, t.root.ref, 1<<(t.root.depth&31))
}

func (t *Table) indexOf(position uint32) uint32 {
	return uint32(uint64(position) << (t.root.depth & 31) >> 32)
}

// run returns the directory entries of the segment that holds position.
func (t *Table) run(a *arena.Arena, position uint32) []segment {
	directory, index := t.directory(a), t.indexOf(position)
	length := uint32(1) << ((t.root.depth - directory[index].depth) & 31)
	return directory[index&-length:][:length]
}

func (t *Table) segmentAt(a *arena.Arena, position uint32) *segment {
	if !t.hasDirectory() {
		return &t.root
	}
	return &t.run(a, position)[0]
}

// end returns the position after the segment that holds position, or 0.
func (s segment) end(position uint32) uint32 {
	return (position | ^uint32(0)>>s.depth) + 1
}

func (t *Table) segments(a *arena.Arena) iter.Seq[segment] {
	return func(yield func(segment) bool) {
		for at, more := uint32(0), t.count > 0; more; more = at != 0 {
			s := *t.segmentAt(a, at)
			if !yield(s) {
				return
			}
			at = s.end(at)
		}
	}
}
