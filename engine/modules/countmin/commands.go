package countmin

import (
	"math"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/extension"
	"github.com/shoal/shoal/engine/modules/sketch"
)

func init() {
	sketch.Register("cms", []engine.Command{
		{Name: "cms.initbydim", Arity: 4, Flags: sketch.Writes | engine.Fast, Keys: sketch.Added, Run: shaper(byDimensions).cmdInit,
			Syntax: "key width depth", Summary: "Creates a count-min sketch of a given shape."},
		{Name: "cms.initbyprob", Arity: 4, Flags: sketch.Writes | engine.Fast, Keys: sketch.Added, Run: shaper(byProbability).cmdInit,
			Syntax: "key error probability", Summary: "Creates a count-min sketch of a given accuracy."},
		{Name: "cms.incrby", Arity: -4, Flags: sketch.Writes, Keys: sketch.Updated, Member: 2, Run: cmdIncrBy,
			Syntax: "key item increment [item increment ...]", Summary: "Adds to the counts of items."},
		{Name: "cms.query", Arity: -3, Flags: sketch.Reads, Keys: sketch.Read, Member: 2, Run: cmdQuery,
			Syntax: "key item [item ...]", Summary: "Estimates the counts of items, never too low."},
		{Name: "cms.merge", Arity: -4, Flags: sketch.Writes, Keys: sketch.Merged, Run: cmdMerge,
			Syntax: "destination numkeys source [source ...] [WEIGHTS weight [weight ...]]", Summary: "Replaces a sketch with a weighted sum of others."},
		{Name: "cms.info", Arity: 2, Flags: sketch.Reads | engine.Fast, Keys: sketch.Read, Run: cmdInfo,
			Syntax: "key", Summary: "Gives a sketch's width, depth and total count."},
	})
}

const missing sketch.Missing = "CMS: key does not exist"

// shaper turns two arguments into a width and a depth.
type shaper func(first, second []byte) (width, depth float64, err error)

func byDimensions(first, second []byte) (_, _ float64, _ error) {
	width, err := engine.IntAtLeast(first, 1, "CMS: invalid width")
	if err != nil {
		return 0, 0, err
	}
	depth, err := engine.IntAtLeast(second, 1, "CMS: invalid depth")
	return float64(width), float64(depth), err
}

func byProbability(first, second []byte) (width, depth float64, err error) {
	excess, ok := extension.ParseFloat(first)
	if !ok || excess <= 0 || excess >= 1 {
		return 0, 0, engine.Error("CMS: invalid overestimation value")
	}
	chance, ok := extension.ParseFloat(second)
	if !ok || chance <= 0 || chance >= 1 {
		return 0, 0, engine.Error("CMS: invalid prob value")
	}
	// Each row halves the chance.
	_, exponent := math.Frexp(chance)
	return math.Ceil(2 / excess), float64(1 - exponent), nil
}

func (shape shaper) cmdInit(c *engine.Call) error {
	k := c.WriteAny(c.DB, c.Args[1])
	if k.Exists() {
		return engine.Error("CMS: key already exists")
	}
	width, depth, err := shape(c.Args[2], c.Args[3])
	switch {
	case err != nil:
		return err
	case width*depth >= math.MaxInt64:
		return engine.Error("CMS: invalid init arguments")
	case !sketch.Fits(c, width*depth*counterBytes):
		return engine.Error("CMS: Insufficient memory to create the key")
	case depth > sketch.MaxDepth:
		return engine.Error("CMS: invalid depth")
	}
	create(k, uint32(width), uint32(depth))
	return sketch.Done(c, k)
}

func cmdIncrBy(c *engine.Call) error {
	if len(c.Args)%2 != 0 {
		return engine.ErrArity(c.Command.Name)
	}
	k, err := missing.Check(c.Write(c.Args[1], tables))
	if err != nil {
		return err
	}
	increments := make([]int64, 0, 4)
	for i := 3; i < len(c.Args); i += 2 {
		by, err := sketch.Int(c.Args[i], 0, math.MaxInt64, "CMS: Cannot parse number", "CMS: Number cannot be negative")
		if err != nil {
			return err
		}
		increments = append(increments, by)
	}
	t := tableOf(k.Value)
	c.Reply.Array(len(increments))
	for i, by := range increments {
		if count := t.add(k.Arena, c.Args[2+2*i], by); count == saturated {
			c.Reply.Error("CMS: INCRBY overflow")
		} else {
			c.Reply.Int64(int64(count))
		}
	}
	sketch.Changed(c, k)
	return nil
}

func cmdQuery(c *engine.Call) error {
	k, err := missing.Check(c.Read(c.Args[1], tables))
	if err != nil {
		return err
	}
	c.Reply.Array(len(c.Args) - 2)
	for _, item := range c.Args[2:] {
		c.Reply.Int64(int64(tableOf(k.Value).count(k.Arena, item)))
	}
	return nil
}

const errMergeOverflow engine.Error = "CMS: MERGE overflow"

func cmdMerge(c *engine.Call) error {
	k, err := missing.Check(c.Write(c.Args[1], tables))
	if err != nil {
		return err
	}
	count, err := sketch.Int(c.Args[2], 1, math.MaxInt64, "CMS: invalid numkeys", "CMS: Number of keys must be positive")
	if err != nil {
		return err
	}
	names, weights := c.Args[3:], [][]byte(nil)
	if int64(len(names)) != count {
		at := sketch.Find(names, "weights")
		if at < 0 {
			return engine.Error("CMS: wrong number of keys")
		}
		if names, weights = names[:at], names[at+1:]; int64(at) != count || len(weights) != at {
			return engine.Error("CMS: wrong number of keys/weights")
		}
	}
	terms, err := termsOf(c, *tableOf(k.Value), names, weights)
	if err != nil {
		return err
	}
	if !tableOf(k.Value).merge(k.Arena, terms) {
		return errMergeOverflow
	}
	return sketch.Done(c, k)
}

// termsOf gives a source one term however often it is named, so that a merge costs no more than its data.
func termsOf(c *engine.Call, shape table, names, weights [][]byte) (terms []term, err error) {
	places := map[string]int{}
	for i, name := range names {
		weight := int64(1)
		if weights != nil {
			if weight, err = engine.Int(weights[i]); err != nil {
				return nil, engine.Error("CMS: invalid weight value")
			}
		}
		if at, ok := places[string(name)]; ok {
			if terms[at].weight, ok = addProduct(terms[at].weight, 1, weight); !ok {
				return nil, errMergeOverflow
			}
			continue
		}
		source, err := missing.Check(c.Read(name, tables))
		if err != nil {
			return nil, err
		}
		t := tableOf(source.Value)
		if t.width != shape.width || t.depth != shape.depth {
			return nil, engine.Error("CMS: width/depth is not equal")
		}
		places[string(name)], terms = len(terms), append(terms, term{t.counters(source.Arena), t.total, weight})
	}
	return terms, nil
}

func cmdInfo(c *engine.Call) error {
	k, err := missing.Check(c.Read(c.Args[1], tables))
	if err != nil {
		return err
	}
	t := tableOf(k.Value)
	c.Reply.Map(3)
	sketch.Field(c.Reply, "width", uint64(t.width))
	sketch.Field(c.Reply, "depth", uint64(t.depth))
	sketch.Field(c.Reply, "count", uint64(t.total))
	return nil
}
