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

func cmdHget(c *engine.Call, k *engine.Key) {
	if value, ok := Get(c, k, c.Args[2]); ok {
		c.Reply.Bulk(value)
	} else {
		c.Reply.Null()
	}
}

func replyField(c *engine.Call, k *engine.Key, field []byte) {
	if held, ok := live(c, k, field); ok {
		c.Reply.Bulk(held.value)
	} else {
		c.Reply.Null()
	}
}

func cmdHmget(c *engine.Call, k *engine.Key) {
	reapNamed(c, k, c.Args[2:], 1)
	c.Reply.Array(len(c.Args) - 2)
	for _, field := range c.Args[2:] {
		replyField(c, k, field)
	}
}

func cmdHexists(c *engine.Call, k *engine.Key) {
	_, ok := Get(c, k, c.Args[2])
	c.Reply.Flag(ok)
}

func cmdHstrlen(c *engine.Call, k *engine.Key) {
	value, _ := Get(c, k, c.Args[2])
	c.Reply.Int(len(value))
}

// cmdHlen, like Redis's, counts the expired fields that are yet to be deleted.
func cmdHlen(c *engine.Call, k *engine.Key) { c.Reply.Int(length(&k.Value)) }

func cmdHgetall(c *engine.Call, k *engine.Key) {
	if !isPlain(&k.Value) {
		list(c, k, true, true)
		return
	}
	c.Reply.Map(dict.Len(&k.Value))
	for field, value := range dict.Pairs.All(&k.Value) {
		c.Reply.Bulk(field)
		c.Reply.Bulk(value)
	}
}

func cmdHkeys(c *engine.Call, k *engine.Key) { list(c, k, true, false) }
func cmdHvals(c *engine.Call, k *engine.Key) { list(c, k, false, true) }

func list(c *engine.Call, k *engine.Key, fields, values bool) {
	count, sifts := length(&k.Value), mayHaveExpired(c, &k.Value)
	if sifts {
		for _, held := range (entries{&k.Value}).all {
			if c.Expired(held.deadline) {
				count--
			}
		}
	}
	if fields && values {
		c.Reply.Map(count)
	} else {
		c.Reply.Array(count)
	}
	for field, held := range (entries{&k.Value}).all {
		if sifts && c.Expired(held.deadline) {
			continue
		}
		if fields {
			c.Reply.Bulk(field)
		}
		if values {
			c.Reply.Bulk(held.value)
		}
	}
}

func cmdHscan(c *engine.Call) error {
	return collection.Scan(c, Type, func(k *engine.Key, cursor uint64, options *engine.ScanOptions) (next uint64, count int) {
		sifts := mayHaveExpired(c, &k.Value)
		next = dict.Pairs.Scan(asDict(&k.Value), cursor, options.Count, func(field, value []byte) {
			held := content{value: value}
			if isStamped(&k.Value) {
				held = unstamp(value)
			} else if sifts {
				held, _ = find(&k.Value, field)
			}
			if c.Expired(held.deadline) || !options.Matches(field) {
				return
			}
			c.Reply.Bulk(field)
			if count++; !options.NoValues {
				c.Reply.Bulk(held.value)
				count++
			}
		})
		return next, count
	})
}
