package array

import "github.com/shoal/shoal/engine"

var writeCommands = []engine.Command{
	{Name: "ardel", Arity: -3, Flags: engine.Write | engine.Fast, Keys: deleteKey, Member: 2, Run: cmdDel,
		Syntax: "key index [index ...]", Summary: "Deletes the elements at some indexes."},
	{Name: "ardelrange", Arity: -4, Flags: engine.Write, Keys: deleteKey, Run: cmdDelRange,
		Syntax: "key start end [start end ...]", Summary: "Deletes the elements of some ranges."},
	{Name: "armset", Arity: -4, Flags: engine.Write | engine.DenyOOM | engine.Fast, Keys: updateKey, Run: cmdMSet,
		Syntax: "key index value [index value ...]", Summary: "Stores elements, each at its own index."},
	{Name: "arset", Arity: -4, Flags: engine.Write | engine.DenyOOM | engine.Fast, Keys: updateKey, Member: 2, Run: cmdSet,
		Syntax: "key index value [value ...]", Summary: "Stores elements from an index on."},
}

// fits reports whether that many elements, at least one, can be stored from an index on.
func fits(index uint64, count int) bool { return index <= maxIndex-uint64(count-1) }

func (a array) setRun(index uint64, values [][]byte) {
	for i, value := range values {
		a.set(index+uint64(i), value)
	}
}

func cmdSet(c *engine.Call) error {
	index, err := parseIndex(c.Args[2])
	if err != nil {
		return err
	}
	if !fits(index, len(c.Args)-3) {
		return engine.Error("ERR array index overflow")
	}
	k, err := c.Write(c.Args[1], Type)
	if err != nil {
		return err
	}
	a := edit(k)
	before := a.count
	a.setRun(index, c.Args[3:])
	k.Notify(engine.ArrayEvent, "arset")
	c.Reply.Int(int(a.count - before))
	return nil
}

func cmdMSet(c *engine.Call) error {
	if len(c.Args)%2 != 0 {
		return engine.ErrArity(c.Command.Name)
	}
	if err := checkIndexes(c.Args[2:], 2); err != nil {
		return err
	}
	k, err := c.Write(c.Args[1], Type)
	if err != nil {
		return err
	}
	a := edit(k)
	before := a.count
	for i := 2; i < len(c.Args); i += 2 {
		a.set(checkedIndex(c.Args[i]), c.Args[i+1])
	}
	k.Notify(engine.ArrayEvent, "armset")
	c.Reply.Int(int(a.count - before))
	return nil
}

func cmdDel(c *engine.Call) error { return deleteSpans(c, 1) }

func cmdDelRange(c *engine.Call) error {
	if len(c.Args)%2 != 0 {
		return engine.ErrArity(c.Command.Name)
	}
	return deleteSpans(c, 2)
}

// deleteSpans takes spans of one argument each, or of two.
func deleteSpans(c *engine.Call, width int) error {
	if err := checkIndexes(c.Args[2:], 1); err != nil {
		return err
	}
	k, err := c.Write(c.Args[1], Type)
	if err != nil {
		return err
	}
	a := arrayOf(&k.Value)
	before := a.count
	for i := 2; i < len(c.Args); i += width {
		a.remove(between(checkedIndex(c.Args[i]), checkedIndex(c.Args[i+width-1])))
	}
	if c.Reply.Int(int(before - a.count)); a.count == before {
		return nil
	}
	if k.Changed(); a.count == 0 {
		k.Delete()
	}
	k.NotifyRemoval(engine.ArrayEvent, c.Command.Name)
	return nil
}
