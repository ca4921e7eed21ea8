// Package resp reads requests and writes replies in Redis's protocol, versions
// 2 and 3. It works on byte slices and knows nothing of connections.
package resp

import (
	"bytes"
	"strconv"

	"github.com/tidwall/redcon"

	"github.com/shoal/shoal/internal/num"
	"github.com/shoal/shoal/internal/piecewise"
)

// Writer appends replies to Buf. The RESP3 types fall back to their RESP2
// forms unless RESP3 is set.
type Writer struct {
	Buf   []byte
	RESP3 bool
	// MaxBytes, unless 0, is the size of Buf past which strings are left out.
	MaxBytes int64
	cut      bool

	pauser  Pauser
	pauseAt int
}

// Pauser is told, now and then during a long reply, that the writer is about to
// use nothing but its buffer and one string.
type Pauser interface {
	Pause(longCopy bool)
	Resume()
}

const pauseEveryBytes = 128 << 10

// PauseFor has the replies that follow tell a Pauser.
func (w *Writer) PauseFor(p Pauser) { w.pauser, w.pauseAt = p, len(w.Buf)+pauseEveryBytes }

// MakeRoom does now the growing that the next strings may need.
func (w *Writer) MakeRoom() {
	if len(w.Buf) > pauseEveryBytes {
		w.Buf = piecewise.Grow(w.Buf, 2*pauseEveryBytes)
	}
}

func (w *Writer) bulkWithPause(value []byte) {
	copied := len(value)
	if cap(w.Buf)-len(w.Buf) < len(value)+2*pauseEveryBytes {
		copied += len(w.Buf)
	}
	w.pauser.Pause(copied > 2*piecewise.Bytes)
	if w.Buf = appendBulk(w.Buf, value); len(value) < pauseEveryBytes {
		w.MakeRoom()
	}
	w.pauser.Resume()
	w.pauseAt = len(w.Buf) + pauseEveryBytes
}

// Overflowed reports whether a string has been left out. Buf is then useless.
func (w *Writer) Overflowed() bool { return w.cut }

// Within gives write its own MaxBytes, and reports whether that was enough. If
// not, only what write added is useless.
func (w *Writer) Within(maxBytes int64, write func()) (fits bool) {
	outerMax, outerCut := w.MaxBytes, w.cut
	w.MaxBytes, w.cut = maxBytes, false
	write()
	fits = !w.cut
	w.MaxBytes, w.cut = outerMax, outerCut
	return fits
}

// OK writes +OK.
func (w *Writer) OK() { w.Buf = redcon.AppendOK(w.Buf) }

// Status writes a simple string. Line breaks become spaces.
func (w *Writer) Status(text string) { w.Buf = redcon.AppendString(w.Buf, text) }

// Error writes an error, whose text starts with its code. Line breaks become spaces.
func (w *Writer) Error(text string) { w.Buf = redcon.AppendError(w.Buf, text) }

// Int writes an integer.
func (w *Writer) Int(n int) { w.Buf = redcon.AppendInt(w.Buf, int64(n)) }

// Int64 writes an integer.
func (w *Writer) Int64(n int64) { w.Buf = redcon.AppendInt(w.Buf, n) }

// Flag writes the integer 1 or 0.
func (w *Writer) Flag(set bool) {
	if set {
		w.Int(1)
	} else {
		w.Int(0)
	}
}

// Bool writes a boolean, which RESP2 spells as Flag does.
func (w *Writer) Bool(value bool) {
	switch {
	case !w.RESP3:
		w.Flag(value)
	case value:
		w.Buf = append(w.Buf, "#t\r\n"...)
	default:
		w.Buf = append(w.Buf, "#f\r\n"...)
	}
}

// Bulk writes a binary-safe string.
func (w *Writer) Bulk(value []byte) {
	if w.MaxBytes != 0 && int64(len(w.Buf)+len(value)) > w.MaxBytes {
		w.cut = true
		return
	}
	if len(w.Buf)+len(value) > w.pauseAt && w.pauser != nil {
		w.bulkWithPause(value)
		return
	}
	w.Buf = appendBulk(w.Buf, value)
}

// CutBulk returns the string that Bulk wrote at the start of b, and its length there.
func CutBulk(b []byte) (value []byte, length int) {
	start := bytes.IndexByte(b, '\n') + 1
	size, _ := num.ParseInt(b[1 : start-2])
	return b[start : start+int(size)], start + int(size) + 2
}

// BulkString writes a binary-safe string.
func (w *Writer) BulkString(value string) { w.Buf = redcon.AppendBulkString(w.Buf, value) }

// BulkInt writes an integer as a string.
func (w *Writer) BulkInt(n int64) {
	var digits [20]byte
	w.Bulk(strconv.AppendInt(digits[:0], n, 10))
}

// Null writes the null that stands for a string.
func (w *Writer) Null() {
	if w.RESP3 {
		w.Buf = append(w.Buf, "_\r\n"...)
	} else {
		w.Buf = redcon.AppendNull(w.Buf)
	}
}

// NullArray writes the null that stands for an array.
func (w *Writer) NullArray() {
	if w.RESP3 {
		w.Null()
	} else {
		w.Array(-1)
	}
}

// Array starts an array of n replies.
func (w *Writer) Array(n int) { w.Buf = redcon.AppendArray(w.Buf, n) }

// Set starts a set of n replies.
func (w *Writer) Set(n int) { w.aggregate('~', n) }

// Push starts a message of n replies that answers no request.
func (w *Writer) Push(n int) { w.aggregate('>', n) }

// Map starts a map of n pairs.
func (w *Writer) Map(n int) {
	if !w.RESP3 {
		n *= 2
	}
	w.aggregate('%', n)
}

func (w *Writer) aggregate(resp3Type byte, n int) {
	start := len(w.Buf)
	if w.Array(n); w.RESP3 {
		w.Buf[start] = resp3Type
	}
}

// Double writes a floating-point number.
func (w *Writer) Double(value float64) {
	var digits [32]byte
	w.DoubleText(num.AppendFloat(digits[:0], value))
}

// DoubleText writes a floating-point number that is already printed.
func (w *Writer) DoubleText(text []byte) {
	if w.RESP3 {
		w.Buf = append(append(append(w.Buf, ','), text...), "\r\n"...)
	} else {
		w.Bulk(text)
	}
}

// BigNumber writes the digits of an integer that may not fit in 64 bits.
func (w *Writer) BigNumber(digits []byte) {
	if w.RESP3 {
		w.Buf = append(append(append(w.Buf, '('), digits...), "\r\n"...)
	} else {
		w.Bulk(digits)
	}
}

// Verbatim writes text that a client should show as it is.
func (w *Writer) Verbatim(text string) {
	if !w.RESP3 {
		w.BulkString(text)
		return
	}
	start := len(w.Buf)
	w.BulkString("txt:" + text)
	w.Buf[start] = '='
}

// Mark returns the place of the next reply, for Before.
func (w *Writer) Mark() int { return len(w.Buf) }

// Before puts what write writes at mark, in front of all that followed it. It
// is for a header whose count is known only after the elements.
func (w *Writer) Before(mark int, write func()) {
	end := len(w.Buf)
	write()
	var buffer [64]byte
	header := append(buffer[:0], w.Buf[end:]...)
	piecewise.Shift(w.Buf[mark:end+len(header)], len(header))
	copy(w.Buf[mark:], header)
}

func appendBulk(b, value []byte) []byte {
	const framingBytes = 32
	if b = piecewise.Grow(b, len(value)+framingBytes); len(value) <= piecewise.Bytes {
		return redcon.AppendBulk(b, value)
	}
	start := len(b)
	b = redcon.AppendArray(b, len(value))
	b[start] = '$'
	return append(piecewise.Append(b, value), "\r\n"...)
}

// AppendCommand encodes a request or a log entry.
func AppendCommand(b []byte, name string, args ...[]byte) []byte {
	b = redcon.AppendBulkString(redcon.AppendArray(b, 1+len(args)), name)
	for _, arg := range args {
		b = appendBulk(b, arg)
	}
	return b
}
