// Package topk is the Top-K type: a HeavyKeeper sketch (Gong et al., 2018) that estimates
// counts, and a heap of the items with the highest. Its hashes and format are Redis's.
package topk

import (
	"math"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/extension"
	"github.com/shoal/shoal/engine/modules/sketch"
)

// keeper is a value.
type keeper struct {
	buckets sketch.Block
	// entries, heap and chains each have k elements: see leaders.
	entries, heap, chains extension.Ref
	k, width, depth       uint32
	decay                 float64
	// random is saved, so that every copy decays alike.
	random    uint64
	itemBytes int
}

// bucket counts for one fingerprint, until others wear it down.
type bucket struct{ print, count uint32 }

const bucketBytes = 8

func keeperOf(v engine.Value) *keeper { return extension.View[keeper](v.Bytes) }
func fingerprint(item []byte) uint32  { return sketch.Hash32(item, 1919) }

var keepers engine.Type

func init() {
	keepers = extension.NewType(extension.Type{Name: typeName, Save: save, Load: load, Free: free, Size: size, Compact: compact, Follow: follow})
}

func create(key *engine.Key, k, width, depth uint32, decay float64) *keeper {
	a, t := key.Arena, extension.View[keeper](key.Create(keepers, 0, extension.SizeOf[keeper]()))
	*t = keeper{buckets: sketch.NewBlock(a, int(width*depth*bucketBytes)), k: k, width: width, depth: depth, decay: decay,
		entries: a.AllocZeroed(int(k) * entryBytes), heap: a.Alloc(int(k) * 4), chains: a.AllocZeroed(int(k) * 4)}
	l := t.leaders(a)
	for i := range k {
		l.put(i, i)
	}
	return t
}

func free(v engine.Value) {
	t := *keeperOf(v)
	for _, e := range t.leaders(v.Arena).entries {
		if e.item != 0 {
			v.Arena.Free(e.item)
		}
	}
	for _, ref := range []extension.Ref{t.buckets.Ref, t.entries, t.heap, t.chains} {
		v.Arena.Free(ref)
	}
}

func size(v engine.Value) int {
	t, a := keeperOf(v), v.Arena
	return t.itemBytes + a.Size(t.buckets.Ref) + a.Size(t.entries) + a.Size(t.heap) + a.Size(t.chains)
}

func compact(v engine.Value, at extension.Cursor) bool {
	t, a := keeperOf(v), v.Arena
	t.buckets.Move(a)
	for _, ref := range []*extension.Ref{&t.entries, &t.heap, &t.chains} {
		a.Move(ref)
	}
	for entries := t.leaders(a).entries; at[0] < uint64(t.k); {
		e := &entries[at[0]]
		if at[0]++; e.item != 0 {
			t.itemBytes -= a.Size(e.item)
			a.Move(&e.item)
			t.itemBytes += a.Size(e.item)
		}
		if at[0] < uint64(t.k) && a.StepOver() {
			return false
		}
	}
	at[0] = 0
	return true
}

func follow(trail *engine.Trail, _ int, item []byte) bool {
	var room [sketch.RowBatch]uint32
	t := *extension.Glance[keeper](trail.Arena, trail.Ref, trail.Offset)
	for _, cell := range sketch.Cells(&room, item, 0, max(t.width, 1), t.depth) {
		t.buckets.Prefetch(uint64(cell) * bucketBytes)
	}
	return false
}

func (t *keeper) table(a *extension.Arena) []bucket {
	return extension.Slice[bucket](a, t.buckets.Ref, int(t.buckets.Len/bucketBytes))
}

// add returns the item's estimate afterwards, which is 0 if it holds no bucket.
func (t *keeper) add(a *extension.Arena, item []byte, mark, by uint32) (estimate uint32) {
	var room [sketch.RowBatch]uint32
	buckets := t.table(a)
	for row := uint32(0); row < t.depth; row += sketch.RowBatch {
		for _, cell := range sketch.Cells(&room, item, row, t.width, t.depth) {
			b := &buckets[cell]
			if b.count == 0 || b.print == mark {
				*b = bucket{mark, b.count + min(by, math.MaxUint32-b.count)}
			} else if left, spare := t.wear(b.count, by); left == 0 {
				*b = bucket{mark, spare + 1}
			} else {
				b.count = left
				continue
			}
			estimate = max(estimate, b.count)
		}
	}
	return estimate
}

// wear makes attempts on a count, each of which lowers it with the chance decay^count.
// It returns what is left of the count or, if that is nothing, of the attempts.
//
// The attempts are not made one by one. Over a stride, the chance changes by at most 5%, so a
// stride is charged the attempts that it takes on average. That is a few hundred strides at most.
func (t *keeper) wear(count, attempts uint32) (left, spare uint32) {
	longest, budget := uint32(1), float64(attempts)
	if attempts > 1 {
		longest = uint32(max(1, min(0.05/(1-t.decay), math.MaxUint32)))
	}
	for count > 0 {
		stride := min(count, longest)
		chance := power(t.decay, count-stride/2)
		if expected := float64(budget * chance); expected < float64(stride) {
			return count - min(stride, uint32(expected+t.uniform())), 0
		}
		count, budget = count-stride, max(0, budget-float64(stride)/chance)
	}
	return 0, uint32(budget)
}

// power only multiplies, which every processor does alike. It gives 0 for what is negligible.
func power(base float64, exponent uint32) float64 {
	result := 1.0
	for ; exponent > 0; exponent, base = exponent/2, base*base {
		if base < 1e-20 {
			return 0
		}
		if exponent%2 == 1 {
			result *= base
		}
	}
	return result
}

// uniform draws from [0, 1) with a linear congruential generator, whose high bits are good.
func (t *keeper) uniform() float64 {
	t.random = t.random*6364136223846793005 + 1442695040888963407
	return float64(float64(t.random>>11) / (1 << 53))
}

// estimate passes over the counts below least.
func (t *keeper) estimate(a *extension.Arena, item []byte, mark, least uint32) (count uint32) {
	var room [sketch.RowBatch]uint32
	buckets := t.table(a)
	for row := uint32(0); row < t.depth; row += sketch.RowBatch {
		for _, cell := range sketch.Cells(&room, item, row, t.width, t.depth) {
			if b := buckets[cell]; b.print == mark && b.count >= least {
				count = max(count, b.count)
			}
		}
	}
	return count
}
