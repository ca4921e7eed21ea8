package compile

import (
	vm "github.com/yuin/gopher-lua"

	"github.com/shoal/shoal/internal/lua/syntax"
)

// constructor is a table being built, in the register at.
type constructor struct {
	*function
	at int
	// stored positions are in the table, and waiting ones in registers.
	stored, waiting int
	// computed is set if a key may be a number. Then only the Runtime knows
	// where a position belongs.
	computed bool
}

func (f *function) table(e *syntax.Table) {
	c := constructor{function: f, at: f.reserve(1)}
	positions := 0
	for _, field := range e.Fields {
		_, named := field.Key.(*syntax.String)
		c.computed = c.computed || field.Key != nil && !named
		positions += flag(field.Key == nil)
	}
	names := len(e.Fields) - positions
	if positions == 0 && (names == 0 || c.computed) {
		// Given no size, the machine would make room for 32 of either at first use.
		positions, names = 4, max(names, 1)
	}
	f.emit(vm.OP_NEWTABLE, c.at, min(positions, maxOperand), min(names, maxOperand))
	for i, field := range e.Fields {
		switch f.tickIfDue(); {
		case field.Key != nil:
			c.keyed(field)
		case i == len(e.Fields)-1 && hasSeveral(field.Value):
			c.begin()
			f.pushSeveral(field.Value, all)
			c.flush(true)
		default:
			c.begin()
			if f.push(field.Value); c.waiting == vm.FieldsPerFlush {
				c.flush(false)
			}
		}
	}
	if c.waiting > 0 {
		c.flush(false)
	}
}

func (c *constructor) keyed(field syntax.Field) {
	base := c.free
	if _, named := field.Key.(*syntax.String); named {
		c.emit(vm.OP_SETTABLE, c.at, c.operand(field.Key), c.operand(field.Value))
	} else {
		c.pushConstant(c.Store)
		c.pushCopy(c.at)
		c.push(field.Key)
		c.push(field.Value)
		c.line = field.Line
		c.finishCall(base, 0)
	}
	c.free = base
}

// begin precedes each position's value.
func (c *constructor) begin() {
	if c.waiting++; c.waiting == 1 && c.computed {
		c.pushConstant(c.Fill)
		c.pushCopy(c.at)
		c.pushConstant(vm.LNumber(c.stored))
	}
}

func (c *constructor) flush(open bool) {
	count := c.countFrom(c.at+1, open)
	switch batch := c.stored/vm.FieldsPerFlush + 1; {
	case c.computed:
		c.emit(vm.OP_CALL, c.at+1, count, 1)
	case batch <= maxOperand:
		c.emit(vm.OP_SETLIST, c.at, count, batch)
	default:
		c.emit(vm.OP_SETLIST, c.at, count, 0)
		c.emitWord(uint32(batch))
	}
	c.stored, c.waiting, c.free = c.stored+c.waiting, 0, c.at+1
}
