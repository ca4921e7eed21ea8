package lua

import (
	"errors"
	"fmt"
	"strings"

	vm "github.com/yuin/gopher-lua"

	"github.com/shoal/shoal/internal/lua/compile"
)

// noTraceback keeps PCall from writing one.
const noTraceback = "-"

// thrown returns the value that ended a PCall, or nil.
func thrown(err error) Value {
	failure, ok := errors.AsType[*vm.ApiError](err)
	if !ok {
		return nil
	}
	return failure.Object
}

// site is an instruction being run. It has no Proto in a native function.
type site struct{ compile.Site }

// site returns that of the running function at level 0, its caller's at 1, and so on.
func (c Call) site(level int) site {
	frame, ok := c.thread.GetStack(level)
	if !ok {
		return site{}
	}
	function, _ := c.thread.GetInfo("fl", frame, Nil)
	return site{compile.Site{Proto: function.(*Function).Proto, At: frame.CurrentLine}}
}

func (s site) name(operand int) compile.Name {
	if s.Proto == nil {
		return compile.Name{}
	}
	return s.Name(operand)
}

// prefix is what an error's message starts with.
func (s site) prefix() string {
	if s.Proto == nil {
		return ""
	}
	return fmt.Sprintf("%s:%d: ", shortName(s.Proto.SourceName), s.Line())
}

// misuse describes an operation on an operand of the wrong type.
func (s site) misuse(operation string, operand int, typeName string) Value {
	what := "a " + typeName + " value"
	if name := s.name(operand); name.Kind != "" {
		what = fmt.Sprintf("%s '%s' (%s)", name.Kind, name.Text, what)
	}
	return String(s.prefix() + "attempt to " + operation + " " + what)
}

// Where returns the prefix of an error that blames the caller at a level.
func (c Call) Where(level int) string { return c.site(level).prefix() }

// Throw raises an error.
func (c Call) Throw(value Value) {
	const nativeFrames = 3
	var at site
	for level := 0; at.Proto == nil && level <= nativeFrames; level++ {
		at = c.site(level)
	}
	c.state.lastErrorSite = at.Site
	panic(&vm.ApiError{Object: value, StackTrace: noTraceback})
}

// Errorf raises a message that blames the caller.
func (c Call) Errorf(format string, args ...any) {
	c.Throw(String(c.Where(1) + fmt.Sprintf(format, args...)))
}

// translateError rethrows, in Lua's words, what the machine has just raised.
func (c Call) translateError() {
	message, at := c.Pop().String(), c.site(0)
	for level := 0; level < maxNesting; level++ {
		if blamed := c.site(level); blamed.Proto != nil {
			message = strings.TrimPrefix(message, fmt.Sprintf("%s:%d:", blamed.Proto.SourceName, blamed.At))
			break
		}
	}
	message = strings.TrimSpace(message)
	switch words := strings.Fields(message); {
	case strings.HasPrefix(message, "attempt to index"):
		_, typeName, _ := strings.Cut(message, "(")
		typeName, _, _ = strings.Cut(typeName, ")")
		c.Throw(at.misuse("index", 0, typeName))
	case strings.HasPrefix(message, "attempt to call"):
		c.Throw(at.misuse("call", 0, c.operandType(at)))
	case strings.HasPrefix(message, "cannot perform") && words[5] == "number":
		c.Throw(at.misuse("perform arithmetic on", 1, words[7]))
	case strings.HasPrefix(message, "cannot perform"):
		c.Throw(at.misuse("perform arithmetic on", 0, words[5]))
	case message == "__unm undefined":
		c.Throw(at.misuse("perform arithmetic on", 0, c.operandType(at)))
	case message == "__len undefined":
		c.Throw(at.misuse("get length of", 0, c.operandType(at)))
	case strings.HasPrefix(message, "attempt to compare") && words[3] == words[5]:
		message = "attempt to compare two " + words[3] + " values"
	case message == "registry overflow":
		message = "stack overflow"
	case message == "too many recursions in gettable":
		message = "loop in gettable"
	}
	c.Throw(String(at.prefix() + message))
}

// operandType is for a call or a unary operator that the machine has refused.
func (c Call) operandType(at site) string {
	if at.Proto == nil {
		if c.Count() == 0 {
			return "nil"
		}
		return TypeName(c.Arg(1)) // The trampoline's callee.
	}
	op, a, b := at.Decode()
	if op == vm.OP_UNM || op == vm.OP_LEN {
		a = b
	}
	return TypeName(c.Arg(a + 1))
}
