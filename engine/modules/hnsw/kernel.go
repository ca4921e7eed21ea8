package hnsw

import (
	"encoding/binary"
	"math/bits"
)

const (
	lineBytes  = 64
	floatLanes = lineBytes / 4
)

// A kernel compares a query with some rows of a table that is as wide: by their dot product or, for
// Binary, the bits that differ. Other rows than those of Binary are whole cache lines.
//
// Every version gives the same bits, or replicas would build other graphs. So floats are summed in
// 16 lanes, which are then folded in halves, and no multiplication is fused with its addition.
type kernel func(query []byte, pages [][]byte, shift uint, ids []ID, sums []float32)

// A kernelSet has a kernel for each Quant.
type kernelSet [3]kernel

var (
	portable = kernelSet{Float: dotFloats, Int8: dotBytes, Binary: differingBits}
	// usable lists the sets that this processor runs, the fastest last.
	usable  = append([]kernelSet{portable}, accelerated()...)
	kernels = usable[len(usable)-1]
)

func dotFloats(query []byte, pages [][]byte, shift uint, ids []ID, sums []float32) {
	for i, id := range ids {
		row := rowOf(pages, shift, len(query), id)
		var lanes [floatLanes]float32
		for j := range len(query) / 4 {
			lanes[j%floatLanes] += float32(floatAt(query, j) * floatAt(row, j))
		}
		for half := floatLanes / 2; half > 0; half /= 2 {
			for j := range half {
				lanes[j] += lanes[j+half]
			}
		}
		sums[i] = lanes[0]
	}
}

func dotBytes(query []byte, pages [][]byte, shift uint, ids []ID, sums []float32) {
	for i, id := range ids {
		var sum int32
		for j, b := range rowOf(pages, shift, len(query), id) {
			sum += int32(int8(b)) * int32(int8(query[j]))
		}
		sums[i] = float32(sum)
	}
}

// differingBits needs no assembly: the compiler uses each processor's population count.
func differingBits(query []byte, pages [][]byte, shift uint, ids []ID, sums []float32) {
	for i, id := range ids {
		row, sum := rowOf(pages, shift, len(query), id), 0
		for j := 0; j+8 <= len(query); j += 8 {
			sum += bits.OnesCount64(binary.LittleEndian.Uint64(query[j:j+8]) ^ binary.LittleEndian.Uint64(row[j:j+8]))
		}
		sums[i] = float32(sum)
	}
}
