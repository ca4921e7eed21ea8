package expr

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/shoal/shoal/engine"
)

// The limits of an expression.
const (
	// MaxLength is that of its text, in bytes.
	MaxLength = 256 << 10
	// MaxDepth counts nested operands. A chain such as a || b || c counts once.
	MaxDepth = 256
	// MaxBuiltBytes bounds the strings and arrays that are built for one row.
	MaxBuiltBytes = 32 << 20
	// MaxReadBytes bounds what operators and functions read for one row, since
	// nothing interrupts them.
	MaxReadBytes = 1 << 30
)

// Scope says what the names in an expression mean.
type Scope struct {
	// Property returns the position in a row of @name.
	Property func(name string) (int, error)
	// Param, if set, returns the value of $name.
	Param func(name string) ([]byte, bool)
	// Terms, if set, returns the position of the array that matched_terms reads.
	Terms func() int
	// Lenient makes a missing property false, and so any comparison with it,
	// as in FT.CREATE's FILTER. Otherwise it is an error outside exists.
	Lenient bool
}

type operator uint8

const (
	opOr operator = iota
	opAnd
	opEqual
	opUnequal
	opLess
	opAtMost
	opGreater
	opAtLeast
	opAdd
	opSubtract
	opMultiply
	opDivide
	opModulo
	opPower
)

// An operator of a higher level binds more tightly.
const (
	levelOr = iota + 1
	levelAnd
	levelCompare // What ! applies to: !@a == 1 is !(@a == 1).
	levelSum
	levelProduct
	levelPower
	levelSign
)

var operators = map[string]struct {
	op    operator
	level int
}{
	"||": {opOr, levelOr}, "&&": {opAnd, levelAnd},
	"==": {opEqual, levelCompare}, "!=": {opUnequal, levelCompare},
	"<": {opLess, levelCompare}, "<=": {opAtMost, levelCompare},
	">": {opGreater, levelCompare}, ">=": {opAtLeast, levelCompare},
	"+": {opAdd, levelSum}, "-": {opSubtract, levelSum},
	"*": {opMultiply, levelProduct}, "/": {opDivide, levelProduct}, "%": {opModulo, levelProduct},
	"^": {opPower, levelPower},
}

// parser stops at its first error, after which every token is the end.
type parser struct {
	text  string
	scope Scope
	next  token
	depth int
	err   error
}

// Compile parses an expression. The Program keeps nothing that it was lent.
func Compile(text string, scope Scope) (*Program, error) {
	if len(text) > MaxLength {
		return nil, engine.Errorf("SEARCH_LIMIT_OVER An expression may have at most %d bytes", MaxLength)
	}
	p := parser{text: text, scope: scope, next: scan(text, 0)}
	root := p.expression(levelOr)
	if p.next.kind != tokenEnd {
		p.syntaxError(p.next, "")
	}
	if p.err != nil {
		return nil, p.err
	}
	return &Program{root}, nil
}

func (p *parser) fail(err error) node {
	if p.err == nil {
		p.err, p.next = err, token{}
	}
	return literal{}
}

func (p *parser) syntaxError(at token, reason string) node {
	if reason != "" {
		reason = ": " + reason
	}
	return p.fail(engine.Errorf("SEARCH_EXPR Syntax error at offset %d near '%.40s'%s", at.offset, at.text, reason))
}

func (p *parser) take() token {
	t := p.next
	if t.kind != tokenEnd {
		p.next = scan(p.text, t.offset+len(t.text))
	}
	return t
}

func (p *parser) accept(sign string) bool {
	found := p.next.text == sign
	if found {
		p.take()
	}
	return found
}

func (p *parser) expect(sign string) {
	if !p.accept(sign) {
		p.syntaxError(p.next, "expected '"+sign+"'")
	}
}

// expression reads operands joined by operators of at least a level.
func (p *parser) expression(least int) node {
	if p.depth++; p.depth > MaxDepth {
		return p.fail(engine.Errorf("SEARCH_LIMIT_OVER The expression nests more than %d deep at offset %d", MaxDepth, p.next.offset))
	}
	c := &chain{first: p.operand()}
	for previous := 0; operators[p.next.text].level >= least; {
		sign := p.take()
		o := operators[sign.text]
		if o.level == levelCompare && previous == levelCompare {
			return p.syntaxError(sign, "comparisons cannot be chained")
		}
		// Only ^ groups from the right.
		c.links, previous = append(c.links, link{o.op, p.expression(min(o.level+1, levelPower))}), o.level
	}
	if p.depth--; len(c.links) == 0 {
		return c.first
	}
	return c
}

func (p *parser) operand() node {
	t := p.take()
	switch t.kind {
	case tokenNumber:
		x, _ := strconv.ParseFloat(t.text, 64) // Too large is infinite.
		return literal{Number(x)}
	case tokenString:
		return literal{String(unescape(t.text[1 : len(t.text)-1]))}
	case tokenProperty:
		name := string(unescape(t.text[1:]))
		position, err := p.scope.Property(name)
		if err != nil {
			return p.fail(err)
		}
		return &property{name: name, position: position, mayBeMissing: p.scope.Lenient}
	case tokenParam:
		if p.scope.Param != nil {
			if value, ok := p.scope.Param(t.text[1:]); ok {
				return literal{String(value).Clone()}
			}
		}
		return p.fail(engine.Errorf("SEARCH_PARAM_NOT_FOUND Parameter not found `%s`", t.text[1:]))
	case tokenWord:
		return p.word(t)
	}
	switch t.text {
	case "(":
		inner := p.expression(levelOr)
		p.expect(")")
		return inner
	case "!":
		return negation{p.expression(levelCompare)}
	case "-", "+":
		return &chain{literal{Number(0)}, []link{{operators[t.text].op, p.expression(levelSign)}}}
	}
	return p.syntaxError(t, "")
}

func (p *parser) word(t token) node {
	switch {
	case p.accept("("):
		return p.call(t)
	case t.text == "NULL":
		return literal{Null()}
	case t.text == "inf":
		return literal{Number(math.Inf(1))}
	}
	return p.syntaxError(t, fmt.Sprintf("Unknown symbol '%.40s'", t.text))
}

func (p *parser) call(t token) node {
	name := strings.ToLower(t.text)
	f, ok := functions[name]
	if !ok {
		return p.syntaxError(t, fmt.Sprintf("Unknown function name '%.40s'", t.text))
	}
	var args []node
	if !p.accept(")") {
		for more := true; more; more = p.accept(",") {
			args = append(args, p.expression(levelOr))
		}
		p.expect(")")
	}
	if len(args) < f.least || len(args) > f.most {
		expected := strconv.Itoa(f.least)
		if f.most > f.least {
			expected = fmt.Sprintf("between %d and %d", f.least, f.most)
		}
		return p.syntaxError(t, fmt.Sprintf("Function '%s' expects %s arguments, but got %d", t.text, expected, len(args)))
	}
	switch name {
	case "case":
		return &choice{args[0], args[1], args[2]}
	case "exists":
		if property, ok := args[0].(*property); ok {
			property.mayBeMissing = true
		}
	case "matched_terms":
		if p.scope.Terms == nil {
			return literal{Null()}
		}
		args = append([]node{&property{position: p.scope.Terms(), mayBeMissing: true}}, args...)
	}
	return &call{name, f, args}
}
