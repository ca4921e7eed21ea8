package zset

import (
	"sort"

	"github.com/shoal/shoal/engine/dict"
	"github.com/shoal/shoal/internal/arena"
	"github.com/shoal/shoal/internal/table"
)

// tree is a large sorted set: a counted B+tree of entries, and a table that
// finds them by member. An entry knows its leaf and a node its parent, so a
// member's score, rank and removal need no search and no comparison.
//
// No node is empty. One that has fallen to a quarter merges with a neighbour
// that has room.
type tree struct {
	members table.Table
	root    arena.Ref
}

// place is an item of a leaf.
type place struct {
	leaf  arena.Ref
	index int
}

func placeOf(a *arena.Arena, entry arena.Ref) place {
	leaf := *leafRefOf(a, entry)
	return place{leaf, nodeAt(a, leaf).indexOf(entry)}
}

func (p place) score(a *arena.Arena) float64 { return nodeAt(a, p.leaf).scores[p.index] }

func (p place) rank(a *arena.Arena) int {
	rank := uint32(p.index)
	for n := nodeAt(a, p.leaf); n.parent != 0; {
		parent := branchAt(a, n.parent)
		for _, size := range parent.sizes[:n.place] {
			rank += size
		}
		n = &parent.node
	}
	return int(rank)
}

func (t *tree) find(a *arena.Arena, member []byte) (place, bool) {
	cell := t.members.Find(a, table.Hash(member), member, memberOf)
	if !cell.Found() {
		return place{}, false
	}
	return placeOf(a, cell.Ref()), true
}

func (t *tree) at(a *arena.Arena, rank int) place {
	ref := t.root
	for nodeAt(a, ref).height > 0 {
		b, i := branchAt(a, ref), 0
		for ; rank >= int(b.sizes[i]); i++ {
			rank -= int(b.sizes[i])
		}
		ref = b.children[i]
	}
	return place{ref, rank}
}

// countBelow returns how many items there are before a bound.
func (t *tree) countBelow(a *arena.Arena, b *bound) int { return t.seek(a, b).rank(a) }

// seek returns the place after the items before a bound, which may be a leaf's end.
func (t *tree) seek(a *arena.Arena, b *bound) place {
	for ref := t.root; ; {
		n := nodeAt(a, ref)
		below := sort.Search(int(n.n), func(i int) bool {
			if b.byMember {
				return !b.after(0, memberOf(a, n.entries[i]))
			}
			return !b.after(n.scores[i], nil)
		})
		if n.height == 0 {
			return place{ref, below}
		}
		ref = branchAt(a, ref).children[max(below-1, 0)]
	}
}

// add takes a member that is not in the tree.
func (t *tree) add(a *arena.Arena, member []byte, score float64) {
	size := leafRefBytes + dict.Size(member)
	entry := a.Alloc(size)
	dict.Put(a.Bytes(entry, leafRefBytes, size-leafRefBytes), member)
	t.members.Insert(a, table.Hash(member), entry, memberOf)
	t.link(a, entry, member, score)
}

func (t *tree) link(a *arena.Arena, entry arena.Ref, member []byte, score float64) {
	if t.root == 0 {
		t.root = newNode(a, 0)
	}
	ref := t.root
	for n := nodeAt(a, ref); n.height > 0; n = nodeAt(a, ref) {
		ref = branchAt(a, ref).children[max(n.countBefore(a, score, member)-1, 0)]
	}
	i := nodeAt(a, ref).countBefore(a, score, member)
	if nodeAt(a, ref).n == fanout {
		ref, i = spill(a, ref, i)
	}
	ref, i = t.open(a, ref, i)
	leaf := nodeAt(a, ref)
	leaf.entries[i], leaf.scores[i], *leafRefOf(a, entry) = entry, score, ref
	if addToSizes(a, leaf, 1); i == 0 {
		publishFirst(a, leaf)
	}
}

// spill moves some items of a full leaf to a neighbour that has room, and returns
// where an index of the leaf now is. Splits alone would leave leaves a third empty.
func spill(a *arena.Arena, ref arena.Ref, i int) (arena.Ref, int) {
	const leastRoom = 4
	n := nodeAt(a, ref)
	if n.parent == 0 {
		return ref, i
	}
	parent, at := branchAt(a, n.parent), int(n.place)
	roomIn := func(at int) int {
		if at < 0 || at == int(parent.n) {
			return 0
		}
		return fanout - int(parent.sizes[at])
	}
	before, after := roomIn(at-1), roomIn(at+1)
	count := max(before, after) / 2
	switch {
	case max(before, after) < leastRoom:
		return ref, i
	case before > after:
		leftRef := parent.children[at-1]
		left := nodeAt(a, leftRef)
		moveItems(a, leftRef, int(left.n), ref, 0, count)
		moveItems(a, ref, 0, ref, count, fanout-count)
		left.n, n.n = left.n+uint8(count), n.n-uint8(count)
		adopt(a, n.parent, at-1, leftRef)
		if adopt(a, n.parent, at, ref); i <= count {
			return leftRef, int(left.n) - count + i
		}
		return ref, i - count
	}
	rightRef := parent.children[at+1]
	right := nodeAt(a, rightRef)
	moveItems(a, rightRef, count, rightRef, 0, int(right.n))
	moveItems(a, rightRef, 0, ref, fanout-count, count)
	n.n, right.n = n.n-uint8(count), right.n+uint8(count)
	adopt(a, n.parent, at, ref)
	if adopt(a, n.parent, at+1, rightRef); i > int(n.n) {
		return rightRef, i - int(n.n)
	}
	return ref, i
}

// open makes a gap at an index of a node, splitting the node if it is full,
// and returns where the gap ended up.
func (t *tree) open(a *arena.Arena, ref arena.Ref, i int) (arena.Ref, int) {
	if n := nodeAt(a, ref); n.n == fanout {
		keep := fanout / 2
		if n.height == 0 && n.next == 0 && i == fanout {
			keep = fanout - 1 // Scores that only rise, such as times, leave full leaves.
		}
		if right := t.split(a, ref, keep); i > keep {
			ref, i = right, i-keep
		}
	}
	n := nodeAt(a, ref)
	moveItems(a, ref, i+1, ref, i, int(n.n)-i)
	n.n++
	return ref, i
}

// split moves all but the first keep items of a node to a new one after it.
func (t *tree) split(a *arena.Arena, ref arena.Ref, keep int) arena.Ref {
	left := nodeAt(a, ref)
	if left.parent == 0 {
		t.root = newNode(a, left.height+1)
		nodeAt(a, t.root).n = 1
		adopt(a, t.root, 0, ref)
	}
	// The gap is opened first: a split of the parent counts the sizes as they are.
	parent, i := t.open(a, left.parent, int(left.place)+1)
	rightRef := newNode(a, left.height)
	right := nodeAt(a, rightRef)
	moveItems(a, rightRef, 0, ref, keep, int(left.n)-keep)
	left.n, right.n = uint8(keep), left.n-uint8(keep)
	if left.height == 0 {
		if right.prev, right.next, left.next = ref, left.next, rightRef; right.next != 0 {
			nodeAt(a, right.next).prev = rightRef
		}
	}
	// The gap follows the node in the same parent, since it is never first.
	adopt(a, parent, i-1, ref)
	adopt(a, parent, i, rightRef)
	return rightRef
}

func adopt(a *arena.Arena, parent arena.Ref, i int, child arena.Ref) {
	b, n := branchAt(a, parent), nodeAt(a, child)
	b.children[i], b.sizes[i], b.entries[i], b.scores[i] = child, sizeUnder(a, child), n.entries[0], n.scores[0]
	n.parent, n.place = parent, uint8(i)
}

// rescore gives the item at a place another score.
func (t *tree) rescore(a *arena.Arena, p place, member []byte, score float64) {
	leaf, i := nodeAt(a, p.leaf), p.index
	entry, last := leaf.entries[i], int(leaf.n)-1
	if leaf.scores[0] >= score || score >= leaf.scores[last] {
		t.unlink(a, p, 1)
		t.link(a, entry, member, score)
		return
	}
	// It stays in its leaf, so no size changes.
	to := leaf.countBefore(a, score, member)
	if to > i {
		to--
		moveItems(a, p.leaf, i, p.leaf, i+1, to-i)
	} else {
		moveItems(a, p.leaf, to+1, p.leaf, to, i-to)
	}
	if leaf.entries[to], leaf.scores[to] = entry, score; i == 0 {
		publishFirst(a, leaf)
	}
}

// remove deletes up to count items from a place on, stopping at the end of its
// leaf, and returns how many that was.
func (t *tree) remove(a *arena.Arena, p place, count int) int {
	leaf := nodeAt(a, p.leaf)
	count = min(count, int(leaf.n)-p.index)
	for _, entry := range leaf.entries[p.index:][:count] {
		member := memberOf(a, entry)
		hash := table.Hash(member)
		t.members.Delete(a, hash, t.members.Find(a, hash, member, memberOf), memberOf)
		a.Free(entry)
	}
	t.unlink(a, p, count)
	return count
}

func (t *tree) unlink(a *arena.Arena, p place, count int) {
	addToSizes(a, nodeAt(a, p.leaf), -count)
	t.close(a, p.leaf, p.index, count)
}

// close takes items out of a node, whose ancestors' sizes already leave them out.
func (t *tree) close(a *arena.Arena, ref arena.Ref, i, count int) {
	n := nodeAt(a, ref)
	n.n -= uint8(count)
	if moveItems(a, ref, i, ref, i+count, int(n.n)-i); i == 0 && n.n > 0 {
		publishFirst(a, n)
	}
	switch {
	case n.n == 0:
		t.discard(a, ref)
	case n.parent == 0:
		for n.height > 0 && n.n == 1 {
			t.root = branchAt(a, ref).children[0]
			a.Free(ref)
			ref, n = t.root, nodeAt(a, t.root)
			n.parent, n.place = 0, 0
		}
	case n.n <= fanout/4:
		if parent := branchAt(a, n.parent); !t.merge(a, parent, int(n.place)-1) {
			t.merge(a, parent, int(n.place))
		}
	}
}

// merge joins a branch's children i and i+1, if it has both and they fit with
// room to spare.
func (t *tree) merge(a *arena.Arena, parent *branch, i int) bool {
	if i < 0 || i+1 >= int(parent.n) {
		return false
	}
	leftRef, rightRef := parent.children[i], parent.children[i+1]
	left, right := nodeAt(a, leftRef), nodeAt(a, rightRef)
	if left.n+right.n > fanout*7/8 {
		return false
	}
	moveItems(a, leftRef, int(left.n), rightRef, 0, int(right.n))
	left.n += right.n
	parent.sizes[i] += parent.sizes[i+1]
	t.discard(a, rightRef)
	return true
}

// discard frees a node whose items are gone.
func (t *tree) discard(a *arena.Arena, ref arena.Ref) {
	n := nodeAt(a, ref)
	parent, i := n.parent, int(n.place)
	if n.prev != 0 {
		nodeAt(a, n.prev).next = n.next
	}
	if n.next != 0 {
		nodeAt(a, n.next).prev = n.prev
	}
	if a.Free(ref); parent == 0 {
		t.root = 0
	} else {
		t.close(a, parent, i, 1)
	}
}

// walk yields count items from a place, forward or backward.
func walk(a *arena.Arena, p place, count int, backward bool, yield func([]byte, float64) bool) {
	for leaf := nodeAt(a, p.leaf); count > 0; {
		n, step := min(count, int(leaf.n)-p.index), 1
		if backward {
			n, step = min(count, p.index+1), -1
		}
		for i := 1; i < n; i++ {
			a.Prefetch(leaf.entries[p.index+i*step], 0)
		}
		for i := range n {
			if at := p.index + i*step; !yield(memberOf(a, leaf.entries[at]), leaf.scores[at]) {
				return
			}
		}
		if count -= n; count > 0 && backward {
			leaf = nodeAt(a, leaf.prev)
			p.index = int(leaf.n) - 1
		} else if count > 0 {
			leaf, p.index = nodeAt(a, leaf.next), 0
		}
	}
}

// eachNode visits a subtree, children first, until visit returns false.
func eachNode(a *arena.Arena, ref arena.Ref, visit func(arena.Ref, *node) bool) bool {
	if ref == 0 {
		return true
	}
	n := nodeAt(a, ref)
	for i := 0; n.height > 0 && i < int(n.n); i++ {
		if !eachNode(a, branchAt(a, ref).children[i], visit) {
			return false
		}
	}
	return visit(ref, n)
}

func (t *tree) free(a *arena.Arena) {
	eachNode(a, t.root, func(ref arena.Ref, n *node) bool {
		for i := 0; n.height == 0 && i < int(n.n); i++ {
			a.Free(n.entries[i])
		}
		a.Free(ref)
		return true
	})
	t.members.Free(a)
}

func (t *tree) memoryUsage(a *arena.Arena, samples int) int {
	bytes, seen := 0, 0
	eachNode(a, t.root, func(ref arena.Ref, n *node) bool {
		for i := 0; n.height == 0 && i < int(n.n); i++ {
			bytes, seen = bytes+a.Size(n.entries[i]), seen+1
		}
		bytes += a.Size(ref)
		return samples == 0 || seen < samples*fanout
	})
	return t.members.MemoryUsage(a) + int(float64(bytes)/float64(max(seen, 1))*float64(t.members.Len()))
}
