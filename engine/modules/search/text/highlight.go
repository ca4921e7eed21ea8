package text

// A Marker shows where a query's words are in a field. One goroutine may use it for field after field.
type Marker struct {
	Language  Language
	StopWords *StopWords
	// Match says whether the query asked for a folded word, and what the word is
	// worth (its IDF) in choosing fragments. It must not keep the word.
	Match func(word []byte) (weight float64, ok bool)

	tokenizer Tokenizer
}

// Tags go around each match. The zero value adds nothing.
type Tags struct{ Open, Close string }

// DefaultTags are those of a HIGHLIGHT that names none.
var DefaultTags = Tags{Open: "<b>", Close: "</b>"}

// A span is a range of bytes in a field.
type span struct{ start, end int }

// Highlight appends the whole text, with its matches in tags.
func (m *Marker) Highlight(dst, text []byte, tags Tags) []byte {
	var matches []span
	t := &m.tokenizer
	for t.Reset(text, m.Language, m.StopWords); t.Next(); {
		if _, ok := m.Match(t.Word); ok {
			matches = append(matches, span{t.Start, t.End})
		}
	}
	return tags.appendMarked(dst, text, span{0, len(text)}, matches, appendAsIs)
}

func appendAsIs(dst, text []byte) []byte { return append(dst, text...) }

// appendMarked appends a part of the text, passing what lies between its matches through add.
func (t Tags) appendMarked(dst, text []byte, part span, matches []span, add func(dst, text []byte) []byte) []byte {
	done := part.start
	for i, match := range matches {
		// Ideographs that touch are one word to the reader, and share their tags.
		if i == 0 || match.start > done {
			dst = append(add(dst, text[done:match.start]), t.Open...)
		}
		dst, done = append(dst, text[match.start:match.end]...), match.end
		if i+1 == len(matches) || matches[i+1].start > done {
			dst = append(dst, t.Close...)
		}
	}
	return add(dst, text[done:part.end])
}
