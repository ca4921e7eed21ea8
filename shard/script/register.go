package script

import (
	"math"
	"slices"
	"strings"
	"time"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/lua"
)

const (
	loadTimeout = 500 * time.Millisecond
	badName     = "Library names can only contain letters, numbers, or underscores(_) and must be at least one character long"
)

func isName(name string) bool {
	return name != "" && !strings.ContainsFunc(name, func(r rune) bool {
		return r != '_' && (r < '0' || r > '9') && (r|0x20 < 'a' || r|0x20 > 'z')
	})
}

// libraryName reads a library's first line, and returns the code after it.
func libraryName(source string) (name, code string, err error) {
	if !strings.HasPrefix(source, "#!") {
		return "", "", engine.Error("ERR Missing library metadata")
	}
	fields, code, ended, wellFormed := shebang(source)
	if !ended || !wellFormed {
		return "", "", engine.Error("ERR Invalid library metadata")
	}
	for i, field := range fields[1:] {
		key, value, ok := strings.Cut(field, "=")
		if !ok || !strings.EqualFold(key, "name") {
			return "", "", engine.Errorf("ERR Invalid metadata value given: %s", field)
		}
		if name = value; i > 0 {
			return "", "", engine.Error("ERR Invalid metadata value, name argument was given multiple times")
		}
	}
	switch language := fields[0][len("#!"):]; {
	case len(fields) == 1:
		err = engine.Error("ERR Library name was not given")
	case !isName(name):
		err = engine.Error("ERR " + badName)
	case !strings.EqualFold(language, "lua"):
		err = engine.Errorf("ERR Engine '%s' not found", language)
	}
	return name, code, err
}

// build runs a library's code, so that it registers its functions. One that is
// stored has passed the limits before, and must load on a slower node too.
func (e *Engine) build(source string, stored bool) (*Library, error) {
	name, code, err := libraryName(source)
	if err != nil {
		return nil, err
	}
	m := e.machine()
	body, err := m.state.Compile(code, "@user_function", m.libraryEnv)
	if err != nil {
		return nil, engine.Errorf("ERR Error compiling function: %v", err)
	}
	library, began := &Library{Name: name, Source: source, bytes: int64(len(source) + lua.Bytes(body))}, time.Now()
	guard := lua.Guard{MemoryBytes: e.MemoryBytes.Load(), Watch: func() error {
		if !stored && time.Since(began) > loadTimeout {
			return engine.Error("ERR FUNCTION LOAD timeout")
		}
		return nil
	}}
	if stored {
		guard.MemoryBytes = math.MaxInt64 / 2
	}
	m.loading = library
	m.standFor(m.loadGlobals)
	ended := m.state.Run(guard, func(c lua.Call) { c.Invoke(body) })
	m.loading = nil
	if m.standFor(m.functionGlobals); ended != nil {
		message, _ := errorText(ended.Value)
		return nil, engine.Error("ERR Error registering functions: " + message)
	}
	if len(library.Functions) == 0 {
		return nil, engine.Error("ERR No functions registered")
	}
	return library, nil
}

// register is redis.register_function.
func (m *machine) register(c lua.Call) int {
	require(c, m.loading != nil, "redis.register_function can only be called on FUNCTION LOAD command")
	require(c, c.Count() == 1 || c.Count() == 2, "wrong number of arguments to redis.register_function")
	p := &Program{Library: m.loading}
	if c.Count() == 1 {
		p.takeNamed(c)
	} else {
		p.Name = textArg(c, c.Arg(1), "first argument to")
		p.body = functionArg(c, c.Arg(2), "second argument to")
	}
	c.Spend(len(m.loading.Functions))
	require(c, isName(p.Name), badName)
	require(c, !slices.ContainsFunc(m.loading.Functions, func(other *Program) bool { return strings.EqualFold(other.Name, p.Name) }),
		"Function already exists in the library")
	m.loading.Functions = append(m.loading.Functions, p)
	return 0
}

func textArg(c lua.Call, value lua.Value, which string) string {
	text, ok := lua.ToText(value)
	require(c, ok, which+" redis.register_function must be a string")
	return text
}

func functionArg(c lua.Call, value lua.Value, which string) *lua.Function {
	f, ok := value.(*lua.Function)
	require(c, ok, which+" redis.register_function must be a function")
	return f
}

func (p *Program) takeNamed(c lua.Call) {
	t, ok := c.Arg(1).(*lua.Table)
	require(c, ok, "calling redis.register_function with a single argument is only applicable to Lua table (representing named arguments).")
	named := false
	for key, value := range lua.All(t) {
		name, ok := lua.ToText(key)
		require(c, ok, "named argument key given to redis.register_function is not a string")
		switch strings.ToLower(name) {
		case "function_name":
			p.Name, named = textArg(c, value, "function_name argument given to"), true
		case "description":
			p.Description = new(textArg(c, value, "description argument given to"))
		case "callback":
			p.body = functionArg(c, value, "callback argument given to")
		case "flags":
			list, ok := value.(*lua.Table)
			require(c, ok, "flags argument to redis.register_function must be a table representing function flags")
			for i := 1; list.RawGetInt(i) != lua.Nil; i++ {
				flag, _ := lua.ToText(list.RawGetInt(i))
				require(c, p.Flags.add(strings.ToLower(flag)), "unknown flag given")
			}
		default:
			require(c, false, "unknown argument given to redis.register_function")
		}
	}
	require(c, named, "redis.register_function must get a function name argument")
	require(c, p.body != nil, "redis.register_function must get a callback argument")
}
