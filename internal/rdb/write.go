package rdb

import (
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/shoal/shoal/internal/piecewise"
)

// Aux is a named field at the head of a file.
type Aux struct{ Name, Value string }

// AppendHeader appends what comes before a file's first database.
func AppendHeader(b []byte, aux ...Aux) []byte {
	return AppendAux(fmt.Appendf(b, "REDIS%04d", Version), aux...)
}

// AppendAux appends auxiliary fields.
func AppendAux(b []byte, aux ...Aux) []byte {
	for _, field := range aux {
		b = append(b, opAux)
		b = AppendString(b, []byte(field.Name))
		b = AppendString(b, []byte(field.Value))
	}
	return b
}

// AppendSelectDB puts the keys that follow in database db.
func AppendSelectDB(b []byte, db int) []byte {
	return AppendLen(append(b, opSelectDB), db)
}

// AppendDeadline gives the next key a deadline.
func AppendDeadline(b []byte, unixMillis int64) []byte {
	return binary.LittleEndian.AppendUint64(append(b, opDeadlineMillis), uint64(unixMillis))
}

// AppendIdle says how long the next key has gone unused.
func AppendIdle(b []byte, seconds int64) []byte { return AppendLen(append(b, opIdle), int(seconds)) }

// AppendFrequency gives the next key's LFU counter.
func AppendFrequency(b []byte, counter uint8) []byte { return append(b, opFrequency, counter) }

// AppendKind begins a value. In a file the key follows, as a string. Then
// comes one string for a String; for the others a count and that many items:
// a string, a field and its value (Hash), or a member and its score (SortedSet).
func AppendKind(b []byte, kind Kind) []byte {
	if kind.IsModule() {
		kind = typeModule
	}
	return append(b, byte(kind))
}

// AppendLen appends a count, or the length of a string whose bytes follow.
func AppendLen(b []byte, n int) []byte { return AppendUint(b, uint64(n)) }

// AppendUint appends a number in the encoding of lengths.
func AppendUint(b []byte, n uint64) []byte {
	switch {
	case n < 1<<6:
		return append(b, byte(n))
	case n < 1<<14:
		return append(b, len14Bit|byte(n>>8), byte(n))
	case n <= math.MaxUint32:
		return binary.BigEndian.AppendUint32(append(b, len32Bit), uint32(n))
	}
	return binary.BigEndian.AppendUint64(append(b, len64Bit), n)
}

// AppendString appends a key, member, field or value.
func AppendString(b, s []byte) []byte {
	// The room over is for the small appends between strings.
	if b = piecewise.Grow(b, len(s)+256); len(s) < 1<<6 {
		return append(append(b, byte(len(s))), s...)
	}
	return piecewise.Append(AppendLen(b, len(s)), s)
}

// AppendScore appends the score of the member before it.
func AppendScore(b []byte, score float64) []byte {
	return binary.LittleEndian.AppendUint64(b, math.Float64bits(score))
}

// WriteFile writes a whole file: the header, body's databases and the checksum.
// It adds no buffering, so body should write large pieces.
func WriteFile(w io.Writer, body io.WriterTo, aux ...Aux) error {
	summed := &summingWriter{w: w}
	if _, err := summed.Write(AppendHeader(nil, aux...)); err != nil {
		return err
	}
	if _, err := body.WriteTo(summed); err != nil {
		return err
	}
	return summed.finish()
}

func (s *summingWriter) finish() error {
	footer := []byte{opEOF}
	_, err := s.w.Write(binary.LittleEndian.AppendUint64(footer, checksum(s.crc, footer)))
	return err
}

type summingWriter struct {
	w   io.Writer
	crc uint64
}

// Write passes a huge value on in pieces, so that the writer can pace its syncs.
func (s *summingWriter) Write(p []byte) (written int, err error) {
	for piece := range slices.Chunk(p, piecewise.Bytes) {
		s.crc = checksum(s.crc, piece)
		n, err := s.w.Write(piece)
		if written += n; err != nil {
			return written, err
		}
	}
	return written, nil
}
