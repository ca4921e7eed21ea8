package stdlib

import (
	"math"
	"slices"
	"strings"

	"github.com/shoal/shoal/internal/lua"
)

var stringLibrary = lua.Library{
	"byte": byteCodes, "char": char, "sub": sub, "rep": rep, "format": format, "dump": dump,
	"find": find, "match": match, "gmatch": gmatch, "gfind": gmatch, "gsub": gsub,
	"len":     func(c lua.Call) int { return c.Return(lua.Int(len(c.Text(1)))) },
	"lower":   rewrite(func(text []byte) { flipCase(text, 'A') }),
	"upper":   rewrite(func(text []byte) { flipCase(text, 'a') }),
	"reverse": rewrite(slices.Reverse[[]byte]),
}

func rewrite(change func([]byte)) lua.Native {
	return func(c lua.Call) int {
		text := c.Append(c.Buffer(), c.Text(1))
		change(text)
		return c.Return(c.Finish(text))
	}
}

func flipCase(text []byte, firstLetter byte) {
	for i, b := range text {
		if b-firstLetter < 26 {
			text[i] ^= 0x20
		}
	}
}

// absolute turns a position that counts from the end into one that does not.
func absolute(position int, text string) int {
	if position < 0 {
		return max(0, position+len(text)+1)
	}
	return position
}

func slice(text string, first, last int) string {
	first, last = max(1, absolute(first, text)), min(len(text), absolute(last, text))
	if first > last {
		return ""
	}
	return text[first-1 : last]
}

func sub(c lua.Call) int { return c.Return(lua.String(slice(c.Text(1), c.Int(2), c.IntOr(3, -1)))) }

func byteCodes(c lua.Call) int {
	text, first := c.Text(1), c.IntOr(2, 1)
	if text = slice(text, first, c.IntOr(3, first)); len(text) > lua.MaxResults {
		c.Errorf("stack overflow (string slice too long)")
	}
	c.Spend(len(text) / 8)
	for i := range len(text) {
		c.Push(lua.Int(int(text[i])))
	}
	return len(text)
}

func char(c lua.Call) int {
	text := c.Grow(c.Buffer(), c.Count())
	for i := 1; i <= c.Count(); i++ {
		code := c.Int(i)
		c.Require(uint(code) <= math.MaxUint8, i, "invalid value")
		text = append(text, byte(code))
	}
	return c.Return(c.Finish(text))
}

func rep(c lua.Call) int {
	text, count := c.Text(1), max(0, c.Int(2))
	c.Reserve(int(min(float64(len(text))*float64(count), 1<<62)))
	return c.Return(lua.String(strings.Repeat(text, count)))
}

// dump returns only the mark of compiled code, which nothing here will load.
func dump(c lua.Call) int {
	if c.Function(1).IsG {
		c.Errorf("unable to dump given function")
	}
	return c.Return(lua.String("\x1bLuaQ"))
}
