package backlog

import (
	"slices"
	"sync/atomic"
)

// Cursor is one reader's place. It keeps what lies ahead of it in memory. Only
// Offset may be called by anyone but its owner.
type Cursor struct {
	b      *Backlog
	offset atomic.Int64 // written under b.mu
}

// Open returns a cursor at offset, or nil if the backlog does not hold it.
func (b *Backlog) Open(offset int64) *Cursor {
	b.mu.Lock()
	defer b.mu.Unlock()
	if offset < b.Start() || offset > b.end.Load() {
		return nil
	}
	c := &Cursor{b: b}
	c.offset.Store(offset)
	b.cursors = append(b.cursors, c)
	b.findOldest()
	return c
}

// Offset returns the cursor's place.
func (c *Cursor) Offset() int64 { return c.offset.Load() }

// Peek returns some of the bytes between the cursor and limit, or none if there
// are none. They are valid until Skip or Close.
func (c *Cursor) Peek(limit int64) []byte {
	b, offset := c.b, c.offset.Load()
	n := min(limit, b.end.Load()) - offset
	if n <= 0 {
		return nil
	}
	b.mu.Lock()
	rest := b.chunks[offset/ChunkBytes-b.Start()/ChunkBytes][offset%ChunkBytes:]
	b.mu.Unlock()
	return rest[:min(n, int64(len(rest)))]
}

// Skip moves past n bytes that Peek returned.
func (c *Cursor) Skip(n int) {
	b := c.b
	b.mu.Lock()
	c.offset.Add(int64(n))
	b.findOldest()
	b.trim()
	b.mu.Unlock()
}

// Close lets go of the backlog.
func (c *Cursor) Close() {
	b := c.b
	b.mu.Lock()
	defer b.mu.Unlock()
	b.cursors = slices.DeleteFunc(b.cursors, func(other *Cursor) bool { return other == c })
	b.findOldest()
	b.trim()
}
