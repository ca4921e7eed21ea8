// Package btree is a B+tree that lives in an arena.
package btree

import (
	"iter"

	"github.com/shoal/shoal/internal/arena"
)

// Fanout is the most items in a node.
const Fanout = 64

// Tree is a B+tree of items that hold no pointers. It is tuned for a queue:
// adding at the end leaves full nodes, and removing at the front moves nothing.
// A pointer to an item is valid until the tree next gains or loses one.
type Tree[T any] struct {
	root          node
	height, count uint32
}

// node is a block of items or, above the leaves, of branches. Only a root has
// room for fewer than Fanout.
type node struct {
	block              arena.Ref
	start, count, room uint8
}

type branch[T any] struct {
	// first is a copy of the first item below, good only for its key.
	first T
	below node
}

// Probe compares an item with the key that is sought.
type Probe[T any] func(*T) int

func elements[E any](a *arena.Arena, n node) []E {
	if n.count == 0 {
		return nil
	}
	return arena.Slice[E](a, n.block, int(n.start+n.count))[n.start:]
}

func newNode[E any](a *arena.Arena, room int, from []E) node {
	n := node{block: a.Alloc(room * arena.SizeOf[E]()), count: uint8(len(from)), room: uint8(room)}
	copy(elements[E](a, n), from)
	return n
}

// pack moves a node's elements to the start of its block, which it returns.
func pack[E any](a *arena.Arena, n *node) []E {
	all := arena.Slice[E](a, n.block, int(n.room))
	copy(all, elements[E](a, *n))
	n.start = 0
	return all
}

// put inserts an element, and returns the right half if the node had to split.
// rightmost says that no node follows this one.
func put[E any](a *arena.Arena, n *node, i int, e E, rightmost bool) (right node) {
	switch {
	case n.count == Fanout:
		keep := Fanout / 2
		if rightmost && i == Fanout {
			keep = Fanout
		}
		right, n.count = newNode(a, Fanout, elements[E](a, *n)[keep:]), uint8(keep)
		if i >= keep {
			n, i = &right, i-keep
		}
	case n.count == n.room:
		old := *n
		if *n = newNode(a, max(1, 2*int(n.room)), elements[E](a, old)); old.block != 0 {
			a.Free(old.block)
		}
	case n.start+n.count == n.room:
		pack[E](a, n)
	}
	n.count++
	all := elements[E](a, *n)
	copy(all[i+1:], all[i:])
	all[i] = e
	return right
}

func cut[E any](a *arena.Arena, n *node, i int) {
	if n.count == 1 {
		a.Free(n.block)
		*n = node{}
		return
	}
	if i == 0 {
		n.start++
	} else {
		all := elements[E](a, *n)
		copy(all[i:], all[i+1:])
	}
	n.count--
}

func join[E any](a *arena.Arena, left *node, right node) {
	copy(pack[E](a, left)[left.count:], elements[E](a, right))
	left.count += right.count
	a.Free(right.block)
}

// search returns how many items are below the key, and whether the next has it.
func search[T any](items []T, key Probe[T]) (int, bool) {
	low, high := 0, len(items)
	for middle := high - 1; low < high; {
		switch order := key(&items[middle]); {
		case order == 0:
			return middle, true
		case order < 0:
			low = middle + 1
		default:
			high = middle
		}
		// A queue is used at its ends, so those are tried first.
		if middle = (low + high) / 2; low == 0 && high == len(items)-1 {
			middle = 0
		}
	}
	return low, false
}

// route returns the last branch that starts at or below the key, or else the first.
func route[T any](branches []branch[T], key Probe[T]) int {
	low, high := 1, len(branches)-1
	if key(&branches[high].first) <= 0 {
		return high
	}
	for middle := low; low < high; middle = (low + high) / 2 {
		if key(&branches[middle].first) <= 0 {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return low - 1
}

// warm fetches all of the node below a branch at once, rather than a line for
// each step of a search. The nodes at the ends are in the cache already.
func warm[T any](a *arena.Arena, branches []branch[T], i int, height uint32) {
	const lineBytes = 64
	if i == 0 || i == len(branches)-1 {
		return
	}
	n, size := branches[i].below, arena.SizeOf[T]()
	if height > 1 {
		size = arena.SizeOf[branch[T]]()
	}
	for at := int(n.start) * size; at < int(n.start+n.count+1)*size; at += lineBytes {
		a.Prefetch(n.block, uint32(at))
	}
}

func firstBelow[T any](a *arena.Arena, n node, height uint32) T {
	if height == 0 {
		return elements[T](a, n)[0]
	}
	return elements[branch[T]](a, n)[0].first
}

// leaf returns the items among which the key belongs.
func (t *Tree[T]) leaf(a *arena.Arena, key Probe[T]) []T {
	n := t.root
	for range t.height {
		branches := elements[branch[T]](a, n)
		n = branches[route(branches, key)].below
	}
	return elements[T](a, n)
}

// Len returns the number of items.
func (t *Tree[T]) Len() int { return int(t.count) }

// Find returns the item that has the key, or nil.
func (t *Tree[T]) Find(a *arena.Arena, key Probe[T]) *T {
	items := t.leaf(a, key)
	if i, found := search(items, key); found {
		return &items[i]
	}
	return nil
}

// Floor returns the last item at or below the key, or nil.
func (t *Tree[T]) Floor(a *arena.Arena, key Probe[T]) *T {
	items := t.leaf(a, key)
	i, found := search(items, key)
	if found {
		return &items[i]
	} else if i > 0 {
		return &items[i-1]
	}
	return nil
}

// Ceiling returns the first item at or above the key, or nil.
func (t *Tree[T]) Ceiling(a *arena.Arena, key Probe[T]) (found *T) {
	ascend(a, t.root, t.height, key, func(item *T) bool {
		found = item
		return false
	})
	return found
}

// First returns the least item, or nil.
func (t *Tree[T]) First(a *arena.Arena) *T { return t.end(a, 0) }

// Last returns the greatest item, or nil.
func (t *Tree[T]) Last(a *arena.Arena) *T { return t.end(a, 1) }

func (t *Tree[T]) end(a *arena.Arena, side uint8) *T {
	if t.count == 0 {
		return nil
	}
	n := t.root
	for range t.height {
		n = elements[branch[T]](a, n)[side*(n.count-1)].below
	}
	return &elements[T](a, n)[side*(n.count-1)]
}

// From yields the items at or above the key or, if that is nil, all of them.
// The loop must not add or remove any.
func (t *Tree[T]) From(a *arena.Arena, key Probe[T]) iter.Seq[*T] {
	return func(yield func(*T) bool) { ascend(a, t.root, t.height, key, yield) }
}

func ascend[T any](a *arena.Arena, n node, height uint32, key Probe[T], yield func(*T) bool) bool {
	i := 0
	if height == 0 {
		items := elements[T](a, n)
		if key != nil {
			i, _ = search(items, key)
		}
		for i < len(items) && yield(&items[i]) {
			i++
		}
		return i == len(items)
	}
	branches := elements[branch[T]](a, n)
	if key != nil {
		i = route(branches, key)
	}
	for i < len(branches) && ascend(a, branches[i].below, height-1, key, yield) {
		i, key = i+1, nil
	}
	return i == len(branches)
}

// Insert adds an item that has the key. If there is one already, it returns that instead.
func (t *Tree[T]) Insert(a *arena.Arena, key Probe[T], item T) (existing *T) {
	right, existing := insert(a, &t.root, t.height, key, item, true)
	if right.count > 0 {
		t.root = newNode(a, 2, []branch[T]{{firstBelow[T](a, t.root, t.height), t.root}, {firstBelow[T](a, right, t.height), right}})
		t.height++
	}
	if existing == nil {
		t.count++
	}
	return existing
}

func insert[T any](a *arena.Arena, n *node, height uint32, key Probe[T], item T, rightmost bool) (right node, existing *T) {
	if height == 0 {
		items := elements[T](a, *n)
		i, found := search(items, key)
		if found {
			return node{}, &items[i]
		}
		return put(a, n, i, item, rightmost), nil
	}
	branches := elements[branch[T]](a, *n)
	i := route(branches, key)
	warm(a, branches, i, height)
	b := &branches[i]
	right, existing = insert(a, &b.below, height-1, key, item, rightmost && i == len(branches)-1)
	if i == 0 {
		b.first = firstBelow[T](a, b.below, height-1)
	}
	if right.count > 0 {
		right = put(a, n, i+1, branch[T]{firstBelow[T](a, right, height-1), right}, rightmost)
	}
	return right, existing
}

// Remove takes out the item that has the key.
func (t *Tree[T]) Remove(a *arena.Arena, key Probe[T]) (item T, found bool) {
	if item, found = remove(a, &t.root, t.height, key); found {
		t.count--
	}
	for ; t.height > 0 && t.root.count == 1; t.height-- {
		block := t.root.block
		t.root = elements[branch[T]](a, t.root)[0].below
		a.Free(block)
	}
	return item, found
}

func remove[T any](a *arena.Arena, n *node, height uint32, key Probe[T]) (item T, found bool) {
	if height == 0 {
		items := elements[T](a, *n)
		i, found := search(items, key)
		if found {
			item = items[i]
			cut[T](a, n, i)
		}
		return item, found
	}
	branches := elements[branch[T]](a, *n)
	i := route(branches, key)
	warm(a, branches, i, height)
	b := &branches[i]
	if item, found = remove(a, &b.below, height-1, key); b.below.count == 0 {
		cut[branch[T]](a, n, i)
		return item, found
	}
	b.first = firstBelow[T](a, b.below, height-1)
	for j := max(i, 1); j <= i+1 && j < len(branches); j++ {
		left, right := &branches[j-1].below, branches[j].below
		if left.count+right.count > Fanout*3/4 {
			continue
		}
		if height == 1 {
			join[T](a, left, right)
		} else {
			join[branch[T]](a, left, right)
		}
		cut[branch[T]](a, n, j)
		break
	}
	return item, found
}

// MemoryUsage returns the size of the tree's own blocks. Unless exact, it
// takes a tall tree's nodes to be three quarters full.
func (t *Tree[T]) MemoryUsage(a *arena.Arena, exact bool) (bytes int) {
	if !exact && t.height > 1 {
		return t.Len() * arena.SizeOf[T]() * 4 / 3
	}
	t.Blocks(a, func(block arena.Ref) { bytes += a.Size(block) })
	return bytes
}

// Blocks visits the tree's own blocks, each after those below it.
func (t *Tree[T]) Blocks(a *arena.Arena, visit func(arena.Ref)) {
	blocksBelow[T](a, t.root, t.height, visit)
}

func blocksBelow[T any](a *arena.Arena, n node, height uint32, visit func(arena.Ref)) {
	if height > 0 {
		for _, b := range elements[branch[T]](a, n) {
			blocksBelow[T](a, b.below, height-1, visit)
		}
	}
	if n.block != 0 {
		visit(n.block)
	}
}
