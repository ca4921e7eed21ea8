package server

import (
	"errors"
	"slices"
	"strings"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/piecewise"
	"github.com/shoal/shoal/shard"
)

const anyTime = engine.NoScript | engine.Loading | engine.Stale

var transactionCommands = family(engine.InTransaction,
	on(engine.Command{Name: "multi", Arity: 1, Flags: anyTime | engine.Fast | engine.AllowBusy,
		Summary: "Starts queueing commands for EXEC."}, (*client).multi),
	on(engine.Command{Name: "exec", Arity: 1, Flags: anyTime | engine.SkipSlowlog,
		Summary: "Runs the queued commands as one step."}, (*client).exec),
	on(engine.Command{Name: "discard", Arity: 1, Flags: anyTime | engine.Fast | engine.AllowBusy,
		Summary: "Drops the queued commands."}, (*client).discard),
	on(engine.Command{Name: "watch", Arity: -2, Flags: anyTime | engine.Fast | engine.AllowBusy, Keys: []engine.KeySpec{engine.KeyRange(1, -1, 1, engine.RO)},
		Syntax: "key [key ...]", Summary: "Makes the next EXEC fail if any of the keys changes first."}, (*client).watch),
	on(engine.Command{Name: "unwatch", Arity: 1, Flags: anyTime | engine.Fast | engine.AllowBusy,
		Summary: "Forgets the watched keys."}, (*client).unwatch),
)

// transaction is what a client has queued since MULTI.
type transaction struct {
	requests []shard.Request
	bytes    int64
	// spoilt is set once a command has been refused.
	spoilt bool
}

// steersTransaction reports whether a command runs at once even after MULTI.
func steersTransaction(command *engine.Command) bool {
	switch command.Name {
	case "multi", "exec", "discard", "watch", "quit", "reset":
		return true
	}
	return false
}

func (c *client) multi([][]byte) error {
	if c.transaction != nil {
		return engine.Error("ERR MULTI calls can not be nested")
	}
	c.transaction = &transaction{}
	c.reply.OK()
	return nil
}

func (c *client) endTransaction() {
	c.transaction = nil
	c.session.Unwatch()
}

func (c *client) discard([][]byte) error {
	if c.transaction == nil {
		return engine.Error("ERR DISCARD without MULTI")
	}
	c.endTransaction()
	c.reply.OK()
	return nil
}

func (c *client) watch(args [][]byte) error {
	if c.transaction != nil {
		return engine.Error("ERR WATCH inside MULTI is not allowed")
	}
	if err := c.session.Watch(shard.Request{Command: c.lastCommand, Args: args}, &c.work.ahead); err != nil {
		return c.explain(err)
	}
	c.reply.OK()
	return nil
}

func (c *client) unwatch([][]byte) error {
	c.session.Unwatch()
	c.reply.OK()
	return nil
}

// spoilTransaction notes a refusal, and returns the reply to it.
func (c *client) spoilTransaction(command *engine.Command, refusal error) error {
	if command != nil && command.Name == "exec" {
		c.endTransaction()
		return engine.Error("EXECABORT Transaction discarded because of: " + strings.TrimPrefix(refusal.Error(), "ERR "))
	}
	if c.transaction != nil {
		c.transaction.spoilt = true
	}
	return refusal
}

func (c *client) queue(r *shard.Request) error {
	const requestOverheadBytes = 64
	r.Command = c.server.asDeclared(r)
	err := c.explain(c.session.Check(*r, &c.work.ahead))
	if r.Command.Flags&engine.NoMulti != 0 {
		err = engine.Error("ERR Command not allowed inside a transaction")
	}
	if err == nil {
		err = c.server.checkOrder(r.Command, c.transaction.requests)
	}
	if errors.Is(err, errRetry) {
		return err
	}
	if err != nil {
		return c.spoilTransaction(r.Command, err)
	}
	size := 0
	for _, arg := range r.Args {
		size += len(arg)
	}
	t, copied, args := c.transaction, make([]byte, size), make([][]byte, len(r.Args))
	t.bytes += int64(size + 24*len(args) + requestOverheadBytes)
	for i, arg := range r.Args {
		n := piecewise.Copy(copied, arg)
		args[i], copied = copied[:n:n], copied[n:]
	}
	t.requests = append(t.requests, shard.Request{Command: r.Command, Args: args})
	c.reply.Status("QUEUED")
	return nil
}

func (c *client) exec([][]byte) error {
	t := c.transaction
	if t == nil {
		return engine.Error("ERR EXEC without MULTI")
	}
	if t.spoilt {
		c.endTransaction()
		return engine.Error("EXECABORT Transaction discarded because of previous errors.")
	}
	for i := range t.requests {
		r := &t.requests[i]
		if r.Err = c.permit(r.Command, r.Args); r.Err != nil {
			r.Err = errRevoked(r.Err)
		}
	}
	var later []postponed
	recorded := 0
	ran, refusal := c.session.Transact(t.requests, &c.work.ahead, func(i int) {
		c.record(t.requests[recorded:i]...)
		recorded = i + 1
		switch r := &t.requests[i]; {
		case r.Err != nil:
			c.reject(r.Command, r.Err)
		case runsUnderLanes(r.Command) && !c.server.followsExec(r.Command) || isSleep(r):
			c.runQueued(r)
		default:
			later = append(later, postponed{r, c.reply.Mark()})
		}
	})
	switch err := c.explain(refusal); {
	case errors.Is(err, errRetry):
		return err
	case shard.Redirects(refusal) || errors.Is(refusal, engine.ErrCrossSlot):
		c.endTransaction()
		return err
	case err != nil:
		return c.spoilTransaction(c.lastCommand, err)
	}
	if ran {
		c.record(t.requests[recorded:]...)
	}
	c.runPostponed(later)
	c.endTransaction()
	return nil
}

// runsUnderLanes reports whether a handler takes no lane but those of its transaction, and waits for nothing that does.
func runsUnderLanes(command *engine.Command) bool {
	return command.Flags&(engine.PubSub|engine.NoData|engine.Migrates) != 0 || command.Categories&engine.InScripting != 0 ||
		command.Categories&engine.InConnection != 0 && command.Flags&(engine.Blocking|engine.Admin) == 0
}

func (c *client) runQueued(r *shard.Request) {
	c.handle(r)
	c.record(*r)
	c.afterCommandTracking(r.Command)
}

// postponed is a queued command about the node, and its reply's place. Such
// commands may take lanes, so they run once the others have.
type postponed struct {
	*shard.Request
	mark int
}

func (c *client) runPostponed(later []postponed) {
	if len(later) == 0 {
		return
	}
	start := later[0].mark
	replies := slices.Clone(c.reply.Buf[start:])
	c.reply.Buf = c.reply.Buf[:start]
	copied := 0
	for _, p := range later {
		c.reply.Buf, copied = append(c.reply.Buf, replies[copied:p.mark-start]...), p.mark-start
		c.runQueued(p.Request)
	}
	c.reply.Buf = append(c.reply.Buf, replies[copied:]...)
}
