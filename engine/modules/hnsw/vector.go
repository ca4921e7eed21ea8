package hnsw

import (
	"encoding/binary"
	"math"
	"slices"
)

// Products in this package are wrapped in float32(), which keeps the compiler from
// fusing them with an addition on some processors and not on others.

// Quant is how a vector's components are stored. The numbers are those in Redis's files.
type Quant uint8

// The quantizations.
const (
	Float  Quant = iota
	Int8         // from -127 to 127, scaled by the largest
	Binary       // only the signs
)

// Metric is a measure of distance. All derive from the angle and the two lengths,
// so SquaredL2 is accurate to about a millionth of a squared length, at best.
type Metric uint8

// The metrics.
const (
	Cosine       Metric = iota // 1 - cosine, from 0 to 2
	InnerProduct               // 1 - product
	SquaredL2
)

// Vector is a direction and a length.
type Vector struct {
	// Data has the unit vector's components, in little-endian order.
	Data []byte
	Norm float32
	// Peak is the component that 127 stands for in Int8, and otherwise 0.
	Peak float32
}

// VectorBytes returns the length of Vector.Data.
func (o *Options) VectorBytes() int {
	return [...]int{Float: 4 * o.Dim, Int8: o.Dim, Binary: (o.Dim + 63) / 64 * 8}[o.Quant]
}

func (o *Options) paddedBytes() int {
	if o.Quant == Binary {
		return o.VectorBytes()
	}
	return (o.VectorBytes() + lineBytes - 1) &^ (lineBytes - 1)
}

func (o *Options) scaleOf(v Vector) float32 {
	if o.Quant == Int8 {
		return v.Peak / math.MaxInt8
	}
	return 1
}

// Encode quantizes Dim values, reusing a buffer. It fails unless they and their length are finite.
func (o *Options) Encode(values []float32, buffer []byte) (v Vector, ok bool) {
	v = Vector{Data: slices.Grow(buffer[:0], o.VectorBytes())[:o.VectorBytes()], Norm: normOf(values)}
	if !(v.Norm <= math.MaxFloat32) {
		return v, false
	}
	clear(v.Data)
	switch o.Quant {
	case Float:
		for i, value := range values {
			binary.LittleEndian.PutUint32(v.Data[4*i:], math.Float32bits(value/v.Norm))
		}
	case Int8:
		var largest uint32
		for _, value := range values {
			largest = max(largest, math.Float32bits(value)&^signBit)
		}
		if v.Peak = math.Float32frombits(largest) / v.Norm; v.Peak == 0 {
			break
		}
		scale := math.MaxInt8 / v.Peak
		for i, value := range values {
			scaled := float64(float32(value / v.Norm * scale))
			v.Data[i] = byte(int32(scaled + math.Copysign(0.5, scaled)))
		}
	case Binary:
		for i, value := range values {
			v.Data[i/8] |= byte(oneIf(value > 0)) << (i % 8)
		}
	}
	return v, true
}

// normOf sums in single precision and by fours, which gives Redis's result, unless the squares leave its range.
// A zero vector has the length 1.
func normOf(values []float32) float32 {
	var sum float32
	rest := values
	for ; len(rest) >= 4; rest = rest[4:] {
		sum += float32(rest[0]*rest[0]) + float32(rest[1]*rest[1]) + float32(rest[2]*rest[2]) + float32(rest[3]*rest[3])
	}
	for _, value := range rest {
		sum += float32(value * value)
	}
	wide := float64(sum)
	if sum < 1e-30 || sum > math.MaxFloat32 {
		wide = 0
		for _, value := range values {
			wide += float64(float64(value) * float64(value))
		}
	}
	if wide == 0 {
		return 1
	}
	return float32(math.Sqrt(wide))
}

// Decode appends a vector's values, as far as they were kept. Those of Binary are 1 and -1.
func (o *Options) Decode(values []float32, v Vector) []float32 {
	for i := range o.Dim {
		switch o.Quant {
		case Float:
			values = append(values, floatAt(v.Data, i)*v.Norm)
		case Int8:
			values = append(values, float32(int8(v.Data[i]))*v.Peak/math.MaxInt8*v.Norm)
		case Binary:
			values = append(values, float32(v.Data[i/8]>>(i%8)&1)*2-1)
		}
	}
	return values
}

func floatAt(data []byte, i int) float32 {
	return math.Float32frombits(binary.LittleEndian.Uint32(data[4*i:]))
}

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}
