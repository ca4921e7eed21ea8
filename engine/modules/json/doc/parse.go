package doc

import (
	"bytes"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/shoal/shoal/engine"
)

// parser reports faults in the words that Redis uses.
type parser struct {
	*Builder
	in        []byte
	at        int
	precision Precision
	fault     string
}

// Parse reads a JSON text, and also returns how deeply its containers nest. With a
// precision, the numbers at the start of each array are rounded to it.
func (b *Builder) Parse(text []byte, precision Precision) (v Value, depth int, err error) {
	if len(text) > maxBuilt {
		return Value{}, 0, errLarge
	}
	start := len(b.b)
	b.depth, b.deepest = 0, 0
	p := parser{Builder: b, in: bytes.TrimPrefix(text, []byte("\ufeff")), precision: precision}
	if p.value() {
		if p.peek(); p.at == len(p.in) {
			return b.since(start), b.deepest, nil
		}
		p.fault = "trailing characters"
	}
	read := p.in[:min(p.at+1, len(p.in))]
	return Value{}, 0, engine.Errorf("%s at line %d column %d", p.fault, 1+bytes.Count(read, []byte("\n")), len(read)-bytes.LastIndexByte(read, '\n')-1)
}

func (p *parser) fail(fault string) bool {
	p.fault = fault
	return false
}

// failIn is fail, unless the text has ended within something.
func (p *parser) failIn(something, fault string) bool {
	if p.at >= len(p.in) {
		return p.fail("EOF while parsing " + something)
	}
	return p.fail(fault)
}

// peek skips white space, and returns the next byte, or 0 at the end.
func (p *parser) peek() byte {
	for ; p.at < len(p.in); p.at++ {
		if c := p.in[p.at]; c > ' ' || c != ' ' && c != '\n' && c != '\t' && c != '\r' {
			return c
		}
	}
	return 0
}

func (p *parser) take(c byte) bool {
	if p.at < len(p.in) && p.in[p.at] == c {
		p.at++
		return true
	}
	return false
}

func (p *parser) value() bool {
	switch c := p.peek(); {
	case c == '"':
		return p.string()
	case c == '-' || c-'0' < 10:
		return p.number()
	case c == '{' || c == '[':
		if p.depth == MaxDepth {
			return p.fail("recursion limit exceeded")
		}
		if p.at++; c == '[' {
			return p.array()
		}
		return p.object()
	case c == 't':
		return p.word("true", tagTrue)
	case c == 'f':
		return p.word("false", tagFalse)
	case c == 'n':
		return p.word("null", tagNull)
	}
	return p.failIn("a value", "expected value")
}

func (p *parser) word(word string, tag byte) bool {
	for i := range len(word) {
		if !p.take(word[i]) {
			return p.failIn("a value", "expected ident")
		}
	}
	p.b = append(p.b, tag)
	return true
}

// comma takes the one before a container's next entry.
func (p *parser) comma(container string, end byte) bool {
	if !p.take(',') {
		return p.failIn(container, "expected `,` or `"+string(rune(end))+"`")
	}
	return p.peek() != end || p.fail("trailing comma")
}

func (p *parser) array() bool {
	start, rounding := p.open(), p.precision != 0
	for first := true; p.peek() != ']'; first = false {
		if (!first || p.at == len(p.in)) && !p.comma("a list", ']') {
			return false
		}
		element := len(p.b)
		if !p.value() {
			return false
		}
		if rounding = rounding && p.since(element).Kind().IsNumber(); rounding {
			x := p.since(element).Float()
			if p.b = p.b[:element]; !p.rounded(x, p.precision) {
				return p.fail("value out of range for " + p.precision.String())
			}
		}
	}
	p.at++
	p.close(start, tagArray)
	return true
}

func (p *parser) object() bool {
	start, count := p.open(), 0
	for ; p.peek() != '}'; count++ {
		if count > 0 && !p.comma("an object", '}') {
			return false
		}
		if p.peek() != '"' {
			return p.failIn("an object", "key must be a string")
		}
		if !p.string() {
			return false
		}
		if p.peek(); !p.take(':') {
			return p.failIn("an object", "expected `:`")
		}
		if !p.value() {
			return false
		}
	}
	p.at++
	p.closeObject(start, count)
	return true
}

func (p *parser) digits() bool {
	start := p.at
	for p.at < len(p.in) && p.in[p.at]-'0' < 10 {
		p.at++
	}
	return p.at > start || p.failIn("a value", "invalid number")
}

func (p *parser) number() bool {
	start := p.at
	negative := p.take('-')
	first := p.at
	if !p.digits() {
		return false
	}
	whole := p.in[first:p.at]
	if len(whole) > 1 && whole[0] == '0' {
		p.at = first + 1
		return p.fail("invalid number")
	}
	if p.take('.') && !p.digits() {
		return false
	}
	scaled := p.take('e') || p.take('E')
	if scaled {
		if _ = p.take('+') || p.take('-'); !p.digits() {
			return false
		}
	}
	text := p.in[start:p.at]
	if p.at == first+len(whole) {
		// -0 is a float, as is whatever does not fit.
		if n, err := strconv.ParseUint(string(whole), 10, 64); err == nil && !negative {
			p.Uint(n)
			return true
		} else if err == nil && n-1 < 1<<63 {
			p.Int(-int64(n))
			return true
		}
	} else if !scaled && len(text) <= maxDecimal && text[len(text)-1] != '0' && !bytes.Contains(text, []byte(".00000")) {
		p.b = append(append(p.b, tagDecimal+byte(len(text))), text...) // It would print just so.
		return true
	}
	x, err := strconv.ParseFloat(string(text), 64)
	if err != nil {
		p.at--
		return p.fail("number out of range")
	}
	p.Float(x)
	return true
}

func (p *parser) string() bool {
	p.at++
	p.text = p.text[:0]
	for {
		run := p.in[p.at:]
		if run = run[:plainPrefix(run)]; !utf8.Valid(run) {
			for r, size := utf8.DecodeRune(run); r != utf8.RuneError || size > 1; r, size = utf8.DecodeRune(run) {
				p.at, run = p.at+size, run[size:]
			}
			return p.fail("Couldn't parse as UTF-8 string")
		}
		if p.at += len(run); p.take('"') {
			if len(p.text) > 0 {
				p.String(p.text, run)
			} else {
				p.stringHead(len(run), true)
				p.b = append(p.b, run...)
			}
			return true
		}
		if !p.take('\\') {
			return p.failIn("a string", `control character (\u0000-\u001F) found while parsing a string`)
		}
		if p.text = append(p.text, run...); !p.escape() {
			return false
		}
	}
}

func (p *parser) escape() bool {
	for i := range len(escapeLetters) {
		if p.take(escapeLetters[i]) {
			p.text = append(p.text, escapedBytes[i])
			return true
		}
	}
	r, ok := p.codeUnit()
	if ok && utf16.IsSurrogate(r) {
		var low rune
		if p.take('\\') {
			low, _ = p.codeUnit()
		}
		if r = utf16.DecodeRune(r, low); r == utf8.RuneError {
			return p.fail("lone leading surrogate in hex escape")
		}
	}
	p.text = utf8.AppendRune(p.text, r)
	return ok
}

func (p *parser) codeUnit() (rune, bool) {
	const digits = 4
	if p.take('u') {
		if p.at += digits; p.at <= len(p.in) {
			if unit, err := strconv.ParseUint(string(p.in[p.at-digits:p.at]), 16, 16); err == nil {
				return rune(unit), true
			}
			p.at--
		}
	}
	return 0, p.failIn("a string", "invalid escape")
}
