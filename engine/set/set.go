// Package set is the set type and its commands.
package set

import (
	"errors"
	"iter"
	"slices"
	"strconv"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/dict"
	"github.com/shoal/shoal/internal/num"
	"github.com/shoal/shoal/internal/rdb"
)

// Type is an intset, a packed dict of dict.Names, or large. The functions that take
// a Value also take that of a key which does not exist.
var Type = engine.Register(definition{})

// Commands are all of the package's.
var Commands = engine.Family(engine.InSet, slices.Concat(memberCommands, randomCommands, algebraCommands))

// Len returns the number of members.
func Len(v *engine.Value) int {
	if isIntset(v) {
		return intset{v}.len()
	}
	if isLarge(v) {
		return largeOf(v).len()
	}
	return dict.Len(v)
}

// Has reports whether member is in the set.
func Has(v *engine.Value, member []byte) (found bool) {
	if isLarge(v) {
		found = largeOf(v).has(member)
	} else if !isIntset(v) {
		_, found = dict.Names.Get(v, member)
	} else if n, ok := num.ParseInt(member); ok {
		_, found = intset{v}.search(n)
	}
	return found
}

// Members yields each member, valid until the next. The loop must not change
// the set.
func Members(v *engine.Value) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		if isLarge(v) {
			largeOf(v).all(yield)
			return
		}
		if !isIntset(v) {
			dict.Names.All(v)(func(member, _ []byte) bool { return yield(member) })
			return
		}
		s, digits := intset{v}, make([]byte, 0, 20)
		for i := 0; i < s.len() && yield(strconv.AppendInt(digits, s.at(i), 10)); i++ {
		}
	}
}

func limitOf(limits *engine.Limits) dict.Limit {
	return dict.Limit{Entries: limits.SetEntries, StringBytes: limits.SetValueBytes}
}

// add creates the set if need be, and reports whether the member is new.
func add(k *engine.Key, member []byte, limits *engine.Limits) bool {
	limit := limitOf(limits)
	if k.Exists() && !isIntset(&k.Value) {
		return put(k, member, limit)
	}
	n, isInt := num.ParseInt(member)
	if !k.Exists() {
		k.Create(Type, narrowest, 0)
	}
	if isInt {
		s := intset{&k.Value}
		i, found := s.search(n)
		if found {
			return false
		}
		if s.len() < limits.IntsetEntries {
			insertInt(k, i, n)
			return true
		}
		if s.len() > 0 {
			limit.Entries = 0
		}
	}
	leaveIntset(k, limit)
	return put(k, member, limit)
}

// put is add for a set that exists and is no intset.
func put(k *engine.Key, member []byte, limit dict.Limit) (added bool) {
	if !isLarge(&k.Value) {
		if added, fits := dict.Names.PutPacked(k, member, nil, limit); fits {
			return added
		}
		enlarge(k)
	}
	if added = largeOf(&k.Value).add(member); added {
		k.Changed()
	}
	return added
}

// leaveIntset makes room for a member that the intset cannot take.
func leaveIntset(k *engine.Key, limit dict.Limit) {
	if Len(&k.Value) >= limit.Entries {
		enlarge(k)
		return
	}
	ints := k.Detached()
	dict.Clear(k)
	for member := range Members(&ints) {
		put(k, member, limit)
	}
}

// expect goes straight to the large form if that many additions could need it.
func expect(k *engine.Key, count int, limits *engine.Limits) {
	if isIntset(&k.Value) && count > limits.IntsetEntries || !isIntset(&k.Value) && count > limits.SetEntries {
		enlarge(k)
	}
}

// remove deletes the key with its last member.
func remove(k *engine.Key, member []byte) bool {
	if isLarge(&k.Value) {
		return removeLarge(k, member)
	}
	if !isIntset(&k.Value) {
		return dict.Names.Delete(k, member)
	}
	n, isInt := num.ParseInt(member)
	i, found := intset{&k.Value}.search(n)
	if !isInt || !found {
		return false
	}
	if k.Splice(i<<k.Form, 1<<k.Form, 0); len(k.Bytes) == 0 {
		k.Delete()
	}
	return true
}

func removeLarge(k *engine.Key, member []byte) bool {
	s := largeOf(&k.Value)
	if !s.remove(member) {
		return false
	}
	if k.Changed(); s.len() == 0 {
		k.Delete()
	}
	k.MayShrink()
	return true
}

type definition struct{}

func (definition) Name() string   { return "set" }
func (definition) Kind() rdb.Kind { return rdb.Set }

func (definition) Encoding(v engine.Value, _ *engine.Limits) string {
	if isIntset(&v) {
		return "intset"
	}
	return dict.Encoding(&v)
}

func (definition) IsSmall(v engine.Value, limits *engine.Limits) bool {
	entries := func(yield func(name, value []byte) bool) {
		Members(&v)(func(member []byte) bool { return yield(member, nil) })
	}
	return fitsIntset(&v, limits) || limitOf(limits).FindsSmall(Len(&v), entries)
}

func fitsIntset(v *engine.Value, limits *engine.Limits) bool {
	if 2*Len(v) >= limits.IntsetEntries {
		return false
	}
	for member := range Members(v) {
		if _, isInt := num.ParseInt(member); !isInt {
			return false
		}
	}
	return true
}

func (d definition) Shrink(k *engine.Key, limits *engine.Limits) {
	old := k.Detached()
	if fitsIntset(&old, limits) {
		k.Reform(narrowest, 0)
	} else {
		dict.Clear(k)
	}
	for member := range Members(&old) {
		add(k, member, limits)
	}
	d.Free(old)
}

func (definition) Save(b []byte, v engine.Value) []byte {
	b = rdb.AppendLen(b, Len(&v))
	for member := range Members(&v) {
		b = rdb.AppendString(b, member)
	}
	return b
}

func (definition) Load(k *engine.Key, from *rdb.Value, limits *engine.Limits) error {
	for item, ok := from.Next(); ok; item, ok = from.Next() {
		if !add(k, item.Member, limits) {
			return errors.New("a member appears twice")
		}
	}
	return nil
}
