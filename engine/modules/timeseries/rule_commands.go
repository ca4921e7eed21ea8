package timeseries

import (
	"slices"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/extension"
)

func cmdCreateRule(c *engine.Call) error {
	if len(c.Args) > 7 || !engine.Is(c.Args[3], "aggregation") {
		return engine.ErrArity(c.Command.Name)
	}
	aggregators, spans, err := parseAggregation(c.Args[4], c.Args[5])
	if err != nil {
		return err
	} else if len(aggregators) != 1 {
		return engine.Error("ERR TSDB: CREATERULE requires exactly one aggregation type")
	}
	if len(c.Args) == 7 {
		if spans.align, err = engine.Int(c.Args[6]); err != nil {
			return engine.Error("ERR TSDB: Couldn't parse alignTimestamp")
		} else if spans.align < 0 {
			return engine.Error("ERR TSDB: alignTimestamp should be greater or equal to 0")
		}
	}
	if string(c.Args[1]) == string(c.Args[2]) {
		return engine.Error("ERR TSDB: the source key and destination key should be different")
	}
	keys, source, target, err := openPair(c)
	switch {
	case err != nil:
		return err
	case source.findSource(c) != nil:
		return engine.Error("ERR TSDB: the source key already has a source rule")
	case len(target.liveRules(c)) > 0:
		return engine.Error("ERR TSDB: the destination key already has a dst rule")
	case target.findSource(c) != nil:
		return engine.Error("ERR TSDB: the destination key already has a src rule")
	case len(source.rules) >= maxRules:
		return engine.Errorf("ERR TSDB: a series can have at most %d rules", maxRules)
	}
	id := linkID(c.Args[1], c.Args[2])
	for source.ruleWith(id) >= 0 && source.destination(c, &source.rules[source.ruleWith(id)]) != nil {
		id += 2 // An earlier destination had this name.
	}
	source.relist(func() {
		source.rules = slices.DeleteFunc(source.rules, func(r rule) bool { return r.id == id })
		source.rules, source.source = append(source.rules, rule{link: link{id, target.name}, buckets: spans, aggregator: aggregators[0]}), link{}
	})
	target.relist(func() { target.source, target.rules = link{id, source.name}, nil })
	return pairChanged(c, keys, "ts.createrule")
}

// liveRules returns the rules that feed a key, each with that key's present name.
func (s *series) liveRules(c *engine.Call) (live []rule) {
	for _, r := range s.rules {
		if target := s.destination(c, &r); target != nil {
			r.name = target.name
			live = append(live, r)
		}
	}
	return live
}

func cmdDeleteRule(c *engine.Call) error {
	keys, source, target, err := openPair(c)
	if err != nil {
		return err
	}
	i := source.ruleWith(target.source.id)
	if i < 0 || source == target {
		return engine.Error("ERR TSDB: compaction rule does not exist")
	}
	source.relist(func() { source.rules = slices.Delete(source.rules, i, i+1) })
	target.relist(func() { target.source = link{} })
	return pairChanged(c, keys, "ts.deleterule")
}

func openPair(c *engine.Call) (keys [2]*engine.Key, source, target *series, err error) {
	if keys[0], source, err = existing(seriesType.Write(c, c.Args[1])); err == nil {
		keys[1], target, err = existing(seriesType.Write(c, c.Args[2]))
	}
	return keys, source, target, err
}

func pairChanged(c *engine.Call, keys [2]*engine.Key, event string) error {
	for i, side := range []string{":src", ":dest"} {
		seriesType.Changed(keys[i])
		keys[i].Notify(extension.Event, event+side)
	}
	c.Reply.OK()
	return nil
}
