// Package zset is the sorted set type and its commands.
//
// Items are ordered by score, then by member. A small set is a packedSet and a
// large one a tree; this file hides which, and everything else works by rank.
// No score is NaN.
package zset

import (
	"errors"
	"iter"
	"math"
	"slices"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/arena"
	"github.com/shoal/shoal/internal/rdb"
)

// Type is the sorted set. The functions that take a Value also take that of a
// key which does not exist.
var Type = engine.Register(definition{})

// Commands are all of the package's.
var Commands = engine.Family(engine.InSortedSet, slices.Concat(addCommands, memberCommands, rangeCommands, removeCommands, algebraCommands))

const packed, indexed engine.Form = 0, engine.Indexed | engine.Linked

func treeOf(v *engine.Value) *tree { return arena.View[tree](v.Bytes) }

// Len returns the number of items.
func Len(v *engine.Value) int {
	switch {
	case v.Bytes == nil:
		return 0
	case v.Form == packed:
		return packedSet(v.Bytes).len()
	}
	return treeOf(v).members.Len()
}

// item is the result of looking a member up, valid until the set changes.
type item struct {
	found bool
	score float64
	// In a packed set, place.index is the rank, and offset says where that is.
	place
	offset int
}

func find(v *engine.Value, member []byte) (it item) {
	if v.Form == packed {
		if it.offset, it.index = packedSet(v.Bytes).find(member); it.offset != 0 {
			_, it.score, _ = packedSet(v.Bytes).read(it.offset)
			it.found = true
		}
	} else if it.place, it.found = treeOf(v).find(v.Arena, member); it.found {
		it.score = it.place.score(v.Arena)
	}
	return it
}

// Score returns a member's score, and whether the set has the member.
func Score(v *engine.Value, member []byte) (float64, bool) {
	it := find(v, member)
	return it.score, it.found
}

func rankOf(v *engine.Value, it item) int {
	if v.Form == packed {
		return it.index
	}
	return it.rank(v.Arena)
}

// Items yields the members and scores with ranks in [from, to). The loop must
// not change the set.
func Items(v *engine.Value, from, to int, backward bool) iter.Seq2[[]byte, float64] {
	return func(yield func([]byte, float64) bool) {
		switch {
		case from >= to:
		case v.Form == packed:
			packedSet(v.Bytes).walk(from, to, backward, yield)
		case backward:
			walk(v.Arena, treeOf(v).at(v.Arena, to-1), to-from, true, yield)
		default:
			walk(v.Arena, treeOf(v).at(v.Arena, from), to-from, false, yield)
		}
	}
}

func allItems(v *engine.Value) iter.Seq2[[]byte, float64] { return Items(v, 0, Len(v), false) }

// countBelow returns how many items there are before a bound.
func countBelow(v *engine.Value, b *bound) (count int) {
	if v.Form != packed {
		return treeOf(v).countBelow(v.Arena, b)
	}
	for p, at := packedSet(v.Bytes), countBytes; at < len(p); count++ {
		member, score, next := p.read(at)
		if at = next; !b.after(score, member) {
			break
		}
	}
	return count
}

// put gives a member a score, creating the set if need be. old is what find
// returned for the member, which must not lie in the set itself.
func put(k *engine.Key, old item, member []byte, score float64, limits *engine.Limits) {
	if !k.Exists() {
		clear(k.Create(Type, packed, countBytes))
	}
	if !old.found && k.Form == packed && (Len(&k.Value) >= min(limits.SortedSetEntries, math.MaxUint16) ||
		len(member) > limits.SortedSetValueBytes || len(k.Bytes)+len(member) > maxPackedBytes) {
		unpack(k)
	}
	switch {
	case old.found && old.score == score:
		return
	case old.found && k.Form == packed:
		packedSet(k.Bytes).rescore(old.offset, member, score)
	case old.found:
		treeOf(&k.Value).rescore(k.Arena, old.place, member, score)
	case k.Form == packed:
		addPacked(k, member, score)
	default:
		treeOf(&k.Value).add(k.Arena, member, score)
	}
	k.Changed()
}

// unpack makes the set a tree, creating it if need be. A new one must get an
// item before the command ends.
func unpack(k *engine.Key) {
	if !k.Exists() {
		clear(k.Create(Type, packed, countBytes))
	}
	if k.Form != packed {
		return
	}
	var t tree
	for member, score := range allItems(&k.Value) {
		t.add(k.Arena, member, score)
	}
	*arena.View[tree](k.Reform(indexed, arena.SizeOf[tree]())) = t
}

// remove deletes an item that was found, and the key with its last.
func remove(k *engine.Key, it item) {
	switch {
	case Len(&k.Value) == 1:
		k.Delete()
	case k.Form == packed:
		removePacked(k, it.offset, 1)
	default:
		treeOf(&k.Value).remove(k.Arena, it.place, 1)
		k.Changed()
		k.MayShrink()
	}
}

// removeRanks is remove for the items with ranks in [from, to).
func removeRanks(k *engine.Key, from, to int) {
	switch {
	case from >= to:
	case to-from == Len(&k.Value):
		k.Delete()
	case k.Form == packed:
		removePacked(k, packedSet(k.Bytes).skip(countBytes, from), to-from)
	default:
		for t := treeOf(&k.Value); from < to; {
			to -= t.remove(k.Arena, t.at(k.Arena, from), to-from)
		}
		k.Changed()
		k.MayShrink()
	}
}

type definition struct{}

func (definition) Name() string   { return "zset" }
func (definition) Kind() rdb.Kind { return rdb.SortedSet }

func (definition) Encoding(v engine.Value, _ *engine.Limits) string {
	if v.Form == packed {
		return "listpack"
	}
	return "skiplist"
}

func (definition) Free(v engine.Value) {
	if v.Form != packed {
		treeOf(&v).free(v.Arena)
	}
}

func (definition) MemoryUsage(v engine.Value, samples int) int {
	if v.Form == packed {
		return 0
	}
	return treeOf(&v).memoryUsage(v.Arena, samples)
}

func (definition) Save(b []byte, v engine.Value) []byte {
	b = rdb.AppendLen(b, Len(&v))
	for member, score := range allItems(&v) {
		b = rdb.AppendScore(rdb.AppendString(b, member), score)
	}
	return b
}

func (definition) Load(k *engine.Key, from *rdb.Value, limits *engine.Limits) error {
	for next, ok := from.Next(); ok; next, ok = from.Next() {
		if find(&k.Value, next.Member).found {
			return errors.New("a member appears twice")
		}
		if next.Score == 0 && math.Signbit(next.Score) {
			unpack(k) // Only a tree keeps that sign.
		}
		put(k, item{}, next.Member, next.Score, limits)
	}
	return nil
}
