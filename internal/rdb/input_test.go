package rdb

import (
	"bytes"
	"runtime"
	"testing"
)

func TestLargeStringIsGatheredInLittleMoreThanItsSize(t *testing.T) {
	for size := 16 << 20; size < 64<<20; size += size / 3 {
		in := input{src: bytes.NewReader(make([]byte, size)), buf: make([]byte, 0, windowBytes)}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		got := in.bytes(uint64(size), new([]byte))
		runtime.ReadMemStats(&after)
		if spent := int(after.TotalAlloc - before.TotalAlloc); len(got) != size || spent > size+size/4 {
			t.Errorf("read %d of %d bytes, and allocated %d", len(got), size, spent)
		}
	}
}
