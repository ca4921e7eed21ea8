package path

import (
	"bytes"
	"regexp"
	"regexp/syntax"

	"github.com/shoal/shoal/engine/modules/json/doc"
)

type operator uint8

// Those up to opMatch are in the order of comparisons.
const (
	opEqual operator = iota
	opUnequal
	opAtLeast
	opAtMost
	opAbove
	opBelow
	opMatch
	opExists
	opAnd
	opOr
)

var comparisons = [...]string{"==", "!=", ">=", "<=", ">", "<", "=~"}

type filter struct {
	operator    operator
	parts       []*filter // of opAnd and opOr
	left, right term
}

// term is a literal, or else a path from the root or from the value being tested.
type term struct {
	literal  doc.Value
	fromRoot bool
	segments []segment
}

const maxPatternBytes = 1024

func (p *parser) alternatives() *filter {
	if p.depth++; p.depth > doc.MaxDepth {
		p.fail("recursion limit exceeded")
		return nil
	}
	f := p.joined(opOr, "||", func() *filter { return p.joined(opAnd, "&&", p.condition) })
	p.depth--
	return f
}

func (p *parser) joined(by operator, token string, part func() *filter) *filter {
	parts := []*filter{part()}
	for p.take(token) {
		parts = append(parts, part())
	}
	if len(parts) == 1 {
		return parts[0]
	}
	return &filter{operator: by, parts: parts}
}

func (p *parser) condition() *filter {
	if p.take("(") {
		f := p.alternatives()
		p.need(")")
		return f
	}
	f := &filter{left: p.term()}
	for f.operator < opExists && !p.take(comparisons[f.operator]) {
		f.operator++
	}
	if f.operator == opExists {
		return f
	}
	p.peek()
	start := p.at
	if f.right = p.term(); f.operator == opMatch && f.right.literal.Exists() && f.right.literal.Kind() == doc.String {
		if _, fault := parsePattern(f.right.literal.Text()); fault != "" {
			p.at = start
			p.fail("invalid regular expression: " + fault)
		}
	}
	return f
}

func parsePattern(text []byte) (tree *syntax.Regexp, fault string) {
	if len(text) > maxPatternBytes {
		return nil, syntax.ErrLarge.String()
	}
	tree, err := syntax.Parse(string(text), syntax.Perl)
	if err != nil {
		return nil, err.Error()
	}
	return tree, ""
}

func (p *parser) term() term {
	c := p.peek()
	switch c {
	case '@', '$':
		p.at++
		return term{fromRoot: c == '$', segments: p.segments(nil, true)}
	case '"', '\'':
		return term{literal: p.literals.String(p.quoted(), nil)}
	}
	start := p.at
	for p.at < len(p.text) && (inName[p.text[p.at]] || p.text[p.at] == '.') {
		p.at++
	}
	v, _, err := p.literals.Parse(p.text[start:p.at], 0)
	if err != nil {
		p.at = start
		p.expected("'@', '$', '(', <number>, <string>, true, false, null")
	}
	return term{literal: v}
}

// passes tests a value. A comparison holds if it does for any two values of its sides.
func (f *Finder) passes(test *filter, v doc.Value) bool {
	if test.parts != nil {
		for _, part := range test.parts {
			if passed := f.passes(part, v); passed == (test.operator == opOr) {
				return passed
			}
		}
		return test.operator == opAnd
	}
	start := len(f.operands)
	f.evaluate(&test.left, v)
	middle := len(f.operands)
	held := middle > start
	if held && test.operator != opExists {
		f.evaluate(&test.right, v)
		held = f.anyPair(test.operator, f.operands[start:middle], f.operands[middle:])
	}
	f.operands = f.operands[:start]
	return held != (test.operator == opUnequal)
}

// evaluate adds a term's values to the operands.
func (f *Finder) evaluate(t *term, v doc.Value) {
	if t.literal.Exists() {
		f.operands = append(f.operands, t.literal)
		f.Spend(1)
		return
	}
	if t.fromRoot {
		v = f.root
	}
	f.filtering++
	f.visit(t.segments, v)
	f.filtering--
}

func (f *Finder) anyPair(op operator, left, right []doc.Value) bool {
	for _, a := range left {
		for _, b := range right {
			if !f.Spend(1) {
				return false
			}
			if f.compare(op, a, b) {
				return true
			}
		}
	}
	return false
}

// compare takes opUnequal for opEqual.
func (f *Finder) compare(op operator, a, b doc.Value) bool {
	order := 0
	switch kind := a.Kind(); {
	case op == opMatch:
		return kind == doc.String && b.Kind() == doc.String && f.matchesPattern(a.Text(), b.Text())
	case kind.IsNumber() && b.Kind().IsNumber():
		order = doc.CompareNumbers(a, b)
	case kind != b.Kind():
		return false
	case kind.IsContainer():
		return op <= opUnequal && f.Spend(b.Size()/2) && a.Equal(b, false)
	case kind == doc.String:
		f.Spend(min(a.Size(), b.Size()) / bytesPerStep)
		order = bytes.Compare(a.Text(), b.Text())
	case a.Bool() && !b.Bool():
		order = 1
	case b.Bool() && !a.Bool():
		order = -1
	}
	switch op {
	case opAtLeast:
		return order >= 0
	case opAtMost:
		return order <= 0
	case opAbove:
		return order > 0
	case opBelow:
		return order < 0
	}
	return order == 0
}

// pattern is a compiled regular expression, or an invalid one from a document, which matches nothing.
type pattern struct {
	*regexp.Regexp
	instructions int
}

func (f *Finder) matchesPattern(text, source []byte) bool {
	const stepsToCompile, instructionsPerStep = 16, 8
	if !f.Spend(len(source) / bytesPerStep) {
		return false
	}
	p, known := f.patterns[string(source)]
	if !known {
		if tree, fault := parsePattern(source); fault == "" {
			program, _ := syntax.Compile(tree.Simplify())
			p.instructions = len(program.Inst)
		}
		if f.Spend(stepsToCompile*(len(source)+p.instructions)) && p.instructions > 0 {
			p.Regexp, _ = regexp.Compile(string(source))
		}
		if f.patterns == nil {
			f.patterns = map[string]pattern{}
		}
		f.patterns[string(source)] = p
	}
	return p.Regexp != nil && f.Spend((len(text)+1)*p.instructions/instructionsPerStep) && p.Match(text)
}
