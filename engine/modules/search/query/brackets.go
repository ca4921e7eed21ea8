package query

import (
	"bytes"
	"math"
	"slices"
	"strconv"
	"strings"
)

var relationNames = []string{Within: "within", Contains: "contains", Intersects: "intersects", Disjoint: "disjoint"}

// A signed is a number or a parameter, with the marks before it.
type signed struct {
	token
	negative, open bool
}

// bracket reads a numeric range, a circle, a shape or a vector range after its opening bracket.
func (p *parser) bracket(f namedField) *Node {
	if p.modern && p.is(tWord) {
		keyword := p.take()
		if ahead := p.lexer; ahead.accept(tParam) && ahead.is(tCloseBracket) {
			return p.bind(p.shape(keyword), f, ShapeField)
		}
		return p.bind(p.vectorRange(keyword), f, VectorField)
	}
	first := p.bound()
	second := first
	if !p.modern || first.open || !p.is(tCloseBracket) {
		second = p.bound()
	}
	if !p.is(tCloseBracket) && !first.open && !second.open {
		return p.bind(p.circle(first, second), f, GeoField)
	}
	p.expect(tCloseBracket)
	n := p.node(Numeric)
	r := &n.Range
	r.Min, r.MinOpen = p.rangeEnd(first, "lower")
	r.Max, r.MaxOpen = p.rangeEnd(second, "upper")
	if r.Min > r.Max && f.is(NumericField) {
		p.fail("SEARCH_SYNTAX Invalid numeric range (min > max): @%s:[%s %s]",
			excerpt(f.token.text), fixed(r.Min), fixed(r.Max))
	}
	return p.bind(n, f, NumericField)
}

func (p *parser) bound() signed {
	open := p.accept(tOpenParen)
	s := p.operandNumber()
	s.open = open
	return s
}

func (p *parser) operandNumber() signed {
	var s signed
	for p.accept(tMinus) {
		s.negative = !s.negative
	}
	s.token = p.expect(p.literals() & (tNumber | tParam))
	return s
}

func parseNumber(s []byte) (float64, bool) {
	x, err := strconv.ParseFloat(string(s), 64)
	// Too large a number is infinite, and Go's digit separators are not part of this language.
	return x, (err == nil || math.IsInf(x, 0)) && !math.IsNaN(x) && bytes.IndexByte(s, '_') < 0
}

func (s signed) apply(x float64) float64 {
	if s.negative {
		return -x
	}
	return x
}

func (p *parser) number(s signed) float64 {
	value := p.value(s.token)
	x, ok := parseNumber(value)
	if !ok {
		p.badNumber(s.token, value)
	}
	return s.apply(x)
}

func (p *parser) badNumber(t token, value []byte) {
	p.fail("SEARCH_NUMERIC_VALUE_INVALID Invalid numeric value (%s) for parameter `%s`", excerpt(value), excerpt(t.text))
}

// rangeEnd is number for an end of a range, where a parameter may be "(5" to leave the end out.
func (p *parser) rangeEnd(s signed, which string) (x float64, open bool) {
	value, open := bytes.CutPrefix(p.value(s.token), []byte("("))
	x, ok := parseNumber(value)
	if !ok {
		p.fail("SEARCH_PARSE_ARGS Bad %s range: %s", which, excerpt(value))
	}
	return s.apply(x), open || s.open
}

func (p *parser) circle(lon, lat signed) *Node {
	radius, unit := p.operandNumber(), p.literal()
	p.expect(tCloseBracket)
	c := &Circle{Lon: p.number(lon), Lat: p.number(lat), Radius: p.number(radius)}
	c.Unit = strings.ToLower(string(p.value(unit)))
	switch {
	case metersPerUnit[c.Unit] == 0:
		p.fail("SEARCH_SYNTAX Invalid GeoFilter unit")
	case math.Abs(c.Lon) > 180 || math.Abs(c.Lat) > 90:
		p.fail("SEARCH_SYNTAX Invalid GeoFilter lat/lon")
	case c.Radius <= 0:
		p.fail("SEARCH_SYNTAX Invalid GeoFilter radius")
	}
	n := p.node(Geo)
	n.Circle = c
	return n
}

func (p *parser) shape(keyword token) *Node {
	relation := slices.IndexFunc(relationNames, func(name string) bool { return named(keyword.text, name) })
	if relation < 0 {
		p.failAt(keyword, "Syntax error: Expecting a geoshape predicate")
	}
	n := p.node(Shape)
	n.Relation, n.Text = Relation(relation), p.value(p.expect(tParam))
	p.expect(tCloseBracket)
	return n
}
