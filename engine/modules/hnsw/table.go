package hnsw

import (
	"math/bits"
	"slices"

	"github.com/shoal/shoal/engine/extension"
)

const pageBytes = 128 << 10

// table is rows of one width in an arena's blocks. A page holds 1<<shift rows, so growth
// copies nothing, except that a first page on its own doubles and halves.
type table[T byte | ID] struct {
	pages    [][]T
	refs     []extension.Ref
	shift    uint
	width    int
	capacity int // in rows
	bytes    int
}

func newTable[T byte | ID](width int) table[T] {
	rows := max(1, pageBytes/(width*extension.SizeOf[T]()))
	return table[T]{width: width, shift: uint(bits.Len(uint(rows)) - 1)}
}

func (t *table[T]) row(id ID) []T { return rowOf(t.pages, t.shift, t.width, id) }

func rowOf[T byte | ID](pages [][]T, shift uint, width int, id ID) []T {
	at := int(id&(1<<(shift&31)-1)) * width
	return pages[id>>(shift&31)][at : at+width : at+width]
}

// fit follows a change by one in the number of rows. A new row holds anything.
func (t *table[T]) fit(a *extension.Arena, rows int) {
	full := 1 << t.shift
	switch {
	case rows > t.capacity && (t.capacity == 0 || t.capacity >= full):
		t.addPage(a, min(max(1, t.capacity), full))
	case rows > t.capacity:
		t.resizeFirst(a, 2*t.capacity)
	case len(t.pages) > 1 && rows <= t.capacity-full-full/2:
		t.dropPage(a)
	case len(t.pages) == 1 && rows < t.capacity/4:
		t.resizeFirst(a, t.capacity/2)
	}
}

func (t *table[T]) addPage(a *extension.Arena, rows int) {
	bytes := rows * t.width * extension.SizeOf[T]()
	if t.capacity += rows; a == nil {
		t.pages, t.bytes = append(t.pages, make([]T, rows*t.width)), t.bytes+bytes
		return
	}
	ref := a.Alloc(bytes)
	t.refs, t.pages = append(t.refs, ref), append(t.pages, extension.Slice[T](a, ref, rows*t.width))
	t.bytes += a.Size(ref)
}

func (t *table[T]) dropPage(a *extension.Arena) {
	last := len(t.pages) - 1
	if t.capacity -= len(t.pages[last]) / t.width; a == nil {
		t.bytes -= len(t.pages[last]) * extension.SizeOf[T]()
	} else {
		t.bytes -= a.Size(t.refs[last])
		a.Free(t.refs[last])
		t.refs = Trimmed(t.refs[:last])
	}
	t.pages[last] = nil
	t.pages = Trimmed(t.pages[:last])
}

func (t *table[T]) resizeFirst(a *extension.Arena, rows int) {
	t.addPage(a, rows)
	copy(t.pages[1], t.pages[0])
	slices.Reverse(t.pages)
	slices.Reverse(t.refs)
	t.dropPage(a)
}

func (t *table[T]) heapBytes() int {
	return cap(t.pages)*sliceBytes + cap(t.refs)*extension.SizeOf[extension.Ref]()
}

func (t *table[T]) free(a *extension.Arena) {
	for _, ref := range t.refs {
		a.Free(ref)
	}
}

func (t *table[T]) compact(a *extension.Arena, at extension.Cursor) (done bool) {
	return CompactBlocks(a, at, t.refs, &t.bytes, func(i int) {
		t.pages[i] = extension.Slice[T](a, t.refs[i], len(t.pages[i]))
	})
}

// CompactBlocks is extension.Blocks.Compact for a list of blocks whose sizes add up to *bytes.
func CompactBlocks(a *extension.Arena, at extension.Cursor, refs []extension.Ref, bytes *int, moved func(i int)) (done bool) {
	for ; at[0] < uint64(len(refs)); at[0]++ {
		if a.StepOver() {
			return false
		}
		ref := &refs[at[0]]
		if before := a.Size(*ref); a.Move(ref) {
			*bytes += a.Size(*ref) - before
			moved(int(at[0]))
		}
	}
	at[0] = 0
	return true
}

// Trimmed gives back the room of a slice that is mostly unused.
func Trimmed[T any](s []T) []T {
	if len(s) < cap(s)/4 {
		return slices.Clone(s)
	}
	return s
}

// Vacate does to a slice indexed by ID what Index.Remove does to the nodes.
func Vacate[T any](s []T, id ID) []T {
	last := len(s) - 1
	s[id] = s[last]
	clear(s[last:])
	return Trimmed(s[:last])
}
