package search

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/extension"
	"github.com/shoal/shoal/engine/modules/search/expr"
	"github.com/shoal/shoal/engine/modules/search/query"
	"github.com/shoal/shoal/engine/modules/search/shape"
	"github.com/shoal/shoal/engine/modules/search/words"
)

// finding is FT.SEARCH.
type finding struct {
	request
	tree    *query.Node
	table   table
	ranking ranking
	marking marking

	noContent, withScores, withPayloads, withSortKeys, explainScore bool

	offset, count int
	sortBy        []byte
	order         order
	conditions    []*query.Node
	// returned has the names and sources of RETURN. names has what the reply calls the table's first columns.
	returned [][2][]byte
	names    [][]byte
}

func newFinding(*engine.Call) (job, error) { return new(finding), nil }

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

const maxReturned = 4096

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

// layOut chooses the table's columns: those with names, all fields, the payload, and the score's reason.
func (f *finding) layOut() error {
	t := &f.table
	add := func(name []byte, c column) {
		if !slices.ContainsFunc(f.names, func(other []byte) bool { return bytes.Equal(other, name) }) {
			f.names, t.columns = append(f.names, name), append(t.columns, c)
		}
	}
	if f.sortBy != nil {
		if t.sortBy[0] = f.columnOf(t.plan, f.sortBy, false); t.sortBy[0].kind == placeColumn && t.sortBy[0].field == nil {
			return engine.Error("SEARCH_PROP_NOT_FOUND Property " + words.Quote(f.sortBy) + " not loaded nor in schema")
		}
	}
	if !f.noContent && f.returned == nil {
		for _, q := range t.plan.Yields {
			add([]byte(q.As), column{kind: distanceColumn, vector: q})
		}
		if f.sortBy != nil {
			add(f.sortBy, f.returnedColumn(f.sortBy))
		}
		t.columns = append(t.columns, column{kind: allColumn})
	} else if !f.noContent {
		for _, pair := range f.returned {
			if bytes.Equal(pair[0], f.sortBy) {
				add(pair[0], f.returnedColumn(pair[1])) // As in Redis, it comes first.
			}
		}
		for _, pair := range f.returned {
			add(pair[0], f.returnedColumn(pair[1]))
		}
	}
	if f.withPayloads {
		t.columns = append(t.columns, column{kind: payloadColumn})
	}
	if f.explainScore {
		t.columns = append(t.columns, column{kind: reasonColumn})
	}
	return nil
}

func (f *finding) returnedColumn(name []byte) column {
	c := f.columnOf(f.table.plan, name, true)
	if c.kind == sortableColumn {
		c.kind = placeColumn // The index's number may be spelt another way.
	}
	return c
}

func (f *finding) needsWords() bool { return f.marking.wanted() }

func (f *finding) run(alone bool) error {
	switch {
	case len(f.table.columns) == 0 || f.count == 0:
		return f.eachView(f.ranking.search)
	case alone:
		return f.ranking.collect(func() []*hit { return f.page(f.ranking.hits) })
	}
	return f.ranking.collect(nil)
}

func (f *finding) page(hits []*hit) []*hit {
	f.order.sort(hits)
	return hits[min(f.offset, len(hits)):min(f.offset+f.count, len(hits))]
}

func (f *finding) encode(out *wire)      { f.ranking.encode(out) }
func (f *finding) absorb(in *wire) error { return f.ranking.absorb(in) }

func (f *finding) reply() error {
	hits, err := f.ranking.finish()
	if err != nil {
		return err
	}
	w, page := f.Reply, f.page(hits)
	members := 1
	for _, sent := range [...]bool{f.withScores, f.withPayloads, f.withSortKeys, !f.noContent} {
		if sent {
			members++
		}
	}
	if w.RESP3 {
		w.Map(5)
		w.Status("attributes")
		w.Array(0)
		w.Status("format")
		w.Status(map[bool]string{false: "STRING", true: "EXPAND"}[f.expand])
		w.Status("results")
		w.Array(len(page))
	} else {
		w.Array(1 + members*len(page))
		w.Int(f.ranking.total)
	}
	for _, h := range page {
		if len(h.row) != len(f.table.columns) {
			return expr.ErrCorrupt
		} else if err := f.replyHit(h, members); err != nil {
			return err
		}
	}
	if w.RESP3 {
		w.Status("total_results")
		w.Int(f.ranking.total)
		w.Status("warning")
		w.Array(0)
	}
	return nil
}

func (f *finding) replyHit(h *hit, members int) error {
	w, row := f.Reply, h.row
	label := func(sent bool, name string) bool {
		if sent && w.RESP3 {
			w.Status(name)
		}
		return sent
	}
	last := func() (v *expr.Value) {
		v, row = &row[len(row)-1], row[:len(row)-1]
		return v
	}
	if w.RESP3 {
		w.Map(members + 1)
	}
	label(true, "id")
	w.BulkString(h.name)
	if label(f.withScores, "score") && f.explainScore {
		w.Array(2)
		w.Double(f.ranking.scoreOf(h))
		last().Write(w, false)
	} else if f.withScores {
		w.Double(f.ranking.scoreOf(h))
	}
	if label(f.withPayloads, "payload") {
		last().Write(w, false)
	}
	if label(f.withSortKeys, "sortkey") {
		replySortKey(w, &h.key)
	}
	if label(!f.noContent, "extra_attributes") {
		if err := f.replyContent(row); err != nil {
			return err
		}
	}
	if label(w.RESP3, "values") {
		w.Array(0)
	}
	return nil
}

func replySortKey(w *extension.Reply, key *expr.Value) {
	switch x, _ := key.Float(); key.Kind() {
	case expr.KindNumber:
		w.BulkString("#" + strconv.FormatFloat(x, 'g', 17, 64))
	case expr.KindString:
		w.BulkString("$" + string(key.Text()))
	default:
		w.Null()
	}
}

func (f *finding) replyContent(row []expr.Value) error {
	pairs := f.table.pairs[:0]
	for i, name := range f.names {
		if row[i].Kind() != expr.KindMissing {
			pairs = append(pairs, expr.String(name), row[i])
		}
	}
	if named := len(pairs); len(row) > len(f.names) {
		for pair := range slices.Chunk(row[len(f.names)].Items(), 2) {
			if !hasName(pairs[:named], pair[0].Text()) {
				pairs = append(pairs, pair...)
			}
		}
	}
	if f.table.pairs = pairs; f.marking.wanted() {
		if err := f.checkTime(); err != nil {
			return err
		}
		f.marking.mark(f, pairs)
	}
	content := expr.Map(pairs)
	content.Write(f.Reply, f.expand)
	return nil
}

func hasName(pairs []expr.Value, name []byte) bool {
	for i := 0; i < len(pairs); i += 2 {
		if bytes.Equal(pairs[i].Text(), name) {
			return true
		}
	}
	return false
}

// explained returns the text of FT.EXPLAIN, which takes the options of FT.SEARCH.
func explained(c *engine.Call) (string, error) {
	f := new(finding)
	err := f.begin(c, defaultsOf(c))
	if err == nil {
		err = f.read(c.Args[2:])
	}
	if err != nil {
		return "", err
	}
	return f.table.plan.Explain(f.tree), nil
}

func cmdExplain(c *engine.Call) error {
	text, err := explained(c)
	c.Reply.BulkString(text)
	return err
}

func cmdExplainCLI(c *engine.Call) error {
	text, err := explained(c)
	lines := strings.Split(text, "\n")
	c.Reply.Array(len(lines))
	for _, line := range lines {
		c.Reply.BulkString(line)
	}
	return err
}
