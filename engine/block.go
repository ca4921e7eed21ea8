package engine

import (
	"errors"
	"math"
	"time"

	"github.com/shoal/shoal/internal/num"
)

// ErrBlocked is returned by a command that has no reply yet. Call.Wait says
// what it waits for.
var ErrBlocked = errors.New("blocked")

// Wait is what a blocked command waits for. The command is run again, with the
// Args that it left, whenever one of the keys has changed and has the type.
type Wait struct {
	Keys [][]byte
	Type Type
	// Always runs it again even if the key is gone, or has another type.
	Always bool
	// Timeout, unless zero, ends the wait with a null array.
	Timeout time.Duration
	// Retry, unless zero, runs it again after that long even if no key has changed.
	Retry time.Duration
}

// Block is what a command returns to wait, having changed and written nothing.
// Where nothing may wait, as in a transaction, it times out at once.
func (c *Call) Block(wait Wait) error {
	if !c.MayBlock {
		c.Reply.NullArray()
		return nil
	}
	c.Wait = wait
	return ErrBlocked
}

const (
	errTimeoutNegative Error = "ERR timeout is negative"
	errTimeoutRange    Error = "ERR timeout is out of range"
)

// TimeoutMillis reads a timeout in whole milliseconds.
func TimeoutMillis(arg []byte) (time.Duration, error) {
	millis, ok := num.ParseInt(arg)
	if !ok {
		return 0, Error("ERR timeout is not an integer or out of range")
	}
	return timeout(float64(millis))
}

// TimeoutSeconds reads a timeout in seconds, which may have a fraction.
func TimeoutSeconds(arg []byte) (time.Duration, error) {
	seconds, ok := num.ParseFloat(arg)
	if _, extended := num.ParseExtended(arg); !ok && !extended {
		return 0, Error("ERR timeout is not a float or out of range")
	}
	if !ok {
		seconds, _ = num.ParseBound(arg)
	}
	return timeout(math.Ceil(seconds * 1000))
}

func timeout(millis float64) (time.Duration, error) {
	switch {
	case millis < 0:
		return 0, errTimeoutNegative
	case millis >= math.MaxInt64:
		return 0, errTimeoutRange
	case millis > float64(math.MaxInt64/time.Millisecond):
		return 0, nil // Centuries are as good as for ever.
	}
	return time.Duration(millis) * time.Millisecond, nil
}
