package num

import (
	"bytes"
	"math"
	"math/big"
	"math/bits"
	"strconv"
)

const extendedMaxText = 5*1024 - 1

// ParseExtended is ParseFloat for an Extended.
func ParseExtended(text []byte) (Extended, bool) {
	if x, ok := parseShortDecimal(text); ok {
		return x, true
	}
	if len(text) > extendedMaxText {
		return Extended{}, false
	}
	narrow, inRange, ok := strtod(text)
	if !ok {
		return Extended{}, false
	}
	if inRange && (narrow == 0 || math.IsInf(narrow, 0)) { // As spelt.
		return ExtendedOfFloat(narrow), true
	}
	spelling, _ := goSpelling(text)
	value, _, err := big.ParseFloat(string(spelling), 0, extendedPrecision, big.ToNearestEven)
	if err != nil || value.IsInf() || value.Sign() == 0 {
		return Extended{}, false
	}
	exponent, negative := value.MantExp(value), value.Signbit()
	mantissa, _ := value.SetMantExp(value.Abs(value), extendedPrecision).Uint64()
	return Extended{mantissa, int32(exponent), negative}, exponent >= extendedMinExponent && exponent <= extendedMaxExponent
}

// parseShortDecimal spares the usual spellings a trip through math/big: up to
// 19 digits with a point among them are a quotient of two 64-bit numbers.
func parseShortDecimal(text []byte) (Extended, bool) {
	negative := len(text) > 0 && text[0] == '-'
	if negative {
		text = text[1:]
	}
	dividend, divisor, digits, step := uint64(0), uint64(1), 0, uint64(1)
	for _, c := range text {
		switch {
		case c-'0' <= 9 && digits < 19:
			dividend, divisor, digits = dividend*10+uint64(c-'0'), divisor*step, digits+1
		case c == '.' && step == 1:
			step = 10
		default:
			return Extended{}, false
		}
	}
	// With the top bit set in both, two words of the quotient have bits to spare.
	up, down := bits.LeadingZeros64(dividend), bits.LeadingZeros64(divisor)
	dividend, divisor = dividend<<up, divisor<<down
	high, rest := bits.Div64(dividend>>1, dividend<<63, divisor)
	low, rest := bits.Div64(rest, 0, divisor)
	return rounded(high, low|min(rest, 1), int32(down-up+1), negative), digits > 0
}

// finite converts a value that is not infinite.
func (x Extended) finite() *big.Float {
	value := new(big.Float).SetUint64(x.mantissa)
	if value.SetMantExp(value, int(x.exponent)-extendedPrecision); x.negative {
		value.Neg(value)
	}
	return value
}

// Integer returns x, if it is an int64.
func (x Extended) Integer() (int64, bool) {
	n, ok := x.Truncate()
	return n, ok && ExtendedOf(n).Cmp(x) == 0
}

// Append prints a finite x to 17 decimal places, less any trailing zeros.
func (x Extended) Append(b []byte) []byte {
	if n, ok := x.Integer(); ok {
		return strconv.AppendInt(b, n, 10)
	}
	start := len(b)
	b = bytes.TrimSuffix(bytes.TrimRight(x.finite().Append(b, 'f', 17), "0"), []byte("."))
	if string(b[start:]) == "-0" {
		return append(b[:start], '0')
	}
	return b
}

// AppendSignificant prints x to 17 significant digits, as C's %.17Lg does.
func (x Extended) AppendSignificant(b []byte) []byte {
	switch n, ok := x.Integer(); {
	case ok && n != 0 && -1e17 < n && n < 1e17:
		return strconv.AppendInt(b, n, 10)
	case x.IsInf() && x.negative:
		return append(b, "-inf"...)
	case x.IsInf():
		return append(b, "inf"...)
	case x.IsFloat():
		value, _ := x.Narrow()
		return strconv.AppendFloat(b, value, 'g', 17, 64)
	}
	return x.finite().Append(b, 'g', 17)
}
