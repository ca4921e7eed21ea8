package text

import (
	"strings"
	"unicode/utf8"

	"github.com/blevesearch/snowballstem"
	"github.com/blevesearch/snowballstem/arabic"
	"github.com/blevesearch/snowballstem/danish"
	"github.com/blevesearch/snowballstem/dutch"
	"github.com/blevesearch/snowballstem/english"
	"github.com/blevesearch/snowballstem/finnish"
	"github.com/blevesearch/snowballstem/french"
	"github.com/blevesearch/snowballstem/german"
	"github.com/blevesearch/snowballstem/hungarian"
	"github.com/blevesearch/snowballstem/irish"
	"github.com/blevesearch/snowballstem/italian"
	"github.com/blevesearch/snowballstem/norwegian"
	"github.com/blevesearch/snowballstem/portuguese"
	"github.com/blevesearch/snowballstem/romanian"
	"github.com/blevesearch/snowballstem/russian"
	"github.com/blevesearch/snowballstem/spanish"
	"github.com/blevesearch/snowballstem/swedish"
	"github.com/blevesearch/snowballstem/tamil"
	"github.com/blevesearch/snowballstem/turkish"
)

// A Language selects a stemmer and a way to find words. Store its name, not its number.
type Language uint8

// The languages that code refers to; ParseLanguage knows the rest.
const (
	English Language = iota
	Chinese
)

var languages = [...]struct {
	name string
	stem func(*snowballstem.Env) bool
}{
	English: {"english", english.Stem},
	Chinese: {"chinese", english.Stem}, // For the Latin words among the ideographs.
	{"arabic", arabic.Stem},
	{"danish", danish.Stem},
	{"dutch", dutch.Stem},
	{"finnish", finnish.Stem},
	{"french", french.Stem},
	{"german", german.Stem},
	{"hungarian", hungarian.Stem},
	{"irish", irish.Stem},
	{"italian", italian.Stem},
	{"norwegian", norwegian.Stem},
	{"portuguese", portuguese.Stem},
	{"romanian", romanian.Stem},
	{"russian", russian.Stem},
	{"spanish", spanish.Stem},
	{"swedish", swedish.Stem},
	{"tamil", tamil.Stem},
	{"turkish", turkish.Stem},
	{"armenian", nil},
	{"basque", nil},
	{"catalan", nil},
	{"greek", nil},
	{"hindi", nil},
	{"indonesian", nil},
	{"lithuanian", nil},
	{"nepali", nil},
	{"serbian", nil},
	{"tagalog", nil},
	{"yiddish", nil},
}

// ParseLanguage finds a language by its name, in any case.
func ParseLanguage(name string) (Language, bool) {
	for i := range languages {
		if strings.EqualFold(languages[i].name, name) {
			return Language(i), true
		}
	}
	return English, false
}

func (l Language) String() string { return languages[l].name }

// HasStemmer reports whether Stem does anything in this language.
func (l Language) HasStemmer() bool { return languages[l].stem != nil }

const (
	// MinStemLength is the length in bytes of the shortest word that is stemmed.
	MinStemLength = 4
	// maxStemLength exceeds any real word. Some stemmers copy the word once for each letter.
	maxStemLength = 256
)

// Stem returns the stem of a folded word, which may be the word. It takes about
// a microsecond, so an index does well to stem each distinct word only once.
func (l Language) Stem(word string) string {
	if !l.HasStemmer() || len(word) > maxStemLength || !utf8.ValidString(word) {
		return word
	}
	env := snowballstem.NewEnv(word)
	languages[l].stem(env)
	return env.Current()
}
