package query

import (
	"bytes"
	"fmt"
)

const (
	tOperand = tWord | tNumber | tQuoted | tParam | tField | tComparison | tAffix | tWildcard |
		tMinus | tTilde | tPercent | tOpenParen
	tAnything = tOperand | tBar | tArrow
	// tClinging stay with a preceding sign or modifier from dialect 2 on, though a
	// plain word does not: -a b* is -(a b*). Queries written for Redis depend on it.
	tClinging = tNumber | tParam | tAffix | tWildcard | tPercent
)

// A reach gives, for each operator, the tokens that prolong its right operand.
// That is all the precedence there is.
type reach struct{ and, or, not, optional, field class }

var (
	classicReach = reach{
		and:      tBar | tArrow,
		or:       tArrow,
		not:      tAnything &^ (tMinus | tTilde | tQuoted),
		optional: tAnything &^ tTilde,
		field:    tBar | tArrow,
	}
	modernReach = reach{
		and:      tArrow,
		or:       tAnything &^ tBar,
		not:      tClinging | tArrow,
		optional: tClinging | tArrow,
		field:    tClinging,
	}
)

// A parser keeps its first error and from then on sees only the end of the
// text, so its methods need not check. They return nil for a dropped stop word.
type parser struct {
	lexer
	Options
	reach        *reach
	mask         Mask
	textOnly     bool // Under a modifier, where dialect 2 allows no other field.
	sawPhonetic  bool
	depth, nodes int
	paramsByName map[string][]byte
	paramBytes   int
	err          error
}

// Parse reads a query. Without an error the tree is never nil; an error's text is the reply.
func Parse(source []byte, options Options) (*Node, error) {
	if len(source) > MaxLength {
		return nil, fmt.Errorf("SEARCH_LIMIT_OVER Query is longer than %d bytes", MaxLength)
	}
	p := parser{Options: options, reach: &classicReach, mask: AllFields}
	p.source = source
	if options.Dialect >= 2 {
		p.modern, p.reach = true, &modernReach
	}
	p.advance()
	var root *Node
	switch {
	case p.is(tEnd):
	case p.acceptStar():
		root = p.node(All)
	default:
		root = p.expression(tAnything, true)
	}
	if p.modern && p.accept(tArrow) {
		root = p.nearest(root)
	}
	p.expect(tEnd)
	if root == nil {
		root = p.node(Nothing)
	}
	if p.sawPhonetic {
		p.passPhonetic(root, Unset)
	}
	if p.err != nil {
		return nil, p.err
	}
	return root, nil
}

// acceptStar moves past a lone *, which from dialect 2 on may be in parentheses.
func (p *parser) acceptStar() bool {
	if !p.is(tStar | tOpenParen) {
		return false
	}
	ahead, open := p.lexer, 0
	for p.modern && ahead.accept(tOpenParen) {
		open++
	}
	if !ahead.accept(tStar) {
		return false
	}
	p.lexer = ahead
	for range open {
		p.expect(tCloseParen)
	}
	return true
}

// expression reads an operand, and more for as long as the next token is in
// prolonging. Only the whole query may be the filter of a KNN.
func (p *parser) expression(prolonging class, whole bool) *Node {
	left := p.operand()
	for p.is(prolonging) {
		switch {
		case p.is(tArrow):
			if ahead := p.lexer; whole && p.modern && ahead.accept(tArrow) && ahead.is(tOpenBracket) {
				return left
			}
			p.advance()
			p.attributes(left)
		case p.accept(tBar):
			left = p.join(Or, left, p.expression(p.reach.or, false))
		default:
			left = p.join(And, left, p.expression(p.reach.and, false))
		}
	}
	return left
}

func (p *parser) operand() *Node {
	if !p.is(tOpenParen | tMinus | tTilde | tField | tComparison) {
		return p.leaf()
	}
	if p.depth++; p.depth > MaxDepth {
		p.fail("SEARCH_LIMIT_OVER Query nests deeper than %d at offset %d", MaxDepth, p.offset)
		return nil
	}
	var n *Node
	switch {
	case p.accept(tOpenParen):
		n = p.expression(tAnything, false)
		p.expect(tCloseParen)
	case p.accept(tMinus):
		n = p.negate(p.expression(p.reach.not, false))
	case p.accept(tTilde):
		n = p.wrap(Optional, p.expression(p.reach.optional, false))
	case p.textOnly:
		p.unexpected()
	default:
		n = p.fieldClause()
	}
	p.depth--
	return n
}

func (p *parser) node(kind Kind) *Node {
	if p.nodes++; p.nodes > MaxNodes {
		p.fail("SEARCH_LIMIT_OVER Query has more than %d parts at offset %d", MaxNodes, p.offset)
	}
	return &Node{Kind: kind, Slop: NoSlop, Mask: p.mask, Weight: 1}
}

func (p *parser) wrap(kind Kind, child *Node) *Node {
	if child == nil {
		return nil
	}
	n := p.node(kind)
	n.Children = append(make([]*Node, 0, 2), child)
	return n
}

func (p *parser) negate(n *Node) *Node {
	if n != nil && n.Kind == Not {
		return n.Children[0]
	}
	return p.wrap(Not, n)
}

// join makes one And or Or of two operands, flat where that changes no meaning.
func (p *parser) join(kind Kind, left, right *Node) *Node {
	switch {
	case left == nil:
		return right
	case right == nil:
		return left
	case !p.isBare(left, kind):
		left = p.wrap(kind, left)
	}
	if p.modern && p.isBare(right, kind) {
		left.Children = append(left.Children, right.Children...)
	} else {
		left.Children = append(left.Children, right)
	}
	return left
}

// isBare reports whether n is of the kind, with no modifier or attribute of its own.
func (p *parser) isBare(n *Node, kind Kind) bool {
	return n.Kind == kind && n.Mask == p.mask && n.Weight == 1 && n.Slop == NoSlop &&
		n.InOrder == Unset && n.Phonetic == Unset
}

// value returns what a token stands for: its text unescaped, or its parameter untouched.
func (p *parser) value(t token) []byte {
	if !t.param {
		return unescape(t.text)
	}
	value, found := p.lookUp(t.text)
	if !found {
		p.fail("SEARCH_PARAM_NOT_FOUND Parameter not found `%s`", excerpt(t.text))
	}
	if p.paramBytes += len(value); p.paramBytes > MaxParamBytes {
		p.fail("SEARCH_LIMIT_OVER Query uses more than %d bytes of parameters", MaxParamBytes)
		return nil
	}
	return value
}

func (p *parser) lookUp(name []byte) ([]byte, bool) {
	const few = 8
	if len(p.Params) <= few {
		for _, param := range p.Params {
			if bytes.Equal(param.Name, name) {
				return param.Value, true
			}
		}
		return nil, false
	}
	if p.paramsByName == nil {
		p.paramsByName = make(map[string][]byte, len(p.Params))
		for _, param := range p.Params {
			p.paramsByName[string(param.Name)] = param.Value
		}
	}
	value, found := p.paramsByName[string(name)]
	return value, found
}
