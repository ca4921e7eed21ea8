package stdlib

import "github.com/shoal/shoal/internal/lua"

var coroutineLibrary = lua.Library{
	"create":  func(c lua.Call) int { return c.Return(newCoroutine(c)) },
	"running": func(c lua.Call) int { return c.Return(c.Running()) },
	"status":  func(c lua.Call) int { return c.Return(lua.String(c.Status(coroutineArg(c)))) },
	"yield":   lua.Call.Yield,
	"resume":  resume,
	"wrap":    wrap,
}

func newCoroutine(c lua.Call) *lua.Thread {
	body, ok := c.Arg(1).(*lua.Function)
	c.Require(ok && !body.IsG, 1, "Lua function expected")
	return c.NewCoroutine(body)
}

func coroutineArg(c lua.Call) *lua.Thread {
	thread, ok := c.Arg(1).(*lua.Thread)
	c.Require(ok, 1, "coroutine expected")
	return thread
}

func resume(c lua.Call) int {
	if failure := c.Resume(coroutineArg(c), 2); failure != nil {
		return c.Results(lua.Bool(false), failure)
	}
	c.Insert(2, lua.Bool(true))
	return c.Count() - 1
}

func wrap(c lua.Call) int {
	thread := newCoroutine(c)
	return c.Return(c.State().Native(func(c lua.Call) int {
		failure := c.Resume(thread, 1)
		if text, ok := lua.ToText(failure); ok {
			c.Errorf("%s", text)
		} else if failure != nil {
			c.Throw(failure)
		}
		return c.Count()
	}))
}
