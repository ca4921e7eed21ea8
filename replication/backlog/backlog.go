// Package backlog holds the recent end of the log in memory, outside Go's heap.
//
// Invariants:
//   - The bytes from Start to End are held, and every open Cursor is in between.
//   - Bytes at or past a Cursor stay in place, so its owner reads them unlocked.
//
// Nothing here waits but for the lock, which Append holds for as long as an entry
// takes to copy; the methods that only report do not take it. The bound on its size is the caller's to keep, by holding
// writers back while End is too far past Oldest.
package backlog

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/tidwall/redcon"
	"golang.org/x/sys/cpu"
	"golang.org/x/sys/unix"

	"github.com/shoal/shoal/internal/eager"
)

const (
	// ChunkBytes is the unit of memory, and the most that Peek returns.
	ChunkBytes = 256 << 10
	// maxSpareChunks spares a steady stream the cost of mapping and faulting.
	maxSpareChunks = 16

	// NoDB is the stream's database when the next entry must name its own.
	NoDB = -1
)

// Backlog is a window on a stream of bytes. The zero value is empty at offset 0.
type Backlog struct {
	// Every Append writes these, so they keep to themselves.
	_    cpu.CacheLinePad
	mu   sync.Mutex
	end  atomic.Int64 // written under mu
	room []byte       // the unwritten part of the last chunk
	_    cpu.CacheLinePad

	oldest atomic.Int64 // written under mu; valid while pinned
	pinned atomic.Bool
	mapped atomic.Int64
	start  atomic.Int64 // written under mu
	// history is how much is kept behind End for readers yet to come.
	history atomic.Int64

	// mu guards the rest.
	db int
	// chunks[i] holds the offsets of chunk number start/ChunkBytes + i.
	chunks  [][]byte
	spare   [][]byte
	cursors []*Cursor
	scratch [48]byte
}

// Append adds an entry that runs in database db, and returns the new End.
func (b *Backlog) Append(db int, entry []byte) int64 {
	if !b.mu.TryLock() {
		eager.Lock(&b.mu)
	}
	end := b.end.Load()
	if db != b.db {
		b.db = db
		command := redcon.AppendBulkString(redcon.AppendArray(b.scratch[:0], 2), "SELECT")
		var digits [20]byte
		end = b.put(end, redcon.AppendBulk(command, strconv.AppendInt(digits[:0], int64(db), 10)))
	}
	end = b.put(end, entry)
	b.end.Store(end)
	b.mu.Unlock()
	return end
}

// Extend adds bytes of a stream that was made elsewhere, and returns the new End.
func (b *Backlog) Extend(p []byte) int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.db = NoDB
	end := b.put(b.end.Load(), p)
	b.end.Store(end)
	return end
}

func (b *Backlog) put(end int64, p []byte) int64 {
	for {
		n := copy(b.room, p)
		b.room, end = b.room[n:], end+int64(n)
		if n == len(p) {
			return end
		}
		p = p[n:]
		b.trim()
		chunk := b.newChunk()
		b.chunks = append(b.chunks, chunk)
		b.room = chunk[end%ChunkBytes:]
	}
}

func (b *Backlog) newChunk() []byte {
	if last := len(b.spare) - 1; last >= 0 {
		chunk := b.spare[last]
		b.spare = b.spare[:last]
		return chunk
	}
	chunk, err := unix.Mmap(-1, 0, ChunkBytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		panic("backlog: out of memory: " + err.Error())
	}
	b.mapped.Add(ChunkBytes)
	return chunk
}

func (b *Backlog) release(chunks [][]byte, maxSpare int) {
	for _, chunk := range chunks {
		if len(b.spare) < maxSpare {
			b.spare = append(b.spare, chunk)
			continue
		}
		if err := unix.Munmap(chunk); err != nil {
			panic("backlog: " + err.Error())
		}
		b.mapped.Add(-ChunkBytes)
	}
}

// trim releases the chunks that neither a cursor nor the history needs.
func (b *Backlog) trim() {
	keep := min(b.Oldest(), b.end.Load()-b.history.Load())
	if n := keep/ChunkBytes - b.Start()/ChunkBytes; n > 0 {
		b.release(b.chunks[:n], maxSpareChunks)
		b.chunks = b.chunks[:copy(b.chunks, b.chunks[n:])]
		b.start.Store(keep - keep%ChunkBytes)
	}
}

// End returns the offset after the last byte.
func (b *Backlog) End() int64 { return b.end.Load() }

// Oldest returns the offset of the hindmost cursor, or math.MaxInt64.
func (b *Backlog) Oldest() int64 {
	if !b.pinned.Load() {
		return math.MaxInt64
	}
	return b.oldest.Load()
}

// MappedBytes returns the memory in use.
func (b *Backlog) MappedBytes() int64 { return b.mapped.Load() }

// Start returns the offset of the first byte held.
func (b *Backlog) Start() int64 { return b.start.Load() }

// DB returns the database that Append left the stream in, or NoDB.
func (b *Backlog) DB() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.db
}

// SetHistory keeps at least n bytes behind End from now on.
func (b *Backlog) SetHistory(n int64) { b.history.Store(n) }

// Truncate moves End back, and with it any cursor beyond. Those cursors' owners
// must not be reading.
func (b *Backlog) Truncate(end int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if end > b.end.Load() {
		panic(fmt.Sprintf("backlog: truncating %d bytes to %d", b.end.Load(), end))
	}
	b.db, b.room = NoDB, nil
	keep := 0
	if end <= b.Start() {
		b.start.Store(end)
	} else {
		keep = int((end-1)/ChunkBytes-b.Start()/ChunkBytes) + 1
		b.room = b.chunks[keep-1][(end-1)%ChunkBytes+1:]
	}
	b.release(b.chunks[keep:], maxSpareChunks)
	b.chunks = b.chunks[:keep]
	b.end.Store(end)
	for _, c := range b.cursors {
		c.offset.Store(min(c.offset.Load(), end))
	}
	b.findOldest()
}

// Reset empties the backlog, returns its memory and moves it to offset. No
// cursor may be open.
func (b *Backlog) Reset(offset int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.cursors) > 0 {
		panic(fmt.Sprintf("backlog: reset under %d cursors", len(b.cursors)))
	}
	b.release(slices.Concat(b.chunks, b.spare), 0)
	b.chunks, b.spare, b.room = nil, nil, nil
	b.db = NoDB
	b.start.Store(offset)
	b.end.Store(offset)
}

func (b *Backlog) findOldest() {
	oldest := int64(math.MaxInt64)
	for _, c := range b.cursors {
		oldest = min(oldest, c.offset.Load())
	}
	b.oldest.Store(oldest)
	b.pinned.Store(len(b.cursors) > 0)
}
