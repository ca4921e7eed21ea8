package doc

import (
	"encoding/binary"
	"math/bits"
	"strconv"
	"strings"
)

const (
	escapeLetters = `"\/bfnrt`
	escapedBytes  = "\"\\/\b\f\n\r\t"
)

// plainPrefix counts the leading bytes of text that need no escape.
func plainPrefix(text []byte) (n int) {
	const ones = 0x0101010101010101
	for ; n+8 <= len(text); n += 8 {
		// A subtraction borrows first in the lowest byte that is a control, a quote or a backslash.
		w := binary.LittleEndian.Uint64(text[n:])
		if found := ((w - ' '*ones) | ((w ^ '"'*ones) - ones) | ((w ^ '\\'*ones) - ones)) &^ w & (0x80 * ones); found != 0 {
			return n + bits.TrailingZeros64(found)/8
		}
	}
	for n < len(text) && text[n] >= ' ' && text[n] != '"' && text[n] != '\\' {
		n++
	}
	return n
}

func appendQuoted(b, text []byte) []byte {
	const hex = "0123456789abcdef"
	for b = append(b, '"'); ; {
		n := plainPrefix(text)
		if b = append(b, text[:n]...); n == len(text) {
			return append(b, '"')
		}
		if i := strings.IndexByte(escapedBytes, text[n]); i >= 0 {
			b = append(b, '\\', escapeLetters[i])
		} else {
			b = append(b, '\\', 'u', '0', '0', hex[text[n]>>4], hex[text[n]&15])
		}
		text = text[n+1:]
	}
}

// AppendJSON appends the value's minified text.
func (v Value) AppendJSON(b []byte) []byte {
	tag := v.b[0]
	if tag < tagArray {
		return append(append(append(b, '"'), v.b[1:]...), '"')
	}
	switch kinds[tag] {
	case Null:
		return append(b, "null"...)
	case Bool:
		return strconv.AppendBool(b, v.Bool())
	case Integer:
		n, fits := v.Int()
		if !fits {
			return strconv.AppendUint(b, uint64(n), 10)
		}
		return strconv.AppendInt(b, n, 10)
	case Float:
		if tag >= tagDecimal {
			return append(b, v.b[1:]...)
		}
		return appendFloat(b, v.Float())
	case String:
		return appendQuoted(b, v.Text())
	}
	brackets := v.Kind().brackets()
	b = append(b, brackets[0])
	start := len(b)
	for it := v.Items(); it.Next(); {
		if it.named {
			b = append(it.Key.AppendJSON(b), ':')
		}
		b = append(it.Value.AppendJSON(b), ',')
	}
	return append(b[:max(start, len(b)-1)], brackets[1])
}

func (k Kind) brackets() string {
	if k == Array {
		return "[]"
	}
	return "{}"
}

// Printer writes JSON text with a layout.
type Printer struct {
	Text []byte
	// Newline and an Indent for each level go before each entry, and Space after each colon.
	Indent, Newline, Space []byte
	// Padding is how many bytes of those may still be written. If it ends below 0, Text is useless.
	Padding int

	depth  int
	filled bool // the open container has an entry
}

func (p *Printer) pad(with []byte, times int) {
	if p.Padding -= len(with) * times; p.Padding >= 0 && len(with) > 0 {
		for range times {
			p.Text = append(p.Text, with...)
		}
	}
}

func (p *Printer) newLine() {
	p.pad(p.Newline, 1)
	p.pad(p.Indent, p.depth)
}

// Open begins an Array or an Object.
func (p *Printer) Open(container Kind) {
	p.Text, p.depth, p.filled = append(p.Text, container.brackets()[0]), p.depth+1, false
}

// Close ends it.
func (p *Printer) Close(container Kind) {
	if p.depth--; p.filled {
		p.newLine()
	}
	p.Text, p.filled = append(p.Text, container.brackets()[1]), true
}

// Element goes before each value in an array.
func (p *Printer) Element() {
	if p.filled {
		p.Text = append(p.Text, ',')
	}
	p.filled = true
	p.newLine()
}

// Member goes before each value in an object.
func (p *Printer) Member(name []byte) {
	p.Element()
	p.Text = append(appendQuoted(p.Text, name), ':')
	p.pad(p.Space, 1)
}

// Value writes a whole value.
func (p *Printer) Value(v Value) {
	if len(p.Indent)+len(p.Newline)+len(p.Space) == 0 || !v.Kind().IsContainer() {
		p.Text = v.AppendJSON(p.Text)
		return
	}
	p.Open(v.Kind())
	for it := v.Items(); p.Padding >= 0 && it.Next(); p.Value(it.Value) {
		if it.named {
			p.Member(it.Key.Text())
		} else {
			p.Element()
		}
	}
	p.Close(v.Kind())
}
