package keys

import (
	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/glob"
	"github.com/shoal/shoal/internal/hashslot"
)

var listCommands = []engine.Command{
	{Name: "keys", Arity: 2, Flags: engine.ReadOnly, Categories: engine.InDangerous, Run: cmdKeys, Lists: keysMatcher,
		Tips: "request_policy:all_shards nondeterministic_output_order", Syntax: "pattern", Summary: "Lists every key that matches a pattern."},
	{Name: "scan", Arity: -2, Flags: engine.ReadOnly, Run: cmdScan,
		Tips:   varies + " request_policy:special response_policy:special",
		Syntax: "cursor [MATCH pattern] [COUNT count] [TYPE type]", Summary: "Lists the keys a few at a time."},
	{Name: "randomkey", Arity: 1, Flags: engine.ReadOnly, Run: cmdRandomkey,
		Tips: "request_policy:all_shards response_policy:special " + varies, Summary: "Picks a key at random."},
}

func keysMatcher(args [][]byte) func(name []byte) bool {
	if glob.Costly(args[1]) {
		return nil
	}
	if string(args[1]) == "*" {
		return func([]byte) bool { return true }
	}
	return func(name []byte) bool { return glob.Match(args[1], name) }
}

func cmdKeys(c *engine.Call) error {
	if err := engine.CheckPattern(c.Args[1]); err != nil {
		return err
	}
	mark, count, matches := c.Reply.Mark(), 0, keysMatcher(c.Args)
	for slot := range hashslot.Count {
		for name := range c.SlotKeys(slot) {
			if matches(name) {
				c.Reply.Bulk(name)
				count++
			}
		}
	}
	c.Reply.Before(mark, func() { c.Reply.Array(count) })
	return nil
}

func cmdScan(c *engine.Call) error {
	cursor, err := engine.Cursor(c.Args[1])
	if err != nil {
		return err
	}
	options, err := c.ScanOptions(c.Args[2:])
	if err != nil {
		return err
	}
	mark, count := c.Reply.Mark(), 0
	cursor = c.Scan(cursor, options.Count, func(name []byte, t engine.Type) {
		if options.Matches(name) && (options.Type == nil || engine.Is(options.Type, t.Definition().Name())) {
			c.Reply.Bulk(name)
			count++
		}
	})
	c.ScanReply(mark, cursor, count)
	return nil
}

func cmdRandomkey(c *engine.Call) error {
	if name, ok := c.RandomKey(); ok {
		c.Reply.Bulk(name)
	} else {
		c.Reply.Null()
	}
	return nil
}
