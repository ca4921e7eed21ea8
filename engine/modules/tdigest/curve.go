package tdigest

import (
	"math"
	"sort"
	"sync"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/extension"
)

// curve relates ranks and values. A single observation holds its value for one whole rank,
// a heavier node has its mean at its middle, and straight lines join them.
type curve struct {
	nodes []node
	// below holds the weight before each node, and then that of all.
	below               []float64
	least, most, weight float64
}

// spare is a read's memory. kept points into a digest, and built has slices of its own.
type spare struct{ kept, built curve }

var spares = sync.Pool{New: func() any { return new(spare) }}

// curveOf returns a curve that is valid while the digest is unchanged and s is not used again.
// It keeps the curve in the unused end of the digest's block, if that is long enough.
func (s *spare) curveOf(v engine.Value) *curve {
	d, c := digestOf(v), &s.built
	nodes := extension.Slice[node](v.Arena, d.Ref, int(d.Len/nodeBytes))[d.count:]
	numbers := extension.Slice[float64](v.Arena, d.Ref, int(d.Len/nodeBytes)*2)[d.count*2:]
	if n := int(d.curveNodes); n > 0 {
		s.kept = curve{nodes[:n], numbers[2*n:][:n+1], d.least, d.most, d.weight}
		return &s.kept
	}
	c.least, c.most, c.weight = d.least, d.most, d.weight
	c.nodes, c.below = compress(c.nodes[:0], d.sort(v.Arena), d.weight, d.compression), append(c.below[:0], 0)
	for i, n := range c.nodes {
		c.below = append(c.below, c.below[i]+n.weight)
	}
	if n := len(c.nodes); 3*n < len(numbers) {
		copy(nodes, c.nodes)
		copy(numbers[2*n:], c.below)
		d.curveNodes = uint32(n)
	}
	return c
}

// span returns the ranks over which a node holds its value. The extremes lie beyond the first and last.
func (c *curve) span(i int) (from, to, value float64) {
	switch {
	case i < 0:
		return 0, 1, c.least
	case i == len(c.nodes):
		return c.weight - 1, c.weight, c.most
	case c.nodes[i].weight == 1:
		return c.below[i], c.below[i+1], c.nodes[i].mean
	}
	middle := c.below[i] + c.nodes[i].weight/2
	return middle, middle, c.nodes[i].mean
}

func (c *curve) valueAt(rank float64) float64 {
	switch {
	case c.weight == 0:
		return math.NaN()
	case rank < 1:
		return c.least
	case rank >= c.weight-1:
		return c.most
	}
	i := sort.Search(len(c.nodes), func(i int) bool {
		_, to, _ := c.span(i)
		return to > rank
	})
	right, _, high := c.span(i)
	if rank >= right {
		return high
	}
	_, left, low := c.span(i - 1)
	return between(low, high, (rank-left)/(right-left))
}

// rankOf estimates the observations below a value, and half of those equal to it.
func (c *curve) rankOf(value float64) float64 {
	i := sort.Search(len(c.nodes), func(i int) bool { return c.nodes[i].mean >= value })
	past := sort.Search(len(c.nodes), func(i int) bool { return c.nodes[i].mean > value })
	switch {
	case value < c.least:
		return 0
	case value > c.most:
		return c.weight
	case past > i:
		return (c.below[i] + c.below[past]) / 2
	case value == c.least:
		return 0.5
	case value == c.most:
		return c.weight - 0.5
	}
	_, left, low := c.span(i - 1)
	right, _, high := c.span(i)
	if high-low > math.MaxFloat64 {
		low, value, high = low/2, value/2, high/2
	}
	return between(left, right, (value-low)/(high-low))
}

// trimmedMean averages the observations between two quantiles.
func (c *curve) trimmedMean(low, high float64) float64 {
	from, to := math.Floor(low*c.weight), math.Ceil(high*c.weight)
	// A power of two changes no digit, and keeps the sum finite.
	sum, scale := 0.0, 1.0
	if max(-c.least, c.most) > math.MaxFloat64/maxWeight {
		scale = 1.0 / maxWeight
	}
	for i, n := range c.nodes {
		sum += float64(n.mean * scale * max(0, min(to, c.below[i+1])-max(from, c.below[i])))
	}
	return sum / (to - from) / scale
}
