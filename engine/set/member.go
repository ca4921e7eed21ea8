package set

import (
	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/collection"
)

var memberCommands = []engine.Command{
	{Name: "sadd", Arity: -3, Flags: collection.GrowsFast, Keys: collection.Inserts, Member: 2, Run: collection.Writing(Type, cmdSadd),
		Syntax: "key member [member ...]", Summary: "Adds members, and counts the new ones."},
	{Name: "srem", Arity: -3, Flags: collection.EditsFast, Keys: collection.Deletes, Member: 2, Run: collection.Writing(Type, cmdSrem),
		Syntax: "key member [member ...]", Summary: "Removes members."},
	{Name: "smove", Arity: 4, Flags: collection.EditsFast, Keys: collection.Moves, Run: cmdSmove,
		Syntax: "source destination member", Summary: "Moves a member to another set."},
	{Name: "scard", Arity: 2, Flags: collection.ReadsFast, Keys: collection.Inspects, Run: collection.Reading(Type, cmdScard),
		Syntax: "key", Summary: "Counts the members."},
	{Name: "sismember", Arity: 3, Flags: collection.ReadsFast, Keys: collection.Inspects, Member: 2, Run: collection.Reading(Type, cmdSismember),
		Syntax: "key member", Summary: "Says whether a member is in the set."},
	{Name: "smismember", Arity: -3, Flags: collection.ReadsFast, Keys: collection.Accesses, Member: 2, Run: collection.Reading(Type, cmdSmismember),
		Syntax: "key member [member ...]", Summary: "Says which of several members are in the set."},
	{Name: "smembers", Arity: 2, Flags: collection.Reads, Keys: collection.Accesses, Tips: collection.AnyOrder, Run: collection.Reading(Type, cmdSmembers),
		Syntax: "key", Summary: "Lists the members."},
	{Name: "sscan", Arity: -3, Flags: collection.Reads, Keys: collection.Accesses, Tips: collection.Varies, Run: cmdSscan,
		Syntax: "key cursor [MATCH pattern] [COUNT count]", Summary: "Lists the members a few at a time."},
}

func cmdSadd(c *engine.Call, k *engine.Key) {
	members, added := c.Args[2:], 0
	existed := k.Exists()
	if existed {
		expect(k, len(members), c.Limits)
	}
	for i, member := range members {
		if add(k, member, c.Limits) {
			added++
		}
		if i == 0 && !existed {
			expect(k, len(members), c.Limits)
		}
	}
	if len(members) > min(c.Limits.SetEntries, c.Limits.IntsetEntries) {
		k.MayShrink() // They may be few members, named many times.
	}
	if c.Reply.Int(added); added > 0 {
		k.Notify(engine.SetEvent, "sadd")
	}
}

func cmdSrem(c *engine.Call, k *engine.Key) {
	removed := 0
	for _, member := range c.Args[2:] {
		if remove(k, member) {
			removed++
		}
	}
	if c.Reply.Int(removed); removed > 0 {
		k.NotifyRemoval(engine.SetEvent, "srem")
	}
}

func cmdSmove(c *engine.Call) error {
	source, err := c.Write(c.Args[1], Type)
	if err != nil || !source.Exists() {
		c.Reply.Int(0)
		return err
	}
	target, err := c.Write(c.Args[2], Type)
	if err != nil {
		return err
	}
	found := Has(&source.Value, c.Args[3])
	if c.Reply.Flag(found); found && source != target {
		remove(source, c.Args[3])
		source.NotifyRemoval(engine.SetEvent, "srem")
		if add(target, c.Args[3], c.Limits) {
			target.Notify(engine.SetEvent, "sadd")
		}
	}
	return nil
}

func cmdScard(c *engine.Call, k *engine.Key) { c.Reply.Int(Len(&k.Value)) }

func cmdSismember(c *engine.Call, k *engine.Key) { c.Reply.Flag(Has(&k.Value, c.Args[2])) }

func cmdSmismember(c *engine.Call, k *engine.Key) {
	c.Reply.Array(len(c.Args) - 2)
	for _, member := range c.Args[2:] {
		c.Reply.Flag(Has(&k.Value, member))
	}
}

func cmdSmembers(c *engine.Call, k *engine.Key) {
	c.Reply.Set(Len(&k.Value))
	for member := range Members(&k.Value) {
		c.Reply.Bulk(member)
	}
}

func cmdSscan(c *engine.Call) error {
	return collection.Scan(c, Type, func(k *engine.Key, cursor uint64, options *engine.ScanOptions) (next uint64, count int) {
		visit := func(member, _ []byte) {
			if options.Matches(member) {
				c.Reply.Bulk(member)
				count++
			}
		}
		if isLarge(&k.Value) {
			next = largeOf(&k.Value).scan(cursor, options.Count, visit)
			return next, count
		}
		for member := range Members(&k.Value) {
			visit(member, nil)
		}
		return 0, count
	})
}
