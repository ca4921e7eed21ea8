package str

import (
	"github.com/shoal/shoal/engine"
)

var getCommands = []engine.Command{
	{Name: "get", Arity: 2, Flags: readFast, Keys: readsKey, Run: cmdGet,
		Syntax: "key", Summary: "Reads a string."},
	{Name: "mget", Arity: -2, Flags: readFast, Keys: []engine.KeySpec{engine.KeyRange(1, -1, 1, engine.RO|engine.Access)}, Run: cmdMget,
		Tips: "request_policy:multi_shard", Syntax: "key [key ...]", Summary: "Reads several strings."},
	{Name: "strlen", Arity: 2, Flags: readFast, Keys: engine.OneKey(engine.RO), Run: cmdStrlen,
		Syntax: "key", Summary: "Counts a string's bytes."},
	{Name: "getrange", Arity: 4, Flags: engine.ReadOnly, Keys: readsKey, Run: cmdGetrange,
		Syntax: "key start end", Summary: "Reads part of a string."},
	{Name: "substr", Arity: 4, Flags: engine.ReadOnly, Keys: readsKey, Run: cmdGetrange,
		Syntax: "key start end", Summary: "The old name of GETRANGE."},
	{Name: "digest", Arity: 2, Flags: readFast, Keys: readsKey, Run: cmdDigest,
		Syntax: "key", Summary: "Hashes a string with XXH3, for the IFDEQ and IFDNE conditions."},
	{Name: "getdel", Arity: 2, Flags: engine.Write | engine.Fast, Keys: engine.OneKey(engine.RW | engine.Access | engine.Delete), Run: cmdGetdel,
		Syntax: "key", Summary: "Reads a string and deletes it."},
	{Name: "getex", Arity: -2, Flags: engine.Write | engine.Fast, Keys: updatesKey, Run: cmdGetex,
		Syntax: "key [" + expirySyntax + "|PERSIST]", Summary: "Reads a string and changes when it expires."},
	{Name: "delex", Arity: -2, Flags: engine.Write | engine.Fast, Keys: engine.OneKeyAsAsked(engine.RW|engine.Delete, delexKeyFlags), Run: cmdDelex,
		Syntax: "key [" + comparisonSyntax + "]", Summary: "Deletes a key if its value meets a condition."},
}

func cmdGet(c *engine.Call) error {
	k, err := c.Read(c.Args[1], engine.String)
	if err != nil {
		return err
	}
	replyValue(c, k)
	return nil
}

func cmdMget(c *engine.Call) error {
	c.Reply.Array(len(c.Args) - 1)
	for _, name := range c.Args[1:] {
		k, err := c.Read(name, engine.String)
		if err != nil {
			c.Reply.Null()
		} else {
			replyValue(c, k)
		}
		k.Close()
	}
	return nil
}

func cmdStrlen(c *engine.Call) error {
	k, err := c.Read(c.Args[1], engine.String)
	if err != nil {
		return err
	}
	c.Reply.Int(len(k.Bytes))
	return nil
}

func cmdGetrange(c *engine.Call) error {
	start, err := engine.Int(c.Args[2])
	if err != nil {
		return err
	}
	end, err := engine.Int(c.Args[3])
	if err != nil {
		return err
	}
	k, err := c.Read(c.Args[1], engine.String)
	if err != nil {
		return err
	}
	// Unlike a list's, an end before the string stands for its first byte.
	if end < -int64(len(k.Bytes)) && (start >= 0 || start <= end) {
		end = 0
	}
	from, to := engine.Ranks(start, end, len(k.Bytes))
	c.Reply.Bulk(k.Bytes[from:to])
	return nil
}

func cmdDigest(c *engine.Call) error {
	k, err := c.Read(c.Args[1], engine.String)
	if err != nil {
		return err
	}
	if k.Exists() {
		sum := digest(k.Bytes)
		c.Reply.Bulk(sum[:])
	} else {
		c.Reply.Null()
	}
	return nil
}

func cmdGetdel(c *engine.Call) error {
	k, err := c.Update(c.Args[1], engine.String)
	if err != nil {
		return err
	}
	if replyValue(c, k); k.Exists() {
		k.Delete()
		k.NotifyIfGone()
	}
	return nil
}

func cmdGetex(c *engine.Call) error {
	var o options
	if err := o.parse(c.Args[2:], takesPersist); err != nil {
		return err
	}
	k, err := c.Update(c.Args[1], engine.String)
	if err != nil {
		return err
	}
	if replyValue(c, k); !k.Exists() {
		return nil
	}
	deadline, err := o.deadline(c)
	if err != nil {
		return err
	}
	if deadline != 0 {
		k.ExpireAt(deadline)
	} else if o.expiry == persist {
		k.Persist()
	}
	return nil
}

func cmdDelex(c *engine.Call) error {
	if len(c.Args) != 2 && len(c.Args) != 4 {
		return engine.ErrArity("delex")
	}
	k := c.WriteAny(c.DB, c.Args[1])
	if len(c.Args) == 4 {
		c.Peek(c.Args[1]) // A condition reads the key.
	}
	matches := k.Exists()
	if matches && len(c.Args) == 4 {
		if k.Type != engine.String {
			return engine.Error("ERR Key should be of string type if conditions are specified")
		}
		o := options{comparison: conditionNamed(c.Args[2]), operand: c.Args[3]}
		if o.comparison < ifEqual {
			return engine.Error("ERR Invalid condition. Use IFEQ, IFNE, IFDEQ, or IFDNE")
		}
		var err error
		if matches, err = o.allow(k); err != nil {
			return err
		}
	}
	if c.Reply.Flag(matches); matches {
		k.Delete()
		k.NotifyIfGone()
		c.Effect("DEL", c.Args[1])
	}
	return nil
}

func delexKeyFlags(args [][]byte) engine.KeyFlags {
	if len(args) == 2 {
		return engine.RM | engine.Delete
	}
	return engine.RW | engine.Delete
}
