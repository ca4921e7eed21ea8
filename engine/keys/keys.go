// Package keys has the commands that work on keys of any type, and on whole
// databases.
package keys

import (
	"slices"

	"github.com/shoal/shoal/engine"
)

// Commands are all of the package's.
var Commands = slices.Concat(
	engine.Family(engine.InKeyspace, slices.Concat(basicCommands, expireCommands, moveCommands, listCommands, databaseCommands)),
	objectCommands, selectCommands,
)

const (
	readFast  = engine.ReadOnly | engine.Fast
	writeFast = engine.Write | engine.Fast
	sumsMany  = "request_policy:multi_shard response_policy:agg_sum"
	varies    = "nondeterministic_output"
)

func allKeys(flags engine.KeyFlags) []engine.KeySpec {
	return []engine.KeySpec{engine.KeyRange(1, -1, 1, flags)}
}

var basicCommands = []engine.Command{
	{Name: "del", Arity: -2, Flags: engine.Write, Keys: allKeys(engine.RM | engine.Delete), Tips: sumsMany, Run: cmdDel,
		Syntax: "key [key ...]", Summary: "Deletes keys."},
	{Name: "unlink", Arity: -2, Flags: writeFast, Keys: allKeys(engine.RM | engine.Delete), Tips: sumsMany, Run: cmdDel,
		Syntax: "key [key ...]", Summary: "The same as DEL, which also frees large values in the background."},
	{Name: "exists", Arity: -2, Flags: readFast, Keys: allKeys(engine.RO), Tips: sumsMany, Run: cmdExists,
		Syntax: "key [key ...]", Summary: "Counts how many of the keys exist."},
	{Name: "touch", Arity: -2, Flags: readFast, Keys: allKeys(engine.RO), Tips: sumsMany, Run: cmdTouch,
		Syntax: "key [key ...]", Summary: "Marks keys as just used, and counts those that exist."},
	{Name: "type", Arity: 2, Flags: readFast, Keys: engine.OneKey(engine.RO), Run: cmdType,
		Syntax: "key", Summary: "Names the type of a key's value."},
}

// countKeys replies with how many of the keys exist, having visited each.
func countKeys(c *engine.Call, open func(name []byte) *engine.Key, deleting bool) error {
	count := 0
	for _, name := range c.Args[1:] {
		k := open(name)
		if k.Exists() {
			if count++; deleting {
				k.Delete()
				k.NotifyIfGone()
			}
		}
		k.Close()
	}
	c.Reply.Int(count)
	return nil
}

func cmdDel(c *engine.Call) error {
	return countKeys(c, func(name []byte) *engine.Key { return c.WriteAny(c.DB, name) }, true)
}

func cmdExists(c *engine.Call) error { return countKeys(c, c.Peek, false) }

func cmdTouch(c *engine.Call) error {
	return countKeys(c, func(name []byte) *engine.Key { return readAny(c, name) }, false)
}

func readAny(c *engine.Call, name []byte) *engine.Key {
	k, _ := c.Read(name, engine.AnyType)
	return k
}

func cmdType(c *engine.Call) error {
	if k := c.Peek(c.Args[1]); k.Exists() {
		c.Reply.Status(k.Type.Definition().Name())
	} else {
		c.Reply.Status("none")
	}
	return nil
}
