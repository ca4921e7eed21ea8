package stream

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/shoal/shoal/internal/arena"
)

func TestIDTreeMatchesSlice(t *testing.T) {
	a, err := arena.New()
	if err != nil {
		t.Fatal(err)
	}
	defer a.Close()
	random := rand.New(rand.NewPCG(1, 2))
	// near returns a small number or, if odd, perhaps one beside a limit of the narrow form.
	near := func(odd bool, limit uint64) uint64 {
		if odd {
			return []uint64{0, limit, limit, 1 << 63}[random.IntN(4)] + random.Uint64N(4) - 2
		}
		return random.Uint64N(20)
	}
	for round := range 400 {
		var tree idTree[pending, shortPending]
		var model []pending
		for step := range 300 {
			odd := func() bool { return random.IntN(4) == 0 && step%50 == 49 }
			id := entryID{near(odd(), millisLimit), near(odd(), 1<<sequenceBits)}
			i, had := slices.BinarySearchFunc(model, id, func(p pending, id entryID) int { return p.id().compare(id) })
			if got, found := tree.ceiling(a, id); found != (i < len(model)) || found && got != model[i] {
				t.Fatalf("round %d: the ceiling of %v is %v", round, id, got)
			}
			got, found := tree.find(a, id)
			if found != had || had && got != model[i] {
				t.Fatalf("round %d: %v finds %v", round, id, got)
			}
			var old pending
			if random.IntN(3) == 0 {
				if old, found = tree.remove(a, id); had {
					model = slices.Delete(model, i, i+1)
				}
			} else {
				at := int64(near(odd(), releasedBit>>countBits) | random.Uint64()&releasedBit)
				p := pending{delivery{id, at}, int64(near(odd(), fatalCount) & math.MaxInt64), arena.Ref(step)}
				if old, found = tree.put(a, p); !had {
					model = slices.Insert(model, i, p)
				}
				model[i] = p
			}
			if found != had || had && old != got {
				t.Fatalf("round %d: %v held %v, want %v", round, id, old, got)
			}
		}
		if !slices.Equal(slices.Collect(tree.from(a, minID)), model) || tree.first(a) != model[0] || tree.last(a) != model[len(model)-1] {
			t.Fatalf("round %d: the items differ", round)
		}
		if tree.blocks(a, a.Free); a.Used() != 0 {
			t.Fatalf("round %d: %d bytes are left", round, a.Used())
		}
	}
}
