package list

import (
	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/collection"
	"github.com/shoal/shoal/internal/piecewise"
)

const pushSyntax = "key element [element ...]"

var endCommands = []engine.Command{
	{Name: "lpush", Arity: -3, Flags: collection.GrowsFast, Keys: collection.Inserts, Run: cmdPush(head, true),
		Syntax: pushSyntax, Summary: "Adds elements at the head."},
	{Name: "rpush", Arity: -3, Flags: collection.GrowsFast, Keys: collection.Inserts, Run: cmdPush(tail, true),
		Syntax: pushSyntax, Summary: "Adds elements at the tail."},
	{Name: "lpushx", Arity: -3, Flags: collection.GrowsFast, Keys: collection.Inserts, Run: cmdPush(head, false),
		Syntax: pushSyntax, Summary: "Adds elements at the head of a list that exists."},
	{Name: "rpushx", Arity: -3, Flags: collection.GrowsFast, Keys: collection.Inserts, Run: cmdPush(tail, false),
		Syntax: pushSyntax, Summary: "Adds elements at the tail of a list that exists."},
	{Name: "lpop", Arity: -2, Flags: collection.EditsFast, Keys: collection.Takes, Run: cmdPop(head),
		Syntax: "key [count]", Summary: "Removes elements from the head, and returns them."},
	{Name: "rpop", Arity: -2, Flags: collection.EditsFast, Keys: collection.Takes, Run: cmdPop(tail),
		Syntax: "key [count]", Summary: "Removes elements from the tail, and returns them."},
	{Name: "lmpop", Arity: -4, Flags: collection.Edits, Keys: collection.PopsCounted, Run: cmdLmpop,
		Syntax: "numkeys key [key ...] LEFT|RIGHT [COUNT count]", Summary: "Pops from the first of several lists that exists."},
	{Name: "lmove", Arity: 5, Flags: collection.Grows, Keys: collection.Moves, Run: cmdLmove,
		Syntax: "source destination LEFT|RIGHT LEFT|RIGHT", Summary: "Pops an element from one list and pushes it on another."},
	{Name: "rpoplpush", Arity: 3, Flags: collection.Grows, Keys: collection.Moves, Run: cmdRpoplpush,
		Syntax: "source destination", Summary: "The old form of LMOVE RIGHT LEFT."},

	{Name: "blpop", Arity: -3, Flags: collection.Edits | engine.Blocking, Keys: collection.PopsAny, Run: cmdBlockingPop(head),
		Syntax: "key [key ...] timeout", Summary: "Pops from the head of the first list that exists, or waits for one."},
	{Name: "brpop", Arity: -3, Flags: collection.Edits | engine.Blocking, Keys: collection.PopsAny, Run: cmdBlockingPop(tail),
		Syntax: "key [key ...] timeout", Summary: "Pops from the tail of the first list that exists, or waits for one."},
	{Name: "blmpop", Arity: -5, Flags: collection.Edits | engine.Blocking, Keys: collection.WaitsCounted, Run: cmdLmpop,
		Syntax: "timeout numkeys key [key ...] LEFT|RIGHT [COUNT count]", Summary: "LMPOP that waits for a list."},
	{Name: "blmove", Arity: 6, Flags: collection.Grows | engine.Blocking, Keys: collection.Moves, Run: cmdLmove,
		Syntax: "source destination LEFT|RIGHT LEFT|RIGHT timeout", Summary: "LMOVE that waits for the source."},
	{Name: "brpoplpush", Arity: 4, Flags: collection.Grows | engine.Blocking, Keys: collection.Moves, Run: cmdRpoplpush,
		Syntax: "source destination timeout", Summary: "The old form of BLMOVE RIGHT LEFT."},
}

func cmdPush(e end, create bool) func(*engine.Call) error {
	return func(c *engine.Call) error {
		k, err := c.Write(c.Args[1], Type)
		if err != nil {
			return err
		}
		if create || k.Exists() {
			for _, element := range c.Args[2:] {
				push(k, e, element, c.Limits)
			}
			k.Notify(engine.ListEvent, pushEvents[e])
		}
		c.Reply.Int(Len(&k.Value))
		return nil
	}
}

func cmdPop(e end) func(*engine.Call) error {
	return func(c *engine.Call) (err error) {
		var count int64
		single := len(c.Args) == 2
		if len(c.Args) > 3 {
			return engine.ErrArity(c.Command.Name)
		}
		if !single {
			if count, err = engine.IntAtLeast(c.Args[2], 0, engine.ErrNotPositive); err != nil {
				return err
			}
		}
		switch k, err := c.Write(c.Args[1], Type); {
		case err != nil:
			return err
		case single && k.Exists():
			c.Reply.Bulk(peek(&k.Value, e))
			take(k, e, 1, c.Limits)
		case single:
			c.Reply.Null()
		case k.Exists():
			popMany(c, k, e, count)
		default:
			c.Reply.NullArray()
		}
		return nil
	}
}

func popMany(c *engine.Call, k *engine.Key, e end, wanted int64) {
	count := int(min(wanted, int64(Len(&k.Value))))
	c.Reply.Array(count)
	left := count
	for element := range elementsFrom(&k.Value, e) {
		if left--; left < 0 {
			break
		}
		c.Reply.Bulk(element)
	}
	take(k, e, count, c.Limits)
}

// take is drop, reported as a pop.
func take(k *engine.Key, e end, count int, limits *engine.Limits) {
	if drop(k, e, count, limits); count > 0 {
		k.NotifyRemoval(engine.ListEvent, popEvents[e])
	}
}

var (
	pushEvents = [...]string{head: "lpush", tail: "rpush"}
	popEvents  = [...]string{head: "lpop", tail: "rpop"}
	popNames   = [...]string{head: "LPOP", tail: "RPOP"}
	endNames   = [...][]byte{head: []byte("LEFT"), tail: []byte("RIGHT")}
)

var cmdLmpop = collection.MultiPopping(Type, "left", "right", func(c *engine.Call, k *engine.Key, pop collection.MultiPop) {
	e := head
	if pop.Second {
		e = tail
	}
	popMany(c, k, e, pop.Count)
	c.Effect(popNames[e], k.Name(), c.Digits(pop.Count))
})

func cmdBlockingPop(e end) func(*engine.Call) error {
	return collection.BlockingPop(Type, func(c *engine.Call, k *engine.Key) {
		c.Reply.Array(2)
		c.Reply.Bulk(k.Name())
		c.Reply.Bulk(peek(&k.Value, e))
		take(k, e, 1, c.Limits)
		c.Effect(popNames[e], k.Name())
	})
}

func cmdRpoplpush(c *engine.Call) error { return move(c, tail, head) }

func endNamed(word []byte) (end, bool) {
	if engine.Is(word, "left") {
		return head, true
	}
	return tail, engine.Is(word, "right")
}

func cmdLmove(c *engine.Call) error {
	from, fromOK := endNamed(c.Args[3])
	to, toOK := endNamed(c.Args[4])
	if !fromOK || !toOK {
		return engine.ErrSyntax
	}
	return move(c, from, to)
}

func move(c *engine.Call, from, to end) (err error) {
	wait := engine.Wait{Keys: c.Args[1:2], Type: Type}
	if c.Command.Flags&engine.Blocking != 0 {
		if wait.Timeout, err = engine.TimeoutSeconds(c.Args[len(c.Args)-1]); err != nil {
			return err
		}
	}
	source, err := c.Write(c.Args[1], Type)
	if err == nil && !source.Exists() && c.MayBlock {
		return c.Block(wait)
	}
	if err != nil || !source.Exists() {
		c.Reply.Null()
		return err
	}
	target, err := c.Write(c.Args[2], Type)
	if err != nil {
		return err
	}
	c.Scratch = piecewise.Append(c.Scratch[:0], peek(&source.Value, from))
	if c.Reply.Bulk(c.Scratch); source != target || from != to && Len(&source.Value) > 1 {
		drop(source, from, 1, c.Limits)
		push(target, to, c.Scratch, c.Limits)
	}
	source.Changed()
	target.Notify(engine.ListEvent, pushEvents[to])
	source.NotifyRemoval(engine.ListEvent, popEvents[from])
	c.Effect("LMOVE", c.Args[1], c.Args[2], endNames[from], endNames[to])
	return nil
}
