package query

import "math"

var fieldKindNames = [...]string{
	TextField: "TEXT", TagField: "TAG", NumericField: "NUMERIC",
	GeoField: "GEO", ShapeField: "GEOSHAPE", VectorField: "VECTOR",
}

// A namedField is a field as the query mentions it.
type namedField struct {
	Field
	token token
	known bool
}

// resolve looks a field up. Only dialect 1 lets an unknown one pass.
func (p *parser) resolve(t token) namedField {
	t.text = unescape(t.text)
	f := namedField{token: t}
	if f.Field, f.known = p.Schema.QueryField(t.text); !f.known && p.modern {
		p.failAt(t, "Unknown field")
	}
	return f
}

func (f namedField) is(kind FieldKind) bool { return f.known && f.Kind == kind }

func (p *parser) require(f namedField, kind FieldKind) {
	if p.modern && !f.is(kind) {
		p.failAt(f.token, "Expected a "+fieldKindNames[kind]+" field")
	}
}

// bind points a clause at its field. In dialect 1, a clause on a field that is
// unknown or of another kind matches nothing.
func (p *parser) bind(n *Node, f namedField, kind FieldKind) *Node {
	if !f.is(kind) {
		p.require(f, kind)
		return p.node(Nothing)
	}
	n.Field = f.Number
	return n
}

// fieldClause reads all that starts with @name.
func (p *parser) fieldClause() *Node {
	t := p.take()
	f := p.resolve(t)
	if t.class == tComparison {
		return p.comparison(f, t.operator)
	}
	var mask Mask
	if f.is(TextField) {
		mask = mask.With(f.Bit)
	}
	single := !p.is(tBar)
	for p.accept(tBar) {
		other := p.resolve(p.expect(tWord | tNumber))
		if p.require(other, TextField); other.is(TextField) {
			mask = mask.With(other.Bit)
		}
	}
	p.expect(tColon)
	switch {
	case single && p.accept(tOpenBrace):
		return p.tags(f)
	case single && p.accept(tOpenBracket):
		return p.bracket(f)
	}
	outer := p.mask
	p.mask, p.textOnly = outer.And(mask), p.modern
	n := p.expression(p.reach.field, false)
	p.mask, p.textOnly = outer, false
	p.require(f, TextField)
	return n
}

func (p *parser) atMissing() bool {
	if !p.modern || p.textOnly || !p.is(tWord) || !named(p.text, "ismissing") {
		return false
	}
	ahead := p.lexer
	return ahead.accept(tWord) && ahead.is(tOpenParen)
}

func (p *parser) missing() *Node {
	p.advance()
	p.expect(tOpenParen)
	f := p.resolve(p.expect(tField))
	p.expect(tCloseParen)
	if !f.IndexMissing {
		p.failAt(f.token, "'ismissing' requires defining the field with 'INDEXMISSING'")
	}
	n := p.node(Missing)
	n.Field = f.Number
	return n
}

// tags reads a list after its opening brace.
func (p *parser) tags(f namedField) *Node {
	n := p.node(Tag)
	for more := true; more; more = p.accept(tBar) {
		if p.is(tAffix | tWildcard) {
			n.Children = append(n.Children, p.pattern())
			continue
		}
		tag := p.node(Term)
		first := p.literal()
		value := p.value(first)
		// With no room to spare, the first append copies the borrowed bytes.
		tag.Text, tag.Verbatim = value[:len(value):len(value)], true
		for p.is(p.literals()) {
			tag.Text = append(append(tag.Text, ' '), p.value(p.take())...)
		}
		if len(tag.Text) == 0 && !first.param && f.is(TagField) && !f.IndexEmpty {
			p.fail(errIndexEmpty)
		}
		n.Children = append(n.Children, tag)
	}
	p.expect(tCloseBrace)
	for !p.modern && p.is(tCloseBrace) {
		p.advance()
	}
	return p.bind(n, f, TagField)
}

func (p *parser) comparison(f namedField, operator string) *Node {
	x := p.number(p.operandNumber())
	n := p.node(Numeric)
	n.Range = Range{Min: x, Max: x, MinOpen: operator == ">", MaxOpen: operator == "<"}
	switch operator[0] {
	case '<':
		n.Range.Min = math.Inf(-1)
	case '>':
		n.Range.Max = math.Inf(1)
	case '!':
		return p.negate(p.bind(n, f, NumericField))
	}
	return p.bind(n, f, NumericField)
}
