package hyperloglog

import (
	"math/rand/v2"
	"testing"
)

func TestKernelsAgreeWithSingleRegisters(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for name, k := range map[string]interface {
		merge(*registers, *denseSketch)
		pack(*registers, *denseSketch)
		count(*registers) histogram
	}{"portable": portable{}, "chosen": kernel} {
		for ranks := 1; ranks <= 64; ranks++ {
			var own, other, merged registers
			var sketch, packed denseSketch
			var counts histogram
			for i := range own {
				own[i], other[i] = uint8(random.IntN(ranks)), uint8(random.IntN(ranks))
				raiseDense(sketch[:], i, other[i])
				merged[i] = max(own[i], other[i])
				counts[merged[i]]++
			}
			if k.pack(&other, &packed); packed != sketch {
				t.Fatalf("%s packs %d ranks wrongly", name, ranks)
			}
			if k.merge(&own, &sketch); own != merged {
				t.Fatalf("%s merges %d ranks wrongly", name, ranks)
			}
			if got := k.count(&own); got != counts {
				t.Fatalf("%s counts %v, not %v", name, got, counts)
			}
		}
	}
}
