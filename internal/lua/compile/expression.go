package compile

import (
	vm "github.com/yuin/gopher-lua"

	"github.com/shoal/shoal/internal/lua/syntax"
)

// all, as a number of values, is as many as there turn out to be.
const all = -1

var (
	arithmetic = map[string]int{"+": vm.OP_ADD, "-": vm.OP_SUB, "*": vm.OP_MUL, "/": vm.OP_DIV, "^": vm.OP_POW}
	unary      = map[string]int{"-": vm.OP_UNM, "not": vm.OP_NOT, "#": vm.OP_LEN}
)

// push evaluates e into the next free register.
func (f *function) push(e syntax.Expr) int {
	at := f.free
	f.evaluate(e, at)
	return f.reserve(1)
}

// register returns one that holds e's value.
func (f *function) register(e syntax.Expr) int {
	if register, ok := f.registerOf(e); ok {
		return register
	}
	return f.push(e)
}

// operand is register for an instruction that also takes constants.
func (f *function) operand(e syntax.Expr) int {
	if value := f.valueOf(e); value != nil {
		return f.constantOperand(value)
	}
	return f.register(e)
}

// operands reads a function's own variable last, as Lua does: in n + f(), f may change n.
func (f *function) operands(e *syntax.Binary) (left, right int) {
	if local, ok := e.Left.(*syntax.Local); ok && local.Owner == f.tree {
		right = f.operand(e.Right)
		return f.operand(e.Left), right
	}
	return f.operand(e.Left), f.operand(e.Right)
}

// evaluate puts e's value in a register, which is the next free one or a
// variable's. It writes a variable's only once all of e has been read.
func (f *function) evaluate(e syntax.Expr, to int) {
	base := f.free
	if !f.evaluateAtOnce(e, to) {
		if f.build(e); to != base {
			f.emit(vm.OP_MOVE, to, base, 0)
		}
	}
	f.free = base
}

// evaluateAtOnce takes the expressions that end in one instruction.
func (f *function) evaluateAtOnce(e syntax.Expr, to int) bool {
	if value := f.valueOf(e); value != nil {
		f.emitWide(vm.OP_LOADK, to, f.constant(value))
		return true
	}
	switch e := e.(type) {
	case *syntax.Paren:
		f.evaluate(e.Inner, to)
	case *syntax.Local:
		f.read(e.Variable, to)
	case *syntax.Global:
		f.line = e.Line
		f.emit(vm.OP_GETTABLE, to, f.pushConstant(f.env.Globals), f.constantOperand(vm.LString(e.Name)))
	case *syntax.Index:
		table, key := f.register(e.Table), f.operand(e.Key)
		f.blame(e.Line, e.Table)
		f.emit(vm.OP_GETTABLE, to, table, key)
	case *syntax.Unary:
		if e.Op == "#" && f.definesLength {
			return false
		}
		operand := f.register(e.Operand)
		f.blame(e.Line, e.Operand)
		f.emit(unary[e.Op], to, operand, 0)
	case *syntax.Binary:
		op, ok := arithmetic[e.Op]
		if ok {
			left, right := f.operands(e)
			f.blame(e.Line, e.Left, e.Right)
			f.emit(op, to, left, right)
		}
		return ok
	default:
		return false
	}
	return true
}

// build pushes the other expressions.
func (f *function) build(e syntax.Expr) {
	switch e := e.(type) {
	case *syntax.Function:
		f.closure(f.compile(e), f.reserve(1))
	case *syntax.Table:
		f.table(e)
	case *syntax.Unary:
		f.callRuntime(f.Length, e.Line, 1, e.Operand)
	case *syntax.Binary:
		f.binary(e)
	default:
		f.pushSeveral(e, 1)
	}
}

func (f *function) binary(e *syntax.Binary) {
	switch e.Op {
	case "and", "or":
		at := f.push(e.Left)
		decided := f.test(at, e.Op == "or")
		f.free = at
		f.push(e.Right)
		f.land(decided)
	case "%":
		f.callRuntime(f.Modulo, e.Line, 1, e.Left, e.Right)
	case "..":
		parts := []syntax.Expr{e.Left}
		for next, ok := e.Right.(*syntax.Binary); ok && next.Op == ".."; next, ok = e.Right.(*syntax.Binary) {
			parts, e = append(parts, next.Left), next
		}
		f.callRuntime(f.Concat, e.Line, 1, append(parts, e.Right)...)
	default:
		holds := f.branch(e, true)
		at := f.reserve(1)
		f.emit(vm.OP_LOADBOOL, at, 0, 1)
		f.land(holds)
		f.emit(vm.OP_LOADBOOL, at, 1, 0)
	}
}

func (f *function) callRuntime(helper *vm.LFunction, line, results int, args ...syntax.Expr) {
	base := f.pushConstant(helper)
	for _, arg := range args {
		f.push(arg)
	}
	f.blame(line, args...)
	f.finishCall(base, results)
}

func flag(set bool) int {
	if set {
		return 1
	}
	return 0
}

// test jumps if a register's truth is as given.
func (f *function) test(register int, truth bool) jumps {
	f.emit(vm.OP_TEST, register, 0, flag(truth))
	return f.jump(vm.OP_JMP, 0)
}

// branch jumps if e's truth is as given.
func (f *function) branch(e syntax.Expr, truth bool) jumps {
	defer func(base int) { f.free = base }(f.free)
	if value := f.valueOf(e); value != nil {
		if vm.LVAsBool(value) != truth {
			return nil
		}
		return f.jump(vm.OP_JMP, 0)
	}
	switch e := e.(type) {
	case *syntax.Paren:
		return f.branch(e.Inner, truth)
	case *syntax.Unary:
		if e.Op == "not" {
			return f.branch(e.Operand, !truth)
		}
	case *syntax.Binary:
		switch e.Op {
		case "and", "or":
			if (e.Op == "or") == truth {
				return append(f.branch(e.Left, truth), f.branch(e.Right, truth)...)
			}
			passed, taken := f.branch(e.Left, !truth), f.branch(e.Right, truth)
			f.land(passed)
			return taken
		case "==", "~=", "<", "<=", ">", ">=":
			return f.compare(e, truth)
		}
	}
	return f.test(f.register(e), truth)
}

func (f *function) compare(e *syntax.Binary, truth bool) jumps {
	left, right := f.operands(e)
	if f.line = e.Line; e.Op[0] == '>' {
		left, right = right, left
	}
	switch e.Op {
	case "==", "~=":
		f.emit(vm.OP_EQ, flag(truth == (e.Op == "==")), left, right)
	case "<", ">":
		f.emit(vm.OP_LT, flag(truth), left, right)
	default:
		f.emit(vm.OP_LE, flag(truth), left, right)
	}
	return f.jump(vm.OP_JMP, 0)
}

func hasSeveral(e syntax.Expr) bool {
	switch e.(type) {
	case *syntax.Call, *syntax.Vararg:
		return true
	}
	return false
}

// pushSeveral takes a call or "...".
func (f *function) pushSeveral(e syntax.Expr, count int) {
	if call, ok := e.(*syntax.Call); ok {
		f.call(call, vm.OP_CALL, count)
	} else {
		f.emit(vm.OP_VARARG, f.free, count+1, 0)
	}
	f.reserve(max(count, 0))
}

// pushAll reports whether the number of values is known only when they run.
func (f *function) pushAll(list []syntax.Expr) (open bool) {
	for i, e := range list {
		if open = i == len(list)-1 && hasSeveral(e); open {
			f.pushSeveral(e, all)
		} else {
			f.push(e)
		}
	}
	return open
}

// pushExactly pads or cuts a list's values to a count.
func (f *function) pushExactly(list []syntax.Expr, count int) int {
	base := f.free
	for i, e := range list {
		if i == len(list)-1 && hasSeveral(e) {
			f.pushSeveral(e, max(count-i, 0))
		} else {
			f.push(e)
		}
	}
	if f.free < base+count {
		f.emit(vm.OP_LOADNIL, f.reserve(base+count-f.free), base+count-1, 0)
	}
	f.free = base + count
	return base
}

// countFrom is the operand that counts the registers in use from base on.
func (f *function) countFrom(base int, open bool) int {
	if open {
		return 0
	}
	return f.free - base
}

// call leaves its results in the free registers, without reserving them.
func (f *function) call(e *syntax.Call, op, results int) {
	base := f.free
	known, _ := f.valueOf(e.Callee).(*vm.LFunction)
	switch quiet := f.Quiet[known]; {
	case e.Method != "":
		f.push(e.Callee)
		f.pushCopy(base)
		key := f.constantOperand(vm.LString(e.Method))
		f.blame(e.Line, e.Callee)
		f.emit(vm.OP_GETTABLE, base, base, key)
		f.free = base + 2
	case quiet != nil && results == 0:
		f.pushConstant(quiet)
	default:
		f.push(e.Callee)
	}
	open := f.pushAll(e.Args)
	if e.Method != "" {
		f.line = e.Line
		f.debug.note(f.here(), 0, Name{"method", e.Method})
	} else {
		f.blame(e.Line, e.Callee)
	}
	f.emit(op, base, f.countFrom(base, open), results+1)
	f.free = base
}
