// Package list is the list type and its commands.
//
// A short list is packed in its key's record: a 16-bit count, then one run. A
// long one is a chain. It becomes a chain when it passes list-max-listpack-size,
// and packed again at half of that.
package list

import (
	"encoding/binary"
	"iter"
	"slices"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/arena"
	"github.com/shoal/shoal/internal/rdb"
)

// Type is the list. The functions that take a Value also take that of a key
// which does not exist.
var Type = engine.Register(definition{})

// Commands are all of the package's.
var Commands = engine.Family(engine.InList, slices.Concat(endCommands, indexCommands))

const (
	packed, chained engine.Form = 0, 1
	countBytes                  = 2
	// emptyBytes is a count and an empty run.
	emptyBytes = countBytes + 1
)

// end is one end of a list.
type end int

const head, tail end = 0, 1

func chainOf(v *engine.Value) *chain { return arena.View[chain](v.Bytes) }

// Len returns the number of elements.
func Len(v *engine.Value) int {
	switch {
	case v.Bytes == nil:
		return 0
	case v.Form == packed:
		return int(binary.NativeEndian.Uint16(v.Bytes))
	}
	return int(chainOf(v).length)
}

func addToCount(k *engine.Key, n int) {
	binary.NativeEndian.PutUint16(k.Bytes, uint16(Len(&k.Value)+n))
}

// fitsPacked applies list-max-listpack-size to the sum of the elements' entrySize.
func fitsPacked(elements, bytes int, limits *engine.Limits) bool {
	const listpackOverhead, maxBytesByCount = 7, 8 << 10
	// Redis takes a byte more for each.
	if bytes += elements; limits.ListSize < 0 {
		return bytes+listpackOverhead <= 2<<10<<min(-limits.ListSize, 5)
	}
	return elements <= max(limits.ListSize, 1) && bytes+listpackOverhead <= maxBytesByCount
}

// Elements yields the elements from an index on. The loop must not change the list.
func Elements(v *engine.Value, index int) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		if index >= Len(v) {
			return
		}
		var run []byte
		var rest []chunk
		count := Len(v)
		if v.Form == packed {
			run = v.Bytes[countBytes:]
		} else {
			var i int
			i, index = chainOf(v).find(v.Arena, index)
			rest = chainOf(v).chunks(v.Arena)[i:]
			run, count, rest = rest[0].run(v.Arena), int(rest[0].elements), rest[1:]
		}
		for j := jointOf(run, count, index); ; {
			var element []byte
			if element, j = after(run, j); !yield(element) {
				return
			}
			if j.at < len(run)-1 {
				continue
			}
			if len(rest) == 0 {
				return
			}
			run, rest, j = rest[0].run(v.Arena), rest[1:], joint{}
		}
	}
}

// elementsFrom yields the elements from one end inward.
func elementsFrom(v *engine.Value, e end) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		backward := func(run []byte) (more bool) {
			more = true
			for j := lastJoint(run); more && j.at > 0; {
				var element []byte
				element, j = before(run, j)
				more = yield(element)
			}
			return more
		}
		switch {
		case e == head || v.Bytes == nil:
			Elements(v, 0)(yield)
		case v.Form == packed:
			backward(v.Bytes[countBytes:])
		default:
			for _, c := range slices.Backward(chainOf(v).chunks(v.Arena)) {
				if !backward(c.run(v.Arena)) {
					return
				}
			}
		}
	}
}

// peek returns the element at one end of a list that exists.
func peek(v *engine.Value, e end) (element []byte) {
	run := v.Bytes[countBytes:]
	if v.Form == chained {
		run = chainOf(v).at(v.Arena, e).run(v.Arena)
	}
	if e == head {
		element, _ = after(run, joint{})
	} else {
		element, _ = before(run, lastJoint(run))
	}
	return element
}

// staysPacked makes the list a chain unless it is packed and can grow that much.
func staysPacked(k *engine.Key, elements, bytes int, limits *engine.Limits) bool {
	if k.Form != packed {
		return false
	}
	if fitsPacked(Len(&k.Value)+elements, len(k.Bytes)-emptyBytes+bytes, limits) {
		return true
	}
	var l chain
	for element := range Elements(&k.Value, 0) {
		l.push(k.Arena, tail, element)
	}
	*arena.View[chain](k.Reform(chained, arena.SizeOf[chain]())) = l
	return false
}

// shrunk deletes a list that has emptied, and packs one that has become short.
func shrunk(k *engine.Key, limits *engine.Limits) {
	length := Len(&k.Value)
	if k.Changed(); length == 0 {
		k.Delete()
	}
	if k.Form != chained || !fitsPacked(2*length, 2*int(chainOf(&k.Value).bytes), limits) {
		return
	}
	l := *chainOf(&k.Value)
	b := binary.NativeEndian.AppendUint16(k.Reform(packed, emptyBytes+int(l.bytes))[:0], uint16(length))
	b = append(b, emptyRun...)
	for _, c := range l.chunks(k.Arena) {
		b = appendRun(b, c.run(k.Arena))
	}
	l.free(k.Arena)
}

// Append adds an element at the tail, creating the list if need be.
func Append(k *engine.Key, element []byte, limits *engine.Limits) { push(k, tail, element, limits) }

func push(k *engine.Key, e end, element []byte, limits *engine.Limits) {
	if !k.Exists() {
		clear(k.Create(Type, packed, emptyBytes))
	}
	size := entrySize(element)
	if !staysPacked(k, 1, size, limits) {
		chainOf(&k.Value).push(k.Arena, e, element)
		k.Changed()
		return
	}
	var j joint
	if e == tail {
		j = lastJoint(k.Bytes[countBytes:])
	}
	putPacked(k, j, j, element)
	addToCount(k, 1)
}

// putPacked stores an element in place of whatever lies between two joints.
func putPacked(k *engine.Key, from, to joint, element []byte) {
	right := to.right(k.Bytes[countBytes:])
	putEntry(k.Splice(countBytes+from.at, to.at-from.at+1, entrySize(element)+1), element, from.left, right)
}

// drop removes n elements from one end, and the key with the last of them.
func drop(k *engine.Key, e end, n int, limits *engine.Limits) {
	length := Len(&k.Value)
	switch {
	case n == 0:
		return
	case n >= length:
		k.Delete()
		return
	case k.Form == chained:
		chainOf(&k.Value).drop(k.Arena, e, n)
		shrunk(k, limits)
		return
	}
	if run := k.Bytes[countBytes:]; e == head {
		j := jointOf(run, length, n)
		run[j.at] = j.right(run)
		k.Splice(countBytes, j.at, 0)
	} else {
		j := jointOf(run, length, length-n)
		run[j.at] = j.left
		k.Splice(countBytes+j.at+1, len(run)-j.at-1, 0)
	}
	addToCount(k, -n)
}

// put stores an element at an index that exists, before the one there or in
// its place.
func put(k *engine.Key, index int, element []byte, replace bool, limits *engine.Limits) {
	if k.Form == packed {
		run := k.Bytes[countBytes:]
		from := jointOf(run, Len(&k.Value), index)
		to, added := from, 1
		if replace {
			_, to = after(run, from)
			added = 0
		}
		if staysPacked(k, added, entrySize(element)-(to.at-from.at), limits) {
			putPacked(k, from, to, element)
			addToCount(k, added)
			return
		}
	}
	chainOf(&k.Value).put(k.Arena, index, element, replace)
	shrunk(k, limits)
}

// remove takes out up to limit copies of an element, starting at one end.
func remove(k *engine.Key, element []byte, from end, limit int, limits *engine.Limits) (removed int) {
	if k.Form == chained {
		removed = chainOf(&k.Value).remove(k.Arena, element, from, limit)
	} else {
		run := k.Bytes[countBytes:]
		var start, stop int
		if start, stop, removed = removeFrom(run, element, from, limit); removed > 0 {
			k.Splice(countBytes+int(1-from)*stop, len(run)-(stop-start), 0)
			addToCount(k, -removed)
		}
	}
	if removed > 0 {
		shrunk(k, limits)
	}
	return removed
}

type definition struct{}

func (definition) Name() string   { return "list" }
func (definition) Kind() rdb.Kind { return rdb.List }

func (definition) Encoding(v engine.Value, _ *engine.Limits) string {
	if v.Form == packed {
		return "listpack"
	}
	return "quicklist"
}

func (definition) Free(v engine.Value) {
	if v.Form == chained {
		chainOf(&v).free(v.Arena)
	}
}

func (definition) MemoryUsage(v engine.Value, samples int) int {
	if v.Form == packed {
		return 0
	}
	l := chainOf(&v)
	chunks, bytes := l.chunks(v.Arena), 0
	if samples > 0 {
		chunks = chunks[:min(len(chunks), samples)]
	}
	for _, c := range chunks {
		bytes += v.Arena.Size(c.block)
	}
	return v.Arena.Size(l.directory) + bytes*int(l.count)/max(len(chunks), 1)
}

func (definition) Compact(v engine.Value, at arena.Cursor) bool {
	if v.Form == packed {
		return true
	}
	l, a := chainOf(&v), v.Arena
	a.Move(&l.directory)
	for chunks := l.chunks(a); at[0] < uint64(len(chunks)); {
		a.Move(&chunks[at[0]].block)
		if at[0]++; a.StepOver() {
			return false
		}
	}
	at[0] = 0
	return true
}

func (definition) Save(b []byte, v engine.Value) []byte {
	b = rdb.AppendLen(b, Len(&v))
	for element := range Elements(&v, 0) {
		b = rdb.AppendString(b, element)
	}
	return b
}

func (definition) Load(k *engine.Key, from *rdb.Value, limits *engine.Limits) error {
	for item, ok := from.Next(); ok; item, ok = from.Next() {
		Append(k, item.Member, limits)
	}
	return nil
}
