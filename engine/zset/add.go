package zset

import (
	"math"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/collection"
	"github.com/shoal/shoal/internal/num"
)

var addCommands = []engine.Command{
	{Name: "zadd", Arity: -4, Flags: collection.GrowsFast, Keys: collection.Updates, Member: 3, Run: cmdAdd(0),
		Syntax: "key [NX|XX] [GT|LT] [CH] [INCR] score member [score member ...]", Summary: "Adds members, or changes their scores."},
	{Name: "zincrby", Arity: 4, Flags: collection.GrowsFast, Keys: collection.Adjusts, Member: 3, Run: cmdAdd(increment),
		Syntax: "key increment member", Summary: "Adds to a member's score."},
}

type addFlags uint8

const (
	onlyNew addFlags = 1 << iota
	onlyOld
	onlyHigher
	onlyLower
	countChanged
	increment
)

func addFlagNamed(arg []byte) addFlags {
	if len(arg) > 0 && arg[0] > '9' {
		for i, word := range [...]string{"nx", "xx", "gt", "lt", "ch", "incr"} {
			if engine.Is(arg, word) {
				return 1 << i
			}
		}
	}
	return 0
}

func (f addFlags) check(pairs [][]byte) error {
	switch order := f & (onlyNew | onlyHigher | onlyLower); {
	case len(pairs) == 0 || len(pairs)%2 != 0:
		return engine.ErrSyntax
	case f&onlyNew != 0 && f&onlyOld != 0:
		return engine.Error("ERR XX and NX options at the same time are not compatible")
	case order&(order-1) != 0:
		return engine.Error("ERR GT, LT, and/or NX options at the same time are not compatible")
	case f&increment != 0 && len(pairs) > 2:
		return engine.Error("ERR INCR option supports a single increment-element pair")
	}
	return nil
}

// Add runs ZADD with the call's arguments.
func Add(c *engine.Call) error { return cmdAdd(0)(c) }

func cmdAdd(implied addFlags) func(*engine.Call) error {
	return func(c *engine.Call) error {
		flags, pairs := implied, c.Args[2:]
		for len(pairs) > 0 && addFlagNamed(pairs[0]) != 0 {
			flags, pairs = flags|addFlagNamed(pairs[0]), pairs[1:]
		}
		if err := flags.check(pairs); err != nil {
			return err
		}
		var buffer [4]float64
		scores := buffer[:0]
		for i := 0; i < len(pairs); i += 2 {
			score, ok := num.ParseFloat(pairs[i])
			if !ok {
				return engine.ErrNotFloat
			}
			scores = append(scores, score)
		}
		k, err := c.Write(c.Args[1], Type)
		if err != nil {
			return err
		}
		return add(c, k, flags, pairs, scores)
	}
}

func add(c *engine.Call, k *engine.Key, flags addFlags, pairs [][]byte, scores []float64) error {
	if len(scores) > max(1, c.Limits.SortedSetEntries) && (k.Exists() || flags&onlyOld == 0) {
		unpack(k) // Redis goes by how many were offered.
		k.MayShrink()
	}
	count, changed := 0, false
	for i, score := range scores {
		member := pairs[2*i+1]
		old := find(&k.Value, member)
		if old.found && flags&onlyNew != 0 || !old.found && flags&onlyOld != 0 {
			continue
		}
		if old.found && flags&increment != 0 {
			if score += old.score; math.IsNaN(score) {
				return engine.Error("ERR resulting score is not a number (NaN)")
			}
		}
		if old.found && (flags&onlyHigher != 0 && score <= old.score || flags&onlyLower != 0 && score >= old.score) {
			continue
		}
		changed = changed || !old.found || score != old.score
		if put(k, old, member, score, c.Limits); flags&increment != 0 {
			if c.Reply.Double(score); changed {
				k.Notify(engine.SortedSetEvent, "zincr")
			}
			return nil
		}
		if !old.found || flags&countChanged != 0 && score != old.score {
			count++
		}
	}
	if changed {
		k.Notify(engine.SortedSetEvent, "zadd")
	}
	if flags&increment != 0 {
		c.Reply.Null()
	} else {
		c.Reply.Int(count)
	}
	return nil
}
