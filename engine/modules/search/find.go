package search

import (
	"bytes"
	"slices"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/modules/search/query"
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

const maxReturned = 4096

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
