// Package num reads and prints numbers the way Redis does.
package num

// ParseInt accepts only the one spelling that printing an int64 gives: no
// plus sign, spaces, leading zeros or "-0".
func ParseInt(text []byte) (int64, bool) {
	negative := len(text) > 1 && text[0] == '-'
	if negative {
		text = text[1:]
	}
	if len(text) == 0 || len(text) > 19 || text[0] == '0' && (negative || len(text) > 1) {
		return 0, false
	}
	var magnitude uint64
	for _, digit := range text {
		if digit -= '0'; digit > 9 {
			return 0, false
		}
		magnitude = magnitude*10 + uint64(digit)
	}
	if negative {
		return -int64(magnitude), magnitude <= 1<<63
	}
	return int64(magnitude), magnitude < 1<<63
}

// Add returns a+b, and whether it fits.
func Add(a, b int64) (int64, bool) {
	sum := a + b
	return sum, (sum > a) == (b > 0)
}
