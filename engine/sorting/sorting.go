// Package sorting is SORT, which reads lists, sets and sorted sets, and may
// read strings and hashes for their weights.
package sorting

import (
	"bytes"
	"cmp"
	"math"
	"slices"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/collection"
	"github.com/shoal/shoal/engine/hash"
	"github.com/shoal/shoal/engine/list"
	"github.com/shoal/shoal/engine/set"
	"github.com/shoal/shoal/engine/zset"
	"github.com/shoal/shoal/internal/num"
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

// element is one thing being sorted.
type element struct {
	text []byte
	// The weight is a number, or with ALPHA a string, which is nil if missing.
	number float64
	weight []byte
}

func cmdSort(c *engine.Call) error {
	o, err := parseOptions(c)
	if err != nil {
		return err
	}
	k, _ := c.Read(c.Args[1], engine.AnyType)
	elements, err := elementsOf(k)
	if err != nil {
		return err
	}
	if o.unsorted && k.Type == set.Type && (o.store != nil || c.Scripted) {
		// A set's own order differs on a replica.
		o.unsorted, o.alpha, o.by = false, true, nil
	}
	if !o.unsorted {
		if err := o.weigh(c, elements); err != nil {
			return err
		}
		slices.SortStableFunc(elements, o.compare)
	} else if o.descending && k.Type != set.Type {
		slices.Reverse(elements)
	}
	elements = elements[min(max(o.offset, 0), int64(len(elements))):]
	if o.count >= 0 {
		elements = elements[:min(o.count, int64(len(elements)))]
	}
	o.emit(c, elements)
	return nil
}

func elementsOf(k *engine.Key) (elements []element, err error) {
	add := func(text []byte) bool {
		elements = append(elements, element{text: append([]byte{}, text...)})
		return true
	}
	switch v := &k.Value; {
	case !k.Exists():
	case k.Type == list.Type:
		list.Elements(v, 0)(add)
	case k.Type == set.Type:
		set.Members(v)(add)
		slices.SortFunc(elements, func(a, b element) int { return compareMembers(a.text, b.text) })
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

func (o *options) weigh(c *engine.Call, elements []element) error {
	for i := range elements {
		e, ok := &elements[i], true
		if e.weight = e.text; o.by != nil {
			e.weight = follow(c, o.by, e.text)
		}
		if !o.alpha && e.weight != nil {
			e.number, ok = num.ParseFloat(e.weight)
		}
		if !ok {
			return engine.Error("ERR One or more scores can't be converted into double")
		}
	}
	return nil
}

func (o *options) compare(a, b element) int {
	if o.descending {
		a, b = b, a
	}
	if !o.alpha {
		return cmp.Or(cmp.Compare(a.number, b.number), bytes.Compare(a.text, b.text))
	}
	if (a.weight == nil) != (b.weight == nil) {
		return map[bool]int{true: -1, false: 1}[a.weight == nil]
	}
	return bytes.Compare(a.weight, b.weight)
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

func (o *options) emit(c *engine.Call, elements []element) {
	if o.gets == nil {
		o.gets = [][]byte{[]byte("#")}
	}
	values := make([][]byte, 0, len(elements)*len(o.gets))
	for _, e := range elements {
		for _, pattern := range o.gets {
			values = append(values, bytes.Clone(follow(c, pattern, e.text)))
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
