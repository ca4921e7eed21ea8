package timeseries

import (
	"iter"
	"math"
	"slices"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/extension"
)

// maxFilled bounds the values that EMPTY makes out of nothing, for one series.
const maxFilled = 1 << 22

// query is what TS.RANGE and its kin ask of each series.
type query struct {
	from, to        int64
	reverse, latest bool
	// times is sorted, and nil without that filter.
	times       []int64
	byValue     bool
	least, most float64
	count       int64

	aggregators []aggregator
	buckets
	// stampAt is 0, 1 or 2 for a bucket's start, middle or end.
	stampAt int
	empty   bool
	// align and stamped are the options that need AGGREGATION.
	alignTo []byte
	stamped bool
}

func parseSpan(first, last []byte) (from, to int64, err error) {
	bound := func(arg []byte, sign string, open int64) (int64, bool) {
		if string(arg) == sign {
			return open, true
		}
		time, err := engine.Int(arg)
		return time, err == nil && time >= 0
	}
	from, fromOK := bound(first, "-", 0)
	to, toOK := bound(last, "+", math.MaxInt64)
	if !fromOK {
		return 0, 0, engine.Error("ERR TSDB: wrong fromTimestamp")
	} else if !toOK {
		return 0, 0, engine.Error("ERR TSDB: wrong toTimestamp")
	}
	return from, to, nil
}

// parse reads a span and options. It passes any other word to more.
func (q *query) parse(rest words, more func(word []byte, rest *words) error) (err error) {
	first, last := rest.next(), rest.next()
	q.from, q.to, err = parseSpan(first, last)
	for q.count = math.MaxInt64; len(rest) > 0 && err == nil; {
		err = q.parseOption(rest.next(), &rest, more)
	}
	switch {
	case err != nil:
		return err
	case q.aggregators == nil && q.alignTo != nil:
		return engine.Error("ERR TSDB: ALIGN parameter can only be used with AGGREGATION")
	case q.aggregators == nil && q.empty:
		return engine.Error("ERR TSDB: EMPTY flag should be the 3rd or 5th flag after AGGREGATION flag")
	case q.aggregators == nil && q.stamped:
		return engine.Error("ERR TSDB: BUCKETTIMESTAMP flag should be the 3rd or 4th flag after AGGREGATION flag")
	case q.alignTo == nil:
	case oneOf([]string{"-", "start"}, q.alignTo) >= 0:
		if q.align = q.from; string(first) == "-" {
			return engine.Error("ERR TSDB: start alignment can only be used with explicit start timestamp")
		}
	case oneOf([]string{"+", "end"}, q.alignTo) >= 0:
		if q.align = q.to; string(last) == "+" {
			return engine.Error("ERR TSDB: end alignment can only be used with explicit end timestamp")
		}
	default:
		if q.align, err = engine.Int(q.alignTo); err != nil || q.align < 0 {
			return engine.Error("ERR TSDB: unknown ALIGN parameter")
		}
	}
	return nil
}

func (q *query) parseOption(word []byte, rest *words, more func([]byte, *words) error) (err error) {
	var ok bool
	switch {
	case engine.Is(word, "latest"):
		q.latest = true
	case engine.Is(word, "empty"):
		q.empty = true
	case engine.Is(word, "count"):
		if len(*rest) == 0 {
			return engine.Error("ERR TSDB: COUNT argument is missing")
		} else if q.count, ok = rest.int(); !ok {
			return engine.Error("ERR TSDB: Couldn't parse COUNT")
		} else if q.count < 1 {
			return engine.Error("ERR TSDB: Invalid COUNT value")
		}
	case engine.Is(word, "align"):
		q.alignTo = append([]byte{}, rest.next()...)
	case engine.Is(word, "aggregation"):
		q.aggregators, q.buckets, err = parseAggregation(rest.next(), rest.next())
	case engine.Is(word, "buckettimestamp"):
		i := oneOf([]string{"-", "~", "+", "start", "mid", "end", "low", "mid", "high"}, rest.next())
		if q.stampAt, q.stamped = i%3, true; i < 0 {
			return engine.Error("ERR TSDB: unknown BUCKETTIMESTAMP parameter")
		}
	case engine.Is(word, "filter_by_value"):
		if q.byValue = true; len(*rest) < 2 {
			return engine.Error("ERR TSDB: FILTER_BY_VALUE one or more arguments are missing")
		} else if q.least, ok = extension.ParseFloat(rest.next()); !ok {
			return engine.Error("ERR TSDB: Couldn't parse MIN")
		} else if q.most, ok = extension.ParseFloat(rest.next()); !ok {
			return engine.Error("ERR TSDB: Couldn't parse MAX")
		}
	case engine.Is(word, "filter_by_ts"):
		for ahead := *rest; ; *rest = ahead {
			time, ok := ahead.int()
			if !ok {
				break
			}
			q.times = append(q.times, time)
		}
		if slices.Sort(q.times); q.times == nil {
			return engine.Error("ERR TSDB: FILTER_BY_TS one or more arguments are missing")
		}
	default:
		return more(word, rest)
	}
	return err
}

func (q *query) passes(s sample) bool {
	if q.times != nil {
		if _, listed := slices.BinarySearch(q.times, s.time); !listed {
			return false
		}
	}
	return !q.byValue || q.least <= s.value && s.value <= q.most
}

// rows is a result: for each time, a value or one for each aggregator.
type rows struct {
	times  []int64
	values []float64
}

func (q *query) width() int { return max(1, len(q.aggregators)) }

// view is a series, with its source's open bucket after the last sample if LATEST has found one.
type view struct {
	*series
	open *sample
}

// viewOf needs a wide call if latest is set and the series has a source.
func viewOf(c *engine.Call, s *series, latest bool) view {
	if !latest {
		return view{series: s}
	}
	if source := s.findSource(c); source != nil {
		open, exists := source.openResult(&source.rules[source.ruleWith(s.source.id)])
		if exists && (s.empty() || open.time > s.last().time) {
			return view{s, &open}
		}
	}
	return view{series: s}
}

func (v view) newest() (r rows) {
	if v.open != nil {
		return rows{[]int64{v.open.time}, []float64{v.open.value}}
	} else if !v.empty() {
		return rows{[]int64{v.last().time}, []float64{v.last().value}}
	}
	return r
}

// matching yields the samples that pass, from a time on.
func (q *query) matching(v view, from int64, reverse bool) iter.Seq[sample] {
	from, to := max(from, v.horizon()), q.to
	if q.times != nil {
		from, to = max(from, q.times[0]), min(to, q.times[len(q.times)-1])
	}
	return func(yield func(sample) bool) {
		hasOpen := v.open != nil && from <= v.open.time && v.open.time <= to && q.passes(*v.open)
		if hasOpen && reverse && !yield(*v.open) {
			return
		}
		stored := v.forward(from, to)
		if reverse {
			stored = v.backward(from, to)
		}
		for next := range stored {
			if q.passes(next) && !yield(next) {
				return
			}
		}
		if hasOpen && !reverse {
			yield(*v.open)
		}
	}
}

// run returns the rows in the order that was asked for.
func (q *query) run(v view) (r rows, err error) {
	if q.aggregators == nil {
		for next := range q.matching(v, q.from, q.reverse) {
			if r.times, r.values = append(r.times, next.time), append(r.values, next.value); int64(len(r.times)) == q.count {
				break
			}
		}
		return r, nil
	}
	if r, err = q.aggregate(v); q.reverse {
		r.reverse(q.width())
	}
	r.cut(q.count, q.width())
	return r, err
}

func (r *rows) reverse(width int) {
	slices.Reverse(r.times)
	slices.Reverse(r.values)
	for row := range slices.Chunk(r.values, width) {
		slices.Reverse(row)
	}
}

func (r *rows) cut(count int64, width int) {
	if count < int64(len(r.times)) {
		r.times, r.values = r.times[:count], r.values[:int(count)*width]
	}
}

// feeds reports whether a bucket is reported without EMPTY.
func (q *query) feeds(t *tally) bool { return slices.ContainsFunc(q.aggregators, t.feeds) }

// span returns the times that the wanted buckets cover. In reverse, that is only the last COUNT of them.
func (q *query) span(v view) (from, to int64) {
	newest := v.newest()
	if newest.times == nil {
		return 0, -1
	}
	from, to = newest.times[0], min(q.to, q.end(q.start(newest.times[0]))-1)
	for oldest := range v.between(0, math.MaxInt64) {
		from = oldest.time
		break
	}
	if from = max(q.from, q.start(from)); !q.reverse || q.count == math.MaxInt64 || from > to {
		return from, to
	}
	if q.empty {
		return max(from, q.start(to)-min(q.count-1, to/q.duration+1)*q.duration), to
	}
	left, start := q.count, int64(math.MaxInt64)
	for next := range q.matching(v, from, true) {
		var t tally
		if t.add(next); q.feeds(&t) && next.time < start {
			if left, start = left-1, q.start(next.time); left == 0 {
				return max(from, start), to
			}
		}
	}
	return from, to
}

// filled is a bucket that has samples.
type filled struct {
	start int64
	tally
}

func (q *query) aggregate(v view) (r rows, err error) {
	from, to := q.span(v)
	if from > to {
		return r, nil
	}
	if maxBuckets := int64(maxFilled / q.width()); q.empty && min((to-from)/q.duration, q.count) > maxBuckets {
		return r, engine.Errorf("ERR TSDB: EMPTY would give more than %d buckets", maxBuckets)
	}
	// pending holds the buckets that wait for the next number, which twa needs.
	var pending []filled
	var f frame
	var outside *sample
	if slices.Contains(q.aggregators, twa) || q.empty && slices.Contains(q.aggregators, last) {
		f.before, outside = v.neighbours(from, to)
	}
	due, full := q.start(from), func() bool { return !q.reverse && int64(len(r.times)) >= q.count }
	emit := func(b *filled) {
		f.from, f.to = max(b.start, q.from), min(q.end(b.start), q.to)
		if q.empty || q.feeds(&b.tally) {
			r.times = append(r.times, max(0, [...]int64{b.start, b.start + (q.end(b.start)-b.start)/2, q.end(b.start)}[q.stampAt]))
			for _, a := range q.aggregators {
				r.values = append(r.values, b.value(a, &f))
			}
		}
		if due = q.end(b.start); b.numbers > 0 {
			f.before = new(b.last)
		}
	}
	// flush emits the pending buckets, and with EMPTY those around them that start before a time.
	flush := func(until int64, after *sample) {
		f.after = after
		for i := 0; i <= len(pending); i++ {
			gapEnd := until
			if i < len(pending) {
				gapEnd = pending[i].start
			}
			for q.empty && due < gapEnd && !full() {
				emit(&filled{start: due})
			}
			if i < len(pending) {
				emit(&pending[i])
			}
		}
		pending = pending[:0]
	}
	current, end := filled{start: due}, int64(math.MinInt64)
	for next := range q.matching(v, from, false) {
		if next.time >= end && (end != math.MaxInt64 || q.start(next.time) != current.start) {
			if current.numbers+current.nans > 0 {
				pending = append(pending, current)
			}
			current = filled{start: q.start(next.time)}
			end = q.end(current.start)
		}
		if current.add(next); current.numbers == 1 && current.last.time == next.time && !math.IsNaN(next.value) {
			if flush(current.start, new(next)); full() {
				return r, nil
			}
		}
	}
	if current.numbers+current.nans > 0 {
		pending = append(pending, current)
	}
	flush(q.start(to)+1, outside)
	return r, nil
}
