// Package bucket has hash sets whose members lie side by side in buckets, so
// that a member costs no block, no reference and no empty cell.
//
// A directory chooses the bucket by the leading bits of a member's position, the
// top 32 bits of its hash. A bucket's block is as large as its members need. A
// full bucket splits, and two sparse halves join. Buckets lie in the order of
// their positions whatever their number, which makes a position a scan cursor.
//
// A set may live in an arena and be moved by copying. Its zero value is empty.
// Nothing here locks.
package bucket

import (
	"iter"
	"math/rand/v2"

	"github.com/shoal/shoal/internal/arena"
)

type directory struct {
	// entries is an array of 1<<depth references. A bucket fills a run of them.
	entries arena.Ref
	depth   uint8
	count   uint32
	// deepest counts the buckets that have only one entry.
	deepest uint32
}

// header starts every bucket. Its members' positions share their first depth bits.
type header struct {
	count, depth uint8
	// bytes is the size of the members.
	bytes uint16
}

// layout is what the directory needs of a kind of bucket. It frees the buckets
// that it is given, and leaves the new ones' depths to be filled in.
type layout interface {
	capacity() int
	split(a *arena.Arena, whole arena.Ref, bit uint32) (low, high arena.Ref)
	join(a *arena.Arena, low, high arena.Ref) arena.Ref
}

// Place names a member until its set changes.
type Place struct {
	bucket arena.Ref
	index  int
}

const refBytes = 4

func position(hash uint64) uint32 { return uint32(hash >> 32) }

// headerOf may use Glance because a bucket is never a large block.
func headerOf(a *arena.Arena, bucket arena.Ref) *header { return arena.Glance[header](a, bucket, 0) }

// width is how many positions a bucket has, less one.
func (h *header) width() uint32 { return ^uint32(0) >> h.depth }

// Len returns the number of members.
func (d *directory) Len() int { return int(d.count) }

func (d *directory) refs(a *arena.Arena) []arena.Ref {
	return arena.Slice[arena.Ref](a, d.entries, 1<<(d.depth&31))
}

func (d *directory) indexOf(position uint32) uint32 {
	return uint32(uint64(position) << (d.depth & 31) >> 32)
}

func (d *directory) at(a *arena.Arena, position uint32) arena.Ref {
	return d.refs(a)[d.indexOf(position)]
}

// point makes a bucket the one of that depth around position.
func (d *directory) point(a *arena.Arena, position uint32, depth uint8, bucket arena.Ref) {
	headerOf(a, bucket).depth = depth
	length := uint32(1) << (d.depth - depth)
	run := d.refs(a)[d.indexOf(position)&-length:][:length]
	for i := range run {
		run[i] = bucket
	}
}

// start gives an empty set its first bucket.
func (d *directory) start(a *arena.Arena, bucket arena.Ref) {
	*d = directory{entries: a.Alloc(refBytes), deepest: 1}
	d.point(a, 0, 0, bucket)
}

// resize moves a bucket to a block of another size, with its first keep bytes.
func (d *directory) resize(a *arena.Arena, position uint32, bucket arena.Ref, keep, size int) arena.Ref {
	moved := a.Alloc(size)
	copy(a.Bytes(moved, 0, keep), a.Bytes(bucket, 0, keep))
	a.Free(bucket)
	d.point(a, position, headerOf(a, moved).depth, moved)
	return moved
}

// split divides the bucket around position, and returns the half that has it.
func (d *directory) split(a *arena.Arena, position uint32, l layout) arena.Ref {
	whole := d.at(a, position)
	depth := headerOf(a, whole).depth
	if depth == d.depth {
		d.redraw(a, depth+1)
	}
	if depth+1 == d.depth {
		d.deepest += 2
	}
	bit := uint32(1) << (31 - depth)
	low, high := l.split(a, whole, bit)
	d.point(a, position&^bit, depth+1, low)
	d.point(a, position|bit, depth+1, high)
	return d.at(a, position)
}

// removed follows the removal of a member at position.
func (d *directory) removed(a *arena.Arena, position uint32, l layout) {
	d.count--
	for half := l.capacity() / 2; ; {
		one := d.at(a, position)
		h := *headerOf(a, one)
		if h.depth == 0 || int(h.count) > half/2 {
			break
		}
		other := d.at(a, position^(h.width()+1))
		if o := headerOf(a, other); o.depth != h.depth || int(h.count+o.count) > l.capacity()*3/4 {
			break
		}
		d.point(a, position, h.depth-1, l.join(a, one, other))
		if h.depth == d.depth {
			d.deepest -= 2
		}
	}
	// Halving waits until the set has shrunk well, or one bucket could have it go to and fro.
	for d.deepest == 0 && int(d.count) < l.capacity()<<d.depth/8 {
		d.redraw(a, d.depth-1)
	}
	if d.count == 0 {
		d.free(a, nil)
	}
}

// redraw changes the directory's depth by one.
func (d *directory) redraw(a *arena.Arena, depth uint8) {
	old, from := d.entries, d.refs(a)
	d.entries, d.depth, d.deepest = a.Alloc(refBytes<<depth), depth, 0
	if to := d.refs(a); len(to) > len(from) {
		for i, bucket := range from {
			to[2*i], to[2*i+1] = bucket, bucket
		}
	} else {
		for i := range to {
			if to[i] = from[2*i]; depth == 0 || to[i] != from[2*(i^1)] {
				d.deepest++
			}
		}
	}
	a.Free(old)
}

// buckets yields each one, and has read what it needs of it by then.
func (d *directory) buckets(a *arena.Arena) iter.Seq[arena.Ref] {
	return func(yield func(arena.Ref) bool) {
		const ahead, lines = 6, 4
		if d.entries == 0 {
			return
		}
		for i, refs := 0, d.refs(a); i < len(refs); {
			bucket := refs[i]
			i += 1 << (d.depth - headerOf(a, bucket).depth)
			for line := range uint32(lines) {
				a.Prefetch(refs[min(i+ahead, len(refs)-1)], line*lineBytes)
			}
			if !yield(bucket) {
				return
			}
		}
	}
}

// free calls first, if set, for each bucket before it goes.
func (d *directory) free(a *arena.Arena, first func(arena.Ref)) {
	for bucket := range d.buckets(a) {
		if first != nil {
			first(bucket)
		}
		a.Free(bucket)
	}
	if d.entries != 0 {
		a.Free(d.entries)
	}
	*d = directory{}
}

// scan returns the bucket at a cursor and the next cursor. If the set has shrunk
// since the cursor was given, the bucket has members from before it too.
func (d *directory) scan(a *arena.Arena, cursor uint32) (bucket arena.Ref, whole bool, next uint32) {
	bucket = d.at(a, cursor)
	width := headerOf(a, bucket).width()
	return bucket, cursor&width == 0, (cursor | width) + 1
}

// random draws places that a member could have until one has.
func (d *directory) random(a *arena.Arena, random *rand.Rand, capacity int) Place {
	for refs := d.refs(a); ; {
		draw := random.Uint64()
		i, index := d.indexOf(position(draw)), int(uint64(uint32(draw))*uint64(capacity)>>32)
		if (i == 0 || refs[i] != refs[i-1]) && index < int(headerOf(a, refs[i]).count) {
			return Place{refs[i], index}
		}
	}
}

// memoryUsage estimates from about that many members, unless samples is 0.
func (d *directory) memoryUsage(a *arena.Arena, samples int, sizeOf func(arena.Ref) int) int {
	if d.count == 0 {
		return 0
	}
	bytes, seen := 0, 0
	for bucket := range d.buckets(a) {
		bytes += sizeOf(bucket)
		if seen += int(headerOf(a, bucket).count); samples != 0 && seen >= samples {
			break
		}
	}
	return a.Size(d.entries) + int(float64(bytes)*(float64(d.count)/float64(seen)))
}

// compact offers blocks to arena.Move until the step is over, and reports whether
// it reached the end. then, if set, is called for each bucket afterwards.
func (d *directory) compact(a *arena.Arena, at arena.Cursor, then func(arena.Ref)) bool {
	if d.count == 0 {
		at[0] = 0
		return true
	}
	if at[0] == 0 {
		a.Move(&d.entries)
	}
	for {
		bucket, _, next := d.scan(a, uint32(at[0]))
		if a.Move(&bucket) {
			d.point(a, uint32(at[0]), headerOf(a, bucket).depth, bucket)
		}
		if a.Spend(1); then != nil {
			then(bucket)
		}
		if at[0] = uint64(next); next == 0 || a.StepOver() {
			return next == 0
		}
	}
}
