package hnsw

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestKernelsGiveTheSameBits(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	t.Logf("%d sets of kernels", len(usable))
	for _, width := range []int{64, 128, 192, 3072, MaxDim} {
		for quant := range Binary + 1 {
			const shift = 2
			pages := [][]byte{make([]byte, width<<shift), make([]byte, width<<shift), make([]byte, width<<shift)}
			for _, page := range pages {
				for i := 0; i < len(page); i += 4 {
					word := random.Uint32()
					if quant == Float {
						word = math.Float32bits(float32(random.NormFloat64()))
					}
					binary.LittleEndian.PutUint32(page[i:], word)
				}
			}
			if quant == Int8 { // The largest sums.
				copy(pages[0], slices.Concat(slices.Repeat([]byte{0x80}, width), slices.Repeat([]byte{0x7f}, width)))
			}
			for _, ids := range [][]ID{nil, {5}, {11, 0, 1, 4, 3, 8, 7, 7, 2}} {
				prefetchRows(pages, shift, width, min(width, prefetchBytes), ids)
				for query := range ID(4) {
					run := func(set kernelSet) []float32 {
						sums := make([]float32, len(ids)+1)
						set[quant](rowOf(pages, shift, width, query), pages, shift, ids, sums[:len(ids)])
						return sums
					}
					for i, set := range usable {
						if got, want := run(set), run(portable); !slices.Equal(got, want) {
							t.Fatalf("set %d, quantization %d, width %d: got %v, want %v", i, quant, width, got, want)
						}
					}
				}
			}
		}
	}
}
