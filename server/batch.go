package server

import (
	"errors"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/shard"
)

const replyOK, replyQueued = "+OK\r\n", "+QUEUED\r\n"

// bracketsTransaction reports whether a command is MULTI or EXEC.
func bracketsTransaction(command *engine.Command) bool {
	return command.Name == "multi" || command.Name == "exec"
}

// plainRun counts the requests before the first script, MULTI or EXEC.
func plainRun(requests []shard.Request) (n int) {
	for n < len(requests) && requests[n].Command.Run != nil {
		n++
	}
	return n
}

// runBatch runs the first count requests, which are plain data commands, scripts,
// MULTI and EXEC. It reports whether it got through them. If not, the rest will be
// parsed again.
func (c *client) runBatch(w *workspace, count int) bool {
	if w.bracketed {
		c.session.Warm(w.requests[:count], &w.ahead)
		c.session.WarmScripts(w.requests[:count], &w.ahead)
	}
	for done := 0; done < count; {
		rest, n := w.requests[done:count], 0
		switch {
		case !w.bracketed:
			n = c.runPlain(rest)
		case c.transaction != nil:
		case rest[0].Command.Run != nil:
			n = c.runPlain(rest[:plainRun(rest)])
		case shard.RunsScript(rest[0].Command):
			n = c.runScripts(rest)
		default:
			n = c.runInPlace(rest)
		}
		if n == 0 && w.bracketed && c.wait == nil && !c.closing && c.runAlone(&rest[0], nil) {
			n = 1
		}
		if done += n; n > 0 {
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

// runPlain returns how many requests it has answered.
func (c *client) runPlain(requests []shard.Request) int {
	n, err := c.session.Run(requests, &c.work.ahead)
	if failure := c.undefine(); failure != nil { // Only a flush owes that, and it ends the run.
		c.reply.Buf = c.reply.Buf[:len(c.reply.Buf)-len(replyOK)]
		c.reply.Error(failure.Error() + ". The keys are gone, and the indexes stay")
	}
	if c.record(requests[:n]...); err != nil {
		if errors.Is(err, shard.ErrElsewhere) && c.session.Owing() {
			c.flush() // The redirect may wait for a handover, which ends their term.
		}
		if err = c.explain(err); err != nil && !errors.Is(err, errRetry) {
			c.reject(requests[n].Command, err)
			n++
		}
	}
	return n
}

// runInPlace runs a transaction from the input buffer, if the requests start
// with a whole one. It returns how many it has answered.
//
// That spares each command a copy and a check of its own, since what the whole
// may do, each part may. If the whole is refused, it answers none, and queueing
// them one by one finds the command to blame.
func (c *client) runInPlace(requests []shard.Request) int {
	end := 1 + plainRun(requests[1:])
	if end == len(requests) || requests[0].Command.Name != "multi" || requests[end].Command.Name != "exec" {
		return 0
	}
	multi, queued, exec := &requests[0], requests[1:end], &requests[end]
	mark := c.reply.Mark()
	c.reply.Buf = append(c.reply.Buf, replyOK...)
	for i := range queued {
		if queued[i].Err = nil; queued[i].Command.Flags&engine.NoMulti != 0 {
			c.reply.Buf = c.reply.Buf[:mark]
			return 0
		}
		c.reply.Buf = append(c.reply.Buf, replyQueued...)
	}
	multi.Outcome = shard.Outcome{DB: c.session.DB(), ReplyBytes: len(replyOK)}
	execMark := c.reply.Mark()
	ran, refusal := c.session.Transact(queued, &c.work.ahead, nil)
	if refusal != nil {
		c.reply.Buf = c.reply.Buf[:mark]
		return 0
	}
	c.session.Unwatch()
	c.undefineOrWarn()
	exec.Outcome = shard.Outcome{DB: multi.DB, ReplyBytes: c.reply.Mark() - execMark}
	if !ran {
		c.record(*multi, *exec)
		return end + 1
	}
	for i := range queued {
		exec.Took += queued[i].Took
	}
	c.record(requests[:end+1]...)
	return end + 1
}
