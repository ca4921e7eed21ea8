package zset

import (
	"bytes"

	"github.com/shoal/shoal/engine/dict"
	"github.com/shoal/shoal/internal/arena"
)

// An entry is a block of two parts: the reference of the leaf that lists it,
// and its member as a stored string. Its score is in the leaf.

const leafRefBytes = 4

func leafRefOf(a *arena.Arena, entry arena.Ref) *arena.Ref { return arena.At[arena.Ref](a, entry) }

func memberOf(a *arena.Arena, entry arena.Ref) []byte {
	member, _ := dict.Cut(a.Bytes(entry, 0, 1<<33), leafRefBytes)
	return member
}

// fanout makes a leaf ten cache lines, with all that a rank needs in four.
const fanout = 52

// node is a leaf, or the start of a branch. A leaf lists entries in order; a
// branch lists the first entry under each of its children.
type node struct {
	parent arena.Ref
	// prev and next chain the leaves.
	prev, next arena.Ref
	n          uint8
	// place is the node's index in its parent.
	place  uint8
	height uint8
	_      uint8

	entries [fanout]arena.Ref
	scores  [fanout]float64
}

type branch struct {
	node
	children [fanout]arena.Ref
	// sizes counts the entries under each child.
	sizes [fanout]uint32
}

func nodeAt(a *arena.Arena, ref arena.Ref) *node     { return arena.At[node](a, ref) }
func branchAt(a *arena.Arena, ref arena.Ref) *branch { return arena.At[branch](a, ref) }

func newNode(a *arena.Arena, height uint8) arena.Ref {
	size := arena.SizeOf[node]()
	if height > 0 {
		size = arena.SizeOf[branch]()
	}
	ref := a.Alloc(size)
	n := nodeAt(a, ref)
	n.parent, n.prev, n.next, n.n, n.place, n.height = 0, 0, 0, 0, 0, height
	return ref
}

func (n *node) indexOf(entry arena.Ref) int {
	for i, candidate := range n.entries[:n.n] {
		if candidate == entry {
			return i
		}
	}
	panic("zset: an entry is not in its leaf")
}

// countBefore returns how many of the node's items sort before a new one. It
// reads other members only to break a tie.
func (n *node) countBefore(a *arena.Arena, score float64, member []byte) int {
	scores, low := n.scores[:n.n], 0
	// Two flat passes have no branch to mispredict, and their loads overlap.
	for i := 7; i < len(scores); i += 8 {
		if scores[i] < score {
			low += 8
		}
	}
	for _, other := range scores[low:min(low+7, len(scores))] {
		if other < score {
			low++
		}
	}
	high := low
	for high < len(scores) && scores[high] == score {
		high++
	}
	for low < high {
		if middle := (low + high) / 2; bytes.Compare(memberOf(a, n.entries[middle]), member) < 0 {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return low
}

func sizeUnder(a *arena.Arena, ref arena.Ref) (size uint32) {
	n := nodeAt(a, ref)
	if n.height == 0 {
		return uint32(n.n)
	}
	for _, under := range branchAt(a, ref).sizes[:n.n] {
		size += under
	}
	return size
}

// moveItems copies count items between or within nodes of one height, and
// tells whatever they list of its new place.
func moveItems(a *arena.Arena, to arena.Ref, at int, from arena.Ref, start, count int) {
	target, source := nodeAt(a, to), nodeAt(a, from)
	copy(target.entries[at:], source.entries[start:start+count])
	copy(target.scores[at:], source.scores[start:start+count])
	if target.height > 0 {
		parent, old := branchAt(a, to), branchAt(a, from)
		copy(parent.children[at:], old.children[start:start+count])
		copy(parent.sizes[at:], old.sizes[start:start+count])
		for i := at; i < at+count; i++ {
			child := nodeAt(a, parent.children[i])
			child.parent, child.place = to, uint8(i)
		}
	} else if to != from {
		for _, entry := range target.entries[at : at+count] {
			*leafRefOf(a, entry) = to
		}
	}
}

// publishFirst copies a node's first item to the branches that list it.
func publishFirst(a *arena.Arena, n *node) {
	for n.parent != 0 {
		parent := nodeAt(a, n.parent)
		parent.entries[n.place], parent.scores[n.place] = n.entries[0], n.scores[0]
		if n.place != 0 {
			return
		}
		n = parent
	}
}

func addToSizes(a *arena.Arena, n *node, by int) {
	for n.parent != 0 {
		parent := branchAt(a, n.parent)
		parent.sizes[n.place] += uint32(by)
		n = &parent.node
	}
}
