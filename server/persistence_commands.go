package server

import (
	"context"
	"errors"
	"time"

	"go.uber.org/zap"

	"github.com/shoal/shoal/engine"
)

const saves = engine.Admin | engine.NoScript | engine.NoAsyncLoading

var persistenceCommands = []command{
	on(engine.Command{Name: "save", Arity: 1, Flags: saves | engine.NoMulti,
		Summary: "Writes the dump file. Other clients are served meanwhile."}, (*client).save),
	on(engine.Command{Name: "bgsave", Arity: -1, Flags: saves,
		Syntax: "[SCHEDULE]", Summary: "Starts writing the dump file."}, (*client).bgsave),
	on(engine.Command{Name: "bgrewriteaof", Arity: 1, Flags: saves,
		Summary: "Starts cutting the log back to a snapshot."}, (*client).bgrewriteaof),
	on(engine.Command{Name: "lastsave", Arity: 1, Flags: loadingOK | engine.Fast, Categories: engine.InAdmin | engine.InDangerous, Tips: varies,
		Summary: "Gives the time of the last dump file."}, (*client).lastsave),
	on(engine.Command{Name: "shutdown", Arity: -1, Flags: engine.Admin | anyTime | engine.NoMulti | engine.AllowBusy,
		Syntax: "[NOSAVE|SAVE] [NOW] [FORCE] [ABORT]", Summary: "Hands the shard over and stops the node."}, (*client).shutdown),
}

// later sends the replies so far, then has reply answer the current request.
// Inside a transaction nothing may wait, so its context has already ended.
func (c *client) later(reply func(context.Context) error) error {
	if c.transaction != nil || c.scripting {
		ctx, cancel := context.WithCancel(c.ctx)
		cancel()
		return reply(ctx)
	}
	c.wait = func(ctx context.Context) {
		ctx, unblock := context.WithCancelCause(ctx)
		defer unblock(nil)
		if c.lastCommand.Flags&engine.Blocking != 0 {
			c.showBlocked(unblock, nil)
		} else {
			c.showBlocked(nil, nil)
		}
		mark := c.reply.Mark()
		err := reply(ctx)
		if cause := context.Cause(ctx); errors.Is(cause, errUnblocked) {
			err = cause
		}
		if err != nil {
			c.reply.Buf = c.reply.Buf[:mark]
			c.reply.Error(err.Error())
			c.countError(err)
		}
	}
	return nil
}

func (c *client) save([][]byte) error {
	return c.later(func(context.Context) error { return c.okUnless(c.server.replication.Save(c.ctx)) })
}

func (c *client) bgsave(args [][]byte) error {
	if len(args) > 2 || len(args) == 2 && !engine.Is(args[1], "schedule") {
		return engine.ErrSyntax
	}
	c.reply.Status("Background saving started")
	return c.server.replication.BackgroundSave()
}

func (c *client) bgrewriteaof([][]byte) error {
	c.reply.Status("Background append only file rewriting started")
	return c.server.replication.Rewrite()
}

func (c *client) lastsave([][]byte) error {
	c.reply.Int64(c.server.replication.LastSave().Unix())
	return nil
}

// shutdownOrder is SHUTDOWN's arguments. A signal gives the zero value.
type shutdownOrder struct {
	save, noSave, now, force bool
	// failed, if set, is closed if the node goes on.
	failed chan struct{}
}

func (c *client) shutdown(args [][]byte) error {
	order, abort := shutdownOrder{failed: make(chan struct{})}, false
	for _, word := range args[1:] {
		switch {
		case engine.Is(word, "save"):
			order.save = true
		case engine.Is(word, "nosave"):
			order.noSave = true
		case engine.Is(word, "now"):
			order.now = true
		case engine.Is(word, "force"):
			order.force = true
		case engine.Is(word, "abort"):
			abort = true
		default:
			return engine.ErrSyntax
		}
	}
	if order.save && order.noSave || abort && len(args) > 2 {
		return engine.ErrSyntax
	}
	if abort {
		return engine.Error("ERR No shutdown in progress.")
	}
	if order.noSave {
		c.server.abandonScript()
	} else if busy := c.busyScript(); busy != nil {
		return busy.Refusal()
	}
	return c.later(func(context.Context) error {
		select {
		case c.server.shutdown <- order:
		case <-c.ctx.Done():
		}
		select {
		case <-order.failed:
			return engine.Error("ERR Errors trying to SHUTDOWN. Check logs.")
		case <-c.ctx.Done():
			return nil
		}
	})
}

// prepareToStop leaves the node taking no writes, unless it returns an error.
func (s *Server) prepareToStop(order shutdownOrder) error {
	s.log.Info("shutting down")
	cfg := s.config.Load()
	saving := order.save || !order.noSave && len(cfg.Save) > 0
	if !saving || cfg.AppendOnly {
		s.abandonScript()
	} else {
		// A write after the snapshot would be acknowledged and then lost.
		s.replication.Pause(true)
		if err := s.replication.SaveForShutdown(s.ctx); err != nil && !order.force {
			s.replication.Pause(false)
			return err
		}
	}
	if !order.now {
		s.handOver()
	}
	if saving && cfg.AppendOnly {
		if err := s.replication.SaveForShutdown(s.ctx); err != nil {
			s.log.Error("cannot write the dump file; the log has all the data", zap.Error(err))
		}
	}
	return nil
}

func (s *Server) handOver() {
	const timeout = 10 * time.Second
	ctx, cancel := context.WithTimeout(s.ctx, timeout)
	defer cancel()
	if node := s.cluster.Load(); node != nil {
		if err := node.Shutdown(ctx); err != nil {
			s.log.Warn("stopping without a handover", zap.Error(err))
		}
	} else if state := s.replication.Replication(); state.Leading && len(state.Replicas) > 0 {
		s.replication.Pause(true)
		_, _ = s.replication.Wait(ctx, s.replication.Status().Position.Offset, len(state.Replicas))
	}
}
