package vectorset

import (
	"cmp"
	"encoding/binary"
	"errors"
	"math"

	"github.com/shoal/shoal/engine/extension"
	"github.com/shoal/shoal/engine/modules/hnsw"
)

// A set is saved as Redis saves one:
//
//	dimensions, elements, M<<8 | quantization, flags, [inputs, weights], then for each element:
//	name, [attributes], vector, the count of the numbers that follow, id, layout<<24 | level,
//	for each layer {links, room, the neighbours' ids, [the worst link]}, peak<<32 | norm
//
// Only layout 1 has the worst link. We write layout 0, for which Redis works that out.
const (
	hasProjection = 1 << iota
	hasAttributes

	layoutShift = 24
)

var errFormat = errors.New("the vector set is malformed")

func (s *set) Save(to *extension.Encoder) {
	x, flags := s.index, 0
	if s.projection.inputs > 0 {
		flags |= hasProjection
	}
	if s.attributed > 0 {
		flags |= hasAttributes
	}
	for _, n := range []int{x.Dim, s.len(), x.M<<8 | int(x.Quant), flags} {
		to.Int(int64(n))
	}
	if flags&hasProjection != 0 {
		to.Int(int64(s.projection.inputs))
		weights, _ := binary.Append(nil, binary.LittleEndian, s.projection.weights) // Floats have a fixed size.
		to.Bytes(weights)
	}
	var numbers []uint64
	for id := range hnsw.ID(s.len()) {
		v := x.Vector(id)
		to.Bytes(s.name(id))
		if flags&hasAttributes != 0 {
			to.Bytes(s.attributes(id))
		}
		to.Bytes(v.Data)
		numbers = append(numbers[:0], uint64(id)+1, uint64(x.Level(id)))
		for layer := range x.Level(id) + 1 {
			links := x.Links(id, layer)
			numbers = append(numbers, uint64(len(links)), uint64(x.MaxLinks(layer)))
			for _, link := range links {
				numbers = append(numbers, uint64(link)+1)
			}
		}
		numbers = append(numbers, uint64(math.Float32bits(v.Peak))<<32|uint64(math.Float32bits(v.Norm)))
		to.Int(int64(len(numbers)))
		for _, n := range numbers {
			to.Uint(n)
		}
	}
}

// loader allocates only for what has arrived, whatever counts the input claims.
type loader struct {
	*set
	from *extension.Decoder
	// ids turns the ids that were saved into ours.
	ids map[uint64]hnsw.ID
	// links has every list of neighbours, and ends where each stops.
	links      []uint64
	ends       []int
	name, data []byte
}

func load(from *extension.Decoder, a *extension.Arena) (*set, error) {
	dim, count, settings, flags := from.Uint(), from.Uint(), from.Uint(), from.Uint()
	m, quant := cmp.Or(settings>>8, defaultM), hnsw.Quant(settings)
	if from.Version() != 0 || dim < 1 || dim > hnsw.MaxDim || count < 1 || m < hnsw.MinM || m > hnsw.MaxM ||
		quant > hnsw.Binary || flags > hasProjection|hasAttributes {
		return nil, errFormat
	}
	l := loader{set: newSet(a, hnsw.Options{Dim: int(dim), M: int(m), Quant: quant}), from: from, ids: map[uint64]hnsw.ID{}}
	ok := flags&hasProjection == 0 || l.readProjection()
	for ; ok && count > 0; count-- {
		ok = l.readElement(flags&hasAttributes != 0)
	}
	err := errFormat
	if ok {
		err = l.link()
	}
	if err != nil {
		l.Free(a)
		return nil, err
	}
	return l.set, nil
}

func (l *loader) readProjection() bool {
	inputs, weights := l.from.Uint(), l.from.Bytes()
	if inputs < 1 || inputs > hnsw.MaxDim || len(weights) != 4*int(inputs)*l.index.Dim {
		return false
	}
	l.projection = projection{int(inputs), appendFloats(nil, weights)}
	return true
}

func (l *loader) readElement(attributed bool) bool {
	from := l.from
	l.name = append(l.name[:0], from.Bytes()...)
	var attributes []byte
	if attributed {
		attributes = from.Bytes()
	}
	id, added := l.enrol(l.name, attributes)
	l.data = append(l.data[:0], from.Bytes()...)
	numbers, saved, head := from.Uint(), from.Uint(), from.Uint()
	layout, level := head>>layoutShift, head&(1<<layoutShift-1)
	if _, taken := l.ids[saved]; taken || !added || len(l.data) != l.index.VectorBytes() || layout > 1 || level > hnsw.MaxLevel {
		return false
	}
	l.ids[saved] = id
	for range level + 1 {
		links, room := from.Uint(), from.Uint()
		if links > min(room, 4*hnsw.MaxM) {
			return false
		}
		for range links {
			l.links = append(l.links, from.Uint())
		}
		l.ends = append(l.ends, len(l.links))
		if layout == 1 {
			from.Uint()
		}
		numbers -= 2 + links + layout
	}
	lengths := from.Uint()
	l.index.Append(hnsw.Vector{Data: l.data, Norm: math.Float32frombits(uint32(lengths)), Peak: math.Float32frombits(uint32(lengths >> 32))}, int(level))
	return numbers == 3 && from.Err() == nil
}

func (l *loader) link() error {
	links := make([]hnsw.ID, len(l.links))
	for i, saved := range l.links {
		id, known := l.ids[saved]
		if !known {
			return hnsw.ErrGraph
		}
		links[i] = id
	}
	lists, start := make([][]hnsw.ID, len(l.ends)), 0
	for i, end := range l.ends {
		lists[i], start = links[start:end], end
	}
	return l.index.SetLinks(lists)
}
