package pipeline

import (
	"encoding/binary"
	"math"

	"github.com/shoal/shoal/engine/modules/search/expr"
)

// row has a stage's values and then its order key.
type row = []expr.Value

// sink is the end of a stage. It copies what it keeps, and reports to the meter.
type sink interface {
	add(r row)
	// admits reports whether add would make use of a row.
	admits(r row) bool
	// export lends out its state, in pieces that absorb adds to another sink's.
	export(yield func(piece []expr.Value))
	absorb(piece []expr.Value) (ok bool)
	// finish returns the output in order. Its rows have no order key.
	finish() [][]expr.Value
}

// run is a stage at work.
type run struct {
	*stage
	meter   *meter
	sink    sink
	row     row // The one in hand.
	scratch expr.Scratch
	passed  int // Rows that reached the sink.
}

func (s *stage) start(m *meter) *run {
	r := &run{stage: s, meter: m, row: make(row, s.width+1)}
	switch {
	case s.group != nil:
		r.sink = newGroups(s.group, m)
	case s.arrange != nil:
		r.sink = newRanking(s.arrange, s.width, m)
	default:
		r.sink = newRanking(&arrangeStep{count: math.MaxInt / 4}, s.width, m)
	}
	return r
}

// evaluate runs the expressions on the row in hand, and reports whether it is for the sink.
func (r *run) evaluate(order []byte) bool {
	r.meter.tick(r.cost + r.scratch.Work()>>8)
	r.scratch.Reset()
	for _, e := range r.exprs {
		v, err := e.program.Eval(r.row, &r.scratch)
		switch {
		case err != nil:
			r.meter.fail(err)
			return false
		case !e.isFilter:
			r.row[e.position] = v
		case !v.IsTrue():
			return false
		}
	}
	r.row[r.width] = expr.String(order)
	r.passed++
	return true
}

// Part is the work on some of a query's rows. It is for one goroutine at a
// time, and of no use after an error.
type Part struct {
	plan  *Plan
	meter meter
	first *run
}

// NewPart returns a Part without rows.
func (p *Plan) NewPart(limits Limits) *Part {
	part := &Part{plan: p, meter: meter{limits: limits}}
	part.first = p.stages[0].start(&part.meter)
	return part
}

// Add takes the values of the plan's Inputs for one document. Rows that no step
// sorts, and ties, go by the bytes of order, such as the key's name. Both are
// only borrowed.
func (p *Part) Add(order []byte, inputs []expr.Value) error { return p.AddLazily(order, inputs, nil) }

// AddLazily is Add for inputs of which only the first Plan.EarlyInputs are set.
// If the row passes the filters and is among the best so far, it calls
// loadRest to set the others.
func (p *Part) AddLazily(order []byte, inputs []expr.Value, loadRest func()) error {
	r, positions, early := p.first, p.plan.inputPositions, p.plan.earlyInputs
	if len(inputs) != len(positions) {
		return expr.ErrCorrupt
	}
	for i, position := range positions[:early] {
		r.row[position] = inputs[i]
	}
	if !r.evaluate(order) {
		return p.meter.err
	}
	if early < len(inputs) {
		if !r.sink.admits(r.row) {
			return p.meter.err
		}
		if loadRest != nil {
			loadRest()
		}
		for i := early; i < len(inputs); i++ {
			r.row[positions[i]] = inputs[i]
		}
	}
	r.sink.add(r.row)
	return p.meter.err
}

// Bytes returns the memory that the part holds.
func (p *Part) Bytes() int { return p.meter.bytes }

// Append adds the part's encoding to b, for a Part of a plan with the same steps and source.
func (p *Part) Append(b []byte) []byte {
	b = binary.AppendUvarint(b, uint64(p.first.passed))
	p.first.sink.export(func(piece []expr.Value) { b = expr.AppendRow(b, piece) })
	return b
}

// Absorb adds the rows of a part that Append encoded as b, which is only borrowed.
func (p *Part) Absorb(b []byte) error {
	passed, size := binary.Uvarint(b)
	if size <= 0 || passed > 1<<48 {
		return expr.ErrCorrupt
	}
	p.first.passed += int(passed)
	var piece []expr.Value
	for b = b[size:]; len(b) > 0 && p.meter.err == nil; {
		var err error
		if piece, b, err = expr.ReadRow(piece[:0], b); err != nil {
			return err
		}
		p.absorb(piece)
	}
	return p.meter.err
}

func (p *Part) absorb(piece []expr.Value) {
	if p.meter.tick(1); p.meter.err == nil && !p.first.sink.absorb(piece) {
		p.meter.fail(expr.ErrCorrupt)
	}
}

// Finish runs the remaining steps, and uses the part up.
func (p *Part) Finish() (*Result, error) {
	m := &p.meter
	rows, total := p.first.sink.finish(), p.first.passed
	if p.first.group != nil {
		total = len(rows)
	}
	for _, s := range p.plan.stages[1:] {
		if m.err != nil || len(s.exprs) == 0 && s.group == nil && s.arrange == nil {
			break
		}
		m.bytes = 0 // Each row is let go as the next stage takes it.
		next := s.start(m)
		var order [8]byte
		for i := 0; i < len(rows) && m.err == nil; i++ {
			clear(next.row[copy(next.row, rows[i]):])
			binary.BigEndian.PutUint64(order[:], uint64(i))
			if next.evaluate(order[:]) {
				next.sink.add(next.row)
			}
			rows[i] = nil
		}
		// The total ignores LIMIT: it counts the matches or groups that no FILTER dropped.
		total -= len(rows) - next.passed
		if rows = next.sink.finish(); s.group != nil {
			total = len(rows)
		}
	}
	if m.err != nil {
		return nil, m.err
	}
	return newResult(p.plan.output, rows, total), nil
}
