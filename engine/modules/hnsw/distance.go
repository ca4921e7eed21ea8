package hnsw

import (
	"math"
	"slices"
)

const signBit = 1 << 31

// A rank is a distance as an integer of the same order. NaN, which only a loaded vector can give, is the farthest.
type rank = uint32

func rankOf(distance float32) rank {
	if distance != distance {
		distance = math.MaxFloat32
	}
	bits := math.Float32bits(distance)
	return bits ^ (uint32(int32(bits)>>31) | signBit)
}

func distanceOf(r rank) float32 {
	return math.Float32frombits(r ^ (uint32(int32(^r)>>31) | signBit))
}

// probe is a vector to measure from.
type probe struct {
	padded      []byte
	scale, norm float32
}

func (x *Index) probeAt(id ID) probe { return probe{x.vectors.row(id), x.scales[id], x.nodes[id].norm} }

func (w *walk) probeOf(v Vector) probe {
	w.query = append(append(w.query[:0], v.Data...), make([]byte, w.x.vectors.width-len(v.Data))...)
	return probe{w.query, w.x.scaleOf(v), v.Norm}
}

// Measure appends the distances from a vector to some nodes, of which there must be one.
func (x *Index) Measure(hits []Hit, v Vector, ids []ID) []Hit {
	w := x.newWalk()
	defer w.close()
	for i, r := range w.measure(w.probeOf(v), ids) {
		hits = append(hits, Hit{ids[i], distanceOf(r)})
	}
	return hits
}

// measure returns the distances from a probe to some nodes, valid until it is next called.
func (w *walk) measure(from probe, ids []ID) []rank {
	x := w.x
	w.sums, w.ranks = slices.Grow(w.sums[:0], len(ids)), slices.Grow(w.ranks[:0], len(ids))
	sums, ranks, scales := w.sums[:len(ids)], w.ranks[:len(ids)], x.scales
	kernels[x.Quant](from.padded, x.vectors.pages, x.vectors.shift, ids, sums)
	if x.Metric == Cosine && x.Quant != Binary {
		for i, id := range ids {
			ranks[i] = cosineRank(1 - float32(sums[i]*(from.scale*scales[id])))
		}
		return ranks
	}
	for i, id := range ids {
		apart := 1 - float32(sums[i]*(from.scale*scales[id]))
		if x.Quant == Binary {
			apart = 2 * sums[i] / float32(x.Dim)
		}
		switch x.Metric {
		case Cosine:
			ranks[i] = cosineRank(apart)
		case InnerProduct:
			ranks[i] = rankOf(1 - float32((1-apart)*(from.norm*x.nodes[id].norm)))
		case SquaredL2:
			norm := x.nodes[id].norm
			ranks[i] = rankOf(float32((from.norm-norm)*(from.norm-norm)) + float32(2*max(apart, 0)*(from.norm*norm)))
		}
	}
	return ranks
}

// cosineRank keeps a distance within 0 and 2, where rounding may not have.
func cosineRank(distance float32) rank {
	const two, infinity = 0x40000000, 0x7f800000
	bits := math.Float32bits(distance)
	if bits-signBit <= infinity {
		bits = 0
	}
	return min(bits, two) | signBit
}

// Distance measures between two nodes.
func (x *Index) Distance(a, b ID) float32 {
	w := x.newWalk()
	defer w.close()
	return distanceOf(w.between(a, b))
}

func (w *walk) between(a, b ID) rank {
	w.one[0] = b
	return w.measure(w.x.probeAt(a), w.one[:])[0]
}
