// Package path parses JSONPath, and the older dotted paths, and finds what they match in documents.
package path

import (
	"bytes"
	"math"
	"unicode/utf8"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/modules/json/doc"
)

// MaxBytes is the length of the longest path.
const MaxBytes = 1 << 20

// Path is a parsed path. It refers to the text that it was parsed from. Parsing
// into one that has been used allocates nothing, if the path is Definite.
type Path struct {
	// Legacy is set unless the text began with $. Commands then reply with one match.
	Legacy bool

	segments []segment
	steps    []doc.Step
	literals doc.Builder
}

type selector uint8

const (
	selectOne selector = iota
	selectUnion
	selectAll
	selectSlice
	selectFilter
)

type segment struct {
	selector selector
	descend  bool // it applies to every container below, too
	// A slice's bounds count from the end if they are negative.
	start, end, stride int32
	step               doc.Step
	union              []doc.Step
	filter             *filter
}

// Definite returns the steps of a path that has only single names and indexes.
func (p *Path) Definite() (steps []doc.Step, ok bool) {
	return p.steps, len(p.steps) == len(p.segments)
}

// IsRoot reports whether the path names the whole document.
func (p *Path) IsRoot() bool { return len(p.segments) == 0 }

// IsLegacy reports whether a text is a dotted path, in which $ is a letter like any other.
func IsLegacy(text []byte) bool {
	return len(text) == 0 || text[0] != '$' || len(text) > 1 && text[1] != '.' && text[1] != '['
}

// Parse replaces the path.
func (p *Path) Parse(text []byte) error {
	p.Legacy = IsLegacy(text)
	p.segments, p.steps = p.segments[:0], p.steps[:0]
	p.literals.Reset()
	in := parser{text: text, literals: &p.literals}
	switch {
	case len(text) > MaxBytes:
		return engine.Errorf("ERR the path is longer than %d bytes", MaxBytes)
	case !utf8.Valid(text):
		in.at = len(text) - len(bytes.TrimLeftFunc(text, func(r rune) bool { return r != utf8.RuneError }))
		in.fail("the path is not UTF-8")
	case len(text) == 0 || text[0] == ' ' && in.peek() == 0:
		in.expected("'$', '.', <string>")
	case !p.Legacy || string(text) == ".":
		in.at++
	}
	if p.segments = in.segments(p.segments, p.Legacy); in.at < len(text) {
		in.expected("'.', '..', '['")
	}
	for i := range p.segments {
		if s := &p.segments[i]; s.selector == selectOne && !s.descend {
			p.steps = append(p.steps, s.step)
		}
	}
	return in.err
}

// parser stands at the end of the text once it has failed.
type parser struct {
	text      []byte
	at, depth int
	literals  *doc.Builder
	err       error
}

func (p *parser) fail(fault string) {
	if p.err == nil {
		p.err = engine.Errorf("Error occurred at position %d, %s", p.at, fault)
	}
	p.at = len(p.text)
}

func (p *parser) expected(what string) { p.fail("expected one of the following: " + what) }

// peek skips spaces, and returns the next byte, or 0 at the end.
func (p *parser) peek() byte {
	for ; p.at < len(p.text); p.at++ {
		if c := p.text[p.at]; c != ' ' {
			return c
		}
	}
	return 0
}

func (p *parser) take(token string) bool {
	if p.peek() != token[0] || len(token) > 1 && !bytes.HasPrefix(p.text[p.at:], []byte(token)) {
		return false
	}
	p.at += len(token)
	return true
}

func (p *parser) need(token string) {
	if !p.take(token) {
		p.expected("'" + token + "'")
	}
}

var inName = func() (in [256]bool) {
	for c := range in {
		in[c] = c >= 0x80 || (byte(c)|0x20)-'a' < 26 || byte(c)-'0' < 10 || bytes.IndexByte([]byte("-_`~+#%$^/:"), byte(c)) >= 0
	}
	return in
}()

// segments appends as many as follow. If bare, the first needs no dot.
func (p *parser) segments(list []segment, bare bool) []segment {
	for ; ; bare = false {
		c := p.peek()
		if c != '.' && c != '[' && (!bare || c != '*' && !inName[c]) {
			return list
		}
		list = append(list, segment{})
		s := &list[len(list)-1]
		if c == '.' {
			if p.at++; p.at < len(p.text) && p.text[p.at] == '.' {
				s.descend, p.at = true, p.at+1
			}
		}
		switch c := p.peek(); {
		case inName[c]:
			start := p.at
			for p.at < len(p.text) && inName[p.text[p.at]] {
				p.at++
			}
			s.step = doc.Name(p.text[start:p.at])
		case p.take("*"):
			s.selector = selectAll
		case p.take("["):
			p.bracket(s)
			p.need("]")
		default:
			p.expected("<string>, '*', '['")
		}
	}
}

func (p *parser) bracket(s *segment) {
	switch {
	case p.take("*"):
		s.selector = selectAll
		return
	case p.take("?"):
		s.selector, s.filter = selectFilter, p.alternatives()
		return
	case p.peek() != ':':
		s.step = p.step()
	}
	if !s.step.Named && p.take(":") {
		p.slice(s)
	} else if p.peek() == ',' {
		s.selector, s.union = selectUnion, []doc.Step{s.step}
		for p.take(",") {
			s.union = append(s.union, p.step())
		}
	}
}

func (p *parser) slice(s *segment) {
	s.selector, s.start, s.end, s.stride = selectSlice, s.step.Index, math.MaxInt32, 1
	if c := p.peek(); c != ':' && c != ']' {
		s.end = p.index()
	}
	if p.take(":") && p.peek() != ']' {
		if p.peek()-'1' >= 9 {
			p.expected("a step above 0")
		}
		s.stride = p.index()
	}
}

func (p *parser) step() doc.Step {
	if c := p.peek(); c == '"' || c == '\'' {
		return doc.Name(p.quoted())
	}
	return doc.Step{Index: p.index()}
}

// index reads an integer, and brings it within what no array reaches.
func (p *parser) index() int32 {
	negative := p.take("-")
	start, n := p.at, int64(0)
	for ; p.at < len(p.text) && p.text[p.at]-'0' < 10; p.at++ {
		n = min(10*n+int64(p.text[p.at]-'0'), math.MaxInt32)
	}
	if p.at == start {
		p.expected("'<number>', '<string>', '*', '?', ':'")
	}
	if negative {
		return int32(-n)
	}
	return int32(n)
}

// quoted reads a string, in which only its quote and the backslash are escaped.
func (p *parser) quoted() []byte {
	quote := p.text[p.at]
	p.at++
	var unescaped []byte
	for start := p.at; p.at < len(p.text); p.at++ {
		switch p.text[p.at] {
		case quote:
			if p.at++; unescaped == nil {
				return p.text[start : p.at-1]
			}
			return append(unescaped, p.text[start:p.at-1]...)
		case '\\':
			if p.at++; p.at == len(p.text) || p.text[p.at] != quote && p.text[p.at] != '\\' {
				p.expected("a backslash or a quote, after a backslash")
				return nil
			}
			unescaped, start = append(append(unescaped, p.text[start:p.at-1]...), p.text[p.at]), p.at+1
		}
	}
	p.expected("a closing quote")
	return nil
}
