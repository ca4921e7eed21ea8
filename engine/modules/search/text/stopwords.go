package text

import (
	"maps"
	"slices"
	"strings"
)

// StopWords is a list of words that are not indexed. It never changes, and nil is the empty list.
type StopWords struct {
	words map[string]struct{}
	// lengths has, for each first byte, a bit for each length of word, which spares most lookups.
	lengths [256]uint16
}

// DefaultStopWords is the list of an index that names none.
var DefaultStopWords = NewStopWords(strings.Fields(`a an and are as at be but by for if in into is it
	no not of on or such that the their then there these they this to was will with`))

// NewStopWords makes a list of the words, folded.
func NewStopWords(words []string) *StopWords {
	s := &StopWords{words: make(map[string]struct{}, len(words))}
	for _, word := range words {
		if folded := Fold([]byte(word)); len(folded) > 0 {
			s.words[string(folded)] = struct{}{}
			s.lengths[folded[0]] |= lengthBit(folded)
		}
	}
	return s
}

func lengthBit(word []byte) uint16 { return 1 << (len(word) & 15) }

// Contains reports whether a folded word is on the list.
func (s *StopWords) Contains(word []byte) bool {
	if s == nil || len(word) == 0 || s.lengths[word[0]]&lengthBit(word) == 0 {
		return false
	}
	_, found := s.words[string(word)]
	return found
}

// Words returns the list in order.
func (s *StopWords) Words() []string {
	if s == nil {
		return nil
	}
	return slices.Sorted(maps.Keys(s.words))
}
