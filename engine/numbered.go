package engine

import (
	"math"

	"github.com/shoal/shoal/internal/num"
)

// Numbered is the Indexed form whose table is followed by two table.Words, which
// have the members that are integers of up to 32 bits and a sign.
const Numbered Form = 7

// The tables of a Numbered value.
const (
	TextPart = iota
	NaturalPart
	NegativePart
)

// PartOf says which table of a Numbered value is for a member, and as what word.
func PartOf(member []byte) (part int, word uint32) {
	switch n, ok := num.ParseInt(member); {
	case !ok || n > math.MaxUint32 || n < -math.MaxUint32:
		return TextPart, 0
	case n < 0:
		return NegativePart, uint32(-n)
	default:
		return NaturalPart, uint32(n)
	}
}
