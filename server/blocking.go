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
// sent first, and then it is run again in earnest.
func (c *client) runBlocking(r shard.Request) error {
	if err := c.session.Try(r, &c.work.ahead); !errors.Is(err, engine.ErrBlocked) {
		return c.explain(err)
	}
	c.wait = func(ctx context.Context) {
		ctx, unblock := context.WithCancelCause(ctx)
		defer unblock(nil)
		for {
			err := c.session.Block(ctx, r, &c.work.ahead, func() { c.showBlocked(unblock) })
			switch {
			case errors.Is(err, context.Canceled):
				c.closing, err = true, nil
			case errors.Is(err, context.DeadlineExceeded):
				c.reply.NullArray()
				err = nil
			case errors.Is(err, shard.ErrReadOnly):
				err = errRoleChanged
			case errors.Is(err, shard.ErrElsewhere):
				if err = c.server.redirect(c.session.Slot, c.via); err == nil {
					continue
				}
			}
			c.refuseInstead(c.reply.Mark(), err)
			return
		}
	}
	return nil
}

// showBlocked lasts until the next batch. unblock may be nil.
func (c *client) showBlocked(unblock context.CancelCauseFunc) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.shown.blocked, c.shown.unblock = true, unblock
}

func (c *client) clientUnblock(args [][]byte) error {
	cause := context.DeadlineExceeded
	switch {
	case len(args) > 4:
		return engine.Error("ERR unknown subcommand or wrong number of arguments for 'unblock'. Try CLIENT HELP.")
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
