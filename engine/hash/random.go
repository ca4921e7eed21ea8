package hash

import (
	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/collection"
	"github.com/shoal/shoal/engine/dict"
	"github.com/shoal/shoal/internal/arena"
)

func cmdHrandfield(c *engine.Call) (err error) {
	// reapLimit bounds the expired fields that are deleted before a draw.
	const reapLimit = 1024
	count, withValues, single := int64(1), false, len(c.Args) == 2
	if !single {
		if count, withValues, err = collection.ParseRandomCount(c.Args[2:], "withvalues"); err != nil {
			return err
		}
	}
	k, err := c.Read(c.Args[1], Type)
	if err != nil {
		return err
	}
	if mayHaveExpired(c, &k.Value) && c.Expiry == engine.Reap {
		definition{}.Reap(c, k, reapLimit)
	}
	v := &k.Value
	if mayHaveExpired(c, v) {
		v = liveFields(c, k, count)
	}
	d := asDict(v)
	reply := func(field, value []byte) {
		if withValues {
			collection.StartPair(c)
		}
		if isStamped(v) {
			value = unstamp(value).value
		}
		if c.Reply.Bulk(field); withValues {
			c.Reply.Bulk(value)
		}
	}
	if v != &k.Value {
		defer dict.Storage{}.Free(*v)
	}
	switch empty := dict.Len(d) == 0; {
	case single && empty:
		c.Reply.Null()
	case single:
		reply(dict.Pairs.Random(d, c.Random))
	case count >= 0 || empty:
		n := int(min(max(count, 0), int64(dict.Len(d))))
		collection.StartPairs(c, n, withValues)
		dict.Pairs.Sample(d, c.Random, n, reply)
	default:
		pick := dict.Pairs.Picker(d, c.Random)
		collection.StartPairs(c, int(-count), withValues)
		return collection.Repeat(c, -count, func() { reply(pick()) })
	}
	return nil
}

// liveFields copies the fields that have not expired to a plain hash, which the
// caller frees. For a small positive count it copies only so many, at random.
func liveFields(c *engine.Call, k *engine.Key, count int64) *engine.Value {
	v := &engine.Value{Bytes: make([]byte, arena.SizeOf[order]()), Arena: k.Arena, Form: engine.Indexed}
	copies := orderOf(v)
	add := func(field []byte, held content) {
		if !c.Expired(held.deadline) {
			copies.put(k.Arena, field, content{value: held.value})
		}
	}
	if k.Form == ordered && count >= 0 {
		for tries := length(&k.Value) / 4; tries > 0 && int64(copies.Len()) < count; tries-- {
			add(readCell(k.Arena, orderOf(&k.Value).Random(k.Arena, c.Random)))
		}
	}
	if count < 0 || int64(copies.Len()) < count {
		for field, held := range (entries{&k.Value}).all {
			add(field, held)
		}
	}
	return v
}
