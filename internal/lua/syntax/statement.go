package syntax

func (p *parser) atBlockEnd() bool {
	switch p.kind {
	case "else", "elseif", "end", "until", endToken:
		return true
	}
	return false
}

// block parses statements in the scope of some variables.
func (p *parser) block(variables ...*Variable) []Stmt {
	outer := len(p.locals)
	p.declare(variables...)
	body := p.statements()
	p.forget(outer)
	return body
}

func (p *parser) statements() (body []Stmt) {
	p.deepen()
	for last := false; !last && !p.atBlockEnd(); p.accept(";") {
		last = p.kind == "return" || p.kind == "break"
		body = append(body, p.statement())
	}
	p.levels--
	return body
}

func (p *parser) statement() Stmt {
	switch line := p.line; {
	case p.accept("if"):
		return p.conditional(line)
	case p.accept("while"):
		condition := p.expression()
		return &While{Branch: Branch{condition, p.loopBody("while", line)}, Line: line}
	case p.accept("do"):
		body := p.block()
		p.closing("end", "do", line)
		return &Do{Body: body}
	case p.accept("for"):
		return p.forLoop(line)
	case p.accept("repeat"):
		return p.repeatLoop(line)
	case p.accept("function"):
		return p.namedFunction(line)
	case p.accept("local"):
		return p.declaration()
	case p.accept("return"):
		if p.atBlockEnd() || p.kind == ";" {
			return &Return{}
		}
		return &Return{Values: p.expressions()}
	case p.accept("break"):
		if p.loops == 0 {
			p.fail("no loop to break")
		}
		return &Break{}
	}
	first := p.suffixed()
	if call, ok := first.(*Call); ok {
		return call
	}
	return p.assignment(first)
}

func (p *parser) conditional(line int) Stmt {
	s := &If{}
	for more := true; more; more = p.accept("elseif") {
		condition := p.expression()
		p.expect("then")
		s.Branches = append(s.Branches, Branch{condition, p.block()})
	}
	if p.accept("else") {
		s.Else = p.block()
	}
	p.closing("end", "if", line)
	return s
}

func (p *parser) loopBody(opener string, line int, variables ...*Variable) []Stmt {
	p.expect("do")
	p.loops++
	body := p.block(variables...)
	p.loops--
	p.closing("end", opener, line)
	return body
}

func (p *parser) repeatLoop(line int) Stmt {
	s, outer := &Repeat{Line: line}, len(p.locals)
	p.loops++
	s.Body = p.statements()
	p.loops--
	p.closing("until", "repeat", line)
	s.Condition = p.expression()
	p.forget(outer)
	return s
}

func (p *parser) forLoop(line int) Stmt {
	variables := p.variables()
	if len(variables) == 1 && p.kind != "in" {
		if !p.accept("=") {
			p.fail("'=' or 'in' expected")
		}
		s := &CountedFor{Variable: variables[0], Range: [3]Expr{p.expression(), nil, &Number{Value: 1}}, Line: line}
		p.expect(",")
		if s.Range[1] = p.expression(); p.accept(",") {
			s.Range[2] = p.expression()
		}
		s.Body = p.loopBody("for", line, variables...)
		return s
	}
	p.expect("in")
	values := p.expressions()
	return &GenericFor{Variables: variables, Values: values, Body: p.loopBody("for", line, variables...), Line: line}
}

func (p *parser) namedFunction(line int) Stmt {
	target, isMethod, links := p.reference(), false, p.beginChain()
	for !isMethod && (p.kind == "." || p.kind == ":") {
		isMethod = p.kind == ":"
		p.lengthen()
		p.next()
		target = &Index{Table: target, Key: &String{Value: p.name()}, Line: line}
	}
	p.endChain(links)
	return &Assign{Targets: []Expr{p.target(target)}, Values: []Expr{p.functionBody(line, isMethod)}, Line: line}
}

func (p *parser) declaration() Stmt {
	if p.accept("function") {
		v := p.variable(p.name())
		p.declare(v)
		return &DeclareFunction{Variable: v, Function: p.functionBody(p.line, false)}
	}
	s := &Declare{Variables: p.variables()}
	if p.accept("=") {
		s.Values = p.expressions()
	}
	for i := range min(len(s.Variables), len(s.Values)) {
		s.Variables[i].Value = s.Values[i]
	}
	p.declare(s.Variables...)
	return s
}

func (p *parser) assignment(first Expr) Stmt {
	targets := []Expr{p.target(first)}
	for p.accept(",") {
		targets = append(targets, p.target(p.suffixed()))
	}
	p.expect("=")
	values := p.expressions()
	return &Assign{Targets: targets, Values: values, Line: p.lastLine}
}

func (p *parser) target(e Expr) Expr {
	switch e := e.(type) {
	case *Local:
		e.Assigned = true
	case *Global, *Index:
	default:
		p.fail("syntax error")
	}
	return e
}
