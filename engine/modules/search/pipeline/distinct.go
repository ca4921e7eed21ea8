package pipeline

import (
	"bytes"
	"math"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/shoal/shoal/engine/modules/search/expr"
)

// encode lends a value's encoding until the next call.
func (m *meter) encode(v *expr.Value) []byte {
	m.encoded = v.Append(m.encoded[:0])
	return m.encoded
}

// valueSet holds each of its values once.
type valueSet struct {
	meter  *meter
	seen   map[string]struct{}
	values []expr.Value
}

func (s *valueSet) include(v *expr.Value) {
	id := s.meter.encode(v)
	if _, ok := s.seen[string(id)]; ok {
		return
	}
	if s.seen == nil {
		s.seen = map[string]struct{}{}
		s.meter.grow(192)
	}
	s.seen[string(id)], s.values = struct{}{}, append(s.values, v.Clone())
	s.meter.grow(len(id) + expr.RowBytes(s.values[len(s.values)-1:]))
}

func (s *valueSet) save() []expr.Value { return s.values }

func (s *valueSet) merge(saved []expr.Value) bool {
	for i := 0; i < len(saved) && s.meter.err == nil; i++ {
		s.meter.tick(1)
		s.include(&saved[i])
	}
	return true
}

type distinctCount struct{ valueSet }

func (d *distinctCount) add(v *expr.Value, _ row) {
	if v.Kind() > expr.KindNull {
		d.include(v)
	}
}

func (d *distinctCount) result() expr.Value { return expr.Number(float64(len(d.values))) }

// distinctList is TOLIST, which takes an array's items one by one.
type distinctList struct{ valueSet }

func (d *distinctList) add(v *expr.Value, _ row) {
	if v.Kind() == expr.KindArray {
		d.merge(v.Items())
	} else if v.Kind() != expr.KindMissing {
		d.include(v)
	}
}

func (d *distinctList) result() expr.Value {
	sortMetered(d.meter, d.values, func(a, b expr.Value) int {
		if order := expr.Compare(&a, &b); order != 0 {
			return order
		}
		return bytes.Compare(a.Append(nil), b.Append(nil)) // They are shown differently.
	})
	return expr.Array(d.values)
}

// estimateHashes makes an estimate exact below it, and about 3% off above.
const estimateHashes = 1024

// distinctEstimate keeps the least hashes of its values. The closer together
// they lie, the more values there are.
type distinctEstimate struct {
	meter *meter
	least []uint64 // Sorted.
}

func (d *distinctEstimate) include(hash uint64) {
	isFull := len(d.least) == estimateHashes
	if isFull && hash >= d.least[estimateHashes-1] {
		return
	}
	at, found := slices.BinarySearch(d.least, hash)
	if found {
		return
	}
	if isFull {
		d.least = d.least[:estimateHashes-1]
	} else {
		d.meter.grow(8)
	}
	d.least = slices.Insert(d.least, at, hash)
}

func (d *distinctEstimate) add(v *expr.Value, _ row) {
	if v.Kind() > expr.KindNull {
		d.include(xxh3.Hash(d.meter.encode(v)))
	}
}

func (d *distinctEstimate) save() []expr.Value {
	return packWords(d.least, func(hash uint64) uint64 { return hash })
}

func (d *distinctEstimate) merge(saved []expr.Value) bool { return unpackWords(saved, d.include) }

func (d *distinctEstimate) result() expr.Value {
	if len(d.least) < estimateHashes {
		return expr.Number(float64(len(d.least)))
	}
	return expr.Number(math.Round((estimateHashes - 1) * 0x1p64 / float64(d.least[estimateHashes-1])))
}
