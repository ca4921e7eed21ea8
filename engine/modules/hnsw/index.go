// Package hnsw finds the nearest of many vectors through a layered graph, after
// Malkov and Yashunin's Hierarchical Navigable Small Worlds.
//
// Invariants:
//   - Nodes are numbered from 0 without gaps. The last takes a removed node's number.
//   - Links run both ways, so a node can be removed without a trace.
//   - The same calls give the same graph on every processor, and after Append and
//     SetLinks have copied an index at any point between them.
//
// It knows nothing of keys or commands. The caller holds the arena's lane.
package hnsw

import (
	"bytes"
	"math/bits"
	"slices"

	"github.com/shoal/shoal/engine/extension"
)

// ID is a node's number.
type ID = uint32

const (
	// MaxDim keeps a sum of 8-bit products within 32 bits.
	MaxDim = 1 << 16
	// MinM and MaxM bound Options.M.
	MinM, MaxM = 4, 4096
	// MaxLevel is the highest layer.
	MaxLevel = 16

	// With a larger M most of a row of links would stay empty, so each node has a slice instead.
	maxFlatM   = 32
	sliceBytes = 24
)

// Options are fixed for an index's life.
type Options struct {
	Dim int
	// M is the most links that a node has in a layer, or half of that in layer 0.
	M      int
	Quant  Quant
	Metric Metric
}

// Index is a graph of vectors. What a search reads of every node that it meets
// is kept apart from the rest, so that more of it stays in the cache.
type Index struct {
	Options
	arena *extension.Arena

	vectors table[byte]
	scales  []float32 // what turns a stored component into one of the unit vector
	nodes   []node

	// Links in layer 0, if flat is 1.
	flat    int
	rows    table[ID]
	degrees []uint8

	looseBytes int
	// entry is the first node of the highest level.
	entry ID
}

type node struct {
	norm, peak float32
	// loose has the links of the layers from Index.flat up, if the node is in any.
	loose *[][]ID
}

// New returns an empty index. The options must be within their limits.
// With no arena, its blocks lie in Go's heap.
func New(a *extension.Arena, o Options) *Index {
	x := &Index{Options: o, arena: a, vectors: newTable[byte](o.paddedBytes())}
	if o.M <= maxFlatM {
		x.flat, x.rows = 1, newTable[ID](2*o.M)
	}
	return x
}

// Len returns the number of nodes.
func (x *Index) Len() int { return len(x.nodes) }

// Level returns the highest layer that a node is in.
func (x *Index) Level(id ID) int {
	if loose := x.nodes[id].loose; loose != nil {
		return x.flat + len(*loose) - 1
	}
	return 0
}

// TopLevel returns the highest layer of an index that is not empty.
func (x *Index) TopLevel() int { return x.Level(x.entry) }

// Vector returns a node's vector, which is valid until the index changes.
func (x *Index) Vector(id ID) Vector {
	return Vector{Data: x.vectors.row(id)[:x.VectorBytes()], Norm: x.nodes[id].norm, Peak: x.nodes[id].peak}
}

// Links returns a node's neighbours in a layer, which are valid until the index changes.
func (x *Index) Links(id ID, layer int) []ID {
	if layer < x.flat {
		return x.rows.row(id)[:x.degrees[id]]
	}
	return (*x.nodes[id].loose)[layer-x.flat]
}

// setLinks takes what Links returned, changed in place or appended to within MaxLinks.
func (x *Index) setLinks(id ID, layer int, links []ID) {
	if layer < x.flat {
		x.degrees[id] = uint8(len(links))
		return
	}
	held := &(*x.nodes[id].loose)[layer-x.flat]
	x.looseBytes += 4 * (cap(links) - cap(*held))
	*held = links
}

// MaxLinks returns how many neighbours a node may have in a layer.
func (x *Index) MaxLinks(layer int) int {
	if layer == 0 {
		return 2 * x.M
	}
	return x.M
}

// Add links a new node to the best of about ef candidates. seed decides its level,
// and should look random: a hash of the node's name will do.
func (x *Index) Add(v Vector, seed uint64, ef int) ID {
	start, bitsPerLevel := x.entry, min(4, bits.Len(uint(x.M))-1)
	id := x.Append(v, min(MaxLevel, bits.LeadingZeros64(seed)/bitsPerLevel))
	if id > 0 {
		w := x.newWalk()
		defer w.close()
		w.attach(id, start, ef)
	}
	return id
}

// Append adds a node that has no links yet: see SetLinks.
func (x *Index) Append(v Vector, level int) ID {
	id := ID(x.Len())
	x.nodes, x.scales, x.degrees = append(x.nodes, node{}), append(x.scales, 0), append(x.degrees, 0)
	x.fitTables()
	x.store(id, v)
	if layers := level + 1 - x.flat; layers > 0 {
		x.nodes[id].loose = new(make([][]ID, layers))
		x.looseBytes += (1 + layers) * sliceBytes
	}
	x.nominate(id)
	return id
}

func (x *Index) store(id ID, v Vector) {
	row := x.vectors.row(id)
	clear(row[copy(row, v.Data):])
	x.nodes[id].norm, x.nodes[id].peak, x.scales[id] = v.Norm, v.Peak, x.scaleOf(v)
}

func (x *Index) fitTables() {
	x.vectors.fit(x.arena, x.Len())
	if x.flat > 0 {
		x.rows.fit(x.arena, x.Len())
	}
}

func (x *Index) nominate(id ID) {
	if level, top := x.Level(id), x.TopLevel(); level > top || level == top && id < x.entry {
		x.entry = id
	}
}

// Update gives a node another vector.
func (x *Index) Update(id ID, v Vector, ef int) {
	old := x.Vector(id)
	if bytes.Equal(old.Data, v.Data) && old.Peak == v.Peak && (old.Norm == v.Norm || x.Metric == Cosine) || x.Len() == 1 {
		x.store(id, v)
		return
	}
	start := x.entry
	if start == id {
		start = (id + 1) % ID(x.Len())
		for layer := range x.Level(id) + 1 {
			if links := x.Links(id, layer); len(links) > 0 {
				start = links[0]
			}
		}
	}
	w := x.newWalk()
	defer w.close()
	w.detach(id)
	x.store(id, v)
	w.attach(id, start, ef)
}

// Remove deletes a node, and gives its number to the last one.
func (x *Index) Remove(id ID) {
	w := x.newWalk()
	defer w.close()
	w.detach(id)
	if loose := x.nodes[id].loose; loose != nil {
		for i := range *loose {
			x.setLinks(id, x.flat+i, nil)
		}
		x.looseBytes -= (1 + len(*loose)) * sliceBytes
	}
	last := ID(x.Len() - 1)
	for layer := 0; id != last && layer <= x.Level(last); layer++ {
		for _, neighbour := range x.Links(last, layer) {
			back := x.Links(neighbour, layer)
			back[slices.Index(back, last)] = id
		}
	}
	copy(x.vectors.row(id), x.vectors.row(last))
	if x.flat > 0 {
		copy(x.rows.row(id), x.rows.row(last))
	}
	x.nodes, x.scales, x.degrees = Vacate(x.nodes, id), Vacate(x.scales, id), Vacate(x.degrees, id)
	x.fitTables()
	switch {
	case x.entry == id:
		x.entry = 0
		for other := range last {
			x.nominate(other)
		}
	case x.entry == last:
		x.entry = id
	case id != last:
		x.nominate(id)
	}
}

// Size returns the bytes that the index takes in Go's heap.
func (x *Index) Size() int {
	return extension.SizeOf[Index]() + cap(x.nodes)*extension.SizeOf[node]() + 4*cap(x.scales) + cap(x.degrees) +
		x.looseBytes + x.vectors.heapBytes() + x.rows.heapBytes()
}

// BlockBytes returns the bytes that it takes in its arena.
func (x *Index) BlockBytes() int { return x.vectors.bytes + x.rows.bytes }

// Free releases its blocks.
func (x *Index) Free() {
	x.vectors.free(x.arena)
	x.rows.free(x.arena)
}

// Compact is that of extension.Blocks.
func (x *Index) Compact(at extension.Cursor) (done bool) {
	return at.InTurn(
		func(at extension.Cursor) bool { return x.vectors.compact(x.arena, at) },
		func(at extension.Cursor) bool { return x.rows.compact(x.arena, at) })
}
