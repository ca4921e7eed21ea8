package text

import (
	"bytes"
	"unicode"

	"github.com/rivo/uniseg"
)

// nextSegment takes one word off a run of Chinese text, by Unicode's word
// boundaries: each ideograph is a word, so a longer word is found as a phrase.
func (t *Tokenizer) nextSegment() {
	word, _, _ := uniseg.FirstWord(t.text[t.End:t.runEnd], -1)
	t.Start, t.End, t.Word = t.End, t.End+len(word), nil
	if bytes.ContainsFunc(word, func(r rune) bool { return unicode.IsLetter(r) || unicode.IsNumber(r) }) {
		t.fold(word)
	}
}
