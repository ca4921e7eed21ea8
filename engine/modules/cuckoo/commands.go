package cuckoo

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/bits"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/modules/sketch"
)

func init() {
	const insertSyntax = "key [CAPACITY capacity] [NOCREATE] ITEMS item [item ...]"
	sketch.Register("cuckoo", []engine.Command{
		{Name: "cf.reserve", Arity: -3, Flags: sketch.Writes | engine.Fast, Keys: sketch.Added, Run: cmdReserve,
			Syntax: "key capacity [BUCKETSIZE size] [MAXITERATIONS iterations] [EXPANSION expansion]", Summary: "Creates a cuckoo filter."},
		{Name: "cf.add", Arity: 3, Flags: sketch.Writes, Keys: sketch.Added, Member: 2, Run: adder{}.cmdAdd,
			Syntax: "key item", Summary: "Adds an item to a cuckoo filter."},
		{Name: "cf.addnx", Arity: 3, Flags: sketch.Writes, Keys: sketch.Added, Member: 2, Run: adder{unique: true}.cmdAdd,
			Syntax: "key item", Summary: "Adds an item unless it seems to be there."},
		{Name: "cf.insert", Arity: -4, Flags: sketch.Writes, Keys: sketch.Added, Run: adder{}.cmdInsert,
			Syntax: insertSyntax, Summary: "Adds items to a cuckoo filter."},
		{Name: "cf.insertnx", Arity: -4, Flags: sketch.Writes, Keys: sketch.Added, Run: adder{unique: true}.cmdInsert,
			Syntax: insertSyntax, Summary: "Adds each item unless it seems to be there."},
		{Name: "cf.exists", Arity: 3, Flags: sketch.Reads, Keys: sketch.Read, Member: 2, Run: cmdExists,
			Syntax: "key item", Summary: "Says whether an item may be in a cuckoo filter."},
		{Name: "cf.mexists", Arity: -3, Flags: sketch.Reads, Keys: sketch.Read, Member: 2, Run: cmdMExists,
			Syntax: "key item [item ...]", Summary: "Says whether each item may be in a cuckoo filter."},
		{Name: "cf.count", Arity: 3, Flags: sketch.Reads, Keys: sketch.Read, Member: 2, Run: cmdCount,
			Syntax: "key item", Summary: "Estimates the copies of an item, never too low."},
		{Name: "cf.del", Arity: 3, Flags: engine.Write, Keys: engine.OneKey(engine.RW | engine.Delete), Member: 2, Run: cmdDel,
			Syntax: "key item", Summary: "Removes one copy of an item."},
		{Name: "cf.compact", Arity: 2, Flags: engine.Write, Keys: sketch.Updated, Run: cmdCompact,
			Syntax: "key", Summary: "Frees the last layers of a cuckoo filter, if the others have room."},
		{Name: "cf.info", Arity: 2, Flags: sketch.Reads | engine.Fast, Keys: sketch.Read, Run: cmdInfo,
			Syntax: "key", Summary: "Describes a cuckoo filter."},
		{Name: "cf.debug", Arity: 2, Flags: sketch.Reads, Keys: sketch.Read, Run: cmdDebug,
			Syntax: "key", Summary: "Describes a cuckoo filter in one line."},
		{Name: "cf.scandump", Arity: 3, Flags: sketch.Reads, Keys: sketch.Read, Run: cmdScanDump,
			Syntax: "key iterator", Summary: "Gives the next chunk of a cuckoo filter."},
		{Name: "cf.loadchunk", Arity: 4, Flags: sketch.Writes, Keys: sketch.Updated, Run: cmdLoadChunk,
			Syntax: "key iterator data", Summary: "Restores a chunk that CF.SCANDUMP gave."},
	})
}

const (
	defaultCapacity, maxCapacity = 1024, 1 << 30
	maxBucketSize                = 255

	errNotFound engine.Error = "ERR not found"
	errExists   engine.Error = "ERR item exists"
)

var defaults = header{layers: 1, bucketSize: 2, maxIterations: 20, expansion: 1}

func (h header) sizedFor(capacity int64) header {
	h.buckets = 1 << bits.Len64(uint64(capacity)/uint64(h.bucketSize)-1)
	if h.expansion != 0 {
		h.expansion = 1 << bits.Len32(h.expansion-1)
	}
	return h
}

func existing(c *engine.Call) (*engine.Key, error) {
	return sketch.Missing(errNotFound).Check(c.Read(c.Args[1], filters))
}

// finish answers OK to a change that did not fail.
func finish(c *engine.Call, k *engine.Key, err error) error {
	if err != nil {
		return err
	}
	return sketch.Done(c, k)
}

func cmdReserve(c *engine.Call) error {
	if len(c.Args)%2 == 0 {
		return engine.ErrArity(c.Command.Name)
	}
	capacity, err := engine.Int(c.Args[2])
	if err != nil {
		return engine.Error("Bad capacity")
	}
	h := defaults
	for args := c.Args[3:]; len(args) > 0; args = args[2:] {
		read := func(to *uint32, name string, least, most int64) {
			var n int64
			n, err = sketch.Int(args[1], least, most, engine.Error("Couldn't parse "+name),
				engine.Error(fmt.Sprintf("%s: value must be in the range [%d, %d]", name, least, most)))
			*to = uint32(n)
		}
		switch {
		case engine.Is(args[0], "maxiterations"):
			read(&h.maxIterations, "MAXITERATIONS", 1, math.MaxUint16)
		case engine.Is(args[0], "bucketsize"):
			read(&h.bucketSize, "BUCKETSIZE", 1, maxBucketSize)
		case engine.Is(args[0], "expansion"):
			read(&h.expansion, "EXPANSION", 0, 32768)
		}
		if err != nil {
			return err
		}
	}
	if capacity < 2*int64(h.bucketSize) || capacity > maxCapacity {
		return engine.Error("Capacity must be in the range [2 * BUCKETSIZE, 1073741824]")
	}
	k, err := c.Write(c.Args[1], filters)
	if err != nil || k.Exists() {
		return cmp.Or[error](err, errExists)
	}
	return finish(c, k, allocate(c, k, h.sizedFor(capacity)))
}

// adder is how one command adds items.
type adder struct {
	unique, noCreate bool
	capacity         int64
	// failed shortens later walks, so that a full filter does not cost MAXITERATIONS for every item.
	failed bool
}

func (a *adder) open(c *engine.Call) (*engine.Key, error) {
	k, err := c.Write(c.Args[1], filters)
	switch {
	case err != nil:
	case !k.Exists() && a.noCreate:
		err = errNotFound
	case !k.Exists():
		err = allocate(c, k, defaults.sizedFor(cmp.Or(a.capacity, defaultCapacity)))
	case headerOf(k.Value).layers >= maxLayers:
		err = engine.Error("Maximum expansions reached")
	}
	return k, err
}

func (a *adder) add(c *engine.Call, k *engine.Key, item []byte) (added bool, err error) {
	m, steps := markOf(item), headerOf(k.Value).maxIterations
	if a.unique && find(k.Value, m, m.print) != nil {
		return false, nil
	}
	if a.failed {
		steps = min(steps, defaults.maxIterations)
	}
	err = insert(c, k, m, steps)
	a.failed = a.failed || err != nil
	return err == nil, err
}

func (a adder) cmdAdd(c *engine.Call) error {
	k, err := a.open(c)
	if err != nil {
		return err
	}
	added, err := a.add(c, k, c.Args[2])
	if added {
		sketch.Changed(c, k)
	}
	c.Reply.Bool(added)
	return err
}

func (a adder) cmdInsert(c *engine.Call) (err error) {
	for args := c.Args[2:]; len(args) > 1; args = args[1:] {
		switch {
		case engine.Is(args[0], "items"):
			return a.addAll(c, args[1:])
		case engine.Is(args[0], "nocreate"):
			a.noCreate = true
		case engine.Is(args[0], "capacity"):
			args = args[1:]
			a.capacity, err = sketch.Int(args[0], 4, maxCapacity, "Bad capacity", "Capacity must be in the range [cf-bucket-size * 2, 1073741824]")
		default:
			err = engine.Error("Unknown argument received")
		}
		if err != nil {
			return err
		}
	}
	return engine.ErrArity(c.Command.Name)
}

// addAll refuses every item from the first that finds no memory.
func (a *adder) addAll(c *engine.Call, items [][]byte) error {
	k, err := a.open(c)
	if err != nil {
		return err
	}
	c.Reply.Array(len(items))
	changed, refused := false, 0
	for _, item := range items {
		added := false
		if refused == 0 {
			added, err = a.add(c, k, item)
		}
		if changed = changed || added; errors.Is(err, errGrowth) {
			refused++
		}
		switch {
		case c.Reply.RESP3 && !a.unique:
			c.Reply.Bool(added)
		case err != nil:
			c.Reply.Int(-1)
		default:
			c.Reply.Flag(added)
		}
	}
	if changed {
		sketch.Changed(c, k)
	}
	if refused > 0 {
		sketch.LogWithout(c, refused)
	}
	return nil
}

// cmdExists finds nothing in a key of another type, as in Redis. Nor does cmdCount.
func cmdExists(c *engine.Call) error {
	k, err := c.Read(c.Args[1], filters)
	found := err == nil && k.Exists()
	for _, item := range c.Args[2:] {
		m := markOf(item)
		c.Reply.Bool(found && find(k.Value, m, m.print) != nil)
	}
	return nil
}

func cmdMExists(c *engine.Call) error {
	c.Reply.Array(len(c.Args) - 2)
	return cmdExists(c)
}

func cmdCount(c *engine.Call) error {
	copies := 0
	if k, err := existing(c); err == nil {
		copies = count(k.Value, markOf(c.Args[2]))
	}
	c.Reply.Int(copies)
	return nil
}

func cmdDel(c *engine.Call) error {
	k, err := c.Write(c.Args[1], filters)
	if err != nil || !k.Exists() {
		return engine.Error("Not found")
	}
	removed := remove(k, markOf(c.Args[2]))
	if removed {
		sketch.Changed(c, k)
	}
	c.Reply.Bool(removed)
	return nil
}

func cmdCompact(c *engine.Call) error {
	k, err := c.Write(c.Args[1], filters)
	if err != nil || !k.Exists() {
		return engine.Error("Cuckoo filter was not found")
	}
	compact(k)
	return sketch.Done(c, k)
}

func cmdInfo(c *engine.Call) error {
	k, err := existing(c)
	if err != nil {
		return err
	}
	h := headerOf(k.Value)
	c.Reply.Map(8)
	sketch.Field(c.Reply, "Size", blocks.Len(k.Value))
	sketch.Field(c.Reply, "Number of buckets", h.buckets)
	sketch.Field(c.Reply, "Number of filters", uint64(h.layers))
	sketch.Field(c.Reply, "Number of items inserted", h.items)
	sketch.Field(c.Reply, "Number of items deleted", h.deletes)
	sketch.Field(c.Reply, "Bucket size", uint64(h.bucketSize))
	sketch.Field(c.Reply, "Expansion rate", uint64(h.expansion))
	sketch.Field(c.Reply, "Max iterations", uint64(h.maxIterations))
	return nil
}

func cmdDebug(c *engine.Call) error {
	k, err := existing(c)
	if err != nil {
		return err
	}
	h := headerOf(k.Value)
	c.Reply.BulkString(fmt.Sprintf("bktsize:%d buckets:%d items:%d deletes:%d filters:%d max_iterations:%d expansion:%d",
		h.bucketSize, h.buckets, h.items, h.deletes, h.layers, h.maxIterations, h.expansion))
	return nil
}
