package replication

import (
	"runtime"
	"slices"
	"testing"

	"github.com/shoal/shoal/internal/resp"
)

// A node must be able to replay a value in the memory with which it took it.
func TestLargeEntryIsGatheredInOneBuffer(t *testing.T) {
	const size = 32 << 20
	n := start(t, newMachine(), withoutLog)
	p := player{applier: n.keys.NewApplier(0)}
	entry := resp.AppendCommand(nil, "SET", []byte("k"), make([]byte, size))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for piece := range slices.Chunk(entry, 64<<10) {
		must(t, p.play(piece))
	}
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > size*3/2 {
		t.Errorf("%d bytes were allocated for %d", allocated, size)
	}
	n.expect("STRLEN k", "33554432")
}
