package stdlib

import (
	"fmt"
	"math"
	"slices"

	"github.com/shoal/shoal/internal/lua"
)

// maxJSONDepth holds whatever the settings say.
const maxJSONDepth = 10_000

// jsonSettings are one cjson table's. Each is a number, or indexes its choices.
type jsonSettings struct {
	convertSparse, sparseRatio, sparseSafe int
	encodeDepth, decodeDepth, precision    int
	encodeInvalid, decodeInvalid           int
	keepBuffer, markArrays                 int
}

const (
	off = iota
	on
	asNull
)

var defaultJSONSettings = jsonSettings{
	sparseRatio: 2, sparseSafe: 10, encodeDepth: 1000, decodeDepth: 1000, precision: lua.Precision, decodeInvalid: on, keepBuffer: on,
}

func (j *jsonSettings) table(s *lua.State) *lua.Table {
	t := s.Table(lua.Library{
		"encode": j.encode, "decode": j.decode,
		"new": func(c lua.Call) int { return c.Return(new(defaultJSONSettings).table(c.State())) },

		"encode_sparse_array":        configure(choice(&j.convertSparse, on), amount(&j.sparseRatio, 0, math.MaxInt32), amount(&j.sparseSafe, 0, math.MaxInt32)),
		"encode_max_depth":           configure(amount(&j.encodeDepth, 1, math.MaxInt32)),
		"decode_max_depth":           configure(amount(&j.decodeDepth, 1, math.MaxInt32)),
		"encode_number_precision":    configure(amount(&j.precision, 1, lua.Precision)),
		"encode_keep_buffer":         configure(choice(&j.keepBuffer, on)),
		"encode_invalid_numbers":     configure(choice(&j.encodeInvalid, asNull)),
		"decode_invalid_numbers":     configure(choice(&j.decodeInvalid, on)),
		"decode_array_with_array_mt": configure(choice(&j.markArrays, on)),
	})
	t.RawSetString("null", lua.Null)
	t.RawSetString("_NAME", lua.String("cjson"))
	t.RawSetString("_VERSION", lua.String("2.1.0"))
	return t
}

// setting takes an argument, unless it is nil, and returns the value in force.
type setting func(c lua.Call, index int) lua.Value

func configure(settings ...setting) lua.Native {
	return func(c lua.Call) int {
		c.Require(c.Count() <= len(settings), len(settings)+1, "found too many arguments")
		c.Keep(len(settings))
		for i, apply := range settings {
			c.Push(apply(c, i+1))
		}
		return len(settings)
	}
}

func amount(value *int, least, most int) setting {
	return func(c lua.Call, index int) lua.Value {
		n := c.IntOr(index, *value)
		c.Require(n >= least && n <= most, 1, fmt.Sprintf("expected integer between %d and %d", least, most))
		*value = n
		return lua.Int(n)
	}
}

func choice(value *int, last int) setting {
	names, values := []string{"off", "on", "null"}[:last+1], []lua.Value{lua.Bool(false), lua.Bool(true), lua.String("null")}
	return func(c lua.Call, index int) lua.Value {
		chosen := slices.Index(values[:asNull], c.Arg(index))
		if chosen < 0 {
			name := c.TextOr(index, names[*value])
			chosen = slices.Index(names, name)
			c.Require(chosen >= 0, index, "invalid option '"+name+"'")
		}
		*value = chosen
		return values[chosen]
	}
}
