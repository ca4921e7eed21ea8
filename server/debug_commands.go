package server

import (
	"context"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/num"
	"github.com/shoal/shoal/replication"
	"github.com/shoal/shoal/shard"
)

var debugCommands = []command{
	on(engine.Command{Name: "debug", Arity: -2, Flags: anyTime | engine.Admin | engine.AnyKey,
		Syntax: "subcommand [arg ...]", Summary: "Injects faults and looks inside, for tests; DEBUG HELP lists how. Needs enable-debug-command."},
		(*client).debug),
}

// debugTool is a subcommand of DEBUG. As in Redis, COMMAND and ACLs do not know of them.
type debugTool struct {
	name, syntax, summary string
	run                   handler
}

var debugTools = []debugTool{
	{"sleep", "seconds", "Holds every key for a while.", (*client).debugSleep},
	{"partition", "from-ids to-ids", "Drops bus traffic from and to the nodes in two comma-separated lists.", (*client).debugPartition},
	{"reload", "[NOSAVE] [NOFLUSH] [MERGE]", "Saves the dump file, and loads it in place of the data.", (*client).debugReload},
	{"loadaof", "", "Loads the log in place of the data. Without a log, it is RELOAD.", (*client).debugReload},
	{"object", "key", "Describes how a key is kept.", onData(engine.ReadOnly, debugObject)},
	{"populate", "count [prefix] [size]", "Makes the string keys prefix:0 and up, where they are missing.", onData(engine.Write|engine.DenyOOM, debugPopulate)},
	{"protocol", "type", "Gives a sample of a kind of reply.", (*client).debugProtocol},
	{"set-active-expire", "0|1", "Stops or starts the search for expired keys.", toggle(func(s *Server, on bool) { s.keyspace.SetActiveExpiry(on) })},
	{"pause-cron", "0|1", "The opposite of SET-ACTIVE-EXPIRE.", toggle(func(s *Server, on bool) { s.keyspace.SetActiveExpiry(!on) })},
	{"set-disable-deny-scripts", "0|1", "Lets scripts call the commands that they may not.", toggle(func(s *Server, on bool) { s.allowsAllInScripts.Store(on) })},
	{"quicklist-packed-threshold", "size", "Does nothing: it tunes a structure that only Redis has.", toggle(func(*Server, bool) {})},
	{"dict-resizing", "0|1", "Does nothing: it tunes a structure that only Redis has.", toggle(func(*Server, bool) {})},
}

func (c *client) debug(args [][]byte) error {
	if !c.server.config.Load().EnableDebugCommand.Allows(c.local) {
		return engine.Error(`ERR DEBUG command not allowed. If the enable-debug-command option is set to "local", you can run it from a local connection, ` +
			"otherwise you need to set this option in the configuration file, and then restart the server.")
	}
	help := []string{"DEBUG <subcommand> [<arg> [value] [opt] ...]. Subcommands are:"}
	for _, tool := range debugTools {
		most := len(strings.Fields(tool.syntax))
		if given := len(args) - 2; engine.Is(args[1], tool.name) && given <= most && given >= most-strings.Count(tool.syntax, "[") {
			return tool.run(c, args)
		}
		help = append(help, strings.TrimSpace(strings.ToUpper(tool.name)+" "+tool.syntax), "    "+tool.summary)
	}
	if len(args) > 2 || !engine.Is(args[1], "help") {
		return errSubcommandArgs(args)
	}
	c.reply.Array(len(help))
	for _, line := range help {
		c.reply.Status(line)
	}
	return nil
}

func toggle(set func(s *Server, on bool)) handler {
	return func(c *client, args [][]byte) error {
		set(c.server, string(args[2]) != "0")
		return c.okUnless(nil)
	}
}

// errUnderLanes refuses what would wait for the lanes that a script holds.
const errUnderLanes engine.Error = "ERR This Redis command is not allowed from script"

// onData makes a handler of a command that may use any key.
func onData(flags engine.Flags, run func(*engine.Call) error) handler {
	command := &engine.Command{Name: "debug", Flags: flags, Run: run}
	return func(c *client, args [][]byte) error {
		if c.scripting {
			return errUnderLanes
		}
		one := []shard.Request{{Command: command, Args: args}}
		if _, err := c.session.Run(one, &c.work.ahead); err != nil {
			return engine.Errorf("ERR %v", err)
		}
		return one[0].Err
	}
}

// isSleep finds the one subcommand that a transaction runs in its turn.
func isSleep(r *shard.Request) bool {
	return r.Command.Name == "debug" && engine.Is(r.Args[1], "sleep")
}

func (c *client) debugSleep(args [][]byte) error {
	seconds, ok := num.ParseFloat(args[2])
	if !ok {
		return engine.ErrNotFloat
	}
	sleep := func() {
		select {
		case <-time.After(time.Duration(min(seconds, math.MaxInt32) * float64(time.Second))):
		case <-c.ctx.Done():
		}
	}
	if c.scripting || c.transaction != nil {
		sleep()
	} else {
		c.server.keyspace.Freeze(sleep)
	}
	return c.okUnless(nil)
}

func (c *client) debugPartition(args [][]byte) error {
	node, err := c.server.joined()
	if err != nil {
		return err
	}
	ids := func(list []byte) []string { return strings.Fields(strings.ReplaceAll(string(list), ",", " ")) }
	node.Block(ids(args[2]), ids(args[3]))
	return c.okUnless(nil)
}

func (c *client) debugReload(args [][]byte) error {
	how := replication.Reloading{FromLog: engine.Is(args[1], "loadaof")}
	for _, word := range args[2:] {
		option := map[string]*bool{"nosave": &how.NoSave, "noflush": &how.NoFlush, "merge": &how.Merge}[strings.ToLower(string(word))]
		if option == nil {
			return engine.Error("ERR DEBUG RELOAD only supports the MERGE, NOFLUSH and NOSAVE options.")
		}
		*option = true
	}
	if c.scripting {
		return errUnderLanes
	}
	if err := c.server.whileLoading(); err != nil {
		return err
	}
	return c.later(func(context.Context) error {
		if err := c.server.replication.Reload(c.ctx, how); err != nil {
			return engine.Errorf("ERR Error trying to load the RDB dump or the log: %v", err)
		}
		return c.okUnless(nil)
	})
}

// debugObject shows a key even if it has expired.
func debugObject(c *engine.Call) error {
	defer func(mode engine.ExpiryMode) { c.Expiry = mode }(c.Expiry)
	c.Expiry = engine.Ignore
	k := c.Peek(c.Args[2])
	if !k.Exists() {
		return engine.Error("ERR no such key")
	}
	const lruClockMask = 1<<24 - 1
	definition := k.Type.Definition()
	c.Reply.Status(fmt.Sprintf("Value at:0x0 refcount:1 encoding:%s serializedlength:%d lru:%d lru_seconds_idle:%d",
		definition.Encoding(k.Value, c.Limits), len(definition.Save(nil, k.Value)), (c.Now()/1000-k.IdleSeconds())&lruClockMask, k.IdleSeconds()))
	return nil
}

func debugPopulate(c *engine.Call) (err error) {
	prefix, size := "key", int64(0)
	if len(c.Args) > 3 {
		prefix = string(c.Args[3])
	}
	if len(c.Args) > 4 {
		if size, err = engine.IntBetween(c.Args[4], 0, c.Limits.StringBytes); err != nil {
			return err
		}
	}
	count, err := engine.IntAtLeast(c.Args[2], 0, engine.ErrNotPositive)
	if err != nil {
		return err
	}
	for i := range count {
		name, value := []byte(prefix+":"+strconv.FormatInt(i, 10)), strconv.AppendInt([]byte("value:"), i, 10)
		if size > 0 {
			value = append(value, make([]byte, size)...)[:size]
		}
		k := c.WriteAny(c.DB, name)
		if k.Arena.NearlyFull() {
			break
		}
		if !k.Exists() {
			k.SetString(value, 0)
			c.Effect("SET", name, value)
		}
		k.Close()
	}
	c.Reply.OK()
	return nil
}

// protocolSamples has each kind's reply in RESP2 and RESP3. Client libraries'
// tests expect these values.
var protocolSamples = map[string][2]string{
	"string":   {"$11\r\nHello World", "$11\r\nHello World"},
	"integer":  {":12345", ":12345"},
	"double":   {"$5\r\n3.141", ",3.141"},
	"bignum":   {"$37\r\n1234567999999999999999999999999999999", "(1234567999999999999999999999999999999"},
	"null":     {"$-1", "_"},
	"array":    {"*3\r\n:0\r\n:1\r\n:2", "*3\r\n:0\r\n:1\r\n:2"},
	"set":      {"*3\r\n:0\r\n:1\r\n:2", "~3\r\n:0\r\n:1\r\n:2"},
	"map":      {"*6\r\n:0\r\n:0\r\n:1\r\n:1\r\n:2\r\n:0", "%3\r\n:0\r\n#f\r\n:1\r\n#t\r\n:2\r\n#f"},
	"verbatim": {"$25\r\nThis is a verbatim\nstring", "=29\r\ntxt:This is a verbatim\nstring"},
	"true":     {":1", "#t"},
	"false":    {":0", "#f"},
	"attrib": {"$39\r\nSome real reply following the attribute",
		"|1\r\n$14\r\nkey-popularity\r\n*2\r\n$7\r\nkey:123\r\n:90\r\n$39\r\nSome real reply following the attribute"},
	"push": {"-ERR RESP2 is not supported by this command", "$40\r\nSome real reply following the push reply\r\n>2\r\n$16\r\nserver-cpu-usage\r\n:42"},
}

func (c *client) debugProtocol(args [][]byte) error {
	sample, known := protocolSamples[strings.ToLower(string(args[2]))]
	if !known {
		return engine.Error("ERR Wrong protocol type name. Please use one of the following: string|integer|double|bignum|null|array|set|map|attrib|push|verbatim|true|false")
	}
	c.reply.Buf = append(c.reply.Buf, sample[bit(c.reply.RESP3)]+"\r\n"...)
	return nil
}
