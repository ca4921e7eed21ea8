package doc

import (
	"hash/maphash"
	"math/bits"

	"github.com/shoal/shoal/engine/extension"
)

// A boxed object only appends, so a member stays in its chunk. A cell of the index,
// which is probed linearly, has that chunk's number in its low bits and some of the
// name's hash above. The object is laid out afresh whenever it has gained or lost a quarter.
const (
	cellFree = iota
	cellVacated
	cellFirstChunk
)

// probe returns the index, the cell at which to start, and a cell's bits for the name and for a chunk.
func (x *box) probe(a *extension.Arena, name []byte) (index []uint32, i int, mark, chunkMask uint32) {
	hash := maphash.Bytes(seed, name)
	chunkMask = 1<<bits.Len32(x.cells) - 1
	return extension.Slice[uint32](a, x.index, int(x.cells)), int(hash >> 32 * uint64(x.cells) >> 32), uint32(hash) &^ chunkMask, chunkMask
}

func (x *box) findMember(a *extension.Arena, name []byte, p *place) (entries []byte, cell *uint32) {
	index, i, mark, chunkMask := x.probe(a, name)
	for index[i] != cellFree {
		if index[i]&^chunkMask == mark && index[i] != cellVacated {
			p.chunk = int(index[i]&chunkMask) - cellFirstChunk
			if entries = x.directory(a)[p.chunk].entries(a); findMember(entries, name, a, p) {
				return entries, &index[i]
			}
		}
		if i++; i == len(index) {
			i = 0
		}
	}
	return nil, nil
}

// enter puts a stored member in the index, as one of the last chunk.
func (x *box) enter(a *extension.Arena, member []byte) {
	index, i, mark, _ := x.probe(a, valueAt(member, a).Text())
	for index[i] > cellVacated {
		if i++; i == len(index) {
			i = 0
		}
	}
	index[i] = mark | (x.chunkCount - 1 + cellFirstChunk)
	x.count, x.added = x.count+1, x.added+1
}

// extend appends stored members, for which the index has room.
func (x *box) extend(a *extension.Arena, members []byte) {
	full := func(c *chunk, more int) bool { return c.count >= chunkValues/2 || int(c.size)+more >= chunkBytes }
	for len(members) > 0 {
		directory := x.directory(a)
		if len(directory) == 0 || full(&directory[len(directory)-1], 0) {
			directory = x.spliceDirectory(a, len(directory), 0, 1)
		}
		last, size := &directory[len(directory)-1], 0
		for ; size < len(members) && !full(last, size); last.count++ {
			x.enter(a, members[size:])
			size += skip(members[size:], 2)
		}
		last.splice(a, int(last.size), 0, members[:size])
		members = members[size:]
	}
}

// fill gives an empty box its members.
func (x *box) fill(a *extension.Arena, members []byte, count int) {
	x.cells = uint32(count*10/7 + 8)
	x.index = a.AllocZeroed(4 * int(x.cells))
	x.extend(a, members)
}

func (x *box) refill(a *extension.Arena) {
	size, count := 0, int(x.count)
	for _, c := range x.directory(a) {
		size += int(c.size)
	}
	members := make([]byte, 0, size)
	for _, c := range x.directory(a) {
		members = append(members, c.entries(a)...)
	}
	x.empty(a)
	x.fill(a, members, count)
}

func (x *box) addMember(a *extension.Arena, member []byte) {
	if x.added >= x.cells-x.cells/8-1 {
		x.refill(a)
	}
	x.extend(a, member)
}

func (x *box) removeMember(a *extension.Arena, name []byte) {
	var p place
	entries, cell := x.findMember(a, name, &p)
	end := p.at + lengthOf(entries[p.at:])
	freeValues(entries[p.start:end], a)
	x.directory(a)[p.chunk].splice(a, p.start, end-p.start, nil)
	*cell = cellVacated
	if x.count--; x.count < x.added-x.added/4 {
		x.refill(a)
	}
}
