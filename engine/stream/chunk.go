package stream

import (
	"bytes"
	"encoding/binary"
	"math/bits"

	"github.com/shoal/shoal/internal/arena"
	"github.com/shoal/shoal/internal/num"
	"github.com/shoal/shoal/internal/piecewise"
	"github.com/shoal/shoal/internal/resp"
)

// chunk describes a block of entries. All numbers in the block are varints.
//
//	block   count of names, the names, the entries in order
//	entry   size<<2 | flags, milliseconds past base, sequence, then size bytes:
//	        the values, if the names are the block's; or else a count and pairs
//	text    length<<1 and the bytes, or integer<<1 | 1
//
// A deleted entry stays, flagged, until the chunk's last one goes.
type chunk struct {
	base  entryID // no entry is below it
	block arena.Ref
	// These are offsets: of the first live entry, the last entry, and its end.
	head, tail, used uint32
	// hint is the entry last sought, since the next is usually soon after it.
	hint        uint32
	live, total uint32
}

const deleted, shared = 1, 2

// entry is a decoded entry, which lies in its chunk from at to end.
type entry struct {
	id            entryID
	at, body, end uint32
	flags         byte
}

func varint(b []byte, at uint32) (n uint64, next uint32) {
	for shift := 0; ; shift += 7 {
		n |= uint64(b[at]&0x7F) << (shift & 63)
		if at++; b[at-1] < 0x80 {
			return n, at
		}
	}
}

func varintBytes(n uint64) int { return (bits.Len64(n|1) + 6) / 7 }

func textHead(text []byte) uint64 {
	if len(text) > 0 && text[0]-'0' <= 9 {
		if n, ok := num.ParseInt(text); ok {
			return uint64(n)<<1 | 1
		}
	}
	return uint64(len(text)) << 1
}

// textsBytes returns the stored size of every step'th text.
func textsBytes(texts [][]byte, step int) (size int) {
	for i := 0; i < len(texts); i += step {
		head := textHead(texts[i])
		if size += varintBytes(head); head&1 == 0 {
			size += len(texts[i])
		}
	}
	return size
}

func putTexts(b []byte, texts [][]byte, step int) {
	for i := 0; i < len(texts); i += step {
		head := textHead(texts[i])
		if b = b[binary.PutUvarint(b, head):]; head&1 == 0 {
			b = b[piecewise.Copy(b, texts[i]):]
		}
	}
}

// textAt returns a text or, if that is nil, an integer.
func textAt(b []byte, at uint32) (text []byte, integer int64, next uint32) {
	head, at := varint(b, at)
	if head&1 != 0 {
		return nil, int64(head >> 1), at
	}
	next = at + uint32(head>>1)
	return b[at:next], 0, next
}

// newChunk makes a chunk that shares every step'th of names, with room to spare.
func newChunk(a *arena.Arena, base entryID, names [][]byte, step, spare int) chunk {
	count := uint64(len(names) / step)
	size := varintBytes(count) + textsBytes(names, step)
	c := chunk{base: base, block: a.Alloc(size + spare), head: uint32(size), hint: uint32(size), used: uint32(size)}
	b := c.bytes(a)
	putTexts(b[binary.PutUvarint(b, count):], names, step)
	return c
}

func (c *chunk) bytes(a *arena.Arena) []byte { return a.Bytes(c.block, 0, int(c.used)) }

func (c *chunk) resize(a *arena.Arena, size int) {
	old, b := c.block, c.bytes(a)
	c.block = a.Alloc(size)
	piecewise.Copy(c.bytes(a), b)
	a.Free(old)
}

// seal gives back the room of a chunk that will get no more entries.
func (c *chunk) seal(a *arena.Arena) {
	if arena.Round(int(c.used)) < a.Size(c.block) {
		c.resize(a, int(c.used))
	}
}

func (c *chunk) hasNames(a *arena.Arena, fields [][]byte) bool {
	b := c.bytes(a)
	count, at := varint(b, 0)
	if int(count) != len(fields)/2 {
		return false
	}
	for i := 0; i < len(fields); i += 2 {
		text, integer, next := textAt(b, at)
		if at = next; text == nil && textHead(fields[i]) != uint64(integer)<<1|1 || text != nil && !bytes.Equal(text, fields[i]) {
			return false
		}
	}
	return true
}

// add appends an entry. sameNames says that the chunk has the fields' names.
func (c *chunk) add(a *arena.Arena, id entryID, fields [][]byte, sameNames bool) {
	var buffer [4 * binary.MaxVarintLen64]byte
	texts, step, pairs := fields, 1, uint64(len(fields)/2)
	flags, countBytes := uint64(0), varintBytes(pairs)
	if sameNames {
		texts, step, flags, countBytes = fields[1:], 2, shared, 0
	}
	size := textsBytes(texts, step)
	if id.Millis == c.base.Millis {
		id.Sequence -= c.base.Sequence
	}
	head := binary.AppendUvarint(buffer[:0], uint64(countBytes+size)<<2|flags)
	head = binary.AppendUvarint(binary.AppendUvarint(head, id.Millis-c.base.Millis), id.Sequence)
	if !sameNames {
		head = binary.AppendUvarint(head, pairs)
	}
	end := int(c.used) + len(head) + size
	if end > a.Size(c.block) {
		c.resize(a, end+int(c.used)/4)
	}
	c.tail, c.used = c.used, uint32(end)
	b := c.bytes(a)[c.tail:]
	putTexts(b[copy(b, head):], texts, step)
	c.live++
	c.total++
}

// decode reads the entry at an offset of the chunk's bytes.
func (c *chunk) decode(b []byte, at uint32) entry {
	head, next := varint(b, at)
	millis, next := varint(b, next)
	sequence, next := varint(b, next)
	if millis == 0 {
		sequence += c.base.Sequence
	}
	return entry{entryID{c.base.Millis + millis, sequence}, at, next, next + uint32(head>>2), byte(head & 3)}
}

// liveFrom returns the first live entry at or past an offset.
func (c *chunk) liveFrom(b []byte, at uint32) (e entry, found bool) {
	for ; at < c.used; at = e.end {
		if e = c.decode(b, at); e.flags&deleted == 0 {
			return e, true
		}
	}
	return e, false
}

// seek returns the first live entry that is not below id.
func (c *chunk) seek(b []byte, id entryID) (entry, bool) {
	at := c.head
	if c.hint > at && !id.less(c.decode(b, c.hint).id) {
		at = c.hint
	}
	for at < c.used {
		e := c.decode(b, at)
		if !id.less(e.id) {
			c.hint = at
		}
		if e.flags&deleted == 0 && !e.id.less(id) {
			return e, true
		}
		at = e.end
	}
	return entry{}, false
}

func (c *chunk) erase(b []byte, e entry) {
	b[e.at] |= deleted
	if c.live--; e.at == c.head {
		next, _ := c.liveFrom(b, e.end)
		c.head = next.at
	}
}

// pairs returns the number of fields, and the offset of the entry's first text.
func (e entry) pairs(b []byte) (pairs uint64, at uint32) {
	if e.flags&shared == 0 {
		return varint(b, e.body)
	}
	pairs, _ = varint(b, 0)
	return pairs, e.body
}

func replyText(w *resp.Writer, b []byte, at uint32) uint32 {
	text, integer, next := textAt(b, at)
	if text == nil {
		w.BulkInt(integer)
	} else {
		w.Bulk(text)
	}
	return next
}

// reply writes the id and the fields, in an array with room for more replies.
func (e entry) reply(w *resp.Writer, b []byte, more int) {
	w.Array(2 + more)
	e.id.reply(w)
	pairs, at := e.pairs(b)
	w.Array(2 * int(pairs))
	for name := uint32(varintBytes(pairs)); at < e.end; at = replyText(w, b, at) {
		if e.flags&shared != 0 {
			name = replyText(w, b, name)
		}
	}
}
