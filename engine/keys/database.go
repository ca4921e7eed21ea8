package keys

import (
	"math"

	"github.com/shoal/shoal/engine"
)

const onAllShards = "request_policy:all_shards response_policy:all_succeeded"

var databaseCommands = []engine.Command{
	{Name: "dbsize", Arity: 1, Flags: readFast, Tips: "request_policy:all_shards response_policy:agg_sum", Run: cmdDbsize,
		Summary: "Counts the keys in the database."},
	{Name: "flushdb", Arity: -1, Flags: engine.Write, Categories: engine.InDangerous, Tips: onAllShards, Run: cmdFlush((*engine.Call).FlushDB),
		Syntax: "[ASYNC|SYNC]", Summary: "Deletes every key in the database."},
	{Name: "flushall", Arity: -1, Flags: engine.Write, Categories: engine.InDangerous, Tips: onAllShards, Run: cmdFlush((*engine.Call).FlushAll),
		Syntax: "[ASYNC|SYNC]", Summary: "Deletes every key in every database."},
	{Name: "swapdb", Arity: 3, Flags: writeFast, Categories: engine.InDangerous, Run: cmdSwapdb,
		Syntax: "index1 index2", Summary: "Exchanges two databases."},
}

var selectCommands = []engine.Command{
	{Name: "select", Arity: 2, Flags: engine.Loading | engine.Stale | engine.Fast | engine.NoData, Categories: engine.InConnection, Run: cmdSelect,
		Syntax: "index", Summary: "Changes the connection's database."},
}

func databaseNumber(arg []byte) (int, error) {
	n, err := engine.IntBetween(arg, math.MinInt32, math.MaxInt32)
	return int(n), err
}

func hasDatabase(c *engine.Call, db int) bool { return db >= 0 && db < c.Stores[0].Databases() }

// database reads the number of a database that exists.
func database(c *engine.Call, arg []byte, ifClustered engine.Error) (int, error) {
	db, err := databaseNumber(arg)
	switch {
	case err != nil || hasDatabase(c, db):
		return db, err
	case c.Clustered:
		return 0, ifClustered
	}
	return 0, engine.ErrDBIndex
}

func cmdSelect(c *engine.Call) error {
	db, err := database(c, c.Args[1], "ERR SELECT is not allowed in cluster mode")
	if err != nil {
		return err
	}
	c.DB = db
	c.Reply.OK()
	return nil
}

func cmdDbsize(c *engine.Call) error {
	c.Reply.Int(c.KeyCount())
	return nil
}

func cmdFlush(flush func(c *engine.Call, lazy bool)) func(*engine.Call) error {
	return func(c *engine.Call) error {
		lazy := len(c.Args) == 2 && engine.Is(c.Args[1], "async")
		if len(c.Args) > 2 || len(c.Args) == 2 && !lazy && !engine.Is(c.Args[1], "sync") {
			return engine.ErrSyntax
		}
		flush(c, lazy)
		c.Reply.OK()
		return nil
	}
}

func cmdSwapdb(c *engine.Call) error {
	if c.Clustered {
		return engine.Error("ERR SWAPDB is not allowed in cluster mode")
	}
	a, err := databaseNumber(c.Args[1])
	if err != nil {
		return engine.Error("ERR invalid first DB index")
	}
	b, err := databaseNumber(c.Args[2])
	if err != nil {
		return engine.Error("ERR invalid second DB index")
	}
	if !hasDatabase(c, a) || !hasDatabase(c, b) {
		return engine.ErrDBIndex
	}
	if a != b {
		c.SwapDB(a, b)
	}
	c.Reply.OK()
	return nil
}
