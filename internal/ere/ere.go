// Package ere matches bytes against POSIX extended regular expressions, in the
// dialect that Redis's ARGREP accepts.
//
// It rewrites a pattern for package regexp, so a match takes time in proportion
// to the text's length and the expression's Steps. Each byte is one character,
// and only ASCII letters have a case.
package ere

import (
	"errors"
	"io"
	"regexp"
	"slices"
	"unicode/utf8"
)

// Expression is a compiled pattern, for one goroutine at a time.
type Expression struct {
	// Steps is the pattern's size with its counted repeats written out.
	Steps int

	compiled *regexp.Regexp
	reader   latin1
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
	compiled, err := regexp.Compile(whole.source)
	if err != nil { // The syntax is sound, so this is one of regexp's limits.
		return nil, errTooLarge
	}
	return &Expression{Steps: whole.steps, compiled: compiled}, nil
}

// Match reports whether the pattern occurs in text.
func (e *Expression) Match(text []byte) bool {
	if !slices.ContainsFunc(text, func(b byte) bool { return b >= utf8.RuneSelf }) {
		return e.compiled.Match(text)
	}
	e.reader = text
	return e.compiled.MatchReader(&e.reader)
}

// latin1 reads each byte as the character of that number.
type latin1 []byte

func (r *latin1) ReadRune() (c rune, size int, err error) {
	if len(*r) == 0 {
		return 0, 0, io.EOF
	}
	c, *r = rune((*r)[0]), (*r)[1:]
	return c, 1, nil
}
