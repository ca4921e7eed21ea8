package expr

import (
	"regexp"
	"strings"
)

type tokenKind uint8

const (
	tokenEnd tokenKind = iota
	tokenBad
	tokenNumber
	tokenString
	tokenProperty
	tokenParam
	tokenWord
	tokenSign // An operator, parenthesis or comma.
)

type token struct {
	kind   tokenKind
	offset int
	text   string // As it was written.
}

var numberPattern = regexp.MustCompile(`^(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?`)

func isSpace(c byte) bool { return c <= ' ' || c == 0x7f }

func isWordByte(c byte) bool {
	return c == '_' || c >= 0x80 || '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z'
}

// isEscape reports whether text starts with a backslash that quotes the next
// byte. Before a letter or digit, a backslash stands for itself.
func isEscape(text string) bool {
	return len(text) > 1 && text[0] == '\\' && (text[1] == '_' || !isWordByte(text[1]))
}

func unescape(text string) []byte {
	plain := make([]byte, 0, len(text))
	for i := 0; i < len(text); i++ {
		if isEscape(text[i:]) {
			i++
		}
		plain = append(plain, text[i])
	}
	return plain
}

// scan returns the first token at or after an offset.
func scan(text string, offset int) token {
	for offset < len(text) && isSpace(text[offset]) {
		offset++
	}
	kind, length := measure(text[offset:])
	return token{kind, offset, text[offset : offset+length]}
}

func measure(text string) (tokenKind, int) {
	if text == "" {
		return tokenEnd, 0
	}
	switch c := text[0]; {
	case c == '"' || c == '\'':
		for i := 1; i < len(text); i++ {
			if isEscape(text[i:]) {
				i++
			} else if text[i] == c {
				return tokenString, i + 1
			}
		}
		return tokenBad, len(text)
	case c == '@' && nameLength(text[1:]) > 0:
		return tokenProperty, 1 + nameLength(text[1:])
	case c == '$' && nameLength(text[1:]) > 0:
		return tokenParam, 1 + nameLength(text[1:])
	case c == '.' || '0' <= c && c <= '9':
		if number := numberPattern.FindString(text); number != "" {
			return tokenNumber, len(number)
		}
	case isWordByte(c):
		return tokenWord, nameLength(text)
	case len(text) > 1 && operators[text[:2]].level > 0:
		return tokenSign, 2
	case operators[text[:1]].level > 0 || strings.Contains("(),!", text[:1]):
		return tokenSign, 1
	}
	return tokenBad, 1
}

func nameLength(text string) int {
	n := 0
	for n < len(text) {
		if isEscape(text[n:]) {
			n++
		} else if !isWordByte(text[n]) {
			break
		}
		n++
	}
	return n
}
