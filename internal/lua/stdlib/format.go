package stdlib

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/shoal/shoal/internal/lua"
)

// directive is one of C's printf conversions.
type directive struct {
	flags string
	// precision is negative if there is none.
	width, precision int
	verb             byte
}

func format(c lua.Call) int {
	layout, out, index := c.Text(1), c.Buffer(), 1
	for {
		text, rest, found := strings.Cut(layout, "%")
		if out = c.Append(out, text); !found {
			return c.Return(c.Finish(out))
		}
		if layout, found = strings.CutPrefix(rest, "%"); found {
			out = c.Append(out, "%")
			continue
		}
		index++
		c.Require(index <= c.Count(), index, "no value")
		var d directive
		layout = d.parse(c, rest)
		out = d.write(c, out, index)
	}
}

func (d *directive) parse(c lua.Call, text string) (rest string) {
	const allFlags = "-+ #0"
	rest = strings.TrimLeft(text, allFlags)
	if d.flags = text[:len(text)-len(rest)]; len(d.flags) > len(allFlags) {
		c.Errorf("invalid format (repeated flags)")
	}
	number := func() (n int) {
		for digits := 0; rest != "" && rest[0]-'0' < 10; digits++ {
			if n, rest = n*10+int(rest[0]-'0'), rest[1:]; digits == 2 {
				c.Errorf("invalid format (width or precision too long)")
			}
		}
		return n
	}
	if d.width, d.precision = number(), -1; strings.HasPrefix(rest, ".") {
		rest = rest[1:]
		d.precision = number()
	}
	if rest == "" {
		c.Errorf("invalid option '%%' to 'format'")
	}
	d.verb = rest[0]
	return rest[1:]
}

func (d directive) write(c lua.Call, out []byte, index int) []byte {
	switch d.verb {
	case 'd', 'i':
		n := lua.Truncate(c.Number(index))
		if d.flags == "" && d.width == 0 && d.precision < 0 {
			return strconv.AppendInt(out, n, 10)
		}
		return fmt.Appendf(out, d.layout('d'), n)
	case 'u', 'o', 'x', 'X':
		n := lua.Unsigned(c.Number(index))
		if d.flags = strings.NewReplacer("+", "", " ", "").Replace(d.flags); n == 0 {
			d.flags = strings.ReplaceAll(d.flags, "#", "")
		}
		if d.verb == 'u' {
			d.verb = 'd'
		}
		return fmt.Appendf(out, d.layout(d.verb), n)
	case 'e', 'E', 'f', 'g', 'G':
		return d.float(c, out, c.Number(index))
	case 'c':
		padded, _, _ := strings.Cut(string(d.pad(c, nil, string([]byte{byte(c.Int(index))}))), "\x00")
		return c.Append(out, padded)
	case 's':
		const longBytes = 100
		text := c.Text(index)
		if d.precision >= 0 || len(text) < longBytes {
			text, _, _ = strings.Cut(text, "\x00") // Lua leaves these to C.
		}
		if d.precision >= 0 {
			text = text[:min(len(text), d.precision)]
		}
		return d.pad(c, out, text)
	case 'q':
		text := c.Text(index)
		c.Reserve(4 * len(text))
		return c.Append(c.Append(c.Append(out, `"`), quoter.Replace(text)), `"`)
	}
	c.Errorf("invalid option '%%%s' to 'format'", []byte{d.verb})
	return out
}

var quoter = strings.NewReplacer(`"`, `\"`, `\`, `\\`, "\n", "\\\n", "\r", `\r`, "\x00", `\000`)

// layout is the directive for package fmt, which agrees with C on finite numbers.
func (d directive) layout(verb byte) string {
	layout := "%" + d.flags
	if d.width > 0 {
		layout += strconv.Itoa(d.width)
	}
	if d.precision >= 0 {
		layout += "." + strconv.Itoa(d.precision)
	}
	return layout + string(rune(verb))
}

func (d directive) float(c lua.Call, out []byte, n float64) []byte {
	name := lua.NonFinite(n)
	if name == "" {
		if d.precision < 0 {
			d.precision = 6
		}
		return fmt.Appendf(out, d.layout(d.verb), n)
	}
	if !math.Signbit(n) && strings.Contains(d.flags, "+") {
		name = "+" + name
	} else if !math.Signbit(n) && strings.Contains(d.flags, " ") {
		name = " " + name
	}
	if d.verb < 'a' {
		name = strings.ToUpper(name)
	}
	return d.pad(c, out, name)
}

// pad counts bytes, where fmt would count characters.
func (d directive) pad(c lua.Call, out []byte, text string) []byte {
	padding := strings.Repeat(" ", max(0, d.width-len(text)))
	if strings.Contains(d.flags, "-") {
		text, padding = padding, text
	}
	return c.Append(c.Append(out, padding), text)
}
