package shard

import (
	"fmt"
	"math"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/resp"
)

// Applier runs a log. It obeys no Role and appends to no Journal.
type Applier struct {
	session *Session
	reply   resp.Writer
	parser  resp.Parser
	ahead   Lookahead

	requests []Request
	args     [][]byte
	// scanned is how much of an unfinished MULTI has been seen to hold no EXEC.
	scanned int
}

// NewApplier starts where the log is in database db.
func (k *Keyspace) NewApplier(db int) *Applier {
	a := &Applier{parser: resp.Parser{MaxBulkBytes: math.MaxInt64}}
	a.session = k.NewSession(&a.reply)
	a.session.replaying, a.session.call.DB = true, db
	return a
}

// DB returns the database that the log is in.
func (a *Applier) DB() int { return a.session.DB() }

// Needed returns a length that the entry which Apply left is known to reach.
func (a *Applier) Needed() int { return a.scanned + a.parser.Needed() }

// Apply runs the whole entries at the front of data, which starts at offset in
// the log, and returns their length. Pass the rest again with more behind it.
// An error means that the log is damaged or does not belong to this data.
func (a *Applier) Apply(data []byte, offset int64) (used int, err error) {
	defer func() {
		if cap(a.args) > 64*BatchSize || cap(a.reply.Buf) > FlushBytes {
			a.args, a.requests, a.reply.Buf = nil, nil, nil
		}
	}()
	if db := a.DB(); db < 0 || db >= a.session.keyspace.stores[0].Databases() {
		return 0, fmt.Errorf("the log at offset %d is in database %d, which this node lacks", offset, db)
	}
	for {
		length, atomic, err := a.parse(data[used:])
		if err == nil && length > 0 {
			a.session.appliedEnd, a.reply.Buf = offset+int64(used+length), a.reply.Buf[:0]
			if limit := a.session.keyspace.maxMemory.Load(); limit != 0 && a.session.keyspace.owesCompaction(limit) {
				a.session.compactNow(limit)
			}
			var done int
			if atomic {
				err = a.session.runOnLanes(a.requests, &a.ahead)
			} else {
				done, err = a.session.Run(a.requests, &a.ahead)
			}
			if failed := a.session.call.Args; err != nil {
				err = fmt.Errorf("%.64q: %w", failed[:min(len(failed), 2)], err)
				a.parser.Restart()
				for range done {
					_, n, _ := a.next(data[used:])
					used += n
				}
			}
		}
		if err != nil {
			return used, fmt.Errorf("applying the log from offset %d: %w", offset+int64(used), err)
		}
		if length == 0 {
			return used, nil
		}
		used += length
	}
}

// parse reads a batch of single commands, or the commands of one MULTI.
func (a *Applier) parse(data []byte) (length int, atomic bool, err error) {
	a.requests, a.args = a.requests[:0], a.args[:0]
	for a.scanned == 0 && len(a.requests) < BatchSize {
		args, n, err := a.next(data[length:])
		switch {
		case n == 0:
			return length, false, err
		case !engine.Is(args[0], "multi"):
			if err := a.add(args); err != nil && length == 0 {
				return 0, false, err
			} else if err != nil { // The commands before it run first.
				return length, false, nil
			}
			length += n
		case length == 0:
			a.scanned = n
		default:
			return length, false, nil
		}
	}
	if a.scanned == 0 {
		return length, false, nil
	}
	length, err = a.parseMulti(data)
	return length, true, err
}

func (a *Applier) parseMulti(data []byte) (length int, err error) {
	for ended := false; !ended; a.args = a.args[:0] {
		args, n, err := a.next(data[a.scanned:])
		if n == 0 {
			return 0, err
		}
		a.scanned, ended = a.scanned+n, engine.Is(args[0], "exec")
	}
	length, a.scanned = a.scanned, 0
	_, at, _ := a.next(data)
	for {
		args, n, _ := a.next(data[at:])
		if at += n; at == length {
			return length, nil
		}
		if err := a.add(args); err != nil {
			return 0, err
		}
	}
}

func (a *Applier) next(data []byte) (args [][]byte, length int, err error) {
	before := len(a.args)
	if a.args, length, err = a.parser.Parse(data, a.args); length > 0 && (data[0] != '*' || len(a.args) == before) {
		return nil, 0, resp.ProtocolError("not a command")
	}
	return a.args[before:], length, err
}

func (a *Applier) add(args [][]byte) error {
	command, err := a.session.keyspace.commands.Resolve(args)
	if err == nil {
		a.requests = append(a.requests, Request{Command: command, Args: args})
	}
	return err
}
