package search

import (
	"slices"
	"time"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/modules/search/expr"
	"github.com/shoal/shoal/engine/modules/search/index"
)

// job is a query command. Every primary reads the same arguments into one, and
// runs it; the node that was asked absorbs their outcomes and replies.
//
// Scores depend on how many documents have each word, so on a cluster a first
// round adds up the shards' surveys, and the second hands them the totals.
type job interface {
	common() *request
	// read takes the arguments after the index's name, and compiles the plans.
	read(args [][]byte) error
	// run searches this node. alone is set if no other will.
	run(alone bool) error
	encode(out *wire)
	absorb(in *wire) error
	reply() error
}

func (r *request) common() *request { return r }

// needsWords is for a job whose reply needs what its patterns stand for.
type needsWords interface{ needsWords() bool }

const errOtherVersion engine.Error = "TRYAGAIN The index has just changed, and some shard has another version of it"

// The rounds of a job on a cluster.
const (
	surveyRound = iota
	runRound
	runWithTotalsRound
)

func gathered(newJob func(c *engine.Call) (job, error)) *engine.Gather {
	open := func(c *engine.Call, d defaults) (job, error) {
		j, err := newJob(c)
		if err == nil {
			err = j.common().begin(c, d)
		}
		if err == nil {
			err = j.read(c.Args[2:])
		}
		return j, err
	}
	return &engine.Gather{
		Lead: func(c *engine.Call, shards engine.Shards) error {
			j, err := open(c, defaultsOf(c))
			if err != nil {
				return err
			} else if j.common().expand && !c.Reply.RESP3 {
				return engine.Error("SEARCH_VALUE_BAD EXPAND format is only supported with RESP3")
			}
			if lanes, alone := shards.Local(); alone {
				err = runAlone(j, lanes)
			} else {
				err = runOnShards(j, shards)
			}
			if err != nil {
				return err
			}
			return j.reply()
		},
		Answer: func(c *engine.Call, lanes engine.Lanes, question []byte) ([]byte, error) {
			in := readWire(question)
			var d defaults
			for _, member := range d.all() {
				*member = in.int()
			}
			j, err := open(c, d)
			if err != nil {
				return nil, err
			}
			j.common().lanes = lanes
			return answer(j, in)
		},
	}
}

func runAlone(j job, lanes engine.Lanes) error {
	r := j.common()
	r.lanes = lanes
	r.used()
	if err := r.survey(); err != nil {
		return err
	}
	return j.run(true)
}

func (r *request) survey() error {
	if !slices.ContainsFunc(r.plans, (*index.Plan).NeedsSurvey) {
		return nil
	}
	// INKEYS chooses among the documents, and changes no score.
	only := r.only
	r.only = nil
	defer func() { r.only = only }()
	return r.eachView(func(view index.View) error {
		for _, plan := range r.plans {
			if err := view.Survey(plan); err != nil {
				return err
			}
		}
		return nil
	})
}

func runOnShards(j job, shards engine.Shards) error {
	r, round := j.common(), runRound
	marks, _ := j.(needsWords)
	if slices.ContainsFunc(r.plans, (*index.Plan).NeedsTotals) || marks != nil && marks.needsWords() {
		if err := r.ask(shards, surveyRound, r.absorbTotals); err != nil {
			return err
		}
		round = runWithTotalsRound
	}
	return r.ask(shards, round, j.absorb)
}

func (r *request) ask(shards engine.Shards, round int, absorb func(*wire) error) error {
	var question wire
	for _, member := range r.all() {
		question.putInt(*member)
	}
	question.putText(r.x.id)
	question.putInt(len(r.x.Fields))
	question.putInt(int(time.Since(r.began)))
	if question.putInt(round); round == runWithTotalsRound {
		r.encodeTotals(&question)
	}
	answers, err := shards.Ask(question.bytes())
	for i := 0; i < len(answers) && err == nil; i++ {
		in := readWire(answers[i])
		if err = absorb(in); err == nil {
			err = in.err
		}
	}
	return err
}

func answer(j job, in *wire) (_ []byte, err error) {
	r := j.common()
	if id, fields := in.text(), in.int(); id != r.x.id || fields != len(r.x.Fields) {
		return nil, errOtherVersion
	}
	r.began = r.began.Add(-time.Duration(in.int()))
	round := in.int()
	if round == runWithTotalsRound {
		err = r.absorbTotals(in)
	} else {
		err = r.survey()
	}
	var out wire
	switch {
	case err != nil || in.err != nil:
	case round == surveyRound:
		r.encodeTotals(&out)
	default:
		r.used()
		if err = j.run(false); err == nil {
			j.encode(&out)
		}
	}
	if err == nil {
		err = in.err
	}
	return out.bytes(), err
}

func (r *request) encodeTotals(out *wire) {
	for _, plan := range r.plans {
		totals := plan.Totals()
		out.putInt(int(totals.Documents), int(totals.Length), len(totals.Words))
		for _, w := range totals.Words {
			out.putInt(w.Leaf, int(w.Documents))
			out.putText(w.Text)
		}
	}
}

func (r *request) absorbTotals(in *wire) error {
	for _, plan := range r.plans {
		totals := index.Totals{Documents: int64(in.int()), Length: int64(in.int())}
		for range in.count() {
			totals.Words = append(totals.Words, index.WordTotal{Leaf: in.int(), Documents: int64(in.int()), Text: in.text()})
		}
		if err := plan.Absorb(totals); err != nil {
			return err
		}
	}
	return nil
}

// wire is a message between nodes: a row of values, which are put at its end and taken from its start.
type wire struct {
	values []expr.Value
	err    error
}

func readWire(b []byte) *wire {
	values, _, err := expr.ReadRow(nil, b)
	return &wire{values, err}
}

func (w *wire) bytes() []byte { return expr.AppendRow(nil, w.values) }

func (w *wire) put(values ...expr.Value) { w.values = append(w.values, values...) }
func (w *wire) putText(text string)      { w.put(expr.String([]byte(text))) }

func (w *wire) putInt(numbers ...int) {
	for _, n := range numbers {
		w.put(expr.Number(float64(n)))
	}
}

func (w *wire) next() *expr.Value {
	if len(w.values) == 0 {
		w.err = expr.ErrCorrupt
		return new(expr.Value)
	}
	v := &w.values[0]
	w.values = w.values[1:]
	return v
}

func (w *wire) float() float64 {
	x, _ := w.next().Float()
	return x
}

func (w *wire) int() int     { return int(w.float()) }
func (w *wire) text() string { return string(w.next().Text()) }

// count takes the length of a list, each of whose items has a value.
func (w *wire) count() int { return min(w.int(), len(w.values)) }
