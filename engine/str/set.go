package str

import (
	"math"

	"github.com/shoal/shoal/engine"
)

const setsMany = "request_policy:multi_shard response_policy:all_succeeded"

var setCommands = []engine.Command{
	{Name: "set", Arity: -3, Flags: grows, Keys: engine.OneKeyAsAsked(engine.RW|engine.Access|engine.Update, setKeyFlags), Run: cmdSet,
		Syntax: "key value [NX|XX|" + comparisonSyntax + "] [GET] [" + expirySyntax + "|KEEPTTL]", Summary: "Stores a string, whatever the key held."},
	{Name: "setnx", Arity: 3, Flags: growsFast, Keys: engine.OneKey(engine.OW | engine.Insert), Run: cmdMsetnx,
		Syntax: "key value", Summary: "Stores a string unless the key exists."},
	{Name: "setex", Arity: 4, Flags: grows, Keys: engine.OneKey(engine.OW | engine.Update), Run: cmdSetex(inSeconds),
		Syntax: "key seconds value", Summary: "Stores a string that expires in some seconds."},
	{Name: "psetex", Arity: 4, Flags: grows, Keys: engine.OneKey(engine.OW | engine.Update), Run: cmdSetex(inMillis),
		Syntax: "key milliseconds value", Summary: "Stores a string that expires in some milliseconds."},
	{Name: "getset", Arity: 3, Flags: growsFast, Keys: updatesKey, Run: cmdGetset,
		Syntax: "key value", Summary: "Stores a string and returns the one before."},
	{Name: "mset", Arity: -3, Flags: grows, Keys: []engine.KeySpec{engine.KeyRange(1, -1, 2, engine.OW|engine.Update)}, Run: cmdMset,
		Tips: setsMany, Syntax: "key value [key value ...]", Summary: "Stores several strings."},
	{Name: "msetnx", Arity: -3, Flags: grows, Keys: []engine.KeySpec{engine.KeyRange(1, -1, 2, engine.OW|engine.Insert)}, Run: cmdMsetnx,
		Syntax: "key value [key value ...]", Summary: "Stores several strings if none of the keys exists."},
	{Name: "msetex", Arity: -4, Flags: grows, Keys: []engine.KeySpec{engine.CountedKeys(1, 2, engine.OW|engine.Update)}, Run: cmdMsetex,
		Tips: setsMany, Syntax: "numkeys key value [key value ...] [NX|XX] [" + expirySyntax + "|KEEPTTL]",
		Summary: "Stores several strings with one condition and one deadline."},
}

func cmdSet(c *engine.Call) error {
	if len(c.Args) == 3 {
		setPlain(c.WriteAny(c.DB, c.Args[1]), c.Args[2])
		c.Reply.OK()
		return nil
	}
	var o options
	if err := o.parse(c.Args[3:], takesPresence|takesComparison); err != nil {
		return err
	}
	return set(c, c.Args[2], &o)
}

func cmdSetex(unit expiry) func(*engine.Call) error {
	return func(c *engine.Call) error { return set(c, c.Args[3], &options{expiry: unit, time: c.Args[2]}) }
}

func cmdGetset(c *engine.Call) error { return set(c, c.Args[2], &options{get: true}) }

func set(c *engine.Call, value []byte, o *options) error {
	deadline, err := o.deadline(c)
	if err != nil {
		return err
	}
	if o.get {
		old, err := c.Read(c.Args[1], engine.String)
		if err != nil {
			return err
		}
		replyValue(c, old)
	}
	k := c.WriteAny(c.DB, c.Args[1])
	allowed, err := o.allow(k)
	if allowed {
		replace(c, k, value, deadline, o.expiry == keep)
	}
	switch {
	case o.get:
	case allowed:
		c.Reply.OK()
	default:
		c.Reply.Null()
	}
	return err
}

func setPlain(k *engine.Key, value []byte) {
	held := k.Held()
	k.SetString(value, 0)
	k.NotifyReplaced(held)
	k.Notify(engine.StringEvent, "set")
}

// replace is store with SET's events.
func replace(c *engine.Call, k *engine.Key, value []byte, deadline int64, keepDeadline bool) {
	if held := k.Held(); store(c, k, value, deadline, keepDeadline) {
		k.NotifyReplaced(held)
		if k.Notify(engine.StringEvent, "set"); deadline != 0 {
			k.Notify(engine.GenericEvent, "expire")
		}
	}
}

// store sets a string, and logs that with an absolute deadline. If that has
// passed, it deletes the key instead and returns false.
func store(c *engine.Call, k *engine.Key, value []byte, deadline int64, keepDeadline bool) bool {
	switch {
	case keepDeadline:
		deadline = k.Deadline()
	case deadline != 0 && c.Passed(deadline):
		k.ExpireAt(deadline)
		return false
	}
	if k.SetString(value, deadline); deadline == 0 {
		c.Effect("SET", k.Name(), value)
	} else if c.Logging {
		c.Effect("SET", k.Name(), value, pxat, c.Digits(deadline))
	}
	return true
}

var pxat = []byte("PXAT")

// allExist reports whether each key of the pairs exists, or each does not.
func allExist(c *engine.Call, pairs [][]byte, want bool) bool {
	for i := 0; i < len(pairs); i += 2 {
		if c.Exists(c.DB, pairs[i]) != want {
			return false
		}
	}
	return true
}

func setAll(c *engine.Call, pairs [][]byte) {
	for i := 0; i < len(pairs); i += 2 {
		k := c.WriteAny(c.DB, pairs[i])
		setPlain(k, pairs[i+1])
		k.Close()
	}
}

func cmdMset(c *engine.Call) error {
	if len(c.Args)%2 == 0 {
		return engine.ErrArity("mset")
	}
	setAll(c, c.Args[1:])
	c.Reply.OK()
	return nil
}

func cmdMsetnx(c *engine.Call) error {
	if len(c.Args)%2 == 0 {
		return engine.ErrArity("msetnx")
	}
	absent := allExist(c, c.Args[1:], false)
	if c.Reply.Flag(absent); absent {
		setAll(c, c.Args[1:])
	}
	return nil
}

func cmdMsetex(c *engine.Call) error {
	count, err := engine.IntBetween(c.Args[1], 1, math.MaxInt32)
	if err != nil {
		return engine.Error("ERR invalid numkeys value")
	}
	if count*2 > int64(len(c.Args)-2) {
		return engine.Error("ERR wrong number of key-value pairs")
	}
	pairs := c.Args[2 : 2+2*count]
	var o options
	if err := o.parse(c.Args[2+2*count:], takesPresence); err != nil {
		return err
	}
	deadline, err := o.deadline(c)
	if err != nil {
		return err
	}
	allowed := o.presence == always || allExist(c, pairs, o.presence == ifPresent)
	for i := 0; allowed && i < len(pairs); i += 2 {
		k := c.WriteAny(c.DB, pairs[i])
		// Unlike SET, this reports the deadline first.
		if held := k.Held(); store(c, k, pairs[i+1], deadline, o.expiry == keep) {
			if k.NotifyReplaced(held); deadline != 0 {
				k.Notify(engine.GenericEvent, "expire")
			}
			k.Notify(engine.StringEvent, "set")
		}
		k.Close()
	}
	c.Reply.Flag(allowed)
	return nil
}

func setKeyFlags(args [][]byte) engine.KeyFlags {
	flags := engine.OW | engine.Update
	for _, arg := range args[3:] {
		if engine.Is(arg, "get") {
			return engine.RW | engine.Access | engine.Update
		}
		if named(arg, "ifeq", "ifne", "ifdeq", "ifdne") != 0 {
			flags = engine.RW | engine.Update
		}
	}
	return flags
}
