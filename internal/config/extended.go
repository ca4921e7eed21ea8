package config

import (
	"maps"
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

// extensions has the modules' settings, by number.
var extensions = map[int]*param{}

// Extend adds a module's setting. Call it while packages are being initialized.
func Extend(number int, name string, initial int64, numbers Numbers, summary string) {
	if lookup(name) != nil {
		panic("config: there is already a setting named " + name)
	}
	extensions[number] = declare(name, numbers.Format(initial), mutable, kind{
		values: numbers.values,
		get:    func(c *Config) string { return numbers.Format(c.Extended[number]) },
		set: func(c *Config, words []string) error {
			value, err := numbers.Parse(words[0])
			if err == nil {
				c.Extended = maps.Clone(c.Extended) // Copies of a Config share it.
				c.Extended[number] = value
			}
			return err
		},
	}, summary)
	table = append(table, extensions[number])
}

// ExtendedPair returns a module's setting and a value of it, as With takes them.
func ExtendedPair(number int, value int64) []string {
	p := extensions[number]
	return []string{p.name, p.get(&Config{Extended: map[int]int64{number: value}})}
}
