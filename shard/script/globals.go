package script

import (
	"fmt"

	"github.com/shoal/shoal/internal/lua"
	"github.com/shoal/shoal/internal/lua/stdlib"
	"github.com/shoal/shoal/internal/version"
)

func newMachine(e *Engine) *machine {
	s := lua.New()
	m := &machine{engine: e, state: s, stdlib: stdlib.New(s), keys: newRecycled(), argv: newRecycled(), ballast: make([]byte, 16<<20)}
	m.entry, m.watch = m.enter, func() error { return m.host.Watch() }
	missing := lua.Freeze(lua.Tagged("__index", s.Native(missingGlobal)))
	strict := func(t *lua.Table) *lua.Table {
		t.Metatable = missing
		return lua.Freeze(t)
	}

	m.functionGlobals = m.stdlib.NewGlobals()
	m.functionGlobals.RawSetString("redis", lua.Freeze(m.redisTable(nil)))
	strict(m.functionGlobals)

	scriptGlobals := m.stdlib.NewGlobals()
	scriptGlobals.RawSetString("redis", lua.Freeze(m.redisTable(lua.Library{
		"replicate_commands": func(c lua.Call) int { return c.Return(lua.Bool(true)) },
		// These two act only under the debugger.
		"breakpoint": func(c lua.Call) int { return c.Return(lua.Bool(false)) },
		"debug":      func(lua.Call) int { return 0 },
	})))
	scriptGlobals.RawSetString("KEYS", &m.keys.Table)
	scriptGlobals.RawSetString("ARGV", &m.argv.Table)
	constant := lua.Constant(strict(scriptGlobals))
	m.scriptEnv = lua.Environment{Globals: scriptGlobals, Fixed: func(t *lua.Table, name string) lua.Value {
		if t == &m.keys.Table || t == &m.argv.Table {
			return nil // Even a look would race with a running script.
		}
		return constant.Fixed(t, name)
	}}

	registry := withLevelsAndVersion(s.Table(lua.Library{"register_function": m.register, "log": m.log}))
	m.loadGlobals = strict(lua.Tagged("redis", strict(registry)))
	redis := m.functionGlobals.RawGetString("redis").(*lua.Table)
	m.libraryEnv = lua.Environment{
		Globals: lua.NewTable(0, 0), Fixed: func(*lua.Table, string) lua.Value { return nil },
		Late: map[[2]string]lua.Value{{"redis", "call"}: redis.RawGetString("call"), {"redis", "pcall"}: redis.RawGetString("pcall")},
	}
	m.standFor(m.functionGlobals)
	m.stdlib.Globals = func() *lua.Table {
		if m.program.Library != nil {
			return m.functionGlobals
		}
		return scriptGlobals
	}
	return m
}

// standFor says which globals the libraries see.
func (m *machine) standFor(globals *lua.Table) { *m.libraryEnv.Globals = *globals }

const noSuchGlobal = "Script attempted to access nonexistent global variable '%s'"

func missingGlobal(c lua.Call) int {
	name, ok := lua.ToText(c.Arg(2))
	if !ok {
		c.Errorf("Second argument to luaProtectedTableError must be a string or number")
	}
	c.Errorf(noSuchGlobal, name)
	return 0
}

func (m *machine) redisTable(more lua.Library) *lua.Table {
	library := lua.Library{
		"call": m.caller(raising), "pcall": m.caller(0), "acl_check_cmd": m.checkACL, "setresp": m.setresp, "log": m.log,
		"sha1hex": sha1hex, "error_reply": errorTable, "status_reply": statusTable, "set_repl": setRepl,
	}
	for name, function := range more {
		library[name] = function
	}
	t := withLevelsAndVersion(m.state.Table(library))
	m.state.SetQuiet(t.RawGetString("call").(*lua.Function), m.caller(raising|quiet))
	m.state.SetQuiet(t.RawGetString("pcall").(*lua.Function), m.caller(quiet))
	for value, name := range []string{"REPL_NONE", "REPL_AOF", "REPL_REPLICA", "REPL_ALL"} {
		t.RawSetString(name, lua.Int(value))
	}
	t.RawSetString("REPL_SLAVE", t.RawGetString("REPL_REPLICA"))
	return t
}

var logLevels = []string{"LOG_DEBUG", "LOG_VERBOSE", "LOG_NOTICE", "LOG_WARNING"}

func withLevelsAndVersion(t *lua.Table) *lua.Table {
	for value, name := range logLevels {
		t.RawSetString(name, lua.Int(value))
	}
	var major, minor, patch int
	_, _ = fmt.Sscanf(version.Redis, "%d.%d.%d", &major, &minor, &patch)
	t.RawSetString("REDIS_VERSION", lua.String(version.Redis))
	t.RawSetString("REDIS_VERSION_NUM", lua.Int(major<<16|minor<<8|patch))
	return t
}
