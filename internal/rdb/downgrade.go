package rdb

import (
	"bufio"
	"errors"
	"fmt"
	"io"
)

// firstLibraryVersion is Redis 7.0's format, which also has typeStream2.
const firstLibraryVersion = 10

// Version returns the file's format.
func (r *Reader) Version() int { return r.version }

// Downgrade copies a file that this package wrote into the format of Redis 7.0
// or 6.2, version 10 or 9. It refuses what those cannot hold.
func Downgrade(dst io.Writer, src io.Reader, version int) error {
	r, err := NewReader(src)
	if err != nil {
		return err
	}
	tooNew := fmt.Errorf("RDB version %d cannot hold it", version)
	summed := &summingWriter{w: dst}
	out := bufio.NewWriterSize(summed, windowBytes)
	b, db := fmt.Appendf(nil, "REDIS%04d", version), -1
	r.KeepPayloads = true
	r.Library = func(source []byte) error {
		if b = AppendLibrary(b, source); version < firstLibraryVersion {
			return fmt.Errorf("a library of functions: %w", tooNew)
		}
		return nil
	}
	for {
		entry, err := r.Next()
		if errors.Is(err, io.EOF) {
			_, _ = out.Write(b)
			return errors.Join(out.Flush(), summed.finish())
		} else if err != nil {
			return err
		}
		for more := true; more; {
			_, more = entry.Value.Next()
		}
		if entry.DB != db {
			b, db = AppendSelectDB(b, entry.DB), entry.DB
		}
		if entry.Deadline != 0 {
			b = AppendDeadline(b, entry.Deadline)
		}
		payload := r.Payload()
		switch typ, value := payload[0], payload[1:len(payload)-dumpFooterBytes]; {
		case typ <= typeSortedSet:
			b = append(AppendString(append(b, typ), entry.Key), value...)
		case typ == typeStream3 && version < firstLibraryVersion:
			b = appendOlderStream(AppendString(append(b, typeStream), entry.Key), value, false)
		case typ == typeStream3:
			b = appendOlderStream(AppendString(append(b, typeStream2), entry.Key), value, true)
		default:
			return &Error{Offset: r.Offset(), Key: entry.Key, Err: tooNew}
		}
		if _, err := out.Write(b); err != nil {
			return err
		}
		b = b[:0]
	}
}

// appendOlderStream copies a typeStream3 without its consumers' active times, and
// with or without the counts that typeStream2 added.
func appendOlderStream(b, value []byte, counts bool) []byte {
	in, copied := &input{buf: value}, 0
	var scratch []byte
	lengths := func(n int) {
		for range n {
			in.length()
		}
	}
	repeat := func(read func()) {
		for n := in.length(); n > 0 && in.err == nil; n-- {
			read()
		}
	}
	pass := func(kept bool, read func()) {
		start := in.pos
		if read(); !kept {
			b, copied = append(b, value[copied:start]...), in.pos
		}
	}
	repeat(func() { // a node's id and its listpack
		in.string(&scratch)
		in.string(&scratch)
	})
	lengths(3)
	pass(counts, func() { lengths(5) })
	repeat(func() { // a group
		in.string(&scratch)
		lengths(2)
		pass(counts, func() { lengths(1) })
		repeat(func() { // a pending entry
			in.bytes(rawIDBytes+8, nil)
			lengths(1)
		})
		repeat(func() { // a consumer
			in.string(&scratch)
			in.fixed(8)
			pass(false, func() { in.fixed(8) })
			repeat(func() { in.bytes(rawIDBytes, nil) })
		})
	})
	return append(b, value[copied:]...)
}
