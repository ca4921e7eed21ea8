package pipeline

import (
	"bytes"

	"github.com/shoal/shoal/engine/modules/search/expr"
)

// ranking keeps the first rows in some order. It gathers twice as many as it
// needs and then drops the worse half, whose best bars later rows at the cost
// of one comparison.
type ranking struct {
	keys         []sortKey
	offset, keep int
	width        int
	tiesDescend  bool
	meter        *meter
	rows         []row
	bar          row
}

func newRanking(s *arrangeStep, width int, m *meter) *ranking {
	return &ranking{keys: s.keys, offset: s.offset, keep: s.offset + s.count, width: width, tiesDescend: s.tiesDescend, meter: m}
}

// compareKey puts a missing value last in either direction.
func compareKey(a, b *expr.Value, isDescending bool) int {
	order := expr.Compare(a, b)
	if isDescending || a.Kind() == expr.KindMissing || b.Kind() == expr.KindMissing {
		return -order
	}
	return order
}

func (r *ranking) compare(a, b row) int {
	for i := range r.keys {
		k := &r.keys[i]
		if order := compareKey(&a[k.position], &b[k.position], k.isDescending); order != 0 {
			return order
		}
	}
	if r.tiesDescend {
		a, b = b, a
	}
	return bytes.Compare(a[r.width].Text(), b[r.width].Text())
}

func (r *ranking) admits(candidate row) bool {
	return r.keep > 0 && (r.bar == nil || r.compare(candidate, r.bar) < 0)
}

func (r *ranking) add(candidate row) {
	if !r.admits(candidate) {
		return
	}
	if r.meter.grow(expr.RowBytes(candidate)); r.meter.err != nil {
		return
	}
	if r.rows = append(r.rows, expr.CloneRow(candidate)); len(r.rows) >= 2*r.keep {
		r.trim()
	}
}

func (r *ranking) trim() {
	if sortMetered(r.meter, r.rows, r.compare); len(r.rows) <= r.keep {
		return
	}
	for _, dropped := range r.rows[r.keep:] {
		r.meter.bytes -= expr.RowBytes(dropped)
	}
	clear(r.rows[r.keep:])
	r.rows, r.bar = r.rows[:r.keep], r.rows[r.keep-1]
}

func (r *ranking) export(yield func([]expr.Value)) {
	for _, kept := range r.rows {
		yield(kept)
	}
}

func (r *ranking) absorb(piece []expr.Value) bool {
	if len(piece) != r.width+1 {
		return false
	}
	r.add(piece)
	return true
}

func (r *ranking) finish() [][]expr.Value {
	r.trim()
	rows := r.rows[min(r.offset, len(r.rows)):]
	clear(r.rows[:len(r.rows)-len(rows)])
	for i := range rows {
		rows[i] = rows[i][:r.width]
	}
	return rows
}
