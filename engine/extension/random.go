package extension

import (
	"iter"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/collection"
)

// Repeat calls reply count times, or fails once the reply would pass proto-max-bulk-len.
func Repeat(c *engine.Call, count int64, reply func()) error {
	return collection.Repeat(c, count, reply)
}

// Sample yields count different numbers below length, at random.
func Sample(c *engine.Call, length, count int) iter.Seq[int] {
	return collection.Sample(c.Random, length, count)
}
