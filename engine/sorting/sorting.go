// Package sorting is SORT, which reads lists, sets and sorted sets, and may
// read strings and hashes for their weights.
package sorting

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"sync"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/collection"
	"github.com/shoal/shoal/engine/hash"
	"github.com/shoal/shoal/engine/list"
	"github.com/shoal/shoal/engine/set"
	"github.com/shoal/shoal/engine/zset"
	"github.com/shoal/shoal/internal/num"
	"github.com/shoal/shoal/internal/radix"
)

const syntax = "key [BY pattern] [LIMIT offset count] [GET pattern ...] [ASC|DESC] [ALPHA]"

var (
	sortedKey   = engine.KeyAt(1, engine.RO|engine.Access)
	patternKeys = engine.KeySpec{Flags: engine.RO | engine.Access, Find: func([][]byte) int { return 0 }}
)

// Commands are all of the package's.
var Commands = engine.Family(engine.InSet|engine.InSortedSet|engine.InList|engine.InDangerous, []engine.Command{
	{Name: "sort", Arity: -2, Flags: collection.Grows | engine.AnyKey, Run: cmdSort, KeyPattern: patternOption,
		Keys:   []engine.KeySpec{sortedKey, patternKeys, {Flags: engine.OW | engine.Update, Find: storeIndex}},
		Syntax: syntax + " [STORE destination]", Summary: "Sorts a list, set or sorted set."},
	{Name: "sort_ro", Arity: -2, Flags: collection.Reads | engine.AnyKey, Keys: []engine.KeySpec{sortedKey, patternKeys}, Run: cmdSort, KeyPattern: patternOption,
		Syntax: syntax, Summary: "SORT without STORE, which a replica can run."},
})

// element is one thing being sorted. It has no pointers, so it moves cheaply.
type element struct {
	// The weight is a number, or with ALPHA a string.
	number       float64
	text, weight span
}

// room spares most sorts an allocation.
type room [1024]element

var rooms = sync.Pool{New: func() any { return new(room) }}

// span is a part of a sorter's bytes. A weight that is missing ends at -1.
type span struct{ from, to int }

type sorter struct {
	*options
	bytes []byte
}

func (s *sorter) keep(text []byte) span {
	s.bytes = append(s.bytes, text...)
	return span{len(s.bytes) - len(text), len(s.bytes)}
}

func (s *sorter) at(part span) []byte { return s.bytes[part.from:part.to] }

func cmdSort(c *engine.Call) error {
	o, err := parseOptions(c)
	if err != nil {
		return err
	}
	k, _ := c.Read(c.Args[1], engine.AnyType)
	s := sorter{&o, slices.Grow(c.Scratch[:0], 1)}
	room := rooms.Get().(*room)
	defer rooms.Put(room)
	elements, err := s.elementsOf(k, room[:0])
	if err != nil {
		return err
	}
	if o.unsorted && k.Type == set.Type && (o.store != nil || c.Scripted) {
		// A set's own order differs on a replica.
		o.unsorted, o.alpha, o.by = false, true, nil
	}
	if !o.unsorted {
		if err := s.weigh(c, elements); err != nil {
			return err
		}
		if wanted := max(o.offset, 0) + o.count; o.count >= 0 && wanted > 0 && wanted < int64(len(elements)/16) {
			elements = s.least(elements, int(wanted))
		}
		s.sort(elements)
	} else if o.descending && k.Type != set.Type {
		slices.Reverse(elements)
	}
	elements = elements[min(max(o.offset, 0), int64(len(elements))):]
	if o.count >= 0 {
		elements = elements[:min(o.count, int64(len(elements)))]
	}
	s.emit(c, elements)
	c.Recycle(s.bytes)
	return nil
}

func (s *sorter) sort(elements []element) {
	switch {
	case s.alpha:
		slices.SortFunc(elements, s.compare)
	case s.descending:
		radix.Sort(elements, func(e *element) float64 { return -e.number }, s.compare)
	default:
		radix.Sort(elements, func(e *element) float64 { return e.number }, s.compare)
	}
}

// least returns some elements among which are the first count in order.
func (s *sorter) least(elements []element, count int) []element {
	kept := elements[:count]
	s.sort(kept)
	for _, e := range elements[count:] {
		if s.compare(e, kept[count-1]) > 0 {
			continue
		}
		if kept = append(kept, e); len(kept) == 2*count {
			s.sort(kept)
			kept = kept[:count]
		}
	}
	return kept
}

func (s *sorter) elementsOf(k *engine.Key, elements []element) ([]element, error) {
	add := func(text []byte) bool {
		elements = append(elements, element{text: s.keep(text)})
		return true
	}
	switch v := &k.Value; {
	case !k.Exists():
	case k.Type == list.Type:
		list.Elements(v, 0)(add)
	case k.Type == set.Type:
		set.Members(v)(add)
		slices.SortFunc(elements, func(a, b element) int { return compareMembers(s.at(a.text), s.at(b.text)) })
		for i := range elements {
			elements[i].text = s.keep(s.at(elements[i].text)) // Ties go by where the texts lie.
		}
	case k.Type == zset.Type:
		zset.Items(v, 0, zset.Len(v), false)(func(member []byte, _ float64) bool { return add(member) })
	default:
		return nil, engine.ErrWrongType
	}
	return elements, nil
}

// compareMembers gives a set an order, so that ties fall the same way on every
// node. Integers go first, by value, as they do in a set of nothing else.
func compareMembers(a, b []byte) int {
	rank := func(text []byte) int64 {
		if n, ok := num.ParseInt(text); ok {
			return n
		}
		return math.MaxInt64
	}
	return cmp.Or(cmp.Compare(rank(a), rank(b)), bytes.Compare(a, b))
}

func (s *sorter) weigh(c *engine.Call, elements []element) error {
	for i := range elements {
		e, ok := &elements[i], true
		weight := s.at(e.text)
		if e.weight = e.text; s.by != nil {
			if weight, e.weight = follow(c, s.by, weight), (span{0, -1}); s.alpha && weight != nil {
				e.weight = s.keep(weight)
			}
		}
		if !s.alpha && weight != nil {
			e.number, ok = num.ParseFloat(weight)
		}
		if !ok {
			return engine.Error("ERR One or more scores can't be converted into double")
		}
	}
	return nil
}

// compare leaves equal elements in their own order.
func (s *sorter) compare(a, b element) (sign int) {
	switch {
	case !s.alpha && a.number < b.number, s.alpha && a.weight.to < 0 && b.weight.to >= 0:
		sign = -1
	case !s.alpha && a.number > b.number, s.alpha && a.weight.to >= 0 && b.weight.to < 0:
		sign = 1
	case !s.alpha:
		sign = bytes.Compare(s.at(a.text), s.at(b.text))
	case a.weight.to >= 0:
		sign = bytes.Compare(s.at(a.weight), s.at(b.weight))
	}
	if sign == 0 {
		return cmp.Or(a.text.from-b.text.from, a.text.to-b.text.to)
	} else if s.descending {
		return -sign
	}
	return sign
}

// follow returns the string, or with "->field" the hash's field, that a pattern
// names once its first * is replaced by text. It is nil if there is none.
func follow(c *engine.Call, pattern, text []byte) []byte {
	if string(pattern) == "#" {
		return text
	}
	prefix, suffix, ok := bytes.Cut(pattern, []byte("*"))
	if !ok {
		return nil
	}
	t := engine.String
	beforeField, field, _ := bytes.Cut(suffix, []byte("->"))
	if len(field) > 0 {
		t, suffix = hash.Type, beforeField
	}
	k, _ := c.Read(slices.Concat(prefix, text, suffix), engine.AnyType)
	defer k.Close()
	if k.Type != t {
		return nil
	}
	if t == engine.String {
		return k.Bytes
	}
	value, _ := hash.Get(c, k, field)
	return value
}

func (s *sorter) emit(c *engine.Call, elements []element) {
	o := s.options
	values := make([][]byte, 0, len(elements)*max(1, len(o.gets)))
	for _, e := range elements {
		if o.gets == nil {
			values = append(values, s.at(e.text))
		}
		for _, pattern := range o.gets {
			values = append(values, bytes.Clone(follow(c, pattern, s.at(e.text))))
		}
	}
	if o.store != nil {
		k := c.WriteAny(c.DB, o.store)
		k.Store(engine.ListEvent, "sortstore", func() {
			for _, value := range values {
				list.Append(k, value, c.Limits)
			}
		})
		c.Reply.Int(len(values))
		return
	}
	c.Reply.Array(len(values))
	for _, value := range values {
		if value == nil {
			c.Reply.Null()
		} else {
			c.Reply.Bulk(value)
		}
	}
}
