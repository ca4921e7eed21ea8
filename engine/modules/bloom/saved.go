package bloom

import (
	"encoding/binary"
	"math"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/extension"
	"github.com/shoal/shoal/engine/modules/sketch"
)

const (
	typeName = "MBbloom--"
	version  = 4
	// An error rate can be halved fewer times than this, and each halving adds a hash.
	maxLayers, maxHashes = 1100, 1100

	errBadData engine.Error = "ERR received bad data"
)

// SCANDUMP's first chunk is a dumpedHeader and then each dumpedLayer, packed.
type dumpedHeader struct {
	Items                      uint64
	Layers, Options, Expansion uint32
}

type dumpedLayer struct {
	Bytes, Bits, Items     uint64
	ErrorRate, BitsPerItem float64
	Hashes                 uint32
	Capacity               uint64
	Log2                   uint8
}

func (d *dumpedHeader) valid() bool {
	return d.Layers >= 1 && d.Layers <= maxLayers && d.Options <= anyOption
}

func (d *dumpedLayer) valid() bool {
	const maxItems = math.MaxInt64 / maxLayers
	return d.Bytes >= 1 && d.Bytes <= sketch.MaxBlockBytes && d.Bits == d.Bytes*8 && d.Bits>>d.Log2 != 0 &&
		d.ErrorRate > 0 && d.ErrorRate < 1 && d.Capacity >= 1 && max(d.Capacity, d.Items) <= maxItems &&
		d.Hashes >= 1 && d.Hashes <= maxHashes && float64(d.Hashes) == hashesFor(d.BitsPerItem)
}

func (d *dumpedLayer) appendTo(k *engine.Key) *layer {
	return appendLayer(k, layer{capacity: d.Capacity, items: d.Items, errorRate: d.ErrorRate,
		bitsPerItem: d.BitsPerItem, hashes: d.Hashes, log2: uint32(d.Log2)}, int(d.Bytes))
}

func save(to *extension.Encoder, v engine.Value) {
	h := headerOf(v)
	for _, n := range []uint64{h.items, h.layers, h.options, h.expansion} {
		to.Uint(n)
	}
	for i := range int(h.layers) {
		l := layerOf(v, i)
		to.Uint(l.capacity)
		to.Float64(l.errorRate)
		to.Uint(uint64(l.hashes))
		to.Float64(l.bitsPerItem)
		to.Uint(uint64(l.Len) * 8)
		to.Uint(uint64(l.log2))
		to.Bytes(l.Bytes(v.Arena))
		to.Uint(l.items)
	}
}

func load(from *extension.Decoder, k *engine.Key) error {
	if from.Version() < 2 || from.Version() > version {
		return sketch.ErrVersion(typeName, from)
	}
	small := func() uint32 { return uint32(min(from.Uint(), math.MaxUint32)) }
	h := dumpedHeader{Items: from.Uint(), Layers: small(), Options: small(), Expansion: defaults.expansion}
	if from.Version() == version {
		h.Expansion = small()
	}
	if !h.valid() {
		return errBadData
	}
	create(k, uint64(h.Options), uint64(h.Expansion))
	for range h.Layers {
		d := dumpedLayer{Capacity: from.Uint(), ErrorRate: from.Float64(), Hashes: small(),
			BitsPerItem: from.Float64(), Bits: from.Uint(), Log2: uint8(min(from.Uint(), 64))}
		table := from.Bytes()
		if d.Bytes = uint64(len(table)); !d.valid() {
			return errBadData
		}
		l := d.appendTo(k)
		copy(l.Bytes(k.Arena), table)
		if d.Items = from.Uint(); !d.valid() {
			return errBadData
		}
		l.items = d.Items
		headerOf(k.Value).items += d.Items
	}
	if headerOf(k.Value).items != h.Items {
		return errBadData
	}
	return nil
}

func cmdScanDump(c *engine.Call) error {
	k, err := existing(c)
	if err != nil {
		return err
	}
	position, err := engine.Int(c.Args[2])
	if err != nil {
		return engine.Error("Second argument must be numeric")
	}
	next, chunk := blocks.Chunk(k.Value, position)
	if position == 0 {
		next = 1
		if chunk, err = dumpHeader(k.Value); err != nil {
			return err
		}
	}
	c.Reply.Array(2)
	c.Reply.Int64(next)
	c.Reply.Bulk(chunk)
	return nil
}

func dumpHeader(v engine.Value) ([]byte, error) {
	h := headerOf(v)
	layers := make([]dumpedLayer, h.layers)
	for i := range layers {
		l := layerOf(v, i)
		layers[i] = dumpedLayer{uint64(l.Len), uint64(l.Len) * 8, l.items, l.errorRate, l.bitsPerItem, l.hashes, l.capacity, uint8(l.log2)}
	}
	chunk, err := binary.Append(nil, binary.LittleEndian, dumpedHeader{h.items, uint32(h.layers), uint32(h.options), uint32(h.expansion)})
	if err != nil {
		return nil, err
	}
	return binary.Append(chunk, binary.LittleEndian, layers)
}

func cmdLoadChunk(c *engine.Call) error {
	next, err := engine.Int(c.Args[2])
	if err != nil {
		return engine.Error("ERR Second argument must be numeric")
	}
	k, err := c.Write(c.Args[1], filters)
	switch chunk := c.Args[3]; {
	case err != nil:
	case k.Exists():
		err = loadBits(k, next, chunk)
	case next == 1:
		err = loadHeader(c, k, chunk)
	default:
		err = errNotFound
	}
	if err != nil {
		return err
	}
	return sketch.Done(c, k)
}

func loadBits(k *engine.Key, next int64, chunk []byte) error {
	if next < max(1, int64(len(chunk))) {
		return errBadData
	}
	room := blocks.From(k.Value, next-int64(len(chunk)))
	if room == nil {
		return engine.Error("ERR invalid offset - no link found")
	}
	if len(room) < len(chunk) {
		return engine.Error("ERR invalid chunk - Too big for current filter")
	}
	copy(room, chunk)
	return nil
}

func loadHeader(c *engine.Call, k *engine.Key, chunk []byte) error {
	var h dumpedHeader
	at, err := binary.Decode(chunk, binary.LittleEndian, &h)
	if err != nil || !h.valid() {
		return errBadData
	}
	layers := make([]dumpedLayer, h.Layers)
	if n, err := binary.Decode(chunk[at:], binary.LittleEndian, layers); err != nil || at+n != len(chunk) {
		return errBadData
	}
	var items, bytes uint64
	for _, l := range layers {
		if !l.valid() {
			return errBadData
		}
		items, bytes = items+l.Items, bytes+l.Bytes
	}
	if items != h.Items {
		return errBadData
	}
	if c.Reserve(int64(bytes)) != nil {
		return errNoRoom
	}
	create(k, uint64(h.Options), uint64(h.Expansion))
	for _, l := range layers {
		l.appendTo(k)
	}
	return nil
}
