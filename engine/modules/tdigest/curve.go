package tdigest

import (
	"math"
	"sort"
	"sync"

	"github.com/shoal/shoal/engine"
)

// curve relates ranks and values. A single observation holds its value for one whole rank,
// a heavier node has its mean at its middle, and straight lines join them.
type curve struct {
	nodes []node
	// below holds the weight before each node, and then that of all.
	below               []float64
	least, most, weight float64
}

var curves = sync.Pool{New: func() any { return new(curve) }}

// curveOf takes a curve from curves.
func curveOf(v engine.Value) *curve {
	d, c := digestOf(v), curves.Get().(*curve)
	c.least, c.most, c.weight = d.least, d.most, d.weight
	c.nodes, c.below = compress(c.nodes[:0], d.sort(v.Arena), d.weight, d.compression), append(c.below[:0], 0)
	for i, n := range c.nodes {
		c.below = append(c.below, c.below[i]+n.weight)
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
