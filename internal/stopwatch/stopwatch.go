// Package stopwatch is a clock cheap enough to read for every command. It is for
// statistics only: it may run a few parts in ten thousand off, and nothing
// guarantees that two processors agree on it.
package stopwatch

import (
	"math"
	"math/bits"
	"time"
)

var epoch = time.Now()

// scale is the nanoseconds in a tick, with scaleBits bits of fraction.
var scale = calibrate()

const scaleBits = 32

// Now returns the time since some moment in the past.
func Now() time.Duration {
	high, low := bits.Mul64(ticks(), scale)
	return time.Duration(high<<(64-scaleBits) | low>>scaleBits)
}

// Since returns the time since an earlier Now, and never less than zero.
func Since(then time.Duration) time.Duration { return max(0, Now()-then) }

func calibrate() uint64 {
	firstTicks, first := readBoth()
	time.Sleep(time.Millisecond)
	lastTicks, last := readBoth()
	return uint64(float64(last-first) / float64(lastTicks-firstTicks) * (1 << scaleBits))
}

// readBoth takes the closest of several tries, since any one may be interrupted.
func readBoth() (at uint64, elapsed time.Duration) {
	closest := uint64(math.MaxUint64)
	for range 8 {
		before, now, after := ticks(), time.Since(epoch), ticks()
		if gap := after - before; gap < closest {
			closest, at, elapsed = gap, before+gap/2, now
		}
	}
	return at, elapsed
}
