package stdlib

import (
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/shoal/shoal/internal/lua"
	"github.com/shoal/shoal/internal/lua/syntax"
)

func (l *Libraries) base(s *lua.State) lua.Library {
	pairsStep, ipairsStep := s.Native(next), s.Native(nextPosition)
	return lua.Library{
		"assert": assert, "error": raise, "pcall": pcall, "xpcall": xpcall, "select": pick, "unpack": unpack,
		"tonumber": tonumber, "tostring": tostring, "type": typeOf, "next": next,
		"getmetatable": getmetatable, "setmetatable": setmetatable, "rawset": rawset,
		"load": l.load, "loadstring": l.loadstring, "collectgarbage": collectgarbage,
		"pairs":    func(c lua.Call) int { return c.Results(pairsStep, c.Table(1), lua.Nil) },
		"ipairs":   func(c lua.Call) int { return c.Results(ipairsStep, c.Table(1), lua.Int(0)) },
		"rawequal": func(c lua.Call) int { return c.Return(lua.Bool(c.Any(1) == c.Any(2))) },
		"rawget":   func(c lua.Call) int { return c.Return(lua.Get(c.Table(1), c.Any(2))) },
		"gcinfo":   func(c lua.Call) int { return c.Return(lua.Number(c.State().Grown() >> 10)) },
	}
}

func assert(c lua.Call) int {
	if !lua.Truth(c.Any(1)) {
		c.Errorf("%s", c.TextOr(2, "assertion failed!"))
	}
	return c.Count()
}

func raise(c lua.Call) int {
	value, level := c.Arg(1), c.IntOr(2, 1)
	if text, ok := lua.ToText(value); ok && level > 0 {
		c.Reserve(len(text))
		value = lua.String(c.Where(level) + text)
	}
	c.Throw(value)
	return 0
}

// pcall, as in Redis, gives the text of an error reply rather than its table.
func pcall(c lua.Call) int {
	c.Any(1)
	failure := c.Protect(1)
	if t, ok := failure.(*lua.Table); ok {
		text := c.Field(t, lua.String("err"))
		if _, ok := lua.ToText(text); ok {
			failure = text
		}
	}
	return outcome(c, failure)
}

func outcome(c lua.Call, failure lua.Value) int {
	if failure != nil {
		return c.Results(lua.Bool(false), failure)
	}
	c.Insert(1, lua.Bool(true))
	return c.Count()
}

func xpcall(c lua.Call) int {
	handler := c.Any(2)
	c.Keep(1)
	failure := c.Protect(1)
	if failure != nil {
		c.Results(handler, failure)
		if failure = lua.String("error in error handling"); c.Protect(1) == nil {
			failure = c.Arg(1)
		}
	}
	return outcome(c, failure)
}

func pick(c lua.Call) int {
	count := c.Count() - 1
	if text, ok := c.Arg(1).(lua.String); ok && strings.HasPrefix(string(text), "#") {
		return c.Return(lua.Int(count))
	}
	first := c.Int(1)
	if first < 0 {
		first += count + 1
	}
	c.Require(first >= 1, 1, "index out of range")
	return max(0, count-first+1)
}

func unpack(c lua.Call) int {
	t := c.Table(1)
	first, last := c.IntOr(2, 1), c.IntOr(3, lua.Length(t))
	if first > last {
		return 0
	}
	if uint(last-first) >= lua.MaxResults {
		c.Errorf("too many results to unpack")
	}
	count := last - first + 1
	c.Spend(count)
	for i := range count {
		c.Push(lua.GetInt(t, first+i))
	}
	return count
}

func tonumber(c lua.Call) int {
	base := 10
	if c.Count() != 1 {
		base = c.IntOr(2, base)
		c.Any(1)
	}
	if base == 10 {
		switch value := c.Arg(1); text := value.(type) {
		case lua.Number:
			return c.Return(value)
		case lua.String:
			c.Spend(len(text) / 16)
			if n, ok := syntax.ParseNumber(string(text)); ok {
				return c.Return(lua.Float(n))
			}
		}
		return c.Return(lua.Nil)
	}
	text := strings.Trim(c.Text(1), syntax.Spaces)
	c.Require(base >= 2 && base <= 36, 2, "base out of range")
	text, negative := strings.CutPrefix(text, "-")
	if text = strings.TrimPrefix(text, "+"); base == 16 {
		text = strings.TrimPrefix(strings.TrimPrefix(text, "0x"), "0X")
	}
	n, err := strconv.ParseUint(text, base, 64)
	if errors.Is(err, strconv.ErrSyntax) {
		return c.Return(lua.Nil)
	}
	if negative && err == nil {
		n = -n // C's strtoul wraps.
	}
	return c.Return(lua.Number(n))
}

func tostring(c lua.Call) int { return c.Return(Describe(c, c.Any(1))) }

// Describe is tostring.
func Describe(c lua.Call, value lua.Value) lua.Value {
	if _, ok := value.(lua.String); ok {
		return value
	}
	if text, ok := lua.ToText(value); ok {
		return lua.String(text)
	}
	if handler := lua.Metamethod(value, "__tostring"); handler != lua.Nil {
		return c.Invoke(handler, value)
	}
	if value == lua.Null {
		return lua.String("userdata: (nil)")
	}
	return lua.String(value.String())
}

var typeNames = [...]lua.Value{
	lua.String("nil"), lua.String("boolean"), lua.String("number"), lua.String("string"),
	lua.String("function"), lua.String("userdata"), lua.String("thread"), lua.String("table"),
}

func typeOf(c lua.Call) int { return c.Return(typeNames[c.Any(1).Type()]) }

func next(c lua.Call) int {
	t, key := c.Table(1), c.Arg(2)
	var value lua.Value
	if key == lua.Nil {
		key, value = c.First(t)
	} else {
		key, value = lua.Next(t, key)
	}
	if key == lua.Nil {
		return c.Return(key)
	}
	return c.Results(key, value)
}

func nextPosition(c lua.Call) int {
	at := c.Int(2) + 1
	if value := lua.GetInt(c.Table(1), at); value != lua.Nil {
		return c.Results(lua.Int(at), value)
	}
	return 0
}

func getmetatable(c lua.Call) int {
	if mask := lua.Metamethod(c.Any(1), "__metatable"); mask != lua.Nil {
		return c.Return(mask)
	}
	return c.Return(c.Metatable(c.Arg(1)))
}

func setmetatable(c lua.Call) int {
	t := c.Table(1)
	_, isTable := c.Arg(2).(*lua.Table)
	c.Require(isTable || c.Count() > 1 && c.Arg(2) == lua.Nil, 2, "nil or table expected")
	if lua.Metamethod(t, "__metatable") != lua.Nil {
		c.Errorf("cannot change a protected metatable")
	}
	c.SetMetatable(t, c.Arg(2))
	return c.Return(t)
}

func rawset(c lua.Call) int {
	c.Set(c.Table(1), c.Any(2), c.Any(3))
	return c.Return(c.Arg(1))
}

// collectgarbage leaves collecting to Go.
func collectgarbage(c lua.Call) int {
	const defaultPace = 200
	switch option := c.TextOr(1, "collect"); option {
	case "count":
		return c.Return(lua.Number(math.Max(1, float64(c.State().Grown())/1024)))
	case "step":
		return c.Return(lua.Bool(true))
	case "setpause", "setstepmul":
		return c.Return(lua.Int(defaultPace))
	case "collect", "stop", "restart":
	default:
		c.BadArg(1, "invalid option '"+option+"'")
	}
	return c.Return(lua.Int(0))
}

func (l *Libraries) loadstring(c lua.Call) int {
	return l.compile(c, c.Text(1), c.TextOr(2, c.Text(1)))
}

func (l *Libraries) load(c lua.Call) int {
	name, reader := c.TextOr(2, "=(load)"), c.Function(1)
	var source []byte
	for {
		c.Keep(0)
		c.Push(reader)
		if failure := c.Protect(1); failure != nil {
			return c.Results(lua.Nil, failure)
		}
		piece, ok := lua.ToText(c.Arg(1))
		if !ok && c.Arg(1) != lua.Nil {
			return c.Results(lua.Nil, lua.String(c.Where(1)+"reader function must return a string"))
		}
		if piece == "" {
			return l.compile(c, string(source), name)
		}
		source = c.Append(source, piece)
	}
}

func (l *Libraries) compile(c lua.Call, source, name string) int {
	const treeBytesPerByte = 32
	c.Reserve(treeBytesPerByte * min(len(source), syntax.MaxSourceBytes))
	chunk, err := c.State().Compile(source, name, lua.Constant(l.Globals()))
	if err != nil {
		return c.Results(lua.Nil, lua.String(err.Error()))
	}
	return c.Return(chunk)
}
