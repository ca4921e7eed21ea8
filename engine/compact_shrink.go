package engine

import (
	"slices"

	"github.com/shoal/shoal/internal/arena"
	"github.com/shoal/shoal/internal/hashslot"
	"github.com/shoal/shoal/internal/table"
)

// Shrinkable is a Definition whose Indexed values can return to a compact form.
type Shrinkable interface {
	// IsSmall reports whether an Indexed value fits one, with under half the entries that it takes.
	IsSmall(v Value, limits *Limits) bool
	// Shrink gives that form to a small value.
	Shrink(k *Key, limits *Limits)
}

// A value shrinks back once it has been left alone for a whole round.
const shrinkRoundMillis = 2500

// shrinking finds the values that may have become small. It notes only their
// slots, so it takes the same memory however many there are.
type shrinking struct {
	// noted has a bit for each of the lane's slots, and due those for this round.
	noted, due [hashslot.Count / 64]uint64
	// recent says, by hash, in which round a key was noted. It forgets on a collision.
	recent [256]struct{ hash, round uint32 }

	round   uint32
	began   int64
	walking bool
	at      walk
	found   nameList
}

// MayShrink follows a change that may have left an Indexed value small.
func (k *Key) MayShrink() {
	if k.Form&Indexed == 0 {
		return
	}
	l, s, count := k.call.Limits, &k.store.shrinking, int(*arena.View[uint32](k.Bytes))
	if k.Form != Counted {
		count = arena.View[table.Table](k.Bytes).Len()
	}
	if 2*count < max(l.HashEntries, l.SetEntries, l.IntsetEntries, l.SortedSetEntries) {
		s.note(k.slot >> k.store.laneShift)
		recent := &s.recent[uint8(k.hash)]
		recent.hash, recent.round = uint32(k.hash>>32), s.round
	}
}

func (s *shrinking) note(index int) { s.noted[index/64] |= 1 << (index % 64) }

// Shrink looks at some hundred keys, and makes the small ones compact. That is
// no change to them. It reports whether the round has more to look at.
func (c *Call) Shrink(store *Store) (more bool) {
	const stepWork = 1024
	s := &store.shrinking
	if !s.walking {
		if since := c.Now() - s.began; since >= 0 && since < shrinkRoundMillis {
			return false
		}
		s.due, s.round, s.began, s.walking, s.at = s.noted, s.round+1, c.Now(), true, walk{}
		clear(s.noted[:])
	}
	for work, at := 0, &s.at; at.slot < store.slotCount(); {
		switch {
		case at.db == len(store.dbs) || s.due[at.slot/64]>>(at.slot%64)&1 == 0:
			*at = walk{slot: at.slot + 1}
		case store.dbs[at.db] == nil:
			at.db, at.cursor = at.db+1, 0
		case work >= stepWork:
			return true
		default:
			work += 1 + c.shrinkSegment(store, stepWork-work)
		}
	}
	s.walking, s.found = false, nameList{}
	return false
}

// shrinkSegment returns the work done. If there is too much, it stays at the segment.
func (c *Call) shrinkSegment(store *Store, most int) (work int) {
	const checkWork, shrinkWork = 4, 64
	s, a, left := &store.shrinking, store.arena, false
	next := store.tableAt(store.dbs[s.at.db].slots, s.at.slot).Sweep(a, s.at.cursor, false, func(cell table.Cell) {
		work++
		r := readRecord(a, cell.Ref())
		v := r.value(a)
		if v.Form&Indexed == 0 || left || c.Expired(r.deadline(a)) {
			return
		}
		work += checkWork
		if definition, ok := v.Type.Definition().(Shrinkable); !ok || !definition.IsSmall(v, c.Limits) {
			return
		}
		hash := table.Hash(r.name(a))
		if recent := s.recent[uint8(hash)]; recent.hash == uint32(hash>>32) && s.round-recent.round < 2 {
			s.note(s.at.slot)
		} else if left = len(s.found.ends)*shrinkWork >= most; !left {
			s.found.add(r.name(a))
		}
	})
	work += len(s.found.ends) * shrinkWork
	shrunk := false
	for name := range s.found.drain {
		c.CloseAll()
		shrunk = c.find(s.at.db, name).shrink() || shrunk
	}
	if left && shrunk {
		return work
	}
	if s.at.cursor = next; next == 0 {
		s.at.db++
	}
	return work
}

func (k *Key) shrink() bool {
	k.preserve() // Any record that is written counts as saved.
	stamp := k.record.header & stampMask
	k.noted = true
	k.Type.Definition().(Shrinkable).Shrink(k, k.call.Limits)
	k.setStamp(stamp)
	return k.Form&Indexed == 0
}

// Detached returns the value with a copy of its bytes, which outlives Reform.
func (v *Value) Detached() Value {
	return Value{Bytes: slices.Clone(v.Bytes), Arena: v.Arena, Type: v.Type, Form: v.Form}
}
