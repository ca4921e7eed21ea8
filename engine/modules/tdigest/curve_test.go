package tdigest_test

import (
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/shoal/shoal/engine/enginetest"
)

func TestReadsThatRepeatAgreeWithAFreshCopy(t *testing.T) {
	n, random := enginetest.New(t), rand.New(rand.NewPCG(1, 2))
	read := func(key string) string { return n.Do("TDIGEST.QUANTILE", key, "0.01", "0.3", "0.5", "0.99").String() }
	n.Do("TDIGEST.CREATE", "d", "COMPRESSION", "30")
	for step := range 1500 {
		switch n.Do("TDIGEST.ADD", "d", strconv.Itoa(random.IntN(1000))); step {
		case 500:
			n.Do("TDIGEST.MERGE", "d", "1", "d")
		case 1000:
			read("d")
			n.Do("TDIGEST.RESET", "d")
		}
		n.Do("COPY", "d", "copy", "REPLACE")
		if first, again, want := read("d"), read("d"), read("copy"); first != want || again != want || want[0] != '[' {
			t.Fatalf("step %d: got %s and %s, want %s", step, first, again, want)
		}
	}
}
