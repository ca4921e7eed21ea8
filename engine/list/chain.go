package list

import (
	"sort"

	"github.com/shoal/shoal/internal/arena"
	"github.com/shoal/shoal/internal/piecewise"
)

// A long list is a chain of chunks, each a run in a block of its own. The
// chunks are listed in a directory with room at both ends. Each knows the
// position of its first element on a line that the list slides along, so work
// at either end renumbers nothing, and an index is a binary search away.
type chain struct {
	// bytes adds up the elements' entrySize.
	length, bytes int64
	directory     arena.Ref
	// The directory has capacity entries, of which count from first are in use.
	capacity, first, count uint32
}

// chunk's run is the part of its block from start to stop. It is never empty.
type chunk struct {
	position    int64
	block       arena.Ref
	size        uint32
	start, stop uint32
	elements    uint32
}

const (
	chunkBytes = 2 << 10
	// A chunk for long elements is made to take several, up to this size.
	maxChunkBytes = 32 << 10
)

func (c *chunk) run(a *arena.Arena) []byte {
	return a.Bytes(c.block, int(c.start), int(c.stop-c.start))
}

// exactChunk copies a run into a block of its size.
func exactChunk(a *arena.Arena, run []byte, elements int, position int64) chunk {
	c := chunk{position: position, block: a.Alloc(len(run)), size: uint32(len(run)), stop: uint32(len(run)), elements: uint32(elements)}
	piecewise.Copy(c.run(a), run)
	return c
}

// tighten gives back the room that a chunk away from the ends will not use.
func (c *chunk) tighten(a *arena.Arena) {
	if old := *c; old.stop-old.start < old.size-old.size/8 {
		*c = exactChunk(a, old.run(a), int(old.elements), old.position)
		a.Free(old.block)
	}
}

func (l *chain) chunks(a *arena.Arena) []chunk {
	return arena.Slice[chunk](a, l.directory, int(l.capacity))[l.first:][:l.count]
}

func (l *chain) at(a *arena.Arena, e end) *chunk {
	chunks := l.chunks(a)
	return &chunks[int(e)*(len(chunks)-1)]
}

// recentre moves the chunks to the middle of a directory with room for half as many again.
func (l *chain) recentre(a *arena.Arena) {
	old := *l
	l.capacity = l.count + l.count/2 + 2
	l.directory, l.first = a.Alloc(int(l.capacity)*arena.SizeOf[chunk]()), l.count/4+1
	if old.directory != 0 {
		copy(l.chunks(a), old.chunks(a))
		a.Free(old.directory)
	}
}

// open makes a place for a new chunk at an index, shifting the fewer chunks.
func (l *chain) open(a *arena.Arena, index int) *chunk {
	if l.first == 0 || l.first+l.count == l.capacity {
		l.recentre(a)
	}
	l.count++
	if index < int(l.count)/2 {
		l.first--
		copy(l.chunks(a), l.chunks(a)[1:index+1])
	} else {
		copy(l.chunks(a)[index+1:], l.chunks(a)[index:])
	}
	return &l.chunks(a)[index]
}

// dropEnd forgets n chunks at one end, whose blocks are gone.
func (l *chain) dropEnd(a *arena.Arena, e end, n int) {
	if l.count -= uint32(n); e == head {
		l.first += uint32(n)
	}
	if l.count < l.capacity/8 {
		l.recentre(a)
	}
}

func (l *chain) push(a *arena.Arena, e end, element []byte) {
	size := uint32(entrySize(element))
	var c *chunk
	if l.count > 0 {
		c = l.at(a, e)
	}
	if c == nil || e == head && c.start < size || e == tail && c.size-c.stop < size {
		c = l.extend(a, e, int(size))
	}
	if e == head {
		c.start, c.position = c.start-size, c.position-1
		b := a.Bytes(c.block, int(c.start), int(size)+1)
		putEntry(b, element, 0, b[size])
	} else {
		b := a.Bytes(c.block, int(c.stop)-1, int(size)+1)
		putEntry(b, element, b[0], 0)
		c.stop += size
	}
	c.elements++
	l.length, l.bytes = l.length+1, l.bytes+int64(size)
}

// extend makes room for at least one entry in the chunk at one end, or in a new one.
func (l *chain) extend(a *arena.Arena, e end, entryBytes int) *chunk {
	const leastSpareBytes, spareShare = 256, 32
	full := max(chunkBytes, len(emptyRun)+entryBytes*max(1, min(8, maxChunkBytes/entryBytes)))
	// In a short list a whole chunk of room would be much, so it comes in steps.
	room := entryBytes + max(leastSpareBytes, int(l.bytes/spareShare))
	var position int64
	if l.count > 0 {
		last := l.at(a, e)
		if run := last.run(a); len(run)+entryBytes <= full-full/8 {
			old := last.block
			*last = roomyChunk(a, e, run, min(full, len(run)+room), last.elements, last.position)
			a.Free(old)
			return last
		}
		last.tighten(a)
		position = last.position + int64(e)*int64(last.elements)
	}
	c := l.open(a, int(e)*int(l.count))
	*c = roomyChunk(a, e, emptyRun, min(full, room), 0, position)
	return c
}

// roomyChunk copies a run into a block of at least size bytes, with the room at one end.
func roomyChunk(a *arena.Arena, e end, run []byte, size int, elements uint32, position int64) chunk {
	size = arena.Round(size)
	c := chunk{position: position, block: a.Alloc(size), size: uint32(size), stop: uint32(len(run)), elements: elements}
	if e == head {
		c.start, c.stop = c.size-c.stop, c.size
	}
	copy(c.run(a), run)
	return c
}

// drop removes n elements from one end. The list must have that many.
func (l *chain) drop(a *arena.Arena, e end, n int) {
	for l.length -= int64(n); n > 0; {
		c := l.at(a, e)
		elements, had := int(c.elements), c.stop-c.start
		if n >= elements {
			n, l.bytes = n-elements, l.bytes-int64(had-1)
			a.Free(c.block)
			l.dropEnd(a, e, 1)
			continue
		}
		if run := c.run(a); e == head {
			j := jointOf(run, elements, n)
			run[j.at], c.start, c.position = j.right(run), c.start+uint32(j.at), c.position+int64(n)
		} else {
			j := jointOf(run, elements, elements-n)
			run[j.at], c.stop = j.left, c.start+uint32(j.at)+1
		}
		c.elements, l.bytes = uint32(elements-n), l.bytes-int64(had-(c.stop-c.start))
		return
	}
}

// find returns the index of the chunk with an element, and the element's in it.
func (l *chain) find(a *arena.Arena, index int) (chunkIndex, n int) {
	chunks := l.chunks(a)
	position := chunks[0].position + int64(index)
	chunkIndex = sort.Search(len(chunks), func(i int) bool { return chunks[i].position > position }) - 1
	return chunkIndex, int(position - chunks[chunkIndex].position)
}

// put stores an element at an index, before the one there or in its place.
func (l *chain) put(a *arena.Arena, index int, element []byte, replace bool) {
	i, n := l.find(a, index)
	old := l.chunks(a)[i]
	run, size, elements := old.run(a), entrySize(element), int(old.elements)
	from := jointOf(run, elements, n)
	to := from
	if replace {
		_, to = after(run, from)
	} else {
		elements++
	}
	grown := size - (to.at - from.at)
	if grown == 0 {
		putEntry(run[from.at:to.at+1], element, from.left, to.right(run))
		return
	}
	c := chunk{position: old.position, block: a.Alloc(len(run) + grown), elements: uint32(elements)}
	c.size, c.stop = uint32(len(run)+grown), uint32(len(run)+grown)
	piecewise.Copy(c.run(a), run[:from.at])
	putEntry(c.run(a)[from.at:][:size+1], element, from.left, to.right(run))
	piecewise.Copy(c.run(a)[from.at+size+1:], run[to.at+1:])
	a.Free(old.block)
	l.chunks(a)[i], l.bytes = c, l.bytes+int64(grown)
	if !replace {
		l.length++
		l.renumber(a, i)
	}
	l.splitIfLarge(a, i)
}

// renumber makes room for one more element in a chunk, on the shorter side.
func (l *chain) renumber(a *arena.Arena, grown int) {
	chunks := l.chunks(a)
	moved, by := chunks[grown+1:], int64(1)
	if grown < len(moved) {
		moved, by = chunks[:grown+1], -1
	}
	for i := range moved {
		moved[i].position += by
	}
}

func (l *chain) splitIfLarge(a *arena.Arena, i int) {
	old := l.chunks(a)[i]
	if old.size <= 2*chunkBytes || old.elements < 2 {
		return
	}
	run, half := old.run(a), int(old.elements)/2
	middle := jointOf(run, int(old.elements), half)
	right := middle.right(run)
	run[middle.at] = middle.left
	l.chunks(a)[i] = exactChunk(a, run[:middle.at+1], half, old.position)
	run[middle.at] = right
	*l.open(a, i+1) = exactChunk(a, run[middle.at:], int(old.elements)-half, old.position+int64(half))
	a.Free(old.block)
	l.splitIfLarge(a, i+1)
	l.splitIfLarge(a, i)
}

// remove takes out up to limit copies of an element, starting at one end. It
// touches only the chunks that it has to search.
func (l *chain) remove(a *arena.Arena, element []byte, from end, limit int) (removed int) {
	chunks := l.chunks(a)
	nth := func(n int) *chunk { return &chunks[n+int(from)*(len(chunks)-1-2*n)] }
	searched := 0
	for ; searched < len(chunks) && removed < limit; searched++ {
		c := nth(searched)
		run := c.run(a)
		start, stop, n := removeFrom(run, element, from, limit-removed)
		c.start, c.stop, c.elements = c.start+uint32(start), c.start+uint32(stop), c.elements-uint32(n)
		removed, l.bytes = removed+n, l.bytes-int64(len(run)-(stop-start))
	}
	// Close the gaps outward from the chunks that have not changed.
	kept := searched
	for n := searched - 1; n >= 0; n-- {
		c := *nth(n)
		if c.elements == 0 {
			a.Free(c.block)
			continue
		}
		if kept < len(chunks) {
			inner := nth(kept)
			if c.position = inner.position - int64(c.elements); from == tail {
				c.position = inner.position + int64(inner.elements)
			}
		}
		if n > 0 && n < len(chunks)-1 {
			c.tighten(a)
		}
		kept--
		*nth(kept) = c
	}
	l.length -= int64(removed)
	l.dropEnd(a, from, kept)
	return removed
}

func (l *chain) free(a *arena.Arena) {
	for _, c := range l.chunks(a) {
		a.Free(c.block)
	}
	a.Free(l.directory)
}
