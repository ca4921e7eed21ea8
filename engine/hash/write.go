package hash

import (
	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/collection"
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
		Syntax: "key " + fieldsSyntax, Summary: "Reads fields and deletes them."},
}

func setFields(c *engine.Call) (added int, err error) {
	if len(c.Args)%2 != 0 {
		return 0, engine.ErrArity(c.Command.Name)
	}
	k, err := c.Write(c.Args[1], Type)
	if err != nil {
		return 0, err
	}
	reapNamed(c, k, c.Args[2:], 2)
	return putAll(c, k, c.Args[2:], 0, false), nil
}

// putAll sets fields to values, reports that, and counts the new ones.
func putAll(c *engine.Call, k *engine.Key, pairs [][]byte, deadline int64, keepDeadlines bool) (added int) {
	for i := 0; i < len(pairs); i += 2 {
		if keepDeadlines {
			old, _ := find(&k.Value, pairs[i])
			deadline = old.deadline
		}
		if put(k, pairs[i], content{pairs[i+1], deadline}, c.Limits) {
			added++
		}
		if i == 0 && len(pairs)/2 > c.Limits.HashEntries {
			unpack(k)
		}
	}
	if len(pairs)/2 > c.Limits.HashEntries {
		k.MayShrink() // They may be few fields, named many times.
	}
	notifyPairs(c, k, "hset", pairs)
	return added
}

func notifyPairs(c *engine.Call, k *engine.Key, event string, pairs [][]byte) {
	if c.Events.Wanted != 0 {
		k.NotifySubkeys(engine.HashEvent, event, everyOther(c, pairs))
	}
}

// everyOther returns the fields of pairs, in the call's Words.
func everyOther(c *engine.Call, pairs [][]byte) [][]byte {
	c.Words = c.Words[:0]
	for i := 0; i < len(pairs); i += 2 {
		c.Words = append(c.Words, pairs[i])
	}
	return c.Words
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
	_, exists := Get(c, k, c.Args[2])
	if c.Reply.Flag(!exists); !exists {
		putAll(c, k, c.Args[2:], 0, false)
	}
}

// counter looks up the field that HINCRBY or HINCRBYFLOAT names.
func counter(c *engine.Call) (k *engine.Key, held content, exists bool, err error) {
	if k, err = c.Write(c.Args[1], Type); err == nil {
		reapNamed(c, k, c.Args[2:3], 1)
		held, exists = find(&k.Value, c.Args[2])
	}
	return k, held, exists, err
}

func cmdHincrby(c *engine.Call) error {
	by, err := engine.Int(c.Args[3])
	if err != nil {
		return err
	}
	k, held, ok, err := counter(c)
	if err != nil {
		return err
	}
	var value int64
	if ok {
		if value, ok = num.ParseInt(held.value); !ok {
			return engine.Error("ERR hash value is not an integer")
		}
	}
	if value, ok = num.Add(value, by); !ok {
		return engine.ErrOverflow
	}
	put(k, c.Args[2], content{c.Digits(value), held.deadline}, c.Limits)
	k.NotifySubkeys(engine.HashEvent, "hincrby", c.Args[2:3])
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
	k, held, ok, err := counter(c)
	if err != nil {
		return err
	}
	value := num.ExtendedOf(0)
	if ok {
		if value, ok = num.ParseExtended(held.value); !ok {
			return engine.Error("ERR hash value is not a float")
		}
	}
	if value, ok = value.Add(by); !ok {
		return engine.ErrNotFinite
	}
	c.Scratch = value.Append(c.Scratch[:0])
	put(k, c.Args[2], content{c.Scratch, held.deadline}, c.Limits)
	if k.NotifySubkeys(engine.HashEvent, "hincrbyfloat", c.Args[2:3]); held.deadline == 0 {
		c.Effect("HSET", c.Args[1], c.Args[2], c.Scratch)
	} else {
		c.Effect("HSETEX", c.Args[1], pxatWord, c.Digits(held.deadline), fieldsWord, []byte("1"), c.Args[2], c.Scratch)
	}
	c.Reply.Bulk(c.Scratch)
	return nil
}

// cmdHdel, like Redis's, counts an expired field that is yet to be deleted.
func cmdHdel(c *engine.Call, k *engine.Key) {
	c.Words = c.Words[:0]
	for _, field := range c.Args[2:] {
		if remove(k, field) {
			c.Words = append(c.Words, field)
		}
	}
	notifyRemoval(k, "hdel", c.Words)
	c.Reply.Int(len(c.Words))
}

func cmdHgetdel(c *engine.Call) error {
	k, fields, err := openWithFields(c, c.Write)
	if err != nil {
		return err
	}
	reapNamed(c, k, fields, 1)
	c.Reply.Array(len(fields))
	c.Words = c.Words[:0]
	for _, field := range fields {
		if replyField(c, k, field); remove(k, field) {
			c.Words = append(c.Words, field)
		}
	}
	notifyRemoval(k, "hdel", c.Words)
	return nil
}
