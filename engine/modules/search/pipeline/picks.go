package pipeline

import (
	"math/rand/v2"

	"github.com/shoal/shoal/engine/modules/search/expr"
)

// firstValue keeps the value of the row that is first by some property, if
// one was given, and then by its order key.
type firstValue struct {
	reducer *reducer
	meter   *meter
	best    []expr.Value // The value, what it is sorted by, and the order key.
}

func (f *firstValue) add(v *expr.Value, r row) {
	candidate := [...]expr.Value{*v, {}, r[len(r)-1]}
	if by := &r[f.reducer.positions[1]]; len(f.reducer.properties) > 1 && by.Kind() > expr.KindNull {
		candidate[1] = *by
	}
	f.merge(candidate[:])
}

func (f *firstValue) save() []expr.Value { return f.best }

func (f *firstValue) merge(candidate []expr.Value) bool {
	if len(candidate) != 3 {
		return false
	}
	if f.best != nil {
		order := compareKey(&candidate[1], &f.best[1], f.reducer.isDescending)
		if order > 0 || order == 0 && expr.Compare(&candidate[2], &f.best[2]) >= 0 {
			return true
		}
	}
	f.meter.grow(expr.RowBytes(candidate) - expr.RowBytes(f.best))
	f.best = expr.CloneRow(candidate)
	return true
}

func (f *firstValue) result() expr.Value {
	if f.best == nil || f.best[0].Kind() == expr.KindMissing {
		return expr.Null()
	}
	return f.best[0]
}

// sample gives each value a random rank and keeps the first, so that merged
// samples are as fair as one.
type sample struct{ ranking }

var byRank = []sortKey{{position: 1}}

func newSample(r *reducer, m *meter) state {
	m.grow(stateBytes)
	return &sample{ranking{keys: byRank, keep: r.sampleSize, width: 1, meter: m}}
}

func (s *sample) add(v *expr.Value, _ row) {
	if v.Kind() != expr.KindMissing {
		s.ranking.add(row{*v, expr.Number(rand.Float64())})
	}
}

func (s *sample) save() (saved []expr.Value) {
	s.export(func(pair []expr.Value) { saved = append(saved, pair...) })
	return saved
}

func (s *sample) merge(saved []expr.Value) bool {
	for ; len(saved) >= 2; saved = saved[2:] {
		s.ranking.add(saved[:2])
	}
	return len(saved) == 0
}

func (s *sample) result() expr.Value {
	var values []expr.Value
	for _, kept := range s.finish() {
		values = append(values, kept[0])
	}
	return expr.Array(values)
}
