package searchtest

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
)

// match is a document that a query should find, and what it ranks by.
type match struct {
	*document
	lacks bool
	rank  float64
	text  string
}

func near(a, b float64) bool { return math.Abs(a-b) <= 1e-5*(1+math.Abs(a)) }

func (m match) ties(other match) bool {
	return m.lacks == other.lacks && m.text == other.text && near(m.rank, other.rank)
}

// Check compares some random queries with a scan.
func (w *World) Check(queries int) {
	c := w.scan()
	for range queries {
		a := &asker{corpus: c, verbatim: w.chance(6), dialect: 1}
		q := clause{"*", func(d *document) (bool, float64) { return true, c.bm25(d, 1, 1) }}
		if !w.chance(12) {
			q = a.tree(w.random.IntN(4))
		}
		var matches []match
		for _, d := range c.all {
			if ok, score := q.match(d); ok {
				matches = append(matches, match{document: d, rank: score})
			}
		}
		pick(w, a.checkScores, a.checkScores, a.checkSorting, a.checkNearest, a.checkGroups)(q.text, matches)
	}
	c.checkTags()
}

func (a *asker) command(name, query string, options ...string) []string {
	args := append([]string{name, a.name, query}, options...)
	if a.verbatim {
		args = slices.Insert(args, 3, "VERBATIM")
	}
	if a.params != nil {
		args = append(append(args, "PARAMS", strconv.Itoa(len(a.params))), a.params...)
	}
	return append(args, "TIMEOUT", "0", "DIALECT", strconv.Itoa(pick(a.World, a.dialect, 2, 3)))
}

func (w *World) failf(args []string, format string, values ...any) {
	var schema []string
	for _, f := range w.fields[:w.known] {
		schema = append(schema, f.definition(w.isJSON)...)
	}
	w.t.Fatalf("seed %d: %s\n%q\nschema: %s", w.seed, fmt.Sprintf(format, values...), args, schema)
}

// checkPage sorts the matches, of which total count. Any order of ties will do.
func (a *asker) checkPage(query string, matches []match, total, sign int, scored bool, options ...string) {
	slices.SortFunc(matches, func(x, y match) int {
		if x.lacks != y.lacks {
			return map[bool]int{true: 1, false: -1}[x.lacks]
		}
		return sign * cmp.Or(cmp.Compare(x.rank, y.rank), cmp.Compare(x.text, y.text))
	})
	offset, count := pick(a.World, 0, 0, 3, 50), pick(a.World, 1, 10, 10_000)
	if a.chance(10) {
		offset, count = 0, 0
	}
	width, content := 2, a.chance(2)
	if options = append(options, "WITHSCORES", "LIMIT", strconv.Itoa(offset), strconv.Itoa(count)); content {
		width++
	} else {
		options = append(options, "NOCONTENT")
	}
	args := a.command("FT.SEARCH", query, options...)
	items, page := a.do(args...).Items, matches[min(offset, total):min(offset+count, total)]
	unseen := map[string]match{}
	for _, m := range matches {
		unseen[m.key] = m
	}
	if items[0].Text != strconv.Itoa(total) || len(items) != 1+width*len(page) {
		a.failf(args, "%s in all and %d here, want %d and %d", items[0].Text, len(items)/width, total, len(page))
	}
	for i, want := range page {
		hit := items[1+width*i:]
		got, ok := unseen[hit[0].Text]
		delete(unseen, hit[0].Text)
		if score, _ := strconv.ParseFloat(hit[1].Text, 64); !ok || !got.ties(want) || scored && !near(score, want.rank) {
			a.failf(args, "hit %d is %v, want %s with %v %q; the scan gives it %v %v %q", i, hit[:width], want.key, want.rank, want.text, ok, got.rank, got.text)
		} else if content && !a.isJSON {
			a.checkContent(args, got.document, hit[2].Texts())
		}
	}
}

func (a *asker) checkContent(args []string, d *document, pairs []string) {
	got, want := map[string]string{}, map[string]string{"other": "1"}
	for pair := range slices.Chunk(pairs, 2) {
		got[pair[0]] = pair[1]
	}
	for f, values := range d.values {
		want[f.name] = f.inHash(values)
	}
	if delete(got, "distance"); !maps.Equal(got, want) {
		a.failf(args, "%s has %q, want %q", d.key, got, want)
	}
}

func (a *asker) checkScores(query string, matches []match) {
	a.checkPage(query, matches, len(matches), -1, true)
}

func (a *asker) checkSorting(query string, matches []match) {
	f := a.fieldOf(numeric, text)
	for i, m := range matches {
		matches[i] = match{document: m.document, lacks: m.values[f] == nil}
		switch values := m.values[f]; {
		case values == nil:
		case f.kind == numeric:
			matches[i].rank = values[0].numbers[0]
		case f.sortable && !a.isJSON:
			matches[i].text = strings.ToLower(values[0].text)
		default:
			matches[i].text = values[0].text
		}
	}
	sign := pick(a.World, 1, -1)
	a.checkPage(query, matches, len(matches), sign, false, "SORTBY", f.name, map[int]string{1: "ASC", -1: "DESC"}[sign])
}

func (a *asker) checkNearest(query string, matches []match) {
	f := a.fieldOf(vector)
	if f == nil {
		return
	}
	probe, k := a.valueFor(f), pick(a.World, 0, 1, 5, 70, 5000)
	matches = slices.DeleteFunc(matches, func(m match) bool { return m.values[f] == nil })
	for i, m := range matches {
		matches[i].rank = f.distance(m.document, probe)
	}
	query = fmt.Sprintf("%s=>[KNN %d @%s %s AS distance]", query, k, f.name, a.param(f.spelt(probe)))
	a.checkPage(query, matches, min(k, len(matches)), 1, false, "SORTBY", "distance")
}

// checkGroups groups by one number, and reduces another.
func (a *asker) checkGroups(query string, matches []match) {
	by, of := a.fieldOf(numeric), a.fieldOf(numeric)
	if by == nil {
		return
	}
	type group struct{ count, sum, least float64 }
	want, got := map[float64]group{}, map[float64]group{}
	for _, m := range matches {
		if m.values[by] == nil || m.values[of] == nil {
			continue
		}
		name, x := math.Abs(m.values[by][0].numbers[0]), m.values[of][0].numbers[0]
		g, seen := want[name]
		if !seen {
			g.least = x
		}
		want[name] = group{g.count + 1, g.sum + x, min(g.least, x)}
	}
	steps := "LOAD 2 @BY @OF FILTER exists(@BY)&&exists(@OF) APPLY abs(@BY) AS name GROUPBY 1 @name REDUCE COUNT 0 REDUCE SUM 1 @OF REDUCE MIN 1 @OF"
	args := a.command("FT.AGGREGATE", query, strings.Fields(strings.NewReplacer("@BY", "@"+by.name, "@OF", "@"+of.name).Replace(steps))...)
	rows := a.do(args...).Items[1:]
	for _, row := range rows {
		var x [4]float64
		for i := range x {
			x[i], _ = strconv.ParseFloat(row.Items[2*i+1].Text, 64)
		}
		got[x[0]] = group{x[1], x[2], x[3]}
	}
	if len(rows) != len(want) || !maps.Equal(got, want) {
		a.failf(args, "got %v, want %v", rows, want)
	}
}

func (c *corpus) checkTags() {
	for _, f := range c.fields[:c.known] {
		if f.kind != tag {
			continue
		}
		var want []string
		for word := range c.having {
			if value, ok := strings.CutPrefix(word, f.name+":"); ok {
				want = append(want, value)
			}
		}
		args := []string{"FT.TAGVALS", c.name, f.name}
		slices.Sort(want)
		if got := c.do(args...).Texts(); !slices.Equal(got, want) {
			c.failf(args, "got %q, want %q", got, want)
		}
	}
}
