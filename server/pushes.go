package server

import (
	"time"

	"github.com/shoal/shoal/internal/resp"
	"github.com/shoal/shoal/server/pubsub"
)

// message is something for a client that answers no request.
type message interface {
	Bytes() int
	Write(*resp.Writer)
}

// inbox holds messages for the client's own goroutine to send, so
// that none lands inside a reply. They count towards its output limit.
type inbox struct {
	runs  []message
	bytes int64
}

// mailbox is a client as publishers see it.
type mailbox struct{ *client }

func (m mailbox) Put(run *pubsub.Run) bool { return m.deliver(run) }

// deliver reports whether the client must be alerted.
func (c *client) deliver(m message) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	in := &c.inbox
	in.runs, in.bytes = append(in.runs, m), in.bytes+int64(m.Bytes())
	if limit := c.server.config.Load().OutputLimits.PubSub.HardBytes; limit > 0 && in.bytes+c.output.bytes >= limit {
		c.dropOverOutputLimit()
		in.runs = nil // bytes stays up, so that nothing more is sent after the gap.
	}
	c.charge()
	return len(in.runs) == 1
}

func (m mailbox) Wake() { m.alert() }

func (c *client) takeMessages() []message {
	c.mu.Lock()
	defer c.mu.Unlock()
	runs := c.inbox.runs
	if runs != nil {
		c.inbox = inbox{}
	}
	return runs
}

func (c *client) writeMessages(w *resp.Writer) {
	for _, run := range c.takeMessages() {
		run.Write(w)
	}
}

// exchangeMessages is a flush's last step before it sends the replies.
func (c *client) exchangeMessages() {
	if c.outbox != nil {
		if c.outbox.Self = c.subscriber; !c.reply.RESP3 && !c.subscriber.Active() {
			c.outbox.Self = nil // Its own messages would now pass for replies.
		}
		c.outbox.Send()
	}
	if c.subscribing {
		c.subscribing = false
		c.server.relay.AwaitWanted(c.ctx)
	}
	if (c.subscriber != nil || c.monitoring) && !c.closing {
		c.writeMessages(&c.reply)
	}
}

// pushMeanwhile sends pushes while the client's own goroutine waits, with all
// its earlier replies on their way.
func (c *client) pushMeanwhile(resp3 bool, t *tracking) {
	if c.alerted.Store(false); c.ctx.Err() != nil {
		c.alerted.Store(true)
		return
	}
	c.mu.Lock()
	behind := c.output.bytes > maxInvalidationBytes
	c.mu.Unlock()
	w := resp.Writer{RESP3: resp3}
	if behind {
		if t != nil && t.redirect != nil {
			c.passOnInvalidations(&resp.Writer{}, t)
		}
		// The client's own are bounded where they are, and are looked at again shortly.
		_ = c.conn.SetReadDeadline(time.Now().Add(100 * time.Millisecond))
	} else {
		c.writeInvalidations(&w, t)
	}
	if c.writeMessages(&w); len(w.Buf) > 0 {
		c.enqueue(c.seal(nil, w.Buf))
	}
}
