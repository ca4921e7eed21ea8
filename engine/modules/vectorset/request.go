package vectorset

import (
	"encoding/binary"
	"math"
	"slices"
	"sync"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/extension"
	"github.com/shoal/shoal/engine/modules/hnsw"
)

const (
	defaultM = 16
	maxEF    = 1_000_000

	errVector    engine.Error = "ERR invalid vector specification"
	errNotFinite engine.Error = errVector + ": the values and the length must be finite in single precision"
	errEF        engine.Error = "ERR invalid EF"
)

// request has the buffers of a command that handles a vector.
type request struct {
	values []float32
	data   []byte
	hits   []hnsw.Hit
}

var requests = sync.Pool{New: func() any { return new(request) }}

// readVector takes FP32 or VALUES and what belongs to it from the front of args.
func (r *request) readVector(args [][]byte) (rest [][]byte, err error) {
	switch {
	case len(args) < 2:
	case engine.Is(args[0], "fp32"):
		if size := len(args[1]); size > 0 && size%4 == 0 && size <= 4*hnsw.MaxDim {
			r.values = appendFloats(r.values[:0], args[1])
			return args[2:], nil
		}
	case engine.Is(args[0], "values"):
		dim, err := between(args[1], 1, min(hnsw.MaxDim, len(args)-2), errVector)
		if err != nil {
			return nil, err
		}
		r.values = r.values[:0]
		for _, arg := range args[2:][:dim] {
			value, ok := extension.ParseFloat(arg)
			if !ok {
				return nil, errVector
			}
			r.values = append(r.values, float32(value))
		}
		return args[2+dim:], nil
	}
	return nil, errVector
}

func (r *request) project(p *projection) error {
	if len(r.values) != p.inputs {
		return engine.Errorf("ERR Input dimension mismatch for projection - got %d but projection expects %d", len(r.values), p.inputs)
	}
	r.values = p.apply(r.values)
	return nil
}

func (r *request) errDim(s *set) error {
	return engine.Errorf("ERR Vector dimension mismatch - got %d but set has %d", len(r.values), s.index.Dim)
}

func (r *request) encode(s *set) (hnsw.Vector, error) {
	v, ok := s.index.Encode(r.values, r.data)
	if r.data = v.Data; !ok {
		return v, errNotFinite
	}
	return v, nil
}

func appendFloats(values []float32, blob []byte) []float32 {
	values = slices.Grow(values, len(blob)/4)
	for ; len(blob) >= 4; blob = blob[4:] {
		values = append(values, math.Float32frombits(binary.LittleEndian.Uint32(blob)))
	}
	return values
}

// between reads an integer, and has one error for every fault.
func between(arg []byte, least, most int, otherwise engine.Error) (int, error) {
	n, err := engine.IntAtLeast(arg, int64(least), otherwise)
	if n > int64(most) {
		return 0, otherwise
	}
	return int(n), err
}
