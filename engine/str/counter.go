package str

import (
	"math"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/num"
)

var counterCommands = []engine.Command{
	{Name: "incr", Arity: 2, Flags: growsFast, Keys: updatesKey, Run: func(c *engine.Call) error { return add(c, 1) },
		Syntax: "key", Summary: "Adds one to an integer."},
	{Name: "decr", Arity: 2, Flags: growsFast, Keys: updatesKey, Run: func(c *engine.Call) error { return add(c, -1) },
		Syntax: "key", Summary: "Takes one from an integer."},
	{Name: "incrby", Arity: 3, Flags: growsFast, Keys: updatesKey, Run: cmdIncrby,
		Syntax: "key increment", Summary: "Adds to an integer."},
	{Name: "decrby", Arity: 3, Flags: growsFast, Keys: updatesKey, Run: cmdDecrby,
		Syntax: "key decrement", Summary: "Takes from an integer."},
	{Name: "incrbyfloat", Arity: 3, Flags: growsFast, Keys: updatesKey, Run: cmdIncrbyfloat,
		Syntax: "key increment", Summary: "Adds to a decimal number."},
	{Name: "increx", Arity: -2, Flags: growsFast, Keys: updatesKey, Run: cmdIncrex,
		Syntax:  "key [BYINT increment|BYFLOAT increment] [LBOUND least] [UBOUND most] [SATURATE] [" + expirySyntax + "|PERSIST] [ENX]",
		Summary: "Adds to a number within bounds, and changes when it expires."},
}

func cmdIncrby(c *engine.Call) error {
	by, err := engine.Int(c.Args[2])
	if err != nil {
		return err
	}
	return add(c, by)
}

func cmdDecrby(c *engine.Call) error {
	by, err := engine.Int(c.Args[2])
	if err != nil {
		return err
	}
	if by == math.MinInt64 {
		return engine.Error("ERR decrement would overflow")
	}
	return add(c, -by)
}

func intValue(k *engine.Key) (int64, error) {
	if !k.Exists() {
		return 0, nil
	}
	return engine.Int(k.Bytes)
}

func add(c *engine.Call, by int64) error {
	k, sum, err := c.Increment(c.Args[1], by)
	if err != nil {
		return err
	}
	c.Reply.Int64(sum)
	k.Notify(engine.StringEvent, "incrby")
	return nil
}

func extended(text []byte) (num.Extended, error) {
	value, ok := num.ParseExtended(text)
	if !ok {
		return value, engine.ErrNotFloat
	}
	return value, nil
}

func floatValue(k *engine.Key) (num.Extended, error) {
	if !k.Exists() {
		return num.ExtendedOf(0), nil
	}
	return extended(k.Bytes)
}

func markDecimal(k *engine.Key) {
	if _, whole := num.ParseInt(k.Bytes); whole {
		k.SetForm(engine.Decimal)
	}
}

func cmdIncrbyfloat(c *engine.Call) error {
	k, err := c.Write(c.Args[1], engine.String)
	if err != nil {
		return err
	}
	value, err := floatValue(k)
	if err != nil {
		return err
	}
	by, err := extended(c.Args[2])
	if err != nil {
		return err
	}
	sum, ok := value.Add(by)
	if !ok {
		return engine.ErrNotFinite
	}
	c.Scratch = sum.Append(c.Scratch[:0])
	store(c, k, c.Scratch, 0, true)
	k.Notify(engine.StringEvent, "incrbyfloat")
	markDecimal(k)
	c.Reply.Bulk(c.Scratch)
	return nil
}
