// Package lua runs untrusted Lua 5.1 on gopher-lua's virtual machine.
//
// It supplies what that machine lacks or does differently: Lua's conversions
// and error texts, read-only and sparse tables, and bounds on time and memory.
// None of gopher-lua's libraries is opened; those in stdlib take their place.
//
// Invariant: nothing that a program can do runs long or allocates much without
// calling Spend or Reserve.
package lua

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	vm "github.com/yuin/gopher-lua"

	"github.com/shoal/shoal/internal/lua/compile"
	"github.com/shoal/shoal/internal/lua/syntax"
)

// The values are gopher-lua's. Index a Table only through this package, unless
// the key is a string or the table is a list that Go code is building.
type (
	Value    = vm.LValue
	Bool     = vm.LBool
	Number   = vm.LNumber
	String   = vm.LString
	Table    = vm.LTable
	Function = vm.LFunction
	Thread   = vm.LState
)

// Nil is Lua's nil. A Value is never Go's.
var Nil = vm.LNil

// Null is a value that is equal only to itself, and stands for JSON's null.
var Null Value = &vm.LUserData{Metatable: Nil}

const (
	// maxFrames is about Lua's own limit on calls in progress.
	maxFrames = 16_000
	// maxNesting is its limit on those that go through native code.
	maxNesting = 200
	maxValues  = 1 << 20
	// MaxResults is the most values that a native function may return.
	MaxResults = 8000
)

// State runs one program at a time. Compile alone may be called meanwhile.
type State struct {
	main    *Thread
	runtime compile.Runtime
	meter
	coroutines map[*Thread]*coroutine

	// stringMetatable is the one that programs see.
	stringMetatable                  *Table
	entry, trampoline, noop, readFar *Function
	body                             func(Call)
	spare                            *Table
	// drained has no key before front.
	drained *Table
	front   Value
	// refills counts the keys added to it, until it is due to be rebuilt.
	refills, refillsDue int
	// strings has room for short ones, which share an allocation.
	strings       strings.Builder
	translate     func(*Thread)
	nesting       int
	scratch       []byte
	lastErrorSite compile.Site
}

// New makes a State with no globals.
func New() *State {
	s := &State{coroutines: map[*Thread]*coroutine{}, main: vm.NewState(vm.Options{
		CallStackSize: maxFrames, RegistrySize: 1024, RegistryGrowStep: 16 << 10, RegistryMaxSize: maxValues, SkipOpenLibs: true,
	})}
	s.runtime = compile.Runtime{
		Tick: &Function{IsG: true, GFunction: s.tick}, Concat: s.Native(concat), Modulo: s.Native(modulo), Store: s.Native(store),
		Length: s.Native(length), Fill: s.Native(fill), ForPart: s.Native(forPart), Quiet: map[*Function]*Function{},
	}
	s.translate = func(thread *Thread) { Call{thread, s}.translateError() }
	s.trampoline, s.readFar, s.noop = s.Native(trampoline), s.Native(readFar), s.Native(func(Call) int { return 0 })
	s.entry = s.Native(func(c Call) int {
		c.thread.Panic = s.translate
		s.body(c)
		return 0
	})
	return s
}

// Native is a function written in Go. It pushes its results, and counts them.
type Native func(Call) int

// Library is a table of functions, yet to be made.
type Library map[string]Native

// Native makes a function's value.
func (s *State) Native(body Native) *Function {
	return &Function{IsG: true, GFunction: func(thread *Thread) int { return body(Call{thread, s}) }}
}

// Table makes a library's table, in the order of its names.
func (s *State) Table(library Library) *Table {
	t := NewTable(0, len(library))
	for _, name := range slices.Sorted(maps.Keys(library)) {
		t.RawSetString(name, s.Native(library[name]))
	}
	return t
}

// SetQuiet has later chunks call quiet in place of f where no result is wanted.
func (s *State) SetQuiet(f *Function, quiet Native) { s.runtime.Quiet[f] = s.Native(quiet) }

// Environment is where a chunk finds its globals.
type Environment = compile.Environment

// Constant is the Environment of globals that never change. What lies in
// read-only tables is looked up once and for all.
func Constant(globals *Table) Environment {
	return Environment{Globals: globals, Fixed: func(t *Table, name string) Value {
		if !IsReadOnly(t) || t.RawGetString(name) == Nil {
			return nil
		}
		return t.RawGetString(name)
	}}
}

// Compile makes a function of source. As in Lua, its name starts with @ or = if
// errors are to show it as it is.
func (s *State) Compile(source, name string, env Environment) (*Function, error) {
	proto, err := compile.Chunk(source, name, &s.runtime, env)
	if mistake, ok := errors.AsType[*syntax.Error](err); ok {
		return nil, fmt.Errorf("%s:%w", shortName(name), mistake)
	}
	return &Function{Proto: proto}, nil
}

// Bytes estimates the memory that a compiled function takes.
func Bytes(f *Function) int { return compile.Bytes(f.Proto) }

func shortName(name string) string {
	const maxBytes = 43
	if strings.HasPrefix(name, "@") || strings.HasPrefix(name, "=") {
		return name[1:]
	}
	if end := min(strings.IndexAny(name+"\n", "\r\n"), maxBytes); end < len(name) {
		name = name[:end] + "..."
	}
	return `[string "` + name + `"]`
}

// Error is what ended a program.
type Error struct {
	Value Value
	// Source and Line are where it was raised. Source is empty if that was
	// outside any chunk.
	Source string
	Line   int
}

// Run calls body with the bounds of a Guard.
func (s *State) Run(guard Guard, body func(Call)) *Error {
	s.begin(guard)
	s.body = body
	s.main.Push(s.entry)
	failure := thrown(s.main.PCall(0, 0, nil))
	s.body, s.drained, s.front, s.refills, s.refillsDue = nil, nil, nil, 0, 0
	s.endCoroutines()
	if s.end(); cap(s.scratch) > maxIdleScratchBytes {
		s.scratch = nil
	}
	if failure == nil {
		return nil
	}
	e := &Error{Value: failure}
	if site := s.lastErrorSite; site.Proto != nil {
		e.Source, e.Line = site.Proto.SourceName, site.Line()
	}
	s.lastErrorSite, s.nesting = compile.Site{}, 0
	return e
}
