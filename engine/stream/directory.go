package stream

import (
	"bytes"
	"iter"

	"github.com/shoal/shoal/internal/arena"
	"github.com/shoal/shoal/internal/btree"
	"github.com/shoal/shoal/internal/piecewise"
)

// named is a block that holds a T and then a name. Only compaction moves it.
type named[T any] struct {
	body      T
	block     arena.Ref
	nameBytes uint32
}

func (n *named[T]) name(a *arena.Arena) []byte {
	return a.Bytes(n.block, arena.SizeOf[named[T]](), int(n.nameBytes))
}

// directory keeps named blocks in the order of their names.
type directory[T any] struct{ btree.Tree[arena.Ref] }

func compareName[T any](a *arena.Arena, block arena.Ref, name []byte) int {
	return bytes.Compare(arena.At[named[T]](a, block).name(a), name)
}

func (d *directory[T]) get(a *arena.Arena, name []byte) *named[T] {
	if block := d.Find(a, func(block *arena.Ref) int { return compareName[T](a, *block, name) }); block != nil {
		return arena.At[named[T]](a, *block)
	}
	return nil
}

// obtain returns the block of that name, which it makes with a zero body if need be.
func (d *directory[T]) obtain(a *arena.Arena, name []byte) (n *named[T], made bool) {
	if n = d.get(a, name); n != nil {
		return n, false
	}
	block := a.Alloc(arena.SizeOf[named[T]]() + len(name))
	n = arena.At[named[T]](a, block)
	*n = named[T]{block: block, nameBytes: uint32(len(name))}
	piecewise.Copy(n.name(a), name)
	d.Insert(a, func(block *arena.Ref) int { return compareName[T](a, *block, name) }, block)
	return n, true
}

// drop frees a block, but nothing that its body refers to.
func (d *directory[T]) drop(a *arena.Arena, n *named[T]) {
	d.Remove(a, func(block *arena.Ref) int { return compareName[T](a, *block, n.name(a)) })
	a.Free(n.block)
}

func (d *directory[T]) all(a *arena.Arena) iter.Seq[*named[T]] {
	return func(yield func(*named[T]) bool) {
		d.From(a, nil)(func(block *arena.Ref) bool { return yield(arena.At[named[T]](a, *block)) })
	}
}

// allBlocks visits the directory's blocks, each after within has seen its body.
func (d *directory[T]) allBlocks(a *arena.Arena, visit func(arena.Ref), within func(*T)) {
	for n := range d.all(a) {
		within(&n.body)
		visit(n.block)
	}
	d.Blocks(a, visit)
}
