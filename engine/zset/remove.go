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
	{Name: "zmpop", Arity: -4, Flags: collection.Edits, Keys: []engine.KeySpec{engine.CountedKeys(1, 1, engine.RW|engine.Access|engine.Delete)}, Run: cmdZmpop,
		Syntax: "numkeys key [key ...] MIN|MAX [COUNT count]", Summary: "Pops from the first of several sorted sets that exists."},
}

func cmdZrem(c *engine.Call, k *engine.Key) {
	removed := 0
	for _, member := range c.Args[2:] {
		if it := find(&k.Value, member); it.found {
			remove(k, it)
			removed++
		}
	}
	c.Reply.Int(removed)
}

func cmdRemoveRange(by measure) func(*engine.Call) error {
	return func(c *engine.Call) error {
		k, from, to, err := spanned(c, by, c.Write)
		if removeRanks(k, from, to); by == byLex && from < to {
			logByRank(c, "ZREMRANGEBYRANK", c.Args[1:2], from, to)
		}
		c.Reply.Int(to - from)
		return err
	}
}

// pop replies with the items that it removes, each in an array if nested.
func pop(c *engine.Call, k *engine.Key, highest bool, wanted int64, nested bool) {
	length := Len(&k.Value)
	from, count := 0, int(min(wanted, int64(length)))
	if highest {
		from = length - count
	}
	if nested {
		c.Reply.Array(count)
	} else {
		c.Reply.Array(2 * count)
	}
	for member, score := range Items(&k.Value, from, from+count, highest) {
		if nested {
			c.Reply.Array(2)
		}
		c.Reply.Bulk(member)
		c.Reply.Double(score)
	}
	removeRanks(k, from, from+count)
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

func cmdZmpop(c *engine.Call) error {
	request, err := collection.ParseMultiPop(c.Args[1:], "min", "max")
	if err != nil {
		return err
	}
	return request.FromFirst(c, Type, func(k *engine.Key) { pop(c, k, request.Second, request.Count, true) })
}
