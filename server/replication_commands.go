package server

import (
	"context"
	"math"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/stream"
	"github.com/shoal/shoal/internal/num"
	"github.com/shoal/shoal/internal/psync"
	"github.com/shoal/shoal/replication"
)

const (
	steers   = engine.Admin | engine.NoScript | engine.Stale
	waitTips = "request_policy:all_shards response_policy:agg_min"
)

var replicationCommands = []command{
	on(engine.Command{Name: "role", Arity: 1, Flags: anyTime | engine.Fast, Categories: engine.InAdmin | engine.InDangerous,
		Summary: "Says whether the node is a primary or a replica, and of whom."}, (*client).role),
	on(engine.Command{Name: "wait", Arity: 3, Flags: engine.Blocking, Categories: engine.InConnection, Tips: waitTips,
		Syntax: "numreplicas timeout", Summary: "Waits until replicas have applied the connection's writes."}, (*client).waitForReplicas),
	on(engine.Command{Name: "waitaof", Arity: 4, Flags: engine.Blocking, Categories: engine.InConnection, Tips: waitTips,
		Syntax: "numlocal numreplicas timeout", Summary: "Waits until the connection's writes are synced to disk."}, (*client).waitForDisks),
	on(engine.Command{Name: "replicaof", Arity: 3, Flags: steers | engine.NoAsyncLoading,
		Syntax: "host port|NO ONE", Summary: "Makes a standalone node follow Shoal, Redis or Valkey, or lead."}, (*client).replicaof),
	on(engine.Command{Name: "slaveof", Arity: 3, Flags: steers | engine.NoAsyncLoading,
		Syntax: "host port|NO ONE", Summary: "The old name of REPLICAOF."}, (*client).replicaof),
	on(engine.Command{Name: "failover", Arity: -1, Flags: steers,
		Syntax: "[TO host port [FORCE]] [TIMEOUT milliseconds] [ABORT]", Summary: "Swaps a standalone primary with a replica."}, (*client).failover),
	on(engine.Command{Name: replication.SyncCommand, Arity: -1, Flags: saves | engine.NoMulti,
		Syntax: "[MESSAGES]", Summary: "Turns the connection into a standalone replica's link. For Shoal's own use."}, (*client).sync),
	on(engine.Command{Name: "sync", Arity: 1, Flags: saves | engine.NoMulti,
		Summary: "Sends a snapshot and then every committed write, for Redis's tools."}, (*client).export),
	on(engine.Command{Name: "psync", Arity: -3, Flags: saves | engine.NoMulti,
		Syntax: "id offset", Summary: "SYNC for a Redis replica. It starts from a snapshot, unless that server was the primary until now."}, (*client).export),
	on(engine.Command{Name: "replconf", Arity: -1, Flags: anyTime | engine.Admin | engine.AllowBusy,
		Syntax: "[option value ...]", Summary: "Prepares for SYNC. With RDB-ONLY 1 that ends after the snapshot."}, (*client).replconf),
}

func (c *client) role([][]byte) error {
	w, state := &c.reply, c.server.replication.Replication()
	if state.Primary != (replication.Address{}) {
		w.Array(5)
		c.replyField("slave", state.Primary.Host)
		w.Int(state.Primary.Port)
		c.replyIntField(string(state.Link), state.Offset)
		return nil
	}
	w.Array(3)
	c.replyIntField("master", state.Offset)
	w.Array(len(state.Replicas))
	for _, replica := range state.Replicas {
		c.replyStrings([]string{replica.Host, strconv.Itoa(replica.Port), strconv.FormatInt(replica.Offset, 10)})
	}
	return nil
}

// withTimeout is later, for at most the milliseconds that arg gives.
func (c *client) withTimeout(arg []byte, reply func(context.Context) error) error {
	timeout, err := engine.TimeoutMillis(arg)
	if err != nil {
		return err
	}
	if timeout == 0 {
		return c.later(reply)
	}
	return c.later(func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		return reply(ctx)
	})
}

func (c *client) waitForReplicas(args [][]byte) error {
	wanted, err := engine.Int(args[1])
	if err != nil {
		return err
	}
	return c.withTimeout(args[2], func(ctx context.Context) error {
		count, err := c.server.replication.Wait(ctx, c.session.LastWrite(), int(wanted))
		c.reply.Int(count)
		return err
	})
}

func (c *client) waitForDisks(args [][]byte) error {
	wantLocal, err := engine.IntBetween(args[1], 0, 1)
	if err != nil {
		return err
	}
	wanted, err := engine.IntAtLeast(args[2], 0, engine.ErrNotPositive)
	if err != nil {
		return err
	}
	return c.withTimeout(args[3], func(ctx context.Context) error {
		local, count, err := c.server.replication.WaitAOF(ctx, c.session.LastWrite(), wantLocal == 1, int(wanted))
		c.reply.Array(2)
		c.reply.Flag(local)
		c.reply.Int(count)
		return err
	})
}

func addressArgs(host, port []byte, invalid engine.Error) (replication.Address, error) {
	number, ok := num.ParseInt(port)
	if !ok || number < 1 || number > math.MaxUint16 {
		return replication.Address{}, invalid
	}
	if len(host) == 0 || !isOneWord(host) {
		return replication.Address{}, engine.Error("ERR Invalid host")
	}
	return replication.Address{Host: string(host), Port: int(number)}, nil
}

func (c *client) replicaof(args [][]byte) (err error) {
	var primary replication.Address
	if !engine.Is(args[1], "no") || !engine.Is(args[2], "one") {
		if primary, err = addressArgs(args[1], args[2], "ERR Invalid master port"); err != nil {
			return err
		}
	}
	// The writes before it must commit while the node still leads.
	return c.later(func(context.Context) error {
		already, err := c.server.replication.ReplicaOf(primary)
		if c.server.followMessages(); already {
			c.reply.Status("OK Already connected to specified master")
			return err
		}
		return c.okUnless(err)
	})
}

func (c *client) failover(args [][]byte) (err error) {
	if c.server.config.Load().ClusterEnabled {
		return engine.Error("ERR FAILOVER not allowed in cluster mode. Use CLUSTER FAILOVER command instead.")
	}
	if len(args) == 2 && engine.Is(args[1], "abort") {
		return c.okUnless(c.server.replication.AbortFailover())
	}
	var options replication.FailoverOptions
	for rest := args[1:]; len(rest) > 0 && err == nil; {
		switch {
		case engine.Is(rest[0], "timeout") && len(rest) > 1 && options.Timeout == 0:
			var millis int64
			if millis, err = engine.Int(rest[1]); err == nil && millis <= 0 {
				err = engine.Error("ERR FAILOVER timeout must be greater than 0")
			}
			options.Timeout, rest = time.Duration(min(millis, math.MaxInt32))*time.Millisecond, rest[2:]
		case engine.Is(rest[0], "to") && len(rest) > 2 && options.To.Port == 0:
			options.To, err = addressArgs(rest[1], rest[2], engine.ErrNotInteger)
			rest = rest[3:]
		case engine.Is(rest[0], "force") && !options.Force:
			options.Force, rest = true, rest[1:]
		default:
			err = engine.ErrSyntax
		}
	}
	if err != nil {
		return err
	}
	return c.okUnless(c.server.replication.Failover(options))
}

func (c *client) sync(args [][]byte) error {
	if c.server.config.Load().ClusterEnabled {
		return engine.Error("ERR a cluster's replicas connect over its bus")
	}
	switch {
	case len(args) == 1:
		c.handOver = c.server.replication.ServeSync
	case len(args) == 2 && engine.Is(args[1], messagesLink):
		c.handOver = c.server.forwardMessages
		c.reply.OK()
	default:
		return engine.ErrSyntax
	}
	c.closing = true
	return nil
}

func (c *client) export(args [][]byte) error {
	if len(args) > 3 {
		return engine.Error("ERR a Redis server cannot take over from Shoal with FAILOVER")
	}
	asked := replication.Export{SnapshotOnly: c.snapshotOnly, Announce: len(args) > 1, Portable: stream.Portable, Port: c.replicaPort, Recent: c.recentReplica}
	if len(args) == 3 {
		next, _ := num.ParseInt(args[2])
		asked.From = psync.Position{ID: string(args[1]), Offset: next - 1}
	}
	c.handOver, c.closing = func(conn net.Conn) { c.server.replication.ServeExport(conn, asked) }, true
	return nil
}

func (c *client) replconf(args [][]byte) error {
	if len(args)%2 == 0 {
		return engine.ErrSyntax
	}
	for pair := range slices.Chunk(args[1:], 2) {
		switch strings.ToLower(string(pair[0])) {
		case "rdb-only":
			only, err := engine.IntBetween(pair[1], 0, 1)
			if err != nil {
				return err
			}
			c.snapshotOnly = only == 1
		case "listening-port":
			port, err := engine.IntBetween(pair[1], 0, math.MaxUint16)
			if err != nil {
				return err
			}
			c.replicaPort = int(port)
		case "version", "capa":
			// Only Valkey 8 and Redis 8 and later say these.
			c.recentReplica = c.recentReplica || engine.Is(pair[0], "version") || engine.Is(pair[1], "rdb-channel-repl")
		case "ip-address", "set-cluster-node-id", "rdb-no-compress", "rdb-no-checksum":
			// What the reader could do, and the export has no use for.
		default:
			return engine.Errorf("ERR Unrecognized REPLCONF option: %s", engine.Quotable(pair[0]))
		}
	}
	return c.okUnless(nil)
}
