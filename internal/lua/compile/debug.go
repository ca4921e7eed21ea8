package compile

import (
	"slices"

	vm "github.com/yuin/gopher-lua"

	"github.com/shoal/shoal/internal/lua/syntax"
)

// Name is how a program refers to a value, such as local 'x'.
type Name struct{ Kind, Text string }

// debugInfo travels as a prototype's last constant. The machine tells only of
// lines, so it is given each instruction's index as its line.
type debugInfo struct {
	vm.LNilType
	lines []int32
	notes []note
	// shared has the inner functions that became constants.
	shared []*vm.FunctionProto
}

type note struct {
	at, operand int32
	name        Name
}

func (d *debugInfo) note(at, operand int, name Name) {
	d.notes = append(d.notes, note{int32(at), int32(operand), name})
}

func (d *debugInfo) attach(proto *vm.FunctionProto) {
	proto.Constants = append(proto.Constants, d)
	proto.DbgSourcePositions = make([]int, len(proto.Code))
	for i := range proto.Code {
		proto.DbgSourcePositions[i] = i
	}
}

// blame says where the next instruction is, and what its operands are called.
func (f *function) blame(line int, operands ...syntax.Expr) {
	f.line = line
	for i, e := range operands {
		if name := f.nameOf(e); name.Kind != "" {
			f.debug.note(f.here(), i, name)
		}
	}
}

func (f *function) nameOf(e syntax.Expr) Name {
	switch e := e.(type) {
	case *syntax.Paren:
		return f.nameOf(e.Inner)
	case *syntax.Global:
		return Name{"global", e.Name}
	case *syntax.Local:
		if e.Owner != f.tree {
			return Name{"upvalue", e.Name}
		}
		return Name{"local", e.Name}
	case *syntax.Index:
		if key, ok := e.Key.(*syntax.String); ok {
			return Name{"field", key.Value}
		}
		return Name{"field", "?"}
	}
	return Name{}
}

// Site is an instruction. At is what the machine reports as its line.
type Site struct {
	Proto *vm.FunctionProto
	At    int
}

func (s Site) info() *debugInfo { return s.Proto.Constants[len(s.Proto.Constants)-1].(*debugInfo) }

// Line is the instruction's line in the source.
func (s Site) Line() int { return int(s.info().lines[s.At]) }

// Name returns the zero Name for an operand that has none.
func (s Site) Name(operand int) Name {
	for _, n := range s.info().notes {
		if int(n.at) == s.At && int(n.operand) == operand {
			return n.name
		}
	}
	return Name{}
}

// Decode returns the instruction's opcode and its first two operands.
func (s Site) Decode() (op, a, b int) {
	word := int(s.Proto.Code[s.At])
	return word >> 26, word >> 18 & 0xff, word & maxOperand
}

// Bytes estimates the memory that a chunk takes.
func Bytes(proto *vm.FunctionProto) int {
	const protoBytes, instructionBytes, constantBytes, noteBytes = 320, 16, 48, 48
	total := protoBytes + instructionBytes*len(proto.Code) + constantBytes*len(proto.Constants) + noteBytes*len(Site{Proto: proto}.info().notes)
	for _, inner := range slices.Concat(proto.FunctionPrototypes, Site{Proto: proto}.info().shared) {
		total += Bytes(inner)
	}
	return total
}
