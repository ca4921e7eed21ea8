// Package sketch holds what the probabilistic types share: their module, their hashes,
// and the blocks that their tables lie in.
//
// Whatever these types store is computed alike on every processor. So a product
// that feeds a sum is wrapped in float64(), which keeps the two from being fused.
package sketch

import (
	"fmt"
	"math"
	"slices"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/extension"
)

// The flags of most commands.
const (
	Writes = engine.Write | engine.DenyOOM
	Reads  = engine.ReadOnly
)

// The key of a command that reads, that adds, and that changes what it also reads.
var (
	Read    = engine.OneKey(engine.RO | engine.Access)
	Added   = engine.OneKey(engine.RW | engine.Insert)
	Updated = engine.OneKey(engine.RW | engine.Access | engine.Update)
)

// Merged are the keys of a merge: its destination, and a number of sources.
var Merged = []engine.KeySpec{Updated[0], engine.CountedKeys(2, 1, engine.RO|engine.Access)}

// MaxDepth bounds the rows of a sketch, and so the work for one item.
const MaxDepth = 1 << 16

// Register adds a family of commands under a new ACL category.
func Register(category string, commands []engine.Command) {
	extension.Register("bf", 80800, engine.Family(engine.NewCategory(category), commands)...)
}

// Changed has the command logged, and gives an event of its name.
func Changed(c *engine.Call, k *engine.Key) {
	k.Changed()
	k.Notify(extension.Event, c.Command.Name)
}

// Done is Changed for a command that answers OK.
func Done(c *engine.Call, k *engine.Key) error {
	Changed(c, k)
	c.Reply.OK()
	return nil
}

// Missing is a type's reply to a key that must exist, and does not.
type Missing engine.Error

// Check passes on the result of a lookup, unless it found no key.
func (m Missing) Check(k *engine.Key, err error) (*engine.Key, error) {
	if err == nil && !k.Exists() {
		err = engine.Error(m)
	}
	return k, err
}

// LogWithout logs a command without its last items, which found no memory here but might on a replica.
func LogWithout(c *engine.Call, items int) {
	if c.Changed() {
		c.Effect(c.Command.Name, c.Args[1:len(c.Args)-items]...)
	}
}

// Int reads an integer, and has one error for what is none and another for what is out of range.
func Int(arg []byte, least, most int64, malformed, outside engine.Error) (int64, error) {
	n, err := engine.Int(arg)
	if err != nil {
		return 0, malformed
	}
	if n < least || n > most {
		return 0, outside
	}
	return n, nil
}

// Field writes a name and a number into a map.
func Field(reply *extension.Reply, name string, n uint64) {
	reply.Status(name)
	reply.Int64(int64(n))
}

// ErrVersion refuses a saved value by the name of its type.
func ErrVersion(name string, from *extension.Decoder) error {
	return fmt.Errorf("cannot read version %d of %s values", from.Version(), name)
}

// Log is the natural logarithm of a positive number. The last bit of math.Log depends on the processor.
func Log(x float64) float64 {
	fraction, exponent := math.Frexp(x)
	if fraction < math.Sqrt2/2 {
		fraction, exponent = fraction*2, exponent-1
	}
	// ln f = 2(s + s³/3 + s⁵/5 + ...)
	s := (fraction - 1) / (fraction + 1)
	sum := 0.0
	for n := 23.0; n > 0; n -= 2 {
		sum = float64(sum*s*s) + 1/n
	}
	return float64(2*s*sum) + float64(float64(exponent)*math.Ln2)
}

// Find returns the index of the first argument that is a word, or -1.
func Find(args [][]byte, word string) int {
	return slices.IndexFunc(args, func(arg []byte) bool { return engine.Is(arg, word) })
}
