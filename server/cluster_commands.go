package server

import (
	"strings"

	"github.com/shoal/shoal/cluster"
	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/hashslot"
)

const (
	errNoCluster engine.Error = "ERR This instance has cluster support disabled"
	administers               = engine.Admin | engine.Stale | engine.NoAsyncLoading
)

var clusterCommands = []command{
	on(engine.Command{Name: "readonly", Arity: 1, Flags: loadingOK | engine.Fast, Categories: engine.InConnection,
		Summary: "Lets the connection read from a replica."}, setReadOnly(true)),
	on(engine.Command{Name: "readwrite", Arity: 1, Flags: loadingOK | engine.Fast, Categories: engine.InConnection,
		Summary: "Undoes READONLY."}, setReadOnly(false)),
	on(engine.Command{Name: "asking", Arity: 1, Flags: engine.Fast, Categories: engine.InConnection,
		Summary: "Lets the next command use a slot that is being imported."}, (*client).asking),
	migrateCommand,
	trimSlotsCommand,
	group(
		on(engine.Command{Name: "cluster", Arity: -2, Summary: "Describes and changes the cluster."}, nil),
		describes("info", "Gives the cluster's state.", func(c *client, node *cluster.Cluster) { c.reply.Verbatim(node.Info()) }),
		describes("nodes", "Lists the nodes, a line each.", func(c *client, node *cluster.Cluster) { c.reply.Verbatim(node.Nodes(c.via)) }),
		describes("slots", "Lists the ranges of slots and who serves them.", (*client).clusterSlots),
		describes("shards", "Lists the shards with their slots and nodes.", (*client).clusterShards),
		describes("myid", "Gives the node's id.", func(c *client, node *cluster.Cluster) { c.reply.BulkString(node.ID()) }),
		describes("myshardid", "Gives the id of the node's shard.", func(c *client, node *cluster.Cluster) { c.reply.BulkString(node.ShardID()) }),
		describes("links", "Lists the bus's links with other nodes.", (*client).clusterLinks),
		on(engine.Command{Name: "cluster|slot-stats", Arity: -4, Flags: loadingOK, Tips: varies + " request_policy:all_shards",
			Syntax: "SLOTSRANGE first last [WITHMEMORY]|ORDERBY metric [LIMIT count] [ASC|DESC]", Summary: "Gives figures for the shard's slots."}, (*client).clusterSlotStats),
		onCluster(engine.Command{Name: "cluster|count-failure-reports", Arity: 3, Flags: engine.Admin | loadingOK, Tips: varies,
			Syntax: "node-id", Summary: "Gives 1 for a node that has failed, and otherwise 0."}, (*client).clusterFailureReports),
		onCluster(engine.Command{Name: "cluster|replicas", Arity: 3, Flags: engine.Admin | loadingOK, Tips: varies,
			Syntax: "node-id", Summary: "Lists a primary's replicas."}, (*client).clusterReplicas),
		onCluster(engine.Command{Name: "cluster|slaves", Arity: 3, Flags: engine.Admin | loadingOK, Tips: varies,
			Syntax: "node-id", Summary: "The old name of REPLICAS."}, (*client).clusterReplicas),

		onCluster(engine.Command{Name: "cluster|meet", Arity: -4, Flags: administers,
			Syntax: "ip port [bus-port]", Summary: "Joins this node's cluster and another's."}, (*client).clusterMeet),
		changes("addslots", -3, "slot [slot ...]", "Takes free slots.", (*cluster.Cluster).AddSlots),
		changes("addslotsrange", -4, "first last [first last ...]", "Takes ranges of free slots.", (*cluster.Cluster).AddSlotsRange),
		changes("delslots", -3, "slot [slot ...]", "Frees slots.", (*cluster.Cluster).DelSlots),
		changes("delslotsrange", -4, "first last [first last ...]", "Frees ranges of slots.", (*cluster.Cluster).DelSlotsRange),
		changes("set-config-epoch", 3, "epoch", "Sets a new node's epoch.", withOneArg((*cluster.Cluster).SetConfigEpoch)),
		changes("replicate", 3, "node-id", "Makes this node a replica of a primary.", withOneArg((*cluster.Cluster).Replicate)),
		changes("forget", 3, "node-id", "Removes a node from the cluster.", withOneArg((*cluster.Cluster).Forget)),
		changes("failover", -2, "[FORCE|TAKEOVER]", "Makes this replica its shard's primary.", clusterFailover),
		changes("setslot", -4, "slot IMPORTING node-id|MIGRATING node-id|NODE node-id|STABLE", "Begins, ends or calls off a slot's move.", (*cluster.Cluster).SetSlot),
		clusterMigrationCommand,
		clusterSyncSlotsCommand,
		changes("flushslots", 2, "", "Frees an empty node's slots.", withNoArgs((*cluster.Cluster).FlushSlots)),
		changes("saveconfig", 2, "", "Writes the node's cluster state anew.", withNoArgs((*cluster.Cluster).SaveConfig)),
		onCluster(engine.Command{Name: "cluster|bumpepoch", Arity: 2, Flags: administers, Tips: varies,
			Summary: "Gives the shard the greatest config epoch."}, (*client).clusterBumpEpoch),
		onCluster(engine.Command{Name: "cluster|recover", Arity: -2, Flags: administers | engine.NoScript,
			Syntax: "[code]", Summary: "Describes or confirms going on without a lost majority of the voters."}, (*client).clusterRecover),
		on(engine.Command{Name: "cluster|reset", Arity: -2, Flags: engine.Admin | engine.NoScript | engine.Stale,
			Syntax: "[HARD|SOFT]", Summary: "Makes this node a cluster of one."}, (*client).clusterReset),

		command{Command: engine.Command{Name: "cluster|keyslot", Arity: 3, Flags: loadingOK | engine.NoData, Run: clusterKeyslot,
			Syntax: "key", Summary: "Gives a key's slot."}},
		command{Command: engine.Command{Name: "cluster|countkeysinslot", Arity: 3, Flags: engine.Stale, Run: clusterCountKeysInSlot,
			Syntax: "slot", Summary: "Counts this node's keys in a slot."}},
		command{Command: engine.Command{Name: "cluster|getkeysinslot", Arity: 4, Flags: engine.Stale, Tips: varies, Run: clusterGetKeysInSlot,
			Syntax: "slot count", Summary: "Lists this node's keys in a slot."}},
	),
}

func setReadOnly(readOnly bool) handler {
	return func(c *client, _ [][]byte) error {
		if !c.server.config.Load().ClusterEnabled {
			return errNoCluster
		}
		c.session.ReadOnly = readOnly
		c.reply.OK()
		return nil
	}
}

func (c *client) asking([][]byte) error {
	if !c.server.config.Load().ClusterEnabled {
		return errNoCluster
	}
	c.session.Asking = true
	return c.okUnless(nil)
}

// onCluster hands a handler the cluster, and the arguments after the subcommand.
func onCluster(declaration engine.Command, handle func(*client, *cluster.Cluster, []string) error) command {
	return on(declaration, func(c *client, args [][]byte) error {
		node, err := c.server.joined()
		if err != nil {
			return err
		}
		return handle(c, node, texts(args[2:]))
	})
}

func describes(name, summary string, describe func(*client, *cluster.Cluster)) command {
	declaration := engine.Command{Name: "cluster|" + name, Arity: 2, Flags: loadingOK, Summary: summary}
	if name != "myid" {
		declaration.Tips = varies
	}
	return onCluster(declaration, func(c *client, node *cluster.Cluster, _ []string) error {
		describe(c, node)
		return nil
	})
}

func changes(name string, arity int, syntax, summary string, change func(*cluster.Cluster, []string) error) command {
	return onCluster(engine.Command{Name: "cluster|" + name, Arity: arity, Flags: administers, Syntax: syntax, Summary: summary},
		func(c *client, node *cluster.Cluster, args []string) error { return c.okUnless(change(node, args)) })
}

func withOneArg(change func(*cluster.Cluster, string) error) func(*cluster.Cluster, []string) error {
	return func(node *cluster.Cluster, args []string) error { return change(node, args[0]) }
}

func withNoArgs(change func(*cluster.Cluster) error) func(*cluster.Cluster, []string) error {
	return func(node *cluster.Cluster, _ []string) error { return change(node) }
}

func (c *client) clusterBumpEpoch(node *cluster.Cluster, _ []string) error {
	outcome, err := node.BumpEpoch()
	c.reply.Status(outcome)
	return err
}

func (c *client) clusterReset(args [][]byte) error {
	hard := len(args) == 3 && engine.Is(args[2], "hard")
	switch _, err := c.server.joined(); {
	case err != nil:
		return err
	case len(args) > 3:
		return errSubcommandArgs(args)
	case len(args) == 3 && !hard && !engine.Is(args[2], "soft"):
		return engine.ErrSyntax
	}
	// Earlier replies must not wait for a term that is about to end.
	if err := c.session.Settle(); err != nil {
		c.abort()
		return err
	}
	return c.okUnless(c.server.resetCluster(hard))
}

func (c *client) clusterFailureReports(node *cluster.Cluster, args []string) error {
	count, err := node.FailureReports(args[0])
	c.reply.Int(count)
	return err
}

func (c *client) clusterLinks(node *cluster.Cluster) {
	links := node.Links()
	c.reply.Array(len(links))
	for _, link := range links {
		direction, events := "to", "r"
		if link.Inbound {
			direction = "from"
		} else if link.QueuedBytes > 0 {
			events = "rw"
		}
		c.reply.Map(6)
		c.replyField("direction", direction)
		c.replyField("node", string(link.Peer))
		c.replyIntField("create-time", link.Opened.UnixMilli())
		c.replyField("events", events)
		c.replyIntField("send-buffer-allocated", link.QueuedBytes)
		c.replyIntField("send-buffer-used", link.QueuedBytes)
	}
}

func clusterFailover(node *cluster.Cluster, args []string) error {
	switch {
	case len(args) == 0:
		return node.Failover(cluster.FailoverHandover)
	case len(args) == 1 && engine.Is([]byte(args[0]), "force"):
		return node.Failover(cluster.FailoverForce)
	case len(args) == 1 && engine.Is([]byte(args[0]), "takeover"):
		return node.Failover(cluster.FailoverTakeover)
	}
	return engine.ErrSyntax
}

func (c *client) clusterReplicas(node *cluster.Cluster, args []string) error {
	lines, err := node.Replicas(args[0], c.via)
	c.replyStrings(lines)
	return err
}

func (c *client) clusterSlots(node *cluster.Cluster) {
	w, entries := &c.reply, node.Slots(c.via)
	w.Array(len(entries))
	for _, entry := range entries {
		w.Array(2 + len(entry.Nodes))
		w.Int(entry.First)
		w.Int(entry.Last)
		for _, member := range entry.Nodes {
			w.Array(4)
			w.BulkString(member.Host)
			w.Int(member.Port)
			w.BulkString(member.ID)
			w.Map(0)
		}
	}
}

func (c *client) clusterShards(node *cluster.Cluster) {
	w, shards := &c.reply, node.Shards(c.via)
	w.Array(len(shards))
	for _, shard := range shards {
		w.Map(2)
		w.BulkString("slots")
		w.Array(2 * len(shard.Slots))
		for _, slots := range shard.Slots {
			w.Int(slots.First)
			w.Int(slots.Last)
		}
		w.BulkString("nodes")
		w.Array(len(shard.Nodes))
		for _, member := range shard.Nodes {
			w.Map(6 + min(member.PlainPort, 1) + min(member.TLSPort, 1))
			if c.replyField("id", member.ID); member.PlainPort != 0 {
				c.replyIntField("port", int64(member.PlainPort))
			}
			if member.TLSPort != 0 {
				c.replyIntField("tls-port", int64(member.TLSPort))
			}
			c.replyField("ip", member.Host)
			c.replyField("endpoint", member.Host)
			c.replyField("role", member.Role)
			c.replyIntField("replication-offset", member.ReplicationOffset)
			c.replyField("health", member.Health)
		}
	}
}

func clusterKeyslot(c *engine.Call) error {
	if !c.Clustered {
		return errNoCluster
	}
	c.Reply.Int(hashslot.Of(c.Args[2]))
	return nil
}

func slotArg(c *engine.Call, outOfRange engine.Error) (int, error) {
	if !c.Clustered {
		return 0, errNoCluster
	}
	slot, err := engine.Int(c.Args[2])
	if slot < 0 || slot >= hashslot.Count {
		return 0, outOfRange
	}
	return int(slot), err
}

func clusterCountKeysInSlot(c *engine.Call) error {
	slot, err := slotArg(c, "ERR Invalid slot")
	c.Reply.Int(c.SlotKeyCount(slot))
	return err
}

func clusterGetKeysInSlot(c *engine.Call) error {
	const errRange = "ERR Invalid slot or number of keys"
	slot, err := slotArg(c, errRange)
	if err != nil {
		return err
	}
	limit, err := engine.Int(c.Args[3])
	if limit < 0 {
		return engine.Error(errRange)
	}
	mark, count := c.Reply.Mark(), 0
	for name := range c.SlotKeys(slot) {
		if int64(count) == limit {
			break
		}
		c.Reply.Bulk(name)
		count++
	}
	c.Reply.Before(mark, func() { c.Reply.Array(count) })
	return err
}

func (c *client) clusterRecover(node *cluster.Cluster, args []string) error {
	if len(args) > 1 {
		return engine.ErrSyntax
	}
	report, err := node.Recover(strings.Join(args, ""), c.via)
	c.reply.Verbatim(report)
	return err
}

// clusterMeet keeps the operator's connection, whatever passwords the cluster has.
func (c *client) clusterMeet(node *cluster.Cluster, args []string) error {
	c.become(c.user, c.authenticated, nil)
	return c.okUnless(node.Meet(args))
}
