package syntax

import (
	"errors"
	"math"
	"strconv"
	"strings"
)

// Spaces are the bytes that C's isspace accepts.
const Spaces = " \t\n\v\f\r"

// ParseNumber converts text as Lua does, which is with C's strtod.
func ParseNumber(text string) (float64, bool) {
	const exactDigits = 15
	whole, at := 0, 0
	for ; at < len(text) && at < exactDigits && isDigit(text[at]); at++ {
		whole = whole*10 + int(text[at]-'0')
	}
	if at == len(text) {
		return float64(whole), at > 0
	}
	text, _, _ = strings.Cut(text, "\x00")
	text = strings.Trim(text, Spaces)
	unsigned := text
	if text != "" && (text[0] == '-' || text[0] == '+') {
		unsigned = text[1:]
	}
	switch {
	case strings.Contains(text, "_"):
		return 0, false
	case strings.EqualFold(unsigned, "nan") && text[0] == '-':
		return math.Copysign(math.NaN(), -1), true
	case strings.EqualFold(unsigned, "nan"):
		return math.NaN(), true
	case len(unsigned) > 2 && strings.EqualFold(unsigned[:2], "0x") && !strings.ContainsAny(text, "pP"):
		text += "p0"
	}
	value, err := strconv.ParseFloat(text, 64)
	return value, err == nil || errors.Is(err, strconv.ErrRange)
}
