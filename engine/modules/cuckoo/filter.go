// Package cuckoo is the scaling cuckoo filter, with Redis's hashes, sizes and formats.
//
// A filter is a list of layers of buckets of one-byte fingerprints. A layer's number of buckets is a
// power of two, and no smaller than that of the one before. So two items that are alike in one
// layer are alike in all before it, and deleting from the last layer that matches hides no other item.
package cuckoo

import (
	"bytes"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/extension"
	"github.com/shoal/shoal/engine/modules/sketch"
)

// A value is a header and then a sketch.Block for each layer.
type header struct {
	buckets, items, deletes                      uint64
	layers, bucketSize, maxIterations, expansion uint32
}

const (
	headerBytes, layerBytes = 40, 16
	maxLayers               = 32
	vacant                  = 0
)

func headerOf(v engine.Value) *header { return extension.View[header](v.Bytes) }

func blockOf(v engine.Value, i int) *sketch.Block {
	if i >= int(headerOf(v).layers) {
		return nil
	}
	return extension.View[sketch.Block](v.Bytes[headerBytes+i*layerBytes:])
}

var (
	blocks  = sketch.Blocks(blockOf)
	filters engine.Type
)

func init() {
	filters = blocks.NewType(extension.Type{Name: typeName, Version: version, Save: save, Load: load, Follow: follow})
}

// bytesOfLayer is exact for any layer that can be allocated.
func (h *header) bytesOfLayer(index uint32) float64 {
	size := float64(h.buckets) * float64(h.bucketSize)
	for ; index > 0 && h.expansion > 1; index-- {
		size *= float64(h.expansion)
	}
	return size
}

// create makes a filter that has no layers yet.
func create(k *engine.Key, h header) {
	h.layers = 0
	*extension.View[header](k.Create(filters, 0, headerBytes)) = h
}

func appendLayer(k *engine.Key) []byte {
	h := headerOf(k.Value)
	block := sketch.NewBlock(k.Arena, int(h.bytesOfLayer(h.layers)))
	h.layers++
	*extension.View[sketch.Block](k.Splice(len(k.Bytes), 0, layerBytes)) = block
	return block.Bytes(k.Arena)
}

// mark is a fingerprint, and a hash whose low bits name one of its two buckets.
type mark struct {
	hash  uint64
	print byte
}

func markOf(item []byte) mark {
	hash := extension.Murmur64(item, 0)
	return mark{hash, byte(hash%255 + 1)}
}

// other names the other bucket.
func (m mark) other() uint64 { return m.hash ^ uint64(m.print)*0x5bd1e995 }

type layer struct {
	cells      []byte
	mask, size uint64
}

func layerOf(v engine.Value, i int) layer {
	block, size := blockOf(v, i), headerOf(v).bucketSize
	return layer{block.Bytes(v.Arena), uint64(block.Len/size - 1), uint64(size)}
}

func (l layer) bucket(hash uint64) []byte { return l.cells[(hash&l.mask)*l.size:][:l.size] }

// find returns a cell in either of a mark's buckets that holds want, or nil.
func (l layer) find(m mark, want byte) *byte {
	for _, hash := range [2]uint64{m.hash, m.other()} {
		bucket := l.bucket(hash)
		if at := bytes.IndexByte(bucket, want); at >= 0 {
			return &bucket[at]
		}
	}
	return nil
}

// find starts with the last layer.
func find(v engine.Value, m mark, want byte) *byte {
	for i := int(headerOf(v).layers) - 1; i >= 0; i-- {
		if cell := layerOf(v, i).find(m, want); cell != nil {
			return cell
		}
	}
	return nil
}

func count(v engine.Value, m mark) (copies int) {
	for i := range int(headerOf(v).layers) {
		l := layerOf(v, i)
		copies += bytes.Count(l.bucket(m.hash), []byte{m.print})
		if (m.hash^m.other())&l.mask != 0 {
			copies += bytes.Count(l.bucket(m.other()), []byte{m.print})
		}
	}
	return copies
}

// kick makes room by moving fingerprints to their other buckets, or else puts each one back.
// The victim depends only on the step, so that the walk needs no chance and can be retraced.
func (l layer) kick(m mark, steps uint64) bool {
	swap := func(step uint64) {
		cell := &l.bucket(m.hash)[step%l.size]
		*cell, m.print = m.print, *cell
	}
	for step := range steps {
		swap(step)
		m.hash = m.other()
		bucket := l.bucket(m.hash)
		if at := bytes.IndexByte(bucket, vacant); at >= 0 {
			bucket[at] = m.print
			return true
		}
	}
	for ; steps > 0; steps-- {
		m.hash = m.other()
		swap(steps - 1)
	}
	return false
}

const (
	errFull   engine.Error = "Filter is full"
	errGrowth engine.Error = "ERR Insufficient memory"
)

// insert changes nothing if it fails.
func insert(c *engine.Call, k *engine.Key, m mark, steps uint32) error {
	h := headerOf(k.Value)
	if cell := find(k.Value, m, vacant); cell != nil {
		*cell = m.print
	} else if !layerOf(k.Value, int(h.layers)-1).kick(m, uint64(steps)) {
		if h.expansion == 0 || h.layers >= maxLayers {
			return errFull
		}
		if !sketch.Fits(c, h.bytesOfLayer(h.layers)) {
			return errGrowth
		}
		appendLayer(k)
		*find(k.Value, m, vacant) = m.print
	}
	headerOf(k.Value).items++
	return nil
}

func remove(k *engine.Key, m mark) bool {
	// Each deletion pays for a pass over this much, however empty the filter is.
	const bytesPerDelete = 1024
	cell := find(k.Value, m, m.print)
	if cell == nil {
		return false
	}
	*cell = vacant
	h := headerOf(k.Value)
	h.items, h.deletes = max(h.items, 1)-1, h.deletes+1
	if h.layers > 1 && h.deletes > h.items/10 && h.deletes >= uint64(blockOf(k.Value, int(h.layers)-1).Len)/bytesPerDelete {
		compact(k)
	}
	return true
}

// compact moves what it can from the last layer to the others, and goes on if that has freed it.
func compact(k *engine.Key) {
	headerOf(k.Value).deletes = 0
	for last := int(headerOf(k.Value).layers) - 1; last > 0 && drain(k.Value, last); last-- {
		ref := blockOf(k.Value, last).Ref
		headerOf(k.Value).layers--
		k.Splice(len(k.Bytes)-layerBytes, layerBytes, 0)
		k.Arena.Free(ref)
	}
}

func drain(v engine.Value, index int) (emptied bool) {
	from := layerOf(v, index)
	emptied = true
	for at, held := range from.cells {
		for i := 0; i < index && from.cells[at] != vacant; i++ {
			if cell := layerOf(v, i).find(mark{uint64(at) / from.size, held}, vacant); cell != nil {
				*cell, from.cells[at] = held, vacant
			}
		}
		emptied = emptied && from.cells[at] == vacant
	}
	return emptied
}

func follow(t *engine.Trail, _ int, item []byte) bool {
	const mostLayers = 4
	h, m := *extension.Glance[header](t.Arena, t.Ref, t.Offset), markOf(item)
	for back := range min(h.layers, mostLayers) {
		block := extension.Glance[sketch.Block](t.Arena, t.Ref, t.Offset+headerBytes+(h.layers-1-back)*layerBytes)
		mask := uint64(block.Len/max(h.bucketSize, 1) - 1)
		block.Prefetch(m.hash & mask * uint64(h.bucketSize))
		block.Prefetch(m.other() & mask * uint64(h.bucketSize))
	}
	return false
}
