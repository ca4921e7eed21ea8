package server

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/server/observe"
)

const (
	readsSlowlog = engine.Admin | loadingOK | engine.NoData
	readsLatency = readsSlowlog | engine.NoScript
	latencyTips  = varies + " request_policy:all_nodes response_policy:special"
)

var latencyCommands = []command{monitorCommand, group(
	on(engine.Command{Name: "slowlog", Arity: -2, Summary: "Reads the log of slow commands."}, nil),
	on(engine.Command{Name: "slowlog|get", Arity: -2, Flags: readsSlowlog, Tips: "request_policy:all_nodes " + varies,
		Syntax: "[count]", Summary: "Gives the latest entries: 10 by default, or with -1 all."}, (*client).slowlogGet),
	on(engine.Command{Name: "slowlog|len", Arity: 2, Flags: readsSlowlog, Tips: "request_policy:all_nodes response_policy:agg_sum " + varies,
		Summary: "Counts the entries."}, (*client).slowlogLen),
	on(engine.Command{Name: "slowlog|reset", Arity: 2, Flags: readsSlowlog, Tips: onAllNodes,
		Summary: "Forgets the entries."}, (*client).slowlogReset),
), group(
	on(engine.Command{Name: "latency", Arity: -2, Summary: "Reports on delays."}, nil),
	on(engine.Command{Name: "latency|latest", Arity: 2, Flags: readsLatency, Tips: latencyTips,
		Summary: "Gives each event's latest and worst delay."}, (*client).latencyLatest),
	on(engine.Command{Name: "latency|history", Arity: 3, Flags: readsLatency, Tips: latencyTips,
		Syntax: "event", Summary: "Gives an event's recent delays."}, (*client).latencyHistory),
	on(engine.Command{Name: "latency|graph", Arity: 3, Flags: readsLatency, Tips: latencyTips,
		Syntax: "event", Summary: "Draws an event's recent delays."}, (*client).latencyGraph),
	on(engine.Command{Name: "latency|doctor", Arity: 2, Flags: readsLatency, Tips: latencyTips,
		Summary: "Sums up the delays in words, with advice."}, (*client).latencyDoctor),
	on(engine.Command{Name: "latency|histogram", Arity: -2, Flags: readsLatency, Tips: latencyTips,
		Syntax: "[command ...]", Summary: "Counts commands' calls by how long they took."}, (*client).latencyHistogram),
	on(engine.Command{Name: "latency|reset", Arity: -2, Flags: readsLatency, Tips: "request_policy:all_nodes response_policy:agg_sum",
		Syntax: "[event ...]", Summary: "Forgets the delays of some events, or all."}, (*client).latencyReset),
)}

func (c *client) slowlogGet(args [][]byte) (err error) {
	count := int64(10)
	switch {
	case len(args) > 3:
		return errSubcommandArgs(args)
	case len(args) == 3:
		if count, err = engine.IntAtLeast(args[2], -1, "ERR count should be greater than or equal to -1"); err != nil {
			return err
		}
	}
	calls := c.server.slowLog.Latest(int(count & math.MaxInt64))
	c.reply.Array(len(calls))
	for _, call := range calls {
		c.reply.Array(6)
		c.replyInts(call.ID, call.At.Unix(), call.Took.Microseconds())
		c.replyStrings(call.Args)
		c.replyField(call.Address, call.Name)
	}
	return nil
}

func (c *client) slowlogLen([][]byte) error {
	c.reply.Int(c.server.slowLog.Len())
	return nil
}

func (c *client) slowlogReset([][]byte) error {
	c.server.slowLog.Reset()
	return c.okUnless(nil)
}

func (c *client) latencyLatest([][]byte) error {
	all := c.server.spikes.All()
	c.reply.Array(len(all))
	for _, series := range all {
		last := series.Spikes[len(series.Spikes)-1]
		c.reply.Array(4)
		c.reply.BulkString(series.Event)
		c.replyInts(last.UnixSeconds, last.Millis, series.WorstMillis)
	}
	return nil
}

func (c *client) latencyHistory(args [][]byte) error {
	series, _ := c.server.spikes.Of(string(args[2]))
	c.reply.Array(len(series.Spikes))
	for _, spike := range series.Spikes {
		c.reply.Array(2)
		c.replyInts(spike.UnixSeconds, spike.Millis)
	}
	return nil
}

func (c *client) latencyReset(args [][]byte) error {
	c.reply.Int(c.server.spikes.Reset(texts(args[2:])))
	return nil
}

func spread(spikes []observe.Spike) (low, mean, high int64) {
	low = math.MaxInt64
	for _, spike := range spikes {
		low, mean, high = min(low, spike.Millis), mean+spike.Millis, max(high, spike.Millis)
	}
	return low, mean / int64(len(spikes)), high
}

func (c *client) latencyGraph(args [][]byte) error {
	const width = 50
	series, found := c.server.spikes.Of(string(args[2]))
	if !found {
		return engine.Errorf("ERR No samples available for event '%s'", engine.Quotable(args[2]))
	}
	low, _, high := spread(series.Spikes)
	var out strings.Builder
	fmt.Fprintf(&out, "%s - high %d ms, low %d ms (all time high %d ms)\n", series.Event, high, low, series.WorstMillis)
	for _, spike := range series.Spikes {
		age := time.Duration(time.Now().Unix()-spike.UnixSeconds) * time.Second
		fmt.Fprintf(&out, "%10v ago %6d ms %s\n", age, spike.Millis, strings.Repeat("#", int(1+spike.Millis*(width-1)/max(high, 1))))
	}
	c.reply.Verbatim(out.String())
	return nil
}

var latencyAdvice = map[string]string{
	"command":        "SLOWLOG GET names the commands. Look for those that go through a whole large key.",
	"fast-command":   "These commands do little work, so look for very large values, swapping, or too few processors.",
	"expire-cycle":   "Very large strings are expiring, or there are too few processors.",
	"eviction-cycle": "Writes are waiting for keys to be evicted. Lower maxmemory-eviction-tenacity, or raise maxmemory.",
}

func (c *client) latencyDoctor([][]byte) error {
	var out strings.Builder
	for _, series := range c.server.spikes.All() {
		_, mean, _ := spread(series.Spikes)
		fmt.Fprintf(&out, "%s: %d recent delays, of %d ms on average; the worst ever was %d ms.\n  %s\n",
			series.Event, len(series.Spikes), mean, series.WorstMillis, latencyAdvice[series.Event])
	}
	if threshold := c.server.config.Load().LatencyThreshold; threshold == 0 {
		out.WriteString("The latency monitor is off. CONFIG SET latency-monitor-threshold <milliseconds> turns it on.\n")
	} else if out.Len() == 0 {
		fmt.Fprintf(&out, "Nothing has taken %v or more.\n", threshold)
	}
	c.reply.Verbatim(out.String())
	return nil
}

func (c *client) latencyHistogram(args [][]byte) error {
	counts, named := c.server.calls.Sum(), c.namedCommands(args)
	mark, listed := c.reply.Mark(), 0
	for _, command := range c.server.commands.All() {
		parent, _, _ := strings.Cut(command.Name, "|")
		if counts[command.ID] == nil || counts[command.ID].Histogram.Total() == 0 ||
			!slices.Contains(named, command) && !slices.Contains(named, c.server.commands.Named(parent)) {
			continue
		}
		listed++
		c.reply.BulkString(command.Name)
		c.replyHistogram(&counts[command.ID].Histogram)
	}
	c.reply.Before(mark, func() { c.reply.Map(listed) })
	return nil
}

// replyHistogram gives running totals at doublings of 1,024 ns, as Redis does.
func (c *client) replyHistogram(h *observe.Histogram) {
	var pairs []int64
	for limit, before, total := time.Duration(1024), int64(0), h.Total(); before < total; limit *= 2 {
		if count := h.Under(limit); count > before {
			pairs, before = append(pairs, limit.Microseconds(), count), count
		}
	}
	c.reply.Map(2)
	c.replyIntField("calls", h.Total())
	c.reply.BulkString("histogram_usec")
	c.reply.Map(len(pairs) / 2)
	c.replyInts(pairs...)
}
