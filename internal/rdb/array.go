package rdb

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/shoal/shoal/internal/num"
)

// An array is a count, the index of its last insert if it has one, and then an
// index, one of these tags and a value for each element.
const (
	arrayString = iota
	arrayInt
	arrayFloat
	arrayShortString

	maxArrayShortBytes = 7
	// arrayFloatSpareBits are those of a float that Redis has no room for.
	arrayFloatSpareBits = 3
)

// AppendArrayHead begins an Array of count elements, whose next insert goes to an index.
func AppendArrayHead(b []byte, count, next uint64) []byte {
	if b = AppendUint(b, count); next == 0 {
		return append(b, 0)
	}
	return AppendUint(append(b, 1), next-1)
}

// AppendArrayString appends an element.
func AppendArrayString(b []byte, index uint64, value []byte) []byte {
	return AppendString(append(AppendUint(b, index), arrayString), value)
}

// AppendArrayInt appends an element that is the text of n.
func AppendArrayInt(b []byte, index uint64, n int64) []byte {
	return binary.LittleEndian.AppendUint64(append(AppendUint(b, index), arrayInt), uint64(n))
}

// arrayState is what a Value knows of an Array beside its items.
type arrayState struct{ index, next uint64 }

// ArrayIndex returns the index of the last item of an Array that Next returned.
func (v *Value) ArrayIndex() uint64 { return v.array.index }

// ArrayCursor returns the index of an Array's next insert.
func (v *Value) ArrayCursor() uint64 { return v.array.next }

func (v *Value) openArray() {
	switch flag := v.in.length(); flag {
	case 0:
		v.array.next = 0
	case 1:
		v.array.next = v.arrayIndex() + 1
	default:
		v.in.fail(fmt.Errorf("unknown array cursor flag %d", flag))
	}
}

func (v *Value) arrayIndex() uint64 {
	index := v.in.length()
	if index == math.MaxUint64 {
		v.in.fail(errors.New("an array index is out of range"))
	}
	return index
}

func (v *Value) arrayElement() []byte {
	v.array.index = v.arrayIndex()
	switch tag := v.in.length(); tag {
	case arrayString, arrayShortString:
		value := v.in.string(&v.member)
		if tag == arrayShortString && len(value) > maxArrayShortBytes {
			v.in.fail(fmt.Errorf("a short array element has %d bytes", len(value)))
		}
		return value
	case arrayInt:
		return formatInt(&v.member, signed(v.in.fixed(8)))
	case arrayFloat:
		v.member = appendArrayFloat(v.member[:0], math.Float64frombits(binary.LittleEndian.Uint64(v.in.fixed(8))&^arrayFloatSpareBits))
		return v.member
	default:
		v.in.fail(fmt.Errorf("unknown array element format %d", tag))
		return nil
	}
}

// appendArrayFloat prints a float into an empty b, so that it cannot be taken for an integer.
func appendArrayFloat(b []byte, value float64) []byte {
	if b = num.AppendFloat(b, value); !bytes.ContainsAny(b, ".en") {
		b = append(b, ".0"...)
	}
	return b
}

// IsArrayFloat reports whether Redis keeps an element as the float that its text reads as.
func IsArrayFloat(text []byte, value float64) bool {
	var room [32]byte
	return math.Float64bits(value)&arrayFloatSpareBits == 0 && bytes.IndexByte(text, '.') >= 0 && bytes.IndexByte(text, 'e') < 0 &&
		bytes.Equal(appendArrayFloat(room[:0], value), text)
}
