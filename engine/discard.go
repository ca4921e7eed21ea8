package engine

import (
	"iter"
	"slices"
)

const (
	// A value with more than this outside its record is freed in steps.
	largeValueBytes = 8 << 10
	stepBlocks      = 2048
)

// discards are the large values that are no key's any more, oldest first.
//
// The first is freed by its type's own Free, run as a coroutine that the arena
// suspends every stepBlocks blocks. So no type needs a second, resumable way.
type discards struct {
	values []Value
	resume func() (struct{}, bool)
	stop   func()
	pace   func()
}

// abandoned unwinds a Free whose arena is gone.
type abandoned struct{}

// discard frees the blocks that a value refers to, and reports whether it has
// left that for later. The value's own bytes are not needed afterwards.
func (s *Store) discard(v Value) (later bool) {
	if v.Type == String {
		return false
	}
	definition := v.Type.Definition()
	if definition.MemoryUsage(v, 1) <= largeValueBytes {
		definition.Free(v)
		return false
	}
	// Whoever discards faster than upkeep frees takes a share of the work.
	const backlog = 8
	if len(s.discards.values) >= backlog {
		s.freeDiscarded()
	}
	v.Bytes = slices.Clone(v.Bytes)
	s.discards.values = append(s.discards.values, v)
	return true
}

// freeDiscarded frees up to stepBlocks blocks.
func (s *Store) freeDiscarded() {
	d := &s.discards
	if d.resume == nil {
		d.resume, d.stop = iter.Pull(s.freeInSteps)
	}
	s.arena.BeforeFree = d.pace
	_, more := d.resume()
	if s.arena.BeforeFree = nil; !more {
		*d = discards{}
	}
}

func (s *Store) freeInSteps(yield func(struct{}) bool) {
	defer func() {
		if cause := recover(); cause != nil && cause != (abandoned{}) {
			panic(cause)
		}
	}()
	d, blocks := &s.discards, 0
	d.pace = func() {
		if blocks++; blocks%stepBlocks == 0 && !yield(struct{}{}) {
			panic(abandoned{})
		}
	}
	for s.arena.BeforeFree = d.pace; len(d.values) > 0; d.values = d.values[1:] {
		d.values[0].Type.Definition().Free(d.values[0])
		s.Stats.LazilyFreed++
	}
}

// abandonDiscards goes before the arena is emptied whole.
func (s *Store) abandonDiscards() {
	if s.discards.stop != nil {
		s.discards.stop()
	}
	s.discards = discards{}
}

// PendingFrees counts the large values and flushed keys that are yet to be freed.
func (s *Store) PendingFrees() int {
	count := len(s.discards.values)
	for _, db := range s.retired {
		count += db.keys
	}
	return count
}

// CanFree reports whether FreeForRoom has work.
func (s *Store) CanFree() bool { return len(s.discards.values) > 0 || len(s.retired) > 0 }

// FreeForRoom is FreeRetired that does not wait for a snapshot to reach a
// flushed database, but saves its keys as a writer would.
func (s *Store) FreeForRoom() {
	if !s.FreeRetired() && len(s.retired) > 0 {
		s.freeKeys(s.retired[0], true)
	}
}

// FreeRetired frees part of a discarded value or of a flushed database, and
// reports whether it found any work.
func (s *Store) FreeRetired() bool {
	if len(s.discards.values) > 0 {
		s.freeDiscarded()
		return true
	}
	return s.freeFlushed(true)
}
