package server

import (
	"slices"
	"strings"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/glob"
)

const (
	loadingOK = engine.Loading | engine.Stale
	anyOrder  = "nondeterministic_output_order"
)

var commandCommands = family(engine.InConnection, group(
	on(engine.Command{Name: "command", Arity: -1, Flags: loadingOK, Categories: engine.InConnection, Tips: anyOrder,
		Summary: "Describes every command."}, (*client).commandInfo),
	on(engine.Command{Name: "command|info", Arity: -2, Flags: loadingOK, Tips: anyOrder,
		Syntax: "[name ...]", Summary: "Gives commands' arity, flags and keys."}, (*client).commandInfo),
	on(engine.Command{Name: "command|docs", Arity: -2, Flags: loadingOK, Tips: anyOrder,
		Syntax: "[name ...]", Summary: "Gives commands' summaries."}, (*client).commandDocs),
	on(engine.Command{Name: "command|count", Arity: 2, Flags: loadingOK,
		Summary: "Counts the commands."}, (*client).commandCount),
	on(engine.Command{Name: "command|list", Arity: -2, Flags: loadingOK, Tips: anyOrder,
		Syntax: "[FILTERBY MODULE name|ACLCAT category|PATTERN pattern]", Summary: "Names the commands."}, (*client).commandList),
	on(engine.Command{Name: "command|getkeys", Arity: -3, Flags: loadingOK,
		Syntax: "command [arg ...]", Summary: "Picks out a request's keys."}, (*client).commandGetkeys),
	on(engine.Command{Name: "command|getkeysandflags", Arity: -3, Flags: loadingOK,
		Syntax: "command [arg ...]", Summary: "Picks out a request's keys, and what it does with each."}, (*client).commandGetkeys),
))

// namedCommands returns nil for an unknown name, and every command for none.
func (c *client) namedCommands(args [][]byte) (commands []*engine.Command) {
	if len(args) <= 2 {
		return slices.Clone(c.server.commands.Commands())
	}
	for _, name := range args[2:] {
		commands = append(commands, c.server.commands.Named(string(name)))
	}
	return commands
}

func (c *client) commandInfo(args [][]byte) error {
	commands := c.namedCommands(args)
	c.reply.Array(len(commands))
	for _, command := range commands {
		if command == nil {
			c.reply.Null()
		} else {
			c.describeCommand(command)
		}
	}
	return nil
}

// keyRange sums a command's keys up as first, last and step, as far as that goes.
func keyRange(command *engine.Command) (first, last, step int, movable bool) {
	for _, spec := range command.Keys {
		switch {
		case spec.Counted || spec.Keyword != "" || spec.Find != nil:
			movable = true
		case first == 0:
			first, last, step = spec.First, spec.Last, spec.Step
		default:
			last = spec.Last
		}
	}
	return first, last, step, movable
}

func (c *client) describeCommand(command *engine.Command) {
	w := &c.reply
	first, last, step, movable := keyRange(command)
	flags := command.Flags.Names()
	if movable {
		flags = append(flags, "movablekeys")
	}
	w.Array(10)
	w.BulkString(command.Name)
	w.Int(command.Arity)
	c.replyStatuses(flags)
	w.Int(first)
	w.Int(last)
	w.Int(step)
	c.replyStatuses(command.AllCategories().Names())
	c.replyStringSet(strings.Fields(command.Tips))
	w.Set(len(command.Keys))
	for _, spec := range command.Keys {
		c.describeKeySpec(spec)
	}
	if len(command.Subcommands) == 0 {
		w.Set(0)
		return
	}
	w.Array(len(command.Subcommands))
	for i := range command.Subcommands {
		c.describeCommand(&command.Subcommands[i])
	}
}

func (c *client) describeKeySpec(spec engine.KeySpec) {
	step := func(name, kind string, fields string, values ...int) {
		c.reply.BulkString(name)
		c.reply.Map(2)
		c.replyField("type", kind)
		c.reply.BulkString("spec")
		c.reply.Map(len(values))
		for i, field := range strings.Fields(fields) {
			c.replyIntField(field, int64(values[i]))
		}
	}
	c.reply.Map(3)
	c.reply.BulkString("flags")
	c.replyStatuses(spec.Flags.Names())
	if spec.Find != nil {
		step("begin_search", "unknown", "")
		step("find_keys", "unknown", "")
		return
	}
	if spec.Keyword != "" {
		c.reply.BulkString("begin_search")
		c.reply.Map(2)
		c.replyField("type", "keyword")
		c.reply.BulkString("spec")
		c.reply.Map(2)
		c.replyField("keyword", strings.ToUpper(spec.Keyword))
		c.replyIntField("startfrom", int64(spec.First))
		step("find_keys", "range", "lastkey keystep limit", -min(spec.Parts, 1), 1, spec.Parts*bit(spec.Parts > 1))
		return
	}
	switch step("begin_search", "index", "index", spec.First); {
	case spec.Counted:
		step("find_keys", "keynum", "keynumidx firstkey keystep", 0, 1, spec.Step)
	case spec.Last < 0:
		step("find_keys", "range", "lastkey keystep limit", spec.Last, spec.Step, 0)
	default:
		step("find_keys", "range", "lastkey keystep limit", spec.Last-spec.First, spec.Step, 0)
	}
}

func (c *client) commandDocs(args [][]byte) error {
	commands := slices.DeleteFunc(c.namedCommands(args), func(command *engine.Command) bool { return command == nil })
	c.reply.Map(len(commands))
	for _, command := range commands {
		c.documentCommand(command)
	}
	return nil
}

func (c *client) documentCommand(command *engine.Command) {
	w := &c.reply
	w.BulkString(command.Name)
	w.Map(2 + min(1, len(command.Module)) + min(1, len(command.Syntax)) + min(1, len(command.Subcommands)))
	c.replyField("summary", command.Summary)
	c.replyField("group", commandGroup(command))
	if command.Module != "" {
		c.replyField("module", command.Module)
	}
	if command.Syntax != "" {
		// One argument that displays as the whole syntax gives redis-cli its hint.
		w.BulkString("arguments")
		w.Array(1)
		w.Map(3)
		c.replyField("name", "arguments")
		c.replyField("type", "string")
		c.replyField("display_text", command.Syntax)
	}
	if len(command.Subcommands) > 0 {
		w.BulkString("subcommands")
		w.Map(len(command.Subcommands))
		for i := range command.Subcommands {
			c.documentCommand(&command.Subcommands[i])
		}
	}
}

// commandGroup returns the part of the command reference that a command belongs in.
func commandGroup(command *engine.Command) string {
	if command.Module != "" {
		return "module"
	}
	categories := command.Categories
	if len(command.Subcommands) > 0 {
		categories = command.Subcommands[0].Categories
	}
	if strings.HasPrefix(command.Name, "cluster") {
		return "cluster"
	}
	if command.Flags&engine.PubSub != 0 || strings.HasPrefix(command.Name, "pubsub") {
		return "pubsub"
	}
	group, ok := map[engine.Categories]string{
		engine.InString: "string", engine.InHash: "hash", engine.InList: "list", engine.InSet: "set",
		engine.InSortedSet: "sorted-set", engine.InBitmap: "bitmap", engine.InHyperLogLog: "hyperloglog", engine.InGeo: "geo", engine.InStream: "stream",
		engine.InArray: "array", engine.InScripting: "scripting", engine.InConnection: "connection", engine.InTransaction: "transactions", 0: "server",
	}[categories&^(engine.InDangerous|engine.InAdmin)]
	if !ok {
		return "generic"
	}
	return group
}

func (c *client) commandCount([][]byte) error {
	c.reply.Int(len(c.server.commands.Commands()))
	return nil
}

func (c *client) commandList(args [][]byte) error {
	wanted := func(*engine.Command) bool { return true }
	switch {
	case len(args) == 2:
	case len(args) != 5 || !engine.Is(args[2], "filterby"):
		return engine.ErrSyntax
	case engine.Is(args[3], "module"):
		wanted = func(command *engine.Command) bool { return command.Module != "" && command.Module == string(args[4]) }
	case engine.Is(args[3], "pattern"):
		wanted = func(command *engine.Command) bool { return glob.MatchFold(args[4], []byte(command.Name)) }
	case engine.Is(args[3], "aclcat"):
		category := "@" + strings.ToLower(string(args[4]))
		wanted = func(command *engine.Command) bool { return slices.Contains(command.AllCategories().Names(), category) }
	default:
		return engine.ErrSyntax
	}
	var names []string
	for _, command := range c.server.commands.All() {
		if wanted(command) {
			names = append(names, command.Name)
		}
	}
	c.replyStrings(names)
	return nil
}

func (c *client) commandGetkeys(args [][]byte) error {
	request, withFlags := args[2:], engine.Is(args[1], "getkeysandflags")
	command, err := c.server.commands.Resolve(request)
	switch {
	case command == nil:
		return engine.Error("ERR Invalid command specified")
	case command.Keys == nil || command.Keys[0].Flags&engine.NotKey != 0:
		return engine.Error("ERR The command has no key arguments")
	case err != nil:
		return engine.Error("ERR Invalid number of arguments specified for command")
	}
	fits := !slices.ContainsFunc(command.Keys, func(spec engine.KeySpec) bool {
		_, _, _, ok := spec.Span(request)
		return !ok
	})
	mark, count := c.reply.Mark(), 0
	for name, flags := range command.KeysIn(request) {
		if count++; !withFlags {
			c.reply.Bulk(name)
			continue
		}
		c.reply.Array(2)
		c.reply.Bulk(name)
		c.replyStatuses(flags.Names())
	}
	if (count == 0 || !fits) && command.Flags&engine.NoMandatoryKeys == 0 {
		return engine.Error("ERR Invalid arguments specified for command")
	}
	c.reply.Before(mark, func() { c.reply.Array(count) })
	return nil
}
