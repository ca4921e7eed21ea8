package lua

import "iter"

// coroutineFrames is small, since each coroutine's are allocated at once.
const coroutineFrames = 400

// coroutine runs on a goroutine of its own, in turn with whoever resumes it.
// gopher-lua's lose their place when they yield from inside a metamethod or a
// pcall, and would not pass through translateError.
type coroutine struct {
	status string
	resume func() (struct{}, bool)
	stop   func()
	yield  func(struct{}) bool
	// passed has the values on their way in or out.
	passed  []Value
	failure Value
}

// NewCoroutine makes one that lasts until the end of the Run at most.
func (c Call) NewCoroutine(body *Function) *Thread {
	const coroutineBytes = 48 << 10
	c.Reserve(coroutineBytes)
	s := c.state
	s.main.Options.CallStackSize, s.main.Options.RegistrySize, s.main.Options.RegistryGrowStep = coroutineFrames, 128, 2048
	thread, _ := s.main.NewThread()
	co := &coroutine{status: "suspended"}
	co.resume, co.stop = iter.Pull(func(yield func(struct{}) bool) {
		inner := Call{thread, s}
		co.yield = yield
		inner.Results(s.trampoline, body)
		co.failure = thrown(thread.PCall(1+inner.Results(co.passed...), -1, nil))
		co.take(inner, 1)
	})
	s.coroutines[thread] = co
	return thread
}

func (co *coroutine) take(from Call, first int) {
	co.passed = co.passed[:0]
	for i := first; i <= from.Count(); i++ {
		co.passed = append(co.passed, from.Arg(i))
	}
	from.Keep(first - 1)
}

// Status is coroutine.status.
func (c Call) Status(thread *Thread) string {
	if co := c.state.coroutines[thread]; co != nil {
		return co.status
	}
	return "dead"
}

// Running returns the coroutine that the call is in, or Nil.
func (c Call) Running() Value {
	if c.thread == c.state.main {
		return Nil
	}
	return c.thread
}

// Resume passes a coroutine the values from an index on. They give way to what
// it yields or returns, or Resume returns the error.
func (c Call) Resume(thread *Thread, first int) (failure Value) {
	s, co := c.state, c.state.coroutines[thread]
	if status := c.Status(thread); status != "suspended" {
		return String("cannot resume " + status + " coroutine")
	}
	nesting := s.nesting
	if nesting >= maxNesting {
		return String("C stack overflow")
	}
	if own := s.coroutines[c.thread]; own != nil {
		own.status = "normal"
		defer func() { own.status = "running" }()
	}
	co.take(c, first)
	co.status, s.nesting = "running", nesting+1
	if _, alive := co.resume(); !alive {
		delete(s.coroutines, thread)
	}
	co.status, s.nesting = "suspended", nesting
	c.rethrowFatal()
	c.Results(co.passed...)
	return co.failure
}

// Yield passes all the values out, and pushes those of the next Resume.
func (c Call) Yield() int {
	co := c.state.coroutines[c.thread]
	if co == nil {
		c.Throw(String("attempt to yield across metamethod/C-call boundary"))
	}
	co.take(c, 1)
	co.yield(struct{}{})
	c.rethrowFatal()
	return c.Results(co.passed...)
}

// endCoroutines unwinds the suspended ones, and so ends their goroutines.
func (s *State) endCoroutines() {
	if len(s.coroutines) == 0 {
		return
	}
	s.fatal = Nil
	for _, co := range s.coroutines {
		co.stop()
	}
	s.coroutines = map[*Thread]*coroutine{}
}
