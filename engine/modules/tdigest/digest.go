// Package tdigest is Dunning's merging t-digest, with Redis's scale and format.
//
// A digest is a list of nodes, each the mean and number of some observations. New ones are
// appended, and a full list is compressed. What a digest saves, answers and becomes
// depends only on its nodes in sorted order. So a read may sort them, but compresses only a copy.
package tdigest

import (
	"math"
	"slices"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/extension"
	"github.com/shoal/shoal/engine/modules/sketch"
)

type node struct{ mean, weight float64 }

const (
	nodeBytes = 16
	// Weights are whole numbers, and exact below this.
	maxWeight = 1 << 53
	// The list starts this long, and doubles.
	firstNodes = 8
)

// digest is a value.
type digest struct {
	sketch.Block
	least, most, weight float64
	compressions        int64
	compression         uint32
	// Of count nodes, the first sorted are in order, and the rest weigh 1.
	count, sorted uint32
	// fresh is how many were added since the last compression. It is only shown.
	fresh uint32
	// curveNodes is the length of the curve that a read has left after the nodes, or 0.
	curveNodes uint32
}

func digestOf(v engine.Value) *digest { return extension.View[digest](v.Bytes) }

var digests engine.Type

func init() {
	digests = sketch.Blocks(func(v engine.Value, i int) *sketch.Block {
		if i > 0 {
			return nil
		}
		return &digestOf(v).Block
	}).NewType(extension.Type{Name: typeName, Save: save, Load: load})
}

func capacity(compression uint32) int { return 6*int(compression) + 10 }

func empty(compression uint32) digest {
	return digest{least: math.MaxFloat64, most: -math.MaxFloat64, compression: compression}
}

// store replaces what a key holds with a digest of sorted nodes.
func store(k *engine.Key, d digest, nodes []node) {
	d.count, d.sorted = uint32(len(nodes)), uint32(len(nodes))
	d.Block = sketch.NewBlock(k.Arena, max(firstNodes, len(nodes))*nodeBytes)
	copy(d.nodes(k.Arena), nodes)
	*extension.View[digest](k.Create(digests, 0, extension.SizeOf[digest]())) = d
}

func (d *digest) nodes(a *extension.Arena) []node {
	return extension.Slice[node](a, d.Ref, int(d.count))
}

// grownBytes is the size of a block that replaces one with too little room for count nodes.
func (d *digest) grownBytes(count int) int {
	return max(count, min(2*int(d.Len/nodeBytes), capacity(d.compression))) * nodeBytes
}

func (d *digest) add(a *extension.Arena, value float64) {
	d.curveNodes = 0
	if int(d.count) >= capacity(d.compression)-1 {
		nodes := d.sort(a)
		d.count = uint32(len(compress(nodes[:0], nodes, d.weight, d.compression)))
		d.sorted, d.fresh = d.count, 0
		d.compressions++
	}
	if d.count == d.Len/nodeBytes {
		old := d.Block
		d.Block = sketch.NewBlock(a, d.grownBytes(int(d.count)+1))
		copy(d.Bytes(a), old.Bytes(a))
		a.Free(old.Ref)
	}
	d.count, d.fresh, d.weight = d.count+1, d.fresh+1, d.weight+1
	d.nodes(a)[d.count-1] = node{value, 1}
	d.least, d.most = min(d.least, value), max(d.most, value)
}

// sort puts each new node before those with the same mean, so it does not matter when it is called.
func (d *digest) sort(a *extension.Arena) []node {
	nodes := d.nodes(a)
	if d.sorted == d.count {
		return nodes
	}
	added := make([]float64, 0, 640)
	for _, n := range nodes[d.sorted:] {
		added = append(added, n.mean)
	}
	slices.Sort(added)
	for old, left := int(d.sorted), len(added); left > 0; {
		if old > 0 && nodes[old-1].mean >= added[left-1] {
			nodes[old+left-1] = nodes[old-1]
			old--
		} else {
			nodes[old+left-1] = node{added[left-1], 1}
			left--
		}
	}
	d.sorted = d.count
	return nodes
}

// compress joins sorted neighbours, and appends the result to out, which may be nodes[:0].
// A node at quantile q may weigh in proportion to q(1-q), which keeps the tails precise.
func compress(out, nodes []node, total float64, compression uint32) []node {
	if len(nodes) < 2 {
		return append(out, nodes...)
	}
	scale := float64(compression) * total / (2 * math.Pi * sketch.Log(total))
	current, before := nodes[0], 0.0
	for _, next := range nodes[1:] {
		joint := current.weight + next.weight
		if after, cost := before+joint, joint*scale; cost <= before*(total-before) && cost <= after*(total-after) {
			current = node{between(current.mean, next.mean, next.weight/joint), joint}
		} else {
			out, before, current = append(out, current), before+current.weight, next
		}
	}
	return append(out, current)
}

// between goes a fraction of the way from low to high.
func between(low, high, fraction float64) float64 {
	if span := high - low; span <= math.MaxFloat64 {
		if x := low + float64(span*fraction); x < high {
			return x
		}
		return high
	}
	return float64(low*(1-fraction)) + float64(high*fraction)
}
