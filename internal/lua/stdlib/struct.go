package stdlib

import (
	"math"
	"slices"
	"strings"

	"github.com/shoal/shoal/internal/lua"
)

var structLibrary = lua.Library{"pack": structPack, "unpack": structUnpack, "size": structSize}

// layout reads the options of a struct's format, for a 64-bit little-endian machine.
type layout struct {
	rest      string
	bigEndian bool
	alignment int

	// option is the current field, of size bytes.
	option byte
	size   int
}

func newLayout(c lua.Call) layout {
	text, _, _ := strings.Cut(c.Text(1), "\x00")
	return layout{rest: text, alignment: 1}
}

func (l *layout) number(c lua.Call, otherwise int) (n int) {
	if l.rest == "" || l.rest[0]-'0' >= 10 {
		return otherwise
	}
	for ; l.rest != "" && l.rest[0]-'0' < 10; l.rest = l.rest[1:] {
		if n = n*10 + int(l.rest[0]-'0'); n > math.MaxInt32 {
			c.Errorf("integral size overflow")
		}
	}
	return n
}

var fixedSizes = [256]int{'b': 1, 'B': 1, 'x': 1, 'h': 2, 'H': 2, 'f': 4, 'l': 8, 'L': 8, 'T': 8, 'd': 8}

// next moves to the next field, if there is one.
func (l *layout) next(c lua.Call) bool {
	const maxIntegerBytes, maxAlignment = 32, 8
	for l.rest != "" {
		c.Spend(1)
		switch l.option, l.size, l.rest = l.rest[0], fixedSizes[l.rest[0]], l.rest[1:]; l.option {
		case ' ':
			continue
		case '<', '>':
			l.bigEndian = l.option == '>'
			continue
		case '!':
			if l.alignment = l.number(c, maxAlignment); l.alignment == 0 || l.alignment&(l.alignment-1) != 0 {
				c.Errorf("alignment %d is not a power of 2", l.alignment)
			}
			continue
		case 'i', 'I':
			if l.size = l.number(c, 4); l.size > maxIntegerBytes {
				c.Errorf("integral size %d is larger than limit of %d", l.size, maxIntegerBytes)
			}
		case 'c':
			l.size = l.number(c, 1)
		case 's':
		default:
			c.Require(l.size > 0, 1, "invalid format option '"+string([]byte{l.option})+"'")
		}
		return true
	}
	return false
}

// padding is what must come between an offset and the field.
func (l *layout) padding(offset int) int {
	unit := min(l.size, l.alignment)
	if unit == 0 || l.option == 'c' {
		return 0
	}
	return (unit - offset&(unit-1)) & (unit - 1)
}

func structSize(c lua.Call) int {
	total := 0
	for l := newLayout(c); l.next(c); total += l.padding(total) + l.size {
		c.Require(l.option != 's', 1, "option 's' has no fixed size")
		c.Require(l.option != 'c' || l.size > 0, 1, "option 'c0' has no fixed size")
	}
	return c.Return(lua.Int(total))
}

func structPack(c lua.Call) int {
	l, out, index := newLayout(c), c.Buffer(), 1
	c.Push(lua.Nil) // What is missing is reported as nil.
	for l.next(c) {
		if out = append(c.Grow(out, 64), make([]byte, l.padding(len(out)))...); l.option == 'x' {
			out = append(out, 0)
			continue
		}
		switch index++; l.option {
		case 'c', 's':
			text := c.Text(index)
			if c.Require(len(text) >= l.size, index+1, "string too short"); l.size > 0 {
				text = text[:l.size]
			}
			if out = c.Append(out, text); l.option == 's' {
				out = append(out, 0)
			}
		case 'f':
			out = l.appendBits(out, uint64(math.Float32bits(float32(c.Number(index)))))
		case 'd':
			out = l.appendBits(out, math.Float64bits(c.Number(index)))
		default:
			out = l.appendBits(out, lua.Unsigned(c.Number(index)))
		}
	}
	return c.Return(c.Finish(out))
}

func (l *layout) appendBits(out []byte, bits uint64) []byte {
	for range l.size {
		out, bits = append(out, byte(bits)), bits>>8
	}
	if l.bigEndian {
		slices.Reverse(out[len(out)-l.size:])
	}
	return out
}

func structUnpack(c lua.Call) int {
	l, data, at := newLayout(c), c.Text(2), c.IntOr(3, 1)-1
	c.Require(at != -1, 3, "offset must be 1 or greater")
	c.Keep(0)
	for ; l.next(c); at += l.size {
		at += l.padding(at)
		c.Require(at >= 0 && at <= len(data)-l.size, 2, "data string too short")
		if c.Count() >= lua.MaxResults {
			c.Errorf("stack overflow (too many results)")
		}
		switch l.option {
		case 'x':
		case 'c':
			if l.size == 0 {
				l.size = previousSize(c, len(data)-at)
			}
			c.Push(lua.String(data[at:][:l.size]))
		case 's':
			text, _, ended := strings.Cut(data[at:], "\x00")
			if l.size = len(text) + 1; !ended {
				c.Errorf("unfinished string in data")
			}
			c.Push(lua.String(text))
		default:
			c.Push(lua.Number(l.decode(data[at:][:l.size])))
		}
	}
	c.Push(lua.Int(at + 1))
	return c.Count()
}

// previousSize takes back the last result, as the size of a c0.
func previousSize(c lua.Call, most int) int {
	size, ok := lua.ToNumber(c.Arg(-1))
	if !ok {
		c.Errorf("format 'c0' needs a previous size")
	}
	c.Pop()
	c.Require(size > -1 && size < float64(most+1), 2, "data string too short")
	return int(size)
}

func (l *layout) decode(field string) float64 {
	var bits uint64
	for i := range len(field) {
		if !l.bigEndian {
			i = len(field) - 1 - i
		}
		bits = bits<<8 | uint64(field[i])
	}
	switch unused := max(0, 64-8*len(field)); {
	case l.option == 'f':
		return float64(math.Float32frombits(uint32(bits)))
	case l.option == 'd':
		return math.Float64frombits(bits)
	case l.option >= 'a':
		return float64(int64(bits<<unused) >> unused)
	}
	return float64(bits)
}
