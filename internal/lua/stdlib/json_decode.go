package stdlib

import (
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/shoal/shoal/internal/lua"
	"github.com/shoal/shoal/internal/lua/syntax"
)

// The kinds of token, by the names that cjson's errors give them.
const (
	objectBegin, objectEnd = "T_OBJ_BEGIN", "T_OBJ_END"
	arrayBegin, arrayEnd   = "T_ARR_BEGIN", "T_ARR_END"
	colon, comma, inputEnd = "T_COLON", "T_COMMA", "T_END"
	stringToken            = "T_STRING"
)

var punctuation = [256]string{'{': objectBegin, '}': objectEnd, '[': arrayBegin, ']': arrayEnd, ':': colon, ',': comma, 0: inputEnd}

type jsonDecoder struct {
	lua.Call
	*jsonSettings
	input string
	at    int

	// kind is that of the token at start, or what is wrong there. scalar is its
	// value, if it has one.
	kind   string
	start  int
	scalar lua.Value
}

func (j *jsonSettings) decode(c lua.Call) int {
	c.Require(c.Count() == 1, 1, "expected 1 argument")
	d := jsonDecoder{Call: c, jsonSettings: j, input: c.Text(1)}
	if len(d.input) >= 2 && (d.input[0] == 0 || d.input[1] == 0) {
		c.Errorf("JSON parser does not support UTF-16 or UTF-32")
	}
	d.next()
	value := d.value(0)
	d.expect(d.kind == inputEnd, "the end")
	return c.Return(value)
}

func (d *jsonDecoder) expect(found bool, what string) {
	if !found {
		d.Errorf("Expected %s but found %s at character %d", what, d.kind, d.start+1)
	}
}

// value starts at its first token, and ends at the one after its last.
func (d *jsonDecoder) value(depth int) (value lua.Value) {
	if value = d.scalar; value == nil {
		d.expect(d.kind == objectBegin || d.kind == arrayBegin, "value")
		if depth++; depth > min(d.decodeDepth, maxJSONDepth) {
			d.Errorf("Found too many nested data structures (%d) at character %d", depth, d.at)
		}
		if d.kind == objectBegin {
			value = d.object(depth)
		} else {
			value = d.array(depth)
		}
	}
	d.next()
	return value
}

func (d *jsonDecoder) object(depth int) lua.Value {
	t := lua.NewTable(0, 1)
	d.next()
	for more := d.kind != objectEnd; more; more = d.comma(objectEnd, "comma or object end") {
		d.expect(d.kind == stringToken, "object key string")
		key := d.scalar
		d.next()
		d.expect(d.kind == colon, "colon")
		d.next()
		t.RawSetH(key, d.value(depth))
	}
	return t
}

func (d *jsonDecoder) array(depth int) lua.Value {
	t := lua.NewTable(4, 0)
	if d.next(); d.markArrays == on {
		t.Metatable = lua.Freeze(lua.Tagged(arrayMark, lua.Bool(true)))
	}
	for more := d.kind != arrayEnd; more; more = d.comma(arrayEnd, "comma or array end") {
		t.Append(d.value(depth))
	}
	return t
}

// comma passes one, or stops at the token that ends a list.
func (d *jsonDecoder) comma(end, expected string) bool {
	if d.kind == end {
		return false
	}
	d.expect(d.kind == comma, expected)
	d.next()
	return true
}

// peek returns 0 past the end.
func (d *jsonDecoder) peek() byte {
	if d.at < len(d.input) {
		return d.input[d.at]
	}
	return 0
}

func (d *jsonDecoder) next() {
	for b := d.peek(); b == ' ' || b == '\n' || b == '\t' || b == '\r'; b = d.peek() {
		d.at++
	}
	d.Spend(1 + (d.at-d.start)/16)
	first := d.peek()
	d.kind, d.start, d.scalar = punctuation[first], d.at, nil
	switch rest := d.input[min(d.at, len(d.input)):]; {
	case d.kind != "":
		d.at++
	case first == '"':
		d.text()
	case strings.HasPrefix(rest, "true"):
		d.kind, d.scalar, d.at = "T_BOOLEAN", lua.Bool(true), d.at+4
	case strings.HasPrefix(rest, "false"):
		d.kind, d.scalar, d.at = "T_BOOLEAN", lua.Bool(false), d.at+5
	case strings.HasPrefix(rest, "null"):
		d.kind, d.scalar, d.at = "T_NULL", lua.Null, d.at+4
	default:
		d.number(rest)
	}
}

func hasFoldedPrefix(text, prefix string) bool {
	return len(text) >= len(prefix) && strings.EqualFold(text[:len(prefix)], prefix)
}

// number reads as much as C's strtod would.
func (d *jsonDecoder) number(text string) {
	end := 0
	skip := func(set string, most int) bool {
		from := end
		for end < len(text) && end-from < most && strings.IndexByte(set, text[end]) >= 0 {
			end++
		}
		return end > from
	}
	signed := skip("+-", 1)
	digits, exponent, word, unsigned := "0123456789", "eE", 0, text[end:]
	switch {
	case hasFoldedPrefix(unsigned, "infinity"):
		word = len("infinity")
	case hasFoldedPrefix(unsigned, "inf") || hasFoldedPrefix(unsigned, "nan"):
		word = len("inf")
	case hasFoldedPrefix(unsigned, "0x") && len(unsigned) > 2 && strings.IndexByte(hexDigits, unsigned[2]) >= 0:
		digits, exponent, end = hexDigits, "pP", end+2
	}
	loose := word > 0 || text[0] == '+' || len(unsigned) > 1 && unsigned[0] == '0' && (unsigned[1]-'0' < 10 || unsigned[1]|0x20 == 'x')
	if d.kind = "invalid token"; text[0] == '-' || text[0]-'0' < 10 || loose && d.decodeInvalid == on {
		d.kind = "invalid number"
	}
	if loose && d.decodeInvalid == off || !signed && word == 0 && text[0]-'0' >= 10 {
		return
	}
	if end += word; word == 0 {
		if skip(digits, len(text)); skip(".", 1) {
			skip(digits, len(text))
		}
		if mantissa := end; skip(exponent, 1) {
			if skip("+-", 1); !skip(hexDigits[:10], len(text)) {
				end = mantissa
			}
		}
	}
	if n, ok := syntax.ParseNumber(text[:end]); ok {
		d.kind, d.scalar, d.at = "T_NUMBER", lua.Number(n), d.at+end
	}
}

const hexDigits = "0123456789abcdefABCDEF"

func (d *jsonDecoder) text() {
	var unescaped []byte
	for d.at++; ; {
		from := d.at
		for b := d.peek(); b != '"' && b != '\\' && b != 0; b = d.peek() {
			d.at++
		}
		plain := d.input[from:d.at]
		switch d.peek() {
		case 0:
			d.kind, d.start = "unexpected end of string", d.at
			return
		case '"':
			if unescaped != nil {
				plain = string(d.Append(unescaped, plain))
			}
			d.kind, d.scalar, d.at = stringToken, lua.String(plain), d.at+1
			return
		}
		r, length, problem := unescape(d.input[d.at:])
		if problem != "" {
			d.kind, d.start = problem, d.at
			return
		}
		unescaped, d.at = utf8.AppendRune(d.Append(unescaped, plain), r), d.at+length
	}
}

func unescape(text string) (r rune, length int, problem string) {
	const unitLength = len(`\u0000`)
	if !strings.HasPrefix(text, `\u`) {
		if len(text) > 1 {
			if i := strings.IndexByte(escapeLetters, text[1]); i >= 0 {
				return rune(escapedBytes[i]), 2, ""
			}
		}
		return 0, 0, "invalid escape code"
	}
	unit := func(text string) rune {
		if len(text) >= unitLength && strings.HasPrefix(text, `\u`) {
			if code, err := strconv.ParseUint(text[2:unitLength], 16, 16); err == nil {
				return rune(code)
			}
		}
		return -1
	}
	if r = unit(text); r >= 0 && !utf16.IsSurrogate(r) {
		return r, unitLength, ""
	}
	if r = utf16.DecodeRune(r, unit(text[min(unitLength, len(text)):])); r != utf8.RuneError {
		return r, 2 * unitLength, ""
	}
	return 0, 0, "invalid unicode escape code"
}
