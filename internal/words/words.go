// Package words splits a config line or an inline command as Redis does.
package words

import (
	"bytes"
	"encoding/hex"
	"errors"
	"strings"
)

// ErrUnbalanced means that a quote is left open, or is closed in the middle of a word.
var ErrUnbalanced = errors.New("unbalanced quotes")

const blanks = " \t\r\n\v\f"

// Split returns the words of line, which do not share its memory.
//
// Double quotes take \n, \r, \t, \b, \a and \xHH, and a backslash quotes any
// other byte. Single quotes take only \'. A quote may open inside a word.
func Split(line []byte) ([][]byte, error) {
	var words [][]byte
	text := make([]byte, 0, len(line))
	for {
		if line = bytes.TrimLeft(line, blanks); len(line) == 0 {
			return words, nil
		}
		start := len(text)
		end := bytes.IndexAny(line, " \t\r\n\"'")
		if end < 0 {
			end = len(line)
		}
		text, line = append(text, line[:end]...), line[end:]
		if len(line) > 0 && (line[0] == '"' || line[0] == '\'') {
			var closed bool
			text, line, closed = appendQuoted(text, line[1:], line[0])
			if !closed || len(line) > 0 && strings.IndexByte(blanks, line[0]) < 0 {
				return nil, ErrUnbalanced
			}
		}
		words = append(words, text[start:len(text):len(text)])
	}
}

// appendQuoted decodes line up to the closing quote, and returns what follows it.
func appendQuoted(text, line []byte, quote byte) (_, rest []byte, closed bool) {
	for len(line) > 0 {
		c, width := line[0], 1
		switch {
		case c == quote:
			return text, line[1:], true
		case c == '\\' && len(line) > 1 && (quote == '"' || line[1] == '\''):
			c, width = unescape(line)
		}
		text, line = append(text, c), line[width:]
	}
	return text, nil, false
}

func unescape(escape []byte) (c byte, width int) {
	if len(escape) >= 4 && escape[1] == 'x' {
		var decoded [1]byte
		if _, err := hex.Decode(decoded[:], escape[2:4]); err == nil {
			return decoded[0], 4
		}
	}
	if i := strings.IndexByte("nrtba", escape[1]); i >= 0 {
		return "\n\r\t\b\a"[i], 2
	}
	return escape[1], 2
}

// AppendQuoted appends a word in double quotes and printable ASCII, as Split reads it.
func AppendQuoted(b, word []byte) []byte {
	b = append(b, '"')
	for _, c := range word {
		if c >= ' ' && c <= '~' && c != '"' && c != '\\' {
			b = append(b, c)
		} else if i := strings.IndexByte("\n\r\t\b\a\"\\", c); i >= 0 {
			b = append(b, '\\', `nrtba"\`[i])
		} else {
			b = hex.AppendEncode(append(b, `\x`...), []byte{c})
		}
	}
	return append(b, '"')
}
