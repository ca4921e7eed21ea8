package pipeline

import (
	"cmp"
	"encoding/binary"
	"math"

	"github.com/shoal/shoal/engine/modules/search/expr"
)

// The reducers of numbers skip values that are none.

func saveNumbers(numbers ...float64) []expr.Value {
	saved := make([]expr.Value, len(numbers))
	for i, x := range numbers {
		saved[i] = expr.Number(x)
	}
	return saved
}

// loadNumbers is the inverse of saveNumbers, for a count of at most three.
func loadNumbers(saved []expr.Value, count int) (numbers [3]float64, ok bool) {
	ok = len(saved) == count
	for i := 0; i < count && ok; i++ {
		numbers[i], ok = saved[i].Float()
	}
	return numbers, ok
}

// eachNumber visits a number, or those in an array.
func eachNumber(v *expr.Value, visit func(float64)) {
	if x, ok := v.Float(); ok {
		visit(x)
	} else if v.Kind() == expr.KindArray {
		for _, item := range v.Items() {
			if x, ok := item.Float(); ok {
				visit(x)
			}
		}
	}
}

type counter struct{ rows float64 }

func (c *counter) add(*expr.Value, row) { c.rows++ }
func (c *counter) save() []expr.Value   { return saveNumbers(c.rows) }
func (c *counter) result() expr.Value   { return expr.Number(c.rows) }

func (c *counter) merge(saved []expr.Value) bool {
	n, ok := loadNumbers(saved, 1)
	c.rows += n[0]
	return ok
}

// sum also adds up what each addition rounded off, so that the order of the
// rows does not show.
type sum struct{ count, rounded, lost float64 }

func (s *sum) include(x float64) {
	next := s.rounded + x
	taken := next - s.rounded
	s.lost += (s.rounded - (next - taken)) + (x - taken)
	s.rounded = next
}

func (s *sum) add(v *expr.Value, _ row) {
	if x, ok := v.Float(); ok {
		s.count++
		s.include(x)
	}
}

func (s *sum) save() []expr.Value { return saveNumbers(s.count, s.rounded, s.lost) }

func (s *sum) merge(saved []expr.Value) bool {
	n, ok := loadNumbers(saved, 3)
	s.count += n[0]
	s.include(n[1])
	s.lost += n[2]
	return ok
}

func (s *sum) total() float64 {
	switch {
	case s.count == 0:
		return math.NaN()
	case math.IsInf(s.rounded, 0):
		return s.rounded
	}
	return s.rounded + s.lost
}

func (s *sum) result() expr.Value { return expr.Number(s.total()) }

type mean struct{ sum }

func (m *mean) result() expr.Value { return expr.Number(m.total() / m.count) }

// extreme finds the least of the numbers times a sign.
type extreme struct{ sign, least float64 }

func (e *extreme) add(v *expr.Value, _ row) {
	if x, ok := v.Float(); ok && x*e.sign < e.least {
		e.least = x * e.sign
	}
}

func (e *extreme) save() []expr.Value { return []expr.Value{e.result()} }
func (e *extreme) result() expr.Value { return expr.Number(e.least * e.sign) }

func (e *extreme) merge(saved []expr.Value) bool {
	for i := range saved {
		e.add(&saved[i], nil)
	}
	return len(saved) == 1
}

// deviation is that of a sample. squares sums the squared distances from the mean.
type deviation struct{ count, mean, squares float64 }

// join is Chan's rule for merging two samples.
func (d *deviation) join(o deviation) {
	if o.count == 0 {
		return
	}
	gap, share := o.mean-d.mean, o.count/(d.count+o.count)
	d.squares += o.squares + gap*(d.count*share)*gap
	d.mean += gap * share
	d.count += o.count
}

func (d *deviation) add(v *expr.Value, _ row) {
	eachNumber(v, func(x float64) { d.join(deviation{count: 1, mean: x}) })
}

func (d *deviation) save() []expr.Value { return saveNumbers(d.count, d.mean, d.squares) }

func (d *deviation) merge(saved []expr.Value) bool {
	n, ok := loadNumbers(saved, 3)
	d.join(deviation{n[0], n[1], n[2]})
	return ok
}

func (d *deviation) result() expr.Value {
	if d.count < 2 {
		return expr.Number(0)
	}
	return expr.Number(math.Sqrt(d.squares / (d.count - 1)))
}

// packWords saves many numbers in a sixth of the memory that values would take.
func packWords[T any](items []T, word func(T) uint64) []expr.Value {
	packed := make([]byte, 0, 8*len(items))
	for _, item := range items {
		packed = binary.LittleEndian.AppendUint64(packed, word(item))
	}
	return []expr.Value{expr.String(packed)}
}

func unpackWords(saved []expr.Value, visit func(uint64)) (ok bool) {
	if len(saved) != 1 || len(saved[0].Text())%8 != 0 {
		return false
	}
	for packed := saved[0].Text(); len(packed) > 0; packed = packed[8:] {
		visit(binary.LittleEndian.Uint64(packed))
	}
	return true
}

// quantile keeps every number, and gives the one of the nearest rank.
type quantile struct {
	fraction float64
	meter    *meter
	numbers  []float64
}

func (q *quantile) include(x float64) {
	q.meter.grow(8)
	q.numbers = append(q.numbers, x)
}

func (q *quantile) add(v *expr.Value, _ row) { eachNumber(v, q.include) }
func (q *quantile) save() []expr.Value       { return packWords(q.numbers, math.Float64bits) }

func (q *quantile) merge(saved []expr.Value) bool {
	return unpackWords(saved, func(bits uint64) { q.include(math.Float64frombits(bits)) })
}

func (q *quantile) result() expr.Value {
	if len(q.numbers) == 0 {
		return expr.Number(math.NaN())
	}
	sortMetered(q.meter, q.numbers, cmp.Compare[float64])
	return expr.Number(q.numbers[max(1, int(math.Ceil(q.fraction*float64(len(q.numbers)))))-1])
}
