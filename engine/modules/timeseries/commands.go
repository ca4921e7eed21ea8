package timeseries

import (
	"errors"
	"math"
	"slices"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/extension"
)

const (
	grows = engine.Write | engine.DenyOOM
	// feeds marks a command that may reach the other end of a rule.
	feeds = engine.MayWiden

	settingsSyntax = "[RETENTION ms] [ENCODING COMPRESSED|UNCOMPRESSED] [CHUNK_SIZE bytes] [DUPLICATE_POLICY policy] [IGNORE ms difference] [LABELS label value ...]"
	rangeSyntax    = "from to [LATEST] [FILTER_BY_TS ts ...] [FILTER_BY_VALUE min max] [COUNT count] [[ALIGN align] AGGREGATION aggregators ms [BUCKETTIMESTAMP -|+|~] [EMPTY]]"
	labelsSyntax   = "[WITHLABELS|SELECTED_LABELS label ...] FILTER filter ..."
	groupSyntax    = " " + labelsSyntax + " [GROUPBY label REDUCE reducer]"
)

func init() {
	updates, reads := engine.OneKey(engine.RW|engine.Update), engine.OneKey(engine.RO|engine.Access)
	pair := []engine.KeySpec{engine.KeyRange(1, 2, 1, engine.RW|engine.Access|engine.Update)}
	extension.Register("timeseries", 80800, engine.Family(engine.NewCategory("timeseries"), []engine.Command{
		{Name: "ts.create", Arity: -2, Flags: grows | engine.Fast, Keys: engine.OneKey(engine.RW | engine.Insert), Run: cmdCreate,
			Syntax: "key " + settingsSyntax, Summary: "Makes an empty time series."},
		{Name: "ts.alter", Arity: -2, Flags: grows, Keys: updates, Run: cmdAlter,
			Syntax: "key [RETENTION ms] [CHUNK_SIZE bytes] [DUPLICATE_POLICY policy] [IGNORE ms difference] [LABELS label value ...]", Summary: "Changes a series' settings."},
		{Name: "ts.add", Arity: -4, Flags: grows | feeds, Keys: updates, Run: cmdAdd,
			Syntax: "key timestamp|* value [ON_DUPLICATE policy] " + settingsSyntax, Summary: "Adds a sample, and makes the series if need be."},
		{Name: "ts.madd", Arity: -4, Flags: grows | feeds, Keys: []engine.KeySpec{engine.KeyRange(1, -1, 3, engine.RW|engine.Update)}, Run: cmdMadd,
			Syntax: "key timestamp|* value [key timestamp|* value ...]", Summary: "Adds samples to series that exist."},
		{Name: "ts.incrby", Arity: -3, Flags: grows | feeds, Keys: updates, Run: increment(1, "ts.incrby"),
			Syntax: "key amount [TIMESTAMP timestamp] " + settingsSyntax, Summary: "Adds a sample that is the last plus an amount."},
		{Name: "ts.decrby", Arity: -3, Flags: grows | feeds, Keys: updates, Run: increment(-1, "ts.decrby"),
			Syntax: "key amount [TIMESTAMP timestamp] " + settingsSyntax, Summary: "Adds a sample that is the last less an amount."},
		{Name: "ts.del", Arity: 4, Flags: engine.Write | feeds, Keys: engine.OneKey(engine.RW | engine.Delete), Run: cmdDel,
			Syntax: "key from to", Summary: "Deletes the samples between two times."},
		{Name: "ts.createrule", Arity: -6, Flags: engine.Write | feeds, Keys: pair, Run: cmdCreateRule,
			Syntax: "source destination AGGREGATION aggregator ms [align]", Summary: "Keeps an aggregate of one series in another."},
		{Name: "ts.deleterule", Arity: 3, Flags: engine.Write | engine.Fast, Keys: pair, Run: cmdDeleteRule,
			Syntax: "source destination", Summary: "Ends such a rule."},
		{Name: "ts.get", Arity: -2, Flags: engine.ReadOnly | engine.Fast | feeds, Keys: reads, Run: cmdGet,
			Syntax: "key [LATEST]", Summary: "Gives the last sample."},
		{Name: "ts.range", Arity: -4, Flags: engine.ReadOnly | feeds, Keys: reads, Run: cmdRange,
			Syntax: "key " + rangeSyntax, Summary: "Gives samples or their aggregates, earliest first."},
		{Name: "ts.revrange", Arity: -4, Flags: engine.ReadOnly | feeds, Keys: reads, Run: cmdRange,
			Syntax: "key " + rangeSyntax, Summary: "Gives samples or their aggregates, latest first."},
		{Name: "ts.info", Arity: -2, Flags: engine.ReadOnly | engine.Fast | feeds, Keys: reads, Run: cmdInfo,
			Syntax: "key [DEBUG]", Summary: "Describes a series."},
		{Name: "ts.mrange", Arity: -4, Flags: engine.ReadOnly, Gather: &search,
			Syntax: rangeSyntax + groupSyntax, Summary: "Is TS.RANGE for every series with some labels, on every shard."},
		{Name: "ts.mrevrange", Arity: -4, Flags: engine.ReadOnly, Gather: &search,
			Syntax: rangeSyntax + groupSyntax, Summary: "Is TS.REVRANGE for every series with some labels, on every shard."},
		{Name: "ts.mget", Arity: -3, Flags: engine.ReadOnly, Gather: &search,
			Syntax: "[LATEST] " + labelsSyntax, Summary: "Is TS.GET for every series with some labels, on every shard."},
		{Name: "ts.queryindex", Arity: -2, Flags: engine.ReadOnly, Gather: &search,
			Syntax: "filter [filter ...]", Summary: "Names the series with some labels, on every shard."},
	})...)
}

const errNoSeries engine.Error = "ERR TSDB: the key does not exist"

// existing follows a lookup that must find a series.
func existing(key *engine.Key, s *series, err error) (*engine.Key, *series, error) {
	if err == nil && s == nil {
		err = errNoSeries
	}
	return key, s, err
}

func create(key *engine.Key, o *options) *series {
	s := newSeries(key.Arena)
	s.tail.raw = o.raw
	o.apply(s)
	seriesType.Set(key, s)
	return s
}

func changed(key *engine.Key, event string) {
	seriesType.Changed(key)
	key.Notify(extension.Event, event)
}

func cmdCreate(c *engine.Call) error {
	o := noOptions
	if err := o.parse(c.Args[2:]); err != nil {
		return err
	}
	key := c.WriteAny(c.DB, c.Args[1])
	if key.Exists() {
		return engine.Error("ERR TSDB: key already exists")
	}
	create(key, &o)
	changed(key, "ts.create")
	c.Reply.OK()
	return nil
}

func cmdAlter(c *engine.Call) error {
	o := noOptions
	if err := o.parse(c.Args[2:]); err != nil {
		return err
	}
	key, s, err := existing(seriesType.Write(c, c.Args[1]))
	if err != nil {
		return err
	}
	o.apply(s)
	changed(key, "ts.alter")
	c.Reply.OK()
	return nil
}

// add writes the sample's time as the reply, or else returns an error having changed nothing.
func add(c *engine.Call, key *engine.Key, s *series, next sample, p policy, event string) (err error) {
	if s.ignores(next, p) {
		c.Reply.Int64(s.last().time)
		return nil
	}
	if next.value, err = s.settle(next, p); err == nil && s.feedsAny(next.time) {
		err = c.Widen()
	}
	if err != nil {
		return err
	}
	s.insert(c, next)
	changed(key, event)
	c.Reply.Int64(next.time)
	return nil
}

func cmdAdd(c *engine.Call) error {
	next, err := parseSample(c, c.Args[2], c.Args[3])
	if err != nil {
		return err
	}
	o := noOptions
	if err := o.parse(c.Args[4:]); err != nil {
		return err
	}
	key, s, err := seriesType.Write(c, c.Args[1])
	if errors.Is(err, engine.ErrWrongType) {
		return engine.Error("ERR TSDB: the key is not a TSDB key")
	} else if s == nil {
		s = create(key, &o)
	}
	p := s.policy
	if o.onDuplicate >= 0 {
		p = policy(o.onDuplicate)
	}
	if err = add(c, key, s, next, p, "ts.add"); isNow(c.Args[2]) && c.Changed() {
		c.Words = append(append(c.Words[:0], c.Args[1], c.Digits(next.time)), c.Args[3:]...)
		c.Effect("TS.ADD", c.Words...)
	}
	return err
}

// cmdMadd logs a command for each sample that it has added.
func cmdMadd(c *engine.Call) error {
	if len(c.Args)%3 != 1 {
		return engine.ErrArity(c.Command.Name)
	}
	c.Reply.Array(len(c.Args) / 3)
	for args := range slices.Chunk(c.Args[1:], 3) {
		next, err := parseSample(c, args[1], args[2])
		key, s, _ := seriesType.Write(c, args[0])
		if err == nil && s == nil {
			err = engine.Error("ERR TSDB: the key is not a TSDB key")
		} else if err == nil {
			err = add(c, key, s, next, s.policy, "ts.add")
		}
		if key.Close(); err != nil {
			c.Reply.Error(err.Error())
		} else {
			c.Effect("TS.ADD", args[0], c.Digits(next.time), args[2])
		}
	}
	return nil
}

func increment(sign float64, event string) func(*engine.Call) error {
	return func(c *engine.Call) error {
		amount, ok := extension.ParseFloat(c.Args[2])
		if !ok || math.IsInf(amount, 0) {
			return engine.Error("ERR TSDB: invalid increase/decrease value")
		}
		o, time := noOptions, c.Now()
		err := o.parse(c.Args[3:])
		if err == nil && o.timestamp != nil {
			time, err = parseTime(c, o.timestamp)
		}
		if err != nil {
			return err
		}
		key, s, err := seriesType.Write(c, c.Args[1])
		switch {
		case err != nil:
			return err
		case s == nil:
			s = create(key, &o)
		case time < s.last().time:
			return engine.Error("ERR TSDB: timestamp must be equal to or higher than the maximum existing timestamp")
		case math.IsNaN(s.last().value):
			return engine.Error("ERR TSDB: cannot increment/decrement NaN value")
		}
		if err = add(c, key, s, sample{time, s.last().value + sign*amount}, keepLast, event); c.Changed() && (o.timestamp == nil || isNow(o.timestamp)) {
			// Of two timestamps, the first counts.
			c.Words = append(append(c.Words[:0], c.Args[1], c.Args[2], []byte("TIMESTAMP"), c.Digits(time)), c.Args[3:]...)
			c.Effect(c.Command.Name, c.Words...)
		}
		return err
	}
}

func cmdDel(c *engine.Call) error {
	from, to, err := parseSpan(c.Args[2], c.Args[3])
	if err != nil {
		return err
	}
	key, s, err := existing(seriesType.Write(c, c.Args[1]))
	if err == nil && len(s.rules) > 0 {
		err = c.Widen()
	}
	if err != nil {
		return err
	}
	deleted, err := s.delete(c, from, to)
	if deleted > 0 {
		changed(key, "ts.del")
	}
	c.Reply.Int(deleted)
	return err
}
