package stream

import (
	"math"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/resp"
)

var claimCommands = []engine.Command{
	{
		Name: "xclaim", Arity: -6, Flags: engine.Write | engine.Fast, Keys: engine.OneKey(engine.RW | engine.Update), Tips: unstable,
		Syntax:  "key group consumer min-idle-time id [id ...] [IDLE milliseconds] [TIME unix-milliseconds] [RETRYCOUNT count] [FORCE] [JUSTID] [LASTID id]",
		Summary: "Hands pending entries to another consumer.", Run: cmdXClaim,
	},
	{
		Name: "xautoclaim", Arity: -6, Flags: engine.Write | engine.Fast, Keys: engine.OneKey(engine.RW | engine.Delete), Tips: unstable,
		Syntax:  "key group consumer min-idle-time start [COUNT count] [JUSTID]",
		Summary: "Scans for idle pending entries and hands them to a consumer.", Run: cmdXAutoClaim,
	},
}

// claim is an XCLAIM or XAUTOCLAIM under way.
type claim struct {
	stream
	g   *group
	who *consumer

	minIdle, now, deliveredAt int64
	deliveries                int64 // or negative, to count on
	force, justID             bool

	claimed int64
	changed bool
}

// take claims an entry if it may, and writes it. It reports whether it dropped
// the entry from the pending list instead, for having been deleted.
func (r *claim) take(w *resp.Writer, id entryID) (dropped bool) {
	c, e := r.find(id)
	if c == nil {
		dropped = r.g.acknowledge(r.a, id)
		r.changed = r.changed || dropped
		return dropped
	}
	p, found := r.g.pending.find(r.a, id)
	if found && !p.idleFor(r.minIdle, r.now) || !found && !r.force {
		return false
	} else if !found {
		p.count = 1
	}
	count := p.count
	if r.justID {
		id.reply(w)
	} else {
		e.reply(w, c.bytes(r.a), 0)
		count = p.nextCount()
	}
	if r.deliveries >= 0 {
		count = r.deliveries
	}
	r.g.assign(r.a, delivery{id, r.deliveredAt}, count, r.who.block)
	r.who.body.activeAt, r.changed = r.now, true
	r.claimed++
	return false
}

func (r *claim) meet(k *engine.Key, consumer []byte) {
	if r.who, r.changed = r.g.meet(r.a, consumer, r.now); r.changed {
		k.Notify(engine.StreamEvent, newConsumerEvent)
	}
}

func (r *claim) log(c *engine.Call, k *engine.Key, name string) {
	if r.changed {
		k.Changed()
		logWithTime(c, name, len(c.Args), r.now)
	}
}

// parseOptions reads XCLAIM's, and returns its LASTID.
func (r *claim) parseOptions(c *engine.Call, args [][]byte) (last entryID, err error) {
	var t clock
	millis, relative := int64(0), true
	for ; len(args) > 0 && err == nil; args = args[1:] {
		switch option, valued := args[0], len(args) > 1; {
		case engine.Is(option, "force"):
			r.force = true
			continue
		case engine.Is(option, "justid"):
			r.justID = true
			continue
		case valued && engine.Is(option, "idle"):
			millis, err = integer(args[1], "ERR Invalid IDLE option argument for XCLAIM")
			relative = true
		case valued && engine.Is(option, "time"):
			millis, err = integer(args[1], "ERR Invalid TIME option argument for XCLAIM")
			relative = false
		case valued && engine.Is(option, "retrycount"):
			r.deliveries, err = integer(args[1], "ERR Invalid RETRYCOUNT option argument for XCLAIM")
		case valued && engine.Is(option, "lastid"):
			last, err = parseID(args[1], 0)
		case !t.parse(c, args):
			return last, engine.Errorf("ERR Unrecognized XCLAIM option '%s'", engine.Quotable(option))
		}
		args = args[1:]
	}
	if r.now = t.now(c); relative {
		millis = r.now - millis
	}
	if r.deliveredAt = millis; millis < 0 || millis > r.now {
		r.deliveredAt = r.now
	}
	return last, err
}

func cmdXClaim(c *engine.Call) error {
	k, s, g, err := groupForWriting(c, c.Update)
	if err != nil {
		return err
	}
	r := claim{stream: s, g: g, deliveries: -1}
	if r.minIdle, err = integer(c.Args[4], "ERR Invalid min-idle-time argument for XCLAIM"); err != nil {
		return err
	}
	end := 5
	for end < len(c.Args) && checkIDs(c.Args[end:end+1]) == nil {
		end++
	}
	last, err := r.parseOptions(c, c.Args[end:])
	if err != nil {
		return err
	}
	if r.meet(k, c.Args[3]); g.last.less(last) {
		g.last, r.changed = last, true
	}
	mark := c.Reply.Mark()
	for _, arg := range c.Args[5:end] {
		r.take(c.Reply, checkedID(arg))
	}
	arrayAt(c.Reply, mark, r.claimed)
	r.log(c, k, "XCLAIM")
	return nil
}

func cmdXAutoClaim(c *engine.Call) (err error) {
	const errCount engine.Error = "ERR COUNT must be > 0"
	const attemptsEach = 10
	var t clock
	r, most := claim{deliveries: -1}, int64(100)
	if r.minIdle, err = integer(c.Args[4], "ERR Invalid min-idle-time argument for XAUTOCLAIM"); err != nil {
		return err
	}
	start, err := parseStart(c.Args[5])
	if err != nil {
		return err
	}
	for args := c.Args[6:]; len(args) > 0; args = args[1:] {
		switch {
		case engine.Is(args[0], "justid"):
			r.justID = true
			continue
		case len(args) > 1 && engine.Is(args[0], "count"):
			if most, err = engine.IntAtLeast(args[1], 1, errCount); err != nil || most > math.MaxInt64/16 {
				return errCount
			}
		case !t.parse(c, args):
			return engine.ErrSyntax
		}
		args = args[1:]
	}
	var k *engine.Key
	if k, r.stream, r.g, err = groupForWriting(c, c.Update); err != nil {
		return err
	}
	r.now = t.now(c)
	r.deliveredAt = r.now
	r.meet(k, c.Args[3])

	w, mark := c.Reply, c.Reply.Mark()
	var dropped []entryID
	p, more := r.g.pending.ceiling(r.a, start)
	for attempts := most * attemptsEach; more && attempts > 0 && r.claimed+int64(len(dropped)) < most; attempts-- {
		id := p.id()
		if r.take(w, id) {
			dropped = append(dropped, id)
		}
		if more = id != maxID; more {
			p, more = r.g.pending.ceiling(r.a, id.next())
		}
	}
	cursor := minID
	if more {
		cursor = p.id()
	}
	w.Before(mark, func() {
		w.Array(3)
		cursor.reply(w)
		w.Array(int(r.claimed))
	})
	w.Array(len(dropped))
	for _, id := range dropped {
		id.reply(w)
	}
	r.log(c, k, "XAUTOCLAIM")
	return nil
}
