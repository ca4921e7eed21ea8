package engine

import (
	"errors"
)

// Host is what a Call knows of the node around it.
type Host interface {
	HasEverySlot() bool
	// Splits reports whether a key's slot is being moved key by key, and so may lie on two nodes.
	Splits(name []byte) bool
	MayRead(name []byte) bool
	MayReadAll() bool
	MayWrite(name []byte) bool
	UserName() string
	// Room returns how many bytes one command may add.
	Room() int64
}

// MayRead reports whether the client's user may be shown a key that the command has come across.
func (c *Call) MayRead(name []byte) bool { return c.Host == nil || c.Host.MayRead(name) }

// MayReadAll reports whether MayRead holds for every name.
func (c *Call) MayReadAll() bool { return c.Host == nil || c.Host.MayReadAll() }

// MayWrite reports whether the user may change such a key.
func (c *Call) MayWrite(name []byte) bool { return c.Host == nil || c.Host.MayWrite(name) }

// User returns the name of the client's user, or "" where there is no client.
func (c *Call) User() string {
	if c.Host == nil {
		return ""
	}
	return c.Host.UserName()
}

// ErrNarrow has a command that has changed nothing run again, with more lanes.
var ErrNarrow = errors.New("the command needs more lanes")

// ErrSplitKeys refuses a command whose keys may be on both sides of a move.
const ErrSplitKeys Error = "TRYAGAIN Multiple keys request during rehashing of slot"

// Widen returns nil if the command may use keys that it did not name: any, or on a
// cluster those of its slot. Otherwise the command must return the error.
func (c *Call) Widen() error {
	if c.Located != nil {
		return ErrNarrow
	}
	for name := range c.Command.KeysIn(c.Args) {
		if c.Host != nil && c.Expiry != Ignore && c.Host.Splits(name) {
			return ErrSplitKeys
		}
		break // The others are in its slot.
	}
	return nil
}

// ErrTooLarge refuses a size before anything is allocated.
const ErrTooLarge Error = "ERR Insufficient memory: the value would not fit in what this node has free"

// Reserve refuses to add bytes that the node has no room for. It never refuses
// what comes from the log, unless no node could have held it.
func (c *Call) Reserve(bytes int64) error {
	const surelyFits, laneBytes = 1 << 20, 8 << 30
	if bytes < 0 || bytes > laneBytes || bytes > surelyFits && c.Host != nil && c.Expiry != Ignore && bytes > c.Host.Room() {
		return ErrTooLarge
	}
	return nil
}
