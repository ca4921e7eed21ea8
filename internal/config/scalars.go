package config

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/shoal/shoal/internal/num"
)

// kind converts between a parameter's words and its field. Its errors are
// worded as Redis words them, since CONFIG SET passes them on.
type kind struct {
	values    string // What it accepts, for the reference.
	takesList bool   // Otherwise set receives exactly one word.
	set       func(c *Config, words []string) error
	get       func(c *Config) string
}

// refusal is an error whose text, capitals and full stop included, is Redis's.
type refusal string

func (r refusal) Error() string { return string(r) }

func scalar[T any](values string, field func(*Config) *T, parse func(string) (T, error), format func(T) string) kind {
	return kind{
		values: values,
		get:    func(c *Config) string { return format(*field(c)) },
		set: func(c *Config, words []string) error {
			value, err := parse(words[0])
			if err == nil {
				*field(c) = value
			}
			return err
		},
	}
}

func text(field func(*Config) *string) kind {
	return checked("text", func(string) error { return nil }, field)
}

func checked(values string, check func(string) error, field func(*Config) *string) kind {
	return scalar(values, field, func(s string) (string, error) { return s, check(s) }, func(s string) string { return s })
}

func boolean(field func(*Config) *bool) kind {
	return scalar("yes, no", field, parseBool, formatBool)
}

func parseBool(word string) (bool, error) {
	if word = strings.ToLower(word); word != "yes" && word != "no" {
		return false, errors.New("argument must be 'yes' or 'no'")
	}
	return word == "yes", nil
}

func formatBool(b bool) string {
	if b {
		return "yes"
	}
	return "no"
}

func enum[T ~string](choices string, field func(*Config) *T) kind {
	list := strings.Fields(choices)
	parse := func(word string) (T, error) { return T(strings.ToLower(word)), checkChoice(word, list) }
	return scalar(strings.Join(list, ", "), field, parse, func(v T) string { return string(v) })
}

// only is a Redis setting of which Shoal has one value.
func only(value string) kind {
	return kind{
		values: value,
		get:    func(*Config) string { return value },
		set: func(_ *Config, words []string) error {
			if !strings.EqualFold(words[0], value) {
				return fmt.Errorf("the only value that Shoal has for it is '%s'", value)
			}
			return nil
		},
	}
}

func checkChoice(word string, choices []string) error {
	if !slices.Contains(choices, strings.ToLower(word)) {
		return errors.New("argument(s) must be one of the following: " + strings.Join(choices, ", "))
	}
	return nil
}

func port(field func(*Config) *int) kind  { return integer(0, maxPort, field) }
func count(field func(*Config) *int) kind { return integer(0, unbounded, field) }

func integer(low, high int64, field func(*Config) *int) kind {
	parse := func(word string) (int, error) {
		n, err := parseInteger(word, low, high)
		return int(n), err
	}
	return scalar(describeRange(low, high), field, parse, strconv.Itoa)
}

func duration(unit time.Duration, low, high int64, field func(*Config) *time.Duration) kind {
	parse := func(word string) (time.Duration, error) {
		n, err := parseInteger(word, low, high)
		return time.Duration(min(n, math.MaxInt64/int64(unit))) * unit, err
	}
	values := map[time.Duration]string{time.Second: "seconds, ", time.Millisecond: "milliseconds, ", time.Microsecond: "microseconds, "}[unit]
	return scalar(values+describeRange(low, high), field, parse, func(d time.Duration) string { return formatInt(int64(d / unit)) })
}

func size[T int | int64](low int64, field func(*Config) *T) kind {
	parse := func(word string) (T, error) {
		n, err := parseSize(word, low)
		return T(n), err
	}
	return scalar("size, "+describeRange(low, unbounded), field, parse, func(n T) string { return formatInt(int64(n)) })
}

func describeRange(low, high int64) string {
	switch {
	case low == math.MinInt32:
		return "integer"
	case high >= maxInt32:
		return fmt.Sprintf("%d or more", low)
	}
	return fmt.Sprintf("%d to %d", low, high)
}

func formatInt(n int64) string { return strconv.FormatInt(n, 10) }

// parseInteger takes only the canonical spelling: no '+' and no leading zero.
func parseInteger(word string, low, high int64) (int64, error) {
	n, ok := num.ParseInt([]byte(word))
	if !ok {
		return 0, errors.New("argument couldn't be parsed into an integer")
	}
	if n < low || n > high {
		return 0, outOfRange(low, high)
	}
	return n, nil
}

func outOfRange(low, high int64) error {
	return fmt.Errorf("argument must be between %d and %d inclusive", low, high)
}

var sizeUnits = map[string]int64{"": 1, "b": 1, "k": 1e3, "kb": 1 << 10, "m": 1e6, "mb": 1 << 20, "g": 1e9, "gb": 1 << 30}

func parseSize(word string, low int64) (int64, error) {
	suffix := strings.TrimLeft(word, "0123456789")
	unit, ok := sizeUnits[strings.ToLower(suffix)]
	if !ok {
		return 0, errors.New("argument must be a memory value")
	}
	n, err := strconv.ParseInt("0"+word[:len(word)-len(suffix)], 10, 64)
	if err != nil || n > unbounded/unit || n*unit < low {
		return 0, outOfRange(low, unbounded)
	}
	return n * unit, nil
}

func inertNumber(names, initial string, traits trait, low, high int64) *param {
	return inertKnob(names, initial, traits, func(word string) (string, error) {
		_, err := parseInteger(word, low, high)
		return word, err
	})
}

func inertSwitch(names, initial string, traits trait) *param {
	return inertKnob(names, initial, traits, func(word string) (string, error) {
		on, err := parseBool(word)
		return formatBool(on), err
	})
}

func inertText(names, initial string, traits trait) *param {
	return inertKnob(names, initial, traits, func(word string) (string, error) { return word, nil })
}

// inertKnob declares a parameter that is checked and remembered, and has no effect.
func inertKnob(names, initial string, traits trait, normalize func(string) (string, error)) *param {
	p := declare(names, initial, traits|inert, kind{}, "")
	p.get = func(c *Config) string { return c.inert[p.name] }
	p.set = func(c *Config, words []string) error {
		value, err := normalize(words[0])
		if err == nil {
			c.inert[p.name] = value
		}
		return err
	}
	return p
}
