package server

import (
	"context"
	"net"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/shoal/shoal/internal/config"
)

// maxQueuedBytes is how far a client's requests may run ahead of its reading
// their replies. Past it they wait, in the far smaller form they came in.
const maxQueuedBytes = 64 << 20

// outputQueue holds the replies that the socket would not take at once. While
// it has any, a goroutine of its own writes them.
type outputQueue struct {
	chunks net.Buffers
	// bytes includes the chunks being written.
	bytes int64
	// progress is closed when bytes has fallen, if anybody is waiting.
	progress chan struct{}
	// overSoftSince is zero while the queue is within its soft limit.
	overSoftSince time.Time
}

// flush sends the replies so far, once what they tell of has committed.
func (c *client) flush() {
	if c.alerted.Load() && c.alerted.Swap(false) {
		if c.ctx.Err() != nil {
			c.abort()
		}
		if !c.closing {
			c.writeInvalidations(&c.reply, c.tracking)
		}
	}
	if c.session.Settle() != nil {
		// Whether the commands took effect is unknown, so no reply would be true.
		if c.abort(); c.outbox != nil {
			c.outbox.Discard()
		}
	}
	if c.outbox != nil || c.subscriber != nil || c.monitoring {
		c.exchangeMessages()
	}
	if c.reply.Overflowed() {
		c.dropOverOutputLimit()
		c.abort()
	}
	out := c.reply.Buf
	if c.reply.Buf = out[:0]; c.aborted {
		out = nil
	}
	if len(out) > 0 {
		c.recent.bytesOut += int64(len(out))
		if c.recent.writes++; c.secure != nil {
			out = c.sealReplies(out)
		}
	}
	c.mu.Lock()
	c.publish()
	idle := c.output.bytes == 0
	c.mu.Unlock()
	if idle && len(out) > 0 {
		n, err := c.socket.Send(out)
		if out = out[n:]; err != nil {
			c.abort()
			return
		}
	}
	if len(out) > 0 {
		c.fallBehind(out)
	}
}

// abort ends the connection without the replies that have not been sent, or that
// the rest of a transaction goes on to write.
func (c *client) abort() { c.aborted, c.closing = true, true }

// fallBehind queues the replies that the socket did not take.
func (c *client) fallBehind(out []byte) {
	if c.isStranger() {
		c.kill()
		c.closing = true
		return
	}
	if len(out) > maxPooledBytes {
		c.reply.Buf = nil // The queue keeps it.
	}
	limit := c.outputLimit(c.server.config.Load())
	room := max(maxQueuedBytes, limit.HardBytes, limit.SoftBytes)
	queued := c.enqueue(out)
	if c.closing = c.closing || c.ctx.Err() != nil; queued > room && c.wait == nil {
		// A client that has stopped sending is still owed its replies.
		c.wait = func(context.Context) { c.awaitOutput(c.ctx, room/2) }
	}
}

// enqueue copies out unless it is huge, and returns the size of the queue.
func (c *client) enqueue(out []byte) int64 {
	const chunkBytes = 64 << 10
	c.mu.Lock()
	defer c.mu.Unlock()
	q := &c.output
	if q.bytes == 0 {
		go c.writeQueue()
	}
	q.bytes += int64(len(out))
	switch last := len(q.chunks) - 1; {
	case len(out) > maxPooledBytes:
		q.chunks = slices.AppendSeq(q.chunks, slices.Chunk(out, chunkBytes))
	case last >= 0 && len(q.chunks[last])+len(out) <= chunkBytes:
		q.chunks[last] = append(q.chunks[last], out...)
	default:
		q.chunks = slices.AppendSeq(q.chunks, slices.Chunk(slices.Clone(out), chunkBytes))
	}
	c.enforceOutputLimit(time.Now())
	c.charge()
	return q.bytes
}

// outputLimit returns that of the client's class. Other goroutines need mu.
func (c *client) outputLimit(cfg *config.Config) *config.OutputLimit {
	if c.subscriber.Active() {
		return &cfg.OutputLimits.PubSub
	}
	return &cfg.OutputLimits.Normal
}

// enforceOutputLimit runs under mu.
func (c *client) enforceOutputLimit(now time.Time) {
	q, limit := &c.output, c.outputLimit(c.server.config.Load())
	if limit.SoftBytes == 0 || q.bytes < limit.SoftBytes {
		q.overSoftSince = time.Time{}
	} else if q.overSoftSince.IsZero() {
		q.overSoftSince = now
	}
	if limit.HardBytes > 0 && q.bytes >= limit.HardBytes || !q.overSoftSince.IsZero() && now.Sub(q.overSoftSince) > limit.SoftFor {
		c.dropOverOutputLimit()
	}
}

func (c *client) dropOverOutputLimit() {
	if c.ctx.Err() == nil {
		c.server.log.Warn("closing a client over client-output-buffer-limit", zap.String("address", c.address))
		c.server.stats.outputLimitCloses.Add(1)
		c.kill()
	}
}

func (c *client) writeQueue() {
	const chunksAtOnce = 16
	q := &c.output
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(q.chunks) > 0 {
		count := min(len(q.chunks), chunksAtOnce)
		next := q.chunks[:count:count]
		q.chunks = q.chunks[count:]
		c.mu.Unlock()
		n, err := next.WriteTo(c.conn)
		c.mu.Lock()
		if err != nil {
			// bytes stays up, so that nothing more is sent after the gap.
			q.chunks = nil
			c.kill()
			return
		}
		c.shown.lastActive = c.server.upSeconds.Load()
		q.bytes -= n
		if c.charge(); q.progress != nil {
			close(q.progress)
			q.progress = nil
		}
	}
	q.chunks = nil
}

// awaitOutput waits until at most that many bytes are unsent.
func (c *client) awaitOutput(ctx context.Context, atMost int64) {
	for ctx.Err() == nil {
		c.mu.Lock()
		if c.output.bytes <= atMost {
			c.mu.Unlock()
			return
		}
		progress := make(chan struct{})
		c.output.progress = progress
		c.mu.Unlock()
		select {
		case <-progress:
		case <-ctx.Done():
		}
	}
}
