package stdlib

import (
	"fmt"
	"strings"

	"github.com/shoal/shoal/internal/lua"
)

// arrayMark, in a table's metatable, has it encoded as an array even when empty.
const arrayMark = "__is_cjson_array"

type jsonEncoder struct {
	lua.Call
	*jsonSettings
	out []byte
}

func (j *jsonSettings) encode(c lua.Call) int {
	c.Require(c.Count() == 1, 1, "expected 1 argument")
	e := jsonEncoder{c, j, c.Buffer()}
	e.value(c.Arg(1), 0)
	return c.Return(c.Finish(e.out))
}

func (e *jsonEncoder) refuse(value lua.Value, reason string) {
	e.Errorf("Cannot serialise %s: %s", lua.TypeName(value), reason)
}

func (e *jsonEncoder) write(text string) { e.out = e.Append(e.out, text) }

func (e *jsonEncoder) value(value lua.Value, depth int) {
	switch value := value.(type) {
	case lua.String:
		e.text(string(value))
	case lua.Number:
		e.number(float64(value))
	case lua.Bool:
		e.write(value.String())
	case *lua.Table:
		if depth++; depth > min(e.encodeDepth, maxJSONDepth) {
			e.Errorf("Cannot serialise, excessive nesting (%d)", depth)
		}
		if length, ok := e.arrayLength(value); ok {
			e.array(value, length, depth)
		} else {
			e.object(value, depth)
		}
	default:
		if value != lua.Nil && value != lua.Null {
			e.refuse(value, "type not supported")
		}
		e.write("null")
	}
}

func (e *jsonEncoder) number(n float64) {
	switch name := lua.NonFinite(n); {
	case name != "" && e.encodeInvalid == off:
		e.refuse(lua.Number(n), "must not be NaN or Inf")
	case name != "" && e.encodeInvalid == asNull:
		e.write("null")
	case strings.HasSuffix(name, "nan"):
		e.write("nan")
	default:
		e.out = lua.AppendNumber(e.out, n, e.precision)
	}
}

var jsonEscapes = func() (escapes [256]string) {
	for b := range ' ' {
		escapes[b] = fmt.Sprintf(`\u%04x`, b)
	}
	for i, b := range []byte(escapedBytes) {
		escapes[b] = `\` + escapeLetters[i:i+1]
	}
	escapes[0x7f] = `\u007f`
	return escapes
}()

const escapedBytes, escapeLetters = "\"\\/\b\f\n\r\t", `"\/bfnrt`

func (e *jsonEncoder) text(text string) {
	e.out = append(e.out, '"')
	plain := 0
	for i := range len(text) {
		if escape := jsonEscapes[text[i]]; escape != "" {
			e.write(text[plain:i])
			e.write(escape)
			plain = i + 1
		}
	}
	e.out = append(e.Append(e.out, text[plain:]), '"')
}

func (e *jsonEncoder) arrayLength(t *lua.Table) (length int, isArray bool) {
	if lua.Truth(lua.Metamethod(t, arrayMark)) {
		return lua.Length(t), true
	}
	first, _ := lua.Next(t, lua.Nil)
	if _, numeric := first.(lua.Number); !numeric {
		return 0, false
	}
	count, last, positional := shape(e.Call, t)
	if positional && e.sparseRatio > 0 && last > count*e.sparseRatio && last > e.sparseSafe {
		if e.convertSparse == off {
			e.refuse(t, "excessively sparse array")
		}
		return 0, false
	}
	return last, positional
}

func (e *jsonEncoder) array(t *lua.Table, length, depth int) {
	e.out = append(e.out, '[')
	for i := 1; i <= length; i++ {
		if i > 1 {
			e.out = append(e.out, ',')
		}
		e.value(lua.GetInt(t, i), depth)
	}
	e.write("]")
}

func (e *jsonEncoder) object(t *lua.Table, depth int) {
	e.out = append(e.out, '{')
	separator := ""
	for key, value := range lua.All(t) {
		switch e.write(separator); key := key.(type) {
		case lua.String:
			e.text(string(key))
		case lua.Number:
			e.write(`"`)
			e.number(float64(key))
			e.write(`"`)
		default:
			e.refuse(key, "table key must be a number or string")
		}
		e.out, separator = append(e.out, ':'), ","
		e.value(value, depth)
	}
	e.write("}")
}
