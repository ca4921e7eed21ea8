package lua

import (
	"fmt"

	vm "github.com/yuin/gopher-lua"
)

// Call is a native function's view of its arguments, which count from 1, and of
// the values that it has pushed after them.
type Call struct {
	thread *Thread
	state  *State
}

// State returns the one that the call runs in.
func (c Call) State() *State { return c.state }

// Count returns the number of values.
func (c Call) Count() int { return c.thread.GetTop() }

// Arg returns a value, or Nil past the last. A negative index counts from the end.
func (c Call) Arg(index int) Value { return c.thread.Get(index) }

// Push adds a value.
func (c Call) Push(value Value) { c.thread.Push(value) }

// Pop removes the last value, and returns it.
func (c Call) Pop() Value {
	value := c.Arg(-1)
	c.thread.Pop(1)
	return value
}

// Keep cuts or pads the values to a count.
func (c Call) Keep(count int) { c.thread.SetTop(count) }

// Insert puts a value in front of the one at an index.
func (c Call) Insert(index int, value Value) { c.thread.Insert(value, index) }

// Return pushes a function's only result.
func (c Call) Return(value Value) int {
	c.Push(value)
	return 1
}

// Results pushes several.
func (c Call) Results(values ...Value) int {
	for _, value := range values {
		c.Push(value)
	}
	return len(values)
}

// Invoke calls a function, and returns its first result.
func (c Call) Invoke(function Value, args ...Value) Value {
	c.Push(function)
	return c.InvokePushed(c.Results(args...))
}

// InvokePushed is Invoke for a function that has been pushed, and its arguments after it.
func (c Call) InvokePushed(args int) Value {
	c.thread.Call(args, 1)
	return c.Pop()
}

// Protect calls the value at an index with all those after it. They give way to
// its results, or it returns the error.
func (c Call) Protect(index int) (failure Value) {
	s := c.state
	if s.nesting >= maxNesting {
		c.Keep(index - 1)
		return String("C stack overflow")
	}
	// Were the trampoline's own frame to overflow, the machine would write a
	// traceback, at a cost that has no bound.
	c.Invoke(s.noop)
	args, nesting := c.Count()-index+1, s.nesting
	c.Insert(index, s.trampoline)
	s.nesting++
	failure = thrown(c.thread.PCall(args, vm.MultRet, nil))
	s.nesting = nesting
	c.rethrowFatal()
	return failure
}

func (c Call) rethrowFatal() {
	if c.state.fatal != nil {
		panic(&vm.ApiError{Object: c.state.fatal, StackTrace: noTraceback})
	}
}

// trampoline is the first thing that a nested PCall runs, since PCall replaces Panic.
func trampoline(c Call) int {
	c.thread.Panic = c.state.translate
	c.thread.Call(c.Count()-1, vm.MultRet)
	return c.Count()
}

// Less compares as the operator does.
func (c Call) Less(a, b Value) bool { return c.thread.LessThan(a, b) }

// Field indexes as a program does, with metamethods.
func (c Call) Field(object, key Value) Value { return c.thread.GetTable(object, key) }

// BadArg raises an error about an argument.
func (c Call) BadArg(index int, problem string) {
	name := c.site(1).name(0)
	switch {
	case name.Kind == "":
		name.Text = "?"
	case name.Kind != "method":
	case index == 1:
		c.Errorf("calling '%s' on bad self (%s)", name.Text, problem)
	default:
		index--
	}
	c.Errorf("bad argument #%d to '%s' (%s)", index, name.Text, problem)
}

// Require calls BadArg unless a condition holds.
func (c Call) Require(holds bool, index int, problem string) {
	if !holds {
		c.BadArg(index, problem)
	}
}

// BadType raises the error for an argument of the wrong type.
func (c Call) BadType(index int, wanted string) {
	got := "no value"
	if index <= c.Count() {
		got = TypeName(c.Arg(index))
	}
	c.BadArg(index, fmt.Sprintf("%s expected, got %s", wanted, got))
}

// Any returns an argument that must be there, if only as nil.
func (c Call) Any(index int) Value {
	c.Require(index <= c.Count(), index, "value expected")
	return c.Arg(index)
}

// Number returns an argument that must be a number, or the text of one.
func (c Call) Number(index int) float64 {
	n, ok := ToNumber(c.Arg(index))
	if !ok {
		c.BadType(index, "number")
	}
	return n
}

// Int is Number without its fraction.
func (c Call) Int(index int) int { return int(Truncate(c.Number(index))) }

// IntOr is Int for an optional argument.
func (c Call) IntOr(index, otherwise int) int {
	if c.Arg(index) == Nil {
		return otherwise
	}
	return c.Int(index)
}

// Text returns an argument that must be a string or a number.
func (c Call) Text(index int) string {
	text, ok := ToText(c.Arg(index))
	if !ok {
		c.BadType(index, "string")
	}
	return text
}

// TextOr is Text for an optional argument.
func (c Call) TextOr(index int, otherwise string) string {
	if c.Arg(index) == Nil {
		return otherwise
	}
	return c.Text(index)
}

// Table returns an argument that must be a table.
func (c Call) Table(index int) *Table {
	t, ok := c.Arg(index).(*Table)
	if !ok {
		c.BadType(index, "table")
	}
	return t
}

// Function returns an argument that must be a function.
func (c Call) Function(index int) *Function {
	f, ok := c.Arg(index).(*Function)
	if !ok {
		c.BadType(index, "function")
	}
	return f
}
