package engine

import (
	"fmt"
	"strings"
)

// Error is an error reply, starting with its code.
type Error string

func (e Error) Error() string { return string(e) }

// Errorf formats an error reply.
func Errorf(format string, args ...any) error { return Error(fmt.Sprintf(format, args...)) }

// The replies that many commands share.
const (
	ErrWrongType   Error = "WRONGTYPE Operation against a key holding the wrong kind of value"
	ErrSyntax      Error = "ERR syntax error"
	ErrNotInteger  Error = "ERR value is not an integer or out of range"
	ErrNotPositive Error = "ERR value is out of range, must be positive"
	ErrNotFloat    Error = "ERR value is not a valid float"
	ErrOverflow    Error = "ERR increment or decrement would overflow"
	ErrNotFinite   Error = "ERR increment would produce NaN or Infinity"
	ErrNoSuchKey   Error = "ERR no such key"
	ErrDBIndex     Error = "ERR DB index is out of range"
	ErrCrossSlot   Error = "CROSSSLOT Keys in request don't hash to the same slot"
	ErrBadData     Error = "ERR Bad data format"
)

// ErrArity is the reply to the wrong number of arguments.
func ErrArity(command string) error {
	return Errorf("ERR wrong number of arguments for '%s' command", command)
}

const quotedBytes = 128

// Quotable returns as much of a client's text as an error may repeat.
func Quotable(text []byte) string { return clip(text, quotedBytes) }

// clip shortens text for an error as C's printf would, which stops at a NUL.
func clip(text []byte, limit int) string {
	clipped, _, _ := strings.Cut(string(text[:min(len(text), limit)]), "\x00")
	return clipped
}
