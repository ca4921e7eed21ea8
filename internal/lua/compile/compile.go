// Package compile turns Lua 5.1 into code for gopher-lua's virtual machine.
//
// The code avoids what that machine does unlike Lua, or without a bound:
//   - Concatenation, % and every store into a table call the Runtime.
//   - Loops, functions and long stretches of code call the Runtime's Tick.
//   - No upvalue stays open, since a caught error closes the wrong ones. A
//     closure copies what it captures, and a captured variable that is also
//     assigned lives in a table of one element.
//
// gopher-lua's own compiler offers none of that, and gets a, b = b, a wrong.
package compile

import (
	"math"
	"slices"
	"strings"

	vm "github.com/yuin/gopher-lua"

	"github.com/shoal/shoal/internal/lua/syntax"
)

// Runtime has the functions that compiled code calls.
type Runtime struct {
	Tick    *vm.LFunction // ()
	Concat  *vm.LFunction // (values...) string
	Modulo  *vm.LFunction // (a, b) number
	Length  *vm.LFunction // (value) number
	Store   *vm.LFunction // (table, key, value)
	Fill    *vm.LFunction // (table, offset, values...)
	ForPart *vm.LFunction // (value, name) number
	// Quiet has cheaper forms of some functions, for when no result is wanted.
	Quiet map[*vm.LFunction]*vm.LFunction
}

// Environment is where a chunk finds its globals.
type Environment struct {
	Globals *vm.LTable
	// Fixed returns a field that can never change, or else nil.
	Fixed func(table *vm.LTable, name string) vm.LValue
	// Late has what some fields of globals that do change, by their two names,
	// are taken to be inside a function.
	Late map[[2]string]vm.LValue
}

// Chunk compiles source, which errors will call name. Its error is a *syntax.Error.
func Chunk(source, name string, runtime *Runtime, env Environment) (proto *vm.FunctionProto, err error) {
	tree, err := syntax.Parse(source)
	if err != nil {
		return nil, err
	}
	defer syntax.Catch(&err)
	c := &chunk{Runtime: runtime, env: env, name: name, registers: map[*syntax.Variable]int{}, known: map[*syntax.Variable]vm.LValue{}}
	c.definesLength = strings.Contains(source, "__len")
	return c.compile(tree).proto, nil
}

// These follow from the machine's format, apart from the first two, which are Lua's.
const (
	maxRegisters = 250
	maxUpvalues  = 60
	maxOperand   = 1<<9 - 1
	maxWide      = 1<<18 - 1
	jumpBias     = maxWide / 2
	constantBit  = 1 << 8
)

// tickEvery is about the most instructions between two Ticks.
const tickEvery = 256

type chunk struct {
	*Runtime
	env  Environment
	name string
	// definesLength is set if the chunk may give a table __len, which the machine
	// obeys and Lua 5.1 does not.
	definesLength bool
	registers     map[*syntax.Variable]int
	// known has the variables that always hold one constant, and so need no register.
	known map[*syntax.Variable]vm.LValue
}

// function is one being compiled.
type function struct {
	*chunk
	tree      *syntax.Function
	proto     *vm.FunctionProto
	debug     *debugInfo
	constants map[constantKey]int
	upvalues  []*syntax.Variable
	// free is the first register that is not in use.
	free           int
	line, lastTick int
	breaks         jumps
	// loops is how many the current statement is in.
	loops int
}

// constantKey tells 0 from -0.
type constantKey struct {
	value    vm.LValue
	negative bool
}

func (c *chunk) compile(tree *syntax.Function) *function {
	proto := &vm.FunctionProto{SourceName: c.name, NumParameters: uint8(len(tree.Params)), NumUsedRegisters: 2}
	f := &function{chunk: c, tree: tree, proto: proto, debug: &debugInfo{}, constants: map[constantKey]int{}, line: max(1, tree.Line)}
	params := tree.Params
	if tree.Arg != nil {
		params = append(slices.Clip(params), tree.Arg)
	}
	if tree.UsesVararg {
		proto.IsVarArg = vm.VarArgIsVarArg
	} else if tree.Arg != nil {
		proto.IsVarArg = vm.VarArgIsVarArg | vm.VarArgHasArg | vm.VarArgNeedsArg
	}
	f.bind(params, f.reserve(len(params)))
	if tree.Line != 0 {
		f.tick()
	}
	f.statements(tree.Body)
	f.emit(vm.OP_RETURN, 0, 1, 0)
	proto.NumUpvalues = uint8(len(f.upvalues))
	f.debug.attach(proto)
	return f
}

func (f *function) fail(message string) { panic(&syntax.Error{Line: f.line, Message: message}) }

// reserve returns the first of n more registers.
func (f *function) reserve(n int) int {
	if f.free += n; f.free >= maxRegisters {
		f.fail("function or expression too complex")
	}
	// A tail call loses its callee's last register, so one is spare.
	f.proto.NumUsedRegisters = max(f.proto.NumUsedRegisters, uint8(f.free+2))
	return f.free - n
}

func (f *function) here() int { return len(f.proto.Code) }

func (f *function) emitWord(word uint32) {
	f.proto.Code, f.debug.lines = append(f.proto.Code, word), append(f.debug.lines, int32(f.line))
}

func (f *function) emit(op, a, b, c int) { f.emitWide(op, a, c<<9|b) }

func (f *function) emitWide(op, a, wide int) { f.emitWord(uint32(op<<26 | a<<18 | wide)) }

// jumps are instructions that have yet to be given a target.
type jumps []int

func (f *function) jump(op, a int) jumps {
	f.emitWide(op, a, 0)
	return jumps{f.here() - 1}
}

func (f *function) aim(from jumps, target int) {
	for _, at := range from {
		wide := target - at - 1 + jumpBias
		if wide < 0 || wide > maxWide {
			f.fail("control structure too long")
		}
		f.proto.Code[at] |= uint32(wide)
	}
}

func (f *function) land(from jumps) { f.aim(from, f.here()) }

func (f *function) constant(value vm.LValue) int {
	n, _ := value.(vm.LNumber)
	key := constantKey{value, math.Signbit(float64(n))}
	index, ok := f.constants[key]
	if !ok {
		if index = len(f.proto.Constants); index > maxWide {
			f.fail("constant table overflow")
		}
		f.constants[key], f.proto.Constants = index, append(f.proto.Constants, value)
	}
	return index
}

func (f *function) pushConstant(value vm.LValue) int {
	at := f.reserve(1)
	f.emitWide(vm.OP_LOADK, at, f.constant(value))
	return at
}

// constantOperand returns a register if the constant's index is too large.
func (f *function) constantOperand(value vm.LValue) int {
	if index := f.constant(value); index < constantBit {
		return index | constantBit
	}
	return f.pushConstant(value)
}

func (f *function) pushCopy(register int) int {
	at := f.reserve(1)
	f.emit(vm.OP_MOVE, at, register, 0)
	return at
}

// finishCall calls what is at base with the registers above it, and leaves its
// results there.
func (f *function) finishCall(base, results int) {
	f.emit(vm.OP_CALL, base, f.free-base, results+1)
	f.free = base
	f.reserve(results)
}

func (f *function) tick() {
	f.finishCall(f.pushConstant(f.Tick), 0)
	f.lastTick = f.here()
}

func (f *function) tickIfDue() {
	if f.here()-f.lastTick > tickEvery {
		f.tick()
	}
}
