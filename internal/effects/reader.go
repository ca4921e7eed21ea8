// Package effects reads the commands that Redis and Valkey send to replicas and
// write to append-only files, and turns them into ones that Shoal can log.
package effects

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"time"

	"github.com/shoal/shoal/internal/resp"
)

const (
	windowBytes        = 256 << 10
	maxAnnotationBytes = 64 << 10
)

// ErrTruncated means that the input ends inside a command or a transaction.
var ErrTruncated = errors.New("the data ends inside a command or transaction")

// Error says where and why input was refused. Reading it again would not help.
type Error struct {
	Offset int64
	Err    error
}

func (e *Error) Error() string { return fmt.Sprintf("at offset %d: %v", e.Offset, e.Err) }
func (e *Error) Unwrap() error { return e.Err }

// Command is one command of the input.
type Command struct {
	Kind Kind
	Args [][]byte
	// Encoded is Args in RESP.
	Encoded []byte
	// Start and End are offsets in the input.
	Start, End int64
}

// Reader splits its input into batches of whole transactions.
type Reader struct {
	// Annotated allows the lines that start with '#' in an append-only file.
	Annotated bool

	src    io.Reader
	parser resp.Parser
	// unread is the end of buf, and starts at offset.
	buf, unread []byte
	offset      int64
	// The commands after the first whole belong to an open transaction.
	commands []Command
	whole    int
	args     [][]byte
	inMulti  bool
	err      error
}

// NewReader reads src, whose first byte is at an offset.
func NewReader(src io.Reader, offset int64) *Reader {
	return &Reader{src: src, offset: offset, parser: resp.Parser{MaxBulkBytes: math.MaxInt32}}
}

// Next waits for at least one command outside a transaction, or one whole
// transaction, and returns all that have arrived. They are valid until the next
// call. It returns io.EOF if the input ends between two.
func (r *Reader) Next() ([]Command, error) {
	if r.commands, r.whole = slices.Delete(r.commands, 0, r.whole), 0; len(r.commands) == 0 {
		r.args = r.args[:0]
	} else {
		r.args = nil
	}
	for r.err == nil && r.whole == 0 {
		if r.err = r.fill(); r.err == nil {
			r.err = r.parse(time.Now().UnixMilli())
		}
	}
	if r.whole > 0 {
		return r.commands[:r.whole], nil
	}
	return nil, r.err
}

func (r *Reader) fill() error {
	switch held := len(r.unread); {
	case len(r.commands) == 0 && held < windowBytes/2 && cap(r.buf) == windowBytes:
		r.unread = append(r.buf[:0], r.unread...)
	case held == cap(r.unread) || held == 0 && cap(r.buf) > windowBytes:
		// An open transaction still points into the old buffer.
		r.buf = make([]byte, 0, max(windowBytes, 2*held))
		r.unread = append(r.buf, r.unread...)
	}
	held := len(r.unread)
	n, err := io.ReadAtLeast(r.src, r.unread[held:cap(r.unread)], 1)
	r.unread = r.unread[:held+n]
	switch {
	case errors.Is(err, io.EOF) && r.inMulti:
		return &Error{r.commands[0].Start, ErrTruncated}
	case errors.Is(err, io.EOF) && held > 0:
		return &Error{r.offset, ErrTruncated}
	}
	return err
}

func (r *Reader) parse(now int64) error {
	for len(r.unread) > 0 {
		length, err := r.parseOne(now)
		if err != nil {
			return &Error{r.offset, err}
		}
		if length == 0 {
			break
		}
		r.unread, r.offset = r.unread[length:], r.offset+int64(length)
	}
	return nil
}

func (r *Reader) parseOne(now int64) (length int, err error) {
	if first := r.unread[0]; first == '#' && r.Annotated {
		if length = bytes.IndexByte(r.unread, '\n') + 1; length == 0 && len(r.unread) > maxAnnotationBytes {
			err = errors.New("an annotation does not end")
		}
		return length, err
	} else if first != '*' {
		return 0, fmt.Errorf("a command cannot start with %q", first)
	}
	before := len(r.args)
	if r.args, length, err = r.parser.Parse(r.unread, r.args); length == 0 {
		return 0, err
	}
	c := Command{Args: slices.Clip(r.args[before:]), Encoded: r.unread[:length], Start: r.offset, End: r.offset + int64(length)}
	if len(c.Args) == 0 || !bytes.HasSuffix(c.Encoded, []byte("\r\n")) {
		return 0, errors.New("a command is damaged")
	}
	if err := c.translate(now); err != nil {
		return 0, err
	}
	if c.Kind == Multi || c.Kind == Exec {
		if r.inMulti == (c.Kind == Multi) {
			return 0, errors.New("MULTI and EXEC do not pair up")
		}
		r.inMulti = c.Kind == Multi
	}
	if r.commands = append(r.commands, c); !r.inMulti {
		r.whole = len(r.commands)
	}
	return length, nil
}
