package engine

import (
	"encoding/binary"

	"github.com/shoal/shoal/internal/arena"
)

// A record is one key, in one block:
//
//	short: header | name | value
//	long:  header | lengths | deadline, if any | name | value
//
// A string with no deadline, a name under 32 bytes and a value under 30 is short,
// and has both lengths in its header. The value lengths 30 and 31 stand for a
// binary integer of 4 and 8 bytes. A long record's lengths take one 32-bit word
// (12 bits and 20), or two if it is wide.
//
// A header is, from the low bit: a stamp for the Policy (20 bits), the snapshot
// parity, the long bit, and then either the two lengths (5 bits each) or the
// type (5), the form (3), the deadline bit and the wide bit.
type header uint32

// DeadlineBytes is what a deadline adds to a long record.
const DeadlineBytes = 8

const (
	stampMask   header = 1<<20 - 1
	parityBit   header = 1 << 20
	longBit     header = 1 << 21
	deadlineBit header = 1 << 30
	wideBit     header = 1 << 31

	lowFieldShift, highFieldShift = 22, 27

	shortLengthMask = 31
	shortInteger    = 30
	typeMask        = 31
	formMask        = 7
	nameLengthBits  = 12
	valueLengthBits = 20
)

// layout is a decoded header.
type layout struct {
	header                header
	nameAt                uint32
	nameBytes, valueBytes uint32
}

func newLayout(t Type, form Form, nameBytes, valueBytes int, hasDeadline bool) layout {
	l := layout{nameAt: 4, nameBytes: uint32(nameBytes), valueBytes: uint32(valueBytes)}
	if t == String && !hasDeadline && nameBytes <= shortLengthMask && valueBytes < shortInteger {
		switch form {
		case 0:
			l.header = header(nameBytes<<lowFieldShift | valueBytes<<highFieldShift)
			return l
		case binaryInteger:
			l.header = header(nameBytes<<lowFieldShift | (shortInteger+valueBytes/8)<<highFieldShift)
			return l
		}
	}
	l.header, l.nameAt = longBit|header(t)<<lowFieldShift|header(form)<<highFieldShift, 8
	if nameBytes>>nameLengthBits|valueBytes>>valueLengthBits != 0 {
		l.header, l.nameAt = l.header|wideBit, 12
	}
	if hasDeadline {
		l.header, l.nameAt = l.header|deadlineBit, l.nameAt+DeadlineBytes
	}
	return l
}

func readLayout(words *[3]uint32) layout {
	h := header(words[0])
	if h&longBit == 0 {
		valueBytes := uint32(h >> highFieldShift)
		if valueBytes >= shortInteger {
			valueBytes = 4 << (valueBytes & 1)
		}
		return layout{h, 4, uint32(h>>lowFieldShift) & shortLengthMask, valueBytes}
	}
	deadlineBytes := uint32(h&deadlineBit) >> 27
	if h&wideBit == 0 {
		return layout{h, 8 + deadlineBytes, words[1] & (1<<nameLengthBits - 1), words[1] >> nameLengthBits}
	}
	return layout{h, 12 + deadlineBytes, words[1], words[2]}
}

// write fills in all of a record that comes before its name.
func (l layout) write(record []byte, deadline int64) {
	binary.NativeEndian.PutUint32(record, uint32(l.header))
	switch {
	case l.header&longBit == 0:
		return
	case l.header&wideBit == 0:
		binary.NativeEndian.PutUint32(record[4:], l.nameBytes|l.valueBytes<<nameLengthBits)
	default:
		binary.NativeEndian.PutUint32(record[4:], l.nameBytes)
		binary.NativeEndian.PutUint32(record[8:], l.valueBytes)
	}
	if l.header&deadlineBit != 0 {
		binary.NativeEndian.PutUint64(record[l.nameAt-8:], uint64(deadline))
	}
}

func (l layout) valueAt() int { return int(l.nameAt) + int(l.nameBytes) }
func (l layout) size() int    { return l.valueAt() + int(l.valueBytes) }

func (h header) kind() (Type, Form) {
	switch {
	case h&longBit != 0:
		return Type(h >> lowFieldShift & typeMask), Form(h >> highFieldShift & formMask)
	case h>>highFieldShift >= shortInteger:
		return String, binaryInteger
	}
	return String, 0
}

func (h header) hasDeadline() bool { return h&(longBit|deadlineBit) == longBit|deadlineBit }

// record is a decoded record.
type record struct {
	layout
	ref arena.Ref
}

func readRecord(a *arena.Arena, ref arena.Ref) record {
	return record{readLayout(arena.At[[3]uint32](a, ref)), ref}
}

func recordName(a *arena.Arena, ref arena.Ref) []byte {
	if h := *arena.At[header](a, ref); h&longBit == 0 {
		return a.Bytes(ref, 4, int(h>>lowFieldShift&shortLengthMask))
	}
	l := readLayout(arena.At[[3]uint32](a, ref))
	return a.Bytes(ref, int(l.nameAt), int(l.nameBytes))
}

func (r *record) name(a *arena.Arena) []byte { return a.Bytes(r.ref, int(r.nameAt), int(r.nameBytes)) }

func (r *record) value(a *arena.Arena) Value {
	t, form := r.header.kind()
	return Value{Bytes: a.Bytes(r.ref, r.valueAt(), int(r.valueBytes)), Arena: a, Type: t, Form: form}
}

// shownValue is value for those outside the package, who never see a binary
// integer. Its digits are valid until the next call for the arena.
func (r *record) shownValue(a *arena.Arena) Value {
	v := r.value(a)
	if v.isBinary() {
		v.spell(a.Scratch[:0])
	}
	return v
}

func (r *record) deadline(a *arena.Arena) int64 {
	if !r.header.hasDeadline() {
		return 0
	}
	return int64(binary.NativeEndian.Uint64(a.Bytes(r.ref, int(r.nameAt)-8, 8)))
}

func (r *record) setHeader(a *arena.Arena, h header) {
	r.header = h
	*arena.At[header](a, r.ref) = h
}
