// Package trace makes seeded sequences of requests to a cache, as key numbers.
package trace

import (
	"math"
	"math/rand/v2"
	"slices"
)

// Names lists the traces.
var Names = []string{"zipf", "zipf-scans", "long-scans", "drifting", "shifting", "recency"}

// New returns a trace over about that many keys, made for a cache of a tenth of them.
//
//	zipf        popularity falls as 1/rank^0.99, and never changes
//	zipf-scans  the same, but a sixth of the requests are runs through other keys, none read twice
//	long-scans  the same, but each run is twice as long as the cache rather than half
//	drifting    the same popularity, but a new key takes the top rank every 20 requests
//	shifting    the same popularity, but all ranks go to other keys after each keys/2 requests
//	recency     one request in ten is for a new key, and the rest for one that is
//	            on average keys/25 places back among the new ones
func New(name string, keys, length int) []int {
	random := rand.New(rand.NewPCG(1, 2))
	weights := make([]float64, keys+1)
	for rank := 1; rank <= keys; rank++ {
		weights[rank] = weights[rank-1] + math.Pow(float64(rank), -0.99)
	}
	rank := func() int {
		at, _ := slices.BinarySearch(weights[1:], random.Float64()*weights[keys])
		return at
	}
	requests, fresh := make([]int, length), keys
	scan := map[string]int{"zipf-scans": keys / 20, "long-scans": keys / 5}[name]
	for i := range requests {
		switch {
		case scan > 0 && i/scan%6 == 5, name == "recency" && random.IntN(10) == 0:
			fresh++
			requests[i] = fresh
		case name == "recency":
			requests[i] = max(0, fresh-int(random.ExpFloat64()*float64(keys)/25))
		case name == "drifting":
			requests[i] = keys + i/20 - rank()
		case name == "shifting":
			requests[i] = i/(keys/2)*keys + rank()
		default:
			requests[i] = rank()
		}
	}
	return requests
}
