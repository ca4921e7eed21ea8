package engine

import (
	"errors"
	"math/rand/v2"
	"strconv"

	"github.com/shoal/shoal/internal/resp"
)

// Call is a command being run, and what it runs against. One serves a
// connection for its whole life, so nothing here is allocated per command.
type Call struct {
	// Args holds the name and the arguments, valid until the command returns.
	// Commands must not change them.
	Args    [][]byte
	Command *Command
	Reply   *resp.Writer
	DB      int

	Limits *Limits
	Random *rand.Rand
	// Clock returns Unix milliseconds. It is needed after ForgetNow.
	Clock func() int64
	// Stores has one store for each lane, a power of two of them.
	Stores []*Store
	// Clustered is set on a cluster's node, which has one database.
	Clustered bool
	Expiry    ExpiryMode
	// Host is nil where there is no node.
	Host Host
	// Extensions is what the node's modules keep besides keys.
	Extensions *Extensions

	// Effects gathers what must go to the log, if Logging is set.
	Effects Effects
	Logging bool
	// Events gathers the keyspace events that it wants.
	Events Events

	// NoTouch keeps lookups from counting as uses of their keys, and NoStats as hits or misses.
	NoTouch, NoStats bool

	// Scripted is set while a script is the caller, and Transacting inside EXEC.
	Scripted, Transacting bool
	// AwaitsFreeing is set by a flush whose reply must wait for FreeRetired.
	AwaitsFreeing bool
	// OwesUndefining is set by a flush that leaves a cluster's definitions to be removed.
	OwesUndefining bool

	// MayBlock lets the command return ErrBlocked, with Wait set.
	MayBlock bool
	Wait     Wait

	// Located, if set, spares the lookup of that key its hashing.
	Located *Location
	// Planned does the same for keys that are looked up in its order.
	Planned []Prefetch

	// Scratch and Words are for a command's own use.
	Scratch []byte
	Words   [][]byte

	now, roughSeconds int64
	stamp             header

	changed, rewritten bool
	staleLanes         uint64
	keys               [4]Key
	// spelt holds the digits of the binary integers that the command has met.
	spelt    []byte
	openKeys int
	digits   [20]byte
}

// ExpiryMode says what a lookup does with a key whose deadline has passed.
type ExpiryMode uint8

const (
	// Reap deletes it, with an effect.
	Reap ExpiryMode = iota
	// Hide leaves it for whoever may write. The command must be a read.
	Hide
	// Ignore treats it as alive: the log says when a key goes.
	Ignore
)

// Now returns the command's time in Unix milliseconds.
func (c *Call) Now() int64 {
	if c.now == 0 {
		c.now = c.Clock()
	}
	return c.now
}

// SetNow sets the time for the commands that follow.
func (c *Call) SetNow(unixMillis int64) {
	c.ForgetNow(unixMillis / 1000)
	c.now = unixMillis
}

// ForgetNow has the next command that needs the time read Clock. Most only
// stamp a key as used, for which a rough time will do.
func (c *Call) ForgetNow(roughUnixSeconds int64) {
	c.now, c.roughSeconds, c.stamp = 0, roughUnixSeconds, stampAt(roughUnixSeconds, 0)
}

// Run runs a command whose arity has been checked, and writes its reply. It
// reports whether the command itself is an effect, to follow those in Effects.
func (c *Call) Run(command *Command, args [][]byte) (verbatim bool, err error) {
	c.Command, c.Args = command, args
	c.changed, c.rewritten, c.openKeys, c.spelt = false, false, 0, c.spelt[:0]
	start := len(c.Reply.Buf)
	if err = command.Run(c); err != nil {
		c.Reply.Buf = c.Reply.Buf[:start]
		if !errors.Is(err, ErrBlocked) && !errors.Is(err, ErrNarrow) {
			c.Reply.Error(err.Error())
		}
	}
	return c.changed && !c.rewritten && err == nil, err
}

// Changed reports whether the command has changed anything so far.
func (c *Call) Changed() bool { return c.changed }

// Effect logs a deterministic command in place of the one being run. A command
// that depends on time or chance calls it, once or more, if it changes
// anything; any other is logged as it came.
func (c *Call) Effect(name string, args ...[]byte) {
	if c.rewritten = true; c.Logging {
		c.Effects.Add(c.DB, name, args...)
	}
}

// Release drops the call's references to the last command's arguments.
func (c *Call) Release() {
	c.Args, c.Scratch, c.Words, c.Located, c.keys = nil, nil, nil, nil, [len(c.keys)]Key{}
}

// Recycle makes a buffer the Scratch of later commands, unless it is large.
func (c *Call) Recycle(buffer []byte) {
	const keepBytes = 256 << 10
	if cap(buffer) <= keepBytes {
		c.Scratch = buffer
	}
}

// Digits prints n. The result is valid until the next call.
func (c *Call) Digits(n int64) []byte { return strconv.AppendInt(c.digits[:0], n, 10) }

// Effects is a log entry being put together.
type Effects struct {
	buf             []byte
	count           int
	firstDB, lastDB int
}

var multi = resp.AppendCommand(nil, "MULTI")

// Empty reports whether there is nothing to log.
func (e *Effects) Empty() bool { return e.count == 0 }

// Add appends a command on a database.
func (e *Effects) Add(db int, name string, args ...[]byte) {
	if e.count == 0 {
		e.buf, e.firstDB, e.lastDB = append(e.buf[:0], multi...), db, db
	}
	e.selectDB(db)
	e.buf = resp.AppendCommand(e.buf, name, args...)
	e.count++
}

func (e *Effects) selectDB(db int) {
	if db != e.lastDB {
		e.buf, e.lastDB = resp.AppendCommand(e.buf, "SELECT", []byte(strconv.Itoa(db))), db
	}
}

// Take returns the entry, valid until the next Add, and the database that it
// begins and ends in. Several commands are wrapped in MULTI and EXEC.
func (e *Effects) Take() (db int, entry []byte) {
	const keepBytes = 64 << 10
	if entry = e.buf[len(multi):]; e.count > 1 {
		e.selectDB(e.firstDB)
		e.buf = resp.AppendCommand(e.buf, "EXEC")
		entry = e.buf
	}
	if e.count = 0; cap(e.buf) > keepBytes {
		e.buf = nil
	}
	return e.firstDB, entry
}
