package str

import (
	"math"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/num"
)

// increx holds INCREX's options. The bounds are read last, since the kind of
// the increment decides theirs.
type increx struct {
	options
	byInt        int64
	byFloat      num.Extended
	isFloat      bool
	lower, upper []byte

	hasBy, hasLower, hasUpper bool
	saturate, onlyNewDeadline bool
	expiresAt                 int64
}

func (x *increx) parse(args [][]byte) error {
	for i := 0; i < len(args); i++ {
		word, hasOperand := args[i], i+1 < len(args)
		e := expiryNamed(word)
		switch {
		case engine.Is(word, "saturate") && !x.saturate:
			x.saturate = true
			continue
		case engine.Is(word, "enx") && !x.onlyNewDeadline && x.expiry != persist:
			x.onlyNewDeadline = true
			continue
		case e == persist && x.expiry == unsaid && !x.onlyNewDeadline:
			x.expiry = persist
			continue
		case !hasOperand:
			return engine.ErrSyntax
		case e != unsaid && e < keep && x.expiry == unsaid:
			x.expiry, x.time = e, args[i+1]
		case engine.Is(word, "lbound") && !x.hasLower:
			x.hasLower, x.lower = true, args[i+1]
		case engine.Is(word, "ubound") && !x.hasUpper:
			x.hasUpper, x.upper = true, args[i+1]
		case engine.Is(word, "byint") && !x.hasBy:
			if x.byInt, x.hasBy = num.ParseInt(args[i+1]); !x.hasBy {
				return engine.Error("ERR Increment is not an integer or out of range")
			}
		case engine.Is(word, "byfloat") && !x.hasBy:
			if x.byFloat, x.hasBy = num.ParseExtended(args[i+1]); !x.hasBy {
				return engine.Error("ERR Increment is not a valid float")
			}
			if x.isFloat = true; x.byFloat.IsInf() {
				return engine.Error("ERR BYFLOAT increment cannot be Infinity")
			}
		default:
			return engine.ErrSyntax
		}
		i++
	}
	return nil
}

// bounds replaces the limits of a kind of number with those given.
func bounds[N any](x *increx, lower, upper *N, parse func([]byte) (N, bool), kind string) error {
	var ok bool
	if x.hasLower {
		if *lower, ok = parse(x.lower); !ok {
			return engine.Error("ERR LBOUND is not " + kind)
		}
	}
	if x.hasUpper {
		if *upper, ok = parse(x.upper); !ok {
			return engine.Error("ERR UBOUND is not " + kind)
		}
	}
	return nil
}

// open makes the checks that follow those of the bounds, and looks the key up.
func (x *increx) open(c *engine.Call, boundsCross bool) (k *engine.Key, err error) {
	if boundsCross {
		return nil, engine.Error("ERR LBOUND can't be greater than UBOUND")
	}
	if x.onlyNewDeadline && x.expiry == unsaid {
		return nil, engine.Error("ERR ENX flag requires an expiration")
	}
	if x.expiresAt, err = x.deadline(c); err != nil {
		return nil, err
	}
	return c.Write(c.Args[1], engine.String)
}

func (x *increx) store(c *engine.Call, k *engine.Key) {
	volatile, event := k.Deadline() != 0, "incrby"
	if x.isFloat {
		event = "incrbyfloat"
	}
	keeps := x.expiry == unsaid || x.onlyNewDeadline && volatile
	if !store(c, k, c.Scratch, x.expiresAt, keeps) {
		return
	}
	switch k.Notify(engine.StringEvent, event); {
	case keeps:
	case x.expiresAt != 0:
		k.Notify(engine.GenericEvent, "expire")
	case volatile:
		k.Notify(engine.GenericEvent, "persist")
	}
}

func cmdIncrex(c *engine.Call) error {
	x := increx{byInt: 1}
	if err := x.parse(c.Args[2:]); err != nil {
		return err
	}
	if c.Reply.Array(2); x.isFloat {
		return x.addFloat(c)
	}
	return x.addInt(c)
}

func (x *increx) addInt(c *engine.Call) error {
	var lower, upper int64 = math.MinInt64, math.MaxInt64
	if err := bounds(x, &lower, &upper, num.ParseInt, "an integer or out of range"); err != nil {
		return err
	}
	k, err := x.open(c, lower > upper)
	if err != nil {
		return err
	}
	value, err := intValue(k)
	if err != nil {
		return err
	}
	sum, fits := num.Add(value, x.byInt)
	result := min(max(sum, lower), upper)
	if !fits {
		if result = upper; x.byInt < 0 {
			result = lower
		}
	}
	if (!fits || result != sum) && !x.saturate {
		result = value
	} else if (result-value < 0) != (result < value) {
		return engine.Error("ERR applied increment would overflow")
	} else {
		c.Scratch = append(c.Scratch[:0], c.Digits(result)...)
		x.store(c, k)
	}
	c.Reply.Int64(result)
	c.Reply.Int64(result - value)
	return nil
}

func (x *increx) addFloat(c *engine.Call) error {
	lower, upper := num.MaxExtended().Neg(), num.MaxExtended()
	if err := bounds(x, &lower, &upper, num.ParseExtended, "a valid float"); err != nil {
		return err
	}
	k, err := x.open(c, lower.Cmp(upper) > 0)
	if err != nil {
		return err
	}
	value, err := floatValue(k)
	if err != nil {
		return err
	}
	if value.IsInf() {
		return engine.Error("ERR value cannot be Infinity")
	}
	result, _ := value.Add(x.byFloat)
	inside := false
	switch {
	case result.Cmp(upper) > 0:
		result = upper
	case result.Cmp(lower) < 0:
		result = lower
	default:
		inside = true
	}
	skip := !inside && !x.saturate
	if skip {
		result = value
	}
	applied, finite := result.Add(value.Neg())
	if !finite {
		return engine.Error("ERR applied increment would be Infinity")
	}
	if c.Scratch = result.Append(c.Scratch[:0]); !skip {
		x.store(c, k)
		markDecimal(k)
	}
	c.Reply.DoubleText(c.Scratch)
	c.Reply.DoubleText(applied.Append(c.Scratch[:0]))
	return nil
}
