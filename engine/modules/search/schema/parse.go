package schema

import (
	"math"
	"slices"
	"strings"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/extension"
	"github.com/shoal/shoal/engine/modules/search/query"
	"github.com/shoal/shoal/engine/modules/search/shape"
	"github.com/shoal/shoal/engine/modules/search/text"
	"github.com/shoal/shoal/engine/modules/search/words"
)

// Parse reads FT.CREATE's arguments after the name, and then each FT.ALTER's after ADD. It keeps them.
func Parse(created [][]byte, added ...[][]byte) (*Index, error) {
	x := &Index{Score: 1, StopWords: text.DefaultStopWords, byName: map[string]*Field{}}
	r := &words.Reader{Rest: created}
	var language, score, payload []byte
	for r.Err == nil && !r.Take("schema") {
		switch {
		case !r.More():
			r.Refuse("No schema found")
		case r.Take("language_field"):
			language = r.Next("LANGUAGE_FIELD")
		case r.Take("score_field"):
			score = r.Next("SCORE_FIELD")
		case r.Take("payload_field"):
			payload = r.Next("PAYLOAD_FIELD")
		default:
			x.readOption(r)
		}
	}
	if x.MaxTextFields && x.NoFields {
		r.Fail(engine.Error("SEARCH_QUERY_BAD MAXTEXTFIELDS cannot be used with NOFIELDS"))
	}
	x.LanguageField, x.ScoreField, x.PayloadField = x.optional(language), x.optional(score), x.optional(payload)
	x.readFields(r)
	for _, more := range added {
		if r.Err == nil {
			r.Rest = more
			x.readFields(r)
		}
	}
	return x, r.Err
}

func (x *Index) optional(identifier []byte) *Source {
	if identifier == nil {
		return nil
	}
	source, _ := x.source(identifier)
	return &source
}

func (x *Index) readOption(r *words.Reader) {
	refuse := func(unless bool, cause string) {
		if !unless {
			r.Fail(engine.Error("SEARCH_ADD_ARGS " + cause))
		}
	}
	var ok bool
	switch {
	case r.Take("on"):
		kind := r.Next("ON")
		x.JSON = engine.Is(kind, "json")
		refuse(x.JSON || engine.Is(kind, "hash"), "Invalid rule type: "+engine.Quotable(kind))
	case r.Take("prefix"):
		if x.Prefixes = r.List("PREFIX"); len(x.Prefixes) > MaxPrefixes {
			r.Fail(engine.Errorf("SEARCH_LIMIT_OVER Number of prefixes (%d) exceeds maximum allowed (%d)", len(x.Prefixes), MaxPrefixes))
		}
	case r.Take("filter"):
		x.Filter = string(r.Next("FILTER"))
	case r.Take("language"):
		x.Language, ok = text.ParseLanguage(string(r.Next("LANGUAGE")))
		refuse(ok, "Invalid language")
	case r.Take("score"):
		x.Score, ok = extension.ParseFloat(r.Next("SCORE"))
		refuse(ok && x.Score >= 0 && x.Score <= 1, "Invalid score")
	case r.Take("temporary"):
		x.IdleSeconds = r.Int("TEMPORARY", 1, math.MaxInt32)
	case r.Take("stopwords"):
		var list []string
		for _, word := range r.List("STOPWORDS") {
			list = append(list, string(word))
		}
		x.StopWords = text.NewStopWords(list)
	case r.Take("indexall"):
		x.IndexAll = r.Take("enable")
		refuse(x.IndexAll || r.Take("disable"), "Invalid argument for `INDEXALL`, use ENABLE/DISABLE")
	case r.Take("nooffsets"):
		x.NoOffsets, x.NoHighlight = true, true
	case r.Take("nohl"):
		x.NoHighlight = true
	case r.Take("nofields"):
		x.NoFields = true
	case r.Take("nofreqs"):
		x.NoFrequencies = true
	case r.Take("maxtextfields"):
		x.MaxTextFields = true
	case r.Take("skipinitialscan"):
		x.SkipInitialScan = true
	default:
		r.Fail(engine.Error("SEARCH_ARG_UNRECOGNIZED Unknown argument " + words.Quote(r.Rest[0])))
	}
}

func (x *Index) readFields(r *words.Reader) {
	if !r.More() {
		r.Refuse("Fields arguments are missing")
	}
	for r.More() {
		if f := x.readField(r); r.Err == nil {
			r.Fail(x.add(f))
		}
	}
}

func (x *Index) readField(r *words.Reader) *Field {
	identifier := r.Next("SCHEMA")
	f := &Field{Name: string(identifier), Weight: 1}
	if r.Take("as") {
		f.Name = string(r.Next("AS"))
	}
	var err error
	if f.Source, err = x.source(identifier); err != nil {
		r.Fail(engine.Errorf("SEARCH_PATH_BAD Invalid JSONPath '%s' in attribute '%s'", engine.Quotable(identifier), engine.Quotable([]byte(f.Name))))
	}
	if !r.More() {
		r.Refuse("Field " + words.Quote(f.Name) + " does not have a type")
	}
	kind := slices.IndexFunc(kindNames, func(name string) bool { return r.Take(strings.ToLower(name)) })
	if kind < 0 {
		r.Refuse("Invalid field type for field " + words.Quote(f.Name))
	}
	switch f.Kind = query.FieldKind(kind); f.Kind {
	case query.TagField:
		if !x.JSON {
			f.Separator = ','
		}
	case query.ShapeField:
		if r.Take("flat") {
			f.System = shape.Flat
		} else {
			r.Take("spherical")
		}
	case query.VectorField:
		f.Vector = readVector(r)
	}
	for f.readOption(r) {
	}
	f.Unnormalized = f.Sortable && (f.Unnormalized || x.JSON || f.CaseSensitive || f.Kind == query.NumericField)
	if f.NoIndex && f.IndexMissing {
		r.Refuse("'Field cannot be defined with both `NOINDEX` and `INDEXMISSING` " + words.Quote(f.Name) + " '")
	}
	return f
}

func (f *Field) readOption(r *words.Reader) bool {
	isText, isTag := f.Kind == query.TextField, f.Kind == query.TagField
	switch {
	case r.Take("indexmissing"):
		f.IndexMissing = true
	case f.Kind == query.VectorField:
		return false
	case r.Take("noindex"):
		f.NoIndex = true
	case f.Kind != query.ShapeField && r.Take("sortable"):
		f.Sortable, f.Unnormalized = true, r.Take("unf")
	case (isText || isTag) && r.Take("withsuffixtrie"):
		f.SuffixTrie = true
	case (isText || isTag) && r.Take("indexempty"):
		f.IndexEmpty = true
	case isText && r.Take("nostem"):
		f.NoStem = true
	case isText && r.Take("weight"):
		if f.Weight = r.Float("weight"); f.Weight < 0 || math.IsInf(f.Weight, 0) {
			r.Bad("weight", words.OutOfRange)
		}
	case isText && r.Take("phonetic"):
		if f.Phonetic = true; !slices.Contains([]string{"dm:en", "dm:fr", "dm:pt", "dm:es"}, strings.ToLower(string(r.Next("PHONETIC")))) {
			r.Fail(engine.Error("SEARCH_QUERY_BAD Matcher Format: PHONETIC takes dm:en, dm:fr, dm:pt or dm:es"))
		}
	case isTag && r.Take("casesensitive"):
		f.CaseSensitive = true
	case isTag && r.Take("separator"):
		if separator := r.Next("SEPARATOR"); len(separator) == 1 {
			f.Separator = separator[0]
		} else {
			r.Refuse("Tag separator must be a single character. Got " + words.Quote(separator))
		}
	default:
		return false
	}
	return true
}

func (x *Index) add(f *Field) error {
	switch {
	case x.byName[f.Name] != nil:
		return engine.Error("SEARCH_QUERY_BAD Duplicate field in schema - " + engine.Quotable([]byte(f.Name)))
	case len(x.Fields) == MaxFields:
		return engine.Errorf("SEARCH_LIMIT_OVER Schema is limited to %d fields", MaxFields)
	case f.Kind == query.TextField && len(x.TextFields) == query.MaxTextFields:
		return engine.Errorf("SEARCH_LIMIT_OVER Schema is limited to %d TEXT fields", query.MaxTextFields)
	case f.Kind == query.TextField:
		f.Bit, x.TextFields = len(x.TextFields), append(x.TextFields, f)
		if f.IndexEmpty {
			x.indexEmpty = x.indexEmpty.With(f.Bit)
		}
		if !f.NoStem {
			x.stemmed = x.stemmed.With(f.Bit)
		}
		if f.Phonetic {
			x.phonetic = x.phonetic.With(f.Bit)
		}
	}
	f.Number, x.Fields, x.byName[f.Name] = len(x.Fields), append(x.Fields, f), f
	return nil
}
