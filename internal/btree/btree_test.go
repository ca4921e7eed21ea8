package btree

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/shoal/shoal/internal/arena"
)

func TestTreeMatchesSortedSlice(t *testing.T) {
	a, err := arena.New()
	if err != nil {
		t.Fatal(err)
	}
	defer a.Close()
	const span = 30_000
	at := func(n int) Probe[int] { return func(item *int) int { return *item - n } }
	for name, order := range map[string]func(*rand.Rand, int) int{
		"rising":  func(_ *rand.Rand, step int) int { return step },
		"falling": func(_ *rand.Rand, step int) int { return span - 1 - step },
		"random":  func(random *rand.Rand, _ int) int { return random.IntN(span) },
	} {
		var items Tree[int]
		var model []int
		random := rand.New(rand.NewPCG(1, 2))
		for step := range 3 * span {
			n := order(random, step%span)
			i, had := slices.BinarySearch(model, n)
			var found bool
			if step < span || step%7 == 0 {
				if found = items.Insert(a, at(n), n) != nil; !had {
					model = slices.Insert(model, i, n)
				}
			} else if _, found = items.Remove(a, at(n)); had {
				model = slices.Delete(model, i, i+1)
			}
			n = random.IntN(span)
			i, has := slices.BinarySearch(model, n)
			is := func(item *int, i int) bool {
				return item == nil && (i < 0 || i >= len(model)) || item != nil && *item == model[i]
			}
			below := i - 1
			if has {
				below = i
			}
			if found != had || int(items.count) != len(model) || (items.Find(a, at(n)) != nil) != has || !is(items.Ceiling(a, at(n)), i) ||
				!is(items.Floor(a, at(n)), below) || !is(items.First(a), 0) || !is(items.Last(a), len(model)-1) {
				t.Fatalf("%s, step %d: the tree differs around %d", name, step, n)
			}
			if used := a.Used(); used > int64(32*len(model)+4096) {
				t.Fatalf("%s, step %d: %d items take %d bytes", name, step, len(model), used)
			}
		}
		var all []int
		for item := range items.From(a, nil) {
			all = append(all, *item)
		}
		if items.Blocks(a, a.Free); !slices.Equal(all, model) || a.Used() != 0 {
			t.Fatalf("%s: the items differ, or %d bytes were never freed", name, a.Used())
		}
	}
}
