package bloom

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/extension"
	"github.com/shoal/shoal/engine/modules/sketch"
)

func init() {
	sketch.Register("bloom", []engine.Command{
		{Name: "bf.reserve", Arity: -4, Flags: sketch.Writes | engine.Fast, Keys: sketch.Added, Run: cmdReserve,
			Syntax: "key error_rate capacity [EXPANSION expansion] [NONSCALING]", Summary: "Creates a Bloom filter."},
		{Name: "bf.add", Arity: 3, Flags: sketch.Writes, Keys: sketch.Added, Member: 2, Run: cmdAdd,
			Syntax: "key item", Summary: "Adds an item to a Bloom filter."},
		{Name: "bf.madd", Arity: -3, Flags: sketch.Writes, Keys: sketch.Added, Member: 2, Run: cmdMAdd,
			Syntax: "key item [item ...]", Summary: "Adds items to a Bloom filter."},
		{Name: "bf.insert", Arity: -4, Flags: sketch.Writes, Keys: sketch.Added, Run: cmdInsert,
			Syntax:  "key [CAPACITY capacity] [ERROR error] [EXPANSION expansion] [NOCREATE] [NONSCALING] ITEMS item [item ...]",
			Summary: "Adds items to a Bloom filter, and says how to create it."},
		{Name: "bf.exists", Arity: 3, Flags: sketch.Reads, Keys: sketch.Read, Member: 2, Run: cmdExists,
			Syntax: "key item", Summary: "Says whether an item may have been added."},
		{Name: "bf.mexists", Arity: -3, Flags: sketch.Reads, Keys: sketch.Read, Member: 2, Run: cmdMExists,
			Syntax: "key item [item ...]", Summary: "Says whether each item may have been added."},
		{Name: "bf.card", Arity: 2, Flags: sketch.Reads | engine.Fast, Keys: sketch.Read, Run: cmdCard,
			Syntax: "key", Summary: "Counts the items that were new when added."},
		{Name: "bf.info", Arity: -2, Flags: sketch.Reads | engine.Fast, Keys: sketch.Read, Run: cmdInfo,
			Syntax: "key [CAPACITY | SIZE | FILTERS | ITEMS | EXPANSION]", Summary: "Describes a Bloom filter."},
		{Name: "bf.debug", Arity: 2, Flags: sketch.Reads, Keys: sketch.Read, Run: cmdDebug,
			Syntax: "key", Summary: "Describes each layer of a Bloom filter."},
		{Name: "bf.scandump", Arity: 3, Flags: sketch.Reads, Keys: sketch.Read, Run: cmdScanDump,
			Syntax: "key iterator", Summary: "Gives the next chunk of a Bloom filter."},
		{Name: "bf.loadchunk", Arity: 4, Flags: sketch.Writes, Keys: sketch.Updated, Run: cmdLoadChunk,
			Syntax: "key iterator data", Summary: "Restores a chunk that BF.SCANDUMP gave."},
	})
}

const (
	maxCapacity, maxExpansion, maxErrorRate = 1 << 30, 32768, 0.25

	errNotFound engine.Error = "ERR not found"
	errNoRoom   engine.Error = "ERR Insufficient memory to create filter"
)

// settings say how to create a filter.
type settings struct {
	errorRate            float64
	capacity             int64
	expansion            uint32
	nonScaling, noCreate bool
}

var defaults = settings{errorRate: 0.01, capacity: 100, expansion: 2}

func (s *settings) create(c *engine.Call, k *engine.Key) error {
	options, errorRate := uint64(exactSize|wideHash), min(s.errorRate, maxErrorRate)
	if s.nonScaling || s.expansion == 0 {
		options |= nonScaling
	} else {
		errorRate /= 2
	}
	first, bytes, fits := plan(c, float64(s.capacity), errorRate)
	if !fits {
		return errNoRoom
	}
	create(k, options, uint64(s.expansion))
	appendLayer(k, first, bytes)
	return nil
}

func (s *settings) open(c *engine.Call) (*engine.Key, error) {
	k, err := c.Write(c.Args[1], filters)
	switch {
	case err != nil || k.Exists():
		return k, err
	case s.noCreate:
		return nil, errNotFound
	}
	return k, s.create(c, k)
}

func existing(c *engine.Call) (*engine.Key, error) {
	return sketch.Missing(errNotFound).Check(c.Read(c.Args[1], filters))
}

func cmdReserve(c *engine.Call) (err error) {
	if len(c.Args) > 7 {
		return engine.ErrArity(c.Command.Name)
	}
	s := defaults
	var ok bool
	if s.errorRate, ok = extension.ParseFloat(c.Args[2]); !ok {
		return engine.Error("ERR bad error rate")
	}
	if s.errorRate <= 0 || s.errorRate >= 1 {
		return engine.Error("ERR error rate must be in the range (0.000000, 1.000000)")
	}
	if s.capacity, err = sketch.Int(c.Args[3], 1, maxCapacity, "ERR bad capacity", "ERR capacity must be in the range [1, 1073741824]"); err != nil {
		return err
	}
	options := c.Args[4:]
	s.nonScaling = sketch.Find(options, "nonscaling") >= 0
	if at := sketch.Find(options, "expansion"); at >= 0 {
		if at == len(options)-1 {
			return engine.Error("ERR no expansion")
		}
		n, err := sketch.Int(options[at+1], 0, maxExpansion, "ERR bad expansion", "ERR expansion must be in the range [0, 32768]")
		if err != nil {
			return err
		}
		if s.expansion = uint32(n); n != 0 && s.nonScaling {
			return engine.Error("Nonscaling filters cannot expand")
		}
	}
	k, err := c.Write(c.Args[1], filters)
	if err != nil || k.Exists() {
		return cmp.Or[error](err, engine.Error("ERR item exists"))
	}
	if err := s.create(c, k); err != nil {
		return err
	}
	return sketch.Done(c, k)
}

func cmdAdd(c *engine.Call) error {
	k, err := defaults.open(c)
	if err != nil {
		return err
	}
	added, err := insert(c, k, c.Args[2])
	if added {
		sketch.Changed(c, k)
	}
	c.Reply.Bool(added)
	return err
}

func cmdMAdd(c *engine.Call) error { return addAll(c, &defaults, c.Args[2:]) }

func cmdInsert(c *engine.Call) error {
	s := defaults
	for args := c.Args[2:]; len(args) > 1; args = args[1:] {
		var err error
		switch option, value := args[0], args[1]; {
		case engine.Is(option, "items"):
			return addAll(c, &s, args[1:])
		case engine.Is(option, "nocreate"):
			s.noCreate = true
		case engine.Is(option, "nonscaling"):
			s.nonScaling = true
		case engine.Is(option, "capacity"):
			s.capacity, err = sketch.Int(value, 1, maxCapacity, "Bad capacity", "Bad capacity")
			args = args[1:]
		case engine.Is(option, "expansion"):
			var n int64
			n, err = sketch.Int(value, 0, maxExpansion, "Bad expansion", "Bad expansion")
			s.expansion, args = uint32(n), args[1:]
		case engine.Is(option, "error"):
			rate, ok := extension.ParseFloat(value)
			if s.errorRate, args = rate, args[1:]; !ok || rate <= 0 || rate >= 1 {
				err = engine.Error("Bad error rate")
			}
		default:
			err = engine.Error("Unknown argument received")
		}
		if err != nil {
			return err
		}
	}
	return engine.ErrArity(c.Command.Name)
}

// addAll ends its reply at the item that finds a filter full.
func addAll(c *engine.Call, s *settings, items [][]byte) error {
	k, err := s.open(c)
	if err != nil {
		return err
	}
	mark, replies, changed := c.Reply.Mark(), 0, false
	for ; replies < len(items) && err == nil; replies++ {
		var added bool
		if added, err = insert(c, k, items[replies]); err == nil {
			c.Reply.Bool(added)
		} else {
			c.Reply.Error(err.Error())
		}
		changed = changed || added
	}
	if changed {
		sketch.Changed(c, k)
	}
	if errors.Is(err, errGrowth) {
		sketch.LogWithout(c, len(items)-replies+1)
		for ; replies < len(items); replies++ {
			if contains(k.Value, items[replies]) {
				c.Reply.Bool(false)
			} else {
				c.Reply.Error(err.Error())
			}
		}
	}
	c.Reply.Before(mark, func() { c.Reply.Array(replies) })
	return nil
}

// cmdExists finds nothing in a key of another type, as in Redis.
func cmdExists(c *engine.Call) error {
	k, err := c.Read(c.Args[1], filters)
	found := err == nil && k.Exists()
	for _, item := range c.Args[2:] {
		c.Reply.Bool(found && contains(k.Value, item))
	}
	return nil
}

func cmdMExists(c *engine.Call) error {
	c.Reply.Array(len(c.Args) - 2)
	return cmdExists(c)
}

func cmdCard(c *engine.Call) error {
	k, err := c.Read(c.Args[1], filters)
	if err != nil || !k.Exists() {
		c.Reply.Int(0)
		return err
	}
	c.Reply.Int64(int64(headerOf(k.Value).items))
	return nil
}

func cmdInfo(c *engine.Call) error {
	if len(c.Args) > 3 {
		return engine.ErrArity(c.Command.Name)
	}
	k, err := existing(c)
	if err != nil {
		return err
	}
	h, capacity := headerOf(k.Value), uint64(0)
	for i := range int(h.layers) {
		capacity += layerOf(k.Value, i).capacity
	}
	type fact struct {
		option, name string
		value        uint64
	}
	facts := []fact{{"capacity", "Capacity", capacity}, {"size", "Size", blocks.Len(k.Value)}, {"filters", "Number of filters", h.layers},
		{"items", "Number of items inserted", h.items}, {"expansion", "Expansion rate", h.expansion}}
	if len(c.Args) == 3 {
		if facts = slices.DeleteFunc(facts, func(f fact) bool { return !engine.Is(c.Args[2], f.option) }); len(facts) == 0 {
			return engine.Error("Invalid information value")
		}
	}
	named := len(facts) > 1 || c.Reply.RESP3
	if named {
		c.Reply.Map(len(facts))
	} else {
		c.Reply.Array(1)
	}
	for _, f := range facts {
		if named {
			c.Reply.Status(f.name)
		}
		if f.option == "expansion" && h.options&nonScaling != 0 {
			c.Reply.Null()
		} else {
			c.Reply.Int64(int64(f.value))
		}
	}
	return nil
}

func cmdDebug(c *engine.Call) error {
	k, err := existing(c)
	if err != nil {
		return err
	}
	h, hashBits := headerOf(k.Value), 32
	if h.options&wideHash != 0 {
		hashBits = 64
	}
	c.Reply.Array(1 + int(h.layers))
	c.Reply.BulkString(fmt.Sprint("size:", h.items))
	for i := range int(h.layers) {
		l := layerOf(k.Value, i)
		c.Reply.BulkString(fmt.Sprintf("bytes:%d bits:%d hashes:%d hashwidth:%d capacity:%d size:%d ratio:%.6g",
			l.Len, uint64(l.Len)*8, l.hashes, hashBits, l.capacity, l.items, l.errorRate))
	}
	return nil
}
