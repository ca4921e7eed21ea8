package bucket

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"math/rand/v2"

	"github.com/shoal/shoal/internal/arena"
	"github.com/shoal/shoal/internal/piecewise"
	"github.com/shoal/shoal/internal/table"
)

// Strings is a set of strings, each at about 5 bytes more than its length. A
// bucket is an index and then its entries, in whole cache lines. An entry is a
// member or, if that is long, the reference of a block with its length and bytes.
//
// Members that it returns are valid until it changes. Those passed in must not lie in it.
type Strings struct{ directory }

const (
	stringCapacity = 28
	maxInsideBytes = 64
	indexBytes     = lineBytes
	lengthBytes    = 4
)

// index is one cache line.
type index struct {
	header
	// outside has a bit for each entry that is a reference.
	outside uint32
	// A tag is the low byte of the member's hash.
	tags, sizes [stringCapacity]byte
}

type stringLayout struct{}

func indexAt(a *arena.Arena, bucket arena.Ref) *index { return arena.Glance[index](a, bucket, 0) }

func stringBlockBytes(entryBytes int) int {
	return (indexBytes + entryBytes + lineBytes - 1) &^ (lineBytes - 1)
}

// match and offsetOf read eight bytes at a time, and have no branch to mispredict.

// match returns a bit for each member with the tag.
func (b *index) match(tag byte) uint32 {
	const ones, lows, gather = 0x0101010101010101, 0x7f7f7f7f7f7f7f7f, 0x0002040810204081
	equal := func(at int) uint32 {
		x := binary.LittleEndian.Uint64(b.tags[at:]) ^ uint64(tag)*ones
		return uint32(^(x&lows+lows|x|lows)*gather>>56) << at
	}
	return (equal(0) | equal(8) | equal(16) | equal(20)) & (1<<(b.count&31) - 1)
}

// firstBytes, from stringCapacity-i on, masks the first i sizes.
var firstBytes = [2 * stringCapacity]byte(append(bytes.Repeat([]byte{0xff}, stringCapacity), make([]byte, stringCapacity)...))

// offsetOf returns where the ith entry starts.
func (b *index) offsetOf(i int) int {
	const evens, sum = 0x00ff00ff00ff00ff, 0x0001000100010001
	mask := (*[stringCapacity]byte)(firstBytes[stringCapacity-i:])
	sizes := func(at int) uint64 {
		return binary.LittleEndian.Uint64(b.sizes[at:]) & binary.LittleEndian.Uint64(mask[at:])
	}
	x, y := sizes(0)+sizes(8), sizes(16)+sizes(20)>>32
	return indexBytes + int((x&evens+x>>8&evens+y&evens+y>>8&evens)*sum>>48)
}

func (b *index) isOutside(i int) bool { return b.outside>>(i&31)&1 != 0 }

func refIn(entry []byte) arena.Ref { return arena.Ref(binary.NativeEndian.Uint32(entry)) }

// member returns the ith, whose entry is at an offset.
func (b *index) member(a *arena.Arena, bucket arena.Ref, i, at int) []byte {
	entry := a.Bytes(bucket, at, int(b.sizes[i]))
	if b.isOutside(i) {
		return a.Bytes(refIn(entry), lengthBytes, int(*arena.At[uint32](a, refIn(entry))))
	}
	return entry
}

// findString returns a member's index, or -1, and its entry's offset.
func findString(a *arena.Arena, bucket arena.Ref, tag byte, member []byte) (i, at int) {
	b := indexAt(a, bucket)
	for found := b.match(tag); found != 0; found &= found - 1 {
		i = bits.TrailingZeros32(found)
		if at = b.offsetOf(i); string(b.member(a, bucket, i, at)) == string(member) {
			return i, at
		}
	}
	return -1, 0
}

func newStringBucket(a *arena.Arena, entryBytes int) arena.Ref {
	bucket := a.Alloc(stringBlockBytes(entryBytes))
	*indexAt(a, bucket) = index{}
	return bucket
}

// appendEntry takes a bucket that has room.
func appendEntry(a *arena.Arena, bucket arena.Ref, tag byte, entry []byte, outside bool) {
	b := indexAt(a, bucket)
	copy(a.Bytes(bucket, indexBytes+int(b.bytes), len(entry)), entry)
	if b.tags[b.count], b.sizes[b.count] = tag, uint8(len(entry)); outside {
		b.outside |= 1 << b.count
	}
	b.count, b.bytes = b.count+1, b.bytes+uint16(len(entry))
}

// deal moves a bucket's entries to two others, by the bits of sides, and frees it.
func deal(a *arena.Arena, bucket arena.Ref, sides uint32, to [2]arena.Ref) {
	b, at := indexAt(a, bucket), indexBytes
	for i, size := range b.sizes[:b.count] {
		appendEntry(a, to[sides>>i&1], b.tags[i], a.Bytes(bucket, at, int(size)), b.isOutside(i))
		at += int(size)
	}
	a.Free(bucket)
}

func (stringLayout) capacity() int { return stringCapacity }

func (stringLayout) split(a *arena.Arena, whole arena.Ref, bit uint32) (low, high arena.Ref) {
	var sides uint32
	var sizes [2]int
	b, at := indexAt(a, whole), indexBytes
	for i, size := range b.sizes[:b.count] {
		side := min(position(table.Hash(b.member(a, whole, i, at)))&bit, 1)
		sides, sizes[side], at = sides|side<<i, sizes[side]+int(size), at+int(size)
	}
	low, high = newStringBucket(a, sizes[0]), newStringBucket(a, sizes[1])
	deal(a, whole, sides, [2]arena.Ref{low, high})
	return low, high
}

func (stringLayout) join(a *arena.Arena, low, high arena.Ref) arena.Ref {
	whole := newStringBucket(a, int(headerOf(a, low).bytes+headerOf(a, high).bytes))
	deal(a, low, 0, [2]arena.Ref{whole})
	deal(a, high, 0, [2]arena.Ref{whole})
	return whole
}

// Has reports whether the set has a member.
func (s *Strings) Has(a *arena.Arena, member []byte) bool {
	if s.count == 0 {
		return false
	}
	hash := table.Hash(member)
	i, _ := findString(a, s.at(a, position(hash)), byte(hash), member)
	return i >= 0
}

// Add reports whether the member is new.
func (s *Strings) Add(a *arena.Arena, member []byte) bool {
	if s.count == 0 {
		s.start(a, newStringBucket(a, 0))
	}
	hash := table.Hash(member)
	bucket := s.at(a, position(hash))
	if i, _ := findString(a, bucket, byte(hash), member); i >= 0 {
		return false
	}
	for headerOf(a, bucket).count == stringCapacity {
		bucket = s.split(a, position(hash), stringLayout{})
	}
	entry, outside := member, len(member) > maxInsideBytes
	if outside {
		block := a.Alloc(lengthBytes + len(member))
		*arena.At[uint32](a, block) = uint32(len(member))
		piecewise.Copy(a.Bytes(block, lengthBytes, len(member)), member)
		entry = binary.NativeEndian.AppendUint32(make([]byte, 0, refBytes), uint32(block))
	}
	used := int(headerOf(a, bucket).bytes)
	if size := stringBlockBytes(used + len(entry)); size != stringBlockBytes(used) {
		bucket = s.resize(a, position(hash), bucket, indexBytes+used, size)
	}
	appendEntry(a, bucket, byte(hash), entry, outside)
	s.count++
	return true
}

// Remove reports whether the member was there.
func (s *Strings) Remove(a *arena.Arena, member []byte) bool {
	if s.count == 0 {
		return false
	}
	hash := table.Hash(member)
	bucket := s.at(a, position(hash))
	prefetchEntries(a, bucket)
	i, at := findString(a, bucket, byte(hash), member)
	if i < 0 {
		return false
	}
	b := indexAt(a, bucket)
	used, entryBytes, before := int(b.bytes), int(b.sizes[i]), uint32(1)<<i-1
	rest := a.Bytes(bucket, at, indexBytes+used-at)
	if b.isOutside(i) {
		a.Free(refIn(rest))
	}
	copy(rest, rest[entryBytes:])
	copy(b.tags[i:], b.tags[i+1:])
	copy(b.sizes[i:], b.sizes[i+1:])
	b.count, b.bytes, b.outside = b.count-1, b.bytes-uint16(entryBytes), b.outside&before|b.outside>>1&^before
	if size := stringBlockBytes(used - entryBytes); size != stringBlockBytes(used) {
		s.resize(a, position(hash), bucket, size, size)
	}
	s.removed(a, position(hash), stringLayout{})
	return true
}

func eachString(a *arena.Arena, bucket arena.Ref, yield func([]byte) bool) bool {
	eachReference(a, bucket, func(entry []byte) { a.Prefetch(refIn(entry), 0) })
	b, at := indexAt(a, bucket), indexBytes
	for i, size := range b.sizes[:b.count] {
		if !yield(b.member(a, bucket, i, at)) {
			return false
		}
		at += int(size)
	}
	return true
}

// eachReference visits the entries of a bucket's long members.
func eachReference(a *arena.Arena, bucket arena.Ref, visit func(entry []byte)) {
	b, at := indexAt(a, bucket), indexBytes
	for i := 0; b.outside>>i != 0; i++ {
		if b.isOutside(i) {
			visit(a.Bytes(bucket, at, refBytes))
		}
		at += int(b.sizes[i])
	}
}

// Each yields the members until yield returns false, and reports whether it never
// did. yield must not change the set.
func (s *Strings) Each(a *arena.Arena, yield func([]byte) bool) bool {
	for bucket := range s.buckets(a) {
		if !eachString(a, bucket, yield) {
			return false
		}
	}
	return true
}

// Scan visits a bucket's members from cursor on, and returns the next cursor. A
// scan starts and ends with 0. Whatever changes between calls, it visits each
// member that stays throughout exactly once. visit must not change the set.
func (s *Strings) Scan(a *arena.Arena, cursor uint32, visit func([]byte)) uint32 {
	if s.count == 0 {
		return 0
	}
	bucket, whole, next := s.scan(a, cursor)
	eachString(a, bucket, func(member []byte) bool {
		if whole || position(table.Hash(member)) >= cursor {
			visit(member)
		}
		return true
	})
	return next
}

// Random returns a member of a set that is not empty, each with equal chance.
func (s *Strings) Random(a *arena.Arena, random *rand.Rand) ([]byte, Place) {
	place := s.random(a, random, stringCapacity)
	prefetchEntries(a, place.bucket) // The member is often removed next.
	b := indexAt(a, place.bucket)
	return b.member(a, place.bucket, place.index, b.offsetOf(place.index)), place
}

// Free leaves the set empty.
func (s *Strings) Free(a *arena.Arena) {
	s.free(a, func(bucket arena.Ref) { eachReference(a, bucket, func(entry []byte) { a.Free(refIn(entry)) }) })
}

// MemoryUsage returns the size of the set's blocks. It estimates from about that
// many members, unless samples is 0.
func (s *Strings) MemoryUsage(a *arena.Arena, samples int) int {
	return s.memoryUsage(a, samples, func(bucket arena.Ref) int {
		size := a.Size(bucket)
		eachReference(a, bucket, func(entry []byte) { size += a.Size(refIn(entry)) })
		return size
	})
}

// Compact offers blocks to arena.Move until the step is over, and reports whether it reached the end.
func (s *Strings) Compact(a *arena.Arena, at arena.Cursor) bool {
	return s.compact(a, at, func(bucket arena.Ref) {
		eachReference(a, bucket, func(entry []byte) {
			if block := refIn(entry); a.Move(&block) {
				binary.NativeEndian.PutUint32(entry, uint32(block))
			}
		})
	})
}
