package cuckoo

import (
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/extension"
	"github.com/shoal/shoal/engine/modules/sketch"
)

const (
	typeName = "MBbloomCF"
	version  = 4

	errPosition engine.Error = "Invalid position"
)

// dumpedHeader, packed, is SCANDUMP's first chunk.
type dumpedHeader struct {
	Items, Buckets, Deletes, Layers      uint64
	BucketSize, MaxIterations, Expansion uint16
}

// Redis can be set to make more than maxLayers.
const maxLoadedLayers = 1024

func (d *dumpedHeader) checked() (h header, valid bool) {
	h = header{d.Buckets, d.Items, d.Deletes, uint32(d.Layers), uint32(d.BucketSize), uint32(d.MaxIterations), uint32(d.Expansion)}
	return h, d.Layers >= 1 && d.Layers <= maxLoadedLayers && bits.OnesCount64(d.Buckets) == 1 &&
		d.BucketSize >= 1 && d.BucketSize <= maxBucketSize && d.MaxIterations >= 1 && max(d.Items, d.Deletes) < 1<<62 &&
		(bits.OnesCount16(d.Expansion) == 1 || d.Expansion == 0 && d.Layers == 1) && h.bytesOfLayer(h.layers-1) <= sketch.MaxBlockBytes
}

func save(to *extension.Encoder, v engine.Value) {
	h := headerOf(v)
	for _, n := range []uint64{uint64(h.layers), h.buckets, h.items, h.deletes, uint64(h.bucketSize), uint64(h.maxIterations), uint64(h.expansion)} {
		to.Uint(n)
	}
	for i := range int(h.layers) {
		l := layerOf(v, i)
		to.Uint(l.mask + 1)
		to.Bytes(l.cells)
	}
}

func load(from *extension.Decoder, k *engine.Key) error {
	if from.Version() != version {
		return sketch.ErrVersion(typeName, from)
	}
	small := func() uint16 { return uint16(min(from.Uint(), math.MaxUint16)) }
	d := dumpedHeader{Layers: from.Uint(), Buckets: from.Uint(), Items: from.Uint(), Deletes: from.Uint(),
		BucketSize: small(), MaxIterations: small(), Expansion: small()}
	h, valid := d.checked()
	if !valid {
		return engine.ErrBadData
	}
	create(k, h)
	for i := range h.layers {
		buckets, cells := from.Uint(), from.Bytes()
		if float64(len(cells)) != h.bytesOfLayer(i) || buckets != uint64(len(cells))/uint64(h.bucketSize) {
			return engine.ErrBadData
		}
		copy(appendLayer(k), cells)
	}
	return nil
}

func cmdScanDump(c *engine.Call) error {
	position, err := engine.IntAtLeast(c.Args[2], 0, errPosition)
	if err != nil {
		return err
	}
	k, err := existing(c)
	if err != nil {
		return err
	}
	next, chunk := blocks.Chunk(k.Value, position)
	if h := headerOf(k.Value); h.items == 0 {
		next = 0
	} else if position == 0 {
		next = 1
		chunk, err = binary.Append(nil, binary.LittleEndian,
			dumpedHeader{h.items, h.buckets, h.deletes, uint64(h.layers), uint16(h.bucketSize), uint16(h.maxIterations), uint16(h.expansion)})
	}
	c.Reply.Array(2)
	if c.Reply.Int64(next); next == 0 {
		c.Reply.Null()
	} else {
		c.Reply.Bulk(chunk)
	}
	return err
}

func cmdLoadChunk(c *engine.Call) error {
	next, err := engine.Int(c.Args[2])
	if err != nil || next == 0 {
		return errPosition
	}
	k, err := c.Write(c.Args[1], filters)
	if err != nil {
		return err
	}
	if chunk := c.Args[3]; next == 1 {
		err = loadHeader(c, k, chunk)
	} else if !k.Exists() {
		err = errNotFound
	} else if room := blocks.From(k.Value, next-int64(len(chunk))); len(chunk) == 0 || len(room) < len(chunk) {
		err = engine.Error("Couldn't load chunk!")
	} else {
		copy(room, chunk)
	}
	return finish(c, k, err)
}

func loadHeader(c *engine.Call, k *engine.Key, chunk []byte) error {
	if k.Exists() {
		return errExists
	}
	var d dumpedHeader
	if n, err := binary.Decode(chunk, binary.LittleEndian, &d); err != nil || n != len(chunk) {
		return engine.Error("Invalid header")
	}
	h, valid := d.checked()
	if !valid {
		return engine.Error("Couldn't create filter!")
	}
	return allocate(c, k, h)
}

// allocate makes a filter with empty layers.
func allocate(c *engine.Call, k *engine.Key, h header) error {
	var bytes int64
	for i := range h.layers {
		bytes += int64(h.bytesOfLayer(i))
	}
	if err := c.Reserve(bytes); err != nil || h.bytesOfLayer(0) > sketch.MaxBlockBytes {
		return engine.Error("ERR Insufficient memory to create filter")
	}
	create(k, h)
	for range h.layers {
		appendLayer(k)
	}
	return nil
}
