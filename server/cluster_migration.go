package server

import (
	"fmt"
	"strings"

	"github.com/shoal/shoal/cluster"
	"github.com/shoal/shoal/cluster/topology"
	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/shard"
)

var (
	clusterMigrationCommand = onCluster(engine.Command{Name: "cluster|migration", Arity: -4, Flags: administers,
		Syntax:  "IMPORT first last [first last ...]|STATUS ID id|STATUS ALL|CANCEL ID id|CANCEL ALL",
		Summary: "Streams slots to this node from their owner, or reports on or cancels that."}, (*client).clusterMigration)
	clusterSyncSlotsCommand = onCluster(engine.Command{Name: "cluster|syncslots", Arity: -3, Flags: administers, Tips: varies,
		Syntax: "subcommand [argument ...]", Summary: "Is refused, as Redis refuses it to clients: nodes stream slots over the bus."},
		func(*client, *cluster.Cluster, []string) error {
			return engine.Error("ERR CLUSTER SYNCSLOTS subcommands are only allowed for internal clients")
		})
	trimSlotsCommand = on(engine.Command{Name: "trimslots", Arity: -5, Flags: engine.Write, Categories: engine.InKeyspace | engine.InDangerous,
		Syntax: "RANGES count first last [first last ...]", Summary: "Deletes this node's keys in slots that it does not serve."}, (*client).trimSlots)
)

func (c *client) clusterMigration(node *cluster.Cluster, args []string) error {
	errArity := engine.ErrArity("cluster|migration")
	action, which := strings.ToLower(args[0]), strings.ToLower(args[1])
	var id string
	switch {
	case action == "import" && len(args)%2 == 0:
		return errArity
	case action == "import":
		id, err := node.Import(args[1:])
		c.reply.BulkString(id)
		return err
	case action != "status" && action != "cancel" || which != "id" && which != "all":
		return engine.Error("ERR unknown argument")
	case which == "id" && len(args) == 3:
		if id = args[2]; id == "" {
			id = "none"
		}
	case which == "id" || len(args) != 2:
		return errArity
	}
	if action == "cancel" {
		count, err := node.CancelMigrations(id)
		c.reply.Int(count)
		return err
	}
	migrations := node.Migrations(id)
	c.reply.Array(len(migrations))
	for _, m := range migrations {
		c.replyMigration(&m)
	}
	return nil
}

func (c *client) replyMigration(m *cluster.Migration) {
	var slots []string
	for _, r := range m.Slots {
		slots = append(slots, fmt.Sprintf("%d-%d", r.First, r.Last))
	}
	operation, ended := "migrate", m.Ended
	if m.Inbound {
		operation = "import"
	}
	if m.State == topology.Running {
		ended = -1
	}
	c.reply.Map(12)
	c.replyField("id", m.ID)
	c.replyField("slots", strings.Join(slots, " "))
	c.replyField("source", string(m.Source))
	c.replyField("dest", string(m.Target))
	c.replyField("operation", operation)
	c.replyField("state", string(m.State))
	c.replyField("last_error", m.LastError)
	c.replyIntField("retries", int64(m.Attempt))
	c.replyIntField("create_time", m.Created)
	c.replyIntField("start_time", m.Created)
	c.replyIntField("end_time", ended)
	c.replyIntField("write_pause_ms", m.PauseMillis)
}

func (c *client) trimSlots(args [][]byte) error {
	node, err := c.server.joined()
	if err != nil {
		return err
	}
	if !engine.Is(args[1], "ranges") {
		return engine.Error("ERR missing ranges argument")
	}
	count, err := engine.Int(args[2])
	switch {
	case err != nil:
		return err
	case count < 1 || count != int64(len(args)-3)/2 || len(args)%2 == 0:
		return engine.Error("ERR invalid number of ranges")
	case c.scripting:
		return errUnderLanes
	case !c.server.replication.Status().Leading:
		return shard.ErrReadOnly
	}
	return c.okUnless(node.TrimSlots(texts(args[3:])))
}
