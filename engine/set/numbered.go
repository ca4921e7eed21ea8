package set

import (
	"math/rand/v2"
	"strconv"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/collection"
	"github.com/shoal/shoal/engine/dict"
	"github.com/shoal/shoal/internal/arena"
	"github.com/shoal/shoal/internal/table"
)

// numbered is a set that has outgrown an intset: see engine.Numbered. Its
// integers take no blocks, and any other member can join without converting it.
type numbered struct {
	*parts
	a *arena.Arena
}

type parts struct {
	texts dict.Index
	words [2]table.Words
}

const partCount = 3

func isNumbered(v *engine.Value) bool { return v.Form == engine.Numbered }

func numberedOf(v *engine.Value) numbered { return numbered{arena.View[parts](v.Bytes), v.Arena} }

func (s numbered) table(part int) *table.Table {
	if part == engine.TextPart {
		return &s.texts.Table
	}
	return &s.words[part-1].Table
}

func (s numbered) len() int { return s.texts.Len() + s.words[0].Len() + s.words[1].Len() }

// member may append to digits.
func (s numbered) member(part int, cell table.Cell, digits []byte) []byte {
	switch part {
	case engine.TextPart:
		return dict.EntryName(s.a, cell.Ref())
	case engine.NegativePart:
		digits = append(digits, '-')
	}
	return strconv.AppendUint(digits, uint64(cell.Ref()), 10)
}

func (s numbered) has(member []byte) bool {
	if part, word := engine.PartOf(member); part != engine.TextPart {
		return s.words[part-1].Has(s.a, word)
	}
	return s.texts.Has(s.a, member)
}

func (s numbered) add(member []byte) bool {
	if part, word := engine.PartOf(member); part != engine.TextPart {
		return s.words[part-1].Add(s.a, word)
	}
	return s.texts.Add(s.a, member)
}

func (s numbered) remove(member []byte) bool {
	if part, word := engine.PartOf(member); part != engine.TextPart {
		return s.words[part-1].Remove(s.a, word)
	}
	return s.texts.Remove(s.a, member)
}

func (s numbered) all(yield func([]byte) bool) {
	digits := make([]byte, 0, 20)
	for part := range partCount {
		for cell := range s.table(part).All(s.a) {
			if !yield(s.member(part, cell, digits)) {
				return
			}
		}
	}
}

// scan's cursor is one more than the part, above a position. Any other is from
// a form that the set has had before, and starts it over.
func (s numbered) scan(cursor uint64, count int, visit func(member, _ []byte)) uint64 {
	part, position, digits := int(cursor>>32)-1, uint32(cursor), make([]byte, 0, 20)
	if part < 0 {
		part, position = 0, 0
	}
	for part < partCount {
		t, keyOf := s.table(part), table.WordKey
		if part == engine.TextPart {
			keyOf = dict.EntryName
		}
		if count <= 0 && t.Len() > 0 {
			return uint64(part+1)<<32 | uint64(position)
		}
		position = t.Scan(s.a, position, keyOf, func(cell table.Cell) {
			visit(s.member(part, cell, digits), nil)
			count--
		})
		if position == 0 {
			part++
		}
	}
	return 0
}

func (s numbered) randomCell(random *rand.Rand) (part int, cell table.Cell) {
	for n := random.IntN(s.len()); n >= s.table(part).Len(); part++ {
		n -= s.table(part).Len()
	}
	return part, s.table(part).Random(s.a, random)
}

func (s numbered) random(c *engine.Call) []byte {
	part, cell := s.randomCell(c.Random)
	switch n := int64(cell.Ref()); part {
	case engine.NaturalPart:
		return c.Digits(n)
	case engine.NegativePart:
		return c.Digits(-n)
	}
	return s.member(part, cell, nil)
}

func (s numbered) sample(random *rand.Rand, count int, visit func(member []byte)) {
	if count > s.len()/4 {
		choice := collection.Choice{Wanted: count, Left: s.len()}
		for member := range s.all {
			if choice.Takes(random) {
				visit(member)
			}
		}
		return
	}
	for seen, digits := map[table.Cell]bool{}, make([]byte, 0, 20); len(seen) < count; {
		if part, cell := s.randomCell(random); !seen[cell] {
			seen[cell] = true
			visit(s.member(part, cell, digits))
		}
	}
}

// asDict views a value as the dict that has its blocks, if it has any.
func asDict(v engine.Value) engine.Value {
	if isNumbered(&v) {
		v.Form = engine.Indexed
	}
	return v
}

// wordsOf returns the tables of integers, which only a numbered set has.
func wordsOf(v *engine.Value) []table.Words {
	if isNumbered(v) {
		return numberedOf(v).words[:]
	}
	return nil
}

func (definition) Free(v engine.Value) {
	dict.Storage{}.Free(asDict(v))
	for _, words := range wordsOf(&v) {
		words.Free(v.Arena)
	}
}

func (definition) MemoryUsage(v engine.Value, samples int) int {
	bytes := dict.Storage{}.MemoryUsage(asDict(v), samples)
	for _, words := range wordsOf(&v) {
		bytes += words.MemoryUsage(v.Arena)
	}
	return bytes
}

func (definition) Compact(v engine.Value, at arena.Cursor) bool {
	if !isNumbered(&v) {
		return dict.Storage{}.Compact(v, at)
	}
	s := numberedOf(&v)
	spend := func(table.Cell) { s.a.Spend(1) }
	return at.InTurn(
		func(at arena.Cursor) bool { return dict.Storage{}.Compact(asDict(v), at) },
		func(at arena.Cursor) bool { return s.words[0].Compact(s.a, at, spend) },
		func(at arena.Cursor) bool { return s.words[1].Compact(s.a, at, spend) },
	)
}
