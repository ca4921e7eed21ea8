package num

import (
	"cmp"
	"math"
	"math/bits"
)

// Extended is the x87 80-bit float that INCRBYFLOAT and its kin compute in.
// Its three digits beyond a float64 are why 0.1 + 0.2 prints as 0.3 there.
// The zero value is 0.
type Extended struct {
	// The magnitude is mantissa/2^64 * 2^exponent. A mantissa is 0 or has its top bit set.
	mantissa uint64
	exponent int32
	negative bool
}

const (
	extendedPrecision   = 64
	extendedMaxExponent = 16384
	extendedMinExponent = -16444
	infiniteExponent    = 1 << 20
	topBit              = 1 << 63
)

func infinity(negative bool) Extended { return Extended{topBit, infiniteExponent, negative} }

// rounded takes a mantissa of 128 bits to the nearest Extended, or the even one of two.
func rounded(high, low uint64, exponent int32, negative bool) Extended {
	if high == 0 {
		high, low, exponent = low, 0, exponent-64
	}
	zeros := uint(bits.LeadingZeros64(high))
	high, low, exponent = high<<zeros|low>>(64-zeros), low<<zeros, exponent-int32(zeros)
	if low > topBit || low == topBit && high&1 != 0 {
		if high++; high == 0 {
			high, exponent = topBit, exponent+1
		}
	}
	return Extended{high, exponent, negative}
}

// ExtendedOf converts an integer, exactly.
func ExtendedOf(n int64) Extended { return rounded(uint64(max(n, -n)), 0, 64, n < 0) }

// ExtendedOfFloat converts a float other than NaN, exactly.
func ExtendedOfFloat(value float64) Extended {
	if math.IsInf(value, 0) {
		return infinity(value < 0)
	}
	fraction, exponent := math.Frexp(math.Abs(value))
	return Extended{uint64(fraction*(1<<53)) << 11, int32(exponent), math.Signbit(value)}
}

// MaxExtended returns the largest finite value.
func MaxExtended() Extended { return Extended{mantissa: math.MaxUint64, exponent: extendedMaxExponent} }

// IsInf reports whether x is infinite.
func (x Extended) IsInf() bool { return x.exponent == infiniteExponent }

// Neg returns -x.
func (x Extended) Neg() Extended { return Extended{x.mantissa, x.exponent, !x.negative} }

func (x Extended) cmpMagnitude(y Extended) int {
	if x.exponent == y.exponent || x.mantissa == 0 || y.mantissa == 0 {
		return cmp.Compare(x.mantissa, y.mantissa)
	}
	return cmp.Compare(x.exponent, y.exponent)
}

// Cmp returns -1, 0 or 1 as x is below, equal to or above y.
func (x Extended) Cmp(y Extended) int {
	order := x.cmpMagnitude(y)
	if x.negative != y.negative && x.mantissa|y.mantissa != 0 {
		order = 1
	}
	if x.negative {
		return -order
	}
	return order
}

// Add returns x+y, and whether all three are finite. A sum that overflows
// still compares as beyond MaxExtended.
func (x Extended) Add(y Extended) (Extended, bool) {
	sum, _ := x.Plus(y)
	return sum, !sum.IsInf()
}

// Plus returns x+y, which may be infinite, and whether that is a number at all.
func (x Extended) Plus(y Extended) (Extended, bool) {
	order, opposite := x.cmpMagnitude(y), x.negative != y.negative
	if order < 0 {
		x, y = y, x
	}
	switch {
	case x.IsInf():
		return x, order != 0 || !opposite
	case order == 0 && opposite:
		return Extended{}, true
	case y.mantissa == 0 || x.exponent-y.exponent > 65: // Too small to move x.
		return x, true
	}
	// Bits of y that fall off the end are kept as a last 1, which breaks ties.
	gap := uint(x.exponent - y.exponent)
	high, low := y.mantissa>>gap, y.mantissa<<(64-gap)
	if gap > 64 {
		low = y.mantissa>>1 | y.mantissa&1
	}
	var carry uint64
	if opposite {
		low, carry = bits.Sub64(0, low, 0)
		return rounded(x.mantissa-high-carry, low, x.exponent, x.negative), true
	}
	if high, carry = bits.Add64(x.mantissa, high, 0); carry != 0 {
		high, low, x.exponent = topBit|high>>1, high<<63|low>>1|low&1, x.exponent+1
	}
	if x = rounded(high, low, x.exponent, x.negative); x.exponent > extendedMaxExponent {
		return infinity(x.negative), true
	}
	return x, true
}

// IsFloat reports whether x is a normal float64, or zero.
func (x Extended) IsFloat() bool {
	return x.mantissa%(1<<11) == 0 && -1021 <= x.exponent && x.exponent <= 1024
}

// Narrow rounds x to a float64. It is not sure if x lies halfway between two,
// where whatever was rounded to x may have been nearer the other.
func (x Extended) Narrow() (value float64, sure bool) {
	if value = math.Ldexp(float64(x.mantissa), int(x.exponent)-extendedPrecision); x.negative {
		value = -value
	}
	return value, x.mantissa%(1<<11) != 1<<10
}

// Truncate drops the fraction. It fails if x is outside the range of an int64.
func (x Extended) Truncate() (int64, bool) {
	if x.Cmp(ExtendedOf(math.MinInt64)) < 0 || x.Cmp(ExtendedOf(math.MaxInt64)) > 0 {
		return 0, false
	}
	n := int64(x.mantissa >> uint(64-x.exponent))
	if x.negative {
		return -n, true
	}
	return n, true
}
