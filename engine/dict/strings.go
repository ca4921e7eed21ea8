package dict

import (
	"encoding/binary"
	"math/bits"

	"github.com/shoal/shoal/internal/piecewise"
)

// Strings are stored one after another, each behind its length as a varint.

// Size returns the bytes that s takes when stored.
func Size(s []byte) int { return len(s) + (bits.Len(uint(len(s))|1)+6)/7 }

// Put stores s at the front of b, and returns the rest of b.
func Put(b, s []byte) []byte {
	n := binary.PutUvarint(b, uint64(len(s)))
	return b[n+piecewise.Copy(b[n:], s):]
}

// Append stores s at the end of b.
func Append(b, s []byte) []byte { return piecewise.Append(binary.AppendUvarint(b, uint64(len(s))), s) }

// Cut returns the string stored at an offset of b, and the offset after it.
func Cut(b []byte, at int) (s []byte, next int) {
	length := 0
	for shift := 0; ; shift += 7 {
		digit := int(b[at])
		length |= digit & 0x7f << (shift & 63)
		if at++; digit < 0x80 {
			return b[at : at+length], at + length
		}
	}
}

// Same compares two names of one collection, which tend to differ at the end.
func Same(a, b []byte) bool {
	n := len(a)
	return len(b) == n && (n == 0 || a[n-1] == b[n-1] && string(a) == string(b))
}
