// Package ere matches bytes against POSIX extended regular expressions, in the
// dialect that Redis's ARGREP accepts.
//
// It rewrites a pattern for package regexp/syntax to compile. A match never goes
// back, and takes at most Steps for each byte. Each byte is one character,
// and only ASCII letters have a case.
package ere

import (
	"errors"
	"regexp/syntax"
	"strings"
	"unicode/utf8"
)

// Expression is a compiled pattern, for one goroutine at a time.
type Expression struct {
	// Steps is the pattern's size with its counted repeats written out.
	Steps int

	program *syntax.Prog
	// required is part of every match.
	required []byte

	states      []state
	rows        map[state]int
	moves       []int32
	cachedBytes int

	// Scratch for step.
	seen    []bool
	waiting []uint32
	next    []byte
}

// invalid is a fault in a pattern. Most are worded as Redis words them.
type invalid string

func (e invalid) Error() string { return "invalid regular expression: " + string(e) }

const (
	errTooLarge invalid = "Too large once repetitions are written out"
	errPattern  invalid = "Invalid regexp"
	errBraces   invalid = "Invalid contents of {}"
	errBracket  invalid = "Missing ']'"
	errRange    invalid = "Invalid character range"
)

var errBackReference = errors.New("regular expression backreferences are not supported")

// Compile refuses a pattern of more than maxSteps.
func Compile(pattern []byte, ignoreCase bool, maxSteps int) (*Expression, error) {
	p := parser{rest: string(pattern), maxSteps: maxSteps, backReference: -1}
	whole := p.alternatives(mode{ignoreCase: ignoreCase}, false)
	switch {
	case p.err != nil:
		return nil, p.err
	case p.backReference > p.groups:
		return nil, invalid("Invalid back reference")
	case p.backReference >= 0:
		return nil, errBackReference
	}
	tree, err := syntax.Parse(whole.source, syntax.Perl)
	if err != nil { // The syntax is sound, so this is one of its limits.
		return nil, errTooLarge
	}
	program, err := syntax.Compile(tree.Simplify())
	if err != nil {
		return nil, err
	}
	e := &Expression{Steps: whole.steps, program: program, rows: map[state]int{}, seen: make([]bool, len(program.Inst))}
	if prefix, _ := program.Prefix(); !strings.ContainsFunc(prefix, func(r rune) bool { return r >= utf8.RuneSelf }) {
		e.required = []byte(prefix)
	}
	e.forget()
	return e, nil
}
