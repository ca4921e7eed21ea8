package num

import (
	"bytes"
	"errors"
	"math"
	"slices"
	"strconv"
)

// ParseFloat reads a score. It refuses NaN, spaces, and numbers too large or
// too small for a float64.
func ParseFloat(text []byte) (float64, bool) {
	if n, ok := ParseInt(text); ok {
		return float64(n), true
	}
	value, inRange, ok := strtod(text)
	return value, ok && inRange
}

// ParseBound reads one end of a range of scores, which Redis takes more
// loosely: it may be empty, start with spaces or overflow.
func ParseBound(text []byte) (float64, bool) {
	if n, ok := ParseInt(text); ok || len(text) == 0 {
		return float64(n), true
	}
	value, _, ok := strtod(bytes.TrimLeft(text, " \t\n\v\f\r"))
	return value, ok
}

func strtod(text []byte) (value float64, inRange, ok bool) {
	spelling, ok := goSpelling(text)
	value, err := strconv.ParseFloat(string(spelling), 64)
	if !ok || math.IsNaN(value) || errors.Is(err, strconv.ErrSyntax) {
		return 0, false, false
	}
	return value, err == nil && (value != 0 || spellsZero(text)), true
}

// goSpelling bridges C's float syntax and Go's: C has no underscores, and its
// hexadecimal numbers need no exponent.
func goSpelling(text []byte) ([]byte, bool) {
	if isHex(text) && !bytes.ContainsAny(text, "pP") {
		text = slices.Concat(text, []byte("p0"))
	}
	return text, bytes.IndexByte(text, '_') < 0
}

func isHex(text []byte) bool {
	return len(text) > 2 && (text[1]|0x20 == 'x' || text[2]|0x20 == 'x')
}

func spellsZero(text []byte) bool {
	rest := bytes.TrimLeft(text, "+-0.xX")
	return len(rest) == 0 || rest[0]|0x20 == 'p' || rest[0]|0x20 == 'e' && !isHex(text)
}

// AppendFloat prints a score as Redis does.
func AppendFloat(b []byte, value float64) []byte {
	switch {
	case value == 0 && math.Signbit(value):
		return append(b, "-0"...)
	case math.Abs(value) <= 1<<62 && value == float64(int64(value)):
		return strconv.AppendInt(b, int64(value), 10)
	case math.IsInf(value, 1):
		return append(b, "inf"...)
	case math.IsInf(value, -1):
		return append(b, "-inf"...)
	case math.IsNaN(value):
		return append(b, "nan"...)
	case value < 0:
		b, value = append(b, '-'), -value
	}
	var buffer [24]byte
	digits, lastDigit := grisu(buffer[:0], value)
	whole := len(digits) + lastDigit
	switch exponent := whole - 1; {
	case lastDigit >= 0 && lastDigit < 8:
		return append(append(b, digits...), zeros[:lastDigit]...)
	case lastDigit >= 0 || lastDigit <= -7 && (exponent > 3 || exponent < -3):
		if b = append(b, digits[0]); len(digits) > 1 {
			b = append(append(b, '.'), digits[1:]...)
		}
		if b = append(b, 'e'); exponent > 0 {
			b = append(b, '+')
		}
		return strconv.AppendInt(b, int64(exponent), 10)
	case whole > 0:
		return append(append(append(b, digits[:whole]...), '.'), digits[whole:]...)
	}
	return append(append(append(b, "0."...), zeros[:-whole]...), digits...)
}

const zeros = "0000000"
