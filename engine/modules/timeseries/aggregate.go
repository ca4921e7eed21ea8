package timeseries

import (
	"math"
	"slices"

	"github.com/shoal/shoal/engine"
)

type aggregator uint8

const (
	avg aggregator = iota
	sum
	minimum
	maximum
	spread
	count
	countNaN
	countAll
	stdP
	stdS
	varP
	varS
	// Those from here on depend on the order of time, and cannot reduce a group.
	first
	last
	twa
)

var aggregatorNames = []string{"avg", "sum", "min", "max", "range", "count", "countnan", "countall", "std.p", "std.s", "var.p", "var.s", "first", "last", "twa"}

// oneOf returns the index of a word among names, or -1.
func oneOf(names []string, word []byte) int {
	return slices.IndexFunc(names, func(name string) bool { return engine.Is(word, name) })
}

// buckets cuts time into spans.
type buckets struct{ duration, align int64 }

// start returns that of a time's bucket, which may be below 0.
func (b buckets) start(time int64) int64 {
	into := (time - b.align) % b.duration
	if into < 0 {
		into += b.duration
	}
	return time - into
}

// end returns the start of the next bucket, or the last time there is.
func (b buckets) end(start int64) int64 {
	if start > math.MaxInt64-b.duration {
		return math.MaxInt64
	}
	return start + b.duration
}

// tally sums up samples that come in order of time. Its products are rounded
// before they are added, so that every kind of processor agrees on them.
type tally struct {
	numbers, nans int64
	first, last   sample
	sum, min, max float64
	// squares adds up the squared distances from the mean, and area lies under the line through the samples.
	mean, squares, area float64
}

func (t *tally) add(s sample) {
	if math.IsNaN(s.value) {
		t.nans++
		return
	}
	if t.numbers++; t.numbers == 1 {
		t.first, t.last, t.min, t.max = s, s, s.value, s.value
	}
	off := s.value - t.mean
	t.mean += off / float64(t.numbers)
	t.squares += float64(off * (s.value - t.mean))
	t.sum, t.min, t.max = t.sum+s.value, min(t.min, s.value), max(t.max, s.value)
	t.area, t.last = t.area+areaUnder(t.last, s), s
}

func areaUnder(a, b sample) float64 { return float64((a.value + b.value) / 2 * float64(b.time-a.time)) }

// onLine returns the point at a time on the line through two samples.
func onLine(a, b sample, time int64) sample {
	return sample{time, a.value + float64((b.value-a.value)*(float64(time-a.time)/float64(b.time-a.time)))}
}

// feeds reports whether the tally has anything that an aggregator looks at.
func (t *tally) feeds(a aggregator) bool {
	return t.numbers > 0 && a != countNaN || t.nans > 0 && (a == countNaN || a == countAll)
}

// frame is a bucket's span, and the nearest numbers on either side of its own, or nil.
type frame struct {
	from, to      int64
	before, after *sample
}

func (t *tally) value(a aggregator, f *frame) float64 {
	n := float64(t.numbers)
	switch {
	case a == count:
		return n
	case a == countNaN:
		return float64(t.nans)
	case a == countAll:
		return n + float64(t.nans)
	case a == sum:
		return t.sum
	case a == twa:
		return t.weighted(f)
	case t.numbers == 0 && a == last && f.before != nil:
		return f.before.value
	case t.numbers == 0:
		return math.NaN()
	case a == avg && math.IsInf(t.sum, 0):
		return t.mean
	}
	return [...]float64{
		avg: t.sum / n, minimum: t.min, maximum: t.max, spread: t.max - t.min, first: t.first.value, last: t.last.value,
		varP: t.squares / n, varS: t.squares / max(n-1, 1), stdP: math.Sqrt(t.squares / n), stdS: math.Sqrt(t.squares / max(n-1, 1)),
	}[a]
}

// weighted is the mean height of the line through the samples, over as much of the frame as it covers.
func (t *tally) weighted(f *frame) float64 {
	if t.numbers == 0 {
		if f.before == nil || f.after == nil {
			return math.NaN()
		}
		return (onLine(*f.before, *f.after, f.from).value + onLine(*f.before, *f.after, f.to).value) / 2
	}
	from, to := t.first, t.last
	if f.before != nil {
		from = onLine(*f.before, t.first, f.from)
	}
	if f.after != nil {
		to = onLine(t.last, *f.after, f.to)
	}
	if from.time == to.time {
		return t.last.value
	}
	return (areaUnder(from, t.first) + t.area + areaUnder(t.last, to)) / float64(to.time-from.time)
}
