package script

import (
	"bytes"
	"math"
	"strings"

	"github.com/shoal/shoal/internal/lua"
	"github.com/shoal/shoal/internal/lua/syntax"
	"github.com/shoal/shoal/internal/num"
)

func (m *machine) valueOf(c lua.Call, reply []byte) lua.Value {
	// A script, unlike a function, can keep nothing past its run.
	if string(reply) == "+OK\r\n" && !m.hasOK && m.program.Library == nil {
		m.hasOK = true
		return c.Spare(func() *lua.Table { return lua.Tagged("ok", lua.String("OK")) })
	}
	r := reader{c, reply}
	return r.value()
}

// reader turns a command's reply, which is well formed, into a value.
type reader struct {
	lua.Call
	rest []byte
}

func (r *reader) value() lua.Value {
	kind, end := r.rest[0], 1
	for r.rest[end] != '\r' {
		end++
	}
	line := r.rest[1:end]
	r.rest = r.rest[end+2:]
	switch kind {
	case '+':
		return lua.Tagged("ok", lua.String(r.Copy(line)))
	case '-':
		return errorOf(string(line))
	case '_':
		return lua.Nil
	case '#':
		return lua.Bool(line[0] == 't')
	case '(':
		return lua.Tagged("big_number", lua.String(line))
	case ',':
		n, _ := syntax.ParseNumber(string(line))
		return lua.Tagged("double", lua.Number(n))
	}
	n, ok := num.ParseInt(line)
	switch {
	case kind == ':' && !ok: // An array's index may be past 2^63.
		return lua.Number(math.MaxInt64)
	case kind == ':':
		return lua.Int(int(n))
	case n < 0:
		return lua.Bool(false)
	}
	return r.counted(kind, int(n))
}

func (r *reader) bulk(length int) (text []byte) {
	text, r.rest = r.rest[:length], r.rest[length+2:]
	return text
}

func (r *reader) counted(kind byte, n int) lua.Value {
	const valueBytes = 48
	switch kind {
	case '$':
		return lua.String(r.Copy(r.bulk(n)))
	case '=':
		format, text, _ := bytes.Cut(r.bulk(n), []byte(":"))
		t := lua.Tagged("string", lua.String(text))
		t.RawSetString("format", lua.String(format))
		return lua.Tagged("verbatim_string", t)
	case '%':
		t := lua.NewTable(0, n)
		for range n {
			r.Spend(4)
			r.Set(t, r.value(), r.value())
		}
		return lua.Tagged("map", t)
	case '~':
		t := lua.NewTable(0, n)
		for range n {
			r.Spend(4)
			r.Set(t, r.value(), lua.Bool(true))
		}
		return lua.Tagged("set", t)
	case '|':
		r.counted('%', n)
		return r.value()
	}
	r.Reserve(n * valueBytes)
	t := lua.NewTable(n, 0)
	for i := range n {
		t.RawSetInt(i+1, r.value())
	}
	return t
}

// maxReplyDepth is about where Redis gives up.
const maxReplyDepth = 2600

// reply writes what a script has returned.
func (m *machine) reply(c lua.Call, value lua.Value) {
	if t, ok := value.(*lua.Table); ok {
		if _, ok := t.RawGetString("err").(lua.String); ok {
			m.failure = errorReply(errorText(t))
			return
		}
	}
	m.write(c, value, 0)
}

func (m *machine) write(c lua.Call, value lua.Value, depth int) {
	c.Spend(1)
	switch out := m.out; value := value.(type) {
	case lua.String:
		out.Buf = c.Grow(out.Buf, len(value))
		out.BulkString(string(value))
	case lua.Number:
		out.Int64(lua.Truncate(float64(value)))
	case lua.Bool:
		switch {
		case m.resp3 && out.RESP3:
			out.Buf = append(out.Buf, '#', value.String()[0], '\r', '\n')
		case m.resp3 || bool(value):
			out.Flag(bool(value))
		default:
			out.Null()
		}
	case *lua.Table:
		if depth == maxReplyDepth {
			out.Error("ERR reached lua stack limit")
		} else if !m.writeTagged(c, value, depth+1) {
			length := 0
			for value.RawGetInt(length+1) != lua.Nil {
				length++
			}
			out.Array(length)
			for i := range length {
				m.write(c, value.RawGetInt(i+1), depth+1)
			}
		}
	default:
		out.Null()
	}
}

var lineBreaks = strings.NewReplacer("\r", " ", "\n", " ")

// writeTagged reports whether a table stands for something other than an array.
func (m *machine) writeTagged(c lua.Call, t *lua.Table, depth int) bool {
	text := func(t *lua.Table, name string) (string, bool) {
		found, ok := t.RawGetString(name).(lua.String)
		c.Reserve(len(found))
		return string(found), ok
	}
	if _, ok := text(t, "err"); ok {
		m.out.Error(errorReply(errorText(t)).Error())
	} else if status, ok := text(t, "ok"); ok {
		status, _, _ = strings.Cut(status, "\x00")
		m.out.Status(status)
	} else if n, ok := t.RawGetString("double").(lua.Number); ok && math.IsNaN(float64(n)) {
		m.out.DoubleText([]byte("nan"))
	} else if ok {
		m.out.Double(float64(n))
	} else if digits, ok := text(t, "big_number"); ok {
		m.out.BigNumber([]byte(lineBreaks.Replace(digits)))
	} else {
		if inner, ok := t.RawGetString("verbatim_string").(*lua.Table); ok {
			format, hasFormat := text(inner, "format")
			if body, ok := text(inner, "string"); ok && hasFormat {
				m.writeVerbatim(format, body)
				return true
			}
		}
		return m.writeEntries(c, t, "map", depth) || m.writeEntries(c, t, "set", depth)
	}
	return true
}

func (m *machine) writeVerbatim(format, body string) {
	const formatBytes = len("txt")
	if m.out.Verbatim(body); m.out.RESP3 {
		copy(m.out.Buf[len(m.out.Buf)-len("txt:\r\n")-len(body):][:formatBytes], format+"   ")
	}
}

func (m *machine) writeEntries(c lua.Call, tagged *lua.Table, tag string, depth int) bool {
	t, ok := tagged.RawGetString(tag).(*lua.Table)
	if !ok {
		return false
	}
	count := 0
	for range lua.All(t) {
		count++
	}
	if tag == "map" {
		m.out.Map(count)
	} else {
		m.out.Set(count)
	}
	for key, value := range lua.All(t) {
		if m.write(c, key, depth); tag == "map" {
			m.write(c, value, depth)
		}
	}
	return true
}
