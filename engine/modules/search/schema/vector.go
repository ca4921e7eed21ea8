package schema

import (
	"encoding/binary"
	"math"
	"slices"
	"strings"

	"github.com/x448/float16"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/modules/hnsw"
	"github.com/shoal/shoal/engine/modules/search/words"
)

// Vector is what a VECTOR field holds, and how it is searched.
type Vector struct {
	// Graph is set for HNSW. FLAT measures every vector.
	Graph  bool
	Type   *Element
	Dim    int
	Metric hnsw.Metric

	M, EFConstruction, EFRuntime int
	Epsilon                      float64
}

// Element is a format for the components of a vector.
type Element struct {
	Name  string
	Bytes int
	read  func([]byte) float64
}

var elements = []*Element{
	{"FLOAT32", 4, func(b []byte) float64 { return float64(math.Float32frombits(binary.LittleEndian.Uint32(b))) }},
	{"FLOAT64", 8, func(b []byte) float64 { return math.Float64frombits(binary.LittleEndian.Uint64(b)) }},
	{"FLOAT16", 2, func(b []byte) float64 { return float64(float16.Frombits(binary.LittleEndian.Uint16(b)).Float32()) }},
	{"BFLOAT16", 2, func(b []byte) float64 {
		return float64(math.Float32frombits(uint32(binary.LittleEndian.Uint16(b)) << 16))
	}},
	{"INT8", 1, func(b []byte) float64 { return float64(int8(b[0])) }},
	{"UINT8", 1, func(b []byte) float64 { return float64(b[0]) }},
}

// Holds reports whether a number from JSON is fit to be a component. One of a float type is rounded.
func (e *Element) Holds(x float64) bool { return e.Bytes > 1 || e.read([]byte{byte(int64(x))}) == x }

// MetricNames is indexed by hnsw.Metric.
var MetricNames = []string{"COSINE", "IP", "L2"}

// BlobBytes returns the length of a vector in a hash or a query.
func (v *Vector) BlobBytes() int { return v.Dim * v.Type.Bytes }

// Decode appends the components of a blob of that length.
func (v *Vector) Decode(to []float64, blob []byte) []float64 {
	for piece := range slices.Chunk(blob, v.Type.Bytes) {
		to = append(to, v.Type.read(piece))
	}
	return to
}

// Round drops the precision that Redis would not have had, which keeps more only for FLOAT64.
func (v *Vector) Round(x float64) float64 {
	if v.Type.Bytes == 8 {
		return x
	}
	return float64(float32(x))
}

// Measurable reports whether a vector's length is finite in single precision.
func Measurable(components []float64) bool {
	squares := 0.0
	for _, x := range components {
		squares += x * x
	}
	return math.Sqrt(squares) < math.MaxFloat32/2
}

// Distance measures exactly.
func (v *Vector) Distance(a, b []float64) float64 {
	var product, squaresA, squaresB, apart float64
	for i, x := range a {
		y := b[i]
		product, squaresA, squaresB, apart = product+x*y, squaresA+x*x, squaresB+y*y, apart+(x-y)*(x-y)
	}
	switch {
	case v.Metric == hnsw.SquaredL2:
		return v.Round(apart)
	case v.Metric == hnsw.InnerProduct:
		return v.Round(1 - product)
	case product == 0:
		return 1
	}
	return v.Round(max(0, 1-product/math.Sqrt(squaresA*squaresB)))
}

func readVector(r *words.Reader) *Vector {
	const maxEF = 1 << 20
	v := &Vector{M: 16, EFConstruction: 200, EFRuntime: 10, Epsilon: 0.01}
	algorithm := strings.ToUpper(string(r.Next("vector similarity algorithm")))
	if v.Graph = algorithm == "HNSW"; algorithm == "SVS-VAMANA" {
		r.Refuse("SVS-VAMANA is not supported; use HNSW")
	} else if !v.Graph && algorithm != "FLAT" {
		r.Bad("vector similarity algorithm", words.Unknown)
	}
	options := &words.Reader{Rest: r.List("vector similarity number of parameters")}
	if len(options.Rest)%2 != 0 {
		r.Fail(engine.Errorf("SEARCH_PARSE_ARGS Bad number of arguments for vector similarity index: got %d but expected even number", len(options.Rest)))
	}
	metric := -1
	for options.More() {
		name := strings.ToUpper(string(options.Next("")))
		option := "vector similarity " + algorithm + " index " + words.Quote(name)
		choose := func(count int, nameOf func(int) string) int {
			value := string(options.Next(option))
			for i := range count {
				if strings.EqualFold(value, nameOf(i)) {
					return i
				}
			}
			options.Bad(option, words.Unknown)
			return 0
		}
		switch {
		case name == "TYPE":
			v.Type = elements[choose(len(elements), func(i int) string { return elements[i].Name })]
		case name == "DISTANCE_METRIC":
			metric = choose(len(MetricNames), func(i int) string { return MetricNames[i] })
		case name == "DIM":
			v.Dim = options.Int(option, 1, hnsw.MaxDim)
		case name == "INITIAL_CAP" || name == "BLOCK_SIZE":
			options.Int(option, 0, math.MaxInt)
		case v.Graph && name == "M":
			v.M = options.Int(option, 1, hnsw.MaxM)
		case v.Graph && name == "EF_CONSTRUCTION":
			v.EFConstruction = options.Int(option, 1, maxEF)
		case v.Graph && name == "EF_RUNTIME":
			v.EFRuntime = options.Int(option, 1, maxEF)
		case v.Graph && name == "EPSILON":
			if v.Epsilon = options.Float(option); v.Epsilon <= 0 {
				options.Bad(option, words.OutOfRange)
			}
		default:
			options.Bad("algorithm "+algorithm, engine.Quotable([]byte(name)))
		}
	}
	r.Fail(options.Err)
	if absent := slices.Index([]bool{v.Type == nil, v.Dim == 0, metric < 0}, true); absent >= 0 {
		r.Refuse("Missing mandatory parameter: cannot create " + algorithm + " index without specifying " +
			[]string{"TYPE", "DIM", "DISTANCE_METRIC"}[absent] + " argument")
	}
	v.Metric = hnsw.Metric(metric)
	return v
}
