package tdigest

import (
	"math"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/extension"
	"github.com/shoal/shoal/engine/modules/sketch"
)

const quick = sketch.Reads | engine.Fast

var readCommands = []engine.Command{
	{Name: "tdigest.min", Arity: 2, Flags: quick, Keys: sketch.Read, Run: extreme(func(d *digest) float64 { return d.least }),
		Syntax: "key", Summary: "Gives the least observation."},
	{Name: "tdigest.max", Arity: 2, Flags: quick, Keys: sketch.Read, Run: extreme(func(d *digest) float64 { return d.most }),
		Syntax: "key", Summary: "Gives the greatest observation."},
	{Name: "tdigest.quantile", Arity: -3, Flags: quick, Keys: sketch.Read, Run: each(quantile),
		Syntax: "key quantile [quantile ...]", Summary: "Estimates the value at each quantile."},
	{Name: "tdigest.cdf", Arity: -3, Flags: quick, Keys: sketch.Read, Run: each(cdf),
		Syntax: "key value [value ...]", Summary: "Estimates the share of observations below each value."},
	{Name: "tdigest.rank", Arity: -3, Flags: quick, Keys: sketch.Read, Run: each(upward.rank),
		Syntax: "key value [value ...]", Summary: "Estimates each value's rank from the least."},
	{Name: "tdigest.revrank", Arity: -3, Flags: quick, Keys: sketch.Read, Run: each(downward.rank),
		Syntax: "key value [value ...]", Summary: "Estimates each value's rank from the greatest."},
	{Name: "tdigest.byrank", Arity: -3, Flags: quick, Keys: sketch.Read, Run: each(upward.byRank),
		Syntax: "key rank [rank ...]", Summary: "Estimates the value at each rank from the least."},
	{Name: "tdigest.byrevrank", Arity: -3, Flags: quick, Keys: sketch.Read, Run: each(downward.byRank),
		Syntax: "key rank [rank ...]", Summary: "Estimates the value at each rank from the greatest."},
	{Name: "tdigest.trimmed_mean", Arity: 4, Flags: sketch.Reads, Keys: sketch.Read, Run: cmdTrimmedMean,
		Syntax: "key low_quantile high_quantile", Summary: "Estimates the mean between two quantiles."},
	{Name: "tdigest.info", Arity: 2, Flags: quick, Keys: sketch.Read, Run: cmdInfo,
		Syntax: "key", Summary: "Describes a t-digest."},
}

func extreme(of func(*digest) float64) func(*engine.Call) error {
	return func(c *engine.Call) error {
		k, err := missing.Check(c.Read(c.Args[1], digests))
		if err != nil {
			return err
		}
		if d := digestOf(k.Value); d.weight == 0 {
			c.Reply.Double(math.NaN())
		} else {
			c.Reply.Double(of(d))
		}
		return nil
	}
}

// each makes a command that answers for each argument.
func each(answer func(*extension.Reply, *curve, []byte) error) func(*engine.Call) error {
	return func(c *engine.Call) error {
		k, err := missing.Check(c.Read(c.Args[1], digests))
		if err != nil {
			return err
		}
		memory := spares.Get().(*spare)
		defer spares.Put(memory)
		shape := memory.curveOf(k.Value)
		c.Reply.Array(len(c.Args) - 2)
		for _, arg := range c.Args[2:] {
			if err := answer(c.Reply, shape, arg); err != nil {
				return err
			}
		}
		return nil
	}
}

func quantile(reply *extension.Reply, c *curve, arg []byte) error {
	q, ok := extension.ParseFloat(arg)
	if !ok {
		return engine.Error("ERR T-Digest: error parsing quantile")
	}
	if q < 0 || q > 1 {
		return engine.Error("ERR T-Digest: quantile should be in [0,1]")
	}
	reply.Double(c.valueAt(q * c.weight))
	return nil
}

func cdf(reply *extension.Reply, c *curve, arg []byte) error {
	value, ok := extension.ParseFloat(arg)
	if !ok {
		return engine.Error("ERR T-Digest: error parsing cdf")
	}
	if c.weight == 0 {
		reply.Double(math.NaN())
	} else {
		reply.Double(c.rankOf(value) / c.weight)
	}
	return nil
}

// direction is the way in which ranks count.
type direction int

const upward, downward direction = 1, -1

func (way direction) rank(reply *extension.Reply, c *curve, arg []byte) error {
	value, ok := extension.ParseFloat(arg)
	switch {
	case !ok:
		return engine.Error("ERR T-Digest: error parsing value")
	case c.weight == 0:
		reply.Int(-2)
	case way == upward && value < c.least, way == downward && value > c.most:
		reply.Int(-1)
	case way == upward:
		reply.Int64(int64(math.Ceil(c.rankOf(value) - 0.5)))
	default:
		reply.Int64(int64(c.weight - math.Round(c.rankOf(value))))
	}
	return nil
}

func (way direction) byRank(reply *extension.Reply, c *curve, arg []byte) error {
	n, err := sketch.Int(arg, 0, math.MaxInt64, "ERR T-Digest: error parsing rank", "ERR T-Digest: rank needs to be non negative")
	switch rank := float64(n); {
	case err != nil:
		return err
	case c.weight > 0 && rank >= c.weight:
		reply.Double(math.Inf(int(way)))
	case way == upward:
		reply.Double(c.valueAt(rank))
	default:
		reply.Double(c.valueAt(c.weight - 1 - rank))
	}
	return nil
}

func cmdTrimmedMean(c *engine.Call) error {
	k, err := missing.Check(c.Read(c.Args[1], digests))
	if err != nil {
		return err
	}
	low, lowOK := extension.ParseFloat(c.Args[2])
	high, highOK := extension.ParseFloat(c.Args[3])
	switch {
	case !lowOK:
		return engine.Error("ERR T-Digest: error parsing low_cut_percentile")
	case !highOK:
		return engine.Error("ERR T-Digest: error parsing high_cut_percentile")
	case min(low, high) < 0 || max(low, high) > 1:
		return engine.Error("ERR T-Digest: low_cut_percentile and high_cut_percentile should be in [0,1]")
	case low >= high:
		return engine.Error("ERR T-Digest: low_cut_percentile should be lower than high_cut_percentile")
	}
	memory := spares.Get().(*spare)
	defer spares.Put(memory)
	c.Reply.Double(memory.curveOf(k.Value).trimmedMean(low, high))
	return nil
}

func cmdInfo(c *engine.Call) error {
	k, err := missing.Check(c.Read(c.Args[1], digests))
	if err != nil {
		return err
	}
	d := digestOf(k.Value)
	c.Reply.Map(9)
	sketch.Field(c.Reply, "Compression", uint64(d.compression))
	sketch.Field(c.Reply, "Capacity", uint64(capacity(d.compression)))
	sketch.Field(c.Reply, "Merged nodes", uint64(d.count-d.fresh))
	sketch.Field(c.Reply, "Unmerged nodes", uint64(d.fresh))
	sketch.Field(c.Reply, "Merged weight", uint64(d.weight)-uint64(d.fresh))
	sketch.Field(c.Reply, "Unmerged weight", uint64(d.fresh))
	sketch.Field(c.Reply, "Observations", uint64(d.weight))
	sketch.Field(c.Reply, "Total compressions", uint64(d.compressions))
	sketch.Field(c.Reply, "Memory usage", uint64(len(k.Bytes))+uint64(d.Len))
	return nil
}
