package backlog

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestAgainstASlice(t *testing.T) {
	noise := make([]byte, 4*ChunkBytes)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		var b Backlog
		base := random.Int64N(3) * random.Int64N(2*ChunkBytes)
		b.Reset(base)
		history := random.Int64N(2 * ChunkBytes)
		b.SetHistory(history)
		var model []byte
		var cursors []*Cursor
		db, held := NoDB, base
		for range 400 {
			end := base + int64(len(model))
			entry := noise[random.IntN(ChunkBytes):][:random.IntN(3*ChunkBytes)>>random.IntN(16)]
			if random.IntN(8) == 0 {
				entry = noise[:ChunkBytes-end%ChunkBytes]
			}
			switch random.IntN(8) {
			case 0:
				next := random.IntN(2)
				if next != db {
					model = fmt.Appendf(model, "*2\r\n$6\r\nSELECT\r\n$1\r\n%d\r\n", next)
				}
				db, model = next, append(model, entry...)
				b.Append(next, entry)
			case 1:
				db, model = NoDB, append(model, entry...)
				b.Extend(entry)
			case 2:
				at := max(base, end-random.Int64N(3*ChunkBytes))
				if c := b.Open(at); c != nil {
					cursors = append(cursors, c)
				} else if at >= held {
					t.Fatalf("seed %d: offset %d is gone, within the history from %d", seed, at, held)
				}
			case 3:
				if len(cursors) > 0 {
					cursors[0].Close()
					cursors = slices.Delete(cursors, 0, 1)
				}
			case 4:
				to := max(base, (end-random.Int64N(ChunkBytes))&^(random.Int64N(2)*(ChunkBytes-1)))
				b.Truncate(to)
				db, model, held = NoDB, model[:to-base], min(held, to)
			default:
				for _, c := range cursors {
					got := c.Peek(end)
					if !bytes.HasPrefix(model[c.Offset()-base:], got) || len(got) == 0 && c.Offset() < end {
						t.Fatalf("seed %d: wrong bytes at %d", seed, c.Offset())
					}
					c.Skip(len(got) >> random.IntN(2))
				}
			}
			if b.End() != base+int64(len(model)) || b.DB() != db {
				t.Fatalf("seed %d: ends at %d in database %d", seed, b.End(), b.DB())
			}
			held = max(held, b.End()-history)
		}
		for _, c := range cursors {
			c.Close()
		}
		if b.MappedBytes() > history+(maxSpareChunks+3)*ChunkBytes {
			t.Fatalf("seed %d: %d bytes stay mapped", seed, b.MappedBytes())
		}
		if b.Reset(0); b.MappedBytes() != 0 {
			t.Fatalf("seed %d: %d bytes leaked", seed, b.MappedBytes())
		}
	}
}

func TestAppendDoesNotAllocate(t *testing.T) {
	var b Backlog
	entry := make([]byte, 5000)
	if n := testing.AllocsPerRun(2000, func() { b.Append(0, entry); b.Append(1, entry) }); n != 0 {
		t.Fatalf("%v allocations", n)
	}
}

func BenchmarkAppend(b *testing.B) {
	var log Backlog
	entry := make([]byte, 70)
	for b.Loop() {
		log.Append(0, entry)
	}
}
