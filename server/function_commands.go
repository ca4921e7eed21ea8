package server

import (
	"slices"
	"time"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/glob"
	"github.com/shoal/shoal/internal/rdb"
	"github.com/shoal/shoal/shard/script"
)

const (
	readsFunctions   = engine.NoScript | engine.AnyKey
	removesFunctions = readsFunctions | engine.Write
	addsFunctions    = removesFunctions | engine.DenyOOM
)

var functionCommand = scriptingGroup("function", "Manages the libraries of functions.",
	changesFunctions(engine.Command{Name: "function|load", Arity: -3, Flags: addsFunctions,
		Syntax: "[REPLACE] code", Summary: "Adds a library."}, 0),
	changesFunctions(engine.Command{Name: "function|delete", Arity: 3, Flags: removesFunctions,
		Syntax: "library", Summary: "Removes a library."}, 0),
	changesFunctions(engine.Command{Name: "function|flush", Arity: -2, Flags: removesFunctions,
		Syntax: "[ASYNC|SYNC]", Summary: "Removes every library."}, 3),
	changesFunctions(engine.Command{Name: "function|restore", Arity: -3, Flags: addsFunctions,
		Syntax: "payload [FLUSH|APPEND|REPLACE]", Summary: "Adds the libraries from FUNCTION DUMP."}, 4),
	on(engine.Command{Name: "function|dump", Arity: 2, Flags: readsFunctions,
		Summary: "Gives all the libraries as one payload."}, (*client).functionDump),
	on(engine.Command{Name: "function|list", Arity: -2, Flags: readsFunctions, Tips: "nondeterministic_output_order",
		Syntax: "[LIBRARYNAME pattern] [WITHCODE]", Summary: "Describes the libraries and their functions."}, (*client).functionList),
	on(engine.Command{Name: "function|stats", Arity: 2, Flags: aboutScripts | engine.AllowBusy, Tips: varies + " request_policy:all_shards response_policy:special",
		Summary: "Describes a busy function, and counts the others."}, (*client).functionStats),
	on(engine.Command{Name: "function|kill", Arity: 2, Flags: aboutScripts | engine.AllowBusy, Tips: onAnyShard,
		Summary: "Stops a busy function that has not written."}, killer(true)),
)

// changesFunctions takes the most arguments that a request may have, or 0.
func changesFunctions(declaration engine.Command, maxArgs int) command {
	declaration.Tips = onAllShards
	return on(declaration, func(c *client, args [][]byte) error {
		if maxArgs != 0 && len(args) > maxArgs {
			return errSubcommandArgs(args)
		}
		loaded, err := c.changeLibraries(declaration.Flags, args)
		if loaded == "" {
			c.reply.OK()
		} else {
			c.reply.BulkString(loaded)
		}
		return c.explain(err)
	})
}

func (c *client) libraries() (all []*script.Library, refusal error) {
	refusal = c.session.WithFunctions(0, func() error {
		all = c.server.keyspace.Scripts().Libraries()
		return nil
	})
	return all, refusal
}

func (c *client) functionDump([][]byte) error {
	all, err := c.libraries()
	c.reply.Bulk(rdb.AppendDumpFooter(script.AppendLibraries(nil, all), 0))
	return err
}

func (c *client) functionList(args [][]byte) error {
	var withCode, filtered bool
	pattern := []byte("*")
	for i := 2; i < len(args); i++ {
		switch {
		case !withCode && engine.Is(args[i], "withcode"):
			withCode = true
		case filtered || !engine.Is(args[i], "libraryname"):
			return engine.Errorf("ERR Unknown argument %s", args[i])
		case i+1 == len(args):
			return engine.Error("ERR library name argument was not given")
		default:
			i++
			pattern, filtered = args[i], true
		}
	}
	all, err := c.libraries()
	if err := engine.CheckPattern(pattern); err != nil {
		return err
	}
	all = slices.DeleteFunc(all, func(l *script.Library) bool { return !glob.MatchFold(pattern, []byte(l.Name)) })
	c.reply.Array(len(all))
	for _, library := range all {
		c.reply.Map(3 + bit(withCode))
		c.replyField("library_name", library.Name)
		c.replyField("engine", "LUA")
		c.reply.BulkString("functions")
		c.reply.Array(len(library.Functions))
		for _, f := range library.Functions {
			c.describeFunction(f)
		}
		if withCode {
			c.replyField("library_code", library.Source)
		}
	}
	return err
}

func (c *client) describeFunction(f *script.Program) {
	c.reply.Map(3)
	c.replyField("name", f.Name)
	if c.reply.BulkString("description"); f.Description == nil {
		c.reply.Null()
	} else {
		c.reply.BulkString(*f.Description)
	}
	c.reply.BulkString("flags")
	c.replyStatuses(f.Flags.Names())
}

func (c *client) functionStats([][]byte) error {
	w, busy := &c.reply, c.busyScript()
	if busy != nil && !busy.IsFunction {
		return busy.Refusal()
	}
	w.Map(2)
	if w.BulkString("running_script"); busy == nil {
		w.Null()
	} else {
		w.Map(3)
		c.replyField("name", busy.Name)
		w.BulkString("command")
		c.replyStrings(texts(busy.Args))
		c.replyIntField("duration_ms", time.Since(busy.Began).Milliseconds())
	}
	libraries, functions, _ := c.server.keyspace.Scripts().LibraryStats()
	w.BulkString("engines")
	w.Map(1)
	w.BulkString("LUA")
	w.Map(2)
	c.replyIntField("libraries_count", int64(libraries))
	c.replyIntField("functions_count", int64(functions))
	return nil
}
