package server

import (
	"bytes"
	"slices"
	"sync"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/builtin"
	"github.com/shoal/shoal/internal/num"
)

// handler runs a command that concerns the connection or the node rather than
// the data. Like an engine command, it writes one reply or returns an error. It
// holds no lane, unless it is about the connection or pub/sub, and inside a transaction.
type handler func(c *client, args [][]byte) error

// command is a declaration with its handlers, by command name.
type command struct {
	engine.Command
	handlers map[string]handler
}

func on(declaration engine.Command, handle handler) command {
	return command{declaration, map[string]handler{declaration.Name: handle}}
}

// group gives a command its subcommands.
func group(parent command, subcommands ...command) command {
	parent.Subcommands = declarations(subcommands, parent.handlers)
	parent.Command = engine.WithHelp(parent.Command)
	return parent
}

func family(category engine.Categories, commands ...command) []command {
	for i := range commands {
		commands[i].Categories |= category
	}
	return commands
}

// declarations parts commands from their handlers, which it adds to a map.
func declarations(commands []command, handlers map[string]handler) (declared []engine.Command) {
	for _, c := range commands {
		declared = append(declared, c.Command)
		for name, handle := range c.handlers {
			handlers[name] = handle
		}
	}
	return declared
}

// commandTable returns the commands, and by ID the handlers of those without a Run.
var commandTable = sync.OnceValues(func() (*engine.Index, []handler) {
	named := map[string]handler{}
	before, after := dataCommands()
	index := engine.NewIndex(slices.Concat([][]engine.Command{before, after}, builtin.All()[1:], [][]engine.Command{declarations(slices.Concat(
		connectionCommands, clientCommands, transactionCommands, commandCommands, configCommands,
		infoCommands, clusterCommands, replicationCommands, persistenceCommands, debugCommands, pubsubCommands,
		aclCommands, latencyCommands, hotKeyCommands, moduleCommands, scriptCommands, []command{scriptCommand, functionCommand, memoryCommand},
	), named)})...)
	index.Number()
	var handlers []handler
	for _, command := range index.All() {
		if command.Gather != nil {
			named[command.Name] = (*client).gather
		}
		handlers = append(handlers, named[command.Name])
	}
	return index, handlers
})

// errSubcommandArgs is for a number of arguments that the arity could not rule out.
func errSubcommandArgs(args [][]byte) error {
	return engine.Errorf("ERR unknown subcommand or wrong number of arguments for '%s'. Try %s HELP.", engine.Quotable(args[1]), bytes.ToUpper(args[0]))
}

func texts(args [][]byte) []string {
	converted := make([]string, len(args))
	for i, arg := range args {
		converted[i] = string(arg)
	}
	return converted
}

func intWithin(arg []byte, low, high int64, complaint engine.Error) (int64, error) {
	n, ok := num.ParseInt(arg)
	if !ok || n < low || n > high {
		return 0, complaint
	}
	return n, nil
}

// dataCommands returns the engine's commands before and after its MEMORY.
func dataCommands() (before, after []engine.Command) {
	i := slices.IndexFunc(builtin.Commands, func(c engine.Command) bool { return c.Name == memoryCommand.Name })
	return builtin.Commands[:i], builtin.Commands[i+1:]
}
