package server

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/shoal/shoal/engine"
)

const (
	keptLinks    = 64
	keepLinksFor = 10 * time.Second
	// linkChunkBytes is how much must be written within one timeout.
	linkChunkBytes = 64 << 10
)

// targetLink is a connection to the target of a MIGRATE.
type targetLink struct {
	net.Conn
	replies *bufio.Reader
	// timeout bounds each wait, not the whole.
	timeout time.Duration
	used    time.Time
}

func (s *Server) dialTarget(ctx context.Context, address string, timeout time.Duration) (*targetLink, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	dial := new(net.Dialer).DialContext
	if s.config.Load().TLS.Cluster {
		dial = (&tls.Dialer{Config: s.secured.Load().Migration}).DialContext
	}
	conn, err := dial(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	return &targetLink{Conn: conn, replies: bufio.NewReader(conn)}, nil
}

func (l *targetLink) Write(data []byte) (written int, err error) {
	for written < len(data) && err == nil {
		_ = l.SetDeadline(time.Now().Add(l.timeout))
		var n int
		n, err = l.Conn.Write(data[written:min(len(data), written+linkChunkBytes)])
		written += n
	}
	return written, err
}

// readReplies reads that many one-line replies, and tells ok the index of each
// that is no error. It returns a linkError, or else the first error among them.
func (l *targetLink) readReplies(count int, ok func(int)) (refusal error) {
	for i := range count {
		if l.replies.Buffered() == 0 {
			_ = l.SetReadDeadline(time.Now().Add(l.timeout))
		}
		switch line, err := l.replies.ReadSlice('\n'); {
		case err != nil:
			return linkError{reading, err}
		case string(line) == replyOK:
			ok(i)
		case line[0] != '-':
			return linkError{reading, errors.New("the target does not speak the protocol")}
		case refusal == nil:
			refusal = engine.Errorf("ERR Target instance replied with error: %s", bytes.TrimSpace(line[1:]))
		}
	}
	return refusal
}

// linkKey keeps one caller's credentials from serving another.
type linkKey struct{ address, auth string }

// targetLinks keeps an idle link to each recent target.
type targetLinks struct {
	mu   sync.Mutex
	idle map[linkKey]*targetLink
}

// take returns nil if there is none.
func (t *targetLinks) take(key linkKey) *targetLink {
	t.mu.Lock()
	defer t.mu.Unlock()
	link := t.idle[key]
	delete(t.idle, key)
	return link
}

func (t *targetLinks) keep(key linkKey, link *targetLink) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.idle[key] != nil || len(t.idle) == keptLinks {
		_ = link.Close()
		return
	}
	if t.idle == nil {
		t.idle = map[linkKey]*targetLink{}
	}
	link.used, t.idle[key] = time.Now(), link
}

// closeIdle closes the links that have not been used since a time.
func (t *targetLinks) closeIdle(since time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for key, link := range t.idle {
		if link.used.Before(since) {
			_ = link.Close()
			delete(t.idle, key)
		}
	}
}

func (t *targetLinks) count() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.idle)
}
