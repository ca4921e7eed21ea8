package hash

import (
	"bytes"
	"encoding/binary"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/dict"
)

// A stamped hash is a header and a packed dict, in which each value ends in a
// stamp: its deadline, or one zero byte. The header holds a time no later than
// any of the deadlines, and how many there are.
const (
	timedAt            = deadlineBytes
	stampedHeaderBytes = timedAt + 2
	firstStampedAt     = stampedHeaderBytes + dict.CountBytes
)

func addToCount(b []byte, change int) uint16 {
	count := binary.NativeEndian.Uint16(b) + uint16(change)
	binary.NativeEndian.PutUint16(b, count)
	return count
}

func unstamp(value []byte) content {
	if last := len(value) - 1; value[last] == 0 {
		return content{value: value[:last]}
	}
	end := len(value) - deadlineBytes
	return content{value[:end], readDeadline(value[end:])}
}

func (held content) stampedBytes() int {
	if held.deadline == 0 {
		return len(held.value) + 1
	}
	return len(held.value) + deadlineBytes
}

func (held content) timed() int { return int(min(held.deadline, 1)) }

func stampedSize(field []byte, held content) int {
	return dict.Size(field) + dict.SizeOf(held.stampedBytes())
}

// writeStamped returns the rest of b.
func writeStamped(b, field []byte, held content) []byte {
	b = dict.Put(b, field)
	b = b[binary.PutUvarint(b, uint64(held.stampedBytes())):]
	if stamp := b[copy(b, held.value):]; held.deadline == 0 {
		stamp[0] = 0
	} else {
		writeDeadline(stamp, held.deadline)
	}
	return b[held.stampedBytes():]
}

// stampAll makes a packed hash stamped.
func stampAll(k *engine.Key) {
	old, size := engine.Value{Bytes: bytes.Clone(k.Bytes)}, firstStampedAt
	for field, held := range (entries{&old}).all {
		size += stampedSize(field, held)
	}
	b := k.Reform(stamped, size)
	clear(b[:firstStampedAt])
	addToCount(b[stampedHeaderBytes:], dict.Len(&old))
	b = b[firstStampedAt:]
	for field, held := range (entries{&old}).all {
		b = writeStamped(b, field, held)
	}
}

// findStamped also returns where the entry starts and ends, or would be added.
func findStamped(b, field []byte) (held content, at, end int, ok bool) {
	if at, _ = dict.Search(b, firstStampedAt, field, dict.StoredTrailer); at == 0 {
		return content{}, len(b), len(b), false
	}
	value, end := dict.Cut(b, at+dict.Size(field))
	return unstamp(value), at, end, true
}

// putStamped does nothing if the field does not fit.
func putStamped(k *engine.Key, field []byte, held content, limit dict.Limit) (added, fits bool) {
	old, at, end, had := findStamped(k.Bytes, field)
	count, size := length(&k.Value), stampedSize(field, held)
	if !had {
		count++
	}
	if !limit.Allows(max(len(field), len(held.value)), len(k.Bytes)+size) || !had && !limit.AllowsEntries(count) {
		return false, false
	}
	if size == end-at {
		writeStamped(k.Bytes[at:], field, held)
		k.Changed()
	} else {
		writeStamped(k.Splice(at, end-at, size), field, held)
	}
	binary.NativeEndian.PutUint16(k.Bytes[stampedHeaderBytes:], uint16(count))
	if held.deadline != 0 && (k.Form == stamped || held.deadline < readDeadline(k.Bytes)) {
		writeDeadline(k.Bytes, held.deadline)
		k.NoteDue(held.deadline)
	}
	countTimed(k, held.timed()-old.timed())
	return !had, true
}

func countTimed(k *engine.Key, change int) {
	k.SetForm(stamped | engine.Form(min(addToCount(k.Bytes[timedAt:], change), 1))*engine.Perishing)
}

func removeStamped(k *engine.Key, field []byte) bool {
	old, at, end, had := findStamped(k.Bytes, field)
	if had && length(&k.Value) == 1 {
		k.Delete()
	} else if had {
		k.Splice(at, end-at, 0)
		addToCount(k.Bytes[stampedHeaderBytes:], -1)
		countTimed(k, -old.timed())
	}
	return had
}

// unpack gives a hash one of the large forms, if it has none.
func unpack(k *engine.Key) {
	if !isStamped(&k.Value) {
		dict.Unpack(k)
		return
	}
	var o order
	for field, held := range (entries{&k.Value}).all {
		o.put(k.Arena, field, held)
	}
	o.store(k)
}
