package tdigest

import (
	"cmp"
	"math"
	"slices"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/extension"
	"github.com/shoal/shoal/engine/modules/sketch"
)

const typeName = "TDIS-TYPE"

// save writes every node as merged, without compressing them.
func save(to *extension.Encoder, v engine.Value) {
	d := digestOf(v)
	nodes := d.sort(v.Arena)
	to.Float64(float64(d.compression))
	to.Float64(d.least)
	to.Float64(d.most)
	to.Int(int64(capacity(d.compression)))
	to.Int(int64(len(nodes)))
	to.Int(0)
	to.Int(d.compressions)
	to.Float64(d.weight)
	to.Float64(0)
	for _, n := range nodes {
		to.Float64(n.mean)
	}
	for _, n := range nodes {
		to.Float64(n.weight)
	}
}

func isWhole(x, most float64) bool { return x >= 1 && x <= most && x == math.Floor(x) }
func isFinite(x float64) bool      { return math.Abs(x) <= math.MaxFloat64 }
func byMean(a, b node) int         { return cmp.Compare(a.mean, b.mean) }

func load(from *extension.Decoder, k *engine.Key) error {
	// With the least compressions and vast weights, compressed nodes may pass the capacity.
	const spareNodes = 64
	if from.Version() != 0 {
		return sketch.ErrVersion(typeName, from)
	}
	compression := from.Float64()
	d := digest{compression: uint32(compression), least: from.Float64(), most: from.Float64()}
	_, count, _ := from.Int(), from.Uint(), from.Int()
	d.compressions, _, _ = from.Int(), from.Float64(), from.Float64()
	if !isWhole(compression, maxCompression) || count > uint64(capacity(d.compression)+spareNodes) || !isFinite(d.least) || !isFinite(d.most) {
		return engine.ErrBadData
	}
	var nodes []node
	for ; count > 0 && from.Err() == nil; count-- {
		nodes = append(nodes, node{mean: from.Float64()})
	}
	for i := range nodes {
		n := &nodes[i]
		n.weight = from.Float64()
		if d.weight += n.weight; !isFinite(n.mean) || !isWhole(n.weight, maxWeight) || d.weight >= maxWeight {
			return engine.ErrBadData
		}
		d.least, d.most = min(d.least, n.mean), max(d.most, n.mean)
	}
	slices.SortStableFunc(nodes, byMean)
	store(k, d, nodes)
	return nil
}
