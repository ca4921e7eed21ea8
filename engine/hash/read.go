package hash

import (
	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/collection"
	"github.com/shoal/shoal/engine/dict"
)

var readCommands = []engine.Command{
	{Name: "hget", Arity: 3, Flags: collection.ReadsFast, Keys: collection.Accesses, Member: 2, Run: collection.Reading(Type, cmdHget),
		Syntax: "key field", Summary: "Reads a field."},
	{Name: "hmget", Arity: -3, Flags: collection.ReadsFast, Keys: collection.Accesses, Member: 2, Run: collection.Reading(Type, cmdHmget),
		Syntax: "key field [field ...]", Summary: "Reads several fields."},
	{Name: "hexists", Arity: 3, Flags: collection.ReadsFast, Keys: collection.Inspects, Member: 2, Run: collection.Reading(Type, cmdHexists),
		Syntax: "key field", Summary: "Says whether a field exists."},
	{Name: "hstrlen", Arity: 3, Flags: collection.ReadsFast, Keys: collection.Inspects, Member: 2, Run: collection.Reading(Type, cmdHstrlen),
		Syntax: "key field", Summary: "Counts the bytes of a field's value."},
	{Name: "hlen", Arity: 2, Flags: collection.ReadsFast, Keys: collection.Inspects, Run: collection.Reading(Type, cmdHlen),
		Syntax: "key", Summary: "Counts the fields."},
	{Name: "hgetall", Arity: 2, Flags: collection.Reads, Keys: collection.Accesses, Tips: collection.AnyOrder, Run: collection.Reading(Type, cmdHgetall),
		Syntax: "key", Summary: "Reads every field and its value."},
	{Name: "hkeys", Arity: 2, Flags: collection.Reads, Keys: collection.Accesses, Tips: collection.AnyOrder, Run: collection.Reading(Type, cmdHkeys),
		Syntax: "key", Summary: "Lists the fields."},
	{Name: "hvals", Arity: 2, Flags: collection.Reads, Keys: collection.Accesses, Tips: collection.AnyOrder, Run: collection.Reading(Type, cmdHvals),
		Syntax: "key", Summary: "Lists the values."},
	{Name: "hrandfield", Arity: -2, Flags: collection.Reads, Keys: collection.Accesses, Tips: collection.Varies, Run: cmdHrandfield,
		Syntax: "key [count [WITHVALUES]]", Summary: "Picks fields at random."},
	{Name: "hscan", Arity: -3, Flags: collection.Reads, Keys: collection.Accesses, Tips: collection.Varies, Run: cmdHscan,
		Syntax: "key cursor [MATCH pattern] [COUNT count] [NOVALUES]", Summary: "Lists the fields and values a few at a time."},
}

func replyField(c *engine.Call, k *engine.Key, field []byte) {
	if value, ok := Get(k, field); ok {
		c.Reply.Bulk(value)
	} else {
		c.Reply.Null()
	}
}

func cmdHget(c *engine.Call, k *engine.Key) { replyField(c, k, c.Args[2]) }

func cmdHmget(c *engine.Call, k *engine.Key) {
	c.Reply.Array(len(c.Args) - 2)
	for _, field := range c.Args[2:] {
		replyField(c, k, field)
	}
}

func cmdHexists(c *engine.Call, k *engine.Key) {
	_, ok := Get(k, c.Args[2])
	c.Reply.Flag(ok)
}

func cmdHstrlen(c *engine.Call, k *engine.Key) {
	value, _ := Get(k, c.Args[2])
	c.Reply.Int(len(value))
}

func cmdHlen(c *engine.Call, k *engine.Key) { c.Reply.Int(dict.Len(&k.Value)) }

func cmdHgetall(c *engine.Call, k *engine.Key) {
	c.Reply.Map(dict.Len(&k.Value))
	for field, value := range dict.Pairs.All(&k.Value) {
		c.Reply.Bulk(field)
		c.Reply.Bulk(value)
	}
}

func cmdHkeys(c *engine.Call, k *engine.Key) {
	c.Reply.Array(dict.Len(&k.Value))
	for field := range dict.Pairs.All(&k.Value) {
		c.Reply.Bulk(field)
	}
}

func cmdHvals(c *engine.Call, k *engine.Key) {
	c.Reply.Array(dict.Len(&k.Value))
	for _, value := range dict.Pairs.All(&k.Value) {
		c.Reply.Bulk(value)
	}
}

func cmdHrandfield(c *engine.Call) (err error) {
	count, withValues, single := int64(1), false, len(c.Args) == 2
	if !single {
		if count, withValues, err = collection.ParseRandomCount(c.Args[2:], "withvalues"); err != nil {
			return err
		}
	}
	k, err := c.Read(c.Args[1], Type)
	reply := func(field, value []byte) {
		if withValues {
			collection.StartPair(c)
		}
		if c.Reply.Bulk(field); withValues {
			c.Reply.Bulk(value)
		}
	}
	switch {
	case err != nil:
		return err
	case single && !k.Exists():
		c.Reply.Null()
	case single:
		reply(dict.Pairs.Random(&k.Value, c.Random))
	case count >= 0 || !k.Exists():
		n := int(min(max(count, 0), int64(dict.Len(&k.Value))))
		collection.StartPairs(c, n, withValues)
		dict.Pairs.Sample(&k.Value, c.Random, n, reply)
	default:
		pick := dict.Pairs.Picker(&k.Value, c.Random)
		collection.StartPairs(c, int(-count), withValues)
		return collection.Repeat(c, -count, func() { reply(pick()) })
	}
	return nil
}

func cmdHscan(c *engine.Call) error {
	return collection.Scan(c, Type, func(k *engine.Key, cursor uint64, options *engine.ScanOptions) (next uint64, count int) {
		next = dict.Pairs.Scan(&k.Value, cursor, options.Count, func(field, value []byte) {
			if !options.Matches(field) {
				return
			}
			c.Reply.Bulk(field)
			if count++; !options.NoValues {
				c.Reply.Bulk(value)
				count++
			}
		})
		return next, count
	})
}
