package server

import (
	"context"
	"errors"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/shard"
)

const (
	errUnblocked   engine.Error = "UNBLOCKED client unblocked via CLIENT UNBLOCK"
	errRoleChanged engine.Error = "UNBLOCKED force unblock from blocking operation, instance state changed (master -> replica?)"
)

// runBlocking tries a command once. If it must wait, the replies before it are
// sent first, and then it is run again in earnest. It returns a refusal.
func (c *client) runBlocking(r *shard.Request) error {
	err := c.session.Try(r, &c.work.ahead)
	if err == nil {
		c.record(*r)
	}
	if !errors.Is(err, engine.ErrBlocked) {
		return c.explain(err)
	}
	c.showMonitors(r)
	asking := c.session.Asking
	c.wait = func(ctx context.Context) {
		c.session.Asking = asking
		err := c.block(ctx, r)
		c.session.Asking = false
		switch {
		case errors.Is(err, context.Canceled):
			c.closing = true
			return
		case errors.Is(err, context.DeadlineExceeded):
			c.reply.NullArray()
			r.Err = nil
		case errors.Is(err, errUnblocked) || errors.Is(err, errRoleChanged):
			c.reply.Error(err.Error())
			r.Err = err
		case err != nil:
			c.reject(r.Command, err)
			return
		}
		c.shownEarly = true
		c.record(*r)
		c.shownEarly = false
	}
	return nil
}

func (c *client) block(ctx context.Context, r *shard.Request) error {
	ctx, unblock := context.WithCancelCause(ctx)
	defer unblock(nil)
	defer c.showBlocked(nil, nil) // The request's memory is about to be reused.
	queued := func() {
		c.showBlocked(unblock, r)
		if refusal := check(c.user, r.Command, r.Args); refusal != nil {
			unblock(refusal) // The rules changed before anyone could see the wait.
		}
	}
	for {
		switch err := c.session.Block(ctx, r, &c.work.ahead, queued); {
		case errors.Is(err, shard.ErrReadOnly):
			return errRoleChanged
		case errors.Is(err, shard.ErrPaused):
		default:
			if err = c.explain(err); !errors.Is(err, errRetry) {
				return err
			}
		}
	}
}

// showBlocked lasts until the next batch. Either argument may be nil.
func (c *client) showBlocked(unblock context.CancelCauseFunc, on *shard.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.shown.blocked, c.shown.unblock, c.shown.blockedOn = true, unblock, on
}

func (c *client) clientUnblock(args [][]byte) error {
	cause := context.DeadlineExceeded
	switch {
	case len(args) > 4:
		return errSubcommandArgs(args)
	case len(args) == 4 && engine.Is(args[3], "error"):
		cause = errUnblocked
	case len(args) == 4 && !engine.Is(args[3], "timeout"):
		return engine.Error("ERR CLIENT UNBLOCK reason should be TIMEOUT or ERROR")
	}
	id, err := engine.Int(args[2])
	other := c.server.client(id)
	var unblock context.CancelCauseFunc
	if other != nil {
		other.mu.Lock()
		unblock, other.shown.unblock = other.shown.unblock, nil
		other.mu.Unlock()
	}
	if c.reply.Flag(unblock != nil); unblock != nil {
		unblock(cause)
	}
	return err
}
