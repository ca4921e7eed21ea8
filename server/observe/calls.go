// Package observe keeps what operators ask about the commands that have run:
// their counts and times, the slow ones, the errors and the busiest keys.
//
// Everything here is bounded in size and safe for concurrent use.
package observe

import (
	"math"
	"math/bits"
	"runtime"
	"sync"
	"time"
)

// Counts describe the calls of one command.
type Counts struct {
	// Calls leaves out the Rejected, and includes the Failed and the Slow.
	Calls, Rejected, Failed int64
	Took                    time.Duration
	SlowCounts
	Histogram Histogram
}

// SlowCounts describe the calls that went to the slow log.
type SlowCounts struct {
	Slow              int64
	SlowTook, Slowest time.Duration
}

// AddSlow notes one such call.
func (c *SlowCounts) AddSlow(took time.Duration) { c.add(SlowCounts{1, took, took}) }

func (c *SlowCounts) add(more SlowCounts) {
	c.Slow, c.SlowTook, c.Slowest = c.Slow+more.Slow, c.SlowTook+more.SlowTook, max(c.Slowest, more.Slowest)
}

// Add takes in other counts.
func (c *Counts) Add(more *Counts) {
	c.Calls, c.Rejected, c.Failed, c.Took = c.Calls+more.Calls, c.Rejected+more.Rejected, c.Failed+more.Failed, c.Took+more.Took
	c.add(more.SlowCounts)
	for i, n := range &more.Histogram {
		c.Histogram[i] += n
	}
}

// Calls counts by command id. It is in stripes, so that cores need not share one.
type Calls struct{ stripes []Stripe }

// Stripe is a part of the counts. Its user holds its lock.
type Stripe struct {
	sync.Mutex
	byID []*Counts
	_    [64]byte
}

// NewCalls makes room for that many ids.
func NewCalls(commands int) *Calls {
	c := &Calls{make([]Stripe, 4<<bits.Len(uint(runtime.GOMAXPROCS(0)-1)))}
	for i := range c.stripes {
		c.stripes[i].byID = make([]*Counts, commands)
	}
	return c
}

// Stripe returns one for any number.
func (c *Calls) Stripe(n int) *Stripe { return &c.stripes[n&(len(c.stripes)-1)] }

// Of returns a command's counts.
func (s *Stripe) Of(id int) *Counts {
	if s.byID[id] == nil {
		s.byID[id] = new(Counts)
	}
	return s.byID[id]
}

// Sum returns the counts by id, with nil for a command that has none.
func (c *Calls) Sum() []*Counts {
	sum := Stripe{byID: make([]*Counts, len(c.stripes[0].byID))}
	c.visit(func(id int, counts *Counts) { sum.Of(id).Add(counts) })
	return sum.byID
}

// Slow returns the slow calls of all commands together.
func (c *Calls) Slow() (sum SlowCounts) {
	c.visit(func(_ int, counts *Counts) { sum.add(counts.SlowCounts) })
	return sum
}

func (c *Calls) visit(see func(id int, counts *Counts)) {
	for i := range c.stripes {
		s := &c.stripes[i]
		s.Lock()
		for id, counts := range s.byID {
			if counts != nil {
				see(id, counts)
			}
		}
		s.Unlock()
	}
}

// Reset forgets every call.
func (c *Calls) Reset() {
	for i := range c.stripes {
		s := &c.stripes[i]
		s.Lock()
		clear(s.byID)
		s.Unlock()
	}
}

// Histogram counts durations in buckets that are a sixteenth as wide as their
// bounds, from 64 ns to over an hour.
type Histogram [(32 + 1) << fineBits]int64

const (
	fineBits = 4
	unitBits = 6
)

// Add counts a duration.
func (h *Histogram) Add(d time.Duration) {
	units := uint64(d) >> unitBits
	shift := bits.Len64(units >> (fineBits + 1))
	h[min(shift<<fineBits+int(units>>shift), len(h)-1)]++
}

// limit is the least duration past a bucket.
func limit(bucket int) time.Duration {
	shift := max(0, bucket>>fineBits-1)
	return time.Duration(bucket-shift<<fineBits+1) << (shift + unitBits)
}

// Under counts the durations below a limit, which is exact for a power of two.
func (h *Histogram) Under(d time.Duration) (count int64) {
	for i := 0; i < len(h) && limit(i) <= d; i++ {
		count += h[i]
	}
	return count
}

// Total counts them all.
func (h *Histogram) Total() int64 { return h.Under(math.MaxInt64) }

// Percentile returns a duration that at least that share was under.
func (h *Histogram) Percentile(percent float64) time.Duration {
	left := max(1, int64(math.Ceil(percent/100*float64(h.Total()))))
	for i, n := range h {
		if left -= n; left <= 0 {
			return limit(i)
		}
	}
	return 0
}
