package rdb

import (
	"encoding/binary"
	"math"

	"github.com/shoal/shoal/internal/piecewise"
)

// AppendID appends a stream's id as two numbers.
func AppendID(b []byte, id StreamID) []byte { return AppendUint(AppendUint(b, id.Millis), id.Sequence) }

// AppendRawID appends an id of a pending list.
func AppendRawID(b []byte, id StreamID) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(b, id.Millis), id.Sequence)
}

// AppendTime appends a time within a stream.
func AppendTime(b []byte, unixMillis int64) []byte {
	return binary.LittleEndian.AppendUint64(b, uint64(unixMillis))
}

// NodeWriter appends a stream's node to Buf. After Begin come the shared names
// and EndNames. Each entry is BeginEntry, its values (each after its name,
// unless the names are shared) and EndEntry. End finishes the node.
type NodeWriter struct {
	Buf []byte

	base            StreamID
	start, elements int
	entryElements   int64
}

// Begin starts a node, none of whose ids is below base.
func (w *NodeWriter) Begin(base StreamID, entries, names int) {
	w.Buf = append(AppendRawID(append(w.Buf, rawIDBytes), base), len32Bit, 0, 0, 0, 0)
	w.base, w.start, w.elements = base, len(w.Buf), 0
	w.Buf = append(w.Buf, 0, 0, 0, 0, 0, 0)
	w.Int(int64(entries))
	w.Int(0)
	w.Int(int64(names))
}

// EndNames follows the shared names.
func (w *NodeWriter) EndNames() { w.Int(0) }

// BeginEntry starts an entry of that many fields.
func (w *NodeWriter) BeginEntry(id StreamID, pairs int, shared bool) {
	if shared {
		w.Int(entryShared)
	} else {
		w.Int(0)
	}
	w.Int(int64(id.Millis - w.base.Millis))
	w.Int(int64(id.Sequence - w.base.Sequence))
	if !shared {
		w.Int(int64(pairs))
	}
	w.entryElements = entryElements(int64(pairs), shared)
}

// EndEntry follows an entry's last value.
func (w *NodeWriter) EndEntry() { w.Int(w.entryElements) }

// End fills in the node's sizes.
func (w *NodeWriter) End() {
	w.Buf = append(w.Buf, packedEnd)
	size := uint32(len(w.Buf) - w.start)
	binary.BigEndian.PutUint32(w.Buf[w.start-4:], size)
	binary.LittleEndian.PutUint32(w.Buf[w.start:], size)
	binary.LittleEndian.PutUint16(w.Buf[w.start+4:], uint16(min(w.elements, unknownCount)))
}

// Int appends a name or value that is an integer.
func (w *NodeWriter) Int(n int64) {
	w.elements++
	switch {
	case 0 <= n && n < 1<<7:
		w.Buf = append(w.Buf, byte(n), 1)
	case -1<<12 <= n && n < 1<<12:
		w.Buf = append(w.Buf, 0xC0|byte(n>>8)&0x1F, byte(n), 2)
	case math.MinInt16 <= n && n <= math.MaxInt16:
		w.Buf = append(w.Buf, listpackFixed, byte(n), byte(n>>8), 3)
	case math.MinInt32 <= n && n <= math.MaxInt32:
		w.Buf = append(binary.LittleEndian.AppendUint32(append(w.Buf, listpackFixed+2), uint32(n)), 5)
	default:
		w.Buf = append(binary.LittleEndian.AppendUint64(append(w.Buf, listpackFixed+3), uint64(n)), 9)
	}
}

// Text appends any name or value.
func (w *NodeWriter) Text(text []byte) {
	w.elements++
	b := w.Buf
	switch n := len(text); {
	case n < 1<<6:
		b = append(b, 0x80|byte(n))
	case n < 1<<12:
		b = append(b, 0xE0|byte(n>>8), byte(n))
	default:
		b = binary.LittleEndian.AppendUint32(append(b, 0xF0), uint32(n))
	}
	b = piecewise.Append(b, text)
	size := uint64(len(b) - len(w.Buf))
	shift := 7 * (listpackTail(size) - 1)
	for b = append(b, byte(size>>shift)); shift > 0; {
		shift -= 7
		b = append(b, byte(size>>shift)|0x80)
	}
	w.Buf = b
}
