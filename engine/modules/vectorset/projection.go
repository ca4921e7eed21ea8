package vectorset

import (
	"math"
	"math/bits"
	"slices"
)

// maxWeights is 256 MB of them: enough to halve 11,000 dimensions.
const maxWeights = 1 << 26

// projection is REDUCE's matrix, with a row of inputs weights for each output. Its zero value is none.
type projection struct {
	inputs  int
	weights []float32
}

// newProjection takes the corner of a Hadamard matrix, as Redis does.
func newProjection(inputs, outputs int) projection {
	weight := float32(1 / math.Sqrt(float64(inputs)))
	p := projection{inputs, make([]float32, inputs*outputs)}
	for i := range p.weights {
		p.weights[i] = weight * float32(1-bits.OnesCount(uint(i/inputs&(i%inputs)))%2*2)
	}
	return p
}

// apply replaces values with their projection. Each sum is taken in order, without fused
// operations, so that every processor and Redis agree on it. Four run side by side.
func (p *projection) apply(values []float32) []float32 {
	outputs := len(p.weights) / p.inputs
	values = slices.Grow(values, outputs+3)
	sums := values[len(values):]
	row := func(i int) []float32 { return p.weights[min(i, outputs-1)*p.inputs:][:len(values)] }
	for i := 0; i < outputs; i += 4 {
		var a, b, c, d float32
		rowA, rowB, rowC, rowD := row(i), row(i+1), row(i+2), row(i+3)
		for j, value := range values {
			a += float32(rowA[j] * value)
			b += float32(rowB[j] * value)
			c += float32(rowC[j] * value)
			d += float32(rowD[j] * value)
		}
		sums = append(sums, a, b, c, d)
	}
	return append(values[:0], sums[:outputs]...)
}
