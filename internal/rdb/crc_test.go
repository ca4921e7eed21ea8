package rdb

import (
	"hash/crc64"
	"math/rand/v2"
	"testing"
)

func TestChecksumAgreesWithTheStandardOne(t *testing.T) {
	source, table := rand.NewChaCha8([32]byte{}), crc64.MakeTable(jones)
	data := make([]byte, 2<<20+300)
	_, _ = source.Read(data)
	for size := range 601 {
		p, from := data[size%7:][:size], source.Uint64()
		if size == 600 {
			p = data
		}
		// The standard one inverts its input and its result.
		want := ^crc64.Update(^from, table, p)
		if got, plain := checksum(from, p), checksumByTables(from, p); got != want || plain != want {
			t.Fatalf("%d bytes give %x and %x, not %x", len(p), got, plain, want)
		}
	}
}
