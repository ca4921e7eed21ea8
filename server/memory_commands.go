package server

import (
	"fmt"
	"runtime/debug"
	"strconv"
	"strings"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/keys"
	"github.com/shoal/shoal/shard"
)

const reportsPerShard = varies + " request_policy:all_shards response_policy:special"

// memoryCommand takes the place of the engine's, which has only USAGE.
var memoryCommand = group(command{engine.Command{Name: "memory", Arity: -2, Summary: "Reports on memory."}, map[string]handler{}},
	on(engine.Command{Name: "memory|doctor", Arity: 2, Tips: reportsPerShard,
		Summary: "Says in words what, if anything, is wasting memory."}, (*client).memoryDoctor),
	on(engine.Command{Name: "memory|malloc-stats", Arity: 2, Tips: reportsPerShard,
		Summary: "Describes each lane's arena, and Go's heap."}, (*client).memoryMallocStats),
	on(engine.Command{Name: "memory|purge", Arity: 2, Tips: "request_policy:all_shards response_policy:all_succeeded",
		Summary: "Returns free pages to the system now, rather than within a second."}, (*client).memoryPurge),
	on(engine.Command{Name: "memory|stats", Arity: 2, Tips: reportsPerShard,
		Summary: "Breaks down the node's memory."}, (*client).memoryStats),
	command{Command: keys.MemoryUsage},
)

func (c *client) memoryStats([][]byte) error {
	m, scripts := newReport(c.server).memoryUse(), c.server.keyspace.Scripts()
	mark, fields := c.reply.Mark(), 0
	size := func(name string, bytes int64) {
		c.replyIntField(name, bytes)
		fields++
	}
	share := func(name string, value float64) {
		c.reply.BulkString(name)
		c.reply.Double(value)
		fields++
	}
	_, _, libraryBytes := scripts.LibraryStats()
	size("peak.allocated", m.peak)
	size("total.allocated", m.used)
	size("startup.allocated", shard.EmptyBytes)
	size("replication.backlog", m.backlog)
	size("clients.slaves", m.unacknowledged)
	size("clients.normal", m.clients)
	size("aof.buffer", c.server.replication.Persistence().UnwrittenBytes)
	size("lua.caches", scripts.CacheStats().Bytes)
	size("functions.caches", libraryBytes)
	var count int64
	for db, census := range m.Databases {
		if count += int64(census.Keys); census.Keys > 0 {
			c.reply.BulkString("db." + strconv.Itoa(db))
			c.reply.Map(2)
			c.replyIntField("overhead.hashtable.main", int64(census.Keys)*engine.TableBytesPerKey)
			c.replyIntField("overhead.hashtable.expires", int64(census.Volatile)*engine.DeadlineBytes)
			fields++
		}
	}
	size("overhead.total", m.used-m.dataset())
	size("keys.count", count)
	size("keys.bytes-per-key", m.dataset()/max(count, 1))
	size("dataset.bytes", m.dataset())
	share("dataset.percentage", 100*ratio(m.dataset(), m.used-shard.EmptyBytes))
	share("peak.percentage", 100*ratio(m.used, m.peak))
	size("allocator.allocated", m.arenas.Blocks)
	size("allocator.active", m.arenas.Active)
	size("allocator.resident", m.arenas.Held)
	gap := func(name string, whole, part int64) {
		share(name+".ratio", ratio(whole, part))
		size(name+".bytes", whole-part)
	}
	gap("allocator-fragmentation", m.arenas.Active, m.arenas.Blocks)
	if gap("allocator-rss", m.arenas.Held, m.arenas.Active); m.resident > 0 {
		gap("rss-overhead", m.resident, m.arenas.Held)
		share("fragmentation", ratio(m.resident, m.used))
		size("fragmentation.bytes", m.resident-m.used)
	}
	c.reply.Before(mark, func() { c.reply.Map(fields) })
	return nil
}

func (c *client) memoryDoctor([][]byte) error {
	const notable = 16 << 20
	r := newReport(c.server)
	m := r.memoryUse()
	goBytes, _ := goHeap()
	var advice strings.Builder
	note := func(applies bool, bytes int64, text string) {
		if applies {
			fmt.Fprintf(&advice, "* "+text+"\n", float64(bytes)/(1<<20))
		}
	}
	wasteful := func(bytes int64) bool { return bytes > notable && bytes > m.UsedBytes/4 }
	over, _ := r.keyspace.OverLimitFor()
	note(over > 0, m.UsedBytes, "The data takes %.1f MB, which is more than maxmemory. If the policy has nothing to evict, writes are being refused.")
	note(wasteful(m.arenas.Active-m.arenas.Blocks), m.arenas.Active-m.arenas.Blocks, "%.1f MB is free in pages that also hold data. New values of like sizes will fill it.")
	note(wasteful(m.arenas.Held-m.arenas.Active), m.arenas.Held-m.arenas.Active, "%.1f MB of free pages has yet to go back to the system. MEMORY PURGE returns it now.")
	note(m.clients > notable, m.clients, "Clients hold %.1f MB of unread replies and unfinished requests. CLIENT LIST shows which, and maxmemory-clients limits it.")
	note(m.unacknowledged > notable, m.unacknowledged, "A replica is %.1f MB behind. The backlog holds that for it, outside maxmemory.")
	note(m.SnapshotBytes > notable, m.SnapshotBytes, "A snapshot holds %.1f MB of keys that changed before it reached them.")
	note(wasteful(goBytes-m.clients-notable), goBytes, "Connections, scripts and tracking take %.1f MB of Go's heap, outside maxmemory.")
	if advice.Len() == 0 {
		note(true, m.UsedBytes, "Nothing is wasting much memory. The data takes %.1f MB.")
	}
	c.reply.Verbatim(advice.String())
	return nil
}

func (c *client) memoryMallocStats([][]byte) error {
	var text strings.Builder
	fmt.Fprintf(&text, "%4s %14s %14s %14s\n", "lane", "blocks", "pages in use", "pages held")
	for i, sizes := range c.server.keyspace.LaneSizes() {
		fmt.Fprintf(&text, "%4d %14d %14d %14d\n", i, sizes.Blocks, sizes.Active, sizes.Held)
	}
	objects, held := goHeap()
	fmt.Fprintf(&text, "Go's heap has %d bytes of live objects. Its runtime holds %d in all.\n", objects, held)
	c.reply.Verbatim(text.String())
	return nil
}

func (c *client) memoryPurge([][]byte) error {
	if c.scripting {
		return engine.Error("ERR MEMORY PURGE is not allowed from a script")
	}
	c.server.keyspace.Purge()
	debug.FreeOSMemory()
	return c.okUnless(nil)
}
