package set

import (
	"cmp"
	"iter"
	"slices"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/collection"
	"github.com/shoal/shoal/internal/bucket"
)

var (
	readsAll   = []engine.KeySpec{engine.KeyRange(1, -1, 1, engine.RO|engine.Access)}
	storesRest = []engine.KeySpec{engine.KeyAt(1, engine.OW|engine.Update), engine.KeyRange(2, -1, 1, engine.RO|engine.Access)}
)

var algebraCommands = []engine.Command{
	{Name: "sinter", Arity: -2, Flags: collection.Reads, Keys: readsAll, Tips: collection.AnyOrder, Run: listing(intersection),
		Syntax: "key [key ...]", Summary: "Lists the members that are in every set."},
	{Name: "sunion", Arity: -2, Flags: collection.Reads, Keys: readsAll, Tips: collection.AnyOrder, Run: listing(union),
		Syntax: "key [key ...]", Summary: "Lists the members that are in any set."},
	{Name: "sdiff", Arity: -2, Flags: collection.Reads, Keys: readsAll, Tips: collection.AnyOrder, Run: listing(difference),
		Syntax: "key [key ...]", Summary: "Lists the members of the first set that are in no other."},
	{Name: "sinterstore", Arity: -3, Flags: collection.Grows, Keys: storesRest, Run: storing(intersection),
		Syntax: "destination key [key ...]", Summary: "Stores the result of SINTER."},
	{Name: "sunionstore", Arity: -3, Flags: collection.Grows, Keys: storesRest, Run: storing(union),
		Syntax: "destination key [key ...]", Summary: "Stores the result of SUNION."},
	{Name: "sdiffstore", Arity: -3, Flags: collection.Grows, Keys: storesRest, Run: storing(difference),
		Syntax: "destination key [key ...]", Summary: "Stores the result of SDIFF."},
	{Name: "sintercard", Arity: -3, Flags: collection.Reads, Keys: []engine.KeySpec{engine.CountedKeys(1, 1, engine.RO|engine.Access)}, Run: cmdSintercard,
		Syntax: "numkeys key [key ...] [LIMIT limit]", Summary: "Counts the members that are in every set."},
}

// operation yields each member of its result once.
type operation func(sets []*engine.Value) iter.Seq[[]byte]

func readSets(c *engine.Call, names [][]byte) ([]*engine.Value, error) {
	sets := make([]*engine.Value, len(names))
	for i, name := range names {
		k, err := c.Read(name, Type)
		if err != nil {
			return nil, err
		}
		sets[i] = new(k.Value)
		k.Close()
	}
	return sets, nil
}

func intersection(sets []*engine.Value) iter.Seq[[]byte] {
	slices.SortStableFunc(sets, func(a, b *engine.Value) int { return cmp.Compare(Len(a), Len(b)) })
	return func(yield func([]byte) bool) {
		for member := range Members(sets[0]) {
			if !slices.ContainsFunc(sets[1:], func(v *engine.Value) bool { return !Has(v, member) }) && !yield(member) {
				return
			}
		}
	}
}

// fewSets is how many sets it is quicker to ask in turn than to merge first.
const fewSets = 3

func inAny(sets []*engine.Value, member []byte) bool {
	return slices.ContainsFunc(sets, func(v *engine.Value) bool { return Has(v, member) })
}

func union(sets []*engine.Value) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		var seen bucket.Strings
		a := sets[0].Arena
		defer seen.Free(a)
		for i, v := range sets {
			for member := range Members(v) {
				var fresh bool
				if len(sets) <= fewSets {
					fresh = !inAny(sets[:i], member)
				} else {
					fresh = seen.Add(a, member)
				}
				if fresh && !yield(member) {
					return
				}
			}
		}
	}
}

func difference(sets []*engine.Value) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		first, a := sets[0], sets[0].Arena
		// A set that is much smaller than the first is cheaper to merge with
		// its like than to ask about every member.
		var small bucket.Strings
		defer small.Free(a)
		var others []*engine.Value
		for _, v := range sets[1:] {
			if len(sets) <= fewSets || Len(v)*fewSets >= Len(first) {
				others = append(others, v)
				continue
			}
			for member := range Members(v) {
				small.Add(a, member)
			}
		}
		for member := range Members(first) {
			if !small.Has(a, member) && !inAny(others, member) && !yield(member) {
				return
			}
		}
	}
}

func listing(op operation) func(*engine.Call) error {
	return func(c *engine.Call) error {
		sets, err := readSets(c, c.Args[1:])
		if err != nil {
			return err
		}
		mark, count := c.Reply.Mark(), 0
		for member := range op(sets) {
			c.Reply.Bulk(member)
			count++
		}
		c.Reply.Before(mark, func() { c.Reply.Set(count) })
		return nil
	}
}

func storing(op operation) func(*engine.Call) error {
	return func(c *engine.Call) error {
		sets, err := readSets(c, c.Args[2:])
		if err != nil {
			return err
		}
		var result gathered
		for member := range op(sets) {
			result.add(member)
		}
		k := c.WriteAny(c.DB, c.Args[1])
		k.Store(engine.SetEvent, c.Command.Name, func() {
			for member := range result.all {
				add(k, member, c.Limits)
			}
		})
		c.Reply.Int(Len(&k.Value))
		return nil
	}
}

func cmdSintercard(c *engine.Call) error {
	keys, err := engine.IntAtLeast(c.Args[1], 1, collection.ErrNumKeys)
	if err != nil {
		return err
	}
	if keys > int64(len(c.Args)-2) {
		return engine.Error("ERR Number of keys can't be greater than number of args")
	}
	var limit, count int64
	for rest := c.Args[2+keys:]; len(rest) > 0; rest = rest[2:] {
		if len(rest) < 2 || !engine.Is(rest[0], "limit") {
			return engine.ErrSyntax
		}
		if limit, err = engine.IntAtLeast(rest[1], 0, "ERR LIMIT can't be negative"); err != nil {
			return err
		}
	}
	sets, err := readSets(c, c.Args[2:2+keys])
	if err != nil {
		return err
	}
	for range intersection(sets) {
		if count++; count == limit {
			break
		}
	}
	c.Reply.Int64(count)
	return nil
}
