package server

import (
	"bytes"
	"slices"
	"time"

	"github.com/shoal/shoal/internal/resp"
)

// invalidations wait for the client's own goroutine to send them, so that none
// can overtake the reply whose value it withdraws.
type invalidations struct {
	names [][]byte
	bytes int
	// everything replaces names after a flush, or when they grow too many.
	everything bool
}

const maxInvalidationBytes = 8 << 20

func (c *client) invalidate(name []byte) {
	c.mu.Lock()
	if p := &c.pushes; name == nil || p.bytes > maxInvalidationBytes {
		*p = invalidations{everything: true}
	} else if !p.everything {
		p.names, p.bytes = append(p.names, bytes.Clone(name)), p.bytes+len(name)+24
	}
	c.mu.Unlock()
	c.alert()
}

// notices are invalidations as they are sent: each lists the keys of one push,
// or is nil for all keys.
type notices struct {
	each  [][][]byte
	bytes int
}

// notices gives each key its own or, for BCAST, each prefix.
func (p invalidations) notices(t *tracking) notices {
	n := notices{bytes: p.bytes}
	switch {
	case t == nil:
	case p.everything:
		n.each, n.bytes = [][][]byte{nil}, 24
	case !t.broadcast:
		n.each = slices.Collect(slices.Chunk(p.names, 1))
	default:
		slices.SortFunc(p.names, bytes.Compare)
		names := slices.CompactFunc(p.names, bytes.Equal)
		for _, prefix := range t.prefixes {
			first, _ := slices.BinarySearchFunc(names, prefix, bytes.Compare)
			end := first
			for end < len(names) && bytes.HasPrefix(names[end], prefix) {
				end++
			}
			if end > first {
				n.each = append(n.each, names[first:end])
			}
		}
	}
	return n
}

// takeRedirected receives another client's notices, and reports whether it can.
func (c *client) takeRedirected(more notices) bool {
	if c.ctx.Err() != nil {
		return false
	}
	c.mu.Lock()
	if n := &c.redirected; n.bytes > maxInvalidationBytes {
		*n = notices{each: [][][]byte{nil}}
	} else {
		n.each, n.bytes = append(n.each, more.each...), n.bytes+more.bytes
	}
	c.mu.Unlock()
	c.alert()
	return true
}

func (c *client) writeInvalidations(w *resp.Writer, t *tracking) {
	c.passOnInvalidations(w, t)
	c.mu.Lock()
	redirected := c.redirected
	c.redirected = notices{}
	c.mu.Unlock()
	if w.RESP3 || c.subscriber.Active() {
		redirected.write(w)
	}
}

// passOnInvalidations writes or redirects those of the client's own tracking.
func (c *client) passOnInvalidations(w *resp.Writer, t *tracking) {
	c.mu.Lock()
	var pending invalidations
	if !c.session.Answering().Load() {
		pending, c.pushes = c.pushes, pending
	} else {
		// A blocked command's reply goes first. If there is none after all, look again.
		_ = c.conn.SetReadDeadline(time.Now().Add(time.Millisecond))
	}
	c.mu.Unlock()
	switch own := pending.notices(t); {
	case len(own.each) == 0:
	case t.redirect == nil:
		if w.RESP3 {
			own.write(w)
		}
	case !t.redirect.takeRedirected(own):
		if t.broken.Store(true); w.RESP3 {
			w.Push(2)
			w.BulkString("tracking-redir-broken")
			w.Int64(t.redirect.id)
		}
	}
}

func (n notices) write(w *resp.Writer) {
	for _, names := range n.each {
		if w.RESP3 {
			w.Push(2)
			w.BulkString("invalidate")
		} else {
			w.Array(3)
			w.BulkString("message")
			w.BulkString("__redis__:invalidate")
		}
		if names == nil {
			w.Null()
			continue
		}
		w.Array(len(names))
		for _, name := range names {
			w.Bulk(name)
		}
	}
}
