package stream

import "github.com/shoal/shoal/engine"

var removeCommands = []engine.Command{
	{
		Name: "xtrim", Arity: -4, Flags: engine.Write, Keys: engine.OneKey(engine.RW | engine.Delete), Tips: unstable,
		Syntax: "key MAXLEN|MINID [=|~] threshold [LIMIT count] [KEEPREF|DELREF|ACKED]", Summary: "Removes a stream's oldest entries.", Run: cmdXTrim,
	},
	{
		Name: "xdel", Arity: -3, Flags: engine.Write | engine.Fast, Keys: engine.OneKey(engine.RW | engine.Delete),
		Syntax: "key id [id ...]", Summary: "Removes entries from a stream.", Run: cmdXDel,
	},
	{
		Name: "xdelex", Arity: -5, Flags: engine.Write | engine.Fast, Keys: engine.OneKey(engine.RW | engine.Delete),
		Syntax: "key [KEEPREF|DELREF|ACKED] IDS count id [id ...]", Summary: "Removes entries, minding the groups that still want them.", Run: cmdXDelEx,
	},
	{
		Name: "xackdel", Arity: -6, Flags: engine.Write | engine.Fast, Keys: engine.OneKey(engine.RW | engine.Update | engine.Delete),
		Syntax: "key group [KEEPREF|DELREF|ACKED] IDS count id [id ...]", Summary: "Acknowledges entries and removes them.", Run: cmdXAckDel,
	},
}

func cmdXTrim(c *engine.Call) error {
	var t trimming
	for args := c.Args[2:]; len(args) > 0; {
		taken, err := t.parseOption(args)
		if err != nil {
			return err
		} else if taken == 0 {
			return engine.ErrSyntax
		}
		args = args[taken:]
	}
	if t.by == nothing && t.limit == 0 {
		return engine.Error("ERR syntax error, XTRIM must be called with a trimming strategy")
	}
	if err := t.finish(c.Limits); err != nil {
		return err
	}
	k, s, err := forWriting(c, c.Args[1])
	if err != nil {
		return err
	}
	var removed int64
	if s.exists() {
		removed = s.trim(&t)
	}
	if removed > 0 {
		k.Changed()
		k.Notify(engine.StreamEvent, "xtrim")
		e := newEffect(c.Args[1])
		e.addTrim(t.policy, s.length)
		e.log(c, "XTRIM")
	}
	c.Reply.Int64(removed)
	return nil
}

func cmdXDel(c *engine.Call) error {
	k, s, err := forWriting(c, c.Args[1])
	if err != nil {
		return err
	} else if !s.exists() {
		c.Reply.Int(0)
		return nil
	}
	defer notifyDeleted(k, s, s.count())
	return countIDs(c, k, c.Args[2:], s.delete)
}

// count is 0 for a stream that does not exist.
func (s stream) count() int64 {
	if !s.exists() {
		return 0
	}
	return s.length
}

func notifyDeleted(k *engine.Key, s stream, countBefore int64) {
	if s.count() < countBefore {
		k.Notify(engine.StreamEvent, "xdel")
	}
}

// countIDs replies with the number of ids for which change did something.
func countIDs(c *engine.Call, k *engine.Key, ids [][]byte, change func(entryID) bool) error {
	if err := checkIDs(ids); err != nil {
		return err
	}
	count := 0
	for _, arg := range ids {
		if change(checkedID(arg)) {
			k.Changed()
			count++
		}
	}
	c.Reply.Int(count)
	return nil
}

// What XDELEX and XACKDEL say of each id.
const notFound, removed, stillWanted = -1, 1, 2

func parseRemoval(args [][]byte) (p policy, ids [][]byte, err error) {
	for len(args) > 0 {
		if p.parse(args[0]) {
			args = args[1:]
			continue
		}
		if len(args) < 2 || !engine.Is(args[0], "ids") {
			return p, nil, engine.ErrSyntax
		}
		count, err := engine.IntAtLeast(args[1], 1, "ERR Number of IDs must be a positive integer")
		if err != nil {
			return p, nil, err
		}
		if count > int64(len(args)-2) {
			return p, nil, engine.Error("ERR The `numids` parameter must match the number of arguments")
		}
		ids, args = args[2:2+count], args[2+count:]
	}
	if ids == nil {
		err = engine.Error("ERR IDS option is required")
	}
	return p, ids, err
}

// removeEach replies with what remove says of each id, if there is anywhere to look.
func removeEach(c *engine.Call, options [][]byte, exists bool, remove func(entryID, policy) int) error {
	p, ids, err := parseRemoval(options)
	if err == nil && exists {
		err = checkIDs(ids)
	}
	if err != nil {
		return err
	}
	c.Reply.Array(len(ids))
	for _, arg := range ids {
		if exists {
			c.Reply.Int(remove(checkedID(arg), p))
		} else {
			c.Reply.Int(notFound)
		}
	}
	return nil
}

func cmdXDelEx(c *engine.Call) error {
	k, s, err := forWriting(c, c.Args[1])
	if err != nil {
		return err
	}
	defer notifyDeleted(k, s, s.count())
	return removeEach(c, c.Args[2:], s.exists(), func(id entryID, p policy) int {
		may, changed := s.release(id, p)
		if changed {
			k.Changed()
		}
		if !may {
			return stillWanted
		} else if !s.delete(id) {
			return notFound
		}
		k.Changed()
		return removed
	})
}

func cmdXAckDel(c *engine.Call) error {
	k, s, err := forConsuming(c, c.Args[1])
	if err != nil {
		return err
	}
	g := s.group(c.Args[2])
	defer notifyDeleted(k, s, s.count())
	return removeEach(c, c.Args[3:], g != nil, func(id entryID, p policy) int {
		if !g.acknowledge(s.a, id) {
			return notFound
		}
		k.Changed()
		if may, _ := s.release(id, p); !may {
			return stillWanted
		}
		s.delete(id)
		return removed
	})
}
