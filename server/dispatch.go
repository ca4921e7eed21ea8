package server

import (
	"cmp"
	"context"
	"errors"

	"go.uber.org/zap"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/server/acl"
	"github.com/shoal/shoal/shard"
)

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
	if len(w.unread()) > 0 && c.session.EvictFirst() && c.tracking != nil {
		c.writeInvalidations(&c.reply, c.tracking)
	}
	for more := true; more && len(w.unread()) > 0 && !c.closing && c.wait == nil; {
		if more = c.processBatch(w); len(c.reply.Buf) >= shard.FlushBytes {
			c.flush()
		}
	}
	if c.tracking != nil {
		c.server.limitTracking()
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

// processBatch runs a row of plain data commands, their transactions and scripts together,
// then the request that ended the row. It reports whether there may be more.
func (c *client) processBatch(w *workspace) bool {
	plain, rules := c.isPlain(), c.user.Rules()
	c.parser.Stranger = c.isStranger()
	maxLength := c.inputLimit()
	args, at, count := w.args[:0], w.consumed, 0
	w.bracketed = false
	for {
		first := len(args)
		var length int
		var err error
		if args, length, err = c.parser.Parse(w.in[at:], args); length == 0 {
			w.args = args
			if c.runBatch(w, count) && err != nil {
				c.reject(nil, err)
				c.closing = true
			}
			return false
		}
		if int64(length) > maxLength {
			c.server.dropOverQueryLimit(c)
			c.abort()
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
		if !plain || r.Command == nil || err != nil || r.Command.Flags&engine.Blocking != 0 || r.Command.Gather != nil ||
			r.Command.Run == nil && !bracketsTransaction(r.Command) && !shard.RunsScript(r.Command) ||
			!rules.Unrestricted() && rules.Check(r.Command, r.Args).Reason != acl.Allowed {
			w.args = args
			if c.runBatch(w, count) && (len(r.Args) == 0 || c.runAlone(r, err)) {
				w.consumed = at
			}
			return true
		}
		w.ends[count], w.bracketed = at, w.bracketed || r.Command.Run == nil
		if count++; count == len(w.requests) {
			w.args = args
			return c.runBatch(w, count)
		}
	}
}

// isPlain reports whether nothing about the client or the node needs each request looked at.
func (c *client) isPlain() bool {
	return c.authenticated && c.transaction == nil && (c.tracking == nil || !c.tracking.nextDiffers) && !c.confined() && !c.session.Asking &&
		!c.monitoring && !c.repliesOff && c.repliesToSkip == 0 && c.server.pauses.current.Load() == nil
}

// explain turns the keyspace's refusal into a reply, or into errRetry.
func (c *client) explain(refusal error) error {
	switch {
	case errors.Is(refusal, shard.ErrElsewhere):
		if err := c.server.redirect(c.session.Slot, c.via); err != nil {
			return err
		}
		return errRetry
	case errors.Is(refusal, shard.ErrAsk):
		return cmp.Or(c.server.cluster.Load().Ask(c.session.Slot, c.via), errRetry)
	case errors.Is(refusal, shard.ErrPaused):
		return c.retryAfter(c.session.RoleChanged())
	}
	return refusal
}

// runAlone takes any request, and reports whether it has been dealt with.
func (c *client) runAlone(r *shard.Request, err error) bool {
	if r.Command == nil && (engine.Is(r.Args[0], "post") || engine.Is(r.Args[0], "host:")) {
		// A web page can make a browser send commands in a request's body.
		c.server.log.Warn("closing a client that speaks HTTP", zap.String("address", c.address))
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
	if c.lastCommand, r.Err = r.Command, nil; err == nil {
		err = c.admit(r)
	}
	switch {
	case errors.Is(err, errRetry):
	case err != nil:
		err = c.spoilTransaction(r.Command, err)
	case c.transaction != nil && !steersTransaction(r.Command):
		err = c.queue(r)
	default:
		err = c.run(r)
	}
	if errors.Is(err, errRetry) {
		return false
	}
	if err != nil {
		c.reject(r.Command, err)
	}
	if c.repliesOff || c.repliesToSkip > 0 {
		// A subscription's confirmation is a push, not a reply.
		c.dropReply(mark, err == nil && r.Command.Flags&unsubscribes == unsubscribes)
	}
	if c.session.Asking && c.transaction == nil && (r.Command == nil || r.Command.Name != "asking") {
		c.session.Asking = false
	}
	c.afterCommandTracking(r.Command)
	if !c.session.InRow() {
		c.undefineOrWarn()
	}
	return true
}

// run runs and records one request, unless it returns a refusal.
func (c *client) run(r *shard.Request) error {
	switch {
	case r.Command.Run == nil || r.Command.Gather != nil:
		mark := c.reply.Mark()
		c.handle(r)
		if _, rejected := errors.AsType[rejection](r.Err); rejected || errors.Is(r.Err, errRetry) {
			c.reply.Buf = c.reply.Buf[:mark]
			return r.Err
		}
		c.record(*r)
	case r.Command.Flags&engine.Blocking != 0:
		return c.runBlocking(r)
	default:
		one := []shard.Request{*r}
		if _, err := c.session.Run(one, &c.work.ahead); err != nil {
			return c.explain(err)
		}
		c.record(one...)
	}
	return nil
}

func (c *client) dropReply(mark int, keep bool) {
	if c.repliesToSkip = max(0, c.repliesToSkip-1); keep {
		return
	}
	c.reply.Buf = c.reply.Buf[:mark]
	if wait := c.wait; wait != nil {
		c.wait = func(ctx context.Context) {
			mark := c.reply.Mark()
			wait(ctx)
			c.reply.Buf = c.reply.Buf[:mark]
		}
	}
}

func (c *client) inputLimit() int64 {
	const strangerBytes = 256 << 10
	if c.isStranger() {
		return strangerBytes
	}
	return c.server.config.Load().ClientQueryBufferLimit
}

// admit returns a refusal, or errRetry, unless the request may run or be queued now.
func (c *client) admit(r *shard.Request) error {
	command := r.Command
	if c.isStranger() && command.Flags&engine.NoAuth == 0 {
		return errNoAuth
	}
	if err := c.permit(command, r.Args); err != nil {
		return err
	}
	if c.monitoring && command.Flags&(engine.Write|engine.ReadOnly|engine.MayReplicate) != 0 {
		return engine.Error("ERR Replica can't interact with the keyspace")
	}
	if err := c.server.whileBusy(command); err != nil {
		return err
	}
	if err := c.sitOutPause(r); err != nil {
		return err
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
