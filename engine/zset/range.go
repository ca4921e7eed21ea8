package zset

import (
	"iter"
	"slices"
	"strconv"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/collection"
	"github.com/shoal/shoal/engine/dict"
)

const limitSyntax = " [LIMIT offset count]"

var rangeCommands = []engine.Command{
	reader("zrange", query{open: true}, "key start stop [BYSCORE|BYLEX] [REV]"+limitSyntax+" [WITHSCORES]", "Lists a range by rank, score or member."),
	reader("zrevrange", query{backward: true}, "key start stop [WITHSCORES]", "The old form of ZRANGE REV."),
	reader("zrangebyscore", query{by: byScore}, "key min max [WITHSCORES]"+limitSyntax, "The old form of ZRANGE BYSCORE."),
	reader("zrevrangebyscore", query{by: byScore, backward: true}, "key max min [WITHSCORES]"+limitSyntax, "The old form of ZRANGE BYSCORE REV."),
	reader("zrangebylex", query{by: byLex}, "key min max"+limitSyntax, "The old form of ZRANGE BYLEX."),
	reader("zrevrangebylex", query{by: byLex, backward: true}, "key max min"+limitSyntax, "The old form of ZRANGE BYLEX REV."),
	{Name: "zrangestore", Arity: -5, Flags: collection.Grows, Run: cmdZrangestore,
		Keys:   []engine.KeySpec{engine.KeyAt(1, engine.OW|engine.Update), engine.KeyAt(2, engine.RO|engine.Access)},
		Syntax: "destination source start stop [BYSCORE|BYLEX] [REV]" + limitSyntax, Summary: "Stores the result of ZRANGE."},
	{Name: "zcount", Arity: 4, Flags: collection.ReadsFast, Keys: collection.Accesses, Run: cmdCount(byScore),
		Syntax: "key min max", Summary: "Counts the members in a range of scores."},
	{Name: "zlexcount", Arity: 4, Flags: collection.ReadsFast, Keys: collection.Accesses, Run: cmdCount(byLex),
		Syntax: "key min max", Summary: "Counts the members in a range of members."},
}

// query is a ZRANGE.
type query struct {
	by                   measure
	backward, withScores bool
	// open lets the arguments choose by and backward.
	open, stores  bool
	offset, limit int64
}

func (q *query) parse(options [][]byte) (err error) {
	q.limit = -1
	for i := 0; i < len(options) && err == nil; i++ {
		switch word := options[i]; {
		case engine.Is(word, "withscores") && !q.stores:
			q.withScores = true
		case engine.Is(word, "limit") && i+2 < len(options):
			if q.offset, err = engine.Int(options[i+1]); err == nil {
				q.limit, err = engine.Int(options[i+2])
			}
			i += 2
		case q.open && !q.backward && engine.Is(word, "rev"):
			q.backward = true
		case q.open && q.by == byRank && engine.Is(word, "byscore"):
			q.by = byScore
		case q.open && q.by == byRank && engine.Is(word, "bylex"):
			q.by = byLex
		default:
			err = engine.ErrSyntax
		}
	}
	switch {
	case err != nil:
		return err
	case q.limit != -1 && q.by == byRank:
		return engine.Error("ERR syntax error, LIMIT is only supported in combination with either BYSCORE or BYLEX")
	case q.withScores && q.by == byLex:
		return engine.Error("ERR syntax error, WITHSCORES not supported in combination with BYLEX")
	}
	return nil
}

// run reads "key start stop [options]", and returns the ranks that they select.
func (q *query) run(c *engine.Call, args [][]byte) (v *engine.Value, from, to int, err error) {
	if err := q.parse(args[3:]); err != nil {
		return nil, 0, 0, err
	}
	low, high := args[1], args[2]
	if q.backward && q.by != byRank {
		low, high = high, low
	}
	s, err := parseSpan(low, high, q.by)
	if err != nil {
		return nil, 0, 0, err
	}
	k, err := c.Read(args[0], Type)
	if err != nil {
		return nil, 0, 0, err
	}
	if from, to = s.ranks(&k.Value, q.backward); q.by == byRank {
		return &k.Value, from, to, nil
	}
	// A negative offset or limit is as good as endless.
	skip := int(min(uint64(q.offset), uint64(to-from)))
	count := int(min(uint64(q.limit), uint64(to-from-skip)))
	if q.backward {
		return &k.Value, to - skip - count, to - skip, nil
	}
	return &k.Value, from + skip, from + skip + count, nil
}

func reader(name string, preset query, syntax, summary string) engine.Command {
	return engine.Command{
		Name: name, Arity: -4, Flags: collection.Reads, Keys: collection.Accesses, Syntax: syntax, Summary: summary,
		Run: func(c *engine.Call) error {
			q := preset
			v, from, to, err := q.run(c, c.Args[1:])
			collection.StartPairs(c, to-from, q.withScores)
			replyItems(c, v, from, to, q.backward, q.withScores)
			return err
		},
	}
}

func replyItem(c *engine.Call, member []byte, score float64, withScore bool) {
	if withScore {
		collection.StartPair(c)
	}
	if c.Reply.Bulk(member); withScore {
		c.Reply.Double(score)
	}
}

func replyItems(c *engine.Call, v *engine.Value, from, to int, backward, withScores bool) {
	for member, score := range Items(v, from, to, backward) {
		replyItem(c, member, score, withScores)
	}
}

func cmdZrangestore(c *engine.Call) error {
	q := query{open: true, stores: true}
	v, from, to, err := q.run(c, c.Args[2:])
	if err != nil {
		return err
	}
	if Store(c, c.Args[1], "zrangestore", Items(v, from, to, false)); q.by == byLex {
		logByRank(c, "ZRANGESTORE", c.Args[1:3], from, to)
	}
	return nil
}

// logByRank logs a range of members as the ranks that it came to. Unless all
// scores are equal, those depend on the set's form, which a replica's may not share.
func logByRank(c *engine.Call, name string, keys [][]byte, from, to int) {
	if from >= to {
		from, to = 1, 1
	}
	c.Effect(name, append(slices.Clone(keys), strconv.AppendInt(nil, int64(from), 10), c.Digits(int64(to-1)))...)
}

// Store replaces a key with items, which may lie in that very key, and replies
// with their number.
func Store(c *engine.Call, name []byte, event string, items iter.Seq2[[]byte, float64]) {
	var members []byte
	var scores []float64
	longest := 0
	for member, score := range items {
		members, scores, longest = dict.Append(members, member), append(scores, score), max(longest, len(member))
	}
	k := c.WriteAny(c.DB, name)
	k.Store(engine.SortedSetEvent, event, func() {
		if len(scores) > c.Limits.SortedSetEntries || longest > c.Limits.SortedSetValueBytes {
			unpack(k)
		}
		at := 0
		for i, score := range scores {
			var member []byte
			member, at = dict.Cut(members, at)
			if put(k, item{}, member, score, c.Limits); i == 0 && k.Form != packed {
				treeOf(&k.Value).members.Reserve(k.Arena, len(scores), memberOf)
			}
		}
	})
	c.Reply.Int(len(scores))
}

func cmdCount(by measure) func(*engine.Call) error {
	return func(c *engine.Call) error {
		_, from, to, err := spanned(c, by, c.Read)
		c.Reply.Int(to - from)
		return err
	}
}
