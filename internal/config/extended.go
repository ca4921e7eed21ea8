package config

import (
	"slices"
	"strings"
)

// Numbers is the values of a module's setting, each of which is held as a number.
type Numbers struct {
	values string
	Parse  func(word string) (int64, error)
	Format func(int64) string
}

// Integers is those from low to high.
func Integers(low, high int64) Numbers {
	return Numbers{describeRange(low, high), func(word string) (int64, error) { return parseInteger(word, low, high) }, formatInt}
}

// Words holds a word as its place in a list.
func Words(list []string) Numbers {
	return Numbers{strings.Join(list, ", "), func(word string) (int64, error) {
		return int64(slices.Index(list, strings.ToLower(word))), checkChoice(word, list)
	}, func(n int64) string { return list[n] }}
}

// YesNo holds yes as 1.
var YesNo = Numbers{"yes, no", func(word string) (int64, error) {
	on, err := parseBool(word)
	if on {
		return 1, nil
	}
	return 0, err
}, func(n int64) string { return formatBool(n != 0) }}

// extensions has the modules' settings, in the order of Config.Extended.
var extensions []*param

// Extend adds a module's setting. Call it while packages are being initialized.
func Extend(name string, initial int64, numbers Numbers, summary string) {
	if lookup(name) != nil {
		panic("config: there is already a setting named " + name)
	}
	place := len(extensions)
	field := func(c *Config) *int64 { return &c.Extended[place] }
	k := scalar(numbers.values, field, numbers.Parse, numbers.Format)
	set := k.set
	k.set = func(c *Config, words []string) error {
		c.Extended = slices.Clone(c.Extended) // Copies of a Config share it.
		return set(c, words)
	}
	p := declare(name, numbers.Format(initial), mutable, k, summary)
	extensions, table = append(extensions, p), append(table, p)
}
