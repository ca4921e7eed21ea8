package text

import (
	"bytes"
	"cmp"
	"slices"
	"unicode/utf8"
)

// A Summary holds the options of SUMMARIZE. The numbers are not negative.
type Summary struct {
	Fragments int
	Words     int    // Of context in a fragment.
	Separator string // Follows each fragment.
}

// DefaultSummary is a SUMMARIZE without options.
var DefaultSummary = Summary{Fragments: 3, Words: 20, Separator: "... "}

const (
	fragmentGap  = 8 // Matches more positions apart than this are in different fragments.
	bytesPerWord = 6 // Context is measured in words of this size.
	spaces       = " \t\n\v\f\r"
)

// A fragment is a group of matches that lie close together.
type fragment struct {
	span
	matches []span
	filler  int     // How many words between the matches are none themselves.
	score   float64 // Each distinct word counts once.
}

// Summarize appends the best fragments of the text in their order, with matches
// in tags. A text without a match gives its beginning, or all of itself if there are tags.
func (m *Marker) Summarize(dst, text []byte, options Summary, tags Tags) []byte {
	options.Words, options.Fragments = min(options.Words, 2*len(text)+2), min(options.Fragments, len(text))
	fragments := m.fragments(text)
	if len(fragments) == 0 {
		if tags != (Tags{}) {
			return append(dst, text...)
		}
		return appendSqueezed(dst, beginning(text, bytesPerWord*(options.Words*options.Fragments+1)))
	}
	if len(fragments) > options.Fragments {
		slices.SortStableFunc(fragments, func(a, b fragment) int { return cmp.Compare(b.score, a.score) })
		fragments = fragments[:options.Fragments]
		slices.SortFunc(fragments, func(a, b fragment) int { return a.start - b.start })
	}
	for i, f := range fragments {
		room := span{0, len(text)}
		if i > 0 {
			room.start = fragments[i-1].end
		}
		if i+1 < len(fragments) {
			room.end = fragments[i+1].start
		}
		part := f.span
		if spare := options.Words - f.filler; spare > 0 {
			reach := spare / 2 * bytesPerWord
			part.start -= len(m.lead(text[max(room.start, f.start-reach):f.start]))
			part.end += len(m.trail(text[f.end:min(room.end, f.end+reach+1)]))
		}
		dst = append(tags.appendMarked(dst, text, part, f.matches, appendSqueezed), options.Separator...)
	}
	return dst
}

func (m *Marker) fragments(text []byte) []fragment {
	var fragments []fragment
	lastIn := map[string]int{} // For each word, the last fragment that it scored for, from 1.
	previous := -fragmentGap
	t := &m.tokenizer
	for t.Reset(text, m.Language, m.StopWords); t.Next(); {
		weight, ok := m.Match(t.Word)
		if !ok {
			continue
		}
		if t.Position-previous > fragmentGap {
			fragments, previous = append(fragments, fragment{span: span{start: t.Start}}), t.Position-1
		}
		f := &fragments[len(fragments)-1]
		f.end, f.matches = t.End, append(f.matches, span{t.Start, t.End})
		f.filler += t.Position - previous - 1
		previous = t.Position
		if lastIn[string(t.Word)] != len(fragments) {
			lastIn[string(t.Word)] = len(fragments)
			f.score += weight
		}
	}
	return fragments
}

func isSeparator(r rune) bool { return r < utf8.RuneSelf && classes[r] == separator }

func isBroken(r rune) bool { return r == utf8.RuneError }

// lead drops the first word of the context before a fragment, since it may have been cut.
func (m *Marker) lead(context []byte) []byte {
	if m.Language == Chinese {
		return bytes.TrimLeftFunc(context, isBroken)
	}
	cut := bytes.IndexFunc(context, isSeparator)
	if cut < 0 {
		return nil
	}
	return bytes.TrimLeftFunc(context[cut:], isSeparator)
}

// trail drops the last word of the context after a fragment, but keeps the separator that ends the match.
func (m *Marker) trail(context []byte) []byte {
	if m.Language == Chinese {
		return bytes.TrimRightFunc(context, isBroken)
	}
	whole := bytes.TrimRightFunc(context[:bytes.LastIndexFunc(context, isSeparator)+1], isSeparator)
	return context[:max(len(whole), min(1, len(context)))]
}

// beginning returns the whole words among the first size bytes.
func beginning(text []byte, size int) []byte {
	if size < len(text) {
		text = bytes.TrimRightFunc(text[:size], isBroken)
		if cut := bytes.LastIndexFunc(text, isSeparator); cut >= 0 {
			text = text[:cut+1]
		}
	}
	return bytes.TrimRight(text, spaces)
}

// appendSqueezed appends text with one space for each run of white space.
func appendSqueezed(dst, text []byte) []byte {
	for {
		i := bytes.IndexAny(text, spaces)
		if i < 0 {
			return append(dst, text...)
		}
		dst = append(append(dst, text[:i]...), ' ')
		text = bytes.TrimLeft(text[i:], spaces)
	}
}
