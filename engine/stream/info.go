package stream

import (
	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/btree"
	"github.com/shoal/shoal/internal/resp"
)

var infoCommands = []engine.Command{engine.WithHelp(engine.Command{
	Name: "xinfo", Arity: -2, Categories: engine.InStream, Summary: "Describes a stream, its groups or their consumers.",
	Subcommands: []engine.Command{
		{
			Name: "xinfo|stream", Arity: -3, Flags: engine.ReadOnly, Keys: secondKey(engine.RO | engine.Access),
			Syntax: "key [FULL [COUNT count]]", Summary: "Describes a stream.", Run: describing(report.describeStream),
		},
		{
			Name: "xinfo|groups", Arity: 3, Flags: engine.ReadOnly, Keys: secondKey(engine.RO | engine.Access),
			Syntax: "key", Summary: "Lists a stream's groups.", Run: describing(report.describeGroups),
		},
		{
			Name: "xinfo|consumers", Arity: 4, Flags: engine.ReadOnly, Keys: secondKey(engine.RO | engine.Access), Tips: unstable,
			Syntax: "key group", Summary: "Lists a group's consumers.", Run: describing(report.describeConsumers),
		},
	},
})}

// report writes the maps that describe a stream.
type report struct {
	stream
	w *resp.Writer
}

func describing(describe func(report, *engine.Call) error) func(*engine.Call) error {
	return func(c *engine.Call) error {
		s, err := forReading(c, c.Args[2])
		if err != nil {
			return err
		} else if !s.exists() {
			return engine.ErrNoSuchKey
		}
		return describe(report{s, c.Reply}, c)
	}
}

// field writes a name, and returns the writer for its value.
func (r report) field(name string) *resp.Writer {
	r.w.BulkString(name)
	return r.w
}

func (r report) countOrNull(name string, count int64, known bool) {
	if known {
		r.field(name).Int64(count)
	} else {
		r.field(name).Null()
	}
}

func (r report) progress(g *group) {
	g.last.reply(r.field("last-delivered-id"))
	r.countOrNull("entries-read", g.read, g.read != unknown)
	lag, known := r.lag(g)
	r.countOrNull("lag", lag, known)
}

func (r report) describeGroups(*engine.Call) error {
	r.w.Array(r.groups.Len())
	for g := range r.groups.all(r.a) {
		r.w.Map(6)
		r.field("name").Bulk(g.name(r.a))
		r.field("consumers").Int(g.body.consumers.Len())
		r.field("pending").Int(g.body.pending.len())
		r.progress(&g.body)
	}
	return nil
}

func (r report) describeConsumers(c *engine.Call) error {
	g := r.group(c.Args[3])
	if g == nil {
		return errNoGroupIn(c.Args[2], c.Args[3])
	}
	r.w.Array(g.consumers.Len())
	for who := range g.consumers.all(r.a) {
		r.w.Map(4)
		r.field("name").Bulk(who.name(r.a))
		r.field("pending").Int(who.body.owned.len())
		r.field("idle").Int64(max(0, c.Now()-who.body.seenAt))
		inactive := who.body.activeAt
		if inactive != -1 {
			inactive = max(0, c.Now()-inactive)
		}
		r.field("inactive").Int64(inactive)
	}
	return nil
}

func (r report) describeStream(c *engine.Call) error {
	options, most := c.Args[3:], int64(10)
	switch {
	case len(options) == 0:
		r.w.Map(16)
		r.totals(c.Now())
		r.field("groups").Int(r.groups.Len())
		r.entry("first-entry", r.firstID())
		r.entry("last-entry", r.topID())
		return nil
	case !engine.Is(options[0], "full") || len(options) != 1 && (len(options) != 3 || !engine.Is(options[1], "count")):
		return errSubcommand(c, "XINFO")
	case len(options) == 3:
		if count, err := engine.Int(options[2]); err != nil {
			return err
		} else if count >= 0 {
			most = orAll(count)
		}
	}
	r.w.Map(15)
	r.totals(c.Now())
	r.replyRange(r.field("entries"), minID, maxID, most, false)
	r.field("groups").Array(r.groups.Len())
	for g := range r.groups.all(r.a) {
		r.fullGroup(g.name(r.a), &g.body, most)
	}
	return nil
}

func (r report) entry(name string, id entryID) {
	if c, e := r.find(id); c != nil {
		e.reply(r.field(name), c.bytes(r.a), 0)
	} else {
		r.field(name).Null()
	}
}

func (r report) totals(now int64) {
	r.field("length").Int64(r.length)
	r.field("radix-tree-keys").Int(r.chunks.Len())
	r.field("radix-tree-nodes").Int(1 + (r.chunks.Len()+btree.Fanout-1)/btree.Fanout)
	r.last.reply(r.field("last-generated-id"))
	r.maxDeleted.reply(r.field("max-deleted-entry-id"))
	r.field("entries-added").Int64(r.added)
	r.firstID().reply(r.field("recorded-first-entry-id"))
	r.field("idmp-duration").Int(int(r.receipts.seconds))
	r.field("idmp-maxsize").Int(int(r.receipts.entries))
	producers, tokens := r.tracked(now)
	r.field("pids-tracked").Int64(producers)
	r.field("iids-tracked").Int64(tokens)
	r.field("iids-added").Int64(r.receipts.added)
	r.field("iids-duplicates").Int64(r.receipts.duplicates)
}

// replyFirst writes an array of a tree's first items.
func replyFirst[W wideItem[N], N narrowItem[W]](r report, t *idTree[W, N], most int64, write func(W)) {
	left := min(most, int64(t.len()))
	r.field("pending").Array(int(left))
	for item := range t.from(r.a, minID) {
		if left--; left < 0 {
			return
		}
		write(item)
	}
}

func (r report) fullGroup(name []byte, g *group, most int64) {
	r.w.Map(8)
	r.field("name").Bulk(name)
	r.progress(g)
	r.field("pel-count").Int(g.pending.len())
	r.field("nacked-count").Int(int(g.released))
	replyFirst(r, &g.pending, most, func(p pending) { p.reply(r.a, r.w, p.deliveredAt()) })
	r.field("consumers").Array(g.consumers.Len())
	for who := range g.consumers.all(r.a) {
		r.w.Map(5)
		r.field("name").Bulk(who.name(r.a))
		r.field("seen-time").Int64(who.body.seenAt)
		r.field("active-time").Int64(who.body.activeAt)
		r.field("pel-count").Int(who.body.owned.len())
		replyFirst(r, &who.body.owned, most, func(id entryID) {
			p := g.pending.get(r.a, id)
			r.w.Array(3)
			id.reply(r.w)
			r.w.Int64(p.deliveredAt())
			r.w.Int64(p.count)
		})
	}
}
