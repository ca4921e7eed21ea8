package num

import (
	"bytes"
	"errors"
	"math"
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
	value, err := strconv.ParseFloat(spelling, 64)
	if !ok || math.IsNaN(value) || errors.Is(err, strconv.ErrSyntax) {
		return 0, false, false
	}
	return value, err == nil && (value != 0 || spellsZero(text)), true
}

// goSpelling bridges C's float syntax and Go's: C has no underscores, and its
// hexadecimal numbers need no exponent.
func goSpelling(text []byte) (string, bool) {
	if isHex(text) && !bytes.ContainsAny(text, "pP") {
		return string(text) + "p0", !bytes.ContainsRune(text, '_')
	}
	return string(text), !bytes.ContainsRune(text, '_')
}

func isHex(text []byte) bool {
	return bytes.IndexByte(text, 'x') > 0 || bytes.IndexByte(text, 'X') > 0
}

func spellsZero(text []byte) bool {
	rest := bytes.TrimLeft(text, "+-0.xX")
	return len(rest) == 0 || rest[0]|0x20 == 'p' || rest[0]|0x20 == 'e' && !isHex(text)
}

// AppendFloat prints the shortest digits that read back as value, laid out as
// Redis lays them out.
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
	case math.Abs(value) >= 1e-3 && math.Abs(value) < 1e4:
		return strconv.AppendFloat(b, value, 'f', -1, 64)
	}
	start := len(b)
	b = strconv.AppendFloat(b, value, 'e', -1, 64)
	e := start + bytes.LastIndexByte(b[start:], 'e')
	exponent, _ := strconv.Atoi(string(b[e+1:]))
	digits := max(1, len(bytes.TrimPrefix(b[start:e], []byte("-")))-1)
	if lastDigit := exponent - digits + 1; lastDigit > -7 && lastDigit < 8 {
		return strconv.AppendFloat(b[:start], value, 'f', -1, 64)
	}
	if b[e+2] == '0' {
		b = append(b[:e+2], b[e+3])
	}
	return b
}
