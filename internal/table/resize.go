package table

import (
	"sync"

	"github.com/shoal/shoal/internal/arena"
)

// smallBuckets is the size up to which Reserve rebuilds a table.
const smallBuckets = 8

// mergeBelow is the combined count under which two halves become one again.
const mergeBelow = 256

// moving is a key between segments.
type moving struct {
	hash   uint64
	ref    arena.Ref
	marked bool
}

// A buffer takes a segment's keys. On the stack, it would enlarge that of every
// connection that ever made a table grow.
type buffer [maxBuckets * bucketCells]moving

var buffers = sync.Pool{New: func() any { return new(buffer) }}

// drain appends a segment's keys to keys and frees it.
func drain(a *arena.Arena, s segment, keys []moving, keyOf KeyFunc) []moving {
	for cell := range s.cells(a, false) {
		keys = append(keys, moving{Hash(keyOf(a, cell.Ref())), cell.Ref(), cell.Marked()})
	}
	a.Free(s.ref)
	return keys
}

// build makes the segment of that depth around position, out of keys.
func (t *Table) build(a *arena.Arena, position uint32, depth uint8, keys []moving) {
	t.install(a, position, newSegment(a, bucketsFor(len(keys)), depth), keys)
}

func (t *Table) install(a *arena.Arena, position uint32, s segment, keys []moving) {
	for _, key := range keys {
		if cell := s.place(a, key.hash, key.ref); key.marked {
			cell.Mark(true)
		}
	}
	if !t.hasDirectory() {
		t.root = s
		return
	}
	length := uint32(1) << (t.root.depth - s.depth)
	run := t.directory(a)[t.indexOf(position)&-length:][:length]
	for i := range run {
		run[i] = s
	}
}

// Reserve makes room in a small table for count keys, or as many as one
// segment takes, sparing it the steps between. Cells become invalid.
func (t *Table) Reserve(a *arena.Arena, count int, keyOf KeyFunc) {
	buckets := min(maxBuckets, count/(capacity(maxBuckets)/maxBuckets)+1)
	if t.count > 0 && !t.hasDirectory() && t.root.buckets <= smallBuckets && buckets > int(t.root.buckets) {
		room := buffers.Get().(*buffer)
		defer buffers.Put(room)
		keys := drain(a, t.root, room[:0], keyOf)
		t.install(a, 0, newSegment(a, buckets, 0), keys)
	}
}

func (t *Table) grow(a *arena.Arena, at uint32, keyOf KeyFunc) {
	s, room := *t.segmentAt(a, at), buffers.Get().(*buffer)
	defer buffers.Put(room)
	keys := drain(a, s, room[:0], keyOf)
	if s.buckets < maxBuckets {
		t.build(a, at, s.depth, keys)
		return
	}
	if s.depth == t.root.depth {
		t.resizeDirectory(a, s.depth+1)
	}
	bit, low := uint32(1)<<(31-s.depth), 0
	for i, key := range keys {
		if position(key.hash)&bit == 0 {
			keys[i], keys[low] = keys[low], key
			low++
		}
	}
	t.build(a, at&^bit, s.depth+1, keys[:low])
	t.build(a, at|bit, s.depth+1, keys[low:])
}

func (t *Table) shrink(a *arena.Arena, at uint32, keyOf KeyFunc) {
	s := *t.segmentAt(a, at)
	var halves [32]segment
	merged, count, depth := halves[:0], int(s.count), s.depth
	for ; depth > 0; depth-- {
		half := *t.segmentAt(a, at^1<<(32-depth))
		if half.depth != depth || count+int(half.count) >= mergeBelow {
			break
		}
		merged, count = append(merged, half), count+int(half.count)
	}
	if len(merged) == 0 && bucketsFor(count)*2 > int(s.buckets) {
		return
	}
	room := buffers.Get().(*buffer)
	defer buffers.Put(room)
	keys := drain(a, s, room[:0], keyOf)
	for _, half := range merged {
		keys = drain(a, half, keys, keyOf)
	}
	t.build(a, at, depth, keys)
	if len(merged) > 0 && s.depth == t.root.depth {
		t.resizeDirectory(a, t.deepest(a, at))
	}
}

// deepest returns the greatest depth of a segment. It looks onward from a
// position, where a deletion in scan order has left the deep ones.
func (t *Table) deepest(a *arena.Arena, from uint32) (depth uint8) {
	directory, start := t.directory(a), int(t.indexOf(from))
	for i := 0; i < len(directory) && depth < t.root.depth; i++ {
		depth = max(depth, directory[(start+i)&(len(directory)-1)].depth)
	}
	return depth
}

func (t *Table) resizeDirectory(a *arena.Arena, depth uint8) {
	if depth == t.root.depth {
		return
	}
	old := *t
	if depth == 0 {
		t.root = old.directory(a)[0]
	} else {
		t.root = segment{ref: a.Alloc(arena.SizeOf[segment]() << depth), depth: depth}
		directory := t.directory(a)
		for i := range directory {
			directory[i] = *old.segmentAt(a, uint32(i)<<(32-depth))
		}
	}
	if old.hasDirectory() {
		a.Free(old.root.ref)
	}
}
