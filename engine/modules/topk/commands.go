package topk

import (
	"cmp"
	"math"
	"slices"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/extension"
	"github.com/shoal/shoal/engine/modules/sketch"
)

func init() {
	sketch.Register("topk", []engine.Command{
		{Name: "topk.reserve", Arity: -3, Flags: sketch.Writes | engine.Fast, Keys: sketch.Added, Run: cmdReserve,
			Syntax: "key topk [width depth decay]", Summary: "Creates a list of the most frequent items."},
		{Name: "topk.add", Arity: -3, Flags: sketch.Writes, Keys: sketch.Updated, Member: 2, Run: cmdAdd,
			Syntax: "key item [item ...]", Summary: "Counts items, and gives those that they expel from the list."},
		{Name: "topk.incrby", Arity: -4, Flags: sketch.Writes, Keys: sketch.Updated, Member: 2, Run: cmdIncrBy,
			Syntax: "key item increment [item increment ...]", Summary: "Adds to items' counts, and gives those that they expel."},
		{Name: "topk.query", Arity: -3, Flags: sketch.Reads, Keys: sketch.Read, Run: cmdQuery,
			Syntax: "key item [item ...]", Summary: "Says whether each item is in the list."},
		{Name: "topk.count", Arity: -3, Flags: sketch.Reads, Keys: sketch.Read, Member: 2, Run: cmdCount,
			Syntax: "key item [item ...]", Summary: "Estimates the counts of items."},
		{Name: "topk.list", Arity: -2, Flags: sketch.Reads, Keys: sketch.Read, Run: cmdList,
			Syntax: "key [WITHCOUNT]", Summary: "Gives the most frequent items, the highest first."},
		{Name: "topk.info", Arity: 2, Flags: sketch.Reads | engine.Fast, Keys: sketch.Read, Run: cmdInfo,
			Syntax: "key", Summary: "Gives a list's k, width, depth and decay."},
	})
}

const missing sketch.Missing = "TopK: key does not exist"

func isDecay(decay float64) bool { return decay > 0 && decay <= 1 }

func cmdReserve(c *engine.Call) (err error) {
	if len(c.Args) != 3 && len(c.Args) != 6 {
		return engine.ErrArity(c.Command.Name)
	}
	key := c.WriteAny(c.DB, c.Args[1])
	if key.Exists() {
		return engine.Error("TopK: key already exists")
	}
	shape, decay := [3]int64{0, 8, 7}, 0.9
	for i, arg := range c.Args[2:min(5, len(c.Args))] {
		invalid := [3]engine.Error{"TopK: invalid k", "TopK: invalid width", "TopK: invalid depth"}[i]
		if shape[i], err = sketch.Int(arg, 1, math.MaxUint32, invalid, invalid); err != nil {
			return err
		}
	}
	if len(c.Args) == 6 {
		var ok bool
		if decay, ok = extension.ParseFloat(c.Args[5]); !ok || !isDecay(decay) {
			return engine.Error("TopK: invalid decay value. must be '<= 1' & '> 0'")
		}
	}
	k, width, depth := shape[0], shape[1], shape[2]
	if !sketch.Fits(c, float64(width)*float64(depth)*bucketBytes+float64(k*(entryBytes+8))) {
		return engine.Error("ERR Insufficient memory to create topk data structure")
	}
	if depth > sketch.MaxDepth {
		return engine.Error("TopK: invalid depth")
	}
	create(key, uint32(k), uint32(width), uint32(depth), decay)
	return sketch.Done(c, key)
}

func cmdAdd(c *engine.Call) error {
	key, err := missing.Check(c.Write(c.Args[1], keepers))
	if err != nil {
		return err
	}
	l := keeperOf(key.Value).leaders(key.Arena)
	c.Reply.Array(len(c.Args) - 2)
	for _, item := range c.Args[2:] {
		l.count(c.Reply, item, 1)
	}
	sketch.Changed(c, key)
	return nil
}

// cmdIncrBy stops at a bad increment, and gives the error for each item from there on.
func cmdIncrBy(c *engine.Call) error {
	const errIncrement = "TopK: increment must be an integer greater or equal to 0                            and smaller or equal to 100,000"
	if len(c.Args)%2 != 0 {
		return engine.ErrArity(c.Command.Name)
	}
	key, err := missing.Check(c.Write(c.Args[1], keepers))
	if err != nil {
		return err
	}
	l, changed := keeperOf(key.Value).leaders(key.Arena), false
	c.Reply.Array(len(c.Args)/2 - 1)
	for pair := range slices.Chunk(c.Args[2:], 2) {
		var by int64
		if err == nil {
			by, err = sketch.Int(pair[1], 0, 100_000, errIncrement, errIncrement)
		}
		if err != nil {
			c.Reply.Error(errIncrement)
			continue
		}
		l.count(c.Reply, pair[0], uint32(by))
		changed = true
	}
	if changed {
		sketch.Changed(c, key)
	}
	return nil
}

func read(c *engine.Call) (*leaders, error) {
	key, err := missing.Check(c.Read(c.Args[1], keepers))
	if err != nil {
		return nil, err
	}
	return keeperOf(key.Value).leaders(key.Arena), nil
}

func cmdQuery(c *engine.Call) error {
	l, err := read(c)
	if err != nil {
		return err
	}
	c.Reply.Array(len(c.Args) - 2)
	for _, item := range c.Args[2:] {
		c.Reply.Bool(l.find(item, fingerprint(item)) != nil)
	}
	return nil
}

func cmdCount(c *engine.Call) error {
	l, err := read(c)
	if err != nil {
		return err
	}
	c.Reply.Array(len(c.Args) - 2)
	for _, item := range c.Args[2:] {
		mark, least := fingerprint(item), uint32(0)
		if l.find(item, mark) != nil {
			least = l.at(0).count
		}
		c.Reply.Int64(int64(l.estimate(l.arena, item, mark, least)))
	}
	return nil
}

func cmdList(c *engine.Call) error {
	withCount := len(c.Args) == 3
	if len(c.Args) > 3 {
		return engine.ErrArity(c.Command.Name)
	}
	if withCount && !engine.Is(c.Args[2], "withcount") {
		return engine.Error("WITHCOUNT keyword expected")
	}
	l, err := read(c)
	if err != nil {
		return err
	}
	var top []entry
	for _, e := range l.entries {
		if e.count != 0 {
			top = append(top, e)
		}
	}
	slices.SortFunc(top, func(a, b entry) int { return cmp.Or(cmp.Compare(b.count, a.count), cmp.Compare(a.rank, b.rank)) })
	c.Reply.Array(len(top) * (len(c.Args) - 1))
	for i := range top {
		if c.Reply.Bulk(l.name(&top[i])); withCount {
			c.Reply.Int64(int64(top[i].count))
		}
	}
	return nil
}

func cmdInfo(c *engine.Call) error {
	l, err := read(c)
	if err != nil {
		return err
	}
	c.Reply.Map(4)
	sketch.Field(c.Reply, "k", uint64(l.k))
	sketch.Field(c.Reply, "width", uint64(l.width))
	sketch.Field(c.Reply, "depth", uint64(l.depth))
	c.Reply.Status("decay")
	c.Reply.Double(l.decay)
	return nil
}
