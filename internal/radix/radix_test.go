package radix

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestAgreesWithComparing(t *testing.T) {
	type item struct {
		number float64
		id     int
	}
	random := rand.New(rand.NewPCG(1, 2))
	edges := []float64{0, math.Copysign(0, -1), math.Inf(1), math.Inf(-1), math.MaxFloat64, math.SmallestNonzeroFloat64, -math.SmallestNonzeroFloat64}
	draws := []func() float64{
		random.NormFloat64,
		func() float64 { return float64(random.IntN(20) - 10) },
		func() float64 { return 1.7e12 + float64(random.IntN(1e6)) },
		func() float64 { return math.Ldexp(random.NormFloat64(), random.IntN(2000)-1000) },
		func() float64 { return edges[random.IntN(len(edges))] },
	}
	byID := func(a, b item) int { return a.id - b.id }
	for round := range 400 {
		items := make([]item, random.IntN(1<<(round%13)))
		for i, id := range random.Perm(len(items)) {
			draw := draws[round%len(draws)]
			if random.IntN(50) == 0 {
				draw = draws[random.IntN(len(draws))]
			}
			items[i] = item{draw(), id}
		}
		want := slices.SortedFunc(slices.Values(items), func(a, b item) int { return cmp.Or(cmp.Compare(a.number, b.number), byID(a, b)) })
		if Sort(items, func(it *item) float64 { return it.number }, byID); !slices.Equal(items, want) {
			t.Fatalf("round %d gave %v", round, items)
		}
	}
}
