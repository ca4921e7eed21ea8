package syntax

import (
	"fmt"
	"strings"
)

// The kinds of token that stand for many texts. Any other's kind is its text.
const (
	nameToken   = "<name>"
	numberToken = "<number>"
	stringToken = "<string>"
	endToken    = "<eof>"
)

type token struct {
	kind string
	// text is a name, a number as written, or a string's value.
	text string
	// quotes opened a string.
	quotes string
}

// String shows the token in an error.
func (t token) String() string {
	switch {
	case t.kind == stringToken:
		return t.quotes + t.text + strings.ReplaceAll(t.quotes, "[", "]")
	case len(t.kind) == 1 && (t.kind[0] < ' ' || t.kind[0] == 127):
		return fmt.Sprintf("char(%d)", t.kind[0])
	}
	return t.text
}

// Error is a mistake in a program.
type Error struct {
	Line    int
	Message string
}

func (e *Error) Error() string { return fmt.Sprintf("%d: %s", e.Line, e.Message) }

// scanner is copied to look ahead.
type scanner struct {
	rest string
	token
	// line is where the token ends, and lastLine where the one before it did.
	line, lastLine int
}

func (s *scanner) failNear(near, message string) {
	near, _, _ = strings.Cut(near, "\x00")
	panic(&Error{s.line, message + " near '" + near + "'"})
}

func isDigit(c byte) bool   { return c-'0' < 10 }
func isWord(c byte) bool    { return c|0x20-'a' < 26 || c == '_' || isDigit(c) }
func isNewline(c byte) bool { return c == '\n' || c == '\r' }

// peek returns 0 past the end.
func (s *scanner) peek(at int) byte {
	if at < len(s.rest) {
		return s.rest[at]
	}
	return 0
}

func (s *scanner) take(n int) (taken string) {
	taken, s.rest = s.rest[:n], s.rest[n:]
	return taken
}

// span returns the first offset, from at on, of a byte that is not in a class.
func (s *scanner) span(at int, in func(byte) bool) int {
	for at < len(s.rest) && in(s.rest[at]) {
		at++
	}
	return at
}

func (s *scanner) newline() {
	if first := s.take(1)[0]; isNewline(s.peek(0)) && s.peek(0) != first {
		s.take(1)
	}
	s.line++
}

func (s *scanner) skipBlanks() {
	for s.rest != "" {
		switch c := s.rest[0]; {
		case isNewline(c):
			s.newline()
		case strings.IndexByte(Spaces, c) >= 0:
			s.take(1)
		case c == '-' && s.peek(1) == '-':
			if s.take(2); s.longBracket() > 0 {
				s.longText("comment")
			} else {
				s.take(s.span(0, func(c byte) bool { return !isNewline(c) }))
			}
		default:
			return
		}
	}
}

func (s *scanner) next() {
	s.lastLine = s.line
	s.skipBlanks()
	switch c := s.peek(0); {
	case s.rest == "":
		s.token = token{kind: endToken, text: endToken}
	case isDigit(c) || c == '.' && isDigit(s.peek(1)):
		s.number()
	case isWord(c):
		s.word()
	case c == '"' || c == '\'':
		s.quoted()
	case s.longBracket() > 0:
		quotes := s.rest[:s.longBracket()]
		s.token = token{stringToken, s.longText("string"), quotes}
	case c == '[' && s.peek(1) == '=':
		s.failNear(s.rest[:s.span(1, isEquals)], "invalid long string delimiter")
	default:
		length := 1
		if c == '.' {
			for ; length < 3 && s.peek(length) == '.'; length++ {
			}
		} else if s.peek(1) == '=' && strings.IndexByte("=<>~", c) >= 0 {
			length = 2
		}
		text := s.take(length)
		s.token = token{kind: text, text: text}
	}
}

func (s *scanner) word() {
	text := s.take(s.span(0, isWord))
	s.token = token{kind: nameToken, text: text}
	switch text {
	case "and", "break", "do", "else", "elseif", "end", "false", "for", "function", "if", "in",
		"local", "nil", "not", "or", "repeat", "return", "then", "true", "until", "while":
		s.kind = text
	}
}

func (s *scanner) number() {
	end := s.span(0, func(c byte) bool { return isDigit(c) || c == '.' })
	if s.peek(end)|0x20 == 'e' && (s.peek(end+1) == '+' || s.peek(end+1) == '-') {
		end += 2
	}
	s.token = token{kind: numberToken, text: s.take(s.span(end, isWord))}
	if _, ok := ParseNumber(s.text); !ok {
		s.failNear(s.text, "malformed number")
	}
}

func (s *scanner) quoted() {
	quote := s.take(1)
	var value []byte
	for s.peek(0) != quote[0] {
		switch c := s.peek(0); {
		case s.rest == "" || s.rest == `\`:
			s.failNear(endToken, "unfinished string")
		case isNewline(c):
			s.failNear(quote+string(value), "unfinished string")
		case c == '\\':
			s.take(1)
			code := s.escape()
			if code > 255 {
				s.failNear(quote+string(value), "escape sequence too large")
			}
			value = append(value, byte(code))
		default:
			value = append(value, s.take(1)...)
		}
	}
	s.take(1)
	s.token = token{stringToken, string(value), quote}
}

func (s *scanner) escape() (code int) {
	c := s.rest[0]
	switch letter := strings.IndexByte("abtnvfr", c); {
	case isNewline(c):
		s.newline()
		return '\n'
	case isDigit(c):
		for i := 0; i < 3 && isDigit(s.peek(0)); i++ {
			code = code*10 + int(s.take(1)[0]-'0')
		}
		return code
	case letter >= 0:
		c = '\a' + byte(letter)
	}
	s.take(1)
	return int(c)
}

func isEquals(c byte) bool { return c == '=' }

// longBracket returns the length of the [==[ that comes next, or 0.
func (s *scanner) longBracket() int {
	if s.peek(0) == '[' {
		if end := s.span(1, isEquals); s.peek(end) == '[' {
			return end + 1
		}
	}
	return 0
}

func (s *scanner) longText(what string) string {
	closing := strings.ReplaceAll(s.take(s.longBracket()), "[", "]")
	if isNewline(s.peek(0)) {
		s.newline()
	}
	var value []byte
	for !strings.HasPrefix(s.rest, closing) {
		switch {
		case s.rest == "":
			s.failNear(endToken, "unfinished long "+what)
		case isNewline(s.rest[0]):
			s.newline()
			value = append(value, '\n')
		default:
			value = append(value, s.take(1)...)
		}
	}
	s.take(len(closing))
	return string(value)
}
