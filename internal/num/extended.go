package num

import (
	"bytes"
	"math/big"
	"strconv"
)

// Extended is the x87 80-bit float that INCRBYFLOAT and its kin compute in.
// Its three digits beyond a float64 are why 0.1 + 0.2 prints as 0.3 there.
// Values are never changed once made.
type Extended struct{ value *big.Float }

const (
	extendedPrecision   = 64
	extendedMaxExponent = 16384
	extendedMinExponent = -16444
	extendedMaxText     = 5*1024 - 1
)

func newExtended() *big.Float { return new(big.Float).SetPrec(extendedPrecision) }

// ExtendedOf converts an integer, exactly.
func ExtendedOf(n int64) Extended { return Extended{newExtended().SetInt64(n)} }

// MaxExtended returns the largest finite value.
func MaxExtended() Extended {
	value := newExtended().SetUint64(1<<extendedPrecision - 1)
	return Extended{value.SetMantExp(value, extendedMaxExponent-extendedPrecision)}
}

// ParseExtended is ParseFloat for an Extended.
func ParseExtended(text []byte) (Extended, bool) {
	if n, ok := ParseInt(text); ok {
		return ExtendedOf(n), true
	}
	if len(text) > extendedMaxText {
		return Extended{}, false
	}
	narrow, inRange, ok := strtod(text)
	if !ok {
		return Extended{}, false
	}
	if inRange && (narrow == 0 || narrow-narrow != 0) { // Zero or infinity, as spelt.
		return Extended{newExtended().SetFloat64(narrow)}, true
	}
	spelling, _ := goSpelling(text)
	value, _, err := big.ParseFloat(string(spelling), 0, extendedPrecision, big.ToNearestEven)
	if err != nil || value.IsInf() || value.Sign() == 0 {
		return Extended{}, false
	}
	exponent := value.MantExp(nil)
	return Extended{value}, exponent >= extendedMinExponent && exponent <= extendedMaxExponent
}

// IsInf reports whether x is infinite.
func (x Extended) IsInf() bool { return x.value.IsInf() }

// Cmp returns -1, 0 or 1 as x is below, equal to or above y.
func (x Extended) Cmp(y Extended) int { return x.value.Cmp(y.value) }

// Neg returns -x.
func (x Extended) Neg() Extended { return Extended{newExtended().Neg(x.value)} }

// Add returns x+y, and whether all three are finite. A sum that overflows
// still compares as beyond MaxExtended.
func (x Extended) Add(y Extended) (Extended, bool) {
	if x.IsInf() || y.IsInf() {
		return x, false
	}
	sum := newExtended().Add(x.value, y.value)
	return Extended{sum}, sum.MantExp(nil) <= extendedMaxExponent
}

// Append prints x to 17 decimal places, less any trailing zeros.
func (x Extended) Append(b []byte) []byte {
	if n, accuracy := x.value.Int64(); accuracy == big.Exact && x.value.IsInt() {
		return strconv.AppendInt(b, n, 10)
	}
	start := len(b)
	b = bytes.TrimSuffix(bytes.TrimRight(x.value.Append(b, 'f', 17), "0"), []byte("."))
	if string(b[start:]) == "-0" {
		return append(b[:start], '0')
	}
	return b
}
