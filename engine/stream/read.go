package stream

import (
	"math"
	"slices"
	"time"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/resp"
)

func keysAfterStreams(from int) []engine.KeySpec {
	return []engine.KeySpec{{Flags: engine.RO | engine.Access, First: from, Keyword: "streams", Parts: 2, Range: streamsIn}}
}

// streamsIn passes over GROUP's names, wherever it comes, since either may be "streams".
func streamsIn(args [][]byte) (first, last int) {
	for i := 1; i < len(args); i++ {
		if engine.Is(args[i], "streams") {
			return i + 1, i + (len(args)-i-1)/2
		}
		if engine.Is(args[i], "group") {
			i += 2
		}
	}
	return 1, 0
}

var readCommands = []engine.Command{
	{
		Name: "xlen", Arity: 2, Flags: engine.ReadOnly | engine.Fast, Keys: engine.OneKey(engine.RO),
		Syntax: "key", Summary: "Counts a stream's entries.", Run: cmdXLen,
	},
	{
		Name: "xrange", Arity: -4, Flags: engine.ReadOnly, Keys: engine.OneKey(engine.RO | engine.Access),
		Syntax: "key start end [COUNT count]", Summary: "Returns the entries between two ids.",
		Run: func(c *engine.Call) error { return readRange(c, c.Args[2], c.Args[3], false) },
	},
	{
		Name: "xrevrange", Arity: -4, Flags: engine.ReadOnly, Keys: engine.OneKey(engine.RO | engine.Access),
		Syntax: "key end start [COUNT count]", Summary: "Returns the entries between two ids, newest first.",
		Run: func(c *engine.Call) error { return readRange(c, c.Args[3], c.Args[2], true) },
	},
	{
		Name: "xread", Arity: -4, Flags: engine.ReadOnly | engine.Blocking, Keys: keysAfterStreams(1),
		Syntax:  "[COUNT count] [BLOCK milliseconds] STREAMS key [key ...] id [id ...]",
		Summary: "Returns the entries after an id in each stream, or waits for some.", Run: cmdXRead,
	},
	{
		Name: "xreadgroup", Arity: -7, Flags: engine.Write | engine.Blocking, Keys: keysAfterStreams(4),
		Syntax:  "GROUP group consumer [COUNT count] [BLOCK milliseconds] [CLAIM min-idle-time] [NOACK] STREAMS key [key ...] id [id ...]",
		Summary: "Gives a consumer its group's next entries, or its own pending ones.", Run: cmdXReadGroup,
	},
}

func cmdXLen(c *engine.Call) error {
	s, err := forReading(c, c.Args[1])
	if s.exists() {
		c.Reply.Int64(s.length)
	} else if err == nil {
		c.Reply.Int(0)
	}
	return err
}

func readRange(c *engine.Call, start, end []byte, reverse bool) error {
	first, last, err := parseRange(start, end)
	most := int64(math.MaxInt64)
	for args := c.Args[4:]; len(args) > 0 && err == nil; args = args[2:] {
		if len(args) < 2 || !engine.Is(args[0], "count") {
			return engine.ErrSyntax
		}
		most, err = engine.Int(args[1])
	}
	if err != nil {
		return err
	}
	s, err := forReading(c, c.Args[1])
	switch {
	case err != nil:
		return err
	case !s.exists():
		c.Reply.Array(0)
	case most <= 0:
		c.Reply.NullArray()
	default:
		s.replyRange(c.Reply, first, last, most, reverse)
	}
	return nil
}

// replyRange writes an array of entries. most must be positive.
func (s stream) replyRange(w *resp.Writer, first, last entryID, most int64, reverse bool) {
	mark, count := w.Mark(), int64(0)
	write := func(e entry, b []byte) bool {
		if e.id.less(first) || last.less(e.id) {
			return false
		}
		e.reply(w, b, 0)
		count++
		return count < most
	}
	if reverse {
		s.walkDown(last, write)
	} else {
		s.walkUp(first, write)
	}
	arrayAt(w, mark, count)
}

// reading is what XREAD or XREADGROUP is asked for.
type reading struct {
	clock
	most    int64
	blocks  bool
	timeout time.Duration
	// retry is when a pending entry may next become idle enough to claim.
	retry time.Duration
	// keysAt is the index of the first key.
	keysAt    int
	keys, ids [][]byte

	named, noAck, claims bool
	group, consumer      []byte
	minIdle              int64
}

func (r *reading) parse(c *engine.Call, grouped bool) (err error) {
	only := func(option string) error {
		if grouped {
			return nil
		}
		return engine.Errorf("ERR The %s option is only supported by XREADGROUP. You called XREAD instead.", option)
	}
	for i := 1; i < len(c.Args) && err == nil && r.keysAt == 0; i += 2 {
		switch args := c.Args[i:]; {
		case engine.Is(args[0], "noack"):
			r.noAck, err = true, only("NOACK")
			i--
		case len(args) < 2:
			err = engine.ErrSyntax
		case engine.Is(args[0], "streams"):
			r.keysAt = i + 1
		case engine.Is(args[0], "count"):
			r.most, err = engine.Int(args[1])
		case engine.Is(args[0], "group") && len(args) > 2:
			r.named, r.group, r.consumer, err = true, args[1], args[2], only("GROUP")
			i++
		case engine.Is(args[0], "block"):
			r.blocks = true
			r.timeout, err = engine.TimeoutMillis(args[1])
		case engine.Is(args[0], "claim"):
			if r.claims, err = true, only("CLAIM"); err != nil {
				return err
			}
			if r.minIdle, err = integer(args[1], "ERR min-idle-time is not an integer or out of range"); r.minIdle < 0 {
				err = engine.Error("ERR min-idle-time must be a positive integer")
			}
		case !r.clock.parse(c, args):
			err = engine.ErrSyntax
		}
	}
	rest := c.Args[r.keysAt:]
	r.most, r.keys, r.ids = orAll(r.most), rest[:len(rest)/2], rest[len(rest)/2:]
	switch {
	case err != nil:
		return err
	case r.keysAt == 0:
		return engine.ErrSyntax
	case len(rest)%2 != 0 && grouped:
		return engine.Error("ERR Unbalanced 'xreadgroup' list of streams: for each stream key an ID or '>' must be specified.")
	case len(rest)%2 != 0:
		return engine.Error("ERR Unbalanced 'xread' list of streams: for each stream key an ID, '+', or '$' must be specified.")
	case grouped && !r.named:
		return engine.Error("ERR Missing GROUP option for XREADGROUP")
	}
	return nil
}

// beginStream writes what comes before one stream's entries.
func beginStream(w *resp.Writer, key []byte) {
	if !w.RESP3 {
		w.Array(2)
	}
	w.Bulk(key)
}

// finish completes a reply of that many streams or, with none, may wait.
func (r *reading) finish(c *engine.Call, mark, streams int) error {
	switch w := c.Reply; {
	case streams > 0 && w.RESP3:
		w.Before(mark, func() { w.Map(streams) })
	case streams > 0:
		arrayAt(w, mark, int64(streams))
	case r.blocks && r.logged == 0:
		return c.Block(engine.Wait{Keys: c.Args[r.keysAt:][:len(r.keys)], Type: Type, Always: r.named, Timeout: r.timeout, Retry: r.retry})
	default:
		w.NullArray()
	}
	return nil
}

// position returns the id after which XREAD is to read.
func (s stream) position(arg []byte) (entryID, error) {
	switch text := string(arg); {
	case text == ">":
		return minID, engine.Error("ERR The > ID can be specified only when calling XREADGROUP using the GROUP <group> <consumer> option.")
	case text != "$" && text != "+":
		return parseID(arg, 0)
	case text == "$" && s.exists():
		return s.last, nil
	case s.exists() && s.length > 0:
		return s.topID().previous(), nil
	}
	return minID, nil
}

func cmdXRead(c *engine.Call) error {
	var r reading
	if err := r.parse(c, false); err != nil {
		return err
	}
	mark, streams, positions := c.Reply.Mark(), 0, make([]entryID, 0, 8)
	for i, key := range r.keys {
		s, err := forReading(c, key)
		if err != nil {
			return err
		}
		after, err := s.position(r.ids[i])
		if err != nil {
			return err
		}
		if positions = append(positions, after); s.exists() && after.less(s.topID()) {
			beginStream(c.Reply, key)
			s.replyRange(c.Reply, after.next(), maxID, r.most, false)
			streams++
		}
	}
	if streams == 0 && r.blocks {
		// When the command is run again, $ must mean what it does now.
		c.Args = slices.Clone(c.Args)
		for i, after := range positions {
			c.Args[r.keysAt+len(r.keys)+i] = after.append(nil)
		}
	}
	return r.finish(c, mark, streams)
}
