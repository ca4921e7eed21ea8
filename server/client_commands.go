package server

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/shoal/shoal/cluster/relay"
	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/num"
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

// describe returns the client's line of CLIENT LIST. Any goroutine may call it.
func (c *client) describe() string {
	c.mu.Lock()
	v, user, sub, unsent, chunks, held := c.shown, c.user, c.subscriber, c.output.bytes+c.inbox.bytes, len(c.output.chunks), c.heldBytes()
	c.mu.Unlock()
	var flags string
	t := v.tracking
	for i, set := range []bool{v.monitoring, sub.Active(), v.queued >= 0, v.blocked, t != nil, t != nil && t.broken.Load(), t != nil && t.broadcast, c.unix, v.readOnly, v.noEvict, v.noTouch} {
		if set {
			flags += "OPxbtRBUreT"[i : i+1]
		}
	}
	if flags == "" {
		flags = "N"
	}
	command, protocol := "NULL", 2
	if v.lastCommand != nil {
		command = v.lastCommand.Name
	}
	if v.resp3 {
		protocol = 3
	}
	return fmt.Sprintf("id=%d addr=%s laddr=%s fd=%d name=%s age=%d idle=%d flags=%s db=%d sub=%d psub=%d ssub=%d multi=%d watch=%d "+
		"qbuf=%d qbuf-free=0 argv-mem=0 multi-mem=%d rbs=0 rbp=0 obl=0 oll=%d omem=%d tot-mem=%d events=r cmd=%s user=%s redir=%d resp=%d "+
		"lib-name=%s lib-ver=%s io-thread=0 tot-net-in=%d tot-net-out=%d tot-cmds=%d\n",
		c.id, c.address, c.localAddress, c.socket.FD, v.name, int64(time.Since(c.created).Seconds()), c.server.upSeconds.Load()-v.lastActive,
		flags, v.db, sub.Count(relay.Channel), sub.Count(relay.Pattern), sub.Count(relay.ShardChannel),
		v.queued, v.watching, v.inputBytes, v.queuedBytes, chunks, unsent, held, command, user.Name, t.redirectID(), protocol,
		v.libName, v.libVersion, v.bytesIn, v.bytesOut, v.commands)
}

func (c *client) showLatest() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.publish()
}

func (c *client) clientInfo([][]byte) error {
	c.showLatest()
	c.reply.Verbatim(c.describe())
	return nil
}

// clientFilter is a list of tests that a client must all pass.
type clientFilter []func(*client) bool

// apply also leaves out the clients that were killed, and have yet to notice.
func (f clientFilter) apply(clients []*client) []*client {
	return slices.DeleteFunc(clients, func(c *client) bool {
		return c.ctx.Err() != nil || slices.ContainsFunc(f, func(test func(*client) bool) bool { return !test(c) })
	})
}

// ofType matches only as normal or pubsub: replication's links are not clients here.
func ofType(name []byte) (func(*client) bool, error) {
	if !slices.Contains([]string{"normal", "master", "replica", "slave", "pubsub"}, strings.ToLower(string(name))) {
		return nil, engine.Errorf("ERR Unknown client type '%s'", engine.Quotable(name))
	}
	return func(c *client) bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		return engine.Is(name, []string{"normal", "pubsub"}[bit(c.subscriber.Active())])
	}, nil
}

func (c *client) clientList(args [][]byte) error {
	var filter clientFilter
	switch {
	case len(args) == 2:
	case len(args) == 4 && engine.Is(args[2], "type"):
		test, err := ofType(args[3])
		if err != nil {
			return err
		}
		filter = append(filter, test)
	case len(args) > 3 && engine.Is(args[2], "id"):
		ids := map[int64]bool{}
		for _, arg := range args[3:] {
			id, ok := num.ParseInt(arg)
			if !ok {
				return engine.Error("ERR Invalid client ID")
			}
			ids[id] = true
		}
		filter = append(filter, func(other *client) bool { return ids[other.id] })
	default:
		return engine.ErrSyntax
	}
	c.showLatest()
	var list strings.Builder
	for _, other := range filter.apply(c.server.allClients()) {
		list.WriteString(other.describe())
	}
	c.reply.Verbatim(list.String())
	return nil
}

func (s *Server) killTest(option, value []byte) (func(*client) bool, error) {
	switch {
	case engine.Is(option, "id"):
		id, err := engine.IntAtLeast(value, 1, "ERR client-id should be greater than 0")
		return func(c *client) bool { return c.id == id }, err
	case engine.Is(option, "type"):
		return ofType(value)
	case engine.Is(option, "addr"):
		return func(c *client) bool { return c.address == string(value) }, nil
	case engine.Is(option, "laddr"):
		return func(c *client) bool { return c.localAddress == string(value) }, nil
	case engine.Is(option, "user"):
		user := s.users.Find(string(value))
		if user == nil {
			return nil, engine.Errorf("ERR No such user '%s'", engine.Quotable(value))
		}
		return func(c *client) bool {
			c.mu.Lock()
			defer c.mu.Unlock()
			return c.user == user
		}, nil
	case engine.Is(option, "maxage"):
		age, ok := num.ParseInt(value)
		if !ok {
			return nil, engine.Error("ERR maxage is not an integer or out of range")
		}
		if age <= 0 {
			return nil, engine.Error("ERR maxage should be greater than 0")
		}
		return func(c *client) bool { return int64(time.Since(c.created).Seconds()) >= age }, nil
	}
	return nil, engine.ErrSyntax
}

func (c *client) clientKill(args [][]byte) error {
	options, byAddress := args[2:], len(args) == 3
	if byAddress {
		options = [][]byte{[]byte("addr"), args[2]}
	}
	var filter clientFilter
	skipMe := !byAddress
	for ; len(options) >= 2; options = options[2:] {
		if engine.Is(options[0], "skipme") && (engine.Is(options[1], "yes") || engine.Is(options[1], "no")) {
			skipMe = engine.Is(options[1], "yes")
			continue
		}
		test, err := c.server.killTest(options[0], options[1])
		if err != nil {
			return err
		}
		filter = append(filter, test)
	}
	if len(options) > 0 {
		return engine.ErrSyntax
	}
	victims := append(filter, func(other *client) bool { return other != c || !skipMe }).apply(c.server.allClients())
	for _, victim := range victims {
		c.dismiss(victim)
	}
	switch {
	case !byAddress:
		c.reply.Int(len(victims) + c.server.dropLinks(args[2:]))
	case len(victims) == 0:
		return engine.Error("ERR No such client")
	default:
		c.reply.OK()
	}
	return nil
}

// dropLinks closes the replication links that CLIENT KILL's options name, which
// only a lone TYPE does, and counts them.
func (s *Server) dropLinks(options [][]byte) int {
	switch {
	case len(options) != 2 || !engine.Is(options[0], "type") || s.whileLoading() != nil:
	case engine.Is(options[1], "replica") || engine.Is(options[1], "slave"):
		return s.replication.DropReplicas()
	case engine.Is(options[1], "master"):
		return s.replication.DropPrimary()
	}
	return 0
}
