package array

import (
	"bytes"
	"math/bits"
	"slices"
	"sync"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/num"
	"github.com/shoal/shoal/internal/rdb"
)

var aggregateCommands = []engine.Command{
	{Name: "arop", Arity: -5, Flags: engine.ReadOnly, Keys: readKey, Member: 2, Run: cmdOp,
		Syntax: "key start end SUM|MIN|MAX|AND|OR|XOR|MATCH value|USED", Summary: "Reduces the elements of a range to one number."},
}

type reduction func(c *engine.Call, a array, s span)

var operations = []struct {
	name   string
	reduce reduction
}{
	{"sum", sum},
	{"min", extreme(-1, slices.Min)},
	{"max", extreme(1, slices.Max)},
	{"and", bitwise(-1, func(x, y int64) int64 { return x & y })},
	{"or", bitwise(0, func(x, y int64) int64 { return x | y })},
	{"xor", bitwise(0, func(x, y int64) int64 { return x ^ y })},
	{"match", countEqual},
	{"used", countUsed},
}

func cmdOp(c *engine.Call) error {
	s, err := parseSpan(c)
	if err != nil {
		return err
	}
	for _, op := range operations {
		switch {
		case !engine.Is(c.Args[4], op.name):
			continue
		case op.name == "match" && len(c.Args) != 6:
			return engine.Error("ERR MATCH requires a value argument")
		case op.name != "match" && len(c.Args) != 5:
			return engine.ErrArity(c.Command.Name)
		}
		a, err := read(c)
		if err == nil {
			op.reduce(c, a, s)
		}
		return err
	}
	return engine.Error("ERR unknown operation")
}

func countUsed(c *engine.Call, a array, s span) {
	count := 0
	for p := range a.parts(s) {
		count += bits.OnesCount64(p.set)
	}
	c.Reply.Int(count)
}

func countEqual(c *engine.Call, a array, s span) {
	text, count := c.Args[5], 0
	n, isInteger := num.ParseInt(text)
	for _, e := range a.elements(s) {
		if e.isInteger() == isInteger && (isInteger && e.integer == n || !isInteger && bytes.Equal(e.bytes, text)) {
			count++
		}
	}
	c.Reply.Int(count)
}

// number reads an element at the precision that Redis would have kept it in.
func (e element) number() (num.Extended, bool) {
	if e.isInteger() {
		return num.ExtendedOf(e.integer), true
	}
	if len(e.bytes) == 0 || e.bytes[0] > '9' && e.bytes[0]|0x20 != 'i' { // Most words are told at once.
		return num.Extended{}, false
	}
	x, ok := num.ParseExtended(e.bytes)
	if !ok || x.IsFloat() {
		return x, ok
	}
	narrow, sure := x.Narrow()
	if !sure {
		narrow, _ = num.ParseFloat(e.bytes)
	}
	if rdb.IsArrayFloat(e.bytes, narrow) {
		return num.ExtendedOfFloat(narrow), true
	}
	return x, true
}

func replyNumber(c *engine.Call, x num.Extended, found bool) {
	if found {
		c.Scratch = x.AppendSignificant(c.Scratch[:0])
		c.Reply.Bulk(c.Scratch)
	} else {
		c.Reply.Null()
	}
}

var decoded = sync.Pool{New: func() any { return new([branches]int64) }}

// reduceParts passes each part of a span to whole if that is all integers, and
// to single, element by element, if it is not or if whole declines.
func (a array) reduceParts(s span, whole func([]int64) bool, single func(element)) {
	room := decoded.Get().(*[branches]int64)
	defer decoded.Put(room)
	for p := range a.parts(s) {
		if integers, ok := p.integers(room); !ok || !whole(integers) {
			p.each(a.arena, s.backward, func(_ uint64, e element) bool {
				single(e)
				return true
			})
		}
	}
}

func sum(c *engine.Call, a array, s span) {
	total, found, isNumber := num.ExtendedOf(0).Neg(), false, true // Adding to -0 changes nothing, not even 0's sign.
	a.reduceParts(s, func(integers []int64) bool {
		// The order of additions matters unless all of them are exact.
		const safeBits = 56
		n, exact := total.Integer()
		magnitudes := n ^ n>>63
		for _, x := range integers {
			n, magnitudes = n+x, magnitudes|(x^x>>63)
		}
		if exact = exact && magnitudes < 1<<safeBits; exact {
			total, found = num.ExtendedOf(n), true
		}
		return exact
	}, func(e element) {
		if x, ok := e.number(); ok && isNumber {
			total, isNumber = total.Plus(x)
			found = true
		}
	})
	if isNumber {
		replyNumber(c, total, found)
	} else {
		c.Reply.BulkString("nan")
	}
}

func extreme(sign int, of func([]int64) int64) reduction {
	return func(c *engine.Call, a array, s span) {
		var best num.Extended
		found := false
		offer := func(x num.Extended, ok bool) bool {
			if ok && (!found || x.Cmp(best) == sign) {
				best, found = x, true
			}
			return ok
		}
		a.reduceParts(s, func(integers []int64) bool { return offer(num.ExtendedOf(of(integers)), true) },
			func(e element) { offer(e.number()) })
		replyNumber(c, best, found)
	}
}

// whole drops an element's fraction. It fails unless that leaves an int64.
func (e element) whole() (int64, bool) {
	if e.isInteger() {
		return e.integer, true
	}
	x, ok := e.number()
	if !ok {
		return 0, false
	}
	return x.Truncate()
}

func bitwise(identity int64, combine func(x, y int64) int64) reduction {
	return func(c *engine.Call, a array, s span) {
		result, found := identity, false
		a.reduceParts(s, func(integers []int64) bool {
			for _, n := range integers {
				result = combine(result, n)
			}
			found = true
			return true
		}, func(e element) {
			if n, ok := e.whole(); ok {
				result, found = combine(result, n), true
			}
		})
		if found {
			c.Reply.Int64(result)
		} else {
			c.Reply.Null()
		}
	}
}
