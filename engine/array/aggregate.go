package array

import (
	"bytes"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/num"
	"github.com/shoal/shoal/internal/rdb"
	"github.com/shoal/shoal/internal/resp"
)

var aggregateCommands = []engine.Command{
	{Name: "arop", Arity: -5, Flags: engine.ReadOnly, Keys: readKey, Run: cmdOp,
		Syntax: "key start end SUM|MIN|MAX|AND|OR|XOR|MATCH value|USED", Summary: "Reduces the elements of a range to one number."},
}

type reduction func(c *engine.Call, a array, s span)

var operations = []struct {
	name   string
	reduce reduction
}{
	{"sum", sum},
	{"min", extreme(-1)},
	{"max", extreme(1)},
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
	for range a.elements(s) {
		count++
	}
	c.Reply.Int(count)
}

func countEqual(c *engine.Call, a array, s span) {
	text, count := c.Args[5], 0
	n, isInteger := num.ParseInt(text)
	for _, e := range a.elements(s) {
		if e.isInteger == isInteger && (isInteger && e.integer() == n || !isInteger && bytes.Equal(e.bytes, text)) {
			count++
		}
	}
	c.Reply.Int(count)
}

// number reads an element at the precision that Redis would have kept it in.
func (e element) number() (num.Extended, bool) {
	if e.isInteger {
		return num.ExtendedOf(e.integer()), true
	}
	if narrow, ok := rdb.ArrayFloat(e.bytes); ok {
		return num.ExtendedOfFloat(narrow), true
	}
	return num.ParseExtended(e.bytes)
}

func replyNumber(w *resp.Writer, x num.Extended, found bool) {
	if found {
		var room [32]byte
		w.Bulk(x.AppendSignificant(room[:0]))
	} else {
		w.Null()
	}
}

func sum(c *engine.Call, a array, s span) {
	total, found := num.ExtendedOf(0).Neg(), false // Adding to -0 changes nothing, not even 0's sign.
	for _, e := range a.elements(s) {
		x, ok := e.number()
		if !ok {
			continue
		}
		if total, found = total.Plus(x); !found {
			c.Reply.BulkString("nan")
			return
		}
	}
	replyNumber(c.Reply, total, found)
}

func extreme(sign int) reduction {
	return func(c *engine.Call, a array, s span) {
		var best num.Extended
		found := false
		for _, e := range a.elements(s) {
			if x, ok := e.number(); ok && (!found || x.Cmp(best) == sign) {
				best, found = x, true
			}
		}
		replyNumber(c.Reply, best, found)
	}
}

// whole drops an element's fraction. It fails unless that leaves an int64.
func (e element) whole() (int64, bool) {
	if e.isInteger {
		return e.integer(), true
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
		for _, e := range a.elements(s) {
			if n, ok := e.whole(); ok {
				result, found = combine(result, n), true
			}
		}
		if found {
			c.Reply.Int64(result)
		} else {
			c.Reply.Null()
		}
	}
}
