package timeseries

import (
	"cmp"
	"iter"
	"slices"

	"github.com/shoal/shoal/engine/extension"
)

// chunkSamples bounds the work of changing a sample that is not the last.
const chunkSamples = 512

// chunk is a block of samples in order of time. It is never empty.
type chunk struct {
	first, last int64
	ref         extension.Ref
	count       int32
}

// samples is a series' chunks. Only the last grows.
type samples struct {
	arena *extension.Arena
	// tail is the end of the last chunk, and before is that ahead of its last sample.
	tail, before coder
	// data is the last chunk's block.
	data   []byte
	chunks []chunk

	count, blockBytes int
	chunkBytes        int
}

func (s *samples) empty() bool { return len(s.chunks) == 0 }

// last is zero if there are none.
func (s *samples) last() sample { return s.tail.last }

func (s *samples) block(c *chunk) []byte { return s.arena.Bytes(c.ref, 0, s.arena.Size(c.ref)) }

func (s *samples) free(c *chunk) {
	s.blockBytes -= s.arena.Size(c.ref)
	s.arena.Free(c.ref)
}

// resizeTail moves the last chunk to a block of at least size bytes.
func (s *samples) resizeTail(size int) {
	c := &s.chunks[len(s.chunks)-1]
	next := chunk{ref: s.arena.Alloc(size)}
	data := s.block(&next)
	if copy(data, s.data); c.ref != 0 {
		s.free(c)
	}
	c.ref, s.data, s.blockBytes = next.ref, data, s.blockBytes+len(data)
}

// push adds a sample after the last.
func (s *samples) push(next sample) { s.pushTo(false, next) }

func (s *samples) pushTo(newChunk bool, next sample) {
	if newChunk || s.empty() || s.chunks[len(s.chunks)-1].count == chunkSamples || s.tail.bytes() >= s.chunkBytes {
		s.seal()
		s.chunks, s.tail, s.data = append(s.chunks, chunk{first: next.time}), coder{raw: s.tail.raw}, nil
	}
	if room := s.tail.room(); room > len(s.data) {
		s.resizeTail(room + room/4)
	}
	s.before = s.tail
	s.tail.write(s.data, next)
	c := &s.chunks[len(s.chunks)-1]
	c.last, c.count, s.count = next.time, c.count+1, s.count+1
}

// seal gives back the room that the last chunk will not use.
func (s *samples) seal() {
	if size := s.tail.bytes() + slackBytes; size < len(s.data) {
		s.resizeTail(size)
	}
}

func (s *samples) replaceLast(value float64) {
	time := s.last().time
	if s.tail = s.before; s.tail.room() > len(s.data) {
		s.resizeTail(s.tail.room())
	}
	s.tail.write(s.data, sample{time, value})
}

// decode appends a chunk's samples.
func (s *samples) decode(to []sample, c *chunk) []sample {
	data, reader := s.block(c), coder{raw: s.tail.raw}
	for range c.count {
		to = append(to, reader.read(data))
	}
	return to
}

// find returns the first chunk that ends at or after a time.
func (s *samples) find(time int64) int {
	i, _ := slices.BinarySearchFunc(s.chunks, time, func(c chunk, time int64) int { return cmp.Compare(c.last, time) })
	return i
}

// forward yields the samples from one time to another.
func (s *samples) forward(from, to int64) iter.Seq[sample] {
	return func(yield func(sample) bool) {
		for i := s.find(from); i < len(s.chunks) && s.chunks[i].first <= to; i++ {
			data, reader := s.block(&s.chunks[i]), coder{raw: s.tail.raw}
			for range s.chunks[i].count {
				if next := reader.read(data); next.time > to || next.time >= from && !yield(next) {
					return
				}
			}
		}
	}
}

// backward yields the same samples, last first.
func (s *samples) backward(from, to int64) iter.Seq[sample] {
	return func(yield func(sample) bool) {
		var room [chunkSamples]sample
		for i := min(s.find(to), len(s.chunks)-1); i >= 0 && s.chunks[i].last >= from; i-- {
			for _, next := range slices.Backward(s.decode(room[:0], &s.chunks[i])) {
				if next.time < from || next.time <= to && !yield(next) {
					return
				}
			}
		}
	}
}

// at returns the value at a time.
func (s *samples) at(time int64) (value float64, exists bool) {
	if s.empty() || time >= s.last().time {
		return s.last().value, !s.empty() && time == s.last().time
	}
	for found := range s.forward(time, time) {
		return found.value, true
	}
	return 0, false
}

// put adds or replaces a sample.
func (s *samples) put(next sample) {
	switch {
	case s.empty() || next.time > s.last().time:
		s.push(next)
	case next.time == s.last().time:
		s.replaceLast(next.value)
	default:
		var room [chunkSamples + 1]sample
		i := s.find(next.time)
		held := s.decode(room[:0], &s.chunks[i])
		if at, found := slices.BinarySearchFunc(held, next.time, func(s sample, time int64) int { return cmp.Compare(s.time, time) }); found {
			held[at] = next
		} else {
			held = slices.Insert(held, at, next)
		}
		s.rewrite(i, i+1, held)
	}
}

// remove deletes the samples from one time to another, and counts them.
func (s *samples) remove(from, to int64) int {
	first, end := s.find(from), s.find(to)
	if end < len(s.chunks) && s.chunks[end].first <= to {
		end++
	}
	if from > to || first >= end {
		return 0
	}
	kept, before := s.decode(nil, &s.chunks[first]), s.count
	if end-1 > first {
		kept = s.decode(kept, &s.chunks[end-1])
	}
	s.rewrite(first, end, slices.DeleteFunc(kept, func(s sample) bool { return from <= s.time && s.time <= to }))
	return before - s.count
}

// dropBefore frees the whole chunks that end before a time, which is at most the last sample's.
func (s *samples) dropBefore(time int64) {
	for s.chunks[0].last < time {
		s.free(&s.chunks[0])
		s.count, s.chunks = s.count-int(s.chunks[0].count), s.chunks[1:]
	}
}

// rewrite replaces some chunks with others that hold the given samples.
func (s *samples) rewrite(first, end int, held []sample) {
	atEnd := end == len(s.chunks)
	if atEnd && len(held) == 0 && first > 0 {
		first--
		held = s.decode(nil, &s.chunks[first]) // It becomes the tail.
	}
	fresh := samples{arena: s.arena, chunkBytes: s.chunkBytes, tail: coder{raw: s.tail.raw}}
	for _, next := range held {
		fresh.push(next)
	}
	// An overflow is shared out, or each insertion would split off a sample.
	if n := len(held); len(fresh.chunks) == 2 && fresh.chunks[1].count < fresh.chunks[0].count/2 {
		fresh.Free(s.arena)
		fresh = samples{arena: s.arena, chunkBytes: s.chunkBytes, tail: coder{raw: s.tail.raw}}
		for i, next := range held {
			fresh.pushTo(i == n/2, next)
		}
	}
	if atEnd {
		s.tail, s.before, s.data = fresh.tail, fresh.before, fresh.data
	} else {
		fresh.seal()
	}
	for i := first; i < end; i++ {
		s.free(&s.chunks[i])
		s.count -= int(s.chunks[i].count)
	}
	s.chunks = slices.Replace(s.chunks, first, end, fresh.chunks...)
	s.count, s.blockBytes = s.count+fresh.count, s.blockBytes+fresh.blockBytes
}

// BlockBytes is that of extension.Blocks, like Free and Compact.
func (s *samples) BlockBytes() int { return s.blockBytes }

func (s *samples) Free(a *extension.Arena) {
	for _, c := range s.chunks {
		a.Free(c.ref)
	}
}

func (s *samples) Compact(a *extension.Arena, at extension.Cursor) bool {
	for ; at[0] < uint64(len(s.chunks)); at[0]++ {
		if a.StepOver() {
			return false
		}
		if c := &s.chunks[at[0]]; a.Move(&c.ref) && at[0] == uint64(len(s.chunks)-1) {
			s.data = s.block(c)
		}
	}
	return true
}
