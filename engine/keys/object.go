package keys

import "github.com/shoal/shoal/engine"

const adjusting engine.Error = "Please note that when switching between policies at runtime LRU and LFU data will take some time to adjust."

var inspectsKey = []engine.KeySpec{engine.KeyAt(2, engine.RO)}

var objectCommands = []engine.Command{
	engine.WithHelp(engine.Command{Name: "object", Arity: -2, Categories: engine.InKeyspace, Summary: "Looks into how a key is kept.", Subcommands: []engine.Command{
		inspector("encoding", "Names the encoding that Redis would use for the value.", func(c *engine.Call, k *engine.Key) error {
			c.Reply.BulkString(k.Type.Definition().Encoding(k.Value, c.Limits))
			return nil
		}),
		inspector("idletime", "Gives the seconds since the key was last used.", func(c *engine.Call, k *engine.Key) error {
			if c.Order() == engine.LeastFrequent {
				return "ERR An LFU maxmemory policy is selected, idle time not tracked. " + adjusting
			}
			c.Reply.Int64(k.IdleSeconds())
			return nil
		}),
		inspector("refcount", "Counts the keys that share the value, which is always one.", func(c *engine.Call, _ *engine.Key) error {
			c.Reply.Int(1)
			return nil
		}),
		inspector("freq", "Gives how often the key is used, under an LFU policy.", func(c *engine.Call, k *engine.Key) error {
			if c.Order() != engine.LeastFrequent {
				return "ERR An LFU maxmemory policy is not selected, access frequency not tracked. " + adjusting
			}
			c.Reply.Int(k.Frequency())
			return nil
		}),
	}}),
	engine.WithHelp(engine.Command{Name: "memory", Arity: -2, Summary: "Reports on memory.", Subcommands: []engine.Command{MemoryUsage}}),
}

// MemoryUsage is the one subcommand of MEMORY that is about a key.
var MemoryUsage = engine.Command{Name: "memory|usage", Arity: -3, Flags: engine.ReadOnly, Keys: inspectsKey, Run: cmdMemoryUsage,
	Syntax: "key [SAMPLES count]", Summary: "Gives the bytes that a key takes."}

func inspector(name, summary string, inspect func(*engine.Call, *engine.Key) error) engine.Command {
	return engine.Command{
		Name: "object|" + name, Arity: 3, Flags: engine.ReadOnly, Keys: inspectsKey, Tips: varies, Syntax: "key", Summary: summary,
		Run: func(c *engine.Call) error {
			if k := c.Inspect(c.Args[2]); k.Exists() {
				return inspect(c, k)
			}
			c.Reply.Null()
			return nil
		},
	}
}

func cmdMemoryUsage(c *engine.Call) (err error) {
	samples := int64(5)
	for args := c.Args[3:]; len(args) > 0; args = args[2:] {
		if len(args) < 2 || !engine.Is(args[0], "samples") {
			return engine.ErrSyntax
		}
		if samples, err = engine.Int(args[1]); err != nil {
			return err
		}
		if samples < 0 {
			return engine.ErrSyntax
		}
	}
	if k := c.Inspect(c.Args[2]); k.Exists() {
		c.Reply.Int(k.MemoryUsage(int(samples)))
	} else {
		c.Reply.Null()
	}
	return nil
}
