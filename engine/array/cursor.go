package array

import (
	"slices"

	"github.com/shoal/shoal/engine"
)

var cursorCommands = []engine.Command{
	{Name: "arinsert", Arity: -3, Flags: engine.Write | engine.DenyOOM | engine.Fast, Keys: updateKey, Run: cmdInsert,
		Syntax: "key value [value ...]", Summary: "Stores elements at an array's cursor, and moves it on."},
	{Name: "arlastitems", Arity: -3, Flags: engine.ReadOnly, Keys: readKey, Run: cmdLastItems,
		Syntax: "key count [REV]", Summary: "Returns what lies just before the cursor."},
	{Name: "arnext", Arity: 2, Flags: engine.ReadOnly | engine.Fast, Keys: readKey, Run: cmdNext,
		Syntax: "key", Summary: "Returns an array's cursor."},
	{Name: "arring", Arity: -4, Flags: engine.Write | engine.DenyOOM, Keys: updateKey, Run: cmdRing,
		Syntax: "key size value [value ...]", Summary: "Stores elements at the cursor, which wraps round at a size."},
	{Name: "arseek", Arity: 3, Flags: engine.Write | engine.Fast, Keys: updateKey, Run: cmdSeek,
		Syntax: "key index", Summary: "Moves an array's cursor."},
}

func cmdInsert(c *engine.Call) error {
	k, err := c.Write(c.Args[1], Type)
	if err != nil {
		return err
	}
	values := c.Args[2:]
	if !fits(arrayOf(&k.Value).next, len(values)) {
		return engine.Error("ERR insert index overflow")
	}
	a := edit(k)
	a.setRun(a.next, values)
	a.next += uint64(len(values))
	k.Notify(engine.ArrayEvent, "arinsert")
	replyIndex(c.Reply, a.next-1)
	return nil
}

func cmdNext(c *engine.Call) error {
	a, err := read(c)
	switch {
	case err != nil:
	case a.next > maxIndex:
		c.Reply.Null()
	default:
		replyIndex(c.Reply, a.next)
	}
	return err
}

func cmdSeek(c *engine.Call) error {
	next, err := parseCursor(c.Args[2])
	if err != nil {
		return err
	}
	k, err := c.Write(c.Args[1], Type)
	if err != nil {
		return err
	}
	if c.Reply.Flag(k.Exists()); k.Exists() {
		edit(k).next = next
		k.Notify(engine.ArrayEvent, "arseek")
	}
	return nil
}

func cmdRing(c *engine.Call) error {
	signedSize, err := engine.Int(c.Args[2])
	if err != nil {
		return engine.Error("ERR invalid size")
	}
	if signedSize <= 0 {
		return engine.Error("ERR size must be positive")
	}
	k, err := c.Write(c.Args[1], Type)
	if err != nil {
		return err
	}
	a, size := edit(k), uint64(signedSize)
	// No size is stored. A ring has shrunk if it is longer, and has grown if it wrapped too soon.
	if length := a.length(); size < length || size > length && 0 < a.next && a.next < length {
		a.unwrap(min(size, length))
	}
	for _, value := range c.Args[3:] {
		if a.next >= size {
			a.next %= size
		}
		a.set(a.next, value)
		a.next++
	}
	k.Notify(engine.ArrayEvent, "arring")
	replyIndex(c.Reply, a.next-1)
	return nil
}

// recent returns the count indexes that end at newest, oldest first. Before 0 comes length-1.
func recent(newest, count, length uint64, room *[2]span) []span {
	if count <= newest+1 {
		return append(room[:0], span{low: newest + 1 - count, high: newest})
	}
	return append(room[:0], span{low: length - (count - newest - 1), high: length - 1}, span{high: newest})
}

// unwrap keeps up to limit of the latest elements, as far back as the first
// gap, and moves them to the start in the order of their age.
func (a array) unwrap(limit uint64) {
	length := a.length()
	newest := length - 1
	if a.next > 0 {
		newest = (a.next - 1) % length
	}
	var count uint64
	for index := newest; count < limit; count++ {
		if _, ok := a.get(index); !ok {
			break
		}
		if index == 0 {
			index = length
		}
		index--
	}
	fresh := array{&header{}, a.arena}
	if count > 0 {
		var room digits
		for _, s := range recent(newest, count, length, new([2]span)) {
			for _, e := range a.elements(s) {
				fresh.set(fresh.next, e.text(&room))
				fresh.next++
			}
		}
	}
	a.remove(everything)
	*a.header = *fresh.header
}

func cmdLastItems(c *engine.Call) error {
	wanted, err := engine.Int(c.Args[2])
	reversed := len(c.Args) == 4
	switch {
	case err != nil:
		return engine.Error("ERR invalid COUNT")
	case wanted <= 0:
		c.Reply.Array(0)
		return nil
	case len(c.Args) > 4:
		return engine.ErrArity(c.Command.Name)
	case reversed && !engine.Is(c.Args[3], "rev"):
		return engine.ErrSyntax
	}
	a, err := read(c)
	if err != nil {
		return err
	}
	count, length := min(uint64(wanted), a.count), a.length()
	if c.Reply.Array(int(count)); count == 0 {
		return nil
	}
	newest := length - 1
	if a.next > 0 {
		newest = a.next - 1
	}
	spans := recent(newest, count, length, new([2]span))
	if reversed {
		slices.Reverse(spans)
	}
	for _, s := range spans {
		s.backward = reversed
		a.replySpan(c.Reply, s)
	}
	return nil
}
