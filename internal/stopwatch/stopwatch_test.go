package stopwatch

import (
	"testing"
	"time"
)

func TestKeepsPaceWithTheSystemClock(t *testing.T) {
	const nap = 20 * time.Millisecond
	outer, began := time.Now(), Now()
	time.Sleep(nap)
	got := Since(began)
	if most := time.Since(outer); got < nap*99/100 || got > most*101/100 {
		t.Errorf("measured %v of a wait between %v and %v", got, nap, most)
	}
}

func BenchmarkNow(b *testing.B) {
	for b.Loop() {
		Now()
	}
}

func BenchmarkSystemClock(b *testing.B) {
	for b.Loop() {
		_ = time.Since(epoch)
	}
}
