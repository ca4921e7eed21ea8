// Package dict stores distinct names, with or without values. Hashes and small
// sets are made of it.
//
// A small dict is Packed in its key's record: a 16-bit count, then the entries
// in the order they were added. A large one is engine.Indexed, and always has values.
//
// Names and values that it returns lie in the arena, and are valid until the
// dict changes. Those passed in must not lie in the same dict.
package dict

import (
	"encoding/binary"
	"iter"
	"math"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/arena"
	"github.com/shoal/shoal/internal/table"
)

// Packed is the form of a small dict.
const Packed engine.Form = 0

const (
	// CountBytes is the size of a packed dict's count.
	CountBytes = 2
	// maxPackedBytes holds whatever the limits say, to keep a change cheap.
	maxPackedBytes = 64 << 20
)

// Shape says whether entries have values. Its methods take the Value of a key
// that has a dict of that shape, or that does not exist.
type Shape bool

// The two shapes.
const (
	Names Shape = false
	Pairs Shape = true
)

// Limit is the largest dict that stays packed.
type Limit struct{ Entries, StringBytes int }

// Allows reports whether a packed dict may have a string of that length, and grow to that size.
func (l Limit) Allows(stringBytes, packedBytes int) bool {
	return stringBytes <= l.StringBytes && packedBytes <= maxPackedBytes
}

// AllowsTwice reports whether a packed dict may have over twice that many.
func (l Limit) AllowsTwice(count int) bool { return l.AllowsEntries(2*count + 1) }

// AllowsEntries reports whether a packed dict may have that many.
func (l Limit) AllowsEntries(count int) bool { return count <= min(l.Entries, math.MaxUint16) }

func (s Shape) size(name, value []byte) int {
	if s == Pairs {
		return Size(name) + Size(value)
	}
	return Size(name)
}

func (s Shape) write(b, name, value []byte) {
	if b = Put(b, name); s == Pairs {
		Put(b, value)
	}
}

func (s Shape) read(b []byte, at int) (name, value []byte, next int) {
	if name, next = Cut(b, at); s == Pairs {
		value, next = Cut(b, next)
	}
	return name, value, next
}

func indexOf(v *engine.Value) *Index { return arena.View[Index](v.Bytes) }

// Len returns the number of entries.
func Len(v *engine.Value) int {
	switch {
	case v.Bytes == nil:
		return 0
	case v.Form == Packed:
		return int(binary.NativeEndian.Uint16(v.Bytes))
	}
	return indexOf(v).Len()
}

// find returns where a packed entry starts and ends, or zeros.
func (s Shape) find(packed, name []byte) (value []byte, at, end int) {
	trailer := 0
	if s == Pairs {
		trailer = StoredTrailer
	}
	if at, _ = Search(packed, CountBytes, name, trailer); at != 0 {
		_, value, end = s.read(packed, at)
	}
	return value, at, end
}

// Get returns the value of a name, and whether the dict has the name.
func (s Shape) Get(v *engine.Value, name []byte) ([]byte, bool) {
	if v.Form == Packed {
		value, at, _ := s.find(v.Bytes, name)
		return value, at != 0
	}
	cell := indexOf(v).Find(v.Arena, table.Hash(name), name, EntryName)
	if !cell.Found() {
		return nil, false
	}
	_, value, _ := s.read(Entry(v.Arena, cell.Ref()), 0)
	return value, true
}

// All yields every entry. The loop must not change the dict.
func (s Shape) All(v *engine.Value) iter.Seq2[[]byte, []byte] {
	return func(yield func(name, value []byte) bool) {
		if v.Form != Packed {
			for cell := range indexOf(v).All(v.Arena) {
				if name, value, _ := s.read(Entry(v.Arena, cell.Ref()), 0); !yield(name, value) {
					return
				}
			}
			return
		}
		for packed, at := v.Bytes, CountBytes; at < len(packed); {
			var name, value []byte
			if name, at = Cut(packed, at); s == Pairs {
				value, at = Cut(packed, at)
			}
			if !yield(name, value) {
				return
			}
		}
	}
}

// Create gives a key an empty, packed dict, to be filled before the command ends.
func Create(k *engine.Key, t engine.Type) { clear(k.Create(t, Packed, CountBytes)) }

// Clear is Create for a key that keeps its type and deadline. What its old
// value referred to is not freed.
func Clear(k *engine.Key) { clear(k.Reform(Packed, CountBytes)) }

// Unpack makes a dict of Pairs indexed, if it is not.
func Unpack(k *engine.Key) {
	if k.Form != Packed {
		return
	}
	var index Index
	for name, value := range Pairs.All(&k.Value) {
		index.put(k.Arena, name, value)
	}
	*arena.View[Index](k.Reform(engine.Indexed, arena.SizeOf[Index]())) = index
}

// PutPacked sets an entry of a packed dict, unless it does not fit. It reports whether the name is new.
func (s Shape) PutPacked(k *engine.Key, name, value []byte, limit Limit) (added, fits bool) {
	old, at, end := s.find(k.Bytes, name)
	size, count := s.size(name, value), Len(&k.Value)
	switch {
	case at != 0 && s == Names:
	case !limit.Allows(max(len(name), len(value)), len(k.Bytes)+size), at == 0 && !limit.AllowsEntries(count+1):
		return false, false
	case at == 0:
		s.write(k.Splice(len(k.Bytes), 0, size), name, value)
		binary.NativeEndian.PutUint16(k.Bytes, uint16(count+1))
	case len(old) == len(value):
		copy(old, value)
		k.Changed()
	default:
		s.write(k.Splice(at, end-at, size), name, value)
	}
	return at == 0, true
}

// PutPair sets an entry of an existing dict of Pairs, and reports whether the name is new.
func PutPair(k *engine.Key, name, value []byte, limit Limit) (added bool) {
	if k.Form == Packed {
		if added, fits := Pairs.PutPacked(k, name, value, limit); fits {
			return added
		}
		Unpack(k)
	}
	added, oldBytes := indexOf(&k.Value).put(k.Arena, name, value)
	if k.Changed(); oldBytes > limit.StringBytes && len(value) <= limit.StringBytes {
		k.MayShrink()
	}
	return added
}

// Delete removes a name, and the key with its last. It reports whether the
// name was there.
func (s Shape) Delete(k *engine.Key, name []byte) bool {
	if k.Form == Packed {
		_, at, end := s.find(k.Bytes, name)
		if at == 0 {
			return false
		}
		k.Splice(at, end-at, 0)
		binary.NativeEndian.PutUint16(k.Bytes, uint16(Len(&k.Value)-1))
	} else if !indexOf(&k.Value).Remove(k.Arena, name) {
		return false
	}
	if k.Changed(); Len(&k.Value) == 0 {
		k.Delete()
	}
	k.MayShrink()
	return true
}

// FindsSmall reports whether count entries are within the limit, and under half of those that it allows.
func (l Limit) FindsSmall(count int, entries iter.Seq2[[]byte, []byte]) bool {
	if !l.AllowsTwice(count) {
		return false
	}
	size := 0
	for name, value := range entries {
		if size += Pairs.size(name, value); !l.Allows(max(len(name), len(value)), size) {
			return false
		}
	}
	return true
}

// Encoding names the form as Redis does.
func Encoding(v *engine.Value) string {
	if v.Form == Packed {
		return "listpack"
	}
	return "hashtable"
}

// Storage is the part of an engine.Definition that looks after a dict's memory.
// Values in forms of the type's own must refer to no other blocks.
type Storage struct{}

// Free implements engine.Definition.
func (Storage) Free(v engine.Value) {
	if v.Form == engine.Indexed {
		indexOf(&v).Free(v.Arena)
	}
}

// MemoryUsage implements engine.Definition.
func (Storage) MemoryUsage(v engine.Value, samples int) int {
	if v.Form != engine.Indexed {
		return 0
	}
	return indexOf(&v).memoryUsage(v.Arena, samples)
}

// Compact implements engine.Movable.
func (Storage) Compact(v engine.Value, at arena.Cursor) bool {
	return v.Form != engine.Indexed || indexOf(&v).Compact(v.Arena, at, func(cell table.Cell) { cell.Move(v.Arena) })
}
