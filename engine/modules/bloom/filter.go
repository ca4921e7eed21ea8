// Package bloom is the scaling Bloom filter, with Redis's hashes, sizes and formats.
//
// A filter is a list of layers, and only the last takes new items. Each has half the
// error rate of the one before, so that their sum stays within what was asked for.
package bloom

import (
	"math"
	"math/bits"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/extension"
	"github.com/shoal/shoal/engine/modules/sketch"
)

// The options that are saved with a filter.
const (
	exactSize  = 1
	wideHash   = 4
	nonScaling = 8
	anyOption  = 15
)

// A value is a header and then its layers.
type header struct{ items, layers, options, expansion uint64 }

type layer struct {
	sketch.Block
	inverse                uint64 // of modulus, times 2^64
	capacity, items        uint64
	errorRate, bitsPerItem float64
	hashes                 uint32
	// log2, if set, gives the number of bits in use. Only old versions of Redis set it.
	log2 uint32
}

const headerBytes, layerBytes = 32, 64

func headerOf(v engine.Value) *header { return extension.View[header](v.Bytes) }
func layerOf(v engine.Value, i int) *layer {
	return extension.View[layer](v.Bytes[headerBytes+i*layerBytes:])
}

var blocks sketch.Blocks = func(v engine.Value, i int) *sketch.Block {
	if i >= int(headerOf(v).layers) {
		return nil
	}
	return &layerOf(v, i).Block
}

var filters engine.Type

func init() {
	filters = blocks.NewType(extension.Type{Name: typeName, Version: version, Save: save, Load: load, Follow: follow})
}

func create(k *engine.Key, options, expansion uint64) {
	*extension.View[header](k.Create(filters, 0, headerBytes)) = header{options: options, expansion: expansion}
}

func appendLayer(k *engine.Key, l layer, bytes int) *layer {
	l.Block = sketch.NewBlock(k.Arena, bytes)
	l.inverse = math.MaxUint64 / l.modulus()
	added := extension.View[layer](k.Splice(len(k.Bytes), 0, layerBytes))
	*added = l
	h := headerOf(k.Value)
	h.layers, h.items = h.layers+1, h.items+l.items
	return added
}

// hashesFor is the best number of hashes. Redis checks it against this rounding of ln 2.
func hashesFor(bitsPerItem float64) float64 { return math.Ceil(0.693147180559945 * bitsPerItem) }

// plan sizes a layer, and reports whether there is room for it.
func plan(c *engine.Call, capacity, errorRate float64) (l layer, bytes int, fits bool) {
	const ln2Squared = 0.480453013918201
	if errorRate == 0 {
		return l, 0, false
	}
	perItem := -sketch.Log(errorRate) / ln2Squared
	size := 8 * math.Ceil(max(1, math.Floor(capacity*perItem))/64)
	if !sketch.Fits(c, size) {
		return l, 0, false
	}
	return layer{capacity: uint64(capacity), errorRate: errorRate, bitsPerItem: perItem, hashes: uint32(hashesFor(perItem))}, int(size), true
}

// probe gives an item's bits: first, first+step and so on, each modulo a layer's size.
type probe struct{ first, step uint64 }

func (h *header) probe(item []byte) probe {
	if h.options&wideHash == 0 {
		first := sketch.Hash32(item, 0x9747b28c)
		return probe{uint64(first), uint64(sketch.Hash32(item, first))}
	}
	first := extension.Murmur64(item, 0xc6a4a7935bd1e995)
	return probe{first, extension.Murmur64(item, first)}
}

func (l *layer) modulus() uint64 {
	if l.log2 != 0 {
		return 1 << (l.log2 & 63)
	}
	return uint64(l.Len) * 8
}

// remainder is x % modulus without a division.
func remainder(x, modulus, inverse uint64) uint64 {
	quotient, _ := bits.Mul64(x, inverse)
	x -= quotient * modulus
	return min(x, x-modulus)
}

func (l *layer) has(a *extension.Arena, p probe) bool {
	table, modulus := l.Bytes(a), l.modulus()
	for range l.hashes {
		if bit := remainder(p.first, modulus, l.inverse); table[bit/8]&(1<<(bit%8)) == 0 {
			return false
		}
		p.first += p.step
	}
	return true
}

// set reports whether any bit was clear.
func (l *layer) set(a *extension.Arena, p probe) bool {
	table, modulus, inverse := l.Bytes(a), l.modulus(), l.inverse
	var fresh byte
	for range l.hashes {
		bit := remainder(p.first, modulus, inverse)
		mask := byte(1) << (bit % 8)
		fresh |= mask &^ table[bit/8]
		table[bit/8] |= mask
		p.first += p.step
	}
	return fresh != 0
}

// anyHas asks the first layers, starting with the largest.
func anyHas(v engine.Value, layers int, p probe) bool {
	for i := layers - 1; i >= 0; i-- {
		if layerOf(v, i).has(v.Arena, p) {
			return true
		}
	}
	return false
}

func contains(v engine.Value, item []byte) bool {
	h := headerOf(v)
	return anyHas(v, int(h.layers), h.probe(item))
}

const (
	errFull   engine.Error = "ERR non scaling filter is full"
	errGrowth engine.Error = "ERR problem inserting into filter"
)

func insert(c *engine.Call, k *engine.Key, item []byte) (added bool, err error) {
	h := headerOf(k.Value)
	p, older := h.probe(item), int(h.layers)-1
	if anyHas(k.Value, older, p) {
		return false, nil
	}
	last := layerOf(k.Value, older)
	if last.items >= last.capacity {
		if last.has(k.Arena, p) {
			return false, nil
		}
		if h.options&nonScaling != 0 {
			return false, errFull
		}
		next, bytes, fits := plan(c, float64(last.capacity)*float64(h.expansion), last.errorRate/2)
		if !fits || h.expansion == 0 || h.layers == maxLayers {
			return false, errGrowth
		}
		last = appendLayer(k, next, bytes)
	}
	if added = last.set(k.Arena, p); added {
		last.items++
		headerOf(k.Value).items++
	}
	return added, nil
}

// follow prefetches an item's bits in the last layer. In those before, a few mostly settle the matter.
func follow(t *engine.Trail, _ int, item []byte) bool {
	const mostLayers, mostBits, olderBits = 6, 20, 3
	h := *extension.Glance[header](t.Arena, t.Ref, t.Offset)
	p, wanted := h.probe(item), uint32(mostBits)
	for back := range uint32(min(h.layers, mostLayers)) {
		l := extension.Glance[layer](t.Arena, t.Ref, t.Offset+headerBytes+(uint32(h.layers)-1-back)*layerBytes)
		x, modulus := p.first, l.modulus()
		for range min(l.hashes, wanted) {
			l.Prefetch(remainder(x, modulus, l.inverse) / 8)
			x += p.step
		}
		wanted = olderBits
	}
	return false
}
