package extension

import (
	"slices"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/config"
)

// Values says what a setting may be.
type Values[T any] struct {
	numbers config.Numbers
	encode  func(T) int64
	decode  func(int64) T
}

// Range is the integers from low to high.
func Range(low, high int64) Values[int64] {
	same := func(n int64) int64 { return n }
	return Values[int64]{config.Integers(low, high), same, same}
}

// Words is a choice among words in lower case.
func Words(words ...string) Values[string] { return choice(config.Words(words), words) }

// YesNo is a boolean.
func YesNo() Values[bool] { return choice(config.YesNo, []bool{false, true}) }

func choice[T comparable](numbers config.Numbers, list []T) Values[T] {
	return Values[T]{numbers, func(v T) int64 { return int64(slices.Index(list, v)) }, func(n int64) T { return list[n] }}
}

// Setting finds a module's setting on any node. Its methods need no lane.
type Setting[T any] struct {
	number int
	values Values[T]
}

// NewSetting adds a setting to CONFIG, the config file and the flags. Its name should start with the module's.
func NewSetting[T any](name string, initial T, values Values[T], summary string) *Setting[T] {
	number := engine.RegisterSetting(values.encode(initial))
	config.Extend(number, name, values.encode(initial), values.numbers, summary)
	return &Setting[T]{number, values}
}

// Get returns the value in force.
func (s *Setting[T]) Get(c *engine.Call) T { return s.values.decode(c.Setting(s.number)) }

// Text returns the value as CONFIG GET does.
func (s *Setting[T]) Text(c *engine.Call) string { return s.values.numbers.Format(c.Setting(s.number)) }

// Set does what CONFIG SET does with that text. Its error is only the cause, and no whole reply.
func (s *Setting[T]) Set(c *engine.Call, text string) error {
	n, err := s.values.numbers.Parse(text)
	if err == nil {
		c.AlterSetting(s.number, n)
	}
	return err
}
