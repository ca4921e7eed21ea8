package array

import (
	"iter"
	"math/bits"

	"github.com/shoal/shoal/internal/arena"
	"github.com/shoal/shoal/internal/piecewise"
)

const (
	levelBits = 6
	branches  = 1 << levelBits
	nodeBytes = 16
	refBytes  = 4
	// sliceSize is the unit in which ARINFO describes an array: a node of leaves.
	sliceSize = branches * branches
	// aboveRoot is the shift of the root's parent, if it had one.
	aboveRoot = 66
)

// node starts a block. A fork goes on with a reference for each branch in use,
// of which it has at least two; a leaf with its elements, at least one.
type node struct {
	// position is the first index covered, plus the shift in its spare low bits.
	position uint64
	used     uint64 // a bit for each branch
}

// shift is how many bits of an index are left to the nodes below: 0 in a leaf.
func (n *node) shift() uint64 { return n.position % branches }
func (n *node) first() uint64 { return n.position &^ (branches - 1) }
func (n *node) len() int      { return bits.OnesCount64(n.used) }

// branch returns where an index leads, which is past the last branch if the
// node does not cover it.
func (n *node) branch(index uint64) uint64 { return (index ^ n.first()) >> n.shift() }

func (n *node) has(branch uint64) bool { return n.used>>branch&1 != 0 }

// rank counts the branches in use before one.
func (n *node) rank(branch uint64) int { return bits.OnesCount64(n.used & (1<<(branch%64) - 1)) }

// within returns the branches in use that a span touches, and the rank of the first.
func (n *node) within(s span) (set uint64, rank int) {
	if s.high < n.first() {
		return 0, 0
	}
	from, to := n.branch(max(s.low, n.first())), min(n.branch(s.high), branches-1)
	return n.used & (^uint64(0) << from) & (^uint64(0) >> (branches - 1 - to)), n.rank(from)
}

func (a array) node(ref arena.Ref) *node { return arena.At[node](a.arena, ref) }

// fork is a node that is not a leaf. Its block has only the children in use.
type fork struct {
	node
	children [branches]arena.Ref
}

func (a array) fork(ref arena.Ref) *fork { return arena.At[fork](a.arena, ref) }

// newFork returns a fork with one child for each bit of n.used.
func (a array) newFork(n node, children []arena.Ref) arena.Ref {
	ref := a.arena.Alloc(nodeBytes + refBytes*len(children))
	f := a.fork(ref)
	f.node = n
	copy(f.children[:], children)
	return ref
}

// descend follows an index as far as the tree goes. It returns the link to the
// leaf that covers the index, or else to the node at which the path ends.
func (a array) descend(index uint64) (link *arena.Ref, isLeaf bool) {
	for link = &a.root; *link != 0; {
		f := a.fork(*link)
		branch := f.branch(index)
		if f.shift() == 0 || !f.has(branch) {
			return link, f.shift() == 0 && branch < branches
		}
		link = &f.children[f.rank(branch)%branches]
	}
	return link, false
}

func (a array) get(index uint64) (element, bool) {
	link, isLeaf := a.descend(index)
	if !isLeaf {
		return element{}, false
	}
	n := a.node(*link)
	if !n.has(index % branches) {
		return element{}, false
	}
	l, rank := a.leaf(*link), n.rank(index%branches)
	return l.element(a.arena, rank, l.offset(rank)), true
}

// set stores an element. value must not lie in the array.
func (a array) set(index uint64, value []byte) {
	link, isLeaf := a.descend(index)
	if isLeaf {
		a.put(link, index%branches, value)
		return
	}
	leaf := a.arena.Alloc(nodeBytes)
	*a.node(leaf) = node{position: index &^ (branches - 1)}
	a.put(&leaf, index%branches, value)
	if a.attach(link, index, leaf) > levelBits {
		a.slices++
	}
}

// attach adds a leaf where the path to its index ended, and returns its parent's shift.
func (a array) attach(link *arena.Ref, index uint64, leaf arena.Ref) uint64 {
	if *link == 0 {
		*link = leaf
		return aboveRoot
	}
	var children [branches]arena.Ref
	old := a.fork(*link)
	parent := old.node
	if old.branch(index) < branches {
		copy(children[:], old.children[:old.len()])
		a.arena.Free(*link)
	} else { // The two part ways above the old node.
		shift := uint64(bits.Len64(index^old.first())-1) / levelBits * levelBits
		parent.position = index&(^uint64(0)<<(shift+levelBits)) | shift
		parent.used, children[0] = 1<<parent.branch(old.first()), *link
	}
	rank := parent.rank(parent.branch(index))
	copy(children[rank+1:], children[rank:])
	children[rank] = leaf
	parent.used |= 1 << parent.branch(index)
	*link = a.newFork(parent, children[:parent.len()])
	return parent.shift()
}

// remove deletes the elements of a span.
func (a array) remove(s span) {
	if a.root != 0 {
		a.removeUnder(&a.root, aboveRoot, s)
	}
}

// removeUnder leaves the link zero if nothing is left.
func (a array) removeUnder(link *arena.Ref, parentShift uint64, s span) {
	f := a.fork(*link)
	shift := f.shift()
	switch touched, rank := f.within(s); {
	case touched == 0:
		return
	case shift == 0:
		a.drop(link, touched, rank)
	default:
		left := f.node
		for ; touched != 0; touched, rank = touched&(touched-1), rank+1 {
			if a.removeUnder(&f.children[rank], shift, s); f.children[rank] == 0 {
				left.used &^= touched & -touched
			}
		}
		if left != f.node {
			a.prune(link, left)
		}
	}
	if *link == 0 && shift <= levelBits && parentShift > levelBits {
		a.slices--
	}
}

// prune replaces a fork that has lost children with what is left of it.
func (a array) prune(link *arena.Ref, left node) {
	var children [branches]arena.Ref
	f, kept := a.fork(*link), 0
	for _, child := range f.children[:f.len()] {
		if child != 0 {
			children[kept] = child
			kept++
		}
	}
	a.arena.Free(*link)
	if *link = children[0]; kept > 1 {
		*link = a.newFork(left, children[:kept])
	}
}

// length is one more than the last index in use.
func (a array) length() uint64 {
	if a.root == 0 {
		return 0
	}
	f := a.fork(a.root)
	for f.shift() != 0 {
		f = a.fork(f.children[f.len()-1])
	}
	return f.first() + uint64(bits.Len64(f.used))
}

// part is the elements of one leaf that a span holds.
type part struct {
	leaf
	first uint64 // the leaf's first index
	set   uint64 // their branches
	rank  int    // that of the lowest
}

// parts yields those of a span, in its direction.
func (a array) parts(s span) iter.Seq[part] {
	return func(yield func(part) bool) {
		if a.root != 0 {
			a.walk(a.root, s, yield)
		}
	}
}

func (a array) walk(ref arena.Ref, s span, yield func(part) bool) (more bool) {
	f := a.fork(ref)
	touched, rank := f.within(s)
	if f.shift() == 0 {
		return touched == 0 || yield(part{a.leaf(ref), f.first(), touched, rank})
	}
	children := f.children[rank:][:bits.OnesCount64(touched)]
	for i := range children {
		if s.backward {
			i = len(children) - 1 - i
		}
		if !a.walk(children[i], s, yield) {
			return false
		}
	}
	return true
}

// elements yields what a span holds, in its direction. The loop must not change the array.
func (a array) elements(s span) iter.Seq2[uint64, element] {
	return func(yield func(uint64, element) bool) {
		for p := range a.parts(s) {
			if !p.each(a.arena, s.backward, yield) {
				return
			}
		}
	}
}

// clone copies a node of another array, with all that is under it.
func (a array) clone(source array, ref arena.Ref) arena.Ref {
	copied := a.copyBlock(source, ref)
	f := a.fork(copied)
	if f.shift() == 0 {
		for body := range a.leaf(copied).outside(0, f.len()) {
			setBlock(body, a.copyBlock(source, blockOf(body)))
		}
		return copied
	}
	for i, child := range f.children[:f.len()] {
		f.children[i] = a.clone(source, child)
	}
	return copied
}

func (a array) copyBlock(source array, ref arena.Ref) arena.Ref {
	size := source.arena.Size(ref)
	copied := a.arena.Alloc(size)
	piecewise.Copy(a.arena.Bytes(copied, 0, size), source.arena.Bytes(ref, 0, size))
	return copied
}

// measure adds up the blocks and the elements under a node, until it has seen that many leaves.
func (a array) measure(ref arena.Ref, leaves *int) (bytes, elements int) {
	f := a.fork(ref)
	if f.shift() == 0 {
		*leaves--
		for body := range a.leaf(ref).outside(0, f.len()) {
			bytes += a.arena.Size(blockOf(body))
		}
		return bytes + a.arena.Size(ref), f.len()
	}
	seen := 0
	for ; seen < f.len() && *leaves > 0; seen++ {
		b, e := a.measure(f.children[seen], leaves)
		bytes, elements = bytes+b, elements+e
	}
	return bytes + a.arena.Size(ref)*seen/f.len(), elements
}
