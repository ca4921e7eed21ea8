package doc

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"strconv"
)

// Int returns an Integer, and false if it is above math.MaxInt64 or no Integer.
// The bits of one that is too large are still those of its uint64.
func (v Value) Int() (n int64, ok bool) {
	tag := v.b[0]
	if kinds[tag] != Integer {
		return 0, false
	}
	if tag < tagInt {
		return int64(tag - tagTiny), true
	}
	for _, b := range v.b[1:] {
		n = int64(uint64(n)>>8) | int64(b)<<56
	}
	return n >> (8 * (9 - len(v.b))), tag != tagUint
}

// Float returns a number. One that is kept in fewer than 64 bits stands for the
// shortest decimal that rounds to it, so that it is what it prints as.
func (v Value) Float() float64 {
	var digits [32]byte
	switch tag := v.b[0]; {
	case tag >= tagDecimal:
		return mustParse(v.b[1:])
	case tag == tagFloat64:
		return math.Float64frombits(binary.LittleEndian.Uint64(v.b[1:]))
	case tag == tagFloat32:
		return mustParse(strconv.AppendFloat(digits[:0], float64(math.Float32frombits(binary.LittleEndian.Uint32(v.b[1:]))), 'e', -1, 32))
	case tag == tagFloat16 || tag == tagBFloat16:
		return halfOf(Precision(tag)).shortest(binary.LittleEndian.Uint16(v.b[1:]))
	}
	n, fits := v.Int()
	if !fits {
		return float64(uint64(n))
	}
	return float64(n)
}

func mustParse(text []byte) float64 {
	x, _ := strconv.ParseFloat(string(text), 64)
	return x
}

// CompareNumbers orders two numbers. It is exact for two Integers.
func CompareNumbers(a, b Value) int {
	if a.Kind() != Integer || b.Kind() != Integer {
		return cmp.Compare(a.Float(), b.Float())
	}
	m, mFits := a.Int()
	n, nFits := b.Int()
	switch {
	case mFits == nFits:
		return cmp.Compare(m, n)
	case mFits:
		return -1
	}
	return 1
}

// appendFloat prints as Redis does: always with a point or an exponent.
func appendFloat(b []byte, x float64) []byte {
	start := len(b)
	if size := math.Abs(x); size == 0 || size >= 1e-5 && size < 1e16 {
		if b = strconv.AppendFloat(b, x, 'f', -1, 64); bytes.IndexByte(b[start:], '.') < 0 {
			b = append(b, ".0"...)
		}
		return b
	}
	b = strconv.AppendFloat(b, x, 'e', -1, 64)
	e := start + bytes.IndexByte(b[start:], 'e') + 1
	exponent, _ := strconv.Atoi(string(b[e:]))
	return strconv.AppendInt(b[:e], int64(exponent), 10)
}

// Precision is a format in which arrays of numbers can be kept.
type Precision uint8

// The zero Precision keeps numbers as they were written.
const (
	FP64 Precision = tagFloat64
	FP32 Precision = tagFloat32
	FP16 Precision = tagFloat16
	BF16 Precision = tagBFloat16
)

func (p Precision) String() string { return [...]string{"F64", "F32", "F16", "BF16"}[p-FP64] }

// half is a binary floating-point format of 16 bits.
type half struct{ fractionBits, bias int }

func halfOf(p Precision) half {
	if p == FP16 {
		return half{10, 15}
	}
	return half{7, 127}
}

const halfSign = 1 << 15

func (h half) infinity() int { return (2*h.bias + 1) << h.fractionBits }

// round returns the nearest value, and whether that is finite.
func (h half) round(x float64) (bits uint16, finite bool) {
	if math.Signbit(x) {
		bits = halfSign
	}
	_, exponent := math.Frexp(x)
	if exponent = max(exponent-1, 1-h.bias); x == 0 {
		return bits, true
	}
	// The leading 1, and a carry out of the fraction, add to the exponent's field.
	magnitude := (exponent+h.bias-1)<<h.fractionBits + int(math.RoundToEven(math.Ldexp(math.Abs(x), h.fractionBits-exponent)))
	return bits | uint16(magnitude), magnitude < h.infinity()
}

func (h half) exact(bits uint16) float64 {
	magnitude := int(bits &^ halfSign)
	if magnitude >= h.infinity() {
		return math.NaN()
	}
	field := max(magnitude>>h.fractionBits, 1)
	x := math.Ldexp(float64(magnitude-(field-1)<<h.fractionBits), field-h.bias-h.fractionBits)
	if bits&halfSign != 0 {
		return -x
	}
	return x
}

func (h half) shortest(bits uint16) float64 {
	x := h.exact(bits)
	var digits [32]byte
	for decimals := 0; decimals < 5 && x != math.Trunc(x); decimals++ {
		short := mustParse(strconv.AppendFloat(digits[:0], x, 'e', decimals, 64))
		if again, _ := h.round(short); again == bits {
			return short
		}
	}
	return x
}
