package doc

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"math"
	"math/bits"
	"slices"
)

// Builder makes values outside any key. They stay valid until Reset.
type Builder struct {
	b              []byte
	depth, deepest int
	cells          []uint32 // for finding repeated names
	text           []byte   // a string being unescaped
}

// Reset lets the Builder use its memory again.
func (b *Builder) Reset() { b.b = b.b[:0] }

// Footprint returns the bytes that the Builder holds on to.
func (b *Builder) Footprint() int { return cap(b.b) + 4*cap(b.cells) + cap(b.text) }

func (b *Builder) since(start int) Value { return Value{b: b.b[start:]} }

// Int makes an Integer.
func (b *Builder) Int(n int64) Value {
	start := len(b.b)
	if uint64(n) < tinyCount {
		b.b = append(b.b, tagTiny+byte(n))
	} else {
		length := bits.Len64(uint64(n^n>>63))/8 + 1
		b.b = binary.LittleEndian.AppendUint64(append(b.b, tagInt+byte(length-1)), uint64(n))[:start+1+length]
	}
	return b.since(start)
}

// Uint makes an Integer.
func (b *Builder) Uint(n uint64) Value {
	if n <= math.MaxInt64 {
		return b.Int(int64(n))
	}
	start := len(b.b)
	b.b = binary.LittleEndian.AppendUint64(append(b.b, tagUint), n)
	return b.since(start)
}

// Float makes a Float of a finite number.
func (b *Builder) Float(x float64) Value {
	start := len(b.b)
	b.b = appendFloat(append(b.b, 0), x)
	if length := len(b.b) - start - 1; length <= maxDecimal {
		b.b[start] = tagDecimal + byte(length)
	} else {
		b.b = binary.LittleEndian.AppendUint64(append(b.b[:start], tagFloat64), math.Float64bits(x))
	}
	return b.since(start)
}

// rounded adds a finite number in a precision, unless it is out of that one's range.
func (b *Builder) rounded(x float64, p Precision) (fits bool) {
	switch p {
	case FP64:
		b.Float(x)
		return true
	case FP32:
		b.b = binary.LittleEndian.AppendUint32(append(b.b, tagFloat32), math.Float32bits(float32(x)))
		return !math.IsInf(float64(float32(x)), 0)
	}
	rounded, fits := halfOf(p).round(x)
	b.b = binary.LittleEndian.AppendUint16(append(b.b, byte(p)), rounded)
	return fits
}

// String makes a String of UTF-8 texts, joined.
func (b *Builder) String(first, second []byte) Value {
	start, length := len(b.b), len(first)+len(second)
	b.stringHead(length, length < tagArray && plainPrefix(first) == len(first) && plainPrefix(second) == len(second))
	b.b = append(append(b.b, first...), second...)
	return b.since(start)
}

func (b *Builder) stringHead(length int, plain bool) {
	if plain && length < tagArray {
		b.b = append(b.b, byte(length))
	} else {
		b.b = appendHead(b.b, tagString, length)
	}
}

// appendHead takes tagArray, tagObject or tagString.
func appendHead(b []byte, tag byte, length int) []byte {
	if length <= maxPacked {
		return append(b, tag|byte(length>>8), byte(length))
	}
	return binary.LittleEndian.AppendUint32(append(b, tagWideArray+(tag-tagArray)>>4), uint32(length))
}

func tagOf(container Kind) byte {
	if container == Array {
		return tagArray
	}
	return tagObject
}

// Copy makes a value that outlives changes to the document that v is in.
func (b *Builder) Copy(v Value) Value {
	start := len(b.b)
	switch {
	case !v.isBoxed():
		b.b = append(b.b, v.b...)
	case v.Kind() == String:
		b.String(v.Text(), nil)
	default:
		b.open()
		for it := v.Items(); it.Next(); {
			if it.named {
				b.Copy(it.Key)
			}
			b.Copy(it.Value)
		}
		b.close(start, tagOf(v.Kind()))
	}
	return b.since(start)
}

// open begins a container, and returns where.
func (b *Builder) open() (start int) {
	b.depth++
	b.deepest = max(b.deepest, b.depth)
	b.b = append(b.b, 0, 0)
	return len(b.b) - packedHead
}

func (b *Builder) close(start int, tag byte) {
	b.depth--
	length := len(b.b) - start - packedHead
	if length > maxPacked {
		b.b = slices.Insert(b.b, start, make([]byte, wideHead-packedHead)...)
	}
	appendHead(b.b[:start], tag, length)
}

var seed = maphash.MakeSeed()

// closeObject gives a name that is repeated its first place and its last value.
func (b *Builder) closeObject(start, count int) {
	members := b.b[start+packedHead:]
	if count > 1 {
		if moved := b.repeats(members, count); moved != nil {
			var distinct []byte
			for at := 0; at < len(members); at += skip(members[at:], 2) {
				from, isMoved := moved[at]
				if !isMoved {
					from = at
				}
				if from >= 0 {
					distinct = append(distinct, members[from:from+skip(members[from:], 2)]...)
				}
			}
			b.b = append(b.b[:start+packedHead], distinct...)
		}
	}
	b.close(start, tagObject)
}

// repeats maps the offset of a repeated name's first member to that of its last,
// and those of the others to -1.
func (b *Builder) repeats(members []byte, count int) (moved map[int]int) {
	size := 2 << bits.Len(uint(count))
	b.cells = slices.Grow(b.cells[:0], size)[:size]
	clear(b.cells)
	for at := 0; at < len(members); at += skip(members[at:], 2) {
		name := valueAt(members[at:], nil).content()
		for i := int(maphash.Bytes(seed, name)); ; i++ {
			cell := &b.cells[i&(size-1)]
			if *cell == 0 {
				*cell = uint32(at + 1)
				break
			}
			if first := int(*cell - 1); bytes.Equal(name, valueAt(members[first:], nil).content()) {
				if moved == nil {
					moved = map[int]int{}
				}
				moved[first], moved[at] = at, -1
				break
			}
		}
	}
	return moved
}
