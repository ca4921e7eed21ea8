package stream

import "github.com/shoal/shoal/engine"

// policy says what removing an entry does about the groups that still want it.
type policy uint8

const (
	keepRefs policy = iota + 1
	deleteRefs
	ackedOnly
)

// parse reports whether arg is a policy, and the first to be given.
func (p *policy) parse(arg []byte) bool {
	switch {
	case *p != 0:
		return false
	case engine.Is(arg, "keepref"):
		*p = keepRefs
	case engine.Is(arg, "delref"):
		*p = deleteRefs
	case engine.Is(arg, "acked"):
		*p = ackedOnly
	}
	return *p != 0
}

// release applies a policy to an entry, and reports whether the entry may go.
func (s stream) release(id entryID, p policy) (may, changed bool) {
	if p <= keepRefs {
		return true, false
	}
	for g := range s.groups.all(s.a) {
		if p == deleteRefs {
			changed = g.body.acknowledge(s.a, id) || changed
		} else if _, isPending := g.body.pending.find(s.a, id); isPending || g.body.last.less(id) {
			return false, false
		}
	}
	return true, changed
}

type measure uint8

const (
	nothing measure = iota
	byLength
	byID
)

// trimming holds the options that XADD and XTRIM share.
type trimming struct {
	by        measure
	maxLength int64
	minID     entryID
	policy    policy

	roughly, limited bool
	limit            int64
}

// parseOption returns how many arguments it took: none, if they start with no option.
func (t *trimming) parseOption(args [][]byte) (taken int, err error) {
	isLength := engine.Is(args[0], "maxlen")
	switch {
	case t.policy.parse(args[0]):
		return 1, nil
	case len(args) < 2:
		return 0, nil
	case engine.Is(args[0], "limit"):
		t.limited = true
		if t.limit, err = engine.Int(args[1]); t.limit < 0 {
			err = engine.Error("ERR The LIMIT argument must be >= 0.")
		}
		return 2, err
	case !isLength && !engine.Is(args[0], "minid"):
		return 0, nil
	case t.by != nothing:
		return 0, engine.Error("ERR syntax error, MAXLEN and MINID options at the same time are not compatible")
	}
	if taken = 2; len(args) > 2 && (string(args[1]) == "~" || string(args[1]) == "=") {
		taken, t.roughly = 3, args[1][0] == '~'
	}
	if !isLength {
		t.by = byID
		t.minID, err = parseID(args[taken-1], 0)
		return taken, err
	}
	t.by = byLength
	if t.maxLength, err = engine.Int(args[taken-1]); t.maxLength < 0 {
		err = engine.Error("ERR The MAXLEN argument must be >= 0.")
	}
	return taken, err
}

// finish checks the options together.
func (t *trimming) finish(limits *engine.Limits) error {
	const chunksAtOnce, usualEntries, mostEntries = 100, 100, 10_000
	switch {
	case t.limit != 0 && t.by == nothing:
		return engine.Error("ERR syntax error, LIMIT cannot be used without specifying a trimming strategy")
	case t.limited && !t.roughly:
		return engine.Error("ERR syntax error, LIMIT cannot be used without the special ~ option")
	case t.roughly && !t.limited:
		if t.limit = chunksAtOnce * int64(min(limits.StreamNodeEntries, mostEntries)); t.limit == 0 {
			t.limit = chunksAtOnce * usualEntries
		}
	}
	return nil
}

// covers reports whether the threshold lets count more entries go, up to id.
func (t *trimming) covers(s stream, count uint32, id entryID) bool {
	if t.by == byLength {
		return s.length-int64(count) >= t.maxLength
	}
	return id.less(t.minID)
}

// trim removes the oldest entries that the policy lets go, and counts them.
func (s stream) trim(t *trimming) int64 {
	before, plain, delivered := s.length, t.policy <= keepRefs, maxID
	if t.policy == ackedOnly {
		for g := range s.groups.all(s.a) {
			if g.body.last.less(delivered) {
				delivered = g.body.last
			}
		}
	}
	for c := s.chunks.First(s.a); c != nil && before-s.length+int64(c.live) <= orAll(t.limit); {
		b, base := c.bytes(s.a), c.base
		whole := t.covers(s, c.live, c.decode(b, c.tail).id)
		if plain && t.roughly && !whole {
			break
		}
		for e, found := c.liveFrom(b, c.head); found && (!plain || !whole); e, found = c.liveFrom(b, e.end) {
			if !t.covers(s, 1, e.id) || delivered.less(e.id) {
				return before - s.length
			}
			if may, _ := s.release(e.id, t.policy); may {
				c.erase(b, e)
				s.length--
			}
		}
		if plain || c.live == 0 {
			s.dropChunk(c)
		}
		c = s.chunkAfter(base)
	}
	return before - s.length
}
