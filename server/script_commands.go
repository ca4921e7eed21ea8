package server

import (
	"cmp"
	"errors"

	"go.uber.org/zap"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/num"
	"github.com/shoal/shoal/shard"
	"github.com/shoal/shoal/shard/script"
)

const (
	runsScript = engine.NoScript | engine.Stale | engine.SkipMonitor | engine.NoMandatoryKeys | engine.AnyKey
	// aboutScripts take no lane.
	aboutScripts = engine.NoScript | engine.NoData

	onAllShards = "request_policy:all_shards response_policy:all_succeeded"
	onAnyShard  = "request_policy:all_shards response_policy:one_succeeded"
)

var scriptCommands = family(engine.InScripting,
	runner("eval", "script", bySource, engine.MayReplicate, "Runs a Lua script."),
	runner("evalsha", "sha1", bySHA, engine.MayReplicate, "Runs a cached script."),
	runner("fcall", "function", byName, engine.MayReplicate, "Calls a function."),
	runner("eval_ro", "script", bySource, engine.ReadOnly, "Runs a Lua script that only reads."),
	runner("evalsha_ro", "sha1", bySHA, engine.ReadOnly, "Runs a cached script that only reads."),
	runner("fcall_ro", "function", byName, engine.ReadOnly, "Calls a function that only reads."),
)

var scriptCommand = scriptingGroup("script", "Manages the cache of scripts, and the one that is running.",
	on(engine.Command{Name: "script|load", Arity: 3, Flags: aboutScripts | engine.Stale | engine.AnyKey, Tips: onAllNodes,
		Syntax: "script", Summary: "Caches a script, and gives its SHA-1."}, (*client).scriptLoad),
	on(engine.Command{Name: "script|exists", Arity: -3, Flags: aboutScripts, Tips: "request_policy:all_shards response_policy:agg_logical_and",
		Syntax: "sha1 [sha1 ...]", Summary: "Says which scripts are cached."}, (*client).scriptExists),
	on(engine.Command{Name: "script|flush", Arity: -2, Flags: aboutScripts | engine.AnyKey, Tips: onAllNodes,
		Syntax: "[ASYNC|SYNC]", Summary: "Empties the cache."}, (*client).scriptFlush),
	on(engine.Command{Name: "script|kill", Arity: 2, Flags: aboutScripts | engine.AllowBusy, Tips: onAnyShard,
		Summary: "Stops a busy script that has not written."}, killer(false)),
	on(engine.Command{Name: "script|debug", Arity: 3, Flags: aboutScripts,
		Syntax: "YES|SYNC|NO", Summary: "Takes only NO: there is no debugger."}, (*client).scriptDebug),
)

// scriptingGroup puts the subcommands in the category, and not their parent.
func scriptingGroup(name, summary string, subcommands ...command) command {
	parent := group(on(engine.Command{Name: name, Arity: -2, Summary: summary}, nil), subcommands...)
	engine.Family(engine.InScripting, parent.Subcommands)
	return parent
}

// naming is how a request's first argument gives its program.
type naming uint8

const (
	bySource naming = iota
	bySHA
	byName
)

func runner(name, first string, by naming, flags engine.Flags, summary string) command {
	access := engine.RW | engine.Access | engine.Update
	if flags |= runsScript; flags&engine.ReadOnly != 0 {
		access = engine.RO | engine.Access
	}
	return on(engine.Command{Name: name, Arity: -3, Flags: flags, Keys: []engine.KeySpec{engine.CountedKeys(2, 1, access)},
		Syntax: first + " numkeys [key ...] [arg ...]", Summary: summary},
		func(c *client, args [][]byte) error { return c.runScript(by, flags, args) })
}

func (s *Server) program(by naming, arg []byte) (*script.Program, error) {
	scripts := s.keyspace.Scripts()
	switch by {
	case bySHA:
		if p := scripts.Find(arg); p != nil {
			return p, nil
		}
		return nil, script.ErrNoScript
	case byName:
		if p := scripts.Function(arg); p != nil {
			return p, nil
		}
		return nil, engine.Error("ERR Function not found")
	}
	return scripts.Load(arg, false)
}

// asDeclared returns a request's command with the flags that its script, if it
// runs one, declares as of now.
func (s *Server) asDeclared(r *shard.Request) *engine.Command {
	var p *script.Program
	switch r.Command.Name {
	case "eval", "eval_ro":
		p = &script.Program{Flags: script.FlagsOf(r.Args[1])}
	case "evalsha", "evalsha_ro":
		p, _ = s.program(bySHA, r.Args[1])
	case "fcall", "fcall_ro":
		p, _ = s.program(byName, r.Args[1])
	}
	if p == nil || p.Flags&script.Undeclared != 0 {
		return r.Command
	}
	declared := *r.Command
	declared.Flags = p.Flags.Applied(declared.Flags)
	return &declared
}

func keyCount(by naming, args [][]byte) (int, error) {
	switch count, ok := num.ParseInt(args[2]); {
	case !ok && by == byName:
		return 0, engine.Error("ERR Bad number of keys provided")
	case !ok:
		return 0, engine.ErrNotInteger
	case count > int64(len(args)-3):
		return 0, engine.Error("ERR Number of keys can't be greater than number of args")
	case count < 0:
		return 0, engine.Error("ERR Number of keys can't be negative")
	default:
		return int(count), nil
	}
}

func (c *client) runScript(by naming, flags engine.Flags, args [][]byte) error {
	const shaBytes = 40
	count, err := keyCount(by, args)
	if err != nil {
		if by == byName || by == bySHA && len(args[1]) != shaBytes {
			_, missing := c.server.program(by, args[1])
			return cmp.Or(missing, err)
		}
		return err
	}
	if err := c.session.BeginScript(args, args[3:][:count]); err != nil {
		return c.refuseScript(err)
	}
	var refusal error
	p, err := c.server.program(by, args[1])
	if err == nil {
		if refusal = c.session.AdmitScript(p, flags); refusal == nil {
			err = c.host(p, args[3:], count)
		}
	}
	if abandoned := c.session.EndScript(); abandoned != nil {
		c.abort()
		return abandoned
	}
	if refusal != nil {
		return c.refuseScript(refusal)
	}
	return err
}

// runScripts answers the scripts that the requests start with, and counts them.
func (c *client) runScripts(requests []shard.Request) (n int) {
	c.session.BeginRow()
	defer c.undefineOrWarn()
	defer c.session.EndRow()
	for n < len(requests) && shard.RunsScript(requests[n].Command) && len(c.reply.Buf) < shard.FlushBytes && !c.closing && c.runAlone(&requests[n], nil) {
		n++
	}
	return n
}

// refuseScript follows EndScript. A transaction was admitted
// as a whole, though a function's flags may have changed since it was queued.
func (c *client) refuseScript(refusal error) error {
	switch {
	case c.transaction == nil:
		c.session.EndRow() // A redirect may wait.
		return rejection{c.explain(refusal)}
	case errors.Is(refusal, shard.ErrElsewhere) || errors.Is(refusal, shard.ErrPaused):
		return engine.Error("TRYAGAIN The function has changed since it was queued")
	}
	return refusal
}

func (c *client) scriptLoad(args [][]byte) error {
	p, err := c.session.LoadScript(args[2])
	if err == nil {
		c.reply.BulkString(p.Name)
	}
	return err
}

func (c *client) scriptExists(args [][]byte) error {
	c.reply.Array(len(args[2:]))
	for _, sha := range args[2:] {
		c.reply.Flag(c.server.keyspace.Scripts().Has(sha))
	}
	return nil
}

func (c *client) scriptFlush(args [][]byte) error {
	if len(args) > 3 || len(args) == 3 && !engine.Is(args[2], "sync") && !engine.Is(args[2], "async") {
		return engine.Error("ERR SCRIPT FLUSH only support SYNC|ASYNC option")
	}
	return c.okUnless(c.session.FlushScripts())
}

func (c *client) scriptDebug(args [][]byte) error {
	switch {
	case engine.Is(args[2], "yes") || engine.Is(args[2], "sync"):
		return engine.Error("ERR Shoal has no interactive Lua debugger; use redis.log")
	case !engine.Is(args[2], "no"):
		return engine.Error("ERR Use SCRIPT DEBUG YES/SYNC/NO")
	}
	return c.okUnless(nil)
}

// busyScript waits for a script that is not yet busy, as Redis would have the
// caller do. Inside EXEC no other can be running.
func (c *client) busyScript() *shard.Busy { return c.server.keyspace.Busy(c.transaction == nil) }

func killer(ofFunctions bool) handler {
	return func(c *client, _ [][]byte) error {
		switch busy := c.busyScript(); {
		case busy == nil:
			return engine.Error("NOTBUSY No scripts in execution right now.")
		case busy.IsFunction != ofFunctions:
			return busy.Refusal()
		case !busy.Kill():
			return engine.Error("UNKILLABLE Sorry the script already executed write commands against the dataset. " +
				"You can either wait the script termination or kill the server in a hard way using the SHUTDOWN NOSAVE command.")
		}
		return c.okUnless(nil)
	}
}

// whileBusy returns the reply to a command that a busy script keeps from running.
// One that would wait for a lane waits here first, where it can still be refused.
func (s *Server) whileBusy(command *engine.Command) error {
	if command.Flags&engine.AllowBusy == 0 {
		if busy := s.keyspace.Busy(command.Run == nil && !runsUnderLanes(command) && command.Name != "exec"); busy != nil {
			return busy.Refusal()
		}
	}
	return nil
}

// abandonScript clears the way for a shutdown that does not need the keyspace saved.
func (s *Server) abandonScript() {
	if busy := s.keyspace.Busy(true); busy != nil {
		s.log.Warn("stopping a busy script; none of its writes is kept", zap.String("script", busy.Name))
		busy.Abandon()
	}
}
