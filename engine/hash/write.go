package hash

import (
	"math"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/collection"
	"github.com/shoal/shoal/engine/dict"
	"github.com/shoal/shoal/internal/num"
)

var writeCommands = []engine.Command{
	{Name: "hset", Arity: -4, Flags: collection.GrowsFast, Keys: collection.Updates, Member: 2, Run: cmdHset,
		Syntax: "key field value [field value ...]", Summary: "Sets fields, and counts the new ones."},
	{Name: "hmset", Arity: -4, Flags: collection.GrowsFast, Keys: collection.Updates, Member: 2, Run: cmdHmset,
		Syntax: "key field value [field value ...]", Summary: "The old form of HSET, which replies OK."},
	{Name: "hsetnx", Arity: 4, Flags: collection.GrowsFast, Keys: collection.Inserts, Member: 2, Run: collection.Writing(Type, cmdHsetnx),
		Syntax: "key field value", Summary: "Sets a field unless it exists."},
	{Name: "hincrby", Arity: 4, Flags: collection.GrowsFast, Keys: collection.Adjusts, Member: 2, Run: cmdHincrby,
		Syntax: "key field increment", Summary: "Adds to an integer field."},
	{Name: "hincrbyfloat", Arity: 4, Flags: collection.GrowsFast, Keys: collection.Adjusts, Member: 2, Run: cmdHincrbyfloat,
		Syntax: "key field increment", Summary: "Adds to a decimal field."},
	{Name: "hdel", Arity: -3, Flags: collection.EditsFast, Keys: collection.Deletes, Member: 2, Run: collection.Writing(Type, cmdHdel),
		Syntax: "key field [field ...]", Summary: "Deletes fields."},
	{Name: "hgetdel", Arity: -5, Flags: collection.EditsFast, Keys: collection.Takes, Member: 4, Run: cmdHgetdel,
		Syntax: "key FIELDS numfields field [field ...]", Summary: "Reads fields and deletes them."},
}

func setFields(c *engine.Call) (added int, err error) {
	if len(c.Args)%2 != 0 {
		return 0, engine.ErrArity(c.Command.Name)
	}
	k, err := c.Write(c.Args[1], Type)
	if err != nil {
		return 0, err
	}
	for i := 2; i < len(c.Args); i += 2 {
		if put(k, c.Args[i], c.Args[i+1], c.Limits) {
			added++
		}
		if i == 2 && len(c.Args)/2-1 > c.Limits.HashEntries {
			dict.Pairs.Unpack(k)
		}
	}
	k.Notify(engine.HashEvent, "hset")
	return added, nil
}

func cmdHset(c *engine.Call) error {
	added, err := setFields(c)
	c.Reply.Int(added)
	return err
}

func cmdHmset(c *engine.Call) error {
	_, err := setFields(c)
	c.Reply.OK()
	return err
}

func cmdHsetnx(c *engine.Call, k *engine.Key) {
	_, exists := Get(k, c.Args[2])
	c.Reply.Flag(!exists && put(k, c.Args[2], c.Args[3], c.Limits))
}

func cmdHincrby(c *engine.Call) error {
	by, err := engine.Int(c.Args[3])
	if err != nil {
		return err
	}
	k, err := c.Write(c.Args[1], Type)
	if err != nil {
		return err
	}
	var value int64
	text, ok := Get(k, c.Args[2])
	if ok {
		if value, ok = num.ParseInt(text); !ok {
			return engine.Error("ERR hash value is not an integer")
		}
	}
	if value, ok = num.Add(value, by); !ok {
		return engine.ErrOverflow
	}
	put(k, c.Args[2], c.Digits(value), c.Limits)
	c.Reply.Int64(value)
	return nil
}

func cmdHincrbyfloat(c *engine.Call) error {
	by, ok := num.ParseExtended(c.Args[3])
	if !ok {
		return engine.ErrNotFloat
	}
	if by.IsInf() {
		return engine.Error("ERR value is NaN or Infinity")
	}
	k, err := c.Write(c.Args[1], Type)
	if err != nil {
		return err
	}
	value := num.ExtendedOf(0)
	if text, ok := Get(k, c.Args[2]); ok {
		if value, ok = num.ParseExtended(text); !ok {
			return engine.Error("ERR hash value is not a float")
		}
	}
	if value, ok = value.Add(by); !ok {
		return engine.ErrNotFinite
	}
	c.Scratch = value.Append(c.Scratch[:0])
	put(k, c.Args[2], c.Scratch, c.Limits)
	c.Effect("HSET", c.Args[1], c.Args[2], c.Scratch)
	c.Reply.Bulk(c.Scratch)
	return nil
}

func cmdHdel(c *engine.Call, k *engine.Key) {
	deleted := 0
	for _, field := range c.Args[2:] {
		if dict.Pairs.Delete(k, field) {
			deleted++
		}
	}
	c.Reply.Int(deleted)
}

func cmdHgetdel(c *engine.Call) error {
	k, err := c.Write(c.Args[1], Type)
	if err != nil {
		return err
	}
	if !engine.Is(c.Args[2], "fields") {
		return engine.Error("ERR Mandatory argument FIELDS is missing or not at the right position")
	}
	count, err := engine.IntBetween(c.Args[3], 1, math.MaxInt64)
	if err != nil {
		return engine.Error("ERR Number of fields must be a positive integer")
	}
	if count != int64(len(c.Args)-4) {
		return engine.Error("ERR The `numfields` parameter must match the number of arguments")
	}
	c.Reply.Array(int(count))
	for _, field := range c.Args[4:] {
		replyField(c, k, field)
		dict.Pairs.Delete(k, field)
	}
	return nil
}
