// Package piecewise copies buffers whose size a client chooses.
//
// The runtime cannot interrupt one copy. A long one, faulting in its pages as
// it goes, holds up the collector and with it every goroutine, for long enough
// that peers take the node for dead. These functions yield between pieces.
package piecewise

import "runtime"

// Bytes is the most that is copied without yielding.
const Bytes = 1 << 20

// Copy is the built-in copy, for buffers that overlap only if to starts first.
func Copy(to, from []byte) int {
	if len(from) <= Bytes {
		return copy(to, from)
	}
	return copyPieces(to, from)
}

func copyPieces(to, from []byte) (n int) {
	for ; n < min(len(to), len(from)); runtime.Gosched() {
		n += copy(to[n:], from[n:min(n+Bytes, len(from))])
	}
	return n
}

// Shift moves the bytes of b towards its end by that many places.
func Shift(b []byte, by int) {
	end := len(b) - by
	for ; end > Bytes; end -= Bytes {
		copy(b[end-Bytes+by:], b[end-Bytes:end])
		runtime.Gosched()
	}
	copy(b[by:], b[:end])
}

// Clear is the built-in clear.
func Clear(b []byte) {
	for ; len(b) > Bytes; b = b[Bytes:] {
		clear(b[:Bytes])
		runtime.Gosched()
	}
	clear(b)
}

// Grow returns b with room for n more bytes.
func Grow(b []byte, n int) []byte {
	if cap(b)-len(b) >= n {
		return b
	}
	return regrow(b, n)
}

// regrow leaves some room over, or the next built-in append of a few bytes
// would copy everything again, in one piece.
func regrow(b []byte, n int) []byte {
	grown := make([]byte, len(b), max(len(b)+n+n/16, cap(b)+cap(b)/2, 512))
	Copy(grown, b)
	return grown
}

// Append is the built-in append.
func Append(b, more []byte) []byte {
	b = Grow(b, len(more))
	return b[:len(b)+Copy(b[len(b):len(b)+len(more)], more)]
}

// AppendTowards is Append for a buffer that its input claims will reach total bytes. It
// believes that once a 64th has come: growing by steps leaves twice as much in garbage.
func AppendTowards(b, more []byte, total int) []byte {
	if total/64 <= len(b) {
		b = Grow(b, total-len(b))
	}
	return Append(b, more)
}
