package shard

import (
	"slices"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/resp"
)

const (
	// A step copies about so many keys or members, and values up to largeBytes.
	stepKeys    = 512
	stepMembers = "1024"
	stepBytes   = 1 << 20
	largeBytes  = 256 << 10
)

// slotCopy is how far one slot has been copied.
type slotCopy struct {
	slot int
	// The target has the keys whose position is below cursor, or all once the walk is over.
	cursor uint32
	walked bool
	// exceptions overrule the cursor.
	exceptions map[string]keyState
	// large lists the keys that were set aside, and stale those to copy again.
	large, stale []string
	// members is the scan's cursor in large[0], while that is partial.
	members []byte
}

// keyState is what the target has of a key.
type keyState uint8

const (
	absent keyState = iota
	// partial is a large collection that is being copied member by member.
	partial
	present
	// stale is a key that a dropped command has changed or needed.
	stale
)

// byMember describes a type that can be copied by scanning it. Its writes each touch
// only the members that they name, so the scan later overwrites whatever they get wrong.
type byMember struct {
	scan, add string
	writes    []string
}

var byMembers = map[string]byMember{
	"hash": {"hscan", "HSET", []string{"hset", "hmset", "hsetnx", "hincrby", "hdel"}},
	"set":  {"sscan", "SADD", []string{"sadd", "srem"}},
	"zset": {"zscan", "ZADD", []string{"zadd", "zincrby", "zrem"}},
}

func (c *slotCopy) done() bool { return c.walked && len(c.large) == 0 && len(c.stale) == 0 }

func (c *slotCopy) stateOf(name []byte) keyState {
	if state, excepted := c.exceptions[string(name)]; excepted {
		return state
	}
	if c.walked || c.cursor != 0 && engine.Position(name) < c.cursor {
		return present
	}
	return absent
}

func (c *slotCopy) set(name string, state keyState) {
	if c.exceptions == nil {
		c.exceptions = map[string]keyState{}
	}
	if state == stale && c.exceptions[name] != stale {
		c.stale = append(c.stale, name)
	}
	c.exceptions[name] = state
}

// forwards decides on a command in this slot. One that mixes keys which the target
// has and lacks is dropped, and a later step copies them all as it has left them.
func (c *slotCopy) forwards(r *Request) bool {
	var seen [stale + 1]bool
	for name := range r.Command.KeysIn(r.Args) {
		seen[c.stateOf(name)] = true
	}
	switch {
	case !seen[present] && !seen[partial]:
		return false
	case seen[partial] && r.Command.SoleKey() != 0 && keepsMembers(r.Command.Name):
		return true
	case !seen[absent] && !seen[partial] && !seen[stale] && !dependsOnOthers(r.Command):
		return true
	}
	for name, flags := range r.Command.KeysIn(r.Args) {
		if flags&engine.RO == 0 || c.stateOf(name) == absent {
			c.set(string(name), stale)
		}
	}
	return false
}

// dependsOnOthers reports whether what a command does to its keys depends on keys that it
// does not name. A widening write to one key only feeds others, and logs that separately.
func dependsOnOthers(command *engine.Command) bool {
	return command.Flags&engine.AnyKey != 0 || command.Flags&engine.MayWiden != 0 && command.SoleKey() == 0
}

// keepsMembers reports whether a write may be forwarded for a partial key. Its deadline is sent last.
func keepsMembers(command string) bool {
	for _, kind := range byMembers {
		if slices.Contains(kind.writes, command) {
			return true
		}
	}
	return command == "pexpireat" || command == "persist"
}

// step copies what it can under the lane. It may leave one large key for the
// caller to save before that changes.
func (o *Outflow) step() (large *engine.Stored) {
	c := &o.current
	for len(c.large) > 0 && (c.exceptions[c.large[0]] == present || c.exceptions[c.large[0]] == stale) {
		c.large, c.members = c.large[1:], nil
	}
	names := c.stale
	c.stale = nil
	for _, name := range names {
		c.set(name, present)
		switch key := o.find(name); {
		case key == nil:
			o.addCommand(dropKeys, []byte(name))
		case isLarge(key) && (!c.walked || len(c.large) > 0):
			c.set(name, stale) // It comes last, or it could need copying at every step.
		case isLarge(key) && large == nil:
			large = key
		default:
			o.addKey(key)
		}
	}
	switch {
	case large != nil:
		return large
	case len(c.large) > 0:
		return o.copyLarge(c.large[0])
	case !c.walked:
		o.walk()
	}
	return nil
}

func isLarge(key *engine.Stored) bool {
	return len(key.Bytes) > largeBytes || key.Type != engine.String && key.MemoryUsage(1) > largeBytes
}

func (o *Outflow) find(name string) *engine.Stored {
	call := &o.session.call
	call.CloseAll()
	return call.Stored([]byte(name))
}

func (o *Outflow) walk() {
	c, until := &o.current, o.added+stepBytes
	c.cursor, o.expected = o.session.call.WalkSlot(c.slot, c.cursor, stepKeys, func(key *engine.Stored) {
		if _, excepted := c.exceptions[string(key.Name)]; excepted {
			return
		}
		if o.added < until && !isLarge(key) {
			o.addKey(key)
			return
		}
		name := string(key.Name)
		c.set(name, absent)
		c.large = append(c.large, name)
	})
	c.walked = c.cursor == 0
}

// copyLarge copies some members of a key, or returns the key to be saved whole.
func (o *Outflow) copyLarge(name string) *engine.Stored {
	c, call, key := &o.current, &o.session.call, o.find(name)
	if key == nil {
		c.set(name, stale)
		return nil
	}
	kind, scans := byMembers[key.Type.Definition().Name()]
	if !scans || key.Perishes() || !isLarge(key) {
		c.set(name, present)
		return key
	}
	if c.members == nil {
		c.members = []byte("0")
		c.set(name, partial)
	}
	call.Reply.Buf = call.Reply.Buf[:0]
	scan := [][]byte{[]byte(kind.scan), key.Name, c.members, []byte("COUNT"), []byte(stepMembers)}
	if _, err := call.Run(o.session.keyspace.commands.Named(kind.scan), scan); err != nil {
		panic("shard: cannot scan a large key: " + err.Error())
	}
	// The reply is an array of the cursor and an array of strings.
	cursor, length := resp.CutBulk(afterLine(call.Reply.Buf))
	items := [][]byte{key.Name}
	for rest := afterLine(afterLine(call.Reply.Buf)[length:]); len(rest) > 0; rest = rest[length:] {
		var item []byte
		item, length = resp.CutBulk(rest)
		items = append(items, item)
	}
	for i := 1; kind.add == "ZADD" && i < len(items); i += 2 {
		items[i], items[i+1] = items[i+1], items[i]
	}
	if len(items) > 1 {
		o.addCommand(kind.add, items...)
	}
	if c.members = slices.Clone(cursor); string(cursor) == "0" {
		o.addDeadline(key.Name, key.Deadline)
		c.set(name, present)
	}
	return nil
}

func afterLine(b []byte) []byte { return b[slices.Index(b, '\n')+1:] }
