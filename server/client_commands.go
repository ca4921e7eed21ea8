package server

import (
	"slices"

	"github.com/shoal/shoal/engine"
)

const onAllNodes = "request_policy:all_nodes response_policy:all_succeeded"

var clientCommands = []command{group(
	on(engine.Command{Name: "client", Arity: -2, Categories: engine.InConnection, Summary: "Manages connections."}, nil),
	on(engine.Command{Name: "client|id", Arity: 2, Flags: anyTime,
		Summary: "Gives the connection's number."}, (*client).clientID),
	on(engine.Command{Name: "client|setname", Arity: 3, Flags: anyTime, Tips: onAllNodes,
		Syntax: "name", Summary: "Names the connection."}, (*client).clientSetname),
	on(engine.Command{Name: "client|getname", Arity: 2, Flags: anyTime,
		Summary: "Gives the connection's name."}, (*client).clientGetname),
	on(engine.Command{Name: "client|setinfo", Arity: 4, Flags: anyTime, Tips: onAllNodes,
		Syntax: "LIB-NAME name|LIB-VER version", Summary: "Says which library the connection belongs to."}, (*client).clientSetinfo),
	on(engine.Command{Name: "client|info", Arity: 2, Flags: anyTime, Tips: varies,
		Summary: "Describes the connection."}, (*client).clientInfo),
	on(engine.Command{Name: "client|list", Arity: -2, Flags: anyTime | engine.Admin | engine.NoData, Tips: varies,
		Syntax: "[TYPE type|ID id [id ...]]", Summary: "Describes the connections."}, (*client).clientList),
	on(engine.Command{Name: "client|kill", Arity: -3, Flags: anyTime | engine.Admin,
		Syntax:  "ip:port|[ID id] [TYPE type] [USER name] [ADDR ip:port] [LADDR ip:port] [MAXAGE seconds] [SKIPME YES|NO]",
		Summary: "Closes connections."}, (*client).clientKill),
	on(engine.Command{Name: "client|unblock", Arity: -3, Flags: anyTime | engine.Admin | engine.NoData,
		Syntax: "id [TIMEOUT|ERROR]", Summary: "Ends a connection's wait for keys."}, (*client).clientUnblock),
	on(engine.Command{Name: "client|pause", Arity: -3, Flags: anyTime | engine.Admin,
		Syntax: "milliseconds [WRITE|ALL]", Summary: "Holds back every client's commands, or only writes, for a while."}, (*client).clientPause),
	on(engine.Command{Name: "client|unpause", Arity: 2, Flags: anyTime | engine.Admin,
		Summary: "Ends a pause."}, (*client).clientUnpause),
	on(engine.Command{Name: "client|reply", Arity: 3, Flags: anyTime,
		Syntax: "ON|OFF|SKIP", Summary: "Says whether the connection wants replies."}, (*client).clientReply),
	on(engine.Command{Name: "client|no-touch", Arity: 3, Flags: anyTime,
		Syntax: "ON|OFF", Summary: "Keeps the connection's reads from counting as uses of keys."}, (*client).clientNoTouch),
	on(engine.Command{Name: "client|no-stats", Arity: 3, Flags: anyTime,
		Syntax: "ON|OFF", Summary: "Keeps the connection's reads from counting as hits or misses. For shoal census."}, (*client).clientNoStats),
	on(engine.Command{Name: "client|import-source", Arity: 3, Flags: anyTime | engine.Admin | engine.NoData | engine.NoMulti,
		Syntax: "ON|OFF", Summary: "Has the connection see no key as expired, and pauses the search for such keys. For shoal import."}, (*client).clientImportSource),
	on(engine.Command{Name: "client|no-evict", Arity: 3, Flags: anyTime | engine.Admin | engine.NoData,
		Syntax: "ON|OFF", Summary: "Exempts the connection from maxmemory-clients."}, (*client).clientNoEvict),
	on(engine.Command{Name: "client|tracking", Arity: -3, Flags: anyTime | engine.AnyKey,
		Syntax: "ON|OFF [REDIRECT id] [BCAST] [PREFIX prefix ...] [OPTIN|OPTOUT] [NOLOOP]", Summary: "Has the node push word of changes to cached keys."}, (*client).clientTracking),
	on(engine.Command{Name: "client|caching", Arity: 3, Flags: anyTime,
		Syntax: "YES|NO", Summary: "Says whether the next command's keys will be cached."}, (*client).clientCaching),
	on(engine.Command{Name: "client|getredir", Arity: 2, Flags: anyTime,
		Summary: "Gives the connection that invalidations are redirected to."}, (*client).clientGetredir),
	on(engine.Command{Name: "client|trackinginfo", Arity: 2, Flags: anyTime,
		Summary: "Gives the connection's tracking settings."}, (*client).clientTrackinginfo),
)}

const errClientName engine.Error = "ERR Client names cannot contain spaces, newlines or special characters."

// isOneWord keeps what clients call themselves from forging CLIENT LIST's fields.
func isOneWord(text []byte) bool {
	return !slices.ContainsFunc(text, func(b byte) bool { return b < '!' || b > '~' })
}

func (c *client) setShown(field *string, value []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	*field = string(value)
}

func (c *client) clientID([][]byte) error {
	c.reply.Int64(c.id)
	return nil
}

func (c *client) clientSetname(args [][]byte) error {
	if !isOneWord(args[2]) {
		return errClientName
	}
	c.setShown(&c.shown.name, args[2])
	c.reply.OK()
	return nil
}

func (c *client) clientGetname([][]byte) error {
	if c.shown.name == "" {
		c.reply.Null()
	} else {
		c.reply.BulkString(c.shown.name)
	}
	return nil
}

func (c *client) clientSetinfo(args [][]byte) error {
	field := &c.shown.libName
	if engine.Is(args[2], "lib-ver") {
		field = &c.shown.libVersion
	} else if !engine.Is(args[2], "lib-name") {
		return engine.Errorf("ERR Unrecognized option '%s'", engine.Quotable(args[2]))
	}
	if !isOneWord(args[3]) {
		return engine.Errorf("ERR %s cannot contain spaces, newlines or special characters.", args[2])
	}
	c.setShown(field, args[3])
	c.reply.OK()
	return nil
}

func (c *client) clientReply(args [][]byte) error {
	switch {
	case engine.Is(args[2], "on"):
		c.repliesOff, c.repliesToSkip = false, 0
	case !engine.Is(args[2], "off") && !engine.Is(args[2], "skip"):
		return engine.ErrSyntax
	case c.transaction != nil:
		return engine.Error("ERR CLIENT REPLY cannot silence part of a transaction's reply")
	case engine.Is(args[2], "off"):
		c.repliesOff = true
	default:
		c.repliesToSkip = 2 // This command's and the next one's.
	}
	return c.okUnless(nil)
}

func (c *client) setSwitch(to *bool, word []byte) error {
	if !engine.Is(word, "on") && !engine.Is(word, "off") {
		return engine.ErrSyntax
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	*to = engine.Is(word, "on")
	return c.okUnless(nil)
}

func (c *client) clientNoStats(args [][]byte) error { return c.setSwitch(c.session.NoStats(), args[2]) }
func (c *client) clientNoTouch(args [][]byte) error { return c.setSwitch(c.session.NoTouch(), args[2]) }
func (c *client) clientNoEvict(args [][]byte) error { return c.setSwitch(&c.shown.noEvict, args[2]) }

func (c *client) clientImportSource(args [][]byte) error {
	var importing bool
	err := c.setSwitch(&importing, args[2])
	if err == nil {
		c.session.SetImporting(importing)
	}
	return err
}
