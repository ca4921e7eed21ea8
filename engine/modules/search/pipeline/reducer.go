package pipeline

import (
	"math"
	"strings"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/modules/search/expr"
	"github.com/shoal/shoal/engine/modules/search/words"
)

// reducer is one REDUCE of a GROUPBY.
type reducer struct {
	name       string   // Of its result.
	properties []string // What it reduces, and then what FIRST_VALUE sorts by.
	positions  [2]int
	newState   func(r *reducer, m *meter) state

	isDescending bool
	quantile     float64
	sampleSize   int
}

// state is what a reducer knows of one group. It copies what it keeps.
type state interface {
	// add takes a row, in which v is the reducer's property.
	add(v *expr.Value, r row)
	// save lends out the state as values that merge adds to another.
	save() []expr.Value
	merge(saved []expr.Value) (ok bool)
	result() expr.Value
}

var reducers = map[string]func(r *reducer, m *meter) state{
	"count":             func(*reducer, *meter) state { return new(counter) },
	"sum":               func(*reducer, *meter) state { return new(sum) },
	"avg":               func(*reducer, *meter) state { return new(mean) },
	"min":               func(*reducer, *meter) state { return &extreme{sign: 1, least: math.Inf(1)} },
	"max":               func(*reducer, *meter) state { return &extreme{sign: -1, least: math.Inf(1)} },
	"stddev":            func(*reducer, *meter) state { return new(deviation) },
	"quantile":          func(r *reducer, m *meter) state { return &quantile{fraction: r.quantile, meter: m} },
	"count_distinct":    func(_ *reducer, m *meter) state { return &distinctCount{valueSet{meter: m}} },
	"count_distinctish": func(_ *reducer, m *meter) state { return &distinctEstimate{meter: m} },
	"tolist":            func(_ *reducer, m *meter) state { return &distinctList{valueSet{meter: m}} },
	"first_value":       func(r *reducer, m *meter) state { return &firstValue{reducer: r, meter: m} },
	"random_sample":     newSample,
}

func (p *Plan) parseReducer(a *words.Reader) (r reducer) {
	function := a.Word("REDUCE")
	list, kind := &words.Reader{Rest: a.List(function)}, strings.ToLower(function)
	if r.name = defaultName(function, list.Rest); a.Take("as") {
		r.name = a.Word("AS")
	}
	if r.newState = reducers[kind]; r.newState == nil {
		a.Fail(engine.Errorf("SEARCH_REDUCER_NOT_FOUND No such reducer: %s", function))
	}
	if kind != "count" {
		r.properties = []string{p.property(list, function)}
	}
	switch {
	case kind == "count" && list.More():
		list.Fail(engine.Error("SEARCH_ATTR_BAD Count accepts 0 values only"))
	case kind == "quantile":
		r.parseQuantile(list, function)
	case kind == "random_sample":
		if r.sampleSize = list.Count("<sample size>"); r.sampleSize > MaxSample {
			list.Refuse("Sample size too large")
		}
	case kind == "first_value" && list.Take("by"):
		r.properties = append(r.properties, p.property(list, function))
		r.isDescending = !list.Take("asc") && list.Take("desc")
	}
	if list.More() {
		list.Fail(engine.Error("SEARCH_ARG_UNRECOGNIZED Unknown argument " + words.Quote(list.Rest[0]) + " for " + function))
	}
	a.Fail(list.Err)
	return r
}

func defaultName(function string, args [][]byte) string {
	names := make([]string, len(args))
	for i, arg := range args {
		names[i] = strings.TrimLeft(string(arg), "@")
	}
	return strings.ToLower("__generated_alias" + function + strings.Join(names, ","))
}

func (r *reducer) parseQuantile(list *words.Reader, function string) {
	if r.quantile = list.Float(function); r.quantile < 0 || r.quantile > 1 {
		list.Refuse("Percentage must be between 0.0 and 1.0")
	}
	// An exact quantile meets any resolution.
	if list.More() {
		if resolution := list.Count("<resolution>"); resolution < 1 || resolution > MaxSample {
			list.Refuse("Invalid resolution")
		}
	}
}
