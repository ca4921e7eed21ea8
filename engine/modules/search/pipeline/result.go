package pipeline

import (
	"slices"

	"github.com/shoal/shoal/engine/extension"
	"github.com/shoal/shoal/engine/modules/search/expr"
)

// layout says which values of a row a reply shows.
type layout struct {
	names     []string
	positions []int
	all       int // The position of LOAD *'s map, or unused.
}

// Result is the output of a plan. Writing it takes its rows away.
type Result struct {
	// Expand is FORMAT EXPAND.
	Expand bool
	// Warnings are shown in RESP3.
	Warnings []string

	layout
	rows  [][]expr.Value
	total int
	bytes int
}

func newResult(l layout, rows [][]expr.Value, total int) *Result {
	r := &Result{layout: l, rows: rows, total: total}
	for _, values := range rows {
		r.bytes += expr.RowBytes(values)
	}
	return r
}

// Total counts the matches, or the groups, that no FILTER dropped.
func (r *Result) Total() int { return r.total }

// Len returns the number of rows that are yet to be written.
func (r *Result) Len() int { return len(r.rows) }

// Bytes returns the memory that those rows take.
func (r *Result) Bytes() int { return r.bytes }

// Write writes the reply of FT.AGGREGATE.
func (r *Result) Write(w *extension.Reply) { r.WriteChunk(w, len(r.rows)) }

// WriteChunk writes such a reply with up to count of the rows.
func (r *Result) WriteChunk(w *extension.Reply, count int) {
	count = min(count, len(r.rows))
	if !w.RESP3 {
		w.Array(1 + count)
		w.Int(r.total)
		for range count {
			r.WriteRow(w)
		}
		return
	}
	w.Map(5)
	w.Status("attributes")
	w.Array(0)
	w.Status("format")
	if r.Expand {
		w.Status("EXPAND")
	} else {
		w.Status("STRING")
	}
	w.Status("results")
	w.Array(count)
	for range count {
		w.Map(2)
		w.Status("extra_attributes")
		r.WriteRow(w)
		w.Status("values")
		w.Array(0)
	}
	w.Status("total_results")
	w.Int(r.total)
	w.Status("warning")
	r.WriteWarnings(w)
}

// WriteWarnings writes them as an array.
func (r *Result) WriteWarnings(w *extension.Reply) {
	w.Array(len(r.Warnings))
	for _, warning := range r.Warnings {
		w.Status(warning)
	}
}

// WriteRow writes the next row as a map of its properties.
func (r *Result) WriteRow(w *extension.Reply) {
	values := r.rows[0]
	r.rows[0], r.rows = nil, r.rows[1:]
	r.bytes -= expr.RowBytes(values)

	mark, count := w.Mark(), 0
	for i, position := range r.positions {
		if v := &values[position]; v.Kind() != expr.KindMissing {
			w.BulkString(r.names[i])
			v.Write(w, r.Expand)
			count++
		}
	}
	if r.all != unused {
		for pairs := values[r.all].Items(); len(pairs) >= 2; pairs = pairs[2:] {
			named := slices.IndexFunc(r.names, func(name string) bool { return name == string(pairs[0].Text()) })
			if named < 0 || values[r.positions[named]].Kind() == expr.KindMissing {
				pairs[0].Write(w, r.Expand)
				pairs[1].Write(w, r.Expand)
				count++
			}
		}
	}
	w.Before(mark, func() { w.Map(count) })
}
