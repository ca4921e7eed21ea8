package hnsw

// Every arm64 processor has NEON.
func accelerated() []kernelSet { return []kernelSet{{dotFloatsNEON, dotBytesNEON, differingBits}} }

//go:noescape
func dotFloatsNEON(query []byte, pages [][]byte, shift uint, ids []ID, sums []float32)

//go:noescape
func dotBytesNEON(query []byte, pages [][]byte, shift uint, ids []ID, sums []float32)

// prefetchRows asks for the first span bytes of some rows.
//
//go:noescape
func prefetchRows(pages [][]byte, shift uint, width, span int, ids []ID)
