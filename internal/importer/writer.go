package importer

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/shoal/shoal/internal/hashslot"
	"github.com/shoal/shoal/internal/num"
	"github.com/shoal/shoal/internal/remote"
	"github.com/shoal/shoal/internal/resp"
	"github.com/shoal/shoal/internal/sleep"
)

const (
	batchOps   = 4096
	batchBytes = 1 << 20
	linkBytes  = 128 << 10
)

// op is a request to the target, and its outcome.
type op struct {
	db, slot     int
	key, request []byte
	// asking is the node that an ASK has sent it to.
	asking string

	// reply is a string or a number, or nil.
	reply []byte
	err   error
}

// batch holds ops, and the memory of their keys and requests.
type batch struct {
	ops []op
	buf []byte
}

// add appends a command whose first argument is its one key.
func (b *batch) add(db int, name string, args ...[]byte) {
	start := len(b.buf)
	b.buf = append(b.buf, args[0]...)
	b.buf = resp.AppendCommand(b.buf, name, args...)
	key, request := b.buf[start:start+len(args[0])], b.buf[start+len(args[0]):]
	b.ops = append(b.ops, op{db: db, slot: hashslot.Of(key), key: key, request: request})
}

// restore appends a command that gives a key a value and a deadline, or deletes it if there is no payload.
func (b *batch) restore(db int, key, payload []byte, deadline int64) {
	var digits [20]byte
	if payload == nil {
		b.add(db, "UNLINK", key)
	} else {
		b.add(db, "RESTORE", key, strconv.AppendInt(digits[:0], deadline, 10), payload, []byte("REPLACE"), []byte("ABSTTL"))
	}
}

func (b *batch) full() bool { return len(b.ops) >= batchOps || len(b.buf) >= batchBytes }

func (b *batch) reset() {
	if b.ops, b.buf = b.ops[:0], b.buf[:0]; cap(b.buf) > 8*batchBytes {
		b.ops, b.buf = nil, nil
	}
}

// refusal is an error reply.
type refusal string

func (r refusal) Error() string { return string(r) }

// passes reports whether an op that has failed may succeed later.
func passes(err error) bool {
	if _, refused := errors.AsType[*remote.Refusal](err); refused {
		return false
	}
	reply, refused := errors.AsType[refusal](err)
	code, _, _ := strings.Cut(string(reply), " ")
	switch code {
	case "MOVED", "ASK", "TRYAGAIN", "CLUSTERDOWN", "LOADING", "MASTERDOWN", "NOREPLICAS", "BUSY":
		return true
	}
	return !refused
}

// writer has a connection to each of the target's primaries, for one goroutine.
type writer struct {
	target *target
	links  map[string]*link
}

type link struct {
	conn net.Conn
	in   *bufio.Reader
	out  *bufio.Writer
	db   int
	// ops are those being run, and replies holds what they got.
	ops     []*op
	replies []byte
}

func (w *writer) close() {
	for _, l := range w.links {
		l.close()
	}
}

func (l *link) close() {
	if l.conn != nil {
		l.conn.Close()
		l.conn = nil
	}
}

// try runs each op once, those of one slot in order. Replies are valid until the next call.
func (w *writer) try(ctx context.Context, ops []op) {
	routes := w.target.routes.Load()
	byPart := make([]*link, len(routes.parts))
	for i := range ops {
		o := &ops[i]
		owner := routes.owners[o.slot]
		if byPart[owner] == nil {
			byPart[owner] = w.link(routes.parts[owner].address)
		}
		l := byPart[owner]
		if o.asking != "" {
			l = w.link(o.asking)
		}
		l.ops = append(l.ops, o)
	}
	var running sync.WaitGroup
	for address, l := range w.links {
		if len(l.ops) > 0 {
			running.Go(func() { l.run(ctx, w.target.At(address)) })
		}
	}
	running.Wait()
}

func (w *writer) link(address string) *link {
	if w.links[address] == nil {
		w.links[address] = new(link)
	}
	return w.links[address]
}

// insist runs ops that may be repeated, in any order, until each has succeeded.
func (w *writer) insist(ctx context.Context, ops []op) error {
	w.try(ctx, ops)
	for began, pause := time.Now(), time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		var failed []op
		var places []int
		for i := range ops {
			if o := &ops[i]; o.err != nil {
				if !passes(o.err) || time.Since(began) > patience {
					return fmt.Errorf("the target did not take key %.200q: %w", o.key, o.err)
				}
				failed, places = append(failed, *o), append(places, i)
			}
		}
		if len(failed) == 0 {
			return nil
		}
		for i := range ops {
			ops[i].reply = bytes.Clone(ops[i].reply)
		}
		for i := range failed {
			if failed[i].asking = ""; strings.HasPrefix(failed[i].err.Error(), "ASK ") {
				words := strings.Fields(failed[i].err.Error())
				failed[i].asking = words[len(words)-1]
			}
		}
		if err := sleep.For(ctx, pause); err != nil {
			return err
		}
		w.target.refresh(ctx)
		w.try(ctx, failed)
		for i, place := range places {
			ops[place] = failed[i]
		}
	}
}

func (l *link) run(ctx context.Context, node remote.Server) {
	ops := l.ops
	l.ops, l.replies = l.ops[:0], l.replies[:0]
	done, err := 0, l.connect(ctx, node)
	if err == nil {
		done, err = l.exchange(ctx, ops)
	}
	for _, o := range ops[done:] {
		o.reply, o.err = nil, fmt.Errorf("%s: %w", node, err)
	}
	if err != nil {
		l.close()
	}
}

func (l *link) connect(ctx context.Context, node remote.Server) (err error) {
	if l.conn != nil {
		return nil
	}
	if l.conn, err = dial(ctx, node, importSource); err == nil {
		l.in, l.out, l.db = bufio.NewReaderSize(l.conn, linkBytes), bufio.NewWriterSize(l.conn, linkBytes), 0
	}
	return err
}

var importSource = []string{"CLIENT", "IMPORT-SOURCE", "ON"}

func dial(ctx context.Context, node remote.Server, requests ...[]string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	return node.Dial(ctx, requests...)
}

// exchange returns how many of the ops were answered.
func (l *link) exchange(ctx context.Context, ops []*op) (done int, err error) {
	conn, db := l.conn, l.db
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	_ = conn.SetDeadline(time.Now().Add(patience / 2))
	var sending sync.WaitGroup
	defer sending.Wait()
	sending.Go(func() {
		for _, o := range ops {
			if o.db != l.db {
				l.db = o.db
				_, _ = l.out.Write(remote.AppendRequest(nil, "SELECT", strconv.Itoa(o.db)))
			}
			if o.asking != "" {
				_, _ = l.out.Write(remote.AppendRequest(nil, "ASKING"))
			}
			_, _ = l.out.Write(o.request)
		}
		_ = l.out.Flush() // The replies will be missing.
	})
	for i, o := range ops {
		for _, extra := range []bool{o.db != db, o.asking != ""} {
			if extra && err == nil {
				_, err = l.read()
			}
		}
		if db = o.db; err == nil {
			o.reply, o.err = l.read()
			if _, refused := o.err.(refusal); !refused { //nolint:errorlint // read does not wrap it.
				err = o.err
			}
		}
		if err != nil {
			conn.Close()
			return i, err
		}
	}
	return len(ops), nil
}

// read returns a string or a number, and passes over an array.
func (l *link) read() ([]byte, error) {
	line, err := l.in.ReadSlice('\n')
	if err != nil {
		return nil, err
	}
	kind, text, start := line[0], bytes.TrimSpace(line[1:]), len(l.replies)
	size, _ := num.ParseInt(text)
	switch {
	case kind == '-':
		return nil, refusal(text)
	case kind == ':':
		l.replies = append(l.replies, text...)
	case kind == '$' && size >= 0:
		grown := bytes.NewBuffer(l.replies)
		if _, err = io.CopyN(grown, l.in, size); err == nil {
			_, err = l.in.Discard(len("\r\n"))
		}
		l.replies = grown.Bytes()
	case kind == '*':
		for ; size > 0 && err == nil; size-- {
			_, err = l.read()
		}
		return nil, err
	default:
		return nil, nil
	}
	return l.replies[start:], err
}
