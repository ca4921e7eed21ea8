// Package table is a hash table of arena references, itself kept in the arena.
//
// A cell holds one reference, one byte of its key's hash (the tag) and a mark
// for the owner's use. A bucket is a cache line of twelve cells. A segment is
// 1 to 64 buckets, probed in a ring. A table is one segment, or a directory of
// segments chosen by the leading bits of the hash.
//
// A segment grows by a quarter when it is seven eighths full and splits at the
// largest size, so a key costs 6 to 8 bytes and no step rehashes more than 672
// keys. Keys lie in the order of their position, the top 32 bits of the hash,
// whatever the sizes; that is what makes a position a scan cursor.
//
// The table does not own what its references name, and nothing here locks.
package table

import (
	"encoding/binary"
	"hash/maphash"
	"math/bits"

	"github.com/shoal/shoal/internal/arena"
)

// Table may live in an arena and be moved by copying. The zero value is empty.
type Table struct {
	// root is the only segment or, with no buckets and a depth, the directory.
	root  segment
	count uint32
}

// KeyFunc returns the key of the block that a reference names.
type KeyFunc func(*arena.Arena, arena.Ref) []byte

const (
	bucketCells = 12
	bucketBytes = 64
	maxBuckets  = 64
	stuck       = 255
)

type bucket struct {
	tags  [bucketCells]byte // 0 is an empty cell
	marks uint16
	// passed counts the keys that found this bucket full and went on. Once
	// stuck it stays so until the segment is rebuilt.
	passed uint8
	_      uint8
	refs   [bucketCells]arena.Ref
}

var seed = maphash.MakeSeed()

// Hash hashes a key. The seed differs in each process, so clients cannot
// choose keys that collide.
func Hash(key []byte) uint64 { return maphash.Bytes(seed, key) }

func position(hash uint64) uint32 { return uint32(hash >> 32) }

func tagOf(hash uint64) byte { return max(byte(hash), 1) }

// match returns a bit for each cell with the tag.
func (b *bucket) match(tag byte) uint {
	const ones, lows, gather = 0x0101010101010101, 0x7f7f7f7f7f7f7f7f, 0x0002040810204081
	x := binary.LittleEndian.Uint64(b.tags[:]) ^ uint64(tag)*ones
	y := binary.LittleEndian.Uint64(b.tags[4:]) ^ uint64(tag)*ones
	return uint(^(x&lows+lows|x|lows)*gather>>56 | ^(y&lows+lows|y|lows)*gather>>56<<4)
}

func (b *bucket) occupied() uint { return b.match(0) ^ (1<<bucketCells - 1) }

// Cell is one key's place. It is valid until the next Insert or Delete. The
// zero Cell is no place.
type Cell struct {
	bucket *bucket
	index  int
}

// Found reports whether the cell is a place.
func (c Cell) Found() bool { return c.bucket != nil }

// Ref returns the cell's reference.
func (c Cell) Ref() arena.Ref { return c.bucket.refs[c.index] }

// Set points the cell at another block with the same key.
func (c Cell) Set(ref arena.Ref) { c.bucket.refs[c.index] = ref }

// Move is arena.Move for the cell's block.
func (c Cell) Move(a *arena.Arena) bool { return a.Move(&c.bucket.refs[c.index]) }

// Marked returns the owner's mark, which follows the key as the table grows.
func (c Cell) Marked() bool { return c.bucket.marks>>c.index&1 != 0 }

// Mark sets or clears the owner's mark.
func (c Cell) Mark(on bool) {
	c.bucket.marks &^= 1 << c.index
	if on {
		c.bucket.marks |= 1 << c.index
	}
}

// Len returns the number of keys.
func (t *Table) Len() int { return int(t.count) }

// Find returns the cell of key, if it has one.
func (t *Table) Find(a *arena.Arena, hash uint64, key []byte, keyOf KeyFunc) Cell {
	if t.count == 0 {
		return Cell{}
	}
	s := t.root
	if s.buckets == 0 {
		s = t.directory(a)[t.indexOf(position(hash))]
	}
	tag, at := tagOf(hash), s.home(position(hash))
	for range s.buckets {
		b := s.bucket(a, at)
		for cells := b.match(tag); cells != 0; cells &= cells - 1 {
			i := bits.TrailingZeros(cells)
			if string(keyOf(a, b.refs[i])) == string(key) {
				return Cell{b, i}
			}
		}
		if b.passed == 0 {
			break
		}
		at = s.after(at)
	}
	return Cell{}
}

// Insert adds a reference whose key is not in the table.
func (t *Table) Insert(a *arena.Arena, hash uint64, ref arena.Ref, keyOf KeyFunc) Cell {
	if t.count == 0 {
		t.root = newSegment(a, 1, 0)
	}
	s := t.segmentAt(a, position(hash))
	for int(s.count) >= capacity(int(s.buckets)) {
		t.grow(a, position(hash), keyOf)
		s = t.segmentAt(a, position(hash))
	}
	t.count++
	return s.place(a, hash, ref)
}

// Delete empties the cell of the key with that hash.
func (t *Table) Delete(a *arena.Arena, hash uint64, cell Cell, keyOf KeyFunc) {
	if t.count == 1 {
		t.Free(a)
		return
	}
	s := t.segmentAt(a, position(hash))
	for at := s.home(position(hash)); s.bucket(a, at) != cell.bucket; at = s.after(at) {
		if b := s.bucket(a, at); b.passed != stuck {
			b.passed--
		}
	}
	cell.bucket.tags[cell.index] = 0
	cell.Mark(false)
	s.count--
	t.count--
	if s.buckets > 1 && int(s.count) < int(s.buckets)*bucketCells/3 || s.depth > 0 && s.count < mergeBelow/2 {
		t.shrink(a, position(hash), keyOf)
	}
}

// Free releases the table's own memory and leaves it empty.
func (t *Table) Free(a *arena.Arena) {
	for s := range t.segments(a) {
		a.Free(s.ref)
	}
	if t.hasDirectory() {
		a.Free(t.root.ref)
	}
	*t = Table{}
}

// Relocate is arena.Relocate for the table's first block. Cells become invalid.
func (t *Table) Relocate(a *arena.Arena) {
	if t.count > 0 {
		t.root.ref = a.Relocate(t.root.ref)
	}
}

// MemoryUsage returns the bytes of the table's own blocks.
func (t *Table) MemoryUsage(a *arena.Arena) (bytes int) {
	for s := range t.segments(a) {
		bytes += a.Size(s.ref)
	}
	if t.hasDirectory() {
		bytes += a.Size(t.root.ref)
	}
	return bytes
}
