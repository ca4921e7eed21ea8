package compile

import (
	"slices"

	vm "github.com/yuin/gopher-lua"

	"github.com/shoal/shoal/internal/lua/syntax"
)

// boxKey is where a box keeps its variable.
var boxKey vm.LValue = vm.LNumber(1)

func boxed(v *syntax.Variable) bool { return v.Captured && v.Assigned }

// bind gives variables the registers from first on, which hold their values.
func (f *function) bind(variables []*syntax.Variable, first int) {
	for i, v := range variables {
		if f.registers[v] = first + i; !boxed(v) {
			continue
		}
		box := f.reserve(1)
		f.emit(vm.OP_NEWTABLE, box, 1, 0)
		f.emit(vm.OP_SETTABLE, box, f.constantOperand(boxKey), first+i)
		f.emit(vm.OP_MOVE, first+i, box, 0)
		f.free = box
	}
}

// registerOf returns the register that is e, if e is such a variable.
func (f *function) registerOf(e syntax.Expr) (register int, ok bool) {
	if local, isLocal := e.(*syntax.Local); isLocal && local.Owner == f.tree && !boxed(local.Variable) {
		register, ok = f.registers[local.Variable]
	}
	return register, ok
}

func (f *function) upvalue(v *syntax.Variable) int {
	if index := slices.Index(f.upvalues, v); index >= 0 {
		return index
	}
	if f.upvalues = append(f.upvalues, v); len(f.upvalues) > maxUpvalues {
		panic(f.tree.TooMany(f.line, maxUpvalues, "upvalues"))
	}
	return len(f.upvalues) - 1
}

// fetch copies a variable, or its box.
func (f *function) fetch(v *syntax.Variable, to int) {
	if v.Owner == f.tree {
		f.emit(vm.OP_MOVE, to, f.registers[v], 0)
	} else {
		f.emit(vm.OP_GETUPVAL, to, f.upvalue(v), 0)
	}
}

func (f *function) box(v *syntax.Variable) int {
	if v.Owner == f.tree {
		return f.registers[v]
	}
	at := f.reserve(1)
	f.fetch(v, at)
	return at
}

func (f *function) read(v *syntax.Variable, to int) {
	if boxed(v) {
		f.emit(vm.OP_GETTABLE, to, f.box(v), f.constantOperand(boxKey))
	} else {
		f.fetch(v, to)
	}
}

func (f *function) write(v *syntax.Variable, from int) {
	if boxed(v) {
		f.emit(vm.OP_SETTABLE, f.box(v), f.constantOperand(boxKey), from)
	} else {
		f.emit(vm.OP_MOVE, f.registers[v], from, 0)
	}
}

func (f *function) closure(inner *function, to int) {
	if len(f.proto.FunctionPrototypes) > maxWide {
		f.fail("too many nested functions")
	}
	f.emitWide(vm.OP_CLOSURE, to, len(f.proto.FunctionPrototypes))
	f.proto.FunctionPrototypes = append(f.proto.FunctionPrototypes, inner.proto)
	for _, v := range inner.upvalues {
		f.fetch(v, 0) // CLOSURE reads these as its operands.
	}
	if len(inner.upvalues) > 0 {
		f.emit(vm.OP_CLOSE, 0, 0, 0)
	}
}

// valueOf returns the one value that e can have, or nil.
func (f *function) valueOf(e syntax.Expr) vm.LValue {
	switch e := e.(type) {
	case *syntax.Nil:
		return vm.LNil
	case *syntax.Bool:
		return vm.LBool(e.Value)
	case *syntax.Number:
		return vm.LNumber(e.Value)
	case *syntax.String:
		return vm.LString(e.Value)
	case *syntax.Local:
		return f.known[e.Variable]
	case *syntax.Global:
		return f.env.Fixed(f.env.Globals, e.Name)
	case *syntax.Index:
		// Looking no deeper keeps a long chain from costing its square.
		_, chained := e.Table.(*syntax.Index)
		if key, ok := e.Key.(*syntax.String); ok && !chained {
			if global, ok := e.Table.(*syntax.Global); ok && f.env.Late != nil && f.tree.Line != 0 {
				return f.env.Late[[2]string{global.Name, key.Value}]
			}
			if table, ok := f.valueOf(e.Table).(*vm.LTable); ok {
				return f.env.Fixed(table, key.Value)
			}
		}
	}
	return nil
}
