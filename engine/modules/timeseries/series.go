// Package timeseries is the TS commands: series of samples in compressed chunks,
// found by their labels, with rules that keep aggregates of one in another.
//
// A sample past its series' retention may stay in its chunk, but nothing sees it.
// So what a series holds never depends on how it is cut into chunks.
package timeseries

import (
	"errors"
	"iter"
	"math"
	"slices"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/extension"
)

// formatVersion is far from Redis's, whose series have the same type name and another format.
const formatVersion = 1000

var seriesType = extension.NewObjectType("TSDB-TYPE", formatVersion, load)

// policy says what becomes of a sample at a time that has one.
type policy uint8

const (
	block policy = iota
	keepFirst
	keepLast
	keepMin
	keepMax
	keepSum
)

var policyNames = []string{"block", "first", "last", "min", "max", "sum"}

type label struct{ name, value string }

type series struct {
	samples
	retention int64
	policy    policy
	rules     []rule
	// A sample this near the last, in time and in value, is ignored under keepLast.
	ignoreTime  int64
	ignoreValue float64

	labels     []label
	labelBytes int
	// source is set on the destination of a rule.
	source link
	// name is the key's, once the series is placed.
	name   string
	placed bool
}

func newSeries(a *extension.Arena) *series {
	const defaultChunkBytes = 4096
	return &series{samples: samples{arena: a, chunkBytes: defaultChunkBytes}}
}

// Size counts its entries in the lane's index too.
func (s *series) Size() int {
	const seriesBytes, chunkBytes, ruleBytes, labelBytes = 320, 24, 200, 80
	return seriesBytes + len(s.name) + len(s.source.name) + cap(s.chunks)*chunkBytes + len(s.rules)*ruleBytes + len(s.labels)*labelBytes + s.labelBytes
}

func (s *series) setLabels(labels []label) {
	s.labels, s.labelBytes = labels, 0
	for _, l := range labels {
		s.labelBytes += len(l.name) + len(l.value)
	}
}

func labelValue(labels []label, name string) (string, bool) {
	if i := slices.IndexFunc(labels, func(l label) bool { return l.name == name }); i >= 0 {
		return labels[i].value, true
	}
	return "", false
}

// horizon is the earliest time that is retained.
func (s *series) horizon() int64 {
	if s.retention == 0 {
		return 0
	}
	return max(0, s.last().time-s.retention)
}

// between yields the retained samples from one time to another.
func (s *series) between(from, to int64) iter.Seq[sample] {
	return s.forward(max(from, s.horizon()), to)
}

// neighbours returns the nearest numbers before one time and after another, or nil.
func (s *series) neighbours(from, to int64) (before, after *sample) {
	for found := range s.backward(s.horizon(), from-1) {
		if !math.IsNaN(found.value) {
			before = &found
			break
		}
	}
	for found := range s.between(to, math.MaxInt64) {
		if found.time > to && !math.IsNaN(found.value) {
			return before, &found
		}
	}
	return before, nil
}

// forgetExpired goes before any change that could move the horizon back.
func (s *series) forgetExpired() { s.remove(0, s.horizon()-1) }

// retained counts the samples that can be seen.
func (s *series) retained() int {
	count := s.count
	for range s.forward(0, s.horizon()-1) {
		count--
	}
	return count
}

const (
	errTooOld    engine.Error = "ERR TSDB: Timestamp is older than retention"
	errDuplicate engine.Error = "ERR TSDB: Error at upsert, update is not supported when DUPLICATE_POLICY is set to BLOCK mode, " +
		"or either current or new value is NaN and DUPLICATE_POLICY is MAX/MIN/SUM"
)

// ignores reports whether a sample is too like the last to keep.
func (s *series) ignores(next sample, p policy) bool {
	last := s.last()
	return p == keepLast && s.source.id == 0 && !s.empty() && next.time >= last.time &&
		next.time-last.time <= s.ignoreTime && math.Abs(next.value-last.value) <= s.ignoreValue
}

// settle returns the value that a series is to have at a sample's time. It changes nothing.
func (s *series) settle(next sample, p policy) (float64, error) {
	if next.time < s.horizon() {
		return 0, errTooOld
	}
	old, exists := s.at(next.time)
	switch {
	case !exists || p == keepLast:
		return next.value, nil
	case p == keepFirst:
		return old, nil
	case p == block || math.IsNaN(old) != math.IsNaN(next.value):
		return 0, errDuplicate
	case p == keepMin:
		return min(old, next.value), nil
	case p == keepMax:
		return max(old, next.value), nil
	}
	return old + next.value, nil
}

func (s *series) store(next sample) {
	if s.put(next); s.retention != 0 {
		s.dropBefore(s.horizon())
	}
}

// Save writes the samples as one run, so equal series are saved alike.
func (s *series) Save(to *extension.Encoder) {
	raw := uint64(0)
	if s.tail.raw {
		raw = 1
	}
	for _, n := range []uint64{raw, uint64(s.chunkBytes), uint64(s.retention), uint64(s.policy), uint64(s.ignoreTime)} {
		to.Uint(n)
	}
	to.Float64(s.ignoreValue)
	to.Uint(uint64(len(s.labels)))
	for _, l := range s.labels {
		to.Bytes([]byte(l.name))
		to.Bytes([]byte(l.value))
	}
	s.source.save(to)
	to.Uint(uint64(len(s.rules)))
	for i := range s.rules {
		s.rules[i].save(to)
	}
	var writer coder
	var data []byte
	count := uint64(0)
	for next := range s.between(0, math.MaxInt64) {
		if writer.room() > len(data) {
			data = append(data, make([]byte, writer.room()+len(data)/2)...)
		}
		writer.write(data, next)
		count++
	}
	to.Uint(count)
	to.Bytes(data[:writer.bytes()])
}

var errDamaged = errors.New("the time series is damaged")

func load(from *extension.Decoder, a *extension.Arena) (*series, error) {
	if from.Version() != formatVersion {
		return nil, errors.New("a time series (TSDB-TYPE) in Redis's own format cannot be loaded")
	}
	s := newSeries(a)
	s.tail.raw, s.chunkBytes, s.retention = from.Uint() != 0, int(from.Int()), from.Int()
	s.policy, s.ignoreTime, s.ignoreValue = policy(min(from.Uint(), math.MaxUint8)), from.Int(), from.Float64()
	var labels []label
	for left := from.Uint(); left > 0 && from.Err() == nil && len(labels) <= maxLabels; left-- {
		labels = append(labels, label{string(from.Bytes()), string(from.Bytes())})
	}
	s.setLabels(labels)
	s.source = loadLink(from)
	for left := from.Uint(); left > 0 && from.Err() == nil && len(s.rules) <= maxRules; left-- {
		s.rules = append(s.rules, loadRule(from))
	}
	if !validChunkBytes(int64(s.chunkBytes)) || s.retention < 0 || s.policy > keepSum || s.ignoreTime < 0 || !(s.ignoreValue >= 0) ||
		len(labels) > maxLabels || len(s.rules) > maxRules || slices.ContainsFunc(s.rules, rule.damaged) {
		return nil, errDamaged
	}
	var reader coder
	count, run := from.Uint(), from.Bytes()
	data := slices.Concat(run, make([]byte, reader.room()))
	for ; count > 0; count-- {
		next := reader.read(data)
		if reader.bytes() > len(run) || next.time < 0 || !s.empty() && next.time <= s.last().time {
			s.Free(a)
			return nil, errDamaged
		}
		s.push(next)
	}
	return s, nil
}
