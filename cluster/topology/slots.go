package topology

import (
	"fmt"
	"strconv"

	"github.com/shoal/shoal/internal/hashslot"
)

// Range is the slots from First to Last, both included.
type Range struct{ First, Last int }

// Len returns how many slots the range holds.
func (r Range) Len() int { return r.Last - r.First + 1 }

// Has reports whether slot is in the range.
func (r Range) Has(slot int) bool { return r.First <= slot && slot <= r.Last }

// String writes the range as CLUSTER NODES does.
func (r Range) String() string {
	if r.First == r.Last {
		return strconv.Itoa(r.First)
	}
	return fmt.Sprintf("%d-%d", r.First, r.Last)
}

func (r Range) valid() bool { return 0 <= r.First && r.First <= r.Last && r.Last < hashslot.Count }

// SetOf returns the slots in ranges.
func SetOf(ranges []Range) *hashslot.Set {
	set := new(hashslot.Set)
	for _, r := range ranges {
		for slot := r.First; slot <= r.Last; slot++ {
			set.Add(slot)
		}
	}
	return set
}

// RangesOf returns the fewest ranges that hold the slots that has accepts.
func RangesOf(has func(slot int) bool) []Range {
	var ranges []Range
	for slot := range hashslot.Count {
		if !has(slot) {
			continue
		}
		if n := len(ranges); n > 0 && ranges[n-1].Last == slot-1 {
			ranges[n-1].Last = slot
		} else {
			ranges = append(ranges, Range{slot, slot})
		}
	}
	return ranges
}
