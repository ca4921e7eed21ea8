package hnsw

import "golang.org/x/sys/cpu"

func accelerated() (sets []kernelSet) {
	if cpu.X86.HasAVX2 {
		sets = append(sets, kernelSet{dotFloatsAVX2, dotBytesAVX2, differingBits})
	}
	if cpu.X86.HasAVX2 && cpu.X86.HasAVX512VNNI {
		sets = append(sets, kernelSet{dotFloatsAVX512, dotBytesVNNI, differingBits})
	}
	return sets
}

//go:noescape
func dotFloatsAVX2(query []byte, pages [][]byte, shift uint, ids []ID, sums []float32)

//go:noescape
func dotFloatsAVX512(query []byte, pages [][]byte, shift uint, ids []ID, sums []float32)

//go:noescape
func dotBytesAVX2(query []byte, pages [][]byte, shift uint, ids []ID, sums []float32)

//go:noescape
func dotBytesVNNI(query []byte, pages [][]byte, shift uint, ids []ID, sums []float32)

// prefetchRows asks for the first span bytes of some rows.
//
//go:noescape
func prefetchRows(pages [][]byte, shift uint, width, span int, ids []ID)
