package syntax

import "fmt"

const (
	// MaxSourceBytes bounds the memory that a tree can take.
	MaxSourceBytes = 8 << 20
	// maxLevels and maxLocals are Lua's own.
	maxLevels = 200
	maxLocals = 200
	// maxLinks bounds chains such as a+b+c and a.b.c, which deepen the tree
	// without nesting.
	maxLinks = 10_000
)

type parser struct {
	scanner
	scope
	// visible has the declarations in force for each name, the innermost last.
	visible map[string][]*Variable
	levels  int
	// links is the height so far of the current chain, with that of its highest part.
	links int
}

// scope is the function being parsed.
type scope struct {
	function *Function
	locals   []*Variable
	loops    int
}

// Parse reads a chunk. Its error is an *Error.
func Parse(source string) (chunk *Function, err error) {
	if len(source) > MaxSourceBytes {
		return nil, &Error{1, fmt.Sprintf("chunk is longer than %d bytes", MaxSourceBytes)}
	}
	defer Catch(&err)
	p := &parser{scanner: scanner{rest: source, line: 1}, visible: map[string][]*Variable{}}
	p.function = &Function{Variadic: true}
	p.next()
	p.function.Body = p.block()
	p.expect(endToken)
	return p.function, nil
}

// Catch, when deferred, turns a panic with an *Error into that error.
func Catch(err *error) {
	switch caught := recover().(type) {
	case nil:
	case *Error:
		*err = caught
	default:
		panic(caught)
	}
}

// TooMany is the error for a function that is past one of Lua's limits.
func (f *Function) TooMany(line, limit int, what string) *Error {
	where := "main function"
	if f.Line != 0 {
		where = fmt.Sprintf("function at line %d", f.Line)
	}
	return &Error{line, fmt.Sprintf("%s has more than %d %s", where, limit, what)}
}

func (p *parser) fail(message string) { p.failNear(p.String(), message) }

func (p *parser) accept(kind string) bool {
	found := p.kind == kind
	if found {
		p.next()
	}
	return found
}

func (p *parser) expect(kind string) {
	if !p.accept(kind) {
		p.fail("'" + kind + "' expected")
	}
}

// closing expects the token that matches one opened on a line.
func (p *parser) closing(kind, opener string, line int) {
	if p.kind != kind && line != p.line {
		p.fail(fmt.Sprintf("'%s' expected (to close '%s' at line %d)", kind, opener, line))
	}
	p.expect(kind)
}

func (p *parser) name() string {
	text := p.text
	p.expect(nameToken)
	return text
}

func (p *parser) deepen() {
	if p.levels++; p.levels >= maxLevels {
		panic(&Error{p.line, "chunk has too many syntax levels"})
	}
}

// beginChain returns what endChain takes.
func (p *parser) beginChain() (outer int) {
	outer, p.links = p.links, 0
	return outer
}

// endChain leaves the chain's height to the outer one, whose later links lie on top of it.
func (p *parser) endChain(outer int) { p.links = max(p.links, outer) }

func (p *parser) lengthen() {
	if p.links++; p.links > maxLinks {
		p.fail("function or expression too complex")
	}
}

func (p *parser) variable(name string) *Variable { return &Variable{Name: name, Owner: p.function} }

func (p *parser) variables() (list []*Variable) {
	for more := true; more; more = p.accept(",") {
		list = append(list, p.variable(p.name()))
	}
	return list
}

func (p *parser) declare(variables ...*Variable) {
	if p.locals = append(p.locals, variables...); len(p.locals) > maxLocals {
		panic(p.function.TooMany(p.line, maxLocals, "local variables"))
	}
	for _, v := range variables {
		p.visible[v.Name] = append(p.visible[v.Name], v)
	}
}

// forget ends the scope of all but the first count locals.
func (p *parser) forget(count int) {
	for _, v := range p.locals[count:] {
		p.visible[v.Name] = p.visible[v.Name][:len(p.visible[v.Name])-1]
	}
	p.locals = p.locals[:count]
}

func (p *parser) reference() Expr {
	name := p.name()
	declarations := p.visible[name]
	if len(declarations) == 0 {
		return &Global{Name: name, Line: p.lastLine}
	}
	v := declarations[len(declarations)-1]
	v.Captured = v.Captured || v.Owner != p.function
	return &Local{Variable: v}
}

// functionBody starts at the parameters.
func (p *parser) functionBody(line int, isMethod bool) *Function {
	f, outer := &Function{Line: line}, p.scope
	p.scope = scope{function: f}
	if p.expect("("); isMethod {
		f.Params = append(f.Params, p.variable("self"))
	}
	for more := p.kind != ")"; more; more = !f.Variadic && p.accept(",") {
		if f.Variadic = p.accept("..."); f.Variadic {
			f.Arg = p.variable("arg")
		} else if p.kind == nameToken {
			f.Params = append(f.Params, p.variable(p.name()))
		} else {
			p.fail("<name> or '...' expected")
		}
	}
	if p.declare(f.Params...); f.Variadic {
		p.declare(f.Arg)
	}
	p.expect(")")
	f.Body = p.block()
	p.closing("end", "function", line)
	p.forget(0)
	p.scope = outer
	return f
}
