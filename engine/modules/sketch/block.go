package sketch

import (
	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/extension"
)

// MaxBlockBytes is the largest table, since each is saved as one string.
const MaxBlockBytes = engine.MaxStringBytes

// Fits reports whether one more table of that size may be allocated.
func Fits(c *engine.Call, bytes float64) bool {
	return bytes <= MaxBlockBytes && c.Reserve(int64(bytes)) == nil
}

// Block is a table in the arena.
type Block struct {
	address extension.Address
	Ref     extension.Ref
	Len     uint32
}

// NewBlock allocates zeros.
func NewBlock(a *extension.Arena, bytes int) Block {
	ref := a.AllocZeroed(bytes)
	return Block{a.Address(ref), ref, uint32(bytes)}
}

// Bytes returns the table.
func (b *Block) Bytes(a *extension.Arena) []byte { return a.Bytes(b.Ref, 0, int(b.Len)) }

// Prefetch is safe whatever the block's fields hold.
func (b *Block) Prefetch(offset uint64) { b.address.Prefetch(offset) }

// Move offers the block for compaction.
func (b *Block) Move(a *extension.Arena) {
	if a.Move(&b.Ref) {
		b.address = a.Address(b.Ref)
	}
}

// Blocks returns a value's block of that index, or nil after the last.
type Blocks func(v engine.Value, index int) *Block

// NewType registers a type whose values refer only to these blocks.
func (blocks Blocks) NewType(t extension.Type) engine.Type {
	t.Free = func(v engine.Value) {
		for b := range blocks.all(v) {
			v.Arena.Free(b.Ref)
		}
	}
	t.Size = func(v engine.Value) (bytes int) {
		for b := range blocks.all(v) {
			bytes += v.Arena.Size(b.Ref)
		}
		return bytes
	}
	t.Compact = func(v engine.Value, _ extension.Cursor) bool {
		for b := range blocks.all(v) {
			b.Move(v.Arena)
		}
		return true
	}
	return extension.NewType(t)
}

func (blocks Blocks) all(v engine.Value) func(yield func(*Block) bool) {
	return func(yield func(*Block) bool) {
		for i := 0; ; i++ {
			if b := blocks(v, i); b == nil || !yield(b) {
				return
			}
		}
	}
}

// Len returns the bytes of a value and its blocks, before the arena rounds them.
func (blocks Blocks) Len(v engine.Value) uint64 {
	bytes := uint64(len(v.Bytes))
	for b := range blocks.all(v) {
		bytes += uint64(b.Len)
	}
	return bytes
}

// From returns the rest of the block that holds a position, or nil. The blocks' bytes are numbered from 1.
func (blocks Blocks) From(v engine.Value, position int64) []byte {
	if position < 1 {
		return nil
	}
	for b := range blocks.all(v) {
		if position <= int64(b.Len) {
			return b.Bytes(v.Arena)[position-1:]
		}
		position -= int64(b.Len)
	}
	return nil
}

// Chunk returns what SCANDUMP gives at a position, and the next one. Both are zero at the end.
func (blocks Blocks) Chunk(v engine.Value, position int64) (next int64, chunk []byte) {
	const chunkBytes = 16 << 20
	if chunk = blocks.From(v, position); chunk == nil {
		return 0, nil
	}
	chunk = chunk[:min(len(chunk), chunkBytes)]
	return position + int64(len(chunk)), chunk
}

// IsTable reports whether saved bytes are a table of the shape that they claim.
func IsTable(saved []byte, width, depth, cellBytes uint64) bool {
	return len(saved) > 0 && len(saved) <= MaxBlockBytes && width <= MaxBlockBytes && depth <= MaxDepth && width*depth*cellBytes == uint64(len(saved))
}
