package doc

import (
	"encoding/binary"

	"github.com/shoal/shoal/engine/extension"
)

// box is a large container. Its entries lie in order in chunks, so that a change
// moves only the bytes of one.
type box struct {
	bytes      int64 // of every block below it, and of itself
	chunks     extension.Ref
	chunkCount uint32
	count      uint32

	// An object finds a member's chunk through an index. added counts the members
	// that it has been given, including any that are gone.
	index        extension.Ref
	cells, added uint32

	// An array's chunks from gap on have yet to add owed to their counts, so that
	// a run of changes near one place need not correct all that follow each time.
	gap, owed uint32
}

// chunk is a line of a box's directory.
type chunk struct {
	ref  extension.Ref // 0 if it is empty
	size uint32
	// count is an object's members that were ever put here, or an array's
	// elements both here and in the chunks before.
	count uint32
}

// A chunk is filled until it reaches either of these.
const (
	chunkValues = 48
	chunkBytes  = 1024
)

func (x *box) directory(a *extension.Arena) []chunk {
	if x.chunkCount == 0 {
		return nil
	}
	return extension.Slice[chunk](a, x.chunks, int(x.chunkCount))
}

func (c *chunk) entries(a *extension.Arena) []byte {
	if c.ref == 0 {
		return nil
	}
	return a.Bytes(c.ref, 0, int(c.size))
}

// spliceBlock replaces remove bytes at an offset, of the size that a block holds, with
// insert arbitrary ones. It moves to another block if this one is too small or too large.
func spliceBlock(a *extension.Arena, ref *extension.Ref, size, at, remove, insert int) {
	next, old := size-remove+insert, *ref
	var from, to []byte
	if old != 0 {
		from = a.Bytes(old, 0, size)
		if room := a.Size(old); next <= room && next > max(0, room-room/8-4) {
			if insert != remove {
				copy(a.Bytes(old, 0, next)[at+insert:], from[at+remove:])
			}
			return
		}
	}
	if *ref = 0; next > 0 {
		*ref = a.Alloc(next)
		to = a.Bytes(*ref, 0, next)
		copy(to, from[:at])
		copy(to[at+insert:], from[at+remove:])
	}
	if old != 0 {
		a.Free(old)
	}
}

func (c *chunk) splice(a *extension.Arena, at, remove int, insert []byte) {
	spliceBlock(a, &c.ref, int(c.size), at, remove, len(insert))
	c.size += uint32(len(insert) - remove)
	copy(c.entries(a)[at:], insert)
}

// spliceDirectory replaces some lines with empty ones, and returns the directory.
func (x *box) spliceDirectory(a *extension.Arena, at, remove, insert int) []chunk {
	line := extension.SizeOf[chunk]()
	spliceBlock(a, &x.chunks, int(x.chunkCount)*line, at*line, remove*line, insert*line)
	x.chunkCount += uint32(insert - remove)
	directory := x.directory(a)
	clear(directory[at : at+insert])
	return directory
}

// appendStored appends a value from a Builder as a key holds it, boxing what is wide.
func appendStored(b []byte, v Value, a *extension.Arena) []byte {
	tag := v.b[0]
	if tag < tagWideArray {
		return append(b, v.b...)
	}
	var ref extension.Ref
	if tag == tagWideString {
		text := v.content()
		ref = a.Alloc(lengthBytes + len(text))
		*extension.At[uint32](a, ref) = uint32(copy(a.Bytes(ref, lengthBytes, len(text)), text))
	} else {
		before, start, values := a.Used(), len(b), 0
		for rest := v.content(); len(rest) > 0; values++ {
			entry := valueAt(rest, nil)
			b, rest = appendStored(b, entry, a), rest[len(entry.b):]
		}
		ref = a.AllocZeroed(extension.SizeOf[box]())
		x := extension.At[box](a, ref)
		if tag == tagWideArray {
			x.recut(a, 0, 0, b[start:], values)
		} else {
			x.fill(a, b[start:], values/2)
		}
		b, x.bytes = b[:start], a.Used()-before
	}
	return binary.LittleEndian.AppendUint32(append(b, tag+tagBoxedArray-tagWideArray), uint32(ref))
}

// freeValues frees the blocks that a row of values refers to.
func freeValues(b []byte, a *extension.Arena) {
	for ; len(b) > 0; b = b[lengthOf(b):] {
		v := Value{b, a}
		if !v.isBoxed() {
			continue
		}
		if v.Kind() != String {
			x := v.box()
			for _, c := range x.directory(a) {
				freeValues(c.entries(a), a)
			}
			x.empty(a)
		}
		a.Free(v.ref())
	}
}

// empty frees the box's own chunks and index.
func (x *box) empty(a *extension.Arena) {
	for _, c := range x.directory(a) {
		if c.ref != 0 {
			a.Free(c.ref)
		}
	}
	for _, ref := range [...]extension.Ref{x.chunks, x.index} {
		if ref != 0 {
			a.Free(ref)
		}
	}
	*x = box{bytes: x.bytes}
}

// compact offers a boxed value's blocks to the arena. Each level keeps its chunk and
// its offset there in the cursor. Levels past the cursor's end are done in one step.
func (v Value) compact(at extension.Cursor) (done bool) {
	a, ref := v.arena, v.ref()
	if a.Move(&ref) {
		v.setRef(ref)
	}
	if v.Kind() == String {
		return true
	}
	x := v.box()
	a.Move(&x.chunks)
	a.Move(&x.index)
	resumable, here, below := len(at) > 0, new(uint64), at
	if resumable {
		here, below = &at[0], at[1:]
	}
	directory := x.directory(a)
	for i := *here >> 32; i < uint64(len(directory)); i = *here >> 32 {
		a.Move(&directory[i].ref)
		b := directory[i].entries(a)
		for offset := 0; offset < len(b); offset += lengthOf(b[offset:]) {
			if child := (Value{b[offset:], a}); child.isBoxed() && offset >= int(uint32(*here)) && !child.compact(below) {
				*here = i<<32 | uint64(offset)
				return false
			}
		}
		a.Spend(chunkValues / 8)
		if *here = (i + 1) << 32; resumable && a.StepOver() && int(i)+1 < len(directory) {
			return false
		}
	}
	*here = 0
	return true
}
