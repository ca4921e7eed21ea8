package text

import (
	"bytes"
	"unicode/utf8"
)

// MaxDistance is the most edits that a Fuzzy allows.
const MaxDistance = 4

// A Fuzzy finds the words within some Levenshtein distance of one word, counted
// in characters. It reads a candidate a character at a time and allocates
// nothing, so a walk over a sorted dictionary can leave out a hopeless prefix.
type Fuzzy struct {
	word  []rune
	limit int
}

// A FuzzyState is what a Fuzzy knows after some characters of a candidate.
type FuzzyState struct {
	read int
	// band[i] is the distance to the first read+i-limit characters of the word.
	// Other lengths are more than limit away, and any such distance is kept as limit+1.
	band [2*MaxDistance + 2]uint8
}

// NewFuzzy returns the matcher for a word and a limit of at most MaxDistance.
func NewFuzzy(word []byte, limit int) *Fuzzy {
	return &Fuzzy{word: bytes.Runes(word), limit: limit}
}

// Start returns the state before any character.
func (f *Fuzzy) Start() FuzzyState {
	var s FuzzyState
	for i := range s.band {
		s.band[i] = uint8(f.limit + 1)
		if length := i - f.limit; length >= 0 && length <= min(f.limit, len(f.word)) {
			s.band[i] = uint8(length)
		}
	}
	return s
}

// Step reads one more character, and reports whether any continuation can still match.
func (f *Fuzzy) Step(s *FuzzyState, r rune) bool {
	s.read++
	far := uint8(f.limit + 1)
	left, best := far, far
	for i := range 2*f.limit + 1 {
		cost := far
		if length := s.read + i - f.limit; length >= 0 && length <= len(f.word) {
			cost = min(far, s.band[i]+1, s.band[i+1]+1, left+1)
			if length > 0 && f.word[length-1] == r {
				cost = min(cost, s.band[i])
			}
		}
		s.band[i], left, best = cost, cost, min(best, cost)
	}
	return best < far
}

// Distance returns how far the characters read so far are from the word, and whether that is within the limit.
func (f *Fuzzy) Distance(s *FuzzyState) (int, bool) {
	i := len(f.word) - s.read + f.limit
	if i < 0 || i > 2*f.limit {
		return 0, false
	}
	return int(s.band[i]), int(s.band[i]) <= f.limit
}

// Match reports whether the candidate is within the limit, and at what distance.
// When hopeless is above 0, no word that starts with candidate[:hopeless] matches.
func (f *Fuzzy) Match(candidate []byte) (distance int, ok bool, hopeless int) {
	s := f.Start()
	for i := 0; i < len(candidate); {
		r, size := utf8.DecodeRune(candidate[i:])
		if i += size; !f.Step(&s, r) {
			return 0, false, i
		}
	}
	distance, ok = f.Distance(&s)
	return distance, ok, 0
}
