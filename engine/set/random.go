package set

import (
	"slices"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/collection"
	"github.com/shoal/shoal/engine/dict"
)

var randomCommands = []engine.Command{
	{Name: "srandmember", Arity: -2, Flags: collection.Reads, Keys: collection.Accesses, Tips: collection.Varies, Run: cmdSrandmember,
		Syntax: "key [count]", Summary: "Picks members at random."},
	{Name: "spop", Arity: -2, Flags: collection.EditsFast, Keys: collection.Takes, Tips: collection.Varies, Run: cmdSpop,
		Syntax: "key [count]", Summary: "Removes members at random, and returns them."},
}

func random(c *engine.Call, v *engine.Value) []byte {
	if isIntset(v) {
		return c.Digits(intset{v}.at(c.Random.IntN(Len(v))))
	}
	if isLarge(v) {
		member, _ := largeOf(v).random(c)
		return member
	}
	member, _ := dict.Names.Random(v, c.Random)
	return member
}

// sample visits count different members, which the set must have.
func sample(c *engine.Call, v *engine.Value, count int, visit func(member []byte)) {
	switch {
	case count == Len(v):
		for member := range Members(v) {
			visit(member)
		}
	case isIntset(v):
		for i := range collection.Sample(c.Random, Len(v), count) {
			visit(c.Digits(intset{v}.at(i)))
		}
	case isLarge(v):
		largeOf(v).sample(c, count, visit)
	default:
		dict.Names.Sample(v, c.Random, count, func(member, _ []byte) { visit(member) })
	}
}

func cmdSrandmember(c *engine.Call) (err error) {
	count, single := int64(1), len(c.Args) == 2
	if len(c.Args) > 3 {
		return engine.ErrSyntax
	}
	if !single {
		if count, _, err = collection.ParseRandomCount(c.Args[2:], ""); err != nil {
			return err
		}
	}
	k, err := c.Read(c.Args[1], Type)
	switch v := &k.Value; {
	case err != nil:
		return err
	case single && !k.Exists():
		c.Reply.Null()
	case single:
		c.Reply.Bulk(random(c, v))
	case count >= 0 || !k.Exists():
		n := int(min(max(count, 0), int64(Len(v))))
		c.Reply.Array(n)
		sample(c, v, n, c.Reply.Bulk)
	default:
		pick := func() (member, _ []byte) { return random(c, v), nil }
		if !isIntset(v) && !isLarge(v) {
			pick = dict.Names.Picker(v, c.Random)
		}
		c.Reply.Array(int(-count))
		return collection.Repeat(c, -count, func() {
			member, _ := pick()
			c.Reply.Bulk(member)
		})
	}
	return nil
}

func cmdSpop(c *engine.Call) error {
	if len(c.Args) > 3 {
		return engine.ErrSyntax
	}
	if len(c.Args) == 3 {
		return popMany(c)
	}
	k, err := c.Write(c.Args[1], Type)
	if err != nil || !k.Exists() {
		c.Reply.Null()
		return err
	}
	c.Scratch = append(c.Scratch[:0], random(c, &k.Value)...)
	remove(k, c.Scratch)
	k.NotifyRemoval(engine.SetEvent, "spop")
	c.Effect("SREM", c.Args[1], c.Scratch)
	c.Reply.Bulk(c.Scratch)
	return nil
}

func popMany(c *engine.Call) error {
	wanted, err := engine.IntAtLeast(c.Args[2], 0, engine.ErrNotPositive)
	if err != nil {
		return err
	}
	k, err := c.Write(c.Args[1], Type)
	if err != nil {
		return err
	}
	count := int(min(wanted, int64(Len(&k.Value))))
	if c.Reply.Set(count); count == 0 {
		return nil
	}
	if count == Len(&k.Value) {
		sample(c, &k.Value, count, c.Reply.Bulk)
		k.Delete()
		k.NotifyRemoval(engine.SetEvent, "spop")
		c.Effect("DEL", c.Args[1])
		return nil
	}
	var chosen gathered
	sample(c, &k.Value, count, chosen.add)
	for member := range chosen.all {
		c.Reply.Bulk(member)
		remove(k, member)
	}
	k.NotifyRemoval(engine.SetEvent, "spop")
	c.Effect("SREM", slices.AppendSeq([][]byte{c.Args[1]}, chosen.all)...)
	return nil
}

// gathered holds copies of members, so that they outlive a change of their set.
type gathered []byte

func (g *gathered) add(member []byte) { *g = dict.Append(*g, member) }

func (g *gathered) all(yield func([]byte) bool) {
	for at, more := 0, true; more && at < len(*g); {
		var member []byte
		member, at = dict.Cut(*g, at)
		more = yield(member)
	}
}
