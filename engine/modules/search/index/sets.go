package index

import (
	"slices"

	"github.com/bits-and-blooms/bitset"
)

// set is some of a segment's documents, in order. Where a set restricts a
// search, nil stands for all that are visible, and it is never empty.
type set []uint16

// from drops the documents before one. It is quick both for near ones and for far.
func (s set) from(doc uint16) set {
	if len(s) == 0 || s[0] >= doc {
		return s
	}
	return s.seek(doc)
}

func (s set) seek(doc uint16) set {
	step := 1
	for ; step < len(s) && s[step] < doc; step *= 2 {
		s = s[step:]
	}
	at, _ := slices.BinarySearch(s[:min(step, len(s))], doc)
	return s[at:]
}

// sift keeps, in place, the documents for which being in other is as wanted.
func (s set) sift(other set, wanted bool) set {
	kept := s[:0]
	for _, doc := range s {
		if other = other.from(doc); (len(other) > 0 && other[0] == doc) == wanted {
			kept = append(kept, doc)
		}
	}
	return kept
}

// spares holds buffers for reuse.
type spares[T any] struct{ list []T }

func (s *spares[T]) take(fresh func() T) T {
	if len(s.list) == 0 {
		return fresh()
	}
	last := s.list[len(s.list)-1]
	s.list = s.list[:len(s.list)-1]
	return last
}

func (s *spares[T]) give(buffer T) { s.list = append(s.list, buffer) }

// newSet returns an empty set, which goes back to e.sets.
func (e *evaluator) newSet() set { return e.sets.take(func() set { return make(set, 0, 256) })[:0] }

// copyOf turns a restriction into a set of its own.
func (e *evaluator) copyOf(within set) set {
	if within != nil {
		return append(e.newSet(), within...)
	}
	return appendBits(e.newSet(), e.visible)
}

func appendBits(s set, bits *bitset.BitSet) set {
	for doc := range bits.EachSet() {
		s = append(s, uint16(doc))
	}
	return s
}

// restrict keeps, in place, the documents that a restriction allows.
func (e *evaluator) restrict(s, within set) set {
	if within != nil {
		return s.sift(within, true)
	}
	return slices.DeleteFunc(s, func(doc uint16) bool { return !e.visible.Test(uint(doc)) })
}

// union gathers documents in any order: in a list while they are few, and then as bits.
type union struct {
	e                *evaluator
	list             set
	unsorted, merged bool
	bits             *bitset.BitSet
}

const maxUnsorted = 48

func (e *evaluator) newUnion() union { return union{e: e, list: e.newSet()} }

func (u *union) add(doc uint16) {
	if u.bits != nil {
		u.bits.Set(uint(doc))
		return
	}
	u.unsorted = u.unsorted || len(u.list) > 0 && doc <= u.list[len(u.list)-1]
	if u.list = append(u.list, doc); u.unsorted && len(u.list) > maxUnsorted {
		u.bits = u.e.marks.take(func() *bitset.BitSet { return bitset.New(segmentDocs) })
		for _, doc := range u.list {
			u.bits.Set(uint(doc))
		}
	}
}

// addPostings adds a list that is in order.
func (u *union) addPostings(postings []posting) {
	if u.bits == nil && !u.unsorted && !u.merged && len(u.list) > 0 {
		u.merge(postings)
		return
	} else if len(u.list) > 0 {
		for i := range postings {
			u.add(postings[i].doc)
		}
		return
	}
	u.list = slices.Grow(u.list, len(postings))[:len(postings)]
	for i := range postings {
		u.list[i] = postings[i].doc
	}
}

// merge is for the second list, which is often a stem's, with much the same documents as the first.
func (u *union) merge(postings []posting) {
	first, both := u.list, slices.Grow(u.e.newSet(), len(u.list)+len(postings))
	for _, p := range postings {
		for ; len(first) > 0 && first[0] <= p.doc; first = first[1:] {
			if first[0] < p.doc {
				both = append(both, first[0])
			}
		}
		both = append(both, p.doc)
	}
	u.e.sets.give(u.list)
	u.list, u.merged = append(both, first...), true
}

func (u *union) result() set {
	if u.bits != nil {
		u.list = appendBits(u.list[:0], u.bits)
		u.e.marks.give(u.bits.ClearAll())
	} else if u.unsorted {
		slices.Sort(u.list)
		u.list = slices.Compact(u.list)
	}
	return u.list
}
