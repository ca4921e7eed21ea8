// Package schema is what FT.CREATE says: which keys an index has, and how it reads their fields.
// An Index never changes once it is in use.
package schema

import (
	"bytes"
	"slices"
	"strings"

	"github.com/shoal/shoal/engine/modules/json/path"
	"github.com/shoal/shoal/engine/modules/search/query"
	"github.com/shoal/shoal/engine/modules/search/shape"
	"github.com/shoal/shoal/engine/modules/search/text"
)

// The limits of a schema.
const (
	MaxFields   = 1024
	MaxPrefixes = 1_000_000
)

// Index is a definition.
type Index struct {
	JSON     bool
	Prefixes [][]byte
	Filter   string

	Language text.Language
	Score    float64
	// These name where a document may have its own language, score and payload.
	LanguageField, ScoreField, PayloadField *Source

	StopWords *text.StopWords
	// IdleSeconds is how long a TEMPORARY index outlives its last use.
	IdleSeconds int

	NoOffsets, NoHighlight, NoFields, NoFrequencies, MaxTextFields, SkipInitialScan, IndexAll bool

	Fields []*Field
	// TextFields has those that are TEXT, by their Bit.
	TextFields []*Field
	// Synonyms has each word's groups. Marked has the names of those that are indexed beside it.
	Synonyms map[string][]*Group
	Marked   map[string][]string

	byName               map[string]*Field
	indexEmpty, phonetic query.Mask
	stemmed              query.Mask
}

// Group is some synonyms. A query looks each of Words up, so they need no indexing. Those that
// were added with SKIPINITIALSCAN count only in later documents, which have the group's mark.
type Group struct {
	Name     string
	Words    []string
	HasMarks bool
}

// AddSynonyms adds a group, whose two lists have no word in common. A word's groups
// stay in the order of their names, in lists that are never changed, so versions can share them.
func (x *Index) AddSynonyms(name string, words, marked [][]byte) {
	if x.Synonyms == nil {
		x.Synonyms, x.Marked = map[string][]*Group{}, map[string][]string{}
	}
	g := &Group{Name: name, HasMarks: len(marked) > 0}
	for i, word := range slices.Concat(words, marked) {
		groups, marks := x.Synonyms[string(word)], x.Marked[string(word)]
		at, _ := slices.BinarySearchFunc(groups, name, func(g *Group, name string) int { return strings.Compare(g.Name, name) })
		if x.Synonyms[string(word)] = slices.Insert(slices.Clip(groups), at, g); i < len(words) {
			g.Words = append(g.Words, string(word))
		} else {
			at, _ = slices.BinarySearch(marks, name)
			x.Marked[string(word)] = slices.Insert(slices.Clip(marks), at, name)
		}
	}
}

// Source is a place in a document: a hash's field, or a path in JSON.
type Source struct {
	Identifier []byte
	// Path is nil in a hash, and for an identifier that is no path.
	Path *path.Path
}

// Field is an attribute of the schema.
type Field struct {
	query.Field
	Source
	Name string

	Sortable, Unnormalized, NoIndex, SuffixTrie bool

	NoStem bool
	Weight float64

	Separator     byte
	CaseSensitive bool

	System shape.System
	Vector *Vector
}

// Field finds an attribute by its name, or returns nil.
func (x *Index) Field(name []byte) *Field { return x.byName[string(name)] }

// QueryField implements query.Schema.
func (x *Index) QueryField(name []byte) (query.Field, bool) {
	if f := x.Field(name); f != nil {
		return f.Field, true
	}
	return query.Field{}, false
}

// TextMasks implements query.Schema.
func (x *Index) TextMasks() (indexEmpty, phonetic query.Mask) { return x.indexEmpty, x.phonetic }

// HasOwnStopWords reports whether the definition names its stop words.
func (x *Index) HasOwnStopWords() bool { return x.StopWords != text.DefaultStopWords }

// Stemmed returns the text fields without NOSTEM.
func (x *Index) Stemmed() query.Mask {
	if slices.ContainsFunc(x.TextFields, func(f *Field) bool { return f.NoStem }) {
		return x.stemmed
	}
	return query.AllFields
}

// ShortestPrefixes returns prefixes of which a key's name has at most one, and has one if the index covers it.
func (x *Index) ShortestPrefixes() (shortest []string) {
	if len(x.Prefixes) == 0 {
		return []string{""}
	}
	for _, prefix := range slices.SortedFunc(slices.Values(x.Prefixes), bytes.Compare) {
		if len(shortest) == 0 || !strings.HasPrefix(string(prefix), shortest[len(shortest)-1]) {
			shortest = append(shortest, string(prefix))
		}
	}
	return shortest
}

// Resolve finds what a query means by a name: an attribute, or else a field or a path.
func (x *Index) Resolve(name []byte) (Source, *Field) {
	if f := x.Field(name); f != nil {
		return f.Source, f
	}
	if !bytes.HasPrefix(name, []byte("$")) {
		return Source{Identifier: name}, nil
	}
	source, _ := x.source(name)
	return source, nil
}

func (x *Index) source(identifier []byte) (Source, error) {
	source := Source{Identifier: identifier}
	if !x.JSON {
		return source, nil
	}
	if len(identifier) > 1 && identifier[0] == '$' && path.IsLegacy(identifier) { // Here $name is $.name.
		identifier = slices.Concat([]byte("$."), identifier[1:])
	}
	parsed := new(path.Path)
	err := parsed.Parse(identifier)
	if err == nil {
		source.Path = parsed
	}
	return source, err
}

var kindNames = []string{"TEXT", "TAG", "NUMERIC", "GEO", "GEOSHAPE", "VECTOR"}

// KindName returns the field's type as FT.CREATE spells it.
func (f *Field) KindName() string { return kindNames[f.Kind] }
