package doc

import (
	"encoding/binary"
	"math"
)

// RedisJSON saves a document as CBOR (RFC 8949) of definite lengths, with an array
// of numbers as a typed array (RFC 8746).
const (
	majorUint = iota << 5
	majorNegative
	majorBytes
	majorText
	majorArray
	majorMap
	majorTag
	majorSimple
)

const (
	cborFalse   = majorSimple | 20
	cborTrue    = majorSimple | 21
	cborNull    = majorSimple | 22
	cborFloat16 = majorSimple | 25
	cborFloat32 = majorSimple | 26
	cborFloat64 = majorSimple | 27

	firstSized = 24 // an argument from here up gives the length of the real one

	typedFP16 = 84
	typedFP32 = 85
	typedFP64 = 86
	typedBF16 = 0x10000 // RedisJSON's own
)

// typedArrays describes the little-endian elements that follow each tag.
var typedArrays = map[uint64]struct {
	width     int
	signed    bool
	precision Precision
}{
	64: {width: 1}, 69: {width: 2}, 70: {width: 4}, 71: {width: 8},
	72: {1, true, 0}, 77: {2, true, 0}, 78: {4, true, 0}, 79: {8, true, 0},
	typedFP16: {2, false, FP16}, typedBF16: {2, false, BF16}, typedFP32: {4, false, FP32}, typedFP64: {8, false, FP64},
}

var typedTags = map[byte]uint64{tagFloat16: typedFP16, tagBFloat16: typedBF16, tagFloat32: typedFP32}

func appendCBORHead(b []byte, major byte, n uint64) []byte {
	switch {
	case n < firstSized:
		return append(b, major|byte(n))
	case n <= math.MaxUint8:
		return append(b, major|firstSized, byte(n))
	case n <= math.MaxUint16:
		return binary.BigEndian.AppendUint16(append(b, major|(firstSized+1)), uint16(n))
	case n <= math.MaxUint32:
		return binary.BigEndian.AppendUint32(append(b, major|(firstSized+2)), uint32(n))
	}
	return binary.BigEndian.AppendUint64(append(b, major|(firstSized+3)), n)
}

func appendCBOR(b []byte, v Value) []byte {
	major := byte(majorMap)
	switch v.Kind() {
	case Null:
		return append(b, cborNull)
	case Bool:
		return append(b, cborFalse+v.b[0]-tagFalse)
	case Integer:
		n, fits := v.Int()
		if fits && n < 0 {
			return appendCBORHead(b, majorNegative, uint64(^n))
		}
		return appendCBORHead(b, majorUint, uint64(n))
	case Float:
		return binary.BigEndian.AppendUint64(append(b, cborFloat64), math.Float64bits(v.Float()))
	case String:
		return append(appendCBORHead(b, majorText, uint64(len(v.Text()))), v.Text()...)
	case Array:
		if tag, ok := sharedPrecision(v); ok {
			b = appendCBORHead(appendCBORHead(b, majorTag, typedTags[tag]), majorBytes, uint64(v.Len()*int(lengths[tag]-1)))
			for it := v.Items(); it.Next(); {
				b = append(b, it.Value.b[1:]...)
			}
			return b
		}
		major = majorArray
	}
	b = appendCBORHead(b, major, uint64(v.Len()))
	for it := v.Items(); it.Next(); b = appendCBOR(b, it.Value) {
		if it.named {
			b = appendCBOR(b, it.Key)
		}
	}
	return b
}

// sharedPrecision returns the tag of an array's elements if all are floats of one short format.
func sharedPrecision(array Value) (tag byte, ok bool) {
	for it := array.Items(); it.Next(); ok = true {
		previous := tag
		if tag = it.Value.b[0]; tag < tagFloat32 || tag > tagBFloat16 || ok && tag != previous {
			return 0, false
		}
	}
	return tag, ok
}

type cborReader struct {
	*Builder
	in []byte
}

func (b *Builder) loadCBOR(in []byte) error {
	r := cborReader{b, in}
	err := r.value()
	if err == nil && len(r.in) > 0 {
		return errDamaged
	}
	return err
}

func (r *cborReader) take(n uint64) (b []byte, ok bool) {
	if n > uint64(len(r.in)) {
		return nil, false
	}
	b, r.in = r.in[:n], r.in[n:]
	return b, true
}

func (r *cborReader) head() (first byte, n uint64, ok bool) {
	b, ok := r.take(1)
	if !ok {
		return 0, 0, false
	}
	first, short := b[0], b[0]&31
	if short < firstSized {
		return first, uint64(short), true
	}
	b, ok = r.take(1 << (short - firstSized))
	for _, next := range b {
		n = n<<8 | uint64(next)
	}
	return first, n, ok && len(b) <= 8
}

// sized reads a string of bytes or of text.
func (r *cborReader) sized(major byte) ([]byte, bool) {
	if first, n, ok := r.head(); ok && first&^31 == major {
		return r.take(n)
	}
	return nil, false
}

func (r *cborReader) text() error {
	text, ok := r.sized(majorText)
	if !ok {
		return errDamaged
	}
	return r.loadString(text)
}

func (r *cborReader) value() error {
	if len(r.in) > 0 && r.in[0]&^31 == majorText {
		return r.text()
	}
	first, n, ok := r.head()
	switch major := first &^ 31; {
	case !ok:
		return errDamaged
	case major == majorUint:
		r.Uint(n)
	case major == majorNegative && n <= math.MaxInt64:
		r.Int(^int64(n))
	case major == majorArray:
		return r.loadContainer(Array, n, r.value)
	case major == majorMap:
		return r.loadContainer(Object, n, func() error {
			if err := r.text(); err != nil {
				return err
			}
			return r.value()
		})
	case major == majorTag:
		return r.typedArray(n)
	case first == cborFalse || first == cborTrue:
		r.b = append(r.b, tagFalse+(first-cborFalse))
	case first == cborNull:
		r.b = append(r.b, tagNull)
	case first >= cborFloat16 && first <= cborFloat64:
		r.loadFloat(floatOfBits(n, FP16-Precision(first-cborFloat16)), FP64)
	default:
		return errDamaged
	}
	return nil
}

func floatOfBits(bits uint64, p Precision) float64 {
	switch p {
	case FP64:
		return math.Float64frombits(bits)
	case FP32:
		return float64(math.Float32frombits(uint32(bits)))
	}
	return halfOf(p).exact(uint16(bits))
}

func (r *cborReader) typedArray(tag uint64) error {
	t, known := typedArrays[tag]
	elements, ok := r.sized(majorBytes)
	if !known || !ok || len(elements)%t.width != 0 {
		return errDamaged
	}
	return r.loadContainer(Array, uint64(len(elements)/t.width), func() error {
		var word [8]byte
		elements = elements[copy(word[:t.width], elements):]
		switch bits, spare := binary.LittleEndian.Uint64(word[:]), 64-8*t.width; {
		case t.precision != 0:
			r.loadFloat(floatOfBits(bits, t.precision), t.precision)
		case t.signed:
			r.Int(int64(bits) << spare >> spare)
		default:
			r.Uint(bits)
		}
		return nil
	})
}
