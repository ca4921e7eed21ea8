package syntax

const unaryPower = 8

// power says how tightly a binary operator binds on each side, or 0 for any
// other token.
func power(op string) (left, right int) {
	switch op {
	case "or":
		return 1, 1
	case "and":
		return 2, 2
	case "<", ">", "<=", ">=", "==", "~=":
		return 3, 3
	case "..":
		return 5, 4
	case "+", "-":
		return 6, 6
	case "*", "/", "%":
		return 7, 7
	case "^":
		return 10, 9
	}
	return 0, 0
}

func (p *parser) expression() Expr { return p.tighterThan(0) }

func (p *parser) expressions() (list []Expr) {
	for more := true; more; more = p.accept(",") {
		list = append(list, p.expression())
	}
	return list
}

func (p *parser) tighterThan(limit int) Expr {
	p.deepen()
	defer p.endChain(p.beginChain())
	e := p.operand()
	for left, right := power(p.kind); left > limit; left, right = power(p.kind) {
		b := &Binary{Op: p.kind, Left: e}
		p.lengthen()
		p.next()
		b.Right = p.tighterThan(right)
		e, b.Line = b, p.lastLine
	}
	p.levels--
	return e
}

func (p *parser) operand() Expr {
	switch t := p.token; {
	case p.accept("not") || p.accept("-") || p.accept("#"):
		operand := p.tighterThan(unaryPower)
		if n, ok := operand.(*Number); ok && t.kind == "-" {
			return &Number{Value: -n.Value}
		}
		return &Unary{Op: t.kind, Operand: operand, Line: p.lastLine}
	case p.accept(numberToken):
		value, _ := ParseNumber(t.text)
		return &Number{Value: value}
	case p.accept(stringToken):
		return &String{Value: t.text}
	case p.accept("nil"):
		return &Nil{}
	case p.accept("true") || p.accept("false"):
		return &Bool{Value: t.kind == "true"}
	case p.kind == "...":
		if p.function.UsesVararg = true; !p.function.Variadic {
			p.fail("cannot use '...' outside a vararg function")
		}
		p.next()
		return &Vararg{}
	case p.kind == "{":
		return p.table()
	case p.accept("function"):
		return p.functionBody(p.line, false)
	}
	return p.suffixed()
}

// suffixed parses a name or a parenthesis, and the indexes and calls after it.
func (p *parser) suffixed() Expr {
	defer p.endChain(p.beginChain())
	var e Expr
	switch line := p.line; {
	case p.kind == nameToken:
		e = p.reference()
	case p.accept("("):
		e = &Paren{Inner: p.expression()}
		p.closing(")", "(", line)
	default:
		p.fail("unexpected symbol")
	}
	for ; ; p.lengthen() {
		switch {
		case p.accept("."):
			key := &String{Value: p.name()}
			e = &Index{Table: e, Key: key, Line: p.lastLine}
		case p.accept("["):
			key := p.expression()
			p.expect("]")
			e = &Index{Table: e, Key: key, Line: p.lastLine}
		case p.accept(":"):
			e = p.call(e, p.name())
		case p.kind == "(" || p.kind == "{" || p.kind == stringToken:
			e = p.call(e, "")
		default:
			return e
		}
	}
}

func (p *parser) call(callee Expr, method string) Expr {
	c := &Call{Callee: callee, Method: method, Line: p.line}
	switch p.kind {
	case "{", stringToken:
		c.Args = []Expr{p.operand()}
	case "(":
		if p.line != p.lastLine {
			p.fail("ambiguous syntax (function call x new statement)")
		}
		if p.next(); p.kind != ")" {
			c.Args = p.expressions()
		}
		p.closing(")", "(", c.Line)
	default:
		p.fail("function arguments expected")
	}
	return c
}

func (p *parser) table() Expr {
	t, line := &Table{}, p.line
	p.next()
	for more := true; more && p.kind != "}"; more = p.accept(",") || p.accept(";") {
		var f Field
		if p.accept("[") {
			f.Key = p.expression()
			p.expect("]")
		} else if ahead := p.scanner; p.kind == nameToken {
			if ahead.next(); ahead.kind == "=" {
				f.Key = &String{Value: p.name()}
			}
		}
		if f.Key != nil {
			p.expect("=")
		}
		f.Value = p.expression()
		f.Line = p.lastLine
		t.Fields = append(t.Fields, f)
	}
	p.closing("}", "{", line)
	return t
}
