package dict

import (
	"encoding/binary"
	"math/bits"

	"github.com/shoal/shoal/internal/piecewise"
)

// Strings are stored one after another, each behind its length as a varint.

// Size returns the bytes that s takes when stored.
func Size(s []byte) int { return SizeOf(len(s)) }

// SizeOf is Size for a string of that length.
func SizeOf(length int) int { return length + (bits.Len(uint(length)|1)+6)/7 }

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

// StoredTrailer tells Search that a second stored string follows each name.
const StoredTrailer = -1

// Search looks for a name among the entries from an offset on. Each is a stored
// string followed by trailer bytes. It returns the entry's offset, or 0, and
// how many came before.
func Search(b []byte, at int, name []byte, trailer int) (offset, index int) {
	// Names in one collection tend to share a length and differ at the end. An
	// entry's size is guessed in a branch rather than read, which lets the
	// processor run ahead instead of waiting for each length in turn.
	n, valueBytes := len(name), 0
	var ending uint16
	if n >= 2 {
		ending = binary.LittleEndian.Uint16(name[n-2:])
	}
	for ; at < len(b); index++ {
		start := at
		if int(b[at]) == n && uint(n-2) < 0x80-2 {
			if at += 1 + n; binary.LittleEndian.Uint16(b[at-2:at]) == ending && string(b[start+1:at]) == string(name) {
				return start, index
			}
		} else {
			var other []byte
			if other, at = Cut(b, at); string(other) == string(name) {
				return start, index
			}
		}
		switch {
		case trailer >= 0:
			at += trailer
		case int(b[at]) == valueBytes:
			at += 1 + valueBytes
		default:
			valueBytes = int(b[at]) & 0x7f
			_, at = Cut(b, at)
		}
	}
	return 0, 0
}
