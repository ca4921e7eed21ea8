package keys

import (
	"math"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/num"
)

const (
	seconds, millis    = 1000, 1
	relative, absolute = true, false
)

var (
	setsDeadline  = engine.OneKey(engine.RW | engine.Update)
	readsDeadline = engine.OneKey(engine.RO | engine.Access)
)

var expireCommands = []engine.Command{
	{Name: "expire", Arity: -3, Flags: writeFast, Keys: setsDeadline, Run: cmdExpire(seconds, relative),
		Syntax: "key seconds [NX|XX|GT|LT]", Summary: "Makes a key expire in some seconds."},
	{Name: "pexpire", Arity: -3, Flags: writeFast, Keys: setsDeadline, Run: cmdExpire(millis, relative),
		Syntax: "key milliseconds [NX|XX|GT|LT]", Summary: "Makes a key expire in some milliseconds."},
	{Name: "expireat", Arity: -3, Flags: writeFast, Keys: setsDeadline, Run: cmdExpire(seconds, absolute),
		Syntax: "key unix-seconds [NX|XX|GT|LT]", Summary: "Makes a key expire at a time in seconds."},
	{Name: "pexpireat", Arity: -3, Flags: writeFast, Keys: setsDeadline, Run: cmdExpire(millis, absolute),
		Syntax: "key unix-milliseconds [NX|XX|GT|LT]", Summary: "Makes a key expire at a time in milliseconds."},
	{Name: "persist", Arity: 2, Flags: writeFast, Keys: setsDeadline, Run: cmdPersist,
		Syntax: "key", Summary: "Stops a key from expiring."},
	{Name: "ttl", Arity: 2, Flags: readFast, Keys: readsDeadline, Tips: varies, Run: cmdTTL(seconds, relative),
		Syntax: "key", Summary: "Gives the seconds that a key has left."},
	{Name: "pttl", Arity: 2, Flags: readFast, Keys: readsDeadline, Tips: varies, Run: cmdTTL(millis, relative),
		Syntax: "key", Summary: "Gives the milliseconds that a key has left."},
	{Name: "expiretime", Arity: 2, Flags: readFast, Keys: readsDeadline, Run: cmdTTL(seconds, absolute),
		Syntax: "key", Summary: "Gives a key's deadline in Unix seconds."},
	{Name: "pexpiretime", Arity: 2, Flags: readFast, Keys: readsDeadline, Run: cmdTTL(millis, absolute),
		Syntax: "key", Summary: "Gives a key's deadline in Unix milliseconds."},
}

type expireConditions struct{ nx, xx, gt, lt bool }

func parseExpireConditions(args [][]byte) (when expireConditions, err error) {
	for _, word := range args {
		switch {
		case engine.Is(word, "nx"):
			when.nx = true
		case engine.Is(word, "xx"):
			when.xx = true
		case engine.Is(word, "gt"):
			when.gt = true
		case engine.Is(word, "lt"):
			when.lt = true
		default:
			return when, engine.Errorf("ERR Unsupported option %s", engine.Quotable(word))
		}
	}
	if when.nx && (when.xx || when.gt || when.lt) {
		return when, engine.Error("ERR NX and XX, GT or LT options at the same time are not compatible")
	}
	if when.gt && when.lt {
		return when, engine.Error("ERR GT and LT options at the same time are not compatible")
	}
	return when, nil
}

// allow counts no deadline as the latest of all.
func (when expireConditions) allow(current, next int64) bool {
	if current == 0 {
		return !when.xx && !when.gt
	}
	return !when.nx && (!when.gt || next > current) && (!when.lt || next < current)
}

func cmdExpire(unit int64, fromNow bool) func(*engine.Call) error {
	return func(c *engine.Call) error {
		when, err := parseExpireConditions(c.Args[3:])
		if err != nil {
			return err
		}
		n, err := engine.Int(c.Args[2])
		if err != nil {
			return err
		}
		deadline, fits := n*unit, true
		if fromNow {
			deadline, fits = num.Add(deadline, c.Now())
		}
		if !fits || n > math.MaxInt64/unit || n < math.MinInt64/unit {
			return c.ErrDeadline()
		}
		k := c.WriteAny(c.DB, c.Args[1])
		allowed := k.Exists() && when.allow(k.Deadline(), deadline)
		if c.Reply.Flag(allowed); allowed {
			k.ExpireAt(deadline)
		}
		return nil
	}
}

func cmdPersist(c *engine.Call) error {
	c.Reply.Flag(c.WriteAny(c.DB, c.Args[1]).Persist())
	return nil
}

func cmdTTL(unit uint64, fromNow bool) func(*engine.Call) error {
	return func(c *engine.Call) error {
		k := c.Peek(c.Args[1])
		switch left := k.Deadline(); {
		case !k.Exists():
			c.Reply.Int(-2)
		case left == 0:
			c.Reply.Int(-1)
		default:
			if fromNow {
				left -= c.Now()
			}
			c.Reply.Int64(int64((uint64(max(left, 0)) + unit/2) / unit))
		}
		return nil
	}
}
