package timeseries

import (
	"math"
	"strings"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/extension"
)

func readView(c *engine.Call, latest bool) (view, error) {
	_, s, err := existing(seriesType.Read(c, c.Args[1]))
	if err == nil && latest && s.source.id != 0 {
		err = c.Widen()
	}
	if err != nil {
		return view{}, err
	}
	return viewOf(c, s, latest), nil
}

func cmdGet(c *engine.Call) error {
	if len(c.Args) > 3 {
		return engine.ErrArity(c.Command.Name)
	} else if len(c.Args) == 3 && !engine.Is(c.Args[2], "latest") {
		return engine.Error("ERR TSDB: wrong 3rd argument")
	}
	v, err := readView(c, len(c.Args) == 3)
	if err == nil {
		replyNewest(c, v.newest())
	}
	return err
}

func cmdRange(c *engine.Call) error {
	q := query{reverse: c.Command.Name == "ts.revrange"}
	if err := q.parse(c.Args[2:], func(word []byte, _ *words) error { return errUnknown(word) }); err != nil {
		return err
	}
	v, err := readView(c, q.latest)
	if err != nil {
		return err
	}
	r, err := q.run(v)
	replyRows(c, r, q.width())
	return err
}

func replyNewest(c *engine.Call, r rows) {
	if len(r.times) == 0 {
		c.Reply.Array(0)
	} else {
		replyRow(c, r.times[0], r.values[:1])
	}
}

func replyRows(c *engine.Call, r rows, width int) {
	c.Reply.Array(len(r.times))
	for i, time := range r.times {
		replyRow(c, time, r.values[i*width:][:width])
	}
}

func replyRow(c *engine.Call, time int64, values []float64) {
	w := c.Reply
	w.Array(1 + len(values))
	w.Int64(time)
	for _, value := range values {
		switch {
		case w.RESP3 && math.IsNaN(value):
			w.DoubleText([]byte("nan"))
		case w.RESP3:
			w.Double(value)
		case math.IsNaN(value):
			w.Status("NaN")
		default:
			w.Buf = append(extension.AppendFloat(append(w.Buf, '+'), value), '\r', '\n')
		}
	}
}

// pairs begins a map, which on RESP2 is an array whose elements each begin with pair.
func pairs(w *extension.Reply, n int) {
	if w.RESP3 {
		w.Map(n)
	} else {
		w.Array(n)
	}
}

// replyLabels gives a null for an empty value.
func replyLabels(w *extension.Reply, labels []label) {
	pairs(w, len(labels))
	for _, l := range labels {
		if !w.RESP3 {
			w.Array(2)
		}
		if w.BulkString(l.name); l.value == "" {
			w.Null()
		} else {
			w.BulkString(l.value)
		}
	}
}

// keyed begins an element of pairs that has a name and then n items.
func keyed(w *extension.Reply, name string, n int) {
	if !w.RESP3 {
		w.Array(1 + n)
	}
	if w.BulkString(name); w.RESP3 {
		w.Array(n)
	}
}

func cmdInfo(c *engine.Call) error {
	debug := len(c.Args) == 3 && engine.Is(c.Args[2], "debug")
	if len(c.Args) > 2 && !debug {
		return engine.ErrArity(c.Command.Name)
	}
	key, s, err := existing(seriesType.Read(c, c.Args[1]))
	if err == nil && (s.source.id != 0 || len(s.rules) > 0) {
		err = c.Widen()
	}
	if err != nil {
		return err
	}
	w, fields, oldest := c.Reply, 14, sample{}
	if debug {
		fields += 2
	}
	for oldest = range s.between(0, math.MaxInt64) {
		break
	}
	number := func(name string, n int64) { w.Status(name); w.Int64(n) }
	word := func(name, text string) { w.Status(name); w.Status(text) }
	w.Map(fields)
	number("totalSamples", int64(s.retained()))
	number("memoryUsage", int64(key.MemoryUsage(0)))
	number("firstTimestamp", oldest.time)
	number("lastTimestamp", s.last().time)
	number("retentionTime", s.retention)
	number("chunkCount", int64(max(1, len(s.chunks))))
	number("chunkSize", int64(s.chunkBytes))
	word("chunkType", map[bool]string{false: "compressed", true: "uncompressed"}[s.tail.raw])
	word("duplicatePolicy", policyNames[s.policy])
	w.Status("labels")
	replyLabels(w, s.labels)
	w.Status("sourceKey")
	if source := s.findSource(c); source != nil {
		w.BulkString(source.name)
	} else {
		w.Null()
	}
	w.Status("rules")
	rules := s.liveRules(c)
	pairs(w, len(rules))
	for i := range rules {
		keyed(w, rules[i].name, 3)
		w.Int64(rules[i].duration)
		w.Status(strings.ToUpper(aggregatorNames[rules[i].aggregator]))
		w.Int64(rules[i].align)
	}
	number("ignoreMaxTimeDiff", s.ignoreTime)
	w.Status("ignoreMaxValDiff")
	if w.Double(s.ignoreValue); !debug {
		return nil
	}
	w.Status("keySelfName")
	w.BulkString(s.name)
	w.Status("Chunks")
	w.Array(len(s.chunks))
	for _, ch := range s.chunks {
		size := s.arena.Size(ch.ref)
		w.Map(5)
		number("startTimestamp", ch.first)
		number("endTimestamp", ch.last)
		number("samples", int64(ch.count))
		number("size", int64(size))
		w.Status("bytesPerSample")
		w.Double(float64(size) / float64(ch.count))
	}
	return nil
}
