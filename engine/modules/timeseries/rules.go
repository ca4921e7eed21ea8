package timeseries

import (
	"math"
	"slices"
	"strconv"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/extension"
)

const maxRules = 1024

// rule keeps an aggregate of each closed bucket in another series. The bucket of
// the source's last sample is open.
type rule struct {
	link
	buckets
	aggregator aggregator
	// begun is set once a sample has come since the rule was made.
	begun bool
	// open leaves out the last sample, which can so be changed at no cost.
	open tally
}

func (r *rule) floats() []*float64 {
	t := &r.open
	return []*float64{&t.first.value, &t.last.value, &t.sum, &t.min, &t.max, &t.mean, &t.squares, &t.area}
}

func (r *rule) integers() []*int64 {
	return []*int64{&r.duration, &r.align, &r.open.numbers, &r.open.nans, &r.open.first.time, &r.open.last.time}
}

func (r *rule) save(to *extension.Encoder) {
	r.link.save(to)
	kind := uint64(r.aggregator) << 1
	if r.begun {
		kind |= 1
	}
	to.Uint(kind)
	for _, n := range r.integers() {
		to.Int(*n)
	}
	for _, x := range r.floats() {
		to.Float64(*x)
	}
}

func loadRule(from *extension.Decoder) (r rule) {
	r.link = loadLink(from)
	kind := from.Uint()
	r.aggregator, r.begun = aggregator(min(kind>>1, math.MaxUint8)), kind&1 != 0
	for _, n := range r.integers() {
		*n = from.Int()
	}
	for _, x := range r.floats() {
		*x = from.Float64()
	}
	return r
}

func (r rule) damaged() bool {
	return r.id == 0 || r.duration <= 0 || r.align < 0 || r.aggregator > twa
}

// result returns the destination's sample for a bucket, and whether it has one.
func (s *series) result(r *rule, start int64, t *tally) (sample, bool) {
	f := frame{from: start, to: r.end(start)}
	if r.aggregator == twa && t.numbers > 0 {
		f.before, f.after = s.neighbours(max(f.from, 0), f.to-1)
	}
	return sample{max(start, 0), t.value(r.aggregator, &f)}, t.feeds(r.aggregator)
}

// openResult is the same for the open bucket.
func (s *series) openResult(r *rule) (sample, bool) {
	t := r.open
	t.add(s.last())
	found, exists := s.result(r, r.start(s.last().time), &t)
	return found, exists && r.begun && !s.empty()
}

func (s *series) tallyOf(from, to int64) (t tally) {
	for next := range s.between(from, to) {
		t.add(next)
	}
	return t
}

// feedsAny reports whether a sample at that time would change another key.
func (s *series) feedsAny(time int64) bool {
	for i := range s.rules {
		r := &s.rules[i]
		if !s.empty() && (r.start(time) != r.start(s.last().time) || r.aggregator == twa && time <= s.last().time) {
			return true
		}
	}
	return false
}

// insert stores a sample and follows the rules. The call must be wide if feedsAny.
func (s *series) insert(c *engine.Call, next sample) {
	previous, appends := s.last(), s.empty() || next.time > s.last().time
	s.store(next)
	for i := range s.rules {
		r := &s.rules[i]
		switch start := r.start(next.time); {
		case !appends && next.time == previous.time && r.open.numbers > 0:
			// Neither the tally nor the line into the bucket before has the last sample.
		case !appends && r.aggregator == twa:
			s.revise(c, r, next.time, next.time)
		case !appends && start < r.start(previous.time):
			s.recompute(c, r, start)
		case !appends && (next.time < previous.time || !r.begun):
			s.reopen(r)
		case !appends:
		case !r.begun:
			r.begun = true
		case start == r.start(previous.time):
			r.open.add(previous)
		default:
			r.open.add(previous)
			if closed, exists := s.result(r, r.start(previous.time), &r.open); exists {
				s.feed(c, r, closed)
			}
			r.open = tally{}
		}
	}
}

func (s *series) reopen(r *rule) {
	r.open, r.begun = s.tallyOf(r.start(s.last().time), s.last().time-1), !s.empty()
}

// revise follows a change to the samples from one time to another, for the buckets at its edges.
func (s *series) revise(c *engine.Call, r *rule, from, to int64) {
	starts := []int64{r.start(from), r.start(to)}
	if r.aggregator == twa {
		// Its line runs on into the buckets of the neighbours.
		before, after := s.neighbours(from, to)
		for _, near := range []*sample{before, after} {
			if near != nil {
				starts = append(starts, r.start(near.time))
			}
		}
	}
	slices.Sort(starts)
	for _, start := range slices.Compact(starts) {
		if open := r.start(s.last().time); s.empty() || start >= open {
			s.reopen(r)
		} else {
			s.recompute(c, r, start)
		}
	}
}

func (s *series) recompute(c *engine.Call, r *rule, start int64) {
	t := s.tallyOf(start, r.end(start)-1)
	if result, exists := s.result(r, start, &t); exists {
		s.feed(c, r, result)
	} else {
		s.starve(c, r, start, start)
	}
}

// changeDestination logs a command that names the destination and does the same
// again, since a node that is importing the slot may have only that key so far.
func (s *series) changeDestination(c *engine.Call, r *rule, event string, change func(*series) (effect []string)) {
	target := s.destination(c, r)
	if target == nil {
		return
	}
	key, _, _ := seriesType.Write(c, []byte(target.name))
	defer key.Close()
	effect := change(target)
	if effect == nil {
		return
	}
	seriesType.Changed(key)
	if key.Notify(extension.Event, event); c.Logging {
		args := [][]byte{key.Name()}
		for _, word := range effect[1:] {
			args = append(args, []byte(word))
		}
		c.Effects.Add(c.DB, effect[0], args...)
	}
}

func (s *series) feed(c *engine.Call, r *rule, result sample) {
	s.changeDestination(c, r, "ts.add:dest", func(target *series) []string {
		if result.time < target.horizon() {
			return nil
		}
		target.store(result)
		return []string{"TS.ADD", strconv.FormatInt(result.time, 10), strconv.FormatFloat(result.value, 'g', -1, 64), "ON_DUPLICATE", "LAST"}
	})
}

// starve removes the results of the buckets that start from one time to another.
func (s *series) starve(c *engine.Call, r *rule, from, to int64) {
	from, to = max(from, 0), max(to, 0)
	s.changeDestination(c, r, "ts.del", func(target *series) []string {
		if target.forgetExpired(); target.remove(from, to) == 0 {
			return nil
		}
		return []string{"TS.DEL", strconv.FormatInt(from, 10), strconv.FormatInt(to, 10)}
	})
}

const errBeyondRetention engine.Error = "ERR TSDB: When a series has compactions, deleting samples or compaction buckets beyond the series retention period is not possible"

// delete removes samples and follows the rules. The call must be wide if there are any.
func (s *series) delete(c *engine.Call, from, to int64) (int, error) {
	if s.horizon() > 0 && slices.ContainsFunc(s.rules, func(r rule) bool { return r.start(from) < s.horizon() }) {
		return 0, errBeyondRetention
	}
	s.forgetExpired()
	to = min(to, s.last().time)
	deleted := s.remove(from, to)
	for i := 0; i < len(s.rules) && deleted > 0; i++ {
		r := &s.rules[i]
		// The bucket of the new last sample is open again.
		s.starve(c, r, r.start(min(from, s.last().time)), r.start(to))
		s.revise(c, r, from, to)
	}
	return deleted, nil
}
