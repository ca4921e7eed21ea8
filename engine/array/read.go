package array

import (
	"math"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/resp"
)

var readCommands = []engine.Command{
	{Name: "arcount", Arity: 2, Flags: engine.ReadOnly | engine.Fast, Keys: readKey, Run: cmdCount,
		Syntax: "key", Summary: "Counts an array's elements."},
	{Name: "arget", Arity: 3, Flags: engine.ReadOnly | engine.Fast, Keys: readKey, Member: 2, Run: cmdGet,
		Syntax: "key index", Summary: "Returns the element at an index."},
	{Name: "argetrange", Arity: 4, Flags: engine.ReadOnly, Keys: readKey, Member: 2, Run: cmdGetRange,
		Syntax: "key start end", Summary: "Returns the element, or null, at each index of a range."},
	{Name: "arlen", Arity: 2, Flags: engine.ReadOnly | engine.Fast, Keys: readKey, Run: cmdLen,
		Syntax: "key", Summary: "Returns one more than the last index in use."},
	{Name: "armget", Arity: -3, Flags: engine.ReadOnly | engine.Fast, Keys: readKey, Run: cmdMGet,
		Syntax: "key index [index ...]", Summary: "Returns the elements at several indexes."},
	{Name: "arscan", Arity: -4, Flags: engine.ReadOnly, Keys: readKey, Run: cmdScan,
		Syntax: "key start end [LIMIT limit]", Summary: "Returns the elements of a range with their indexes, and skips the gaps."},
}

func cmdCount(c *engine.Call) error {
	a, err := read(c)
	if err == nil {
		replyIndex(c.Reply, a.count)
	}
	return err
}

func cmdLen(c *engine.Call) error {
	a, err := read(c)
	if err == nil {
		replyIndex(c.Reply, a.length())
	}
	return err
}

func cmdGet(c *engine.Call) error {
	a, err := read(c)
	if err != nil {
		return err
	}
	return a.replyAt(c.Reply, c.Args[2])
}

func cmdMGet(c *engine.Call) error {
	a, err := read(c)
	c.Reply.Array(len(c.Args) - 2)
	for i := 2; i < len(c.Args) && err == nil; i++ {
		err = a.replyAt(c.Reply, c.Args[i])
	}
	return err
}

func (a array) replyAt(w *resp.Writer, arg []byte) error {
	index, err := parseIndex(arg)
	if err != nil {
		return err
	}
	if e, ok := a.get(index); ok {
		e.reply(w)
	} else {
		w.Null()
	}
	return nil
}

func cmdGetRange(c *engine.Call) error {
	const maxItems = 1_000_000
	s, err := parseSpan(c)
	if err != nil {
		return err
	}
	a, err := read(c)
	if err != nil {
		return err
	}
	if s.high-s.low >= maxItems {
		return engine.Errorf("ERR range exceeds maximum of %d items", maxItems)
	}
	c.Reply.Array(int(s.high-s.low) + 1)
	a.replySpan(c.Reply, s)
	return nil
}

// replySpan writes an element or a null for each index.
func (a array) replySpan(w *resp.Writer, s span) {
	var written uint64
	for index, e := range a.elements(s) {
		place := index - s.low
		if s.backward {
			place = s.high - index
		}
		for ; written < place; written++ {
			w.Null()
		}
		e.reply(w)
		written++
	}
	for ; written <= s.high-s.low; written++ {
		w.Null()
	}
}

func cmdScan(c *engine.Call) error {
	s, err := parseSpan(c)
	limit := int64(math.MaxInt64)
	switch {
	case err != nil || len(c.Args) == 4:
	case len(c.Args) != 6:
		err = engine.ErrArity(c.Command.Name)
	case !engine.Is(c.Args[4], "limit"):
		err = engine.ErrSyntax
	default:
		limit, err = parseLimit(c.Args[5])
	}
	if err != nil {
		return err
	}
	a, err := read(c)
	if err == nil {
		a.replyMatches(c.Reply, s, &query{limit: limit, withValues: true})
	}
	return err
}

// replyMatches writes the elements of a span that a query selects.
func (a array) replyMatches(w *resp.Writer, s span, q *query) {
	mark, count := w.Mark(), 0
	for index, e := range a.elements(s) {
		if len(q.predicates) > 0 && !q.matches(e) {
			continue
		}
		if q.withValues {
			w.Array(2)
		}
		if replyIndex(w, index); q.withValues {
			e.reply(w)
		}
		if count++; int64(count) == q.limit {
			break
		}
	}
	w.Before(mark, func() { w.Array(count) })
}
