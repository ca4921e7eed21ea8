package search

import (
	"bytes"
	"slices"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/modules/search/expr"
	"github.com/shoal/shoal/engine/modules/search/query"
	"github.com/shoal/shoal/engine/modules/search/schema"
	"github.com/shoal/shoal/engine/modules/search/text"
	"github.com/shoal/shoal/engine/modules/search/words"
)

// marking is HIGHLIGHT and SUMMARIZE. The node that replies does them, holding no lane.
type marking struct {
	highlights []marks[text.Tags]
	summaries  []marks[text.Summary]
	wants      func(folded []byte, field *schema.Field) (weight float64, ok bool)
}

// marks is one such clause. Without fields it is for all.
type marks[T any] struct {
	fields  [][]byte
	options T
}

func marksFor[T any](list []marks[T], name []byte) (options T, ok bool) {
	for _, m := range list {
		if len(m.fields) == 0 || slices.ContainsFunc(m.fields, func(field []byte) bool { return bytes.Equal(field, name) }) {
			options, ok = m.options, true
		}
	}
	return options, ok
}

func (m *marking) wanted() bool { return m.highlights != nil || m.summaries != nil }

// read takes a clause, if one is next.
func (m *marking) read(args *words.Reader) bool {
	const maxTagBytes, maxCount = 1024, 1 << 16
	short := func(option string) string {
		word := args.Next(option)
		if len(word) > maxTagBytes {
			args.Fail(engine.Errorf("SEARCH_LIMIT_OVER %s is limited to %d bytes", option, maxTagBytes))
		}
		return string(word)
	}
	fields := func() [][]byte {
		if args.Take("fields") {
			return args.List("FIELDS")
		}
		return nil
	}
	switch {
	case args.Take("highlight"):
		clause := marks[text.Tags]{fields(), text.DefaultTags}
		if args.Take("tags") {
			clause.options = text.Tags{Open: short("TAGS"), Close: short("TAGS")}
		}
		m.highlights = append(m.highlights, clause)
	case args.Take("summarize"):
		clause := marks[text.Summary]{fields(), text.DefaultSummary}
		for o, more := &clause.options, true; more; {
			switch {
			case args.Take("frags"):
				o.Fragments = args.Int("FRAGS", 0, maxCount)
			case args.Take("len"):
				o.Words = args.Int("LEN", 0, maxCount)
			case args.Take("separator"):
				o.Separator = short("SEPARATOR")
			default:
				more = false
			}
		}
		m.summaries = append(m.summaries, clause)
	default:
		return false
	}
	return true
}

func (m *marking) check(x *schema.Index) error {
	switch {
	case !m.wanted():
		return nil
	case x.JSON:
		return engine.Error("SEARCH_QUERY_BAD HIGHLIGHT/SUMMARIZE is not supported with JSON indexes")
	case x.NoHighlight:
		return engine.Error("SEARCH_QUERY_BAD Cannot use HIGHLIGHT/SUMMARIZE because NOOFFSETS or NOHL was specified at index level")
	}
	return nil
}

// mark rewrites the text fields among a hit's names and values.
func (m *marking) mark(f *finding, pairs []expr.Value) {
	if m.wants == nil {
		m.wants = f.table.plan.Wanted()
	}
	for i := 0; i+1 < len(pairs); i += 2 {
		name, value := pairs[i].Text(), pairs[i+1].Text()
		tags, highlighted := marksFor(m.highlights, name)
		summary, summarized := marksFor(m.summaries, name)
		field := f.textField(name)
		if field == nil || !highlighted && !summarized {
			continue
		}
		marker := text.Marker{Language: f.options.Language, StopWords: f.x.StopWords, Match: func(word []byte) (float64, bool) { return m.wants(word, field) }}
		if summarized {
			pairs[i+1] = expr.String(marker.Summarize(nil, value, summary, tags))
		} else {
			pairs[i+1] = expr.String(marker.Highlight(nil, value, tags))
		}
	}
}

// textField finds the attribute that a name in the reply stands for, if that is TEXT.
func (f *finding) textField(name []byte) *schema.Field {
	if i := slices.IndexFunc(f.returned, func(pair [2][]byte) bool { return bytes.Equal(pair[0], name) }); i >= 0 {
		name = f.returned[i][1]
	}
	if field := f.x.Field(name); field != nil && field.Kind == query.TextField {
		return field
	}
	if i := slices.IndexFunc(f.x.TextFields, func(field *schema.Field) bool { return bytes.Equal(field.Identifier, name) }); i >= 0 {
		return f.x.TextFields[i]
	}
	return nil
}
