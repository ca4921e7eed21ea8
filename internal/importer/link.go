package importer

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"strconv"
	"sync"
	"time"

	"github.com/shoal/shoal/internal/num"
	"github.com/shoal/shoal/internal/remote"
)

type link struct {
	conn net.Conn
	in   *bufio.Reader
	out  *bufio.Writer
	db   int
	// ops are those being run, and replies holds what they got.
	ops     []*op
	replies []byte
}

func (l *link) close() {
	if l.conn != nil {
		l.conn.Close()
		l.conn = nil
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
