package timeseries

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/extension"
)

// search serves the four commands that find series by their labels.
var search = engine.Gather{Lead: leadSearch, Answer: answerSearch}

// request is any of their requests.
type request struct {
	query
	command   string
	filters   []filter
	allLabels bool
	selected  []string
	grouped   bool
	groupBy   string
	reducer   aggregator
}

func parseRequest(c *engine.Call) (r *request, err error) {
	r = &request{command: c.Command.Name, query: query{reverse: c.Command.Name == "ts.mrevrange"}}
	rest := words(c.Args[1:])
	switch r.command {
	case "ts.queryindex":
		if err = r.parseFilters(&rest); err == nil && len(rest) > 0 {
			err = errFilter(string(rest[0]), len(rest[0]))
		}
	case "ts.mget":
		for len(rest) > 0 && err == nil {
			if word := rest.next(); engine.Is(word, "latest") {
				r.latest = true
			} else {
				err = r.parseOption(word, &rest)
			}
		}
	default:
		err = r.parse(rest, r.parseOption)
	}
	switch {
	case err != nil:
		return nil, err
	case r.filters == nil:
		return nil, engine.Error("ERR TSDB: missing FILTER argument")
	case !slices.ContainsFunc(r.filters, filter.narrows):
		return nil, engine.Error("ERR TSDB: please provide at least one matcher")
	case r.allLabels && r.selected != nil:
		return nil, engine.Error("ERR TSDB: cannot accept WITHLABELS and SELECT_LABELS together")
	case r.grouped && len(r.aggregators) > 1:
		return nil, engine.Error("ERR TSDB: GROUPBY is not allowed when multiple aggregators are specified")
	}
	return r, nil
}

var keywords = []string{"withlabels", "selected_labels", "filter", "groupby", "latest", "count", "align", "aggregation",
	"buckettimestamp", "empty", "filter_by_ts", "filter_by_value"}

// list takes the words up to the next keyword.
func (w *words) list() (list []string, err error) {
	for len(*w) > 0 && oneOf(keywords, (*w)[0]) < 0 {
		if list = append(list, string(w.next())); len(list) > maxFilters {
			return nil, engine.Errorf("ERR TSDB: a query can name at most %d labels", maxFilters)
		}
	}
	return list, nil
}

func (r *request) parseFilters(rest *words) error {
	texts, err := rest.list()
	if err == nil && texts == nil {
		return engine.Error("ERR TSDB: missing labels for filter argument")
	}
	r.filters = make([]filter, len(texts))
	for i := 0; i < len(texts) && err == nil; i++ {
		r.filters[i], err = parseFilter(texts[i])
	}
	return err
}

func (r *request) parseOption(word []byte, rest *words) (err error) {
	switch {
	case engine.Is(word, "withlabels"):
		r.allLabels = true
	case engine.Is(word, "selected_labels"):
		if r.selected, err = rest.list(); err == nil && r.selected == nil {
			return engine.Error("ERR TSDB: SELECT_LABELS should have at least 1 parameter")
		}
	case engine.Is(word, "filter"):
		return r.parseFilters(rest)
	case !engine.Is(word, "groupby") || r.command == "ts.mget":
		return errUnknown(word)
	case r.filters == nil:
		return engine.Error("ERR TSDB: GROUPBY should always come after filter")
	case len(*rest) < 3 || !engine.Is((*rest)[1], "reduce"):
		return engine.ErrArity(r.command)
	default:
		r.grouped, r.groupBy, _ = true, string(rest.next()), rest.next()
		reducer := oneOf(aggregatorNames[:first], rest.next())
		if r.reducer = aggregator(reducer); reducer < 0 {
			return engine.Error("ERR TSDB: Invalid reducer type")
		}
	}
	return err
}

// found is one series' part in a reply.
type found struct {
	name   string
	labels []label
	rows
}

func answerSearch(c *engine.Call, lanes engine.Lanes, _ []byte) (part []byte, err error) {
	r, err := parseRequest(c)
	for lane := 0; lane < len(c.Stores) && err == nil; lane++ {
		// Outside a cluster, the series that feeds another may lie in any lane.
		if r.latest && !c.Clustered {
			err = lanes.Enter(engine.EveryLane)
		} else {
			err = lanes.Enter(lane)
		}
		if err == nil {
			part, err = r.searchLane(c, lanes, lane, part)
		}
	}
	return part, err
}

func (r *request) searchLane(c *engine.Call, lanes engine.Lanes, lane int, part []byte) (_ []byte, err error) {
	for _, s := range indexes.In(c.Stores[lane].Arena()).matching(r.filters) {
		name, f := []byte(s.name), found{name: s.name}
		switch {
		case lanes.Share(extension.Slot(name)) == engine.NotServed || named(c, s.name) != s, r.command == "ts.queryindex" && !c.MayRead(name):
			continue
		case !c.MayRead(name):
			return nil, engine.Error("ERR TSDB: current user doesn't have read permission to one or more keys that match the specified filter")
		case r.command == "ts.mget":
			f.rows = viewOf(c, s, r.latest).newest()
		case r.command != "ts.queryindex":
			if f.rows, err = r.run(viewOf(c, s, r.latest)); err != nil {
				return nil, err
			}
		}
		if r.allLabels || r.selected != nil || r.grouped {
			f.labels = s.labels
		}
		part = f.appendTo(part)
		if err := c.Reserve(2 * int64(len(part))); err != nil {
			return nil, err
		}
	}
	return part, nil
}

// appendTo writes three counts, the texts with their lengths, and the numbers.
func (f *found) appendTo(b []byte) []byte {
	text := func(s string) { b = append(binary.AppendUvarint(b, uint64(len(s))), s...) }
	for _, n := range []int{len(f.labels), len(f.times), len(f.values)} {
		b = binary.AppendUvarint(b, uint64(n))
	}
	text(f.name)
	for _, l := range f.labels {
		text(l.name)
		text(l.value)
	}
	b, _ = binary.Append(b, binary.LittleEndian, f.times)
	b, _ = binary.Append(b, binary.LittleEndian, f.values)
	return b
}

func readFound(part *bytes.Buffer) (f found, err error) {
	size := func() int {
		n, failure := binary.ReadUvarint(part)
		err = cmp.Or(err, failure)
		return int(min(n, uint64(part.Len())))
	}
	text := func() string { return string(part.Next(size())) }
	f.labels, f.times, f.values, f.name = make([]label, size()), make([]int64, size()), make([]float64, size()), text()
	for i := range f.labels {
		f.labels[i] = label{text(), text()}
	}
	return f, cmp.Or(err, binary.Read(part, binary.LittleEndian, f.times), binary.Read(part, binary.LittleEndian, f.values))
}

func leadSearch(c *engine.Call, shards engine.Shards) error {
	r, err := parseRequest(c)
	if err != nil {
		return err
	}
	parts, err := shards.Ask(nil)
	if err != nil {
		return err
	}
	var all []found
	for _, part := range parts {
		for rest := bytes.NewBuffer(part); rest.Len() > 0; {
			f, err := readFound(rest)
			if err != nil || len(f.values) != len(f.times)*r.width() {
				return engine.Error("ERR TSDB: a shard's answer cannot be read")
			}
			all = append(all, f)
		}
	}
	slices.SortStableFunc(all, func(a, b found) int { return cmp.Compare(a.name, b.name) })
	all = slices.CompactFunc(all, func(a, b found) bool { return a.name == b.name })
	switch w := c.Reply; {
	case r.command == "ts.queryindex":
		w.Set(len(all))
		for i := range all {
			w.BulkString(all[i].name)
		}
	case r.grouped:
		r.replyGroups(c, all)
	default:
		pairs(w, len(all))
		for i := range all {
			r.replyFound(c, &all[i])
		}
	}
	return nil
}

// shown returns the labels that were asked for.
func (r *request) shown(labels []label) (shown []label) {
	if r.allLabels {
		return labels
	}
	for _, name := range r.selected {
		value, _ := labelValue(labels, name)
		shown = append(shown, label{name, value})
	}
	return shown
}

func replyNote(c *engine.Call, name string, items []string) {
	c.Reply.Map(1)
	c.Reply.BulkString(name)
	c.Reply.Array(len(items))
	for _, item := range items {
		c.Reply.BulkString(item)
	}
}

func (r *request) replyFound(c *engine.Call, f *found) {
	noted, items := c.Reply.RESP3 && r.command != "ts.mget", 2
	if noted {
		items++
	}
	keyed(c.Reply, f.name, items)
	if replyLabels(c.Reply, r.shown(f.labels)); noted {
		var names []string
		for _, a := range r.aggregators {
			names = append(names, aggregatorNames[a])
		}
		replyNote(c, "aggregators", names)
	}
	if r.command == "ts.mget" {
		replyNewest(c, f.rows)
	} else {
		replyRows(c, f.rows, r.width())
	}
}

func (r *request) replyGroups(c *engine.Call, all []found) {
	groups := map[string][]found{}
	for _, f := range all {
		if value, has := labelValue(f.labels, r.groupBy); has {
			groups[value] = append(groups[value], f)
		}
	}
	w, reducer := c.Reply, aggregatorNames[r.reducer]
	pairs(w, len(groups))
	for _, value := range slices.Sorted(maps.Keys(groups)) {
		var sources []string
		for _, f := range groups[value] {
			sources = append(sources, f.name)
		}
		name, labels := r.groupBy+"="+value, []label{{r.groupBy, value}}
		if w.RESP3 {
			keyed(w, name, 4)
			replyLabels(w, r.shown(labels))
			replyNote(c, "reducers", []string{reducer})
			replyNote(c, "sources", sources)
		} else {
			keyed(w, name, 2)
			replyLabels(w, r.shown(append(labels, label{"__reducer__", reducer}, label{"__source__", strings.Join(sources, ",")})))
		}
		replyRows(c, r.reduce(groups[value]), 1)
	}
}

// reduce gives a row for each time that any of the series has.
func (r *request) reduce(group []found) (reduced rows) {
	var all []sample
	for _, f := range group {
		for i, time := range f.times {
			all = append(all, sample{time, f.values[i]})
		}
	}
	slices.SortStableFunc(all, func(a, b sample) int { return cmp.Compare(a.time, b.time) })
	var t tally
	for i, next := range all {
		if t.add(next); i+1 < len(all) && all[i+1].time == next.time {
			continue
		}
		value := t.value(r.reducer, nil)
		if r.reducer == sum && t.numbers == 0 {
			value = math.NaN()
		}
		reduced.times, reduced.values, t = append(reduced.times, next.time), append(reduced.values, value), tally{}
	}
	if r.reverse {
		reduced.reverse(1)
	}
	reduced.cut(r.count, 1)
	return reduced
}
