// Package filter compiles and runs VSIM's FILTER expressions, which test the top-level fields of a JSON object.
package filter

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/shoal/shoal/engine"
)

const (
	maxDepth = 128
	maxBytes = 1 << 20
)

type operator struct {
	text       string
	precedence int
	apply      func(a, b *value) float64
}

const (
	powerPrecedence = 5
	notPrecedence   = 6
)

// parser turns an expression into steps in postfix order. After an error it reads nothing more.
type parser struct {
	Filter
	text    string
	at      int
	depth   int
	places  map[string]int
	problem string
}

// Compile's errors are replies.
func Compile(text []byte) (*Filter, error) {
	if len(text) > maxBytes {
		return nil, engine.Errorf("ERR the FILTER expression is longer than %d bytes", maxBytes)
	}
	p := parser{text: string(text), places: map[string]int{}}
	if p.expression(0); p.rest() != "" {
		p.fail("expected an operator")
	}
	if p.problem != "" {
		return nil, engine.Errorf("ERR syntax error in FILTER expression near: %s (offset %d: %s)", engine.Quotable(text[p.at:]), p.at, p.problem)
	}
	return &p.Filter, nil
}

func (p *parser) fail(problem string) {
	if p.problem == "" {
		p.problem = problem
	}
}

// rest skips spaces, and returns what is left to read.
func (p *parser) rest() string {
	if p.problem != "" {
		return ""
	}
	rest := strings.TrimLeft(p.text[p.at:], " \t\r\n\v\f")
	p.at = len(p.text) - len(rest)
	return rest
}

func isLetter(b byte) bool { return 'a' <= b|0x20 && b|0x20 <= 'z' }
func isDigit(b byte) bool  { return '0' <= b && b <= '9' }

func (p *parser) sees(token string) bool {
	after, found := strings.CutPrefix(p.rest(), token)
	return found && (!isLetter(token[0]) || after == "" || !isLetter(after[0]))
}

func (p *parser) takes(token string) bool {
	found := p.sees(token)
	if found {
		p.at += len(token)
	}
	return found
}

// expression reads an operand, and the operators that follow it with at least the given precedence.
func (p *parser) expression(precedence int) {
	p.operand()
	for op := p.operator(); op != nil && op.precedence >= precedence; op = p.operator() {
		p.takes(op.text)
		if op.precedence == powerPrecedence {
			p.nested(powerPrecedence)
		} else {
			p.expression(op.precedence + 1)
		}
		p.steps = append(p.steps, step{apply: op.apply})
	}
}

func (p *parser) operator() *operator {
	for i := range operators {
		if p.sees(operators[i].text) {
			return &operators[i]
		}
	}
	return nil
}

func (p *parser) nested(precedence int) {
	if p.depth++; p.depth > maxDepth {
		p.fail(fmt.Sprintf("nested more than %d deep", maxDepth))
	}
	p.expression(precedence)
	p.depth--
}

func (p *parser) operand() {
	switch {
	case p.takes("("):
		if p.nested(0); !p.takes(")") {
			p.fail("expected an operator or )")
		}
	case p.takes("!"), p.takes("not"):
		p.nested(notPrecedence)
		p.push(value{})
		p.steps = append(p.steps, step{apply: not})
	case p.takes("."):
		p.field()
	case p.takes("["):
		list := value{kind: listKind}
		for p.problem == "" && !p.takes("]") {
			if list.items = append(list.items, p.literal()); !p.takes(",") && !p.sees("]") {
				p.fail("expected , or ]")
			}
		}
		p.push(list)
	default:
		p.push(p.literal())
	}
}

func (p *parser) push(v value) {
	p.steps = append(p.steps, step{operand: len(p.operands)})
	p.operands = append(p.operands, v)
}

func (p *parser) field() {
	start := p.at
	for p.at < len(p.text) && (isLetter(p.text[p.at]) || isDigit(p.text[p.at]) || p.text[p.at] == '_' || p.text[p.at] == '-') {
		p.at++
	}
	name := p.text[start:p.at]
	if name == "" {
		p.fail("expected a field's name")
	}
	if place, known := p.places[name]; known {
		p.steps = append(p.steps, step{operand: place})
		return
	}
	p.places[name] = len(p.operands)
	p.fields = append(p.fields, field{name, len(p.operands)})
	p.push(value{})
}

func (p *parser) literal() value {
	switch {
	case p.sees(`"`), p.sees("'"):
		return p.quoted()
	case p.takes("null"):
		return value{kind: nullKind}
	case p.takes("true"):
		return value{number: 1}
	case p.takes("false"):
		return value{}
	}
	rest, end := p.rest(), 0
	for ; end < len(rest); end++ {
		signed := (rest[end] == '-' || rest[end] == '+') && (end == 0 || rest[end-1]|0x20 == 'e')
		if !signed && !isDigit(rest[end]) && rest[end] != '.' && rest[end]|0x20 != 'e' {
			break
		}
	}
	number, err := strconv.ParseFloat(rest[:end], 64)
	if err != nil {
		p.fail("expected a value")
		return value{}
	}
	p.at += end
	return value{number: number}
}

// quoted reads a string, in which a backslash makes \n, \r and \t, and takes any other character as it is.
func (p *parser) quoted() value {
	var text []byte
	rest := p.rest()
	for i := 1; i < len(rest); i++ {
		b := rest[i]
		if b == rest[0] {
			p.at += i + 1
			return value{kind: textKind, text: string(text)}
		}
		if b == '\\' && i+1 < len(rest) {
			i++
			b = rest[i]
			if control := strings.IndexByte("nrt", b); control >= 0 {
				b = "\n\r\t"[control]
			}
		}
		text = append(text, b)
	}
	p.fail("the string has no end")
	return value{}
}
