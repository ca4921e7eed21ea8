package server

import (
	"sync"
	"sync/atomic"

	"github.com/shoal/shoal/internal/piecewise"
	"github.com/shoal/shoal/shard"
)

// workspace is the memory that serving a batch takes. Connections borrow one
// only while they have input, so an idle one costs little, and the few in use
// stay in the cache.
type workspace struct {
	// in[:consumed] has been answered.
	in       []byte
	consumed int
	// sealed is out after encryption.
	out, sealed []byte

	args     [][]byte
	requests [shard.BatchSize]shard.Request
	// ends has the offset in in after each request.
	ends [shard.BatchSize]int
	// bracketed is set if MULTI or EXEC is among the requests.
	bracketed bool
	ahead     shard.Lookahead
	// stripe picks the counters to add to. A workspace tends to stay with one core.
	stripe int
}

const (
	inputBytes = 32 << 10
	// maxBatchBytes keeps a batch of large values within a core's own cache.
	maxBatchBytes = 256 << 10
	// minReadBytes is the least room worth a read.
	minReadBytes = 4 << 10
	// maxPooledBytes is the largest buffer that outlives its request.
	maxPooledBytes = 4 << 20
)

var workspacesMade atomic.Int64

var workspaces = sync.Pool{New: func() any {
	return &workspace{in: make([]byte, 0, inputBytes), stripe: int(workspacesMade.Add(1))}
}}

func (w *workspace) unread() []byte { return w.in[w.consumed:] }

// space returns room to read into. The buffer grows towards what the request
// claims to need, but only in step with what has really arrived.
func (w *workspace) space(needed int) []byte {
	unread := len(w.unread())
	if unread == 0 {
		w.in, w.consumed = w.in[:0], 0
	}
	if cap(w.in)-len(w.in) < minReadBytes {
		w.reserve(max(unread/2, min(needed-unread, 7*unread)) + minReadBytes)
	}
	return w.in[len(w.in):cap(w.in)]
}

// widen makes room to read more before any is answered, which saves system calls.
// It reports false once the batch is large enough.
func (w *workspace) widen() bool {
	unread := len(w.unread())
	if unread >= maxBatchBytes {
		return false
	}
	w.reserve(max(unread, inputBytes))
	return true
}

// reserve returns room for n more bytes.
func (w *workspace) reserve(n int) []byte {
	if unread := w.unread(); cap(w.in)-len(w.in) < n {
		if cap(w.in)-len(unread) < n {
			w.in = make([]byte, 0, len(unread)+n)
		}
		w.in, w.consumed = piecewise.Append(w.in[:0], unread), 0
	}
	return w.in[len(w.in):][:n]
}

func (c *client) borrow() *workspace {
	if c.work == nil {
		w := workspaces.Get().(*workspace)
		w.in, w.consumed = append(w.in[:0], c.leftover...), 0
		c.work, c.reply.Buf, c.leftover = w, w.out[:0], c.leftover[:0]
	}
	return c.work
}

// giveBack returns the workspace, unless it holds much of a request.
func (c *client) giveBack() {
	w := c.work
	if len(w.unread()) > minReadBytes {
		return
	}
	c.leftover = append(c.leftover, w.unread()...)
	w.out, c.work, c.reply.Buf = c.reply.Buf, nil, nil
	if max(cap(w.in), cap(w.out), cap(w.args)*24) <= maxPooledBytes {
		workspaces.Put(w)
	} else {
		c.session.Release()
	}
}
