package search

import (
	"bytes"
	"strings"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/extension"
	"github.com/shoal/shoal/engine/modules/search/query"
	"github.com/shoal/shoal/engine/modules/search/shape"
	"github.com/shoal/shoal/engine/modules/search/words"
)

func (f *finding) read(rest [][]byte) (err error) {
	const defaultCount = 10
	args := &words.Reader{Rest: rest[1:]}
	for f.count = min(defaultCount, f.maxResults); args.More(); {
		f.readOwnOption(args)
	}
	if f.explainScore && !f.withScores {
		args.Refuse("EXPLAINSCORE must be accompanied with WITHSCORES")
	}
	if args.Fail(f.marking.check(f.x.Index)); args.Err != nil {
		return args.Err
	}
	if f.tree, err = f.parse(rest[0]); err != nil {
		return err
	}
	for _, condition := range f.conditions {
		f.tree = both(f.tree, condition)
	}
	plan, err := f.compile(f.tree, f.count > 0 && (f.sortBy == nil || f.withScores))
	if err != nil {
		return err
	}
	f.table = table{request: &f.request, plan: plan}
	if err := f.layOut(); err != nil {
		return err
	}
	f.ranking = newRanking(&f.table, f.order, f.offset+f.count)
	return nil
}

func (f *finding) readOwnOption(args *words.Reader) {
	switch {
	case args.Take("limit"):
		f.offset, f.count = args.Limit(f.maxResults)
	case args.Take("nocontent"):
		f.noContent = true
	case args.Take("return"):
		f.readReturned(args)
	case args.Take("sortby"):
		if f.sortBy != nil {
			args.Refuse("Multiple SORTBY steps are not allowed")
		}
		if f.sortBy, f.order = bytes.TrimPrefix(args.Next("SORTBY"), []byte("@")), byKey; !args.Take("asc") && args.Take("desc") {
			f.order = byKeyDescending
		}
	case args.Take("withscores"):
		f.withScores = true
	case args.Take("withpayloads"):
		f.withPayloads = true
	case args.Take("withsortkeys"):
		f.withSortKeys = true
	case args.Take("explainscore"):
		f.explainScore = true
	case args.Take("filter"):
		f.readRange(args)
	case args.Take("geofilter"):
		f.readCircle(args)
	case f.marking.read(args):
	default:
		f.readOption(args)
	}
}

func (f *finding) readReturned(args *words.Reader) {
	list := words.Reader{Rest: args.List("RETURN")}
	for f.noContent = f.noContent || !list.More(); list.More(); {
		source := list.Next("RETURN")
		name := source
		if list.Take("as") {
			if !list.More() {
				list.Refuse("RETURN path AS name - must be accompanied with NAME")
			}
			name = list.Next("RETURN")
		}
		f.returned = append(f.returned, [2][]byte{name, source})
	}
	if len(f.returned) > maxReturned {
		list.Fail(engine.Errorf("SEARCH_LIMIT_OVER RETURN is limited to %d fields", maxReturned))
	}
	args.Fail(list.Err)
}

// addCondition starts that of FILTER or GEOFILTER.
func (f *finding) addCondition(args *words.Reader, option string, kind query.Kind, fieldKind query.FieldKind) *query.Node {
	condition, name := &query.Node{Kind: kind}, args.Next(option)
	if field := f.x.Field(name); field != nil && field.Kind == fieldKind {
		condition.Field = field.Number
	} else if condition.Kind = query.Nothing; f.dialect > 1 {
		args.Fail(engine.Errorf("SEARCH_QUERY_BAD Unknown Field '%s' for %s", engine.Quotable(name), option))
	}
	if f.conditions = append(f.conditions, condition); len(f.conditions) > query.MaxDepth {
		args.Fail(engine.Errorf("SEARCH_LIMIT_OVER A query is limited to %d filters", query.MaxDepth))
	}
	return condition
}

func (f *finding) readRange(args *words.Reader) {
	end := func() (x float64, open bool) {
		text, open := bytes.CutPrefix(args.Next("FILTER"), []byte("("))
		x, ok := extension.ParseFloat(text)
		if !ok {
			args.Refuse("Bad range: " + engine.Quotable(text))
		}
		return x, open
	}
	r := &f.addCondition(args, "FILTER", query.Numeric, query.NumericField).Range
	r.Min, r.MinOpen = end()
	r.Max, r.MaxOpen = end()
}

func (f *finding) readCircle(args *words.Reader) {
	condition := f.addCondition(args, "GEOFILTER", query.Geo, query.GeoField)
	c := &query.Circle{Lon: args.Float("<lon>"), Lat: args.Float("<lat>"), Radius: args.Float("<radius>"), Unit: strings.ToLower(string(args.Next("<unit>")))}
	if condition.Circle = c; c.Meters() <= 0 {
		args.Refuse("GEOFILTER needs a positive radius, in m, km, mi or ft")
	}
	args.Fail(shape.Point{Lon: c.Lon, Lat: c.Lat}.Check())
}
