package zset

import (
	"math"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/dict"
	"github.com/shoal/shoal/internal/arena"
	"github.com/shoal/shoal/internal/table"
)

func (definition) Compact(v engine.Value, at arena.Cursor) bool {
	if v.Form == packed {
		return true
	}
	t, a := treeOf(&v), v.Arena
	return at.InTurn(
		func(at arena.Cursor) bool {
			return t.members.Compact(a, at, func(cell table.Cell) { moveEntry(a, cell) })
		},
		func(at arena.Cursor) bool { return t.compactNodes(a, at) },
	)
}

func moveEntry(a *arena.Arena, cell table.Cell) {
	const leafWork = 8
	old := cell.Ref()
	if !cell.Move(a) {
		return
	}
	leaf := nodeAt(a, *leafRefOf(a, cell.Ref()))
	i := leaf.indexOf(old)
	if leaf.entries[i] = cell.Ref(); i == 0 {
		publishFirst(a, leaf)
	}
	a.Spend(leafWork)
}

// compactNodes goes by rank, and takes each branch with its first leaf.
func (t *tree) compactNodes(a *arena.Arena, at arena.Cursor) bool {
	const leafWork = 8
	for at[0] < uint64(t.members.Len()) {
		p := t.at(a, int(at[0]))
		n := t.moveNode(a, p.leaf)
		at[0] += uint64(int(n.n) - p.index)
		for n.place == 0 && n.parent != 0 {
			n = t.moveNode(a, n.parent)
		}
		if a.Spend(leafWork); a.StepOver() {
			return false
		}
	}
	at[0] = 0
	return true
}

func (t *tree) moveNode(a *arena.Arena, ref arena.Ref) *node {
	moved := a.Move(&ref)
	n := nodeAt(a, ref)
	if !moved {
		return n
	}
	if n.parent == 0 {
		t.root = ref
	} else {
		branchAt(a, n.parent).children[n.place] = ref
	}
	if n.prev != 0 {
		nodeAt(a, n.prev).next = ref
	}
	if n.next != 0 {
		nodeAt(a, n.next).prev = ref
	}
	for i := range n.n {
		if n.height == 0 {
			*leafRefOf(a, n.entries[i]) = ref
		} else {
			nodeAt(a, branchAt(a, ref).children[i]).parent = ref
		}
	}
	a.Spend(int(n.n))
	return n
}

func (definition) IsSmall(v engine.Value, limits *engine.Limits) bool {
	limit, size := dict.Limit{Entries: limits.SortedSetEntries, StringBytes: limits.SortedSetValueBytes}, 0
	if !limit.AllowsTwice(Len(&v)) {
		return false
	}
	for member, score := range allItems(&v) {
		// Only a tree keeps the sign of zero.
		if size += packedSize(member); !limit.Allows(len(member), size) || score == 0 && math.Signbit(score) {
			return false
		}
	}
	return true
}

func (d definition) Shrink(k *engine.Key, _ *engine.Limits) {
	old, size := k.Detached(), countBytes
	for member := range allItems(&old) {
		size += packedSize(member)
	}
	b := k.Reform(packed, size)
	clear(b[:countBytes])
	packedSet(b).addToLen(Len(&old))
	b = b[countBytes:]
	for member, score := range allItems(&old) {
		writePacked(b, member, score)
		b = b[packedSize(member):]
	}
	d.Free(old)
}
