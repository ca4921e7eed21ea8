package doc

import (
	"slices"
	"sort"

	"github.com/shoal/shoal/engine/extension"
)

func (x *box) owedBy(i int) uint32 {
	if i < int(x.gap) {
		return 0
	}
	return x.owed
}

// before counts the elements in the chunks before one.
func (x *box) before(directory []chunk, i int) int {
	if i == 0 {
		return 0
	}
	return int(directory[i-1].count + x.owedBy(i-1))
}

// locate returns the chunk of an element and its offset there. The index may be the array's length.
func (x *box) locate(a *extension.Arena, index int) (i, offset int) {
	directory := x.directory(a)
	if index == int(x.count) {
		return len(directory) - 1, int(directory[len(directory)-1].size)
	}
	i = sort.Search(len(directory), func(i int) bool { return x.before(directory, i+1) > index })
	return i, skip(directory[i].entries(a), index-x.before(directory, i))
}

func (x *box) findElement(a *extension.Arena, index int, p *place) []byte {
	if index >= int(x.count) {
		return nil
	}
	p.chunk, p.at = x.locate(a, index)
	p.start = p.at
	return x.directory(a)[p.chunk].entries(a)
}

// spliceElements replaces remove elements at an index with count stored ones.
func (x *box) spliceElements(a *extension.Arena, index, remove int, insert []byte, count int) {
	directory := x.directory(a)
	first, from := x.locate(a, index)
	last, to := first, from
	for left, start := remove, from; left > 0; {
		b := directory[last].entries(a)
		here := min(left, x.before(directory, last+1)-(index+remove-left))
		to = start + skip(b[start:], here)
		freeValues(b[start:to], a)
		if left -= here; left > 0 {
			last, start = last+1, 0
		}
	}
	head, tail := directory[first].entries(a)[:from], directory[last].entries(a)[to:]
	values, size := x.before(directory, last+1)-x.before(directory, first)-remove+count, len(head)+len(insert)+len(tail)
	sparse := values < chunkValues/4 && size < chunkBytes/4 && last+1 < len(directory)
	if first == last && !sparse && values > 0 && values <= 2*chunkValues && size <= 4*chunkBytes {
		directory[first].splice(a, from, to-from, insert)
		x.shift(directory, first, count-remove)
		return
	}
	var next []byte
	if sparse {
		last++
		next, values = directory[last].entries(a), values+x.before(directory, last+1)-x.before(directory, last)
	}
	x.recut(a, first, last+1, slices.Concat(head, insert, tail, next), values)
}

// shift adds to the counts from a chunk on: one by one, or by bringing the gap there if that is nearer.
func (x *box) shift(directory []chunk, from, by int) {
	add := func(chunks []chunk, n uint32) {
		for i := range chunks {
			chunks[i].count += n
		}
	}
	x.count += uint32(by)
	switch gap := int(x.gap); {
	case x.owed == 0:
	case gap > from:
		add(directory[from:gap], -x.owed)
	case from-gap < len(directory)-from:
		add(directory[gap:from], x.owed)
	default:
		add(directory[from:], uint32(by))
		return
	}
	x.gap, x.owed = uint32(from), x.owed+uint32(by)
}

// recut replaces a range of chunks with ones that hold count elements.
func (x *box) recut(a *extension.Arena, from, to int, elements []byte, count int) {
	directory := x.directory(a)
	start, end := x.before(directory, from), x.before(directory, to)
	for _, c := range directory[from:to] {
		a.Free(c.ref)
	}
	cut := make([]chunk, 0, 4)
	for done := 0; done < count; {
		size := 0
		for values := 0; done < count && values < chunkValues && size < chunkBytes; values++ {
			size, done = size+lengthOf(elements[size:]), done+1
		}
		if count-done < chunkValues/2 && len(elements)-size < chunkBytes/2 {
			size, done = len(elements), count
		}
		c := chunk{count: uint32(start + done)}
		c.splice(a, 0, 0, elements[:size])
		cut, elements = append(cut, c), elements[size:]
	}
	directory = x.spliceDirectory(a, from, to-from, len(cut))
	if int(x.gap) > from {
		x.gap = uint32(max(int(x.gap), to) - (to - from) + len(cut))
	}
	for i, c := range cut {
		c.count -= x.owedBy(from + i)
		directory[from+i] = c
	}
	x.shift(directory, from+len(cut), count-(end-start))
}
