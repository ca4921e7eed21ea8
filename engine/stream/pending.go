package stream

import (
	"math"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/arena"
	"github.com/shoal/shoal/internal/resp"
)

var pendingCommands = []engine.Command{
	{
		Name: "xack", Arity: -4, Flags: engine.Write | engine.Fast, Keys: engine.OneKey(engine.RW | engine.Update),
		Syntax: "key group id [id ...]", Summary: "Removes entries from a group's pending list.", Run: cmdXAck,
	},
	{
		Name: "xnack", Arity: -7, Flags: engine.Write | engine.Fast, Keys: engine.OneKey(engine.RW | engine.Update),
		Syntax:  "key group SILENT|FAIL|FATAL IDS count id [id ...] [RETRYCOUNT count] [FORCE]",
		Summary: "Releases pending entries, for any consumer to claim at once.", Run: cmdXNack,
	},
	{
		Name: "xpending", Arity: -3, Flags: engine.ReadOnly, Keys: engine.OneKey(engine.RO | engine.Access), Tips: unstable,
		Syntax: "key group [[IDLE min-idle-time] start end count [consumer]]", Summary: "Sums up or lists a group's pending entries.", Run: cmdXPending,
	},
}

func cmdXAck(c *engine.Call) error {
	k, s, err := forConsuming(c, c.Args[1])
	if err != nil {
		return err
	}
	g := s.group(c.Args[2])
	if g == nil {
		c.Reply.Int(0)
		return nil
	}
	return countIDs(c, k, c.Args[3:], func(id entryID) bool { return g.acknowledge(s.a, id) })
}

// groupForWriting looks up the key and the group that a command starts with.
func groupForWriting(c *engine.Call, lookup func([]byte, engine.Type) (*engine.Key, error)) (k *engine.Key, s stream, g *group, err error) {
	k, s, err = opened(lookup(c.Args[1], Type))
	if g = s.group(c.Args[2]); err == nil && g == nil {
		err = errNoGroup(c.Args[1], c.Args[2], "")
	}
	return k, s, g, err
}

// refusal is what XNACK is asked for.
type refusal struct {
	ids           [][]byte
	silent, force bool
	count         int64 // of deliveries, or -1 to go by the present one
}

func (r *refusal) parse(mode []byte, args [][]byte) (err error) {
	if r.count, r.silent = -1, engine.Is(mode, "silent"); engine.Is(mode, "fatal") {
		r.count = math.MaxInt64
	} else if !r.silent && !engine.Is(mode, "fail") {
		return engine.Error("ERR mode must be SILENT, FAIL, or FATAL")
	}
	for len(args) > 0 && err == nil {
		switch {
		case engine.Is(args[0], "force"):
			r.force, args = true, args[1:]
		case len(args) > 1 && engine.Is(args[0], "retrycount"):
			if r.count, err = engine.Int(args[1]); r.count < 0 {
				err = engine.Error("ERR Invalid RETRYCOUNT value, must be >= 0")
			}
			args = args[2:]
		case len(args) > 1 && engine.Is(args[0], "ids"):
			var count int64
			if count, err = engine.IntAtLeast(args[1], 1, "ERR numids must be a positive integer"); count > int64(len(args)-2) {
				return engine.Error("ERR number of IDs doesn't match numids")
			}
			r.ids, args = args[2:2+count], args[2+count:]
		default:
			err = engine.Errorf("ERR Unrecognized XNACK option '%s'", engine.Quotable(args[0]))
		}
	}
	if err == nil && r.ids == nil {
		err = engine.Error("ERR syntax error, expected IDS keyword")
	}
	return err
}

func cmdXNack(c *engine.Call) error {
	k, s, g, err := groupForWriting(c, c.Write)
	if err != nil {
		return err
	}
	var r refusal
	if err := r.parse(c.Args[3], c.Args[4:]); err != nil {
		return err
	}
	return countIDs(c, k, r.ids, func(id entryID) bool {
		count := int64(0)
		if p, found := g.pending.find(s.a, id); found {
			count = p.count
		} else if in, _ := s.find(id); in == nil || !r.force {
			return false
		}
		if r.count >= 0 {
			count = r.count
		} else if r.silent {
			count = max(0, count-1)
		}
		g.release(s.a, id, count)
		return true
	})
}

func cmdXPending(c *engine.Call) (err error) {
	var minIdle, most int64
	var first, last entryID
	args := c.Args[3:]
	if len(args) > 0 {
		if len(args) < 3 || len(args) > 6 {
			return engine.ErrSyntax
		}
		if engine.Is(args[0], "idle") {
			if minIdle, err = engine.Int(args[1]); err != nil {
				return err
			}
			if args = args[2:]; len(args) < 3 {
				return engine.ErrSyntax
			}
		}
		if most, err = engine.Int(args[2]); err != nil {
			return err
		}
		if first, last, err = parseRange(args[0], args[1]); err != nil {
			return err
		}
	}
	s, err := forReading(c, c.Args[1])
	if err != nil {
		return err
	}
	g, w := s.group(c.Args[2]), c.Reply
	if g == nil {
		return errNoGroup(c.Args[1], c.Args[2], "")
	} else if len(args) == 0 {
		g.replySummary(s.a, w)
		return nil
	}
	mark, count, now := w.Mark(), int64(0), c.Now()
	write := func(p pending) bool {
		if count >= most || last.less(p.id()) {
			return false
		}
		if p.idleFor(minIdle, now) {
			p.reply(s.a, w, p.idle(now))
			count++
		}
		return true
	}
	if len(args) == 3 {
		g.pending.from(s.a, first)(write)
	} else if who := g.consumers.get(s.a, args[3]); who != nil {
		who.body.owned.from(s.a, first)(func(id entryID) bool { return write(g.pending.get(s.a, id)) })
	}
	arrayAt(w, mark, count)
	return nil
}

func (p pending) idle(now int64) int64 {
	if p.owner == 0 {
		return -1
	}
	return max(0, now-p.deliveredAt())
}

func (p pending) reply(a *arena.Arena, w *resp.Writer, millis int64) {
	w.Array(4)
	p.id().reply(w)
	w.Bulk(p.ownerName(a))
	w.Int64(millis)
	w.Int64(p.count)
}

func (g *group) replySummary(a *arena.Arena, w *resp.Writer) {
	w.Array(4)
	if w.Int(g.pending.len()); g.pending.len() == 0 {
		w.Null()
		w.Null()
		w.NullArray()
		return
	}
	g.pending.first(a).id().reply(w)
	g.pending.last(a).id().reply(w)
	mark, owners := w.Mark(), int64(0)
	for who := range g.consumers.all(a) {
		if count := who.body.owned.len(); count > 0 {
			w.Array(2)
			w.Bulk(who.name(a))
			w.BulkInt(int64(count))
			owners++
		}
	}
	arrayAt(w, mark, owners)
}
