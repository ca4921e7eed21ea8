// Package countmin is the count-min sketch, with Redis's hashes and format.
package countmin

import (
	"math"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/extension"
	"github.com/shoal/shoal/engine/modules/sketch"
)

const (
	typeName     = "CMSk-TYPE"
	counterBytes = 4
	// A counter stays here once it has come this far.
	saturated = math.MaxUint32
)

// table is a value: rows of counters, of which an item has one in each.
type table struct {
	sketch.Block
	total        int64
	width, depth uint32
}

func tableOf(v engine.Value) *table { return extension.View[table](v.Bytes) }

var tables engine.Type

func init() {
	tables = sketch.Blocks(func(v engine.Value, i int) *sketch.Block {
		if i > 0 {
			return nil
		}
		return &tableOf(v).Block
	}).NewType(extension.Type{Name: typeName, Save: save, Load: load, Follow: follow})
}

func create(k *engine.Key, width, depth uint32) *table {
	t := extension.View[table](k.Create(tables, 0, extension.SizeOf[table]()))
	*t = table{Block: sketch.NewBlock(k.Arena, int(width*depth*counterBytes)), width: width, depth: depth}
	return t
}

func (t *table) counters(a *extension.Arena) []uint32 {
	return extension.Slice[uint32](a, t.Ref, int(t.Len/counterBytes))
}

// add returns the item's least counter afterwards.
func (t *table) add(a *extension.Arena, item []byte, by int64) uint32 {
	var room [sketch.RowBatch]uint32
	counters, least := t.counters(a), uint32(saturated)
	for row := uint32(0); row < t.depth; row += sketch.RowBatch {
		for _, cell := range sketch.Cells(&room, item, row, t.width, t.depth) {
			sum := uint32(min(uint64(counters[cell])+uint64(by), saturated))
			counters[cell], least = sum, min(least, sum)
		}
	}
	t.total += min(by, math.MaxInt64-t.total)
	return least
}

func (t *table) count(a *extension.Arena, item []byte) uint32 {
	var room [sketch.RowBatch]uint32
	counters, least := t.counters(a), uint32(saturated)
	for row := uint32(0); row < t.depth; row += sketch.RowBatch {
		for _, cell := range sketch.Cells(&room, item, row, t.width, t.depth) {
			least = min(least, counters[cell])
		}
	}
	return least
}

func follow(trail *engine.Trail, _ int, item []byte) bool {
	var room [sketch.RowBatch]uint32
	t := *extension.Glance[table](trail.Arena, trail.Ref, trail.Offset)
	for _, cell := range sketch.Cells(&room, item, 0, max(t.width, 1), t.depth) {
		t.Prefetch(uint64(cell) * counterBytes)
	}
	return false
}

// term is one source of a merge.
type term struct {
	counters      []uint32
	total, weight int64
}

// addProduct returns sum + n*weight for an n that is not negative, unless that overflows.
func addProduct(sum, n, weight int64) (_ int64, ok bool) {
	product := n * weight
	if small := n <= saturated && weight == int64(int32(weight)); !small && n != 0 && product/n != weight {
		return 0, false
	}
	return sum + product, (sum+product < sum) == (product < 0)
}

// merge replaces the counters with a weighted sum, or changes nothing if one would not fit.
// The table may be among the terms.
func (t *table) merge(a *extension.Arena, terms []term) (ok bool) {
	var total int64
	for _, term := range terms {
		if total, ok = addProduct(total, term.total, term.weight); !ok {
			return false
		}
	}
	counters := t.counters(a)
	for _, store := range []bool{false, true} {
		for cell := range counters {
			var sum int64
			for i := range terms {
				if sum, ok = addProduct(sum, int64(terms[i].counters[cell]), terms[i].weight); !ok {
					return false
				}
			}
			if sum < 0 || sum > saturated || total < 0 {
				return false
			}
			if store {
				counters[cell] = uint32(sum)
			}
		}
	}
	t.total = total
	return true
}

func save(to *extension.Encoder, v engine.Value) {
	t := tableOf(v)
	to.Uint(uint64(t.width))
	to.Uint(uint64(t.depth))
	to.Int(t.total)
	to.Bytes(t.Bytes(v.Arena))
}

func load(from *extension.Decoder, k *engine.Key) error {
	if from.Version() != 0 {
		return sketch.ErrVersion(typeName, from)
	}
	width, depth, total, counters := from.Uint(), from.Uint(), from.Uint(), from.Bytes()
	if !sketch.IsTable(counters, width, depth, counterBytes) {
		return engine.ErrBadData
	}
	t := create(k, uint32(width), uint32(depth))
	t.total = int64(min(total, math.MaxInt64))
	copy(t.Bytes(k.Arena), counters)
	return nil
}
