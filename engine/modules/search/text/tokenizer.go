// Package text turns field values into the words and tags that are indexed, and
// marks the words that a query found. It knows nothing of indexes.
package text

import "unicode/utf8"

// The classes of byte. A word made only of plain bytes is its own folded form.
const (
	plain = 1 << iota
	upper
	wide // Part of a character beyond ASCII.
	backslash
	separator
)

var classes = func() (table [256]uint8) {
	for c := range table {
		switch {
		case c >= utf8.RuneSelf:
			table[c] = wide
		case 'A' <= c && c <= 'Z':
			table[c] = upper
		case 'a' <= c && c <= 'z', '0' <= c && c <= '9', c == '_':
			table[c] = plain
		case c == '\\':
			table[c] = backslash
		default:
			table[c] = separator
		}
	}
	return table
}()

// A Tokenizer yields the words of one text after another. Its zero value is ready for Reset.
//
// Words are parted by ASCII punctuation other than the underscore, by spaces and
// by control characters. A backslash makes the next character part of the word.
type Tokenizer struct {
	// Word is the current word, unescaped and folded. It is borrowed from the
	// text or from the Tokenizer, until the next call.
	Word []byte
	// Start and End are where the word lies in the text, in bytes.
	Start, End int
	// Position counts the words of this text from 1. Stop words take none.
	Position int

	text      []byte
	stop      *StopWords
	segment   bool
	runEnd    int // The end of the run between separators that is being segmented.
	folded    []byte
	unescaped []byte
}

// Reset starts on a text. A nil stop keeps every word.
func (t *Tokenizer) Reset(text []byte, language Language, stop *StopWords) {
	t.text, t.stop, t.segment = text, stop, language == Chinese
	t.End, t.Position, t.runEnd = 0, 0, 0
}

// Next moves to the next word, and reports whether there is one.
func (t *Tokenizer) Next() bool {
	for t.advance() {
		if len(t.Word) > 0 && !t.stop.Contains(t.Word) {
			t.Position++
			return true
		}
	}
	return false
}

func (t *Tokenizer) advance() bool {
	if t.End < t.runEnd {
		t.nextSegment()
		return true
	}
	text, i := t.text, t.End
	for i < len(text) && classes[text[i]] == separator {
		i++
	}
	if i == len(text) {
		return false
	}
	start, seen := i, uint8(0)
	for ; i < len(text); i++ {
		class := classes[text[i]]
		if class >= backslash {
			if class == separator {
				break
			}
			if i+1 < len(text) {
				i++
			}
		}
		seen |= class
	}
	t.Start, t.End, t.Word = start, i, text[start:i]
	switch {
	case seen == plain:
	case seen&backslash != 0:
		t.unescaped = AppendUnescaped(t.unescaped[:0], t.Word)
		t.fold(t.unescaped)
	case t.segment && seen&wide != 0:
		t.End, t.runEnd = start, i
		t.nextSegment()
	default:
		t.fold(t.Word)
	}
	return true
}

func (t *Tokenizer) fold(word []byte) {
	t.folded = AppendFold(t.folded[:0], word)
	t.Word = t.folded
}

// AppendUnescaped appends word without the backslashes that escape a character.
func AppendUnescaped(dst, word []byte) []byte {
	for i := 0; i < len(word); i++ {
		if word[i] == '\\' {
			if i++; i == len(word) {
				break
			}
		}
		dst = append(dst, word[i])
	}
	return dst
}
