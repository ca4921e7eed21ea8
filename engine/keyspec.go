package engine

import (
	"iter"
	"slices"

	"github.com/shoal/shoal/internal/num"
)

// KeyFlags say what a command does with a key.
type KeyFlags uint16

// The flags, in COMMAND's order. A key has one of the first four.
const (
	RO KeyFlags = 1 << iota
	RW
	OW
	RM
	Access
	Update
	Insert
	Delete
	// NotKey marks a name that has a slot but no value: a shard channel.
	NotKey
	// Incomplete marks a spec whose description may miss keys.
	Incomplete
	VariableFlags
)

// Names returns the flags as COMMAND lists them.
func (f KeyFlags) Names() []string {
	return bitNames(uint64(f), "RO", "RW", "OW", "RM", "access", "update", "insert", "delete", "not_key", "incomplete", "variable_flags")
}

// KeySpec says where some of a command's keys are among its arguments.
type KeySpec struct {
	Flags KeyFlags
	// First is the index of the first key or, if Counted, of their number.
	First int
	// Last is the index of the last key. A negative one counts from the end.
	Last    int
	Step    int
	Counted bool
	// Keyword, if set, is sought from First on. One key follows it or, with
	// Parts, the first of that many equal parts of the rest are keys.
	Keyword string
	Parts   int
	// Find, in place of the above, returns the index of one key, or 0.
	Find func(args [][]byte) int
	// Range overrides the above, which are then only what COMMAND says.
	Range func(args [][]byte) (first, last int)
	// FlagsFor, beside VariableFlags, returns the flags for one request.
	FlagsFor func(args [][]byte) KeyFlags
}

// KeyAt is the one key at an index.
func KeyAt(index int, flags KeyFlags) KeySpec {
	return KeySpec{Flags: flags, First: index, Last: index, Step: 1}
}

// OneKey is the commonest list of specs: a single key, right after the name.
func OneKey(flags KeyFlags) []KeySpec { return []KeySpec{KeyAt(1, flags)} }

// OneKeyAsAsked is OneKey for a command whose options decide what it does with the key.
func OneKeyAsAsked(atMost KeyFlags, flagsFor func(args [][]byte) KeyFlags) []KeySpec {
	specs := OneKey(atMost | VariableFlags)
	specs[0].FlagsFor = flagsFor
	return specs
}

// KeyRange is the keys from first to last.
func KeyRange(first, last, step int, flags KeyFlags) KeySpec {
	return KeySpec{Flags: flags, First: first, Last: last, Step: step}
}

// CountedKeys is the keys that follow their number, which is at an index.
func CountedKeys(index, step int, flags KeyFlags) KeySpec {
	return KeySpec{Flags: flags, First: index, Step: step, Counted: true}
}

// Span returns the indexes of the spec's keys: from first, by step, to last at
// most. It fails if the arguments give a number of keys that they lack.
func (s *KeySpec) Span(args [][]byte) (first, last, step int, ok bool) {
	switch {
	case s.Range != nil:
		first, last = s.Range(args)
		return first, last, 1, true
	case s.Find != nil:
		index := s.Find(args)
		return max(index, 1), index, 1, true
	case s.Keyword != "":
		at := s.First + slices.IndexFunc(args[min(s.First, len(args)):], func(arg []byte) bool { return Is(arg, s.Keyword) })
		if at < s.First {
			return 1, 0, 1, true
		}
		if s.Parts == 0 {
			return at + 1, min(at+1, len(args)-1), 1, true
		}
		return at + 1, at + (len(args)-at-1)/s.Parts, 1, true
	case s.Counted:
		count, ok := num.ParseInt(args[s.First])
		if !ok || count < 1 || count > int64(len(args)) {
			return 0, 0, 0, false
		}
		last = s.First + 1 + (int(count)-1)*s.Step
		return s.First + 1, last, s.Step, last < len(args)
	case s.Last < 0:
		return s.First, len(args) + s.Last, s.Step, true
	}
	return s.First, min(s.Last, len(args)-1), s.Step, true
}

// KeysIn yields the keys of a request, with their flags. It skips any spec that
// the arguments do not fit.
func (c *Command) KeysIn(args [][]byte) iter.Seq2[[]byte, KeyFlags] {
	return func(yield func([]byte, KeyFlags) bool) {
		for i := range c.Keys {
			first, last, step, ok := c.Keys[i].Span(args)
			flags := c.Keys[i].Flags &^ Incomplete
			if c.Keys[i].FlagsFor != nil {
				flags = c.Keys[i].FlagsFor(args)
			}
			for at := first; ok && at <= last; at += step {
				if !yield(args[at], flags) {
					return
				}
			}
		}
	}
}

// SoleKey returns the index of the only key that the command can touch, or 0.
// A key that its arity does not demand is none.
func (c *Command) SoleKey() int {
	if len(c.Keys) == 1 && c.Keys[0].First == c.Keys[0].Last && c.Keys[0].Keyword == "" && c.Flags&AnyKey == 0 &&
		c.Keys[0].First < max(c.Arity, -c.Arity) {
		return c.Keys[0].First
	}
	return 0
}
