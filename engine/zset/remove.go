package zset

import (
	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/collection"
)

var removeCommands = []engine.Command{
	{Name: "zrem", Arity: -3, Flags: collection.EditsFast, Keys: collection.Deletes, Member: 2, Run: collection.Writing(Type, cmdZrem),
		Syntax: "key member [member ...]", Summary: "Removes members."},
	{Name: "zremrangebyrank", Arity: 4, Flags: collection.Edits, Keys: collection.Deletes, Run: cmdRemoveRange(byRank),
		Syntax: "key start stop", Summary: "Removes a range of ranks."},
	{Name: "zremrangebyscore", Arity: 4, Flags: collection.Edits, Keys: collection.Deletes, Run: cmdRemoveRange(byScore),
		Syntax: "key min max", Summary: "Removes a range of scores."},
	{Name: "zremrangebylex", Arity: 4, Flags: collection.Edits, Keys: collection.Deletes, Run: cmdRemoveRange(byLex),
		Syntax: "key min max", Summary: "Removes a range of members."},
	{Name: "zpopmin", Arity: -2, Flags: collection.EditsFast, Keys: collection.Takes, Run: cmdPop(false),
		Syntax: "key [count]", Summary: "Removes the members with the lowest scores, and returns them."},
	{Name: "zpopmax", Arity: -2, Flags: collection.EditsFast, Keys: collection.Takes, Run: cmdPop(true),
		Syntax: "key [count]", Summary: "Removes the members with the highest scores, and returns them."},
	{Name: "zmpop", Arity: -4, Flags: collection.Edits, Keys: collection.PopsCounted, Run: cmdZmpop,
		Syntax: "numkeys key [key ...] MIN|MAX [COUNT count]", Summary: "Pops from the first of several sorted sets that exists."},
	{Name: "bzpopmin", Arity: -3, Flags: collection.EditsFast | engine.Blocking, Keys: collection.PopsAny, Run: cmdBlockingPop(false),
		Syntax: "key [key ...] timeout", Summary: "Pops the lowest score from the first sorted set that exists, or waits for one."},
	{Name: "bzpopmax", Arity: -3, Flags: collection.EditsFast | engine.Blocking, Keys: collection.PopsAny, Run: cmdBlockingPop(true),
		Syntax: "key [key ...] timeout", Summary: "Pops the highest score from the first sorted set that exists, or waits for one."},
	{Name: "bzmpop", Arity: -5, Flags: collection.Edits | engine.Blocking, Keys: collection.WaitsCounted, Run: cmdZmpop,
		Syntax: "timeout numkeys key [key ...] MIN|MAX [COUNT count]", Summary: "ZMPOP that waits for a sorted set."},
}

func cmdZrem(c *engine.Call, k *engine.Key) {
	removed := 0
	for _, member := range c.Args[2:] {
		if it := find(&k.Value, member); it.found {
			remove(k, it)
			removed++
		}
	}
	if c.Reply.Int(removed); removed > 0 {
		k.NotifyRemoval(engine.SortedSetEvent, "zrem")
	}
}

func cmdRemoveRange(by measure) func(*engine.Call) error {
	return func(c *engine.Call) error {
		k, from, to, err := spanned(c, by, c.Write)
		if removeRanks(k, from, to); by == byLex && from < to {
			logByRank(c, "ZREMRANGEBYRANK", c.Args[1:2], from, to)
		}
		if c.Reply.Int(to - from); from < to {
			k.NotifyRemoval(engine.SortedSetEvent, c.Command.Name)
		}
		return err
	}
}

// pop replies with the items that it removes, each in an array if nested.
func pop(c *engine.Call, k *engine.Key, highest bool, wanted int64, nested bool) {
	count := int(min(wanted, int64(Len(&k.Value))))
	if nested {
		c.Reply.Array(count)
	} else {
		c.Reply.Array(2 * count)
	}
	popItems(c, k, highest, count, nested)
}

func popItems(c *engine.Call, k *engine.Key, highest bool, count int, nested bool) {
	from := 0
	if highest {
		from = Len(&k.Value) - count
	}
	for member, score := range Items(&k.Value, from, from+count, highest) {
		if nested {
			c.Reply.Array(2)
		}
		c.Reply.Bulk(member)
		c.Reply.Double(score)
	}
	if removeRanks(k, from, from+count); count > 0 {
		event := "zpopmin"
		if highest {
			event = "zpopmax"
		}
		k.NotifyRemoval(engine.SortedSetEvent, event)
	}
}

func cmdPop(highest bool) func(*engine.Call) error {
	return func(c *engine.Call) (err error) {
		count := int64(1)
		if len(c.Args) > 3 {
			return engine.ErrSyntax
		}
		if len(c.Args) == 3 {
			if count, err = engine.IntAtLeast(c.Args[2], 0, engine.ErrNotPositive); err != nil {
				return err
			}
		}
		k, err := c.Write(c.Args[1], Type)
		if err == nil {
			pop(c, k, highest, count, len(c.Args) == 3 && c.Reply.RESP3)
		}
		return err
	}
}

var popNames = map[bool]string{false: "ZPOPMIN", true: "ZPOPMAX"}

var cmdZmpop = collection.MultiPopping(Type, "min", "max", func(c *engine.Call, k *engine.Key, request collection.MultiPop) {
	pop(c, k, request.Second, request.Count, true)
	c.Effect(popNames[request.Second], k.Name(), c.Digits(request.Count))
})

func cmdBlockingPop(highest bool) func(*engine.Call) error {
	return collection.BlockingPop(Type, func(c *engine.Call, k *engine.Key) {
		c.Reply.Array(3)
		c.Reply.Bulk(k.Name())
		popItems(c, k, highest, 1, false)
		c.Effect(popNames[highest], k.Name())
	})
}
