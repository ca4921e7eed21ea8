package num

import (
	"math"
	"math/big"
	"math/bits"
	"sync"
)

// Redis prints scores with Grisu2 (Florian Loitsch, "Printing Floating-Point
// Numbers Quickly and Accurately with Integers"). Its digits always read back
// exactly, but for about one number in a thousand they are not the shortest,
// which are what strconv gives. Clients see the text, so this is Grisu2 too.

// power is ten to the decimal, as mantissa times two to the binary.
type power struct {
	mantissa        uint64
	binary, decimal int
}

// powers are eight decimal places apart, which is under 28 bits.
var powers = sync.OnceValue(func() (all []power) {
	for decimal := -348; decimal <= 340; decimal += 8 {
		exact := new(big.Rat).SetInt(new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(max(decimal, -decimal))), nil))
		if decimal < 0 {
			exact.Inv(exact)
		}
		rounded := new(big.Float).SetPrec(64).SetRat(exact)
		binary := rounded.MantExp(nil) - 64
		mantissa, _ := rounded.SetMantExp(rounded, -binary).Uint64()
		all = append(all, power{mantissa, binary, decimal})
	}
	return all
})

// scaleFor returns a power that brings a 64-bit mantissa with that exponent to
// where its whole part fits in 32 bits and its fraction in 60.
func scaleFor(binary int) power {
	all := powers()
	i := max(0, (-61-binary)*30103/100000+348) / 8
	for binary+all[i].binary+64 < -60 {
		i++
	}
	return all[i]
}

func (p power) times(mantissa uint64) uint64 {
	high, low := bits.Mul64(mantissa, p.mantissa)
	return high + low>>63
}

// grisu appends the digits of a positive, finite value, and returns the power
// of ten that the last one stands for.
func grisu(digits []byte, value float64) (_ []byte, lastDigit int) {
	const fractionBits, hiddenBit = 52, 1 << 52
	raw := math.Float64bits(value)
	mantissa, binary := raw%hiddenBit, max(int(raw>>fractionBits), 1)-1075
	if raw >= hiddenBit {
		mantissa += hiddenBit
	}
	// Everything between low and high reads back as value.
	shift := bits.LeadingZeros64(mantissa)
	mantissa, binary = mantissa<<shift, binary-shift
	low, high := mantissa-1<<(shift-1), mantissa+1<<(shift-1)
	if raw%hiddenBit == 0 {
		low = mantissa - 1<<(shift-2)
	}
	scale := scaleFor(binary)
	high = scale.times(high) - 1
	room, toValue := high-(scale.times(low)+1), high-scale.times(mantissa)

	// Take high's digits until what is left of it fits in the room.
	point := uint(-(binary + scale.binary + 64))
	rest, unit, place := high, uint64(1), 0
	for unit*10 <= high>>point {
		unit, place = unit*10, place+1
	}
	for unit <<= point; ; place-- {
		digits, rest = append(digits, '0'+byte(rest/unit)), rest%unit
		if rest < room || rest == room && place >= 0 {
			break
		}
		if place > 0 {
			unit /= 10
		} else {
			rest, room, toValue = rest*10, room*10, toValue*10
		}
	}
	// Then step the last digit down while that comes closer to value.
	for rest < toValue && room-rest >= unit && (rest+unit < toValue || toValue-rest > rest+unit-toValue) {
		digits[len(digits)-1]--
		rest += unit
	}
	return digits, place - scale.decimal
}
