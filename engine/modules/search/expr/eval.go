package expr

import (
	"math"
	"slices"

	"github.com/shoal/shoal/engine"
)

const (
	errNotNumber  engine.Error = "SEARCH_NUMERIC_VALUE_INVALID Invalid numeric value"
	errConversion engine.Error = "SEARCH_NUMERIC_VALUE_INVALID Error converting string"
)

var (
	errBuilt = engine.Errorf("SEARCH_LIMIT_OVER Expressions may build at most %d bytes for a row", MaxBuiltBytes)
	errRead  = engine.Errorf("SEARCH_LIMIT_OVER Expressions may read at most %d bytes for a row", MaxReadBytes)
)

// Program is a compiled expression. Goroutines may share it, each with its own Scratch.
type Program struct{ root node }

// Scratch holds what programs build. Its zero value is ready for use.
type Scratch struct {
	text      []byte
	itemBytes int
	readBytes int
	args      []Value
	err       error // The first of this evaluation.
}

// Reset reuses the memory of all results so far. Call it between rows.
func (s *Scratch) Reset() { s.text, s.itemBytes, s.readBytes = s.text[:0], 0, 0 }

// Work returns the bytes that have been built or read since Reset.
func (s *Scratch) Work() int { return s.builtBytes() + s.readBytes }

func (s *Scratch) read(bytes int) {
	if s.readBytes += bytes; s.readBytes > MaxReadBytes {
		s.fail(errRead)
	}
}

func (s *Scratch) builtBytes() int { return len(s.text) + s.itemBytes }

func (s *Scratch) fail(err error) Value {
	if s.err == nil {
		s.err = err
	}
	return Value{}
}

// write adds to the string that is being built.
func (s *Scratch) write(text []byte) {
	if s.builtBytes()+len(text) > MaxBuiltBytes {
		s.fail(errBuilt)
		return
	}
	s.text = append(s.text, text...)
}

// since returns what has been written from an offset on.
func (s *Scratch) since(start int) Value { return String(slices.Clip(s.text[start:])) }

// Eval computes the expression for a row. The result borrows from the row and from s.
func (p *Program) Eval(row []Value, s *Scratch) (Value, error) {
	s.err = nil
	v := p.root.eval(row, s)
	return v, s.err
}

// Holds reports whether the expression is true of a row, without an error. It resets s.
func (p *Program) Holds(row []Value, s *Scratch) bool {
	s.Reset()
	v, err := p.Eval(row, s)
	return err == nil && v.IsTrue()
}

type node interface {
	eval(row []Value, s *Scratch) Value
}

type literal struct{ value Value }

func (l literal) eval([]Value, *Scratch) Value { return l.value }

type property struct {
	name         string
	position     int
	mayBeMissing bool
}

func (p *property) eval(row []Value, s *Scratch) Value {
	if row[p.position].kind == KindMissing && !p.mayBeMissing {
		return s.fail(engine.Errorf("SEARCH_VALUE_NOT_FOUND Could not find the value for a parameter name, consider using EXISTS if applicable for %s", p.name))
	}
	return row[p.position]
}

type negation struct{ operand node }

func (n negation) eval(row []Value, s *Scratch) Value {
	v := n.operand.eval(row, s)
	return Bool(!v.IsTrue())
}

// choice is case(), which computes only the branch that it takes.
type choice struct{ condition, then, otherwise node }

func (c *choice) eval(row []Value, s *Scratch) Value {
	if v := c.condition.eval(row, s); v.IsTrue() {
		return c.then.eval(row, s)
	}
	return c.otherwise.eval(row, s)
}

// chain applies operators from left to right, so that a long one needs no deep stack.
type chain struct {
	first node
	links []link
}

type link struct {
	op      operator
	operand node
}

func (c *chain) eval(row []Value, s *Scratch) Value {
	left := c.first.eval(row, s)
	for _, l := range c.links {
		if s.err != nil {
			break
		}
		if l.op <= opAnd && left.IsTrue() == (l.op == opOr) {
			left = Bool(l.op == opOr)
			continue
		}
		right := l.operand.eval(row, s)
		if left.kind > KindNumber || right.kind > KindNumber {
			s.read(RowBytes([]Value{left, right}))
		}
		switch {
		case l.op <= opAnd:
			left = Bool(right.IsTrue())
		case l.op <= opAtLeast:
			left = Bool(l.op.compare(&left, &right, s))
		default:
			x, ok1 := left.Float()
			y, ok2 := right.Float()
			if !ok1 || !ok2 {
				return s.fail(errNotNumber)
			}
			left = Number(l.op.compute(x, y))
		}
	}
	return left
}

func (op operator) compute(x, y float64) float64 {
	switch op {
	case opAdd:
		return x + y
	case opSubtract:
		return x - y
	case opMultiply:
		return x * y
	case opDivide:
		return x / y
	case opModulo:
		return math.Mod(x, y)
	}
	return math.Pow(x, y)
}

// compare reads a string as a number when the other side is one.
func (op operator) compare(a, b *Value, s *Scratch) bool {
	if a.kind == KindMissing || b.kind == KindMissing {
		return false
	}
	var x, y float64
	if min(a.kind, b.kind) == KindNumber && max(a.kind, b.kind) <= KindString {
		var ok1, ok2 bool
		x, ok1 = a.Float()
		y, ok2 = b.Float()
		if !ok1 || !ok2 {
			if op > opUnequal {
				s.fail(errConversion)
			}
			return op == opUnequal
		}
	} else {
		x = float64(Compare(a, b))
	}
	switch op {
	case opEqual:
		return x == y
	case opUnequal:
		return x != y
	case opLess:
		return x < y
	case opAtMost:
		return x <= y
	case opGreater:
		return x > y
	}
	return x >= y
}

type call struct {
	name string
	function
	args []node
}

func (c *call) eval(row []Value, s *Scratch) (result Value) {
	base := len(s.args)
	for i, arg := range c.args {
		v := arg.eval(row, s)
		s.read(len(v.text))
		if i < len(c.kinds) && c.kinds[i] != anyKind && c.kinds[i] != v.kind {
			s.fail(engine.Errorf("SEARCH_PARSE_ARGS Invalid type for argument %d in function '%s': expected %s, got %s", i, c.name, c.kinds[i], v.kind))
		}
		if s.err != nil {
			break
		}
		s.args = append(s.args, v)
	}
	if s.err == nil {
		result = c.run(s.args[base:], s)
	}
	s.args = s.args[:base]
	return result
}
