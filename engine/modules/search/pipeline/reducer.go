package pipeline

import (
	"math"
	"strings"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/modules/search/expr"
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

func (p *Plan) parseReducer(a *Args) (r reducer, err error) {
	function, err := a.Word("REDUCE")
	if err != nil {
		return r, err
	}
	list, err := a.List(function)
	if err != nil {
		return r, err
	}
	if r.name = defaultName(function, list); a.Accept("as") {
		if r.name, err = a.Word("AS"); err != nil {
			return r, err
		}
	}
	kind := strings.ToLower(function)
	if r.newState = reducers[kind]; r.newState == nil {
		return r, engine.Errorf("SEARCH_REDUCER_NOT_FOUND No such reducer: %s", function)
	}
	if kind == "count" {
		if len(list) > 0 {
			return r, engine.Error("SEARCH_ATTR_BAD Count accepts 0 values only")
		}
		return r, nil
	}
	if err = p.parseProperty(&r, &list, function); err != nil {
		return r, err
	}
	switch kind {
	case "quantile":
		err = r.parseQuantile(&list, function)
	case "random_sample":
		if r.sampleSize, err = list.Count("<sample size>"); r.sampleSize > MaxSample {
			err = parseError("Sample size too large")
		}
	case "first_value":
		if list.Accept("by") {
			err = p.parseProperty(&r, &list, function)
			r.isDescending = !list.Accept("asc") && list.Accept("desc")
		}
	}
	if err == nil && len(list) > 0 {
		err = engine.Errorf("SEARCH_ARG_UNRECOGNIZED Unknown argument `%s` for %s", list[0], function)
	}
	return r, err
}

func defaultName(function string, args Args) string {
	words := make([]string, len(args))
	for i, arg := range args {
		words[i] = strings.TrimLeft(string(arg), "@")
	}
	return strings.ToLower("__generated_alias" + function + strings.Join(words, ","))
}

func (p *Plan) parseProperty(r *reducer, list *Args, function string) error {
	word, err := list.Word(function)
	if err != nil {
		return parseError("Missing arguments for " + function)
	}
	name, err := p.propertyName(word, function)
	r.properties = append(r.properties, name)
	return err
}

func (r *reducer) parseQuantile(list *Args, function string) (err error) {
	if r.quantile, err = list.Float(function); err != nil {
		return err
	}
	if r.quantile < 0 || r.quantile > 1 {
		return parseError("Percentage must be between 0.0 and 1.0")
	}
	if len(*list) == 0 {
		return nil
	}
	// An exact quantile meets any resolution.
	resolution, err := list.Count("<resolution>")
	if err == nil && (resolution < 1 || resolution > MaxSample) {
		return parseError("Invalid resolution")
	}
	return err
}
