package stream

import (
	"time"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/resp"
)

func errNoGroup(key, name []byte, suffix string) error {
	return engine.Errorf("NOGROUP No such key '%s' or consumer group '%s'%s", quoted(key), quoted(name), suffix)
}

// check refuses a stream or an id before any stream is read.
func (r *reading) check(c *engine.Call, key, id []byte) error {
	k, s, err := forConsuming(c, key)
	if err != nil {
		return err
	}
	defer k.Close()
	switch text := string(id); {
	case s.group(r.group) == nil:
		return errNoGroup(key, r.group, " in XREADGROUP with GROUP option")
	case text == "$" || text == "+":
		return engine.Errorf("ERR The %[1]c ID is meaningless in the context of XREADGROUP: you want to read the history of this consumer "+
			"by specifying a proper ID, or use the > ID to get new messages. The %[1]c ID would just return an empty result set.", id[0])
	case text != ">":
		_, err = parseID(id, 0)
	}
	return err
}

// serving is one stream's part of an XREADGROUP.
type serving struct {
	stream
	g   *group
	who *consumer
	w   *resp.Writer
	now int64
	// count is how many entries have been written, and most how many may be.
	count, most int64
}

func cmdXReadGroup(c *engine.Call) error {
	var r reading
	if err := r.parse(c, true); err != nil {
		return err
	}
	for i, key := range r.keys {
		if err := r.check(c, key, r.ids[i]); err != nil {
			return err
		}
	}
	w, now := c.Reply, r.now(c)
	mark, streams, changed := w.Mark(), 0, false
	for i, key := range r.keys {
		k, s, _ := forWriting(c, key)
		v := serving{stream: s, g: s.group(r.group), w: w, now: now, most: r.most}
		var made bool
		if v.who, made = v.g.meet(s.a, r.consumer, now); made {
			k.Notify(engine.StreamEvent, newConsumerEvent)
		}
		start, history := len(w.Buf), string(r.ids[i]) != ">"
		beginStream(w, key)
		entries := w.Mark()
		if history {
			v.history(checkedID(r.ids[i]))
		} else {
			if r.claims {
				if due := v.idle(r.minIdle); r.retry == 0 || due < r.retry {
					r.retry = due
				}
			}
			v.fresh(r.noAck, r.claims)
		}
		if history || v.count > 0 {
			arrayAt(w, entries, v.count)
			streams++
		} else {
			w.Buf = w.Buf[:start]
		}
		if made || v.count > 0 {
			changed = true
			k.Changed()
		}
		k.Close()
	}
	if changed {
		// This is logged even if the command goes on to wait: the consumer exists from now.
		logWithTime(c, "XREADGROUP", r.keysAt-1, now)
	}
	return r.finish(c, mark, streams)
}

// history delivers the consumer's own pending entries again.
func (v *serving) history(after entryID) {
	for ; v.count < v.most && after != maxID; v.count++ {
		owned, found := v.who.body.owned.ceiling(v.a, after.next())
		if !found {
			return
		}
		after = owned
		if c, e := v.find(after); c != nil {
			e.reply(v.w, c.bytes(v.a), 0)
			v.g.assign(v.a, delivery{after, v.now}, v.g.pending.get(v.a, after).nextCount(), v.who.block)
		} else {
			v.w.Array(2)
			after.reply(v.w)
			v.w.NullArray()
		}
	}
}

// idle takes over the entries that have waited longest, if that is long enough.
// It returns the soonest that time alone could make another so.
func (v *serving) idle(minIdle int64) time.Duration {
	const longestMillis = 3_600_000
	dueMillis := orAll(minIdle)
	v.g.keepTimes(v.a)
	taken := make([]pending, 0, 16)
	for d := range v.g.byTime.From(v.a, nil) {
		p := v.g.pending.get(v.a, d.id)
		if v.count == v.most || !p.idleFor(minIdle, v.now) {
			dueMillis = minIdle - p.idle(v.now)
			break
		}
		if c, e := v.find(d.id); c != nil {
			e.reply(v.w, c.bytes(v.a), 2)
			v.w.Int64(max(0, v.now-p.deliveredAt()))
			v.w.Int64(p.count)
			taken = append(taken, p)
			v.count++
		}
	}
	for _, p := range taken {
		v.g.assign(v.a, delivery{p.id(), v.now}, p.nextCount(), v.who.block)
		v.who.body.activeAt = v.now
	}
	return time.Duration(min(max(dueMillis, 1), longestMillis)) * time.Millisecond
}

// fresh delivers entries that the group has not had. With asClaims, they take the form of claimed ones.
func (v *serving) fresh(noAck, asClaims bool) {
	if v.count == v.most || !v.g.last.less(v.last) {
		return
	}
	first := v.firstID()
	for e, b := range v.upFrom(v.g.last.next()) {
		if v.advance(v.g, e.id, first); asClaims {
			e.reply(v.w, b, 2)
			v.w.Int(0)
			v.w.Int(0)
		} else {
			e.reply(v.w, b, 0)
		}
		if !noAck {
			v.g.assign(v.a, delivery{e.id, v.now}, 1, v.who.block)
			v.who.body.activeAt = v.now
		}
		if v.count++; v.count == v.most {
			return
		}
	}
}
