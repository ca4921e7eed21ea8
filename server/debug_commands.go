package server

import (
	"math"
	"strings"
	"time"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/num"
)

var debugCommands = []command{
	on(engine.Command{Name: "debug", Arity: -2, Flags: anyTime | engine.Admin,
		Syntax:  "SLEEP seconds|PARTITION from-ids to-ids",
		Summary: "Injects faults: holds every key for a while, or drops bus traffic from and to the nodes in two comma-separated lists. Needs enable-debug-command."},
		(*client).debug),
}

func (c *client) debug(args [][]byte) error {
	if !c.server.config.Load().EnableDebugCommand.Allows(c.local) {
		return engine.Error(`ERR DEBUG command not allowed. If the enable-debug-command option is set to "local", you can run it from a local connection, ` +
			"otherwise you need to set this option in the configuration file, and then restart the server.")
	}
	switch {
	case engine.Is(args[1], "sleep") && len(args) == 3:
		seconds, ok := num.ParseFloat(args[2])
		if !ok {
			return engine.ErrNotFloat
		}
		c.server.keyspace.Freeze(func() {
			select {
			case <-time.After(time.Duration(min(seconds, math.MaxInt32) * float64(time.Second))):
			case <-c.ctx.Done():
			}
		})
	case engine.Is(args[1], "partition") && len(args) == 4:
		node, err := c.server.joined()
		if err != nil {
			return err
		}
		ids := func(list []byte) []string { return strings.Fields(strings.ReplaceAll(string(list), ",", " ")) }
		node.Block(ids(args[2]), ids(args[3]))
	default:
		return engine.Errorf("ERR unknown subcommand or wrong number of arguments for '%s'. DEBUG has SLEEP and PARTITION.", engine.Quotable(args[1]))
	}
	c.reply.OK()
	return nil
}
