package vectorset

import (
	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/extension"
)

var (
	sets     = extension.NewObjectType("vectorset", 0, load)
	category = engine.NewCategory("vectorset")
)

func init() {
	const read, write = engine.ReadOnly | engine.Capitals, engine.Write | engine.Capitals
	reads, counts, updates := engine.OneKey(engine.RO|engine.Access), engine.OneKey(engine.RO), engine.OneKey(engine.RW|engine.Update)
	extension.Register("vectorset", 1, engine.Family(category, []engine.Command{
		{Name: "vadd", Arity: -5, Flags: write | engine.DenyOOM, Keys: updates, Run: cmdVadd,
			Syntax:  "key [REDUCE dim] FP32 blob|VALUES num value... element [CAS] [NOQUANT|Q8|BIN] [EF ef] [SETATTR json] [M links]",
			Summary: "Adds an element to a vector set, or changes its vector."},
		{Name: "vrem", Arity: 3, Flags: write, Keys: engine.OneKey(engine.RW | engine.Delete), Run: cmdVrem,
			Syntax: "key element", Summary: "Removes an element from a vector set."},
		{Name: "vsetattr", Arity: 4, Flags: write | engine.DenyOOM | engine.Fast, Keys: updates, Run: cmdVsetattr,
			Syntax: "key element json", Summary: "Sets an element's attributes, or with an empty string removes them."},
		{Name: "vsim", Arity: -4, Flags: read, Keys: reads, Run: cmdVsim,
			Syntax: "key ELE element|FP32 blob|VALUES num value... [WITHSCORES] [WITHATTRIBS] [COUNT count] [EPSILON delta] [EF ef] " +
				"[FILTER expression] [FILTER-EF effort] [TRUTH] [NOTHREAD]",
			Summary: "Finds the elements most like a vector or an element."},
		{Name: "vcard", Arity: 2, Flags: read | engine.Fast, Keys: counts, Run: cmdVcard,
			Syntax: "key", Summary: "Counts a vector set's elements."},
		{Name: "vdim", Arity: 2, Flags: read | engine.Fast, Keys: counts, Run: cmdVdim,
			Syntax: "key", Summary: "Gives the dimensions of a set's stored vectors."},
		{Name: "vinfo", Arity: 2, Flags: read | engine.Fast, Keys: counts, Run: cmdVinfo,
			Syntax: "key", Summary: "Describes a vector set."},
		{Name: "vismember", Arity: 3, Flags: read | engine.Fast, Keys: counts, Run: cmdVismember,
			Syntax: "key element", Summary: "Says whether a vector set has an element."},
		{Name: "vemb", Arity: -3, Flags: read | engine.Fast, Keys: reads, Run: cmdVemb,
			Syntax: "key element [RAW]", Summary: "Gives an element's vector, as far as it was kept."},
		{Name: "vgetattr", Arity: 3, Flags: read | engine.Fast, Keys: reads, Run: cmdVgetattr,
			Syntax: "key element", Summary: "Gives an element's attributes."},
		{Name: "vlinks", Arity: -3, Flags: read | engine.Fast, Keys: reads, Run: cmdVlinks,
			Syntax: "key element [WITHSCORES]", Summary: "Lists an element's neighbours in each layer of the graph."},
		{Name: "vrandmember", Arity: -2, Flags: read, Keys: reads, Run: cmdVrandmember,
			Syntax: "key [count]", Summary: "Picks elements of a vector set at random."},
		{Name: "vrange", Arity: -4, Flags: read, Keys: reads, Run: cmdVrange,
			Syntax: "key start end [count]", Summary: "Lists the elements whose names lie in a range."},
	})...)
}
