// Package doc holds JSON documents: it parses, prints, edits and saves them.
//
// A value is a tag byte and its content. It is packed if it is a scalar or a
// container of up to maxPacked bytes, whose entries then follow in a row. A larger
// one is wide while it lies in a Builder, and boxed once it is in a key: its
// bytes are then only a reference to blocks of the arena.
//
// Invariants:
//   - A packed container holds only packed values.
//   - Strings are UTF-8, numbers are finite, and an object's names are distinct.
//   - Nothing nests deeper than MaxDepth.
package doc

import (
	"bytes"
	"encoding/binary"

	"github.com/shoal/shoal/engine/extension"
)

const (
	// MaxDepth is how many containers may lie within each other.
	MaxDepth = 128
	// MaxBytes is the largest Size to which commands let a document grow.
	MaxBytes = 512 << 20

	// maxBuilt bounds what is parsed or loaded, so that every length fits its four bytes.
	maxBuilt = 2 * MaxBytes

	maxPacked = 2048
)

// A tag below tagArray is the length of a string that needs no escapes.
const (
	// The low four bits of these, and the next byte, give the length of the content.
	tagArray  = 0x80
	tagObject = 0x90
	tagString = 0xa0

	tagTiny     = 0xb0 // plus an integer below tinyCount
	tagInt      = 0xd0 // plus its length in bytes, less one
	tagUint     = 0xd8
	tagFloat64  = 0xd9
	tagFloat32  = 0xda
	tagFloat16  = 0xdb
	tagBFloat16 = 0xdc
	tagNull     = 0xdd
	tagFalse    = 0xde
	tagTrue     = 0xdf
	tagDecimal  = 0xe0 // plus the length of a float's text, up to maxDecimal

	// Four bytes follow these: the content's length, or a reference.
	tagWideArray   = 0xf0
	tagWideObject  = 0xf1
	tagWideString  = 0xf2
	tagBoxedArray  = 0xf4
	tagBoxedObject = 0xf5
	tagBoxedString = 0xf6

	tinyCount  = 32
	maxDecimal = 8

	packedHead = 2
	wideHead   = 5
	// lengthBytes go before the text in a boxed string's block.
	lengthBytes = 4
)

// Kind is the type of a value.
type Kind uint8

// The kinds. An Integer was written without a point or an exponent, and fits 64 bits.
const (
	Null Kind = iota
	Bool
	Integer
	Float
	String
	Array
	Object
)

// String returns the name that JSON.TYPE gives.
func (k Kind) String() string {
	return [...]string{"null", "boolean", "integer", "number", "string", "array", "object"}[k]
}

// IsNumber reports whether k is Integer or Float.
func (k Kind) IsNumber() bool { return k == Integer || k == Float }

// IsContainer reports whether k is Array or Object.
func (k Kind) IsContainer() bool { return k >= Array }

// kinds and lengths go by tag. A length of 0 must be read from the value.
var kinds, lengths = func() (kinds [256]Kind, lengths [256]uint8) {
	set := func(first, count int, kind Kind, length, growth int) {
		for i := range count {
			kinds[first+i], lengths[first+i] = kind, uint8(length+i*growth)
		}
	}
	set(0, tagArray, String, 1, 1)
	for i, kind := range []Kind{Array, Object, String} {
		set(tagArray+i<<4, 16, kind, 0, 0)
		set(tagWideArray+i, 1, kind, 0, 0)
		set(tagBoxedArray+i, 1, kind, wideHead, 0)
	}
	set(tagTiny, tinyCount, Integer, 1, 0)
	set(tagInt, 8, Integer, 2, 1)
	set(tagUint, 1, Integer, 9, 0)
	set(tagFloat64, 2, Float, 9, -4)
	set(tagFloat16, 2, Float, 3, 0)
	set(tagNull, 1, Null, 1, 0)
	set(tagFalse, 2, Bool, 1, 0)
	set(tagDecimal, maxDecimal+1, Float, 1, 1)
	return kinds, lengths
}()

// lengthOf measures the value at the start of b.
func lengthOf(b []byte) int {
	tag := b[0]
	if tag < tagArray {
		return int(tag) + 1
	}
	if tag < tagTiny {
		return packedHead + int(tag&15)<<8 + int(b[1])
	}
	if length := lengths[tag]; length != 0 {
		return int(length)
	}
	return wideHead + int(binary.LittleEndian.Uint32(b[1:]))
}

// skip returns the length of the first count values of b.
func skip(b []byte, count int) (at int) {
	for range count {
		at += lengthOf(b[at:])
	}
	return at
}

// Value is a view of a JSON value, valid until its document or Builder is changed.
type Value struct {
	b     []byte
	arena *extension.Arena
}

func valueAt(b []byte, a *extension.Arena) Value { return Value{b[:lengthOf(b)], a} }

// Values that need no Builder.
var (
	True        = Value{b: []byte{tagTrue}}
	False       = Value{b: []byte{tagFalse}}
	Zero        = Value{b: []byte{tagTiny}}
	EmptyArray  = Value{b: []byte{tagArray, 0}}
	EmptyObject = Value{b: []byte{tagObject, 0}}
)

// Exists is false for the zero Value, which has no other method.
func (v Value) Exists() bool { return v.b != nil }

// Kind returns the value's type.
func (v Value) Kind() Kind { return kinds[v.b[0]] }

// Bool reports whether the value is true.
func (v Value) Bool() bool { return v.b[0] == tagTrue }

func (v Value) isBoxed() bool            { return v.b[0] >= tagBoxedArray }
func (v Value) ref() extension.Ref       { return extension.Ref(binary.LittleEndian.Uint32(v.b[1:])) }
func (v Value) setRef(ref extension.Ref) { binary.LittleEndian.PutUint32(v.b[1:], uint32(ref)) }
func (v Value) box() *box                { return extension.At[box](v.arena, v.ref()) }

// content is what follows the head of a string or container that is not boxed.
func (v Value) content() []byte {
	switch tag := v.b[0]; {
	case tag < tagArray:
		return v.b[1:]
	case tag < tagTiny:
		return v.b[packedHead:]
	}
	return v.b[wideHead:]
}

// Text returns a String's bytes.
func (v Value) Text() []byte {
	if v.isBoxed() {
		return v.arena.Bytes(v.ref(), lengthBytes, int(*extension.At[uint32](v.arena, v.ref())))
	}
	return v.content()
}

// Size returns the bytes that the value takes, in constant time.
func (v Value) Size() int {
	switch {
	case !v.isBoxed():
		return len(v.b)
	case v.Kind() == String:
		return len(v.b) + v.arena.Size(v.ref())
	}
	return len(v.b) + int(v.box().bytes)
}

// SearchBytes returns about how many bytes Child may read.
func (v Value) SearchBytes() int {
	if v.isBoxed() {
		return chunkBytes / 2
	}
	return len(v.b)
}

// Len returns the number of a container's elements or members.
func (v Value) Len() (count int) {
	if v.isBoxed() {
		return int(v.box().count)
	}
	for b := v.content(); len(b) > 0; b = b[lengthOf(b):] {
		count++
	}
	if v.Kind() == Object {
		return count / 2
	}
	return count
}

// Step leads from a container to one of its values.
type Step struct {
	Name []byte
	// Index counts from the end if it is negative. As in Redis, one that lies
	// before the start names the first element.
	Index int32
	Named bool
}

// Name is the step to an object's member.
func Name(name []byte) Step { return Step{Name: name, Named: true} }

// Child takes a step from any value. It returns the zero Value if nothing is there.
func (v Value) Child(step Step) Value {
	var p place
	if b := v.find(step, &p); b != nil {
		return valueAt(b[p.at:], v.arena)
	}
	return Value{}
}

// find returns the bytes that hold a child, or nil, and says where in them it is.
func (v Value) find(step Step, p *place) []byte {
	switch kind := v.Kind(); {
	case kind == Object && step.Named:
		if v.isBoxed() {
			b, _ := v.box().findMember(v.arena, step.Name, p)
			return b
		}
		if findMember(v.content(), step.Name, v.arena, p) {
			return v.content()
		}
	case kind == Array && !step.Named:
		index := int(step.Index)
		if index < 0 {
			index = max(0, index+v.Len())
		}
		if v.isBoxed() {
			return v.box().findElement(v.arena, index, p)
		}
		b, at := v.content(), 0
		for ; at < len(b) && index > 0; index-- {
			at += lengthOf(b[at:])
		}
		if p.start, p.at = at, at; at < len(b) {
			return b
		}
	}
	return nil
}

func findMember(b, name []byte, a *extension.Arena, p *place) bool {
	for start := 0; start < len(b); {
		tag := int(b[start])
		var at int
		var found bool
		if tag < tagArray {
			at = start + 1 + tag
			found = tag == len(name) && (tag == 0 || b[at-1] == name[tag-1] && bytes.Equal(b[start+1:at], name))
		} else {
			key := valueAt(b[start:], a)
			at, found = start+len(key.b), bytes.Equal(key.Text(), name)
		}
		if found {
			p.start, p.at = start, at
			return true
		}
		start = at + lengthOf(b[at:])
	}
	return false
}

// Items goes through a container in order.
type Items struct {
	// Key is a String, and is set only in an object.
	Key, Value Value

	rest   []byte
	chunks []chunk
	named  bool
}

// Items starts before a container's first value.
func (v Value) Items() Items {
	it := Items{Key: Value{arena: v.arena}, Value: Value{arena: v.arena}, named: v.Kind() == Object}
	if v.isBoxed() {
		it.chunks = v.box().directory(v.arena)
	} else {
		it.rest = v.content()
	}
	return it
}

// ItemsFrom starts before an array's element, whose index is not negative.
func (v Value) ItemsFrom(index int) Items {
	it := Items{Value: Value{arena: v.arena}}
	var p place
	if b := v.find(Step{Index: int32(index)}, &p); b != nil {
		if it.rest = b[p.at:]; v.isBoxed() {
			it.chunks = v.box().directory(v.arena)[p.chunk+1:]
		}
	}
	return it
}

// Next moves on, and reports whether there was anywhere to go.
func (it *Items) Next() bool {
	for len(it.rest) == 0 {
		if len(it.chunks) == 0 {
			return false
		}
		it.rest, it.chunks = it.chunks[0].entries(it.Value.arena), it.chunks[1:]
	}
	b := it.rest
	if it.named {
		n := lengthOf(b)
		it.Key.b, b = b[:n], b[n:]
	}
	n := lengthOf(b)
	it.Value.b, it.rest = b[:n], b[n:]
	return true
}

// Equal compares two values, whatever the order of their members, in a time that
// is bounded by the size of other. If strict, 1 differs from 1.0.
func (v Value) Equal(other Value, strict bool) bool {
	kind := v.Kind()
	if kind.IsNumber() && other.Kind().IsNumber() {
		return (!strict || kind == other.Kind()) && CompareNumbers(v, other) == 0
	}
	if kind != other.Kind() {
		return false
	}
	switch kind {
	case String:
		return bytes.Equal(v.Text(), other.Text())
	case Array:
		theirs := other.Items()
		for ours := v.Items(); ours.Next(); {
			if !theirs.Next() || !ours.Value.Equal(theirs.Value, strict) {
				return false
			}
		}
		return !theirs.Next()
	case Object:
		count := 0
		for ours := v.Items(); ours.Next(); count++ {
			if len(ours.Key.Text()) > other.Size() {
				return false
			}
			if theirs := other.Child(Name(ours.Key.Text())); !theirs.Exists() || !ours.Value.Equal(theirs, strict) {
				return false
			}
		}
		return count == other.Len()
	}
	return v.b[0] == other.b[0]
}
