package script

import (
	"crypto/sha1"
	"encoding/hex"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/shoal/shoal/internal/lua"
	"github.com/shoal/shoal/internal/num"
)

func errorOf(message string) *lua.Table { return lua.Tagged("err", lua.String(message)) }

// require raises an error reply unless a condition holds.
func require(c lua.Call, holds bool, message string) {
	if !holds {
		c.Throw(errorOf("ERR " + message))
	}
}

// manner tells redis.call from redis.pcall, and each from a use that ignores its result.
type manner uint8

const (
	raising manner = 1 << iota
	quiet
)

func (m *machine) caller(how manner) lua.Native {
	const stepTime = 50 * time.Nanosecond
	return func(c lua.Call) int {
		if m.loading != nil { // A library's functions have it compiled in.
			c.Errorf(noSuchGlobal, []string{"pcall", "call"}[how&raising])
		}
		failure := m.gather(c)
		if failure == nil {
			reply, took, err := m.host.Call(m.command, m.resp3)
			if c.Spend(1 + int(took/stepTime)); err == nil && how&quiet != 0 {
				return 0
			} else if err == nil {
				return c.Return(m.valueOf(c, reply))
			}
			if errors.Is(err, lua.ErrMemory) {
				c.Abort(err)
			}
			failure = errorOf(err.Error())
			failure.RawSetString(countedField, lua.Bool(true))
		}
		if how&raising != 0 {
			c.Throw(failure)
		}
		return c.Return(failure)
	}
}

// gather makes the arguments into m.command, or returns what is wrong with them.
func (m *machine) gather(c lua.Call) (failure *lua.Table) {
	count := c.Count()
	if count == 0 {
		return errorOf("ERR Please specify at least one argument for this redis lib call")
	}
	b, command := m.argBytes[:0], m.command[:0]
	for i := 1; i <= count; i++ {
		start := len(b)
		switch arg := c.Arg(i).(type) {
		case lua.String:
			if len(arg) > cap(b)-len(b) {
				b = c.Grow(b, len(arg))
			}
			b = append(b, arg...)
		case lua.Number:
			b = appendArgument(b, float64(arg))
		default:
			return errorOf("ERR Lua redis lib command arguments must be strings or integers")
		}
		command = append(command, b[start:len(b):len(b)])
	}
	m.argBytes, m.command = b, command
	return nil
}

// appendArgument keeps all of a number's digits, where Lua would keep 14.
func appendArgument(b []byte, n float64) []byte {
	if whole := lua.Truncate(n); float64(whole) == n && n >= -1<<62 && n <= 1<<62 {
		return strconv.AppendInt(b, whole, 10)
	}
	if name := lua.NonFinite(n); name != "" {
		return append(b, name...)
	}
	return num.AppendFloat(b, n)
}

func (m *machine) checkACL(c lua.Call) int {
	if failure := m.gather(c); failure != nil {
		c.Throw(failure)
	}
	allowed, err := m.host.Permits(m.command)
	if err != nil {
		c.Throw(errorOf(err.Error()))
	}
	return c.Return(lua.Bool(allowed))
}

func (m *machine) setresp(c lua.Call) int {
	require(c, c.Count() == 1, "redis.setresp() requires one argument.")
	version, _ := lua.ToNumber(c.Arg(1))
	require(c, version >= 2 && version < 4, "RESP version must be 2 or 3.")
	m.resp3 = version >= 3
	return 0
}

// setRepl only checks its argument. A write that the log lacked would be lost
// at a restart or a takeover, and later entries might not apply without it.
func setRepl(c lua.Call) int {
	require(c, c.Count() == 1, "redis.set_repl() requires one argument.")
	flags, _ := lua.ToNumber(c.Arg(1))
	require(c, flags > -1 && flags < 4, "Invalid replication flags. Use REPL_AOF, REPL_REPLICA, REPL_ALL or REPL_NONE.")
	return 0
}

func (m *machine) log(c lua.Call) int {
	require(c, c.Count() >= 2, "redis.log() requires two arguments or more.")
	level, ok := lua.ToNumber(c.Arg(1))
	require(c, ok, "First argument must be a number (log level).")
	require(c, level > -1 && level < float64(len(logLevels)), "Invalid log level.")
	message := c.Buffer()
	for i := 2; i <= c.Count(); i++ {
		if text, ok := lua.ToText(c.Arg(i)); ok && i > 2 {
			message = c.Append(c.Append(message, " "), text)
		} else {
			message = c.Append(message, text)
		}
	}
	if m.engine.Log != nil {
		m.engine.Log(int(level), c.Finish(message).String())
	}
	return 0
}

func sha1hex(c lua.Call) int {
	require(c, c.Count() == 1, "wrong number of arguments")
	text, _ := lua.ToText(c.Arg(1))
	c.Reserve(len(text))
	sum := sha1.Sum([]byte(text))
	return c.Return(lua.String(hex.EncodeToString(sum[:])))
}

const badReplyArgs = "ERR wrong number or type of arguments"

func statusTable(c lua.Call) int {
	if _, ok := c.Arg(1).(lua.String); !ok || c.Count() != 1 {
		return c.Return(errorOf(badReplyArgs))
	}
	return c.Return(lua.Tagged("ok", c.Arg(1)))
}

// errorTable gives a message of one word the code ERR.
func errorTable(c lua.Call) int {
	text, ok := c.Arg(1).(lua.String)
	if !ok || c.Count() != 1 {
		return c.Return(errorOf(badReplyArgs))
	}
	c.Reserve(len(text))
	message, _, _ := strings.Cut(strings.TrimPrefix(string(text), "-"), "\x00")
	code, rest, hasCode := strings.Cut(message, " ")
	if !hasCode {
		code, rest = "ERR", message
	}
	return c.Return(errorOf(code + " " + strings.Trim(rest, "\r\n")))
}
