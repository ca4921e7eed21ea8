package dict

import (
	"math/rand/v2"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/collection"
	"github.com/shoal/shoal/internal/arena"
	"github.com/shoal/shoal/internal/table"
)

// Scan visits about count entries from cursor on, and returns the next cursor.
// A packed dict is visited whole.
func (s Shape) Scan(v *engine.Value, cursor uint64, count int, visit func(name, value []byte)) uint64 {
	if v.Form == Packed {
		for name, value := range s.All(v) {
			visit(name, value)
		}
		return 0
	}
	position := uint32(cursor)
	for more := true; more; more = position != 0 && count > 0 {
		position = indexOf(v).Scan(v.Arena, position, EntryName, func(cell table.Cell) {
			name, value, _ := s.read(Entry(v.Arena, cell.Ref()), 0)
			visit(name, value)
			count--
		})
	}
	return uint64(position)
}

// Random returns an entry of a dict that exists, each with equal chance.
func (s Shape) Random(v *engine.Value, random *rand.Rand) (name, value []byte) {
	if v.Form != Packed {
		name, value, _ = s.read(Entry(v.Arena, indexOf(v).Random(v.Arena, random).Ref()), 0)
		return name, value
	}
	at := CountBytes
	for range random.IntN(Len(v)) + 1 {
		name, value, at = s.read(v.Bytes, at)
	}
	return name, value
}

// Picker is Random for many draws.
func (s Shape) Picker(v *engine.Value, random *rand.Rand) func() (name, value []byte) {
	if v.Form != Packed {
		return func() (name, value []byte) { return s.Random(v, random) }
	}
	offsets := s.offsets(v)
	return func() (name, value []byte) {
		name, value, _ = s.read(v.Bytes, offsets[random.IntN(len(offsets))])
		return name, value
	}
}

func (s Shape) offsets(v *engine.Value) []int {
	offsets := make([]int, 0, Len(v))
	for at := CountBytes; at < len(v.Bytes); _, _, at = s.read(v.Bytes, at) {
		offsets = append(offsets, at)
	}
	return offsets
}

// Sample visits count different entries, chosen at random, or all if that is
// fewer.
func (s Shape) Sample(v *engine.Value, random *rand.Rand, count int, visit func(name, value []byte)) {
	left := Len(v)
	switch {
	case count > left/4:
		choice := collection.Choice{Wanted: count, Left: left}
		for name, value := range s.All(v) {
			if choice.Takes(random) {
				visit(name, value)
			}
		}
	case v.Form == Packed:
		offsets := s.offsets(v)
		for i := range collection.Sample(random, left, count) {
			name, value, _ := s.read(v.Bytes, offsets[i])
			visit(name, value)
		}
	default:
		for seen := map[arena.Ref]bool{}; len(seen) < count; {
			if ref := indexOf(v).Random(v.Arena, random).Ref(); !seen[ref] {
				seen[ref] = true
				name, value, _ := s.read(Entry(v.Arena, ref), 0)
				visit(name, value)
			}
		}
	}
}
