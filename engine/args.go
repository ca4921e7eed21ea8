package engine

import (
	"math"
	"strconv"
	"strings"

	"github.com/shoal/shoal/internal/glob"
	"github.com/shoal/shoal/internal/num"
)

// Is reports whether arg is word in any letter case. word is in lower case.
func Is(arg []byte, word string) bool {
	if len(arg) != len(word) {
		return false
	}
	for i, b := range arg {
		if b-'A' < 26 {
			b |= 0x20
		}
		if b != word[i] {
			return false
		}
	}
	return true
}

// Int reads an integer argument.
func Int(arg []byte) (int64, error) {
	n, ok := num.ParseInt(arg)
	if !ok {
		return 0, ErrNotInteger
	}
	return n, nil
}

// IntAtLeast reads an integer argument, and has one error for every fault.
func IntAtLeast(arg []byte, least int64, otherwise Error) (int64, error) {
	n, ok := num.ParseInt(arg)
	if !ok || n < least {
		return 0, otherwise
	}
	return n, nil
}

// IntBetween reads an integer argument, and names the range if it is outside.
func IntBetween(arg []byte, least, most int64) (int64, error) {
	n, err := Int(arg)
	if err == nil && (n < least || n > most) {
		return 0, Errorf("ERR value is out of range, value must between %d and %d", least, most)
	}
	return n, err
}

// Ranks turns inclusive indexes, negative ones counting from the end, into the
// half-open range that they select of length elements.
func Ranks(start, stop int64, length int) (from, to int) {
	n := int64(length)
	if start < 0 {
		start = max(start+n, 0)
	}
	if stop < 0 {
		stop += n
	}
	if stop = min(stop, n-1); start > stop {
		return 0, 0
	}
	return int(start), int(stop) + 1
}

// Deadline reads a number of units of that many milliseconds, counted from
// base, as a positive deadline.
func (c *Call) Deadline(arg []byte, unitMillis, base int64) (int64, error) {
	n, err := Int(arg)
	if err != nil {
		return 0, err
	}
	if n <= 0 || n > (math.MaxInt64-base)/unitMillis {
		return 0, c.ErrDeadline()
	}
	return base + n*unitMillis, nil
}

// ErrDeadline is the reply to a deadline that is out of range.
func (c *Call) ErrDeadline() error {
	return Errorf("ERR invalid expire time in '%s' command", c.Command.Name)
}

// ScanOptions are the arguments that SCAN and its kin share.
type ScanOptions struct {
	Count    int
	Type     []byte // nil unless given
	NoValues bool
	pattern  []byte // nil matches everything
}

// Cursor reads a scan's cursor.
func Cursor(arg []byte) (uint64, error) {
	// Redis lets a cursor have leading spaces, and a sign unless it is negative.
	text := strings.TrimPrefix(strings.TrimLeft(string(arg), " \t\n\v\f\r"), "+")
	if text == "-0" {
		text = "0"
	}
	cursor, err := strconv.ParseUint(text, 10, 64)
	if err != nil {
		return 0, Error("ERR invalid cursor")
	}
	return cursor, nil
}

// ScanOptions reads the arguments after the cursor.
func (c *Call) ScanOptions(args [][]byte) (ScanOptions, error) {
	options := ScanOptions{Count: 10}
	for len(args) > 0 {
		switch {
		case Is(args[0], "novalues"):
			if c.Command.Name != "hscan" {
				return options, Error("ERR NOVALUES option can only be used in HSCAN")
			}
			options.NoValues, args = true, args[1:]
			continue
		case len(args) < 2:
			return options, ErrSyntax
		case Is(args[0], "count"):
			count, err := Int(args[1])
			if err != nil {
				return options, err
			}
			if options.Count = int(count); count < 1 {
				return options, ErrSyntax
			}
		case Is(args[0], "match"):
			if err := CheckPattern(args[1]); err != nil {
				return options, err
			}
			if options.pattern = append([]byte{}, args[1]...); string(args[1]) == "*" {
				options.pattern = nil
			}
		case Is(args[0], "type") && c.Command.Name == "scan":
			options.Type = append([]byte{}, args[1]...)
		default:
			return options, ErrSyntax
		}
		args = args[2:]
	}
	return options, nil
}

// Matches applies the MATCH option.
func (o *ScanOptions) Matches(name []byte) bool {
	return o.pattern == nil || glob.Match(o.pattern, name)
}

// ScanReply turns the count strings written since mark into a scan's reply.
func (c *Call) ScanReply(mark int, cursor uint64, count int) {
	c.Reply.Before(mark, func() {
		c.Reply.Array(2)
		c.Reply.BulkInt(int64(cursor))
		c.Reply.Array(count)
	})
}

// CheckPattern refuses a glob that could take very long to match.
func CheckPattern(pattern []byte) error {
	if glob.Costly(pattern) {
		return Errorf("ERR the pattern has more than %d bytes in a row after a *", glob.MaxRunBytes)
	}
	return nil
}
