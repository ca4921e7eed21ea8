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
