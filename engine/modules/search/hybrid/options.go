package hybrid

import (
	"slices"
	"strconv"
	"strings"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/extension"
	"github.com/shoal/shoal/engine/modules/search/words"
)

// option is a name that a clause's list of names and values may have.
type option struct {
	name       string
	set        func(value []byte) (ok bool)
	isRequired bool
	needs      string // Another option.
}

func (o option) required() option {
	o.isRequired = true
	return o
}

func (o option) needing(other string) option {
	o.needs = other
	return o
}

func word(name string, into *string) option {
	return option{name: name, set: func(value []byte) bool {
		*into = string(value)
		return true
	}}
}

// count takes a positive integer.
func count(name string, into *int) option {
	return option{name: name, set: func(value []byte) bool {
		n, err := strconv.Atoi(string(value))
		*into = n
		return err == nil && n > 0
	}}
}

func number(name string, into *float64, isValid func(float64) bool) option {
	return option{name: name, set: func(value []byte) (ok bool) {
		*into, ok = extension.ParseFloat(value)
		return ok && isValid(*into)
	}}
}

// parseOptions takes a counted list of names and values.
func parseOptions(a *words.Reader, clause string, options ...option) {
	list := a.List(clause)
	if len(list) == 0 || len(list)%2 != 0 {
		a.Fail(engine.Errorf("SEARCH_SYNTAX Invalid argument count: %d (must be a positive even number for key/value pairs)", len(list)))
	}
	a.Fail(readOptions(list, clause, options...))
}

func readOptions(list [][]byte, clause string, options ...option) error {
	given := map[string]bool{}
	for pair := range slices.Chunk(list, 2) {
		i := slices.IndexFunc(options, func(o option) bool { return strings.EqualFold(o.name, string(pair[0])) })
		if i < 0 {
			return unknown(pair[0], clause)
		}
		switch o := options[i]; {
		case given[o.name]:
			return engine.Errorf("SEARCH_PARAM_DUP Duplicate %s argument", o.name)
		case len(pair) < 2:
			return words.Refusal("Missing argument value for " + o.name)
		case !o.set(pair[1]):
			return syntaxError("Invalid " + o.name + " value")
		}
		given[options[i].name] = true
	}
	for _, o := range options {
		if o.isRequired && !given[o.name] {
			return words.Refusal("Missing required argument " + o.name)
		}
		if o.needs != "" && given[o.name] && !given[o.needs] {
			return syntaxError("Missing value for " + o.needs)
		}
	}
	return nil
}
