package server

import (
	"context"
	"errors"

	"go.uber.org/zap"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/shard"
)

const errNoAuth engine.Error = "NOAUTH Authentication required."

// errRetry leaves a request unanswered, to be read again after client.wait.
var errRetry = errors.New("retry")

// process answers the whole requests that have arrived, and sends the replies.
func (c *client) process() {
	cfg := c.server.config.Load()
	c.parser.MaxBulkBytes, c.reply.MaxBytes = cfg.ProtoMaxBulkLen, c.outputLimit(cfg).HardBytes
	w := c.borrow()
	if c.subscriber != nil {
		c.writeMessages(&c.reply) // They were published before the requests came.
	}
	for more := true; more && len(w.unread()) > 0 && !c.closing && c.wait == nil; {
		if more = c.processBatch(w); len(c.reply.Buf) >= shard.FlushBytes {
			c.flush()
		}
	}
	pending := int64(len(w.unread()))
	if c.transaction != nil {
		pending += c.transaction.bytes
	}
	if pending > c.inputLimit() {
		c.server.dropOverQueryLimit(c)
	}
	c.flush()
	c.closing = c.closing || c.inputOver && c.wait == nil
}

// processBatch runs a row of plain data commands together, then the request
// that ended the row. It reports whether there may be more.
func (c *client) processBatch(w *workspace) bool {
	plain := c.authenticated && c.transaction == nil && (c.tracking == nil || !c.tracking.nextDiffers) && !c.confined()
	c.parser.Stranger = c.isStranger()
	args, at, count := w.args[:0], w.consumed, 0
	for {
		first := len(args)
		var length int
		var err error
		if args, length, err = c.parser.Parse(w.in[at:], args); length == 0 {
			w.args = args
			if c.runBatch(w, count) && err != nil {
				c.refuse(err)
				c.closing = true
			}
			return false
		}
		r := &w.requests[count]
		r.Command, r.Args, r.Encoded = nil, args[first:], w.in[at:at+length]
		if at += length; r.Encoded[0] != '*' {
			r.Encoded = nil
		}
		if len(r.Args) > 0 {
			r.Command, err = c.server.commands.Resolve(r.Args)
		}
		if !plain || r.Command == nil || err != nil || r.Command.Run == nil || r.Command.Flags&engine.Blocking != 0 {
			w.args = args
			if c.runBatch(w, count) && (len(r.Args) == 0 || c.runAlone(r, err)) {
				w.consumed = at
			}
			return true
		}
		w.ends[count] = at
		if count++; count == len(w.requests) {
			w.args = args
			return c.runBatch(w, count)
		}
	}
}

// runBatch reports whether it got through the first count requests. If not,
// the rest will be parsed again.
func (c *client) runBatch(w *workspace, count int) bool {
	for done := 0; done < count; {
		n, err := c.session.Run(w.requests[done:count], &w.ahead)
		if err != nil {
			if errors.Is(err, shard.ErrElsewhere) && c.session.Owing() {
				c.flush() // The redirect may wait for a handover, which ends their term.
			}
			if err = c.explain(err); err != nil && !errors.Is(err, errRetry) {
				c.refuse(err)
				n++
			}
		}
		if done += n; n > 0 {
			c.recent.commands += int64(n)
			w.consumed, c.lastCommand = w.ends[done-1], w.requests[done-1].Command
		}
		if len(c.reply.Buf) >= shard.FlushBytes {
			c.flush()
		}
		if c.closing || c.wait != nil {
			c.parser.Restart()
			return false
		}
	}
	return true
}

// explain turns the keyspace's refusal into a reply, or into errRetry.
func (c *client) explain(refusal error) error {
	switch {
	case errors.Is(refusal, shard.ErrElsewhere):
		if err := c.server.redirect(c.session.Slot, c.via); err != nil {
			return err
		}
		return errRetry
	case errors.Is(refusal, shard.ErrPaused):
		c.wait = func(ctx context.Context) {
			c.showBlocked(nil)
			select {
			case <-c.session.RoleChanged():
			case <-ctx.Done():
				c.closing = true
			}
		}
		return errRetry
	}
	return refusal
}

func (c *client) refuse(err error) {
	c.reply.Error(err.Error())
	c.recent.errors++
}

// refuseInstead replaces what was written since mark with err, if there is one.
func (c *client) refuseInstead(mark int, err error) {
	if err != nil {
		c.reply.Buf = c.reply.Buf[:mark]
		c.refuse(err)
	}
}

// runAlone takes any request, and reports whether it has been dealt with.
func (c *client) runAlone(r *shard.Request, err error) bool {
	if r.Command == nil && (engine.Is(r.Args[0], "post") || engine.Is(r.Args[0], "host:")) {
		// A web page can make a browser send commands in a request's body.
		c.server.log.Warn("closing a client that speaks HTTP", zap.Stringer("address", c.conn.RemoteAddr()))
		c.abort()
		return true
	}
	if c.outbox.Pending() && c.transaction == nil && r.Command != nil && suitsConfined(r.Command) {
		// The client's own messages come before a change in what it listens to.
		if c.flush(); c.closing {
			return true
		}
	}
	mark := c.reply.Mark()
	if c.lastCommand = r.Command; err == nil {
		err = c.admit(r.Command)
	}
	switch {
	case err != nil:
		err = c.spoilTransaction(r.Command, err)
	case c.transaction != nil && !steersTransaction(r.Command):
		err = c.queue(r)
	case r.Command.Run != nil && r.Command.Flags&engine.Blocking != 0:
		err = c.runBlocking(*r)
	case r.Command.Run != nil:
		_, err = c.session.Run([]shard.Request{*r}, &c.work.ahead)
		err = c.explain(err)
	default:
		err = c.server.handlers[r.Command.Name](c, r.Args)
	}
	if errors.Is(err, errRetry) {
		return false
	}
	c.refuseInstead(mark, err)
	c.recent.commands++
	c.afterCommandTracking(r.Command)
	return true
}

// isStranger reports whether the client has yet to give a password.
func (c *client) isStranger() bool {
	return !c.authenticated && c.server.config.Load().RequirePass != ""
}

func (c *client) inputLimit() int64 {
	const strangerBytes = 256 << 10
	if c.isStranger() {
		return strangerBytes
	}
	return c.server.config.Load().ClientQueryBufferLimit
}

func (c *client) admit(command *engine.Command) error {
	if c.isStranger() && command.Flags&engine.NoAuth == 0 {
		return errNoAuth
	}
	if c.confined() && !suitsConfined(command) {
		return engine.Errorf("ERR Can't execute '%s': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET are allowed in this context", command.Name)
	}
	if command.Flags&engine.PubSub != 0 {
		return c.admitMessaging(command)
	}
	if command.Run == nil && command.Flags&engine.Loading == 0 {
		return c.server.whileLoading()
	}
	return nil
}
