// Package collection has what the commands of several collection types share.
package collection

import (
	"iter"
	"math"
	"math/rand/v2"

	"github.com/shoal/shoal/engine"
)

// The flags of most commands.
const (
	Reads     = engine.ReadOnly
	ReadsFast = engine.ReadOnly | engine.Fast
	Edits     = engine.Write
	EditsFast = engine.Write | engine.Fast
	Grows     = engine.Write | engine.DenyOOM
	GrowsFast = Grows | engine.Fast
)

// Tips for cluster clients.
const (
	Varies   = "nondeterministic_output"
	AnyOrder = "nondeterministic_output_order"
)

const takes = engine.RW | engine.Access | engine.Delete

// The keys of most commands.
var (
	Inspects = engine.OneKey(engine.RO)
	Accesses = engine.OneKey(engine.RO | engine.Access)
	Inserts  = engine.OneKey(engine.RW | engine.Insert)
	Updates  = engine.OneKey(engine.RW | engine.Update)
	Adjusts  = engine.OneKey(engine.RW | engine.Access | engine.Update)
	Deletes  = engine.OneKey(engine.RW | engine.Delete)
	Takes    = engine.OneKey(takes)
	Moves    = []engine.KeySpec{engine.KeyAt(1, takes), engine.KeyAt(2, engine.RW|engine.Insert)}
)

// ErrNumKeys is the reply to a bad number of keys.
const ErrNumKeys engine.Error = "ERR numkeys should be greater than 0"

// ParseRandomCount reads "count [with]" for SRANDMEMBER and its kin. A negative
// count allows repeats.
func ParseRandomCount(args [][]byte, with string) (count int64, withValues bool, err error) {
	if count, err = engine.IntBetween(args[0], -math.MaxInt64, math.MaxInt64); err != nil {
		return 0, false, err
	}
	if withValues = len(args) > 1; len(args) > 2 || withValues && !engine.Is(args[1], with) {
		return 0, false, engine.ErrSyntax
	}
	if withValues && max(count, -count) > math.MaxInt64/2 {
		return 0, false, engine.Error("ERR value is out of range")
	}
	return count, withValues, nil
}

// Repeat calls reply count times. A few bytes of request can ask for any
// amount of reply this way, so that is bounded by proto-max-bulk-len.
func Repeat(c *engine.Call, count int64, reply func()) error {
	const leastBytes = int64(len("$0\r\n\r\n"))
	const errTooLarge engine.Error = "ERR value is out of range, the reply would exceed proto-max-bulk-len"
	if limit := c.Reply.MaxBytes; count > c.Limits.StringBytes/leastBytes && (limit == 0 || limit > c.Limits.StringBytes) {
		return errTooLarge
	}
	for mark := c.Reply.Mark(); count > 0 && !c.Reply.Overflowed(); count-- {
		if reply(); int64(c.Reply.Mark()-mark) > c.Limits.StringBytes {
			return errTooLarge
		}
	}
	return nil
}

// Sample yields count different numbers below length, each choice and each
// order with equal chance, in time proportional to count.
func Sample(random *rand.Rand, length, count int) iter.Seq[int] {
	return func(yield func(int) bool) {
		// A shuffle that keeps only the places where it differs from 0, 1, 2...
		moved := map[int]int{}
		at := func(i int) int {
			if n, ok := moved[i]; ok {
				return n
			}
			return i
		}
		for i := range count {
			j := i + random.IntN(length-i)
			if !yield(at(j)) {
				return
			}
			moved[j] = at(i)
			delete(moved, i)
		}
	}
}

// Choice picks Wanted of Left items as they pass, each with equal chance.
type Choice struct{ Wanted, Left int }

// Takes reports whether the next item is one of them.
func (c *Choice) Takes(random *rand.Rand) bool {
	taken := c.Wanted >= c.Left || random.IntN(c.Left) < c.Wanted
	if c.Left--; taken {
		c.Wanted--
	}
	return taken
}

// StartPairs starts a reply of n members, each with a value if paired. RESP3
// nests the pairs: call StartPair before each.
func StartPairs(c *engine.Call, n int, paired bool) {
	if paired && !c.Reply.RESP3 {
		n *= 2
	}
	c.Reply.Array(n)
}

// StartPair goes before each pair of StartPairs.
func StartPair(c *engine.Call) {
	if c.Reply.RESP3 {
		c.Reply.Array(2)
	}
}
