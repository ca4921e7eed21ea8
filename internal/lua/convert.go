package lua

import (
	"math"
	"strconv"

	vm "github.com/yuin/gopher-lua"

	"github.com/shoal/shoal/internal/lua/syntax"
)

// TypeName is what type returns.
func TypeName(value Value) string { return value.Type().String() }

// Truth is false for nil and false alone.
func Truth(value Value) bool {
	switch value := value.(type) {
	case Bool:
		return bool(value)
	case *vm.LNilType:
		return false
	}
	return true
}

// ToNumber converts a number, or a string that spells one.
func ToNumber(value Value) (float64, bool) {
	switch value := value.(type) {
	case Number:
		return float64(value), true
	case String:
		return syntax.ParseNumber(string(value))
	}
	return 0, false
}

// ToText converts a string or a number.
func ToText(value Value) (string, bool) {
	switch value := value.(type) {
	case String:
		return string(value), true
	case Number:
		var digits [32]byte
		return string(AppendNumber(digits[:0], float64(value), Precision)), true
	}
	return "", false
}

// Precision is the number of digits that Lua prints.
const Precision = 14

// AppendNumber prints as C's %g does.
func AppendNumber(b []byte, n float64, precision int) []byte {
	if whole := int64(n); float64(whole) == n && precision >= Precision && math.Abs(n) < 1e14 && (whole != 0 || !math.Signbit(n)) {
		return strconv.AppendInt(b, whole, 10)
	}
	if name := NonFinite(n); name != "" {
		return append(b, name...)
	}
	return strconv.AppendFloat(b, n, 'g', precision, 64)
}

// NonFinite returns C's name for a number that is not finite, or else "".
func NonFinite(n float64) (name string) {
	switch {
	case math.IsInf(n, 0):
		name = "inf"
	case math.IsNaN(n):
		name = "nan"
	default:
		return ""
	}
	if math.Signbit(n) {
		return "-" + name
	}
	return name
}

// Truncate drops a fraction. What is out of range becomes the least integer,
// as it does for Redis on x86, on whichever processor.
func Truncate(n float64) int64 {
	if math.Abs(n) < 1<<63 {
		return int64(n)
	}
	return math.MinInt64
}

// Unsigned is Truncate with room for the numbers up to 2^64.
func Unsigned(n float64) uint64 {
	if n >= 1<<63 {
		return uint64(Truncate(n-1<<63)) ^ 1<<63
	}
	return uint64(Truncate(n))
}

var smallIntegers = func() (values [1024]Value) {
	for i := range values {
		values[i] = Number(i)
	}
	return values
}()

// Int makes a number, and spares the small ones an allocation.
func Int(n int) Value {
	if uint(n) < uint(len(smallIntegers)) {
		return smallIntegers[n]
	}
	return Number(n)
}

// Float is Int for any number.
func Float(n float64) Value {
	if whole := int(n); n > 0 && float64(whole) == n {
		return Int(whole)
	}
	return Number(n)
}
