package compile

import (
	"slices"

	vm "github.com/yuin/gopher-lua"

	"github.com/shoal/shoal/internal/lua/syntax"
)

func (f *function) block(body []syntax.Stmt) {
	base := f.free
	f.statements(body)
	f.free = base
}

func (f *function) statements(body []syntax.Stmt) {
	for _, s := range body {
		switch f.tickIfDue(); s := s.(type) {
		case *syntax.Call:
			f.call(s, vm.OP_CALL, 0)
		case *syntax.Declare:
			f.declare(s)
		case *syntax.DeclareFunction:
			f.declareFunction(s)
		case *syntax.Assign:
			f.assign(s)
		case *syntax.Do:
			f.block(s.Body)
		case *syntax.If:
			f.conditional(s)
		case *syntax.Return:
			f.leave(s.Values)
		case *syntax.Break:
			f.breaks = append(f.breaks, f.jump(vm.OP_JMP, 0)...)
		default:
			f.loop(s)
		}
	}
}

func (f *function) declare(s *syntax.Declare) {
	if v := s.Variables[0]; len(s.Variables) == 1 && len(s.Values) == 1 && !v.Assigned {
		if value := f.valueOf(v.Value); value != nil {
			f.known[v] = value
			return
		}
	}
	f.bind(s.Variables, f.pushExactly(s.Values, len(s.Variables)))
}

func (f *function) declareFunction(s *syntax.DeclareFunction) {
	if boxed(s.Variable) {
		at := f.pushConstant(vm.LNil)
		f.bind([]*syntax.Variable{s.Variable}, at)
		f.write(s.Variable, f.push(s.Function))
		f.free = at + 1
		return
	}
	f.registers[s.Variable] = f.free // The closure is there before it captures itself.
	inner := f.compile(s.Function)
	if f.tree.Line == 0 && f.loops == 0 && len(inner.upvalues) == 0 && !s.Variable.Assigned {
		// It is made once in a run, and has no state, so every run can share it.
		delete(f.registers, s.Variable)
		f.known[s.Variable] = &vm.LFunction{Proto: inner.proto}
		f.debug.shared = append(f.debug.shared, inner.proto)
		return
	}
	f.closure(inner, f.reserve(1))
}

func (f *function) assign(s *syntax.Assign) {
	base := f.free
	if register, ok := f.registerOf(s.Targets[0]); ok && len(s.Targets) == 1 && len(s.Values) == 1 {
		f.evaluate(s.Values[0], register)
		return
	}
	// Each target in a table gets a call of Store that lacks only the value.
	calls := make([]int, len(s.Targets))
	for i, target := range s.Targets {
		switch target := target.(type) {
		case *syntax.Global:
			calls[i] = f.pushConstant(f.Store)
			f.pushConstant(f.env.Globals)
			f.pushConstant(vm.LString(target.Name))
		case *syntax.Index:
			calls[i] = f.pushConstant(f.Store)
			f.push(target.Table)
			f.push(target.Key)
		}
	}
	values := f.pushExactly(s.Values, len(s.Targets))
	for i, target := range slices.Backward(s.Targets) {
		f.free, f.line = values+i+1, s.Line
		if local, ok := target.(*syntax.Local); ok {
			f.write(local.Variable, values+i)
			continue
		}
		call := calls[i]
		if len(s.Targets) > 1 { // A call wipes the registers above it.
			call = f.pushCopy(calls[i])
			f.pushCopy(calls[i] + 1)
			f.pushCopy(calls[i] + 2)
			f.pushCopy(values + i)
		}
		if index, ok := target.(*syntax.Index); ok {
			f.blame(s.Line, index.Table)
		}
		f.finishCall(call, 0)
	}
	f.free = base
}

func (f *function) conditional(s *syntax.If) {
	var done jumps
	for i, b := range s.Branches {
		skipped := f.branch(b.Condition, false)
		if f.block(b.Body); i < len(s.Branches)-1 || len(s.Else) > 0 {
			done = append(done, f.jump(vm.OP_JMP, 0)...)
		}
		f.land(skipped)
	}
	f.block(s.Else)
	f.land(done)
}

func (f *function) leave(values []syntax.Expr) {
	base := f.free
	if len(values) == 1 {
		if call, ok := values[0].(*syntax.Call); ok {
			f.call(call, vm.OP_TAILCALL, all)
			return
		}
		if register, ok := f.registerOf(values[0]); ok {
			f.emit(vm.OP_RETURN, register, 2, 0)
			return
		}
	}
	f.emit(vm.OP_RETURN, base, f.countFrom(base-1, f.pushAll(values)), 0)
	f.free = base
}

func (f *function) loop(s syntax.Stmt) {
	base, outer, start := f.free, f.breaks, f.here()
	f.breaks = nil
	switch s := s.(type) {
	case *syntax.While:
		f.breaks = f.branch(s.Condition, false)
		f.iteration(s.Line, nil, s.Body)
		f.aim(f.jump(vm.OP_JMP, 0), start)
	case *syntax.Repeat:
		f.iteration(s.Line, nil, s.Body)
		f.aim(f.branch(s.Condition, false), start)
	case *syntax.CountedFor:
		for i, part := range s.Range {
			f.pushForPart(part, []string{"initial value", "limit", "step"}[i], s.Line)
		}
		f.line = s.Line
		enter := f.jump(vm.OP_FORPREP, base)
		f.iteration(s.Line, []*syntax.Variable{s.Variable}, s.Body)
		f.land(enter)
		f.aim(f.jump(vm.OP_FORLOOP, base), enter[0]+1)
	case *syntax.GenericFor:
		f.pushExactly(s.Values, 3)
		enter := f.jump(vm.OP_JMP, 0)
		f.iteration(s.Line, s.Variables, s.Body)
		f.land(enter)
		f.line = s.Line
		f.emit(vm.OP_TFORLOOP, base, 0, len(s.Variables))
		f.aim(f.jump(vm.OP_JMP, 0), enter[0]+1)
	}
	f.land(f.breaks)
	f.free, f.breaks = base, outer
}

func (f *function) iteration(line int, variables []*syntax.Variable, body []syntax.Stmt) {
	f.line = line
	f.bind(variables, f.reserve(len(variables)))
	if !slices.ContainsFunc(body, stores) {
		f.tick()
	}
	f.loops++
	f.statements(body)
	f.loops--
}

// stores reports whether a statement calls Store, which is as good as a Tick.
func stores(s syntax.Stmt) bool {
	if assign, ok := s.(*syntax.Assign); ok {
		_, indexed := assign.Targets[0].(*syntax.Index)
		return indexed
	}
	return false
}

// pushForPart converts a string, which the machine would refuse.
func (f *function) pushForPart(e syntax.Expr, name string, line int) {
	_, isNumber := f.valueOf(e).(vm.LNumber)
	if length, ok := e.(*syntax.Unary); isNumber || ok && length.Op == "#" {
		f.push(e)
	} else {
		f.callRuntime(f.ForPart, line, 1, e, &syntax.String{Value: name})
	}
}
