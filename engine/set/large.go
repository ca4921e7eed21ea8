package set

import (
	"math"
	"math/rand/v2"
	"strconv"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/collection"
	"github.com/shoal/shoal/internal/arena"
	"github.com/shoal/shoal/internal/bucket"
	"github.com/shoal/shoal/internal/num"
	"github.com/shoal/shoal/internal/table"
)

// large is a set that has outgrown the small forms. Its members that are
// integers of up to 32 bits and a sign are kept as words, and the rest as texts.
type large struct {
	*parts
	a *arena.Arena
}

type parts struct {
	count uint32 // first, as engine.Counted asks
	texts bucket.Strings
	words [2]bucket.Words
}

const (
	naturalPart = iota
	negativePart
	textPart
	partCount
)

// partOf says which part is for a member, and as what word.
func partOf(member []byte) (part int, word uint32) {
	switch n, ok := num.ParseInt(member); {
	case !ok || n > math.MaxUint32 || n < -math.MaxUint32:
		return textPart, 0
	case n < 0:
		return negativePart, uint32(-n)
	default:
		return naturalPart, uint32(n)
	}
}

func numberOf(part int, word uint32) int64 { return int64(word) * int64(1-2*part) }

func isLarge(v *engine.Value) bool { return v.Form == engine.Counted }

func largeOf(v *engine.Value) large { return large{arena.View[parts](v.Bytes), v.Arena} }

// enlarge gives a set the large form, if it has another.
func enlarge(k *engine.Key) {
	if isLarge(&k.Value) {
		return
	}
	s := large{new(parts), k.Arena}
	for member := range Members(&k.Value) {
		s.add(member)
	}
	*arena.View[parts](k.Reform(engine.Counted, arena.SizeOf[parts]())) = *s.parts
}

func (s large) len() int { return int(s.count) }

func (s large) lenOf(part int) int {
	if part == textPart {
		return s.texts.Len()
	}
	return s.words[part].Len()
}

func (s large) has(member []byte) bool {
	if part, word := partOf(member); part != textPart {
		return s.words[part].Has(s.a, word)
	}
	return s.texts.Has(s.a, member)
}

func (s large) add(member []byte) (added bool) {
	if part, word := partOf(member); part != textPart {
		added = s.words[part].Add(s.a, word)
	} else {
		added = s.texts.Add(s.a, member)
	}
	if added {
		s.count++
	}
	return added
}

func (s large) remove(member []byte) (removed bool) {
	if part, word := partOf(member); part != textPart {
		removed = s.words[part].Remove(s.a, word)
	} else {
		removed = s.texts.Remove(s.a, member)
	}
	if removed {
		s.count--
	}
	return removed
}

func (s large) all(yield func([]byte) bool) {
	if s.len() > s.texts.Len() {
		digits := make([]byte, 0, 20)
		for part := range s.words {
			if !s.words[part].Each(s.a, func(word uint32) bool { return yield(strconv.AppendInt(digits, numberOf(part, word), 10)) }) {
				return
			}
		}
	}
	s.texts.Each(s.a, yield)
}

// scan's cursor is a part above a position.
func (s large) scan(cursor uint64, count int, visit func(member, _ []byte)) uint64 {
	position, digits := uint32(cursor), make([]byte, 0, 20)
	take := func(member []byte) {
		visit(member, nil)
		count--
	}
	for part := int(cursor >> 32); part < partCount; {
		switch {
		case count <= 0 && s.lenOf(part) > 0:
			return uint64(part)<<32 | uint64(position)
		case part == textPart:
			position = s.texts.Scan(s.a, position, take)
		default:
			position = s.words[part].Scan(s.a, position, func(word uint32) { take(strconv.AppendInt(digits, numberOf(part, word), 10)) })
		}
		if position == 0 {
			part++
		}
	}
	return 0
}

// random returns a member that is valid until the call's next Digits.
func (s large) random(c *engine.Call) ([]byte, bucket.Place) {
	part := s.randomPart(c.Random)
	if part == textPart {
		return s.texts.Random(s.a, c.Random)
	}
	word, place := s.words[part].Random(s.a, c.Random)
	return c.Digits(numberOf(part, word)), place
}

func (s large) randomPart(random *rand.Rand) (part int) {
	for n := random.IntN(s.len()); n >= s.lenOf(part); part++ {
		n -= s.lenOf(part)
	}
	return part
}

func (s large) sample(c *engine.Call, count int, visit func(member []byte)) {
	if count > s.len()/4 {
		choice := collection.Choice{Wanted: count, Left: s.len()}
		for member := range s.all {
			if choice.Takes(c.Random) {
				visit(member)
			}
		}
		return
	}
	for seen := map[bucket.Place]bool{}; len(seen) < count; {
		if member, place := s.random(c); !seen[place] {
			seen[place] = true
			visit(member)
		}
	}
}

func (definition) Free(v engine.Value) {
	if isLarge(&v) {
		s := largeOf(&v)
		s.texts.Free(s.a)
		s.words[naturalPart].Free(s.a)
		s.words[negativePart].Free(s.a)
	}
}

func (definition) MemoryUsage(v engine.Value, samples int) int {
	if !isLarge(&v) {
		return 0
	}
	s := largeOf(&v)
	return s.texts.MemoryUsage(s.a, samples) + s.words[naturalPart].MemoryUsage(s.a, samples) + s.words[negativePart].MemoryUsage(s.a, samples)
}

func (definition) Compact(v engine.Value, at arena.Cursor) bool {
	if !isLarge(&v) {
		return true
	}
	s := largeOf(&v)
	return at.InTurn(
		func(at arena.Cursor) bool { return s.texts.Compact(s.a, at) },
		func(at arena.Cursor) bool { return s.words[naturalPart].Compact(s.a, at) },
		func(at arena.Cursor) bool { return s.words[negativePart].Compact(s.a, at) },
	)
}

var _ engine.Follower = definition{}

// Follow prefetches the directory's entry, then the bucket, then the member.
func (definition) Follow(t *engine.Trail, stage int, member []byte) (more bool) {
	const ofWords = 0 // A Goal is a text's hash, or this.
	switch stage {
	case 0:
		if t.Form != engine.Counted {
			return false
		}
		s := arena.Glance[parts](t.Arena, t.Ref, t.Offset)
		if part, word := partOf(member); part != textPart {
			t.Goal = ofWords
			t.Ref, t.Offset = s.words[part].PrefetchEntry(t.Arena, bucket.HashWord(word))
		} else {
			t.Goal = table.Hash(member)
			t.Ref, t.Offset = s.texts.PrefetchEntry(t.Arena, t.Goal)
		}
	case 1:
		t.Ref = bucket.PrefetchBucket(t.Arena, t.Ref, t.Offset, t.Goal == ofWords)
	default:
		bucket.PrefetchString(t.Arena, t.Ref, t.Goal, len(member))
	}
	return stage == 0 || t.Goal != ofWords
}
