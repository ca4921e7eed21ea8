package zset

import (
	"bytes"
	"cmp"
	"hash/maphash"
	"iter"
	"math"
	"slices"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/collection"
	"github.com/shoal/shoal/engine/set"
	"github.com/shoal/shoal/internal/num"
	"github.com/shoal/shoal/internal/radix"
)

const (
	sourcesSyntax  = "numkeys key [key ...]"
	weighingSyntax = " [WEIGHTS weight [weight ...]] [AGGREGATE SUM|MIN|MAX|COUNT]"
)

var (
	readsCounted  = []engine.KeySpec{engine.CountedKeys(1, 1, engine.RO|engine.Access)}
	storesCounted = []engine.KeySpec{engine.KeyAt(1, engine.OW|engine.Update), engine.CountedKeys(2, 1, engine.RO|engine.Access)}
)

var algebraCommands = []engine.Command{
	{Name: "zunion", Arity: -3, Flags: collection.Reads, Keys: readsCounted, Run: listing((*combination).union, takesWeights),
		Syntax: sourcesSyntax + weighingSyntax + " [WITHSCORES]", Summary: "Lists the members that are in any of the sets."},
	{Name: "zinter", Arity: -3, Flags: collection.Reads, Keys: readsCounted, Run: listing((*combination).intersection, takesWeights),
		Syntax: sourcesSyntax + weighingSyntax + " [WITHSCORES]", Summary: "Lists the members that are in all of the sets."},
	{Name: "zdiff", Arity: -3, Flags: collection.Reads, Keys: readsCounted, Run: listing((*combination).difference, 0),
		Syntax: sourcesSyntax + " [WITHSCORES]", Summary: "Lists the members of the first set that are in no other."},
	{Name: "zunionstore", Arity: -4, Flags: collection.Grows, Keys: storesCounted, Run: storing((*combination).union, takesWeights),
		Syntax: "destination " + sourcesSyntax + weighingSyntax, Summary: "Stores the result of ZUNION."},
	{Name: "zinterstore", Arity: -4, Flags: collection.Grows, Keys: storesCounted, Run: storing((*combination).intersection, takesWeights),
		Syntax: "destination " + sourcesSyntax + weighingSyntax, Summary: "Stores the result of ZINTER."},
	{Name: "zdiffstore", Arity: -4, Flags: collection.Grows, Keys: storesCounted, Run: storing((*combination).difference, 0),
		Syntax: "destination " + sourcesSyntax, Summary: "Stores the result of ZDIFF."},
	{Name: "zintercard", Arity: -3, Flags: collection.Reads, Keys: readsCounted, Run: cmdZintercard,
		Syntax: sourcesSyntax + " [LIMIT limit]", Summary: "Counts the members that are in all of the sets."},
}

// source is a sorted set, or a set whose members all score 1.
type source struct {
	engine.Value
	weight float64
}

func (s *source) len() int {
	if s.Type == set.Type {
		return set.Len(&s.Value)
	}
	return Len(&s.Value)
}

// items yields members that are valid until a source changes.
func (s *source) items(yield func([]byte, float64) bool) {
	if s.Type != set.Type {
		allItems(&s.Value)(yield)
		return
	}
	for member := range set.Members(&s.Value) {
		if !yield(bytes.Clone(member), 1) {
			return
		}
	}
}

func (s *source) score(member []byte) (float64, bool) {
	if s.Type == set.Type {
		return 1, set.Has(&s.Value, member)
	}
	return Score(&s.Value, member)
}

type aggregate int

const (
	sum aggregate = iota
	least
	greatest
	tally
)

// combination is the arguments that the commands share.
type combination struct {
	sources    []source
	aggregate  aggregate
	withScores bool
	limit      int64
}

type dialect uint8

const (
	takesWeights dialect = 1 << iota
	takesWithScores
	takesLimit
)

func parseCombination(c *engine.Call, args [][]byte, d dialect) (*combination, error) {
	count, err := engine.Int(args[0])
	switch {
	case err != nil:
		return nil, err
	case count < 1:
		return nil, engine.Errorf("ERR at least 1 input key is needed for '%s' command", c.Command.Name)
	case count >= int64(len(args)):
		return nil, engine.ErrSyntax
	}
	x := &combination{sources: make([]source, count)}
	for i := range x.sources {
		k, _ := c.Read(args[1+i], engine.AnyType)
		if k.Exists() && k.Type != Type && k.Type != set.Type {
			return nil, engine.ErrWrongType
		}
		x.sources[i] = source{k.Value, 1}
		k.Close()
	}
	return x, x.parseOptions(args[1+count:], d)
}

func (x *combination) parseOptions(args [][]byte, d dialect) (err error) {
	for len(args) > 0 && err == nil {
		switch word := args[0]; {
		case d&takesWeights != 0 && len(args) > len(x.sources) && engine.Is(word, "weights"):
			for i := range x.sources {
				var ok bool
				if x.sources[i].weight, ok = num.ParseFloat(args[1+i]); !ok {
					return engine.Error("ERR weight value is not a float")
				}
			}
			args = args[1+len(x.sources):]
		case d&takesWeights != 0 && len(args) > 1 && engine.Is(word, "aggregate"):
			x.aggregate = aggregate(slices.IndexFunc([]string{"sum", "min", "max", "count"}, func(name string) bool { return engine.Is(args[1], name) }))
			if args = args[2:]; x.aggregate < 0 {
				return engine.ErrSyntax
			}
		case d&takesWithScores != 0 && engine.Is(word, "withscores"):
			x.withScores, args = true, args[1:]
		case d&takesLimit != 0 && len(args) > 1 && engine.Is(word, "limit"):
			x.limit, err = engine.IntAtLeast(args[1], 0, "ERR LIMIT can't be negative")
			args = args[2:]
		default:
			return engine.ErrSyntax
		}
	}
	return err
}

func zeroIfNaN(score float64) float64 {
	if math.IsNaN(score) {
		return 0
	}
	return score
}

func (x *combination) weigh(s *source, score float64) float64 {
	if x.aggregate == tally {
		return s.weight
	}
	return float64(score * s.weight) // The conversion forbids fusing with the sum.
}

func (x *combination) fold(total, next float64) float64 {
	switch {
	case x.aggregate == sum || x.aggregate == tally:
		return zeroIfNaN(total + next)
	case x.aggregate == least && next < total, x.aggregate == greatest && next > total:
		return next
	}
	return total
}

// bySize also fixes the order of additions, on which a sum's rounding depends.
func (x *combination) bySize() []source {
	slices.SortStableFunc(x.sources, func(a, b source) int { return cmp.Compare(a.len(), b.len()) })
	return x.sources
}

var unionSeed = maphash.MakeSeed()

func (x *combination) union(yield func([]byte, float64) bool) {
	sources := x.bySize()
	largest := sources[len(sources)-1].len()
	// A member's place is under its hash, or the next that is free, which spares a string for each.
	places, results := make(map[uint64]int, largest), make([]result, 0, largest)
	for i := range sources {
		for member, score := range sources[i].items {
			score = zeroIfNaN(x.weigh(&sources[i], score))
			hash := maphash.Bytes(unionSeed, member)
			at, seen := places[hash]
			for ; seen && !bytes.Equal(results[at].member, member); at, seen = places[hash] {
				hash++
			}
			if seen {
				results[at].score = x.fold(results[at].score, score)
				continue
			}
			if results = append(results, result{member, score}); i < len(sources)-1 {
				places[hash] = len(results) - 1
			}
		}
	}
	each(results)(yield)
}

func (x *combination) intersection(yield func([]byte, float64) bool) {
	sources := x.bySize()
	for member, score := range sources[0].items {
		total, found := zeroIfNaN(x.weigh(&sources[0], score)), true
		for i := 1; i < len(sources) && found; i++ {
			score, found = sources[i].score(member)
			total = x.fold(total, x.weigh(&sources[i], score))
		}
		if found && !yield(member, total) {
			return
		}
	}
}

func (x *combination) difference(yield func([]byte, float64) bool) {
	// A source that is much smaller than the first is cheaper to merge with
	// its like than to ask about every member.
	first, small := &x.sources[0], map[string]bool{}
	large := slices.DeleteFunc(x.sources[1:], func(s source) bool {
		if s.len()*4 >= first.len() {
			return false
		}
		for member := range s.items {
			small[string(member)] = true
		}
		return true
	})
	for member, score := range first.items {
		found := small[string(member)]
		for i := 0; i < len(large) && !found; i++ {
			_, found = large[i].score(member)
		}
		if !found && !yield(member, score) {
			return
		}
	}
}

type result struct {
	member []byte
	score  float64
}

func each(results []result) iter.Seq2[[]byte, float64] {
	return func(yield func([]byte, float64) bool) {
		for i := 0; i < len(results) && yield(results[i].member, results[i].score); i++ {
		}
	}
}

type operation func(*combination, func([]byte, float64) bool)

func (x *combination) sorted(op operation) (results []result) {
	results = make([]result, 0, min(x.sources[0].len(), 1024))
	op(x, func(member []byte, score float64) bool {
		results = append(results, result{member, score})
		return true
	})
	radix.Sort(results, func(r *result) float64 { return r.score }, func(a, b result) int { return bytes.Compare(a.member, b.member) })
	return results
}

func listing(op operation, d dialect) func(*engine.Call) error {
	return func(c *engine.Call) error {
		x, err := parseCombination(c, c.Args[1:], d|takesWithScores)
		if err != nil {
			return err
		}
		results := x.sorted(op)
		collection.StartPairs(c, len(results), x.withScores)
		for _, r := range results {
			replyItem(c, r.member, r.score, x.withScores)
		}
		return nil
	}
}

func storing(op operation, d dialect) func(*engine.Call) error {
	return func(c *engine.Call) error {
		x, err := parseCombination(c, c.Args[2:], d)
		if err == nil {
			Store(c, c.Args[1], c.Command.Name, each(x.sorted(op)))
		}
		return err
	}
}

func cmdZintercard(c *engine.Call) error {
	x, err := parseCombination(c, c.Args[1:], takesLimit)
	if err != nil {
		return err
	}
	var count int64
	for range x.intersection {
		if count++; count == x.limit {
			break
		}
	}
	c.Reply.Int64(count)
	return nil
}
