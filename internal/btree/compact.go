package btree

import "github.com/shoal/shoal/internal/arena"

// A place in a tree is the index taken at each height, in levelBits each.
const levelBits = 8

// Compact offers the tree's blocks to arena.Move until the arena's step is over,
// and reports whether it reached the end. visit, unless nil, does the same for
// what an item refers to. It must leave the items' order as it is.
func (t *Tree[T]) Compact(a *arena.Arena, at arena.Cursor, visit func(*T, arena.Cursor) bool) bool {
	done := compact(a, &t.root, t.height, at, visit)
	if done {
		clear(at)
	}
	return done
}

func compact[T any](a *arena.Arena, n *node, height uint32, at arena.Cursor, visit func(*T, arena.Cursor) bool) bool {
	if a.Move(&n.block); height == 0 && visit == nil {
		return true
	}
	shift := height * levelBits
	i := int(uint8(at[0] >> shift))
	at[0] &^= uint64(i) << shift
	for ; i < int(n.count); i++ {
		var done bool
		if height == 0 {
			done = visit(&elements[T](a, *n)[i], at[1:])
		} else {
			b := &elements[branch[T]](a, *n)[i]
			done = compact(a, &b.below, height-1, at, visit)
			b.first = firstBelow[T](a, b.below, height-1)
		}
		if !done {
			at[0] |= uint64(i) << shift
			return false
		}
		if a.StepOver() && i+1 < int(n.count) {
			at[0] |= uint64(i+1) << shift
			return false
		}
	}
	return true
}
