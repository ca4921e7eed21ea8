// Package hash is the hash type and its commands.
//
// A hash is a dict of dict.Pairs until one of its fields gets a deadline. From
// then on it has a form of this package's: see stamped.go and ordered.go.
//
// A field's expiry reaches the log as an HDEL. A command deletes the expired
// fields that it names, and passes over the others.
package hash

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/dict"
	"github.com/shoal/shoal/internal/arena"
	"github.com/shoal/shoal/internal/rdb"
)

// Type is the hash.
var Type = engine.Register(definition{})

// Commands are all of the package's.
var Commands = engine.Family(engine.InHash, slices.Concat(readCommands, writeCommands, expireCommands, setexCommands))

const (
	// stamped stays a small hash's form once it has been, with or without
	// engine.Perishing.
	stamped engine.Form = 2
	// ordered is a large hash's form while any field has a deadline.
	ordered = engine.Indexed | engine.Perishing
)

func isPlain(v *engine.Value) bool   { return v.Form&(stamped|engine.Perishing) == 0 }
func isStamped(v *engine.Value) bool { return v.Form&stamped != 0 }

// asDict views any hash as a dict. If it is stamped, so are the values.
func asDict(v *engine.Value) *engine.Value {
	if isPlain(v) {
		return v
	}
	d := *v
	if d.Form &= engine.Indexed; isStamped(v) {
		d.Bytes = d.Bytes[stampedHeaderBytes:]
	}
	return &d
}

func length(v *engine.Value) int {
	if isStamped(v) {
		return int(binary.NativeEndian.Uint16(v.Bytes[stampedHeaderBytes:]))
	}
	return dict.Len(v)
}

// content is what a field holds. Its value is valid until the hash changes.
type content struct {
	value []byte
	// deadline is 0 if there is none.
	deadline int64
}

// find takes no notice of whether the field has expired.
func find(v *engine.Value, field []byte) (found content, ok bool) {
	switch {
	case isPlain(v):
		found.value, ok = dict.Pairs.Get(v, field)
	case isStamped(v):
		found, _, _, ok = findStamped(v.Bytes, field)
	default:
		found, ok = orderOf(v).find(v.Arena, field)
	}
	return found, ok
}

// entries is a hash as a sequence.
type entries struct{ *engine.Value }

// all yields every field, expired or not. The loop must not change the hash.
func (v entries) all(yield func([]byte, content) bool) {
	if v.Form&engine.Indexed != 0 {
		for cell := range arena.View[dict.Index](v.Bytes).All(v.Arena) {
			if !yield(readCell(v.Arena, cell)) {
				return
			}
		}
		return
	}
	b, at, stamps := v.Bytes, dict.CountBytes, isStamped(v.Value)
	if stamps {
		at = firstStampedAt
	}
	for at < len(b) {
		var field []byte
		var held content
		field, at = dict.Cut(b, at)
		if held.value, at = dict.Cut(b, at); stamps {
			held = unstamp(held.value)
		}
		if !yield(field, held) {
			return
		}
	}
}

func limitOf(limits *engine.Limits) dict.Limit {
	return dict.Limit{Entries: limits.HashEntries, StringBytes: limits.HashValueBytes}
}

// put creates the hash if need be, and reports whether the field is new. The
// value must not lie in the hash.
func put(k *engine.Key, field []byte, held content, limits *engine.Limits) (added bool) {
	if !k.Exists() {
		dict.Create(k, Type)
	}
	if isPlain(&k.Value) && held.deadline == 0 {
		return dict.PutPair(k, field, held.value, limitOf(limits))
	}
	if k.Form == dict.Packed {
		stampAll(k)
	}
	fits := false
	if isStamped(&k.Value) {
		added, fits = putStamped(k, field, held, limitOf(limits))
	}
	if !fits {
		unpack(k)
		added = putOrdered(k, field, held)
	}
	return added
}

// setDeadline gives a field that holds old another deadline, or with 0 none.
func setDeadline(c *engine.Call, k *engine.Key, field []byte, old content, deadline int64) {
	if k.Form&engine.Indexed != 0 {
		putOrdered(k, field, content{old.value, deadline})
		return
	}
	c.Scratch = append(c.Scratch[:0], old.value...)
	put(k, field, content{c.Scratch, deadline}, c.Limits)
}

// remove deletes a field, and the key with its last. It reports whether the
// field was there.
func remove(k *engine.Key, field []byte) bool {
	switch {
	case isPlain(&k.Value):
		return dict.Pairs.Delete(k, field)
	case isStamped(&k.Value):
		return removeStamped(k, field)
	}
	return removeOrdered(k, field)
}

// A deadline is stored in six bytes.
const (
	deadlineBytes = 6
	maxDeadline   = 1<<46 - 1
)

func readDeadline(b []byte) int64 {
	return (int64(binary.LittleEndian.Uint32(b)) | int64(binary.LittleEndian.Uint16(b[4:]))<<32) & maxDeadline
}

// writeDeadline leaves the last byte other than zero.
func writeDeadline(b []byte, deadline int64) {
	binary.LittleEndian.PutUint32(b, uint32(deadline))
	binary.LittleEndian.PutUint16(b[4:], uint16(deadline>>32)|1<<15)
}

type definition struct{}

func (definition) Name() string   { return "hash" }
func (definition) Kind() rdb.Kind { return rdb.Hash }

func (definition) KindOf(v engine.Value) rdb.Kind {
	if v.Form&engine.Perishing != 0 {
		return rdb.TimedHash
	}
	return rdb.Hash
}

func (definition) Encoding(v engine.Value, _ *engine.Limits) string {
	if isStamped(&v) {
		return "listpackex"
	}
	return dict.Encoding(&v)
}

func (definition) Free(v engine.Value) {
	if v.Form == ordered {
		orderOf(&v).byDeadline.Blocks(v.Arena, v.Arena.Free)
	}
	dict.Storage{}.Free(*asDict(&v))
}

func (definition) MemoryUsage(v engine.Value, samples int) int {
	bytes := dict.Storage{}.MemoryUsage(*asDict(&v), samples)
	if v.Form == ordered {
		bytes += orderOf(&v).byDeadline.MemoryUsage(v.Arena, samples == 0)
	}
	return bytes
}

func (d definition) Save(b []byte, v engine.Value) []byte {
	var base int64
	timed := v.Form&engine.Perishing != 0
	if timed {
		base = d.Due(v)
		b = rdb.AppendBaseDeadline(b, base)
	}
	b = rdb.AppendLen(b, length(&v))
	for field, held := range (entries{&v}).all {
		if timed {
			b = rdb.AppendFieldDeadline(b, held.deadline, base)
		}
		b = rdb.AppendString(rdb.AppendString(b, field), held.value)
	}
	return b
}

// Load keeps the fields that have expired: a log may yet prolong them.
func (definition) Load(k *engine.Key, from *rdb.Value, limits *engine.Limits) error {
	for item, ok := from.Next(); ok; item, ok = from.Next() {
		if !put(k, item.Member, content{item.Value, min(item.Deadline, maxDeadline)}, limits) {
			return errors.New("a field appears twice")
		}
	}
	return nil
}
