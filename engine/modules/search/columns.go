package search

import (
	"slices"

	"github.com/shoal/shoal/engine/modules/search/document"
	"github.com/shoal/shoal/engine/modules/search/expr"
	"github.com/shoal/shoal/engine/modules/search/index"
	"github.com/shoal/shoal/engine/modules/search/pipeline"
	"github.com/shoal/shoal/engine/modules/search/query"
	"github.com/shoal/shoal/engine/modules/search/schema"
)

// column is where one value of a hit's row comes from.
type column struct {
	kind   columnKind
	source schema.Source
	// field is nil for a place that is no attribute.
	field  *schema.Field
	vector *index.VectorQuery
}

type columnKind uint8

const (
	noColumn columnKind = iota
	nameColumn
	scoreColumn
	sortableColumn // the index's copy of an attribute
	distanceColumn
	placeColumn
	allColumn
	payloadColumn
	// These need the view.
	wordsColumn
	reasonColumn
)

const scoreName = "__score"

// columnOf finds what a name means: a distance, an attribute, or a field or path.
// A SORTABLE attribute may come from the index, folded unless asWritten is set.
func (r *request) columnOf(plan *index.Plan, name []byte, asWritten bool) column {
	if i := slices.IndexFunc(plan.Yields, func(q *index.VectorQuery) bool { return q.As == string(name) }); i >= 0 {
		return column{kind: distanceColumn, vector: plan.Yields[i]}
	}
	c := column{kind: placeColumn}
	c.source, c.field = r.x.Resolve(name)
	if f := c.field; f == nil && string(name) == "__key" {
		c.kind = nameColumn
	} else if f != nil && f.Sortable && (!asWritten || f.Unnormalized && !r.x.JSON) {
		c.kind, r.lastField = sortableColumn, max(r.lastField, f.Number)
	}
	return c
}

func (r *request) columnsOf(plan *index.Plan, inputs []pipeline.Input) (columns []column) {
	for _, input := range inputs {
		c := column{kind: map[pipeline.InputKind]columnKind{pipeline.Key: nameColumn, pipeline.All: allColumn, pipeline.Terms: wordsColumn}[input.Kind]}
		if input.Kind == pipeline.Extra && input.Name == scoreName {
			c.kind = scoreColumn
		} else if c.kind == noColumn {
			c = r.columnOf(plan, []byte(input.Name), input.Loaded || r.x.JSON && r.style != document.FirstMatch)
		}
		if input.Kind == pipeline.Extra && (c.kind == placeColumn || c.kind == sortableColumn) {
			c.kind = noColumn // The pipeline fills it in.
		}
		columns = append(columns, c)
	}
	return columns
}

func (r *request) hasAttribute(name string) (exists, sortable bool) {
	f := r.x.Field([]byte(name))
	return f != nil, f != nil && f.Sortable
}

func (r *request) limits() pipeline.Limits {
	return pipeline.Limits{Bytes: int(maxResultBytes.Get(r.Call)), Check: r.checkTime}
}

// table reads hits into rows.
type table struct {
	*request
	plan    *index.Plan
	columns []column
	sortBy  [1]column

	reader        *document.Reader
	values, pairs []expr.Value
	name          []byte
	floats        []float64
}

func (t *table) needsView() bool {
	return slices.ContainsFunc(t.columns, func(c column) bool { return c.kind >= wordsColumn })
}

// key returns the value to sort by, which is borrowed until the next read or pause.
func (t *table) key(h *hit) (expr.Value, error) {
	var row [1]expr.Value
	_, err := t.start(row[:], t.sortBy[:], h, nil)
	return row[0], err
}

// row returns nil if the key is gone. view is needed only if needsView says so.
func (t *table) row(h *hit, view *index.View) ([]expr.Value, error) {
	t.values = slices.Grow(t.values[:0], len(t.columns))[:len(t.columns)]
	if exists, err := t.start(t.values, t.columns, h, view); !exists {
		return nil, err
	} else if len(t.values) == 0 {
		return []expr.Value{}, nil
	}
	return expr.CloneRow(t.values), nil
}

// start turns to a hit and fills a row, which is borrowed until the next start or pause.
func (t *table) start(row []expr.Value, columns []column, h *hit, view *index.View) (exists bool, err error) {
	t.reader, t.pairs = nil, t.pairs[:0]
	return t.fill(row, columns, h, view)
}

// fill reads more of the same hit.
func (t *table) fill(row []expr.Value, columns []column, h *hit, view *index.View) (exists bool, err error) {
	// A view may open keys, so it is asked first.
	for i := range columns {
		row[i] = t.fromIndex(&columns[i], h, view)
	}
	for i := 0; i < len(columns) && err == nil; i++ {
		c := &columns[i]
		if c.kind < distanceColumn || c.kind > payloadColumn || row[i].Kind() != expr.KindMissing {
			continue
		}
		if t.reader == nil {
			if t.reader = t.open(h.name); t.reader == nil {
				return false, nil
			}
		}
		row[i], err = t.fromKey(c, t.reader)
	}
	return err == nil, err
}

func (t *table) fromIndex(c *column, h *hit, view *index.View) expr.Value {
	switch c.kind {
	case nameColumn:
		t.name = append(t.name[:0], h.name...)
		return expr.String(t.name)
	case scoreColumn:
		return expr.Number(h.score)
	case sortableColumn:
		if c.field.Kind != query.NumericField {
			if text, ok := h.segment.Text(c.field.Number, h.doc); ok {
				return expr.String(text)
			}
		} else if x, ok := h.segment.Number(c.field.Number, h.doc); ok {
			return expr.Number(x)
		}
	case distanceColumn:
		if c.vector == t.plan.Nearest {
			return expr.Number(h.distance)
		}
	case wordsColumn:
		var words []expr.Value
		for _, word := range view.MatchedWords(t.plan, h.segment, h.doc) {
			words = append(words, expr.String([]byte(word)))
		}
		return expr.Array(words)
	case reasonColumn:
		return valueOf(view.ExplainScore(t.plan, h.segment, h.doc))
	default:
	}
	return expr.Value{}
}

func valueOf(reason index.Reason) expr.Value {
	text := expr.String([]byte(reason.Text))
	if len(reason.Parts) == 0 {
		return text
	}
	var parts []expr.Value
	for _, part := range reason.Parts {
		parts = append(parts, valueOf(part))
	}
	return expr.Array([]expr.Value{text, expr.Array(parts)})
}

func (t *table) fromKey(c *column, reader *document.Reader) (expr.Value, error) {
	switch c.kind {
	case distanceColumn:
		t.floats = reader.Vectors(t.floats[:0], t.x.Fields[c.vector.Field()])
		if distance, ok := c.vector.Distance(t.floats); ok {
			return expr.Number(distance), nil
		}
	case allColumn:
		start := len(t.pairs)
		t.pairs = reader.AppendAll(t.pairs)
		return expr.Map(t.pairs[start:]), nil
	case payloadColumn:
		if payload := reader.Text(t.x.PayloadField); payload != nil {
			return expr.String(payload), nil
		}
	default:
		return reader.Load(&c.source, c.field)
	}
	return expr.Value{}, nil
}
