package zset

import (
	"math"
	"strconv"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/collection"
	"github.com/shoal/shoal/internal/num"
	"github.com/shoal/shoal/internal/table"
)

var memberCommands = []engine.Command{
	{Name: "zcard", Arity: 2, Flags: collection.ReadsFast, Keys: collection.Inspects, Run: collection.Reading(Type, cmdZcard),
		Syntax: "key", Summary: "Counts the members."},
	{Name: "zscore", Arity: 3, Flags: collection.ReadsFast, Keys: collection.Accesses, Member: 2, Run: collection.Reading(Type, cmdZscore),
		Syntax: "key member", Summary: "Gives a member's score."},
	{Name: "zmscore", Arity: -3, Flags: collection.ReadsFast, Keys: collection.Accesses, Member: 2, Run: collection.Reading(Type, cmdZmscore),
		Syntax: "key member [member ...]", Summary: "Gives several members' scores."},
	{Name: "zrank", Arity: -3, Flags: collection.ReadsFast, Keys: collection.Accesses, Member: 2, Run: cmdRank(false),
		Syntax: "key member [WITHSCORE]", Summary: "Gives a member's rank from the lowest score."},
	{Name: "zrevrank", Arity: -3, Flags: collection.ReadsFast, Keys: collection.Accesses, Member: 2, Run: cmdRank(true),
		Syntax: "key member [WITHSCORE]", Summary: "Gives a member's rank from the highest score."},
	{Name: "zrandmember", Arity: -2, Flags: collection.Reads, Keys: collection.Accesses, Tips: collection.Varies, Run: cmdZrandmember,
		Syntax: "key [count [WITHSCORES]]", Summary: "Picks members at random."},
	{Name: "zscan", Arity: -3, Flags: collection.Reads, Keys: collection.Accesses, Tips: collection.Varies, Run: cmdZscan,
		Syntax: "key cursor [MATCH pattern] [COUNT count]", Summary: "Lists the members and scores a few at a time."},
}

func cmdZcard(c *engine.Call, k *engine.Key) { c.Reply.Int(Len(&k.Value)) }

func replyScore(c *engine.Call, k *engine.Key, member []byte) {
	if it := find(&k.Value, member); it.found {
		c.Reply.Double(it.score)
	} else {
		c.Reply.Null()
	}
}

func cmdZscore(c *engine.Call, k *engine.Key) { replyScore(c, k, c.Args[2]) }

func cmdZmscore(c *engine.Call, k *engine.Key) {
	c.Reply.Array(len(c.Args) - 2)
	for _, member := range c.Args[2:] {
		replyScore(c, k, member)
	}
}

func cmdRank(backward bool) func(*engine.Call) error {
	return func(c *engine.Call) error {
		withScore := len(c.Args) == 4
		if len(c.Args) > 4 {
			return engine.ErrArity(c.Command.Name)
		}
		if withScore && !engine.Is(c.Args[3], "withscore") {
			return engine.ErrSyntax
		}
		k, err := c.Read(c.Args[1], Type)
		if err != nil {
			return err
		}
		it := find(&k.Value, c.Args[2])
		switch {
		case !it.found && withScore:
			c.Reply.NullArray()
			return nil
		case !it.found:
			c.Reply.Null()
			return nil
		case withScore:
			c.Reply.Array(2)
		}
		rank := rankOf(&k.Value, it)
		if backward {
			rank = Len(&k.Value) - 1 - rank
		}
		if c.Reply.Int(rank); withScore {
			c.Reply.Double(it.score)
		}
		return nil
	}
}

func cmdZrandmember(c *engine.Call) (err error) {
	count, withScores, single := int64(1), false, len(c.Args) == 2
	if !single {
		if count, withScores, err = collection.ParseRandomCount(c.Args[2:], "withscores"); err != nil {
			return err
		}
	}
	k, err := c.Read(c.Args[1], Type)
	if err != nil {
		return err
	}
	length := Len(&k.Value)
	reply := func(rank int) { replyItems(c, &k.Value, rank, rank+1, false, withScores) }
	switch {
	case single && length == 0:
		c.Reply.Null()
	case single:
		reply(c.Random.IntN(length))
	case length == 0 || count >= int64(length):
		collection.StartPairs(c, length, withScores)
		replyItems(c, &k.Value, 0, length, true, withScores)
	case count >= 0:
		collection.StartPairs(c, int(count), withScores)
		for rank := range collection.Sample(c.Random, length, int(count)) {
			reply(rank)
		}
	default:
		collection.StartPairs(c, int(-count), withScores)
		return collection.Repeat(c, -count, func() { reply(c.Random.IntN(length)) })
	}
	return nil
}

func cmdZscan(c *engine.Call) error {
	return collection.Scan(c, Type, func(k *engine.Key, cursor uint64, options *engine.ScanOptions) (next uint64, count int) {
		visit := func(member []byte, score float64) bool {
			if options.Matches(member) {
				if k.Form == packed || math.IsInf(score, 0) {
					c.Scratch = num.AppendFloat(c.Scratch[:0], score)
				} else { // Here alone, Redis prints seventeen digits.
					c.Scratch = strconv.AppendFloat(c.Scratch[:0], score, 'g', 17, 64)
				}
				c.Reply.Bulk(member)
				c.Reply.Bulk(c.Scratch)
				count += 2
			}
			options.Count--
			return true
		}
		if k.Form == packed {
			allItems(&k.Value)(visit)
			return 0, count
		}
		a, position := k.Arena, uint32(cursor)
		for more := true; more; more = position != 0 && options.Count > 0 {
			position = treeOf(&k.Value).members.Scan(a, position, memberOf, func(cell table.Cell) {
				visit(memberOf(a, cell.Ref()), placeOf(a, cell.Ref()).score(a))
			})
		}
		return uint64(position), count
	})
}
