package list

import (
	"math"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/collection"
)

var indexCommands = []engine.Command{
	{Name: "llen", Arity: 2, Flags: collection.ReadsFast, Keys: collection.Inspects, Run: collection.Reading(Type, cmdLlen),
		Syntax: "key", Summary: "Counts the elements."},
	{Name: "lindex", Arity: 3, Flags: collection.Reads, Keys: collection.Accesses, Run: cmdLindex,
		Syntax: "key index", Summary: "Reads the element at an index."},
	{Name: "lrange", Arity: 4, Flags: collection.Reads, Keys: collection.Accesses, Run: cmdLrange,
		Syntax: "key start stop", Summary: "Reads a range of elements."},
	{Name: "lpos", Arity: -3, Flags: collection.Reads, Keys: collection.Accesses, Run: cmdLpos,
		Syntax: "key element [RANK rank] [COUNT matches] [MAXLEN length]", Summary: "Finds the indexes of an element."},
	{Name: "lset", Arity: 4, Flags: collection.Grows, Keys: collection.Updates, Run: cmdLset,
		Syntax: "key index element", Summary: "Replaces the element at an index."},
	{Name: "linsert", Arity: 5, Flags: collection.Grows, Keys: collection.Inserts, Run: cmdLinsert,
		Syntax: "key BEFORE|AFTER pivot element", Summary: "Adds an element beside another."},
	{Name: "lrem", Arity: 4, Flags: collection.Edits, Keys: collection.Deletes, Run: cmdLrem,
		Syntax: "key count element", Summary: "Removes copies of an element."},
	{Name: "ltrim", Arity: 4, Flags: collection.Edits, Keys: collection.Deletes, Run: cmdLtrim,
		Syntax: "key start stop", Summary: "Keeps only a range of elements."},
}

func cmdLlen(c *engine.Call, k *engine.Key) { c.Reply.Int(Len(&k.Value)) }

// indexArg reads an index, a negative one counting from the tail.
func indexArg(arg []byte, length int) (index int, inRange bool, err error) {
	n, err := engine.Int(arg)
	if n < 0 {
		n += int64(length)
	}
	return int(n), err == nil && n >= 0 && n < int64(length), err
}

func cmdLindex(c *engine.Call) error {
	k, err := c.Read(c.Args[1], Type)
	if err != nil || !k.Exists() {
		c.Reply.Null()
		return err
	}
	index, inRange, err := indexArg(c.Args[2], Len(&k.Value))
	if !inRange {
		c.Reply.Null()
		return err
	}
	replyRange(c, k, index, 1)
	return nil
}

func replyRange(c *engine.Call, k *engine.Key, from, count int) {
	if count == 0 {
		return
	}
	for element := range Elements(&k.Value, from) {
		c.Reply.Bulk(element)
		if count--; count == 0 {
			return
		}
	}
}

// ranged reads "key start stop", and looks the key up.
func ranged(c *engine.Call, lookup func([]byte, engine.Type) (*engine.Key, error)) (k *engine.Key, from, to int, err error) {
	start, err := engine.Int(c.Args[2])
	if err != nil {
		return nil, 0, 0, err
	}
	stop, err := engine.Int(c.Args[3])
	if err != nil {
		return nil, 0, 0, err
	}
	if k, err = lookup(c.Args[1], Type); err == nil {
		from, to = engine.Ranks(start, stop, Len(&k.Value))
	}
	return k, from, to, err
}

func cmdLrange(c *engine.Call) error {
	k, from, to, err := ranged(c, c.Read)
	c.Reply.Array(to - from)
	replyRange(c, k, from, to-from)
	return err
}

func cmdLtrim(c *engine.Call) error {
	k, from, to, err := ranged(c, c.Write)
	if err != nil {
		return err
	}
	if k.Exists() {
		drop(k, tail, Len(&k.Value)-to, c.Limits)
		drop(k, head, from, c.Limits)
		k.NotifyRemoval(engine.ListEvent, "ltrim")
	}
	c.Reply.OK()
	return nil
}

func cmdLset(c *engine.Call) error {
	k, err := c.Write(c.Args[1], Type)
	if err != nil {
		return err
	}
	if !k.Exists() {
		return engine.ErrNoSuchKey
	}
	index, inRange, err := indexArg(c.Args[2], Len(&k.Value))
	if err != nil {
		return err
	}
	if !inRange {
		return engine.Error("ERR index out of range")
	}
	put(k, index, c.Args[3], true, c.Limits)
	k.Notify(engine.ListEvent, "lset")
	c.Reply.OK()
	return nil
}

func cmdLinsert(c *engine.Call) error {
	index := 0
	if engine.Is(c.Args[2], "after") {
		index = 1
	} else if !engine.Is(c.Args[2], "before") {
		return engine.ErrSyntax
	}
	k, err := c.Write(c.Args[1], Type)
	if err != nil || !k.Exists() {
		c.Reply.Int(0)
		return err
	}
	found := false
	for element := range Elements(&k.Value, 0) {
		if found = string(element) == string(c.Args[3]); found {
			break
		}
		index++
	}
	switch {
	case !found:
		c.Reply.Int(-1)
		return nil
	case index == Len(&k.Value):
		push(k, tail, c.Args[4], c.Limits)
	default:
		put(k, index, c.Args[4], false, c.Limits)
	}
	k.Notify(engine.ListEvent, "linsert")
	c.Reply.Int(Len(&k.Value))
	return nil
}

// directed splits a signed count into the end to start from and its size.
func directed(count int64) (end, int) {
	if count < 0 {
		return tail, int(-count)
	}
	return head, int(count)
}

func cmdLrem(c *engine.Call) error {
	count, err := engine.IntBetween(c.Args[2], -math.MaxInt64, math.MaxInt64)
	if err != nil {
		return err
	}
	k, err := c.Write(c.Args[1], Type)
	if err != nil || !k.Exists() {
		c.Reply.Int(0)
		return err
	}
	from, limit := directed(count)
	if limit == 0 {
		limit = math.MaxInt
	}
	removed := remove(k, c.Args[3], from, limit, c.Limits)
	if c.Reply.Int(removed); removed > 0 {
		k.NotifyRemoval(engine.ListEvent, "lrem")
	}
	return nil
}

type lposOptions struct {
	rank, maxLength int64
	count           int64 // -1 unless given
}

func parseLposOptions(args [][]byte) (o lposOptions, err error) {
	o.rank, o.count = 1, -1
	for ; len(args) > 0 && err == nil; args = args[2:] {
		switch {
		case len(args) < 2:
			return o, engine.ErrSyntax
		case engine.Is(args[0], "rank"):
			if o.rank, err = engine.IntBetween(args[1], -math.MaxInt64, math.MaxInt64); err == nil && o.rank == 0 {
				err = engine.Error("ERR RANK can't be zero: use 1 to start from the first match, 2 from the second ... or use negative to start from the end of the list")
			}
		case engine.Is(args[0], "count"):
			o.count, err = engine.IntAtLeast(args[1], 0, "ERR COUNT can't be negative")
		case engine.Is(args[0], "maxlen"):
			o.maxLength, err = engine.IntAtLeast(args[1], 0, "ERR MAXLEN can't be negative")
		default:
			err = engine.ErrSyntax
		}
	}
	return o, err
}

func cmdLpos(c *engine.Call) error {
	o, err := parseLposOptions(c.Args[3:])
	if err != nil {
		return err
	}
	k, err := c.Read(c.Args[1], Type)
	if err != nil {
		return err
	}
	from, rank := directed(o.rank)
	mark, seen, found, last := c.Reply.Mark(), 0, 0, Len(&k.Value)-1
	for element := range elementsFrom(&k.Value, from) {
		if string(element) == string(c.Args[2]) {
			if rank--; rank <= 0 {
				c.Reply.Int(seen + int(from)*(last-2*seen))
				found++
			}
		}
		if seen++; int64(seen) == o.maxLength || found > 0 && (o.count < 0 || int64(found) == o.count) {
			break
		}
	}
	if o.count >= 0 {
		c.Reply.Before(mark, func() { c.Reply.Array(found) })
	} else if found == 0 {
		c.Reply.Null()
	}
	return nil
}
