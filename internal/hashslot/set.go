package hashslot

import (
	"encoding/binary"
	"iter"
	"math/bits"
	"slices"
)

// Set is a set of slots. The zero value is empty.
type Set [Count / 64]uint64

// Add puts slot in the set.
func (s *Set) Add(slot int) { s[slot/64] |= 1 << (slot % 64) }

// Has reports whether slot is in the set.
func (s *Set) Has(slot int) bool { return s[uint(slot)/64%uint(len(s))]>>(uint(slot)%64)&1 != 0 }

// Remove takes slot out of the set.
func (s *Set) Remove(slot int) { s[slot/64] &^= 1 << (slot % 64) }

// Merge adds the slots of another set.
func (s *Set) Merge(other *Set) {
	for i := range s {
		s[i] |= other[i]
	}
}

// Subtract takes out the slots of another set.
func (s *Set) Subtract(other *Set) {
	for i := range s {
		s[i] &^= other[i]
	}
}

// Empty reports whether the set has no slot.
func (s *Set) Empty() bool { return *s == Set{} }

// Full reports whether the set has every slot.
func (s *Set) Full() bool {
	return !slices.ContainsFunc(s[:], func(word uint64) bool { return ^word != 0 })
}

// Next returns the first slot in the set from slot on, or Count.
func (s *Set) Next(slot int) int {
	for ; slot < Count; slot += 64 - slot%64 {
		if rest := s[slot/64] >> (slot % 64); rest != 0 {
			return slot + bits.TrailingZeros64(rest)
		}
	}
	return Count
}

// All yields the slots in order.
func (s *Set) All() iter.Seq[int] {
	return func(yield func(int) bool) {
		for slot := s.Next(0); slot < Count && yield(slot); slot = s.Next(slot + 1) {
		}
	}
}

// MarshalBinary gives a bit for each slot, the lowest first.
func (s *Set) MarshalBinary() ([]byte, error) { return binary.Append(nil, binary.LittleEndian, s[:]) }

// UnmarshalBinary reads what MarshalBinary gives.
func (s *Set) UnmarshalBinary(data []byte) error {
	_, err := binary.Decode(data, binary.LittleEndian, s[:])
	return err
}
