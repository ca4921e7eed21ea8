package rdb

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"

	"github.com/shoal/shoal/internal/piecewise"
)

const (
	windowBytes = 256 << 10
	// maxStringBytes is far above any proto-max-bulk-len in use.
	maxStringBytes = min(1<<32, math.MaxInt)
)

// Error says where and why input was refused.
type Error struct {
	// Offset counts the bytes that had been read.
	Offset int64
	// Key is the key being read, if any.
	Key []byte
	Err error
}

func (e *Error) Error() string {
	if e.Key == nil {
		return fmt.Sprintf("at offset %d: %v", e.Offset, e.Err)
	}
	return fmt.Sprintf("at offset %d, key %.200q: %v", e.Offset, e.Key, e.Err)
}

func (e *Error) Unwrap() error { return e.Err }

// ErrUnsupported marks well-formed input that Shoal cannot represent.
var ErrUnsupported = errors.New("not supported")

var errTruncated = errors.New("the data ends early")

// input decodes lengths and strings from a window on a stream. Its first error
// sticks, and from then on it returns zeros.
type input struct {
	src io.Reader // nil if buf is all there is
	buf []byte
	pos int
	// base and crc are the length and checksum of what came before buf.
	base int64
	crc  uint64
	key  []byte // for errors
	err  error

	// While keeping is set, the input is added to kept, which has it up to keptTo in buf.
	keeping bool
	kept    []byte
	keptTo  int

	compressed []byte
	zeros      [8]byte
}

func (in *input) offset() int64 { return in.base + int64(in.pos) }

func (in *input) fail(err error) {
	if in.err == nil {
		in.err = &Error{Offset: in.offset(), Key: slices.Clone(in.key), Err: err}
		in.buf, in.src = in.buf[:in.pos], nil
	}
}

// slide drops what has been consumed from the window.
func (in *input) slide() {
	if in.keeping {
		in.kept, in.keptTo = piecewise.Append(in.kept, in.buf[in.keptTo:in.pos]), 0
	}
	in.crc = checksum(in.crc, in.buf[:in.pos])
	in.base += int64(in.pos)
	in.buf = in.buf[:copy(in.buf, in.buf[in.pos:])]
	in.pos = 0
}

// fill reads until the window holds n unread bytes, at most windowBytes.
func (in *input) fill(n int) bool {
	if in.src == nil {
		in.fail(errTruncated)
		return false
	}
	in.slide()
	have := len(in.buf)
	got, err := io.ReadAtLeast(in.src, in.buf[have:cap(in.buf)], n-have)
	in.buf = in.buf[:have+got]
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = errTruncated
	}
	if err != nil {
		in.fail(err)
	}
	return err == nil
}

func (in *input) byte() byte {
	if in.pos == len(in.buf) && !in.fill(1) {
		return 0
	}
	in.pos++
	return in.buf[in.pos-1]
}

// fixed returns the next n bytes, at most eight.
func (in *input) fixed(n int) []byte {
	if len(in.buf)-in.pos < n && !in.fill(n) {
		return in.zeros[:n]
	}
	in.pos += n
	return in.buf[in.pos-n : in.pos]
}

// bytes returns the next n bytes, in the window or else in scratch.
func (in *input) bytes(n uint64, scratch *[]byte) []byte {
	if n > uint64(len(in.buf)-in.pos) {
		if n > windowBytes {
			return in.gather(n, scratch)
		}
		if !in.fill(int(n)) {
			return nil
		}
	}
	start := in.pos
	in.pos += int(n)
	return in.buf[start:in.pos:in.pos]
}

// gather copies a string larger than the window, growing as its bytes arrive.
func (in *input) gather(n uint64, scratch *[]byte) []byte {
	if n > maxStringBytes {
		in.fail(fmt.Errorf("a string claims %d bytes", n))
		return nil
	}
	s := (*scratch)[:0]
	for left := int(n); left > 0; {
		if in.pos == len(in.buf) && !in.fill(1) {
			return nil
		}
		step := min(left, len(in.buf)-in.pos)
		s = piecewise.AppendTowards(s, in.buf[in.pos:in.pos+step], int(n))
		in.pos += step
		left -= step
	}
	*scratch = s
	return s
}

func (in *input) length() uint64 { return in.lengthAfter(in.byte()) }

func (in *input) lengthAfter(first byte) uint64 {
	switch {
	case first < len14Bit:
		return uint64(first)
	case first < len32Bit:
		return uint64(first&0x3F)<<8 | uint64(in.byte())
	case first == len32Bit:
		return uint64(binary.BigEndian.Uint32(in.fixed(4)))
	case first == len64Bit:
		return binary.BigEndian.Uint64(in.fixed(8))
	}
	in.fail(fmt.Errorf("unknown length encoding %#x", first))
	return 0
}

// string returns the next string, valid until the next read.
func (in *input) string(scratch *[]byte) []byte {
	if rest := in.buf[in.pos:]; len(rest) > len14Bit && rest[0] < len14Bit {
		end := 1 + int(rest[0])
		in.pos += end
		return rest[1:end:end]
	}
	switch first := in.byte(); first {
	case stringInt8, stringInt16, stringInt32:
		return formatInt(scratch, signed(in.fixed(1<<(first-stringInt8))))
	case stringLZF:
		packedLen := in.length()
		plainLen := in.length()
		plain, err := decompress(*scratch, in.bytes(packedLen, &in.compressed), plainLen)
		if err != nil {
			in.fail(err)
		}
		*scratch = plain
		return plain
	default:
		return in.bytes(in.lengthAfter(first), scratch)
	}
}

// keptString returns the next string in scratch, where it outlives later reads.
func (in *input) keptString(scratch *[]byte) []byte {
	s := in.string(scratch)
	*scratch = append((*scratch)[:0], s...)
	return *scratch
}

// signed decodes a little-endian integer of one to eight bytes.
func signed(b []byte) int64 {
	var n uint64
	for _, c := range b {
		n = n>>8 | uint64(c)<<56
	}
	return int64(n) >> (64 - 8*len(b))
}

func formatInt(scratch *[]byte, n int64) []byte {
	*scratch = strconv.AppendInt((*scratch)[:0], n, 10)
	return *scratch
}
