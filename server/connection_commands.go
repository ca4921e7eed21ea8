package server

import (
	"bytes"
	"cmp"
	"time"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/num"
	"github.com/shoal/shoal/internal/version"
	"github.com/shoal/shoal/server/acl"
)

const greets = anyTime | engine.Fast | engine.NoAuth | engine.AllowBusy

var connectionCommands = append(family(engine.InConnection,
	on(engine.Command{Name: "ping", Arity: -1, Flags: engine.Fast, Tips: "request_policy:all_shards response_policy:all_succeeded",
		Syntax: "[message]", Summary: "Checks that the node answers."}, (*client).ping),
	on(engine.Command{Name: "echo", Arity: 2, Flags: engine.Loading | engine.Stale | engine.Fast,
		Syntax: "message", Summary: "Returns the message."}, (*client).echo),
	on(engine.Command{Name: "hello", Arity: -1, Flags: greets,
		Syntax: "[protocol [AUTH username password] [SETNAME name]]", Summary: "Chooses the protocol and describes the node."}, (*client).hello),
	on(engine.Command{Name: "auth", Arity: -2, Flags: greets,
		Syntax: "[username] password", Summary: "Authenticates the connection."}, (*client).auth),
	on(engine.Command{Name: "reset", Arity: 1, Flags: greets,
		Summary: "Returns the connection to its first state."}, (*client).reset),
	on(engine.Command{Name: "quit", Arity: -1, Flags: greets,
		Summary: "Closes the connection."}, (*client).quit),
), on(engine.Command{Name: "time", Arity: 1, Flags: loadingOK | engine.Fast | engine.NoData, Tips: varies,
	Summary: "Gives the node's time in seconds and microseconds."}, (*client).time))

const varies = "nondeterministic_output"

func (c *client) ping(args [][]byte) error {
	switch {
	case len(args) > 2:
		return engine.ErrArity("ping")
	case c.confined():
		c.reply.Array(2)
		c.reply.BulkString("pong")
		c.reply.Bulk(bytes.Join(args[1:], nil))
	case len(args) == 2:
		return c.echo(args)
	default:
		c.reply.Status("PONG")
	}
	return nil
}

func (c *client) echo(args [][]byte) error {
	c.reply.Bulk(args[1])
	return nil
}

func (c *client) time([][]byte) error {
	now := cmp.Or(c.script.now, time.Now().UnixMicro())
	if c.scripting {
		c.script.now = now
	}
	c.reply.Array(2)
	c.reply.BulkInt(now / 1e6)
	c.reply.BulkInt(now % 1e6)
	return nil
}

func (c *client) quit([][]byte) error {
	c.closing = true
	c.reply.OK()
	return nil
}

func (c *client) reset([][]byte) error {
	c.unsubscribeAll()
	c.setMonitoring(false)
	c.writeMessages(&c.reply)
	c.transaction, c.tracking, c.reply.RESP3 = nil, nil, false
	c.session.Reset()
	c.repliesOff, c.repliesToSkip = false, 0
	c.becomeDefault()
	c.mu.Lock()
	c.shown.name, c.shown.noEvict = "", false
	c.mu.Unlock()
	c.reply.Status("RESET")
	return nil
}

func (c *client) auth(args [][]byte) error {
	switch {
	case len(args) > 3:
		return engine.ErrSyntax
	case len(args) == 3:
		return c.okUnless(c.authenticate(args[0], args[1], args[2]))
	case c.server.users.Default.Rules().NoPassword:
		return engine.Error("ERR AUTH <password> called without any password configured for the default user. Are you sure your configuration is correct?")
	}
	return c.okUnless(c.authenticate(args[0], []byte(acl.DefaultName), args[1]))
}

func (c *client) hello(args [][]byte) error {
	protocol := c.protocol()
	if len(args) > 1 {
		var ok bool
		if protocol, ok = num.ParseInt(args[1]); !ok {
			return engine.Error("ERR Protocol version is not an integer or out of range")
		}
		if protocol != 2 && protocol != 3 {
			return engine.Error("NOPROTO unsupported protocol version")
		}
	}
	var credentials, name [][]byte
	for rest := args[min(2, len(args)):]; len(rest) > 0; {
		switch {
		case engine.Is(rest[0], "auth") && len(rest) >= 3:
			credentials, rest = rest[1:3], rest[3:]
		case engine.Is(rest[0], "setname") && len(rest) >= 2:
			if name, rest = rest[1:2], rest[2:]; !isOneWord(name[0]) {
				return errClientName
			}
		default:
			return engine.Errorf("ERR Syntax error in HELLO option '%s'", engine.Quotable(rest[0]))
		}
	}
	if credentials != nil {
		if err := c.authenticate(args[0], credentials[0], credentials[1]); err != nil {
			return err
		}
	}
	if c.isStranger() {
		return engine.Error("NOAUTH HELLO must be called with the client already authenticated, otherwise the HELLO <proto> AUTH <user> <pass> " +
			"option can be used to authenticate the client and select the RESP protocol version at the same time")
	}
	if name != nil {
		c.setShown(&c.shown.name, name[0])
	}
	c.reply.RESP3 = protocol == 3
	c.reply.Map(7)
	c.replyField("server", "redis")
	c.replyField("version", version.Redis)
	c.replyIntField("proto", protocol)
	c.replyIntField("id", c.id)
	c.replyField("mode", c.server.mode())
	c.replyField("role", map[bool]string{true: "master", false: "replica"}[c.server.isPrimary()])
	c.reply.BulkString("modules")
	return c.moduleList(nil)
}

func (c *client) protocol() int64 {
	if c.reply.RESP3 {
		return 3
	}
	return 2
}
