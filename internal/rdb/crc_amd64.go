package rdb

import "golang.org/x/sys/cpu"

const foldBytes = 64

// foldFactors move the two halves of 16 bytes on by foldBytes. A carry-less product
// of reflected numbers adds one power of its own.
var foldFactors = [2]uint64{powerOfX(8*foldBytes + 64 - 1), powerOfX(8*foldBytes - 1)}

// powerOfX returns x to the nth, modulo the polynomial.
func powerOfX(n int) uint64 {
	power := uint64(1) << 63
	for range n {
		power = power>>1 ^ jones*(power&1)
	}
	return power
}

// checksum extends crc over p.
func checksum(crc uint64, p []byte) uint64 {
	const mostBytes = 1 << 20 // The runtime cannot interrupt assembly.
	for len(p) >= 3*foldBytes && cpu.X86.HasPCLMULQDQ {
		var rest [foldBytes]byte
		n := min(len(p), mostBytes) &^ (foldBytes - 1)
		fold(crc, p[:n], &foldFactors, &rest)
		crc, p = checksumByTables(0, rest[:]), p[n:]
	}
	return checksumByTables(crc, p)
}

// fold shortens two or more blocks to one with the same checksum.
//
//go:noescape
func fold(crc uint64, blocks []byte, factors *[2]uint64, rest *[foldBytes]byte)
