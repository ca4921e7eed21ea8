package config

import (
	"math"
	"slices"
	"strings"
	"time"
)

// param declares one parameter.
type param struct {
	name    string
	alias   string
	initial string // The default, as CONFIG SET would take it.
	traits  trait
	summary string
	kind
}

type trait uint8

const (
	mutable   trait = 0
	immutable trait = 1 << iota // Fixed at start-up.
	protected                   // CONFIG SET needs enable-protected-configs.
	secret                      // Kept out of errors, logs, SLOWLOG and MONITOR.
	hidden                      // CONFIG GET gives it only by its exact name.
	inert                       // A knob for a Redis internal that Shoal lacks.
)

const (
	maxPort      = 65535
	maxDatabases = 65536
	maxInt32     = math.MaxInt32
	unbounded    = math.MaxInt64
	megabyte     = 1 << 20
)

// declare names a parameter "name" or "name alias".
func declare(names, initial string, traits trait, k kind, summary string) *param {
	name, alias, _ := strings.Cut(names, " ")
	return &param{name: name, alias: alias, initial: initial, traits: traits, kind: k, summary: summary}
}

var table = slices.Concat(mainTable, tlsTable, httpTable, inheritTable)

var mainTable = []*param{
	declare("port", "6379", mutable, port(func(c *Config) *int { return &c.Port }),
		"Port for clients; 0 means none."),
	declare("unixsocket", "", immutable, text(func(c *Config) *string { return &c.UnixSocket }),
		"Path of a Unix socket to take clients on as well."),
	declare("unixsocketperm", "0", immutable, socketMode,
		"That socket's permissions; 0 means 700."),
	declare("bind", "127.0.0.1 -::1", mutable, bindList,
		"Addresses to listen on. `*` and `::*` mean all; a leading `-` skips an address that the machine lacks."),
	declare("protected-mode", "yes", mutable, boolean(func(c *Config) *bool { return &c.ProtectedMode }),
		"Refuse clients from other machines until a password is set."),
	declare("requirepass", "", secret, text(func(c *Config) *string { return &c.RequirePass }),
		"Password that clients give to AUTH. Defaults to the environment's `SHOAL_PASSWORD`."),
	declare("dir", ".", protected, directory,
		"Folder for the node's data."),
	declare("dbfilename", "dump.rdb", protected, checked("file name", checkFileName, func(c *Config) *string { return &c.DBFilename }),
		"File in `dir` that SAVE writes."),
	declare("databases", "16", immutable, integer(1, maxDatabases, func(c *Config) *int { return &c.Databases }),
		"Number of databases. A cluster has one."),
	declare("loglevel", "notice", mutable, enum("debug verbose notice warning nothing", func(c *Config) *string { return &c.LogLevel }),
		"How much to log."),
	declare("logfile", "", immutable, text(func(c *Config) *string { return &c.LogFile }),
		"File to log to, in place of standard output."),
	declare("pidfile", "", immutable, text(func(c *Config) *string { return &c.PIDFile }),
		"File that holds the process id while the node runs."),
	declare("maxclients", "10000", mutable, integer(1, math.MaxUint32, func(c *Config) *int { return &c.MaxClients }),
		"Most clients connected at once."),
	declare("timeout", "0", mutable, duration(time.Second, 0, maxInt32, func(c *Config) *time.Duration { return &c.Timeout }),
		"Close a client that has been idle this long; 0 never does."),
	declare("tcp-keepalive", "300", mutable, duration(time.Second, 0, maxInt32, func(c *Config) *time.Duration { return &c.TCPKeepalive }),
		"Probe a silent connection after this long; 0 never does."),
	declare("proto-max-bulk-len", "512mb", mutable, size(megabyte, func(c *Config) *int64 { return &c.ProtoMaxBulkLen }),
		"Largest argument in a request, string, or reply of repeated random picks. Nothing over 2 GB is taken."),
	declare("client-query-buffer-limit", "1gb", mutable, size(megabyte, func(c *Config) *int64 { return &c.ClientQueryBufferLimit }),
		"Most unprocessed input that one client may have."),
	declare("client-output-buffer-limit", "normal 0 0 0 replica 256mb 64mb 60 pubsub 32mb 8mb 60", mutable, outputLimits,
		"Close a client whose unsent replies pass the hard size, or stay above the soft size that long; 0 is no limit."),
	declare("enable-debug-command", "no", immutable, enum("no yes local", func(c *Config) *Permission { return &c.EnableDebugCommand }),
		"Who may run DEBUG."),
	declare("enable-protected-configs", "no", immutable, enum("no yes local", func(c *Config) *Permission { return &c.EnableProtectedConfigs }),
		"Who may change the protected parameters."),
	declare("tracking-table-max-keys", "1000000", mutable, count(func(c *Config) *int { return &c.TrackingTableMaxKeys }),
		"Most keys remembered for client-side caching, past which some are invalidated; 0 is no limit."),

	declare("aclfile", "", immutable, text(func(c *Config) *string { return &c.ACLFile }),
		"File of `user` lines, in place of any in the config."),
	declare("acl-pubsub-default", "resetchannels", mutable, enum("allchannels resetchannels", func(c *Config) *string { return &c.ACLPubSubDefault }),
		"Whether a new user may use every channel, or none."),
	declare("acllog-max-len", "128", mutable, count(func(c *Config) *int { return &c.ACLLogMaxLen }),
		"Most entries in ACL LOG."),

	declare("busy-reply-threshold lua-time-limit", "5000", mutable, duration(time.Millisecond, 0, unbounded, func(c *Config) *time.Duration { return &c.BusyReplyThreshold }),
		"Once a script has run this long, other clients get BUSY and may kill it; with 0 they wait."),
	declare("lua-memory-limit", "512mb", mutable, size(megabyte, func(c *Config) *int64 { return &c.LuaMemoryLimit }),
		"Memory that one run of a script or function may take, past which it ends with an error."),
	declare("slowlog-log-slower-than", "10000", mutable, duration(time.Microsecond, -1, unbounded, func(c *Config) *time.Duration { return &c.SlowlogThreshold }),
		"Log a command that runs at least this long; -1 logs none."),
	declare("slowlog-max-len", "128", mutable, count(func(c *Config) *int { return &c.SlowlogMaxLen }),
		"Most entries in the slow log."),
	declare("slowlog-entry-max-argc", "32", mutable, integer(2, maxInt32, func(c *Config) *int { return &c.SlowlogMaxArgs }),
		"Most arguments kept in one entry."),
	declare("slowlog-entry-max-string-len", "128", mutable, size(1, func(c *Config) *int { return &c.SlowlogMaxArgBytes }),
		"Most of each argument that is kept."),
	declare("latency-monitor-threshold", "0", mutable, duration(time.Millisecond, 0, unbounded, func(c *Config) *time.Duration { return &c.LatencyThreshold }),
		"Note for LATENCY a delay of at least this long; 0 notes none."),
	declare("latency-tracking", "yes", mutable, boolean(func(c *Config) *bool { return &c.LatencyTracking }),
		"Keep a histogram of each command's times."),
	declare("latency-tracking-info-percentiles", "50 99 99.9", mutable, percentiles,
		"Percentiles that INFO latencystats gives."),

	declare("maxmemory", "0", mutable, size(0, func(c *Config) *int64 { return &c.MaxMemory }),
		"Memory for data, past which keys are evicted or commands that add data are refused; 0 is no limit."),
	declare("maxmemory-policy", "noeviction", mutable, evictionPolicy,
		"Which keys are evicted at `maxmemory`."),
	declare("maxmemory-samples", "5", mutable, integer(1, 64, func(c *Config) *int { return &c.MaxMemorySamples }),
		"Keys compared for each one evicted. More is more exact, and slower."),
	declare("maxmemory-eviction-tenacity", "10", mutable, integer(0, 100, func(c *Config) *int { return &c.EvictionTenacity }),
		"How long a write evicts before it runs regardless: 10 is half a millisecond, and 100 is as long as it takes."),
	declare("maxmemory-clients", "0", mutable, portion(func(c *Config) *Portion { return &c.MaxMemoryClients }),
		"Memory for all clients' buffers, or a share of `maxmemory`, past which the largest are closed; 0 is no limit."),
	declare("lfu-log-factor", "10", mutable, integer(0, maxInt32, func(c *Config) *int { return &c.LFULogFactor }),
		"How slowly a key's LFU counter grows."),
	declare("lfu-decay-time", "1", mutable, integer(0, maxInt32, func(c *Config) *int { return &c.LFUDecayMinutes }),
		"Minutes in which an LFU counter falls by one; 0 is never."),
	declare("hash-max-listpack-entries hash-max-ziplist-entries", "128", mutable, count(func(c *Config) *int { return &c.HashMaxListpackEntries }),
		"Most fields in a hash encoded as `listpack`."),
	declare("hash-max-listpack-value hash-max-ziplist-value", "64", mutable, size(0, func(c *Config) *int { return &c.HashMaxListpackValue }),
		"Longest field or value in such a hash."),
	declare("set-max-intset-entries", "512", mutable, count(func(c *Config) *int { return &c.SetMaxIntsetEntries }),
		"Most members in a set encoded as `intset`."),
	declare("set-max-listpack-entries", "128", mutable, count(func(c *Config) *int { return &c.SetMaxListpackEntries }),
		"Most members in a set encoded as `listpack`."),
	declare("set-max-listpack-value", "64", mutable, count(func(c *Config) *int { return &c.SetMaxListpackValue }),
		"Longest member of such a set, in bytes."),
	declare("zset-max-listpack-entries zset-max-ziplist-entries", "128", mutable, count(func(c *Config) *int { return &c.ZSetMaxListpackEntries }),
		"Most members in a sorted set encoded as `listpack`."),
	declare("zset-max-listpack-value zset-max-ziplist-value", "64", mutable, size(0, func(c *Config) *int { return &c.ZSetMaxListpackValue }),
		"Longest member of such a sorted set."),
	declare("list-max-listpack-size list-max-ziplist-size", "128", mutable, integer(math.MinInt32, maxInt32, func(c *Config) *int { return &c.ListMaxListpackSize }),
		"Most items in a list encoded as `listpack`; -1 to -5 set a size of 4, 8, 16, 32 or 64 KiB instead."),
	declare("stream-node-max-entries", "100", mutable, count(func(c *Config) *int { return &c.StreamNodeMaxEntries }),
		"Most entries in one chunk of a stream, the unit of `~` trimming; 0 is no limit."),
	declare("stream-node-max-bytes", "4096", mutable, size(0, func(c *Config) *int { return &c.StreamNodeMaxBytes }),
		"Largest such chunk; 0 is no limit."),
	declare("stream-idmp-duration", "100", mutable, integer(1, 86400, func(c *Config) *int { return &c.StreamIdmpDuration }),
		"Seconds for which a new stream remembers an idempotent id."),
	declare("stream-idmp-maxsize", "100", mutable, integer(1, 10000, func(c *Config) *int { return &c.StreamIdmpMaxSize }),
		"Most idempotent ids that a new stream remembers for each producer."),
	declare("hll-sparse-max-bytes", "3000", mutable, size(0, func(c *Config) *int { return &c.HLLSparseMaxBytes }),
		"Largest HyperLogLog that stays in the sparse format."),
	declare("notify-keyspace-events", "", mutable, eventFlags,
		"Which [keyspace events](pubsub.md#keyspace-notifications) are published, and on which channels."),

	declare("save", "", mutable, savePoints,
		"Write `dbfilename` once that many seconds have passed with that many changes, and at shutdown. Under `appendonly no` the default is Redis's, `3600 1 300 100 60 10000`."),
	declare("appendonly", "yes", mutable, boolean(func(c *Config) *bool { return &c.AppendOnly }),
		"Keep a log of every write on disk."),
	declare("appendfsync", "auto", mutable, enum("auto everysec always no", func(c *Config) *string { return &c.AppendFsync }),
		"When the log is synced. `auto` syncs before replying unless a replica holds the write; `always` syncs even then."),
	declare("auto-aof-rewrite-percentage", "100", mutable, integer(0, maxInt32, func(c *Config) *int { return &c.AutoAOFRewritePercentage }),
		"Cut the log back with a snapshot when it has grown by this share of the last one; 0 never does."),
	declare("auto-aof-rewrite-min-size", "256mb", mutable, size(0, func(c *Config) *int64 { return &c.AutoAOFRewriteMinSize }),
		"Leave a log alone while it is smaller than this."),
	declare("stop-writes-on-bgsave-error", "yes", mutable, boolean(func(c *Config) *bool { return &c.StopWritesOnBgsaveError }),
		"Refuse writes while the saves that `save` asks for fail."),
	declare("log-salvage", "no", immutable, boolean(func(c *Config) *bool { return &c.LogSalvage }),
		"Start from a damaged log, giving up the writes that follow the damage."),

	declare("replicaof slaveof", "", immutable, primaryAddress,
		"Start as a replica of this standalone node, or of a Redis or Valkey server."),
	declare("masterauth", "", secret, text(func(c *Config) *string { return &c.MasterAuth }),
		"Password that a replica gives to its primary."),
	declare("masteruser", "", secret, text(func(c *Config) *string { return &c.MasterUser }),
		"User that it logs in as, if not the default one."),
	declare("repl-backlog-size", "16mb", mutable, size(1, func(c *Config) *int64 { return &c.ReplBacklogSize }),
		"Recent writes kept so that a replica can resume after a broken link."),
	declare("repl-backlog-limit", "256mb", mutable, size(megabyte, func(c *Config) *int64 { return &c.ReplBacklogLimit }),
		"How far the disk or a replica may fall behind before writers wait for it."),
	declare("repl-timeout", "60", mutable, duration(time.Second, 1, maxInt32, func(c *Config) *time.Duration { return &c.ReplTimeout }),
		"Drop a replication link that has been silent this long."),
	declare("replica-ack", "yes", mutable, boolean(func(c *Config) *bool { return &c.ReplicaAck }),
		"Reply to a write only once the replicas in sync hold it."),
	declare("min-replicas-to-write min-slaves-to-write", "0", mutable, integer(0, maxInt32, func(c *Config) *int { return &c.MinReplicasToWrite }),
		"Refuse writes while fewer replicas are in sync."),
	declare("min-replicas-max-lag min-slaves-max-lag", "10", mutable, duration(time.Second, 0, maxInt32, func(c *Config) *time.Duration { return &c.MinReplicasMaxLag }),
		"On a standalone node, the silence after which a replica no longer counts for that."),

	declare("cluster-enabled", "no", immutable, boolean(func(c *Config) *bool { return &c.ClusterEnabled }),
		"Run as a member of a cluster."),
	declare("cluster-port", "0", immutable, port(func(c *Config) *int { return &c.ClusterPort }),
		"Port for the cluster bus; 0 means `port` + 10000."),
	declare("cluster-seeds", "", immutable, seedList,
		"Nodes that form the cluster by themselves, and through which later ones join."),
	declare("cluster-replicas", "0", immutable, integer(0, maxInt32, func(c *Config) *int { return &c.ClusterReplicas }),
		"Replicas for each shard that the seeds form."),
	declare("cluster-zone", "", immutable, text(func(c *Config) *string { return &c.ClusterZone }),
		"This node's failure domain, such as a rack. Replicas and voters are spread over zones."),
	declare("cluster-secret", "", immutable|secret|hidden, text(func(c *Config) *string { return &c.ClusterSecret }),
		"Secret that authenticates and encrypts the bus, in place of `requirepass`."),
	declare("cluster-secret-file", "", immutable, text(func(c *Config) *string { return &c.ClusterSecretFile }),
		"File that holds that secret. A node that finds none writes a random one."),
	declare("cluster-announce-ip", "", immutable, checked("address or name", checkHost, func(c *Config) *string { return &c.ClusterAnnounceIP }),
		"Host at which clients and other nodes reach this one."),
	declare("cluster-announce-port", "0", immutable, port(func(c *Config) *int { return &c.ClusterAnnouncePort }),
		"Client port to announce; 0 means `port`."),
	declare("cluster-announce-bus-port", "0", immutable, port(func(c *Config) *int { return &c.ClusterAnnounceBusPort }),
		"Bus port to announce; 0 means the one listened on."),
	declare("external-port", "0", immutable, port(func(c *Config) *int { return &c.ExternalPort }),
		"A second port, whose clients are redirected to the other nodes' external addresses; 0 means none."),
	declare("external-announce-host", "", immutable, checked("address or name", checkHost, func(c *Config) *string { return &c.ExternalAnnounceHost }),
		"Host at which those clients reach this node."),
	declare("external-announce-port", "0", immutable, port(func(c *Config) *int { return &c.ExternalAnnouncePort }),
		"Port at which they reach it; 0 means `external-port`."),
	declare("cluster-node-timeout", "15000", mutable, duration(time.Millisecond, 0, unbounded, func(c *Config) *time.Duration { return &c.ClusterNodeTimeout }),
		"Silence after which CLUSTER NODES flags a node as failed. Failover does not wait for it."),
	declare("cluster-require-full-coverage", "no", mutable, boolean(func(c *Config) *bool { return &c.ClusterRequireFullCoverage }),
		"Refuse every key while some slot is not served."),
	declare("cluster-slot-migration-handoff-max-lag-bytes", "1mb", mutable, size(0, func(c *Config) *int64 { return &c.HandoffLagBytes }),
		"A migration's source pauses the slots for the handoff once the target is this close, or else after 50 ms."),
	declare("cluster-slot-migration-write-pause-timeout", "10000", mutable, duration(time.Millisecond, 0, unbounded, func(c *Config) *time.Duration { return &c.HandoffTimeout }),
		"How long the source keeps them paused for the target's last word before it tries again."),
	declare("cluster-slot-stats-enabled", "no", mutable, slotStats,
		"The figures that CLUSTER SLOT-STATS gives beside each slot's key count."),
	declare("failover-timeout", "500", immutable, duration(time.Millisecond, 50, maxInt32, func(c *Config) *time.Duration { return &c.FailoverTimeout }),
		"Silence after which a primary is replaced, or a replica is no longer waited for."),

	declare("daemonize", "no", immutable, only("no"), "A node stays in the foreground."),
	declare("rdbchecksum", "yes", immutable, only("yes"), "A dump file always has a checksum."),
	declare("replica-read-only slave-read-only", "yes", mutable, only("yes"), "A replica takes no writes from clients."),
	declare("replica-ignore-maxmemory slave-ignore-maxmemory", "yes", mutable, only("yes"), "A replica evicts only what its primary does."),
	declare("replica-serve-stale-data slave-serve-stale-data", "yes", mutable, only("yes"), "A replica answers reads while its link is down."),

	inertNumber("hz", "10", mutable, 0, maxInt32),
	inertNumber("io-threads", "1", immutable, 1, 128),
	inertNumber("tcp-backlog", "511", immutable, 0, maxInt32),
	inertNumber("list-compress-depth", "0", mutable, 0, maxInt32),
	inertKnob("array-slice-size", "4096", mutable, checkSliceSize),
	inertNumber("array-sparse-kmax", "10", mutable, 0, 256),
	inertNumber("array-sparse-kmin", "5", mutable, 0, 256),
	inertNumber("active-expire-effort", "1", mutable, 1, 10),
	inertSwitch("dynamic-hz", "yes", mutable),
	inertSwitch("activerehashing", "yes", mutable),
	inertSwitch("activedefrag", "no", mutable),
	inertSwitch("jemalloc-bg-thread", "yes", mutable),
	inertSwitch("disable-thp", "yes", immutable),
	inertSwitch("lazyfree-lazy-eviction", "no", mutable),
	inertSwitch("lazyfree-lazy-expire", "no", mutable),
	inertSwitch("lazyfree-lazy-server-del", "no", mutable),
	inertSwitch("lazyfree-lazy-user-del", "no", mutable),
	inertSwitch("lazyfree-lazy-user-flush", "no", mutable),
	inertSwitch("replica-lazy-flush slave-lazy-flush", "no", mutable),
	inertSwitch("rdbcompression", "yes", mutable),
	inertSwitch("rdb-save-incremental-fsync", "yes", mutable),
	inertSwitch("aof-rewrite-incremental-fsync", "yes", mutable),
	inertSwitch("aof-use-rdb-preamble", "yes", mutable),
	inertSwitch("repl-diskless-sync", "yes", mutable),
	inertNumber("repl-diskless-sync-delay", "5", mutable, 0, maxInt32),
	inertNumber("repl-ping-replica-period repl-ping-slave-period", "10", mutable, 1, maxInt32),
	inertText("sanitize-dump-payload", "no", mutable),
	inertText("cluster-config-file", "nodes.conf", immutable),
}

// lookup finds a parameter by its name or alias in any letter case, or returns nil.
func lookup(name string) *param {
	name = strings.ToLower(name)
	for _, p := range table {
		if name == p.name || name == p.alias && name != "" {
			return p
		}
	}
	return nil
}

// names returns the parameter's name and its alias, if it has one.
func (p *param) names() []string { return strings.Fields(p.name + " " + p.alias) }

// assign sets the parameter from a single value, which holds all of a list's words.
func (p *param) assign(c *Config, value string) error {
	if p.takesList {
		return p.set(c, strings.Fields(value))
	}
	return p.set(c, []string{value})
}

// IsSecret reports whether a parameter's value must stay out of logs, SLOWLOG and MONITOR.
func IsSecret(name string) bool {
	p := lookup(name)
	return p != nil && p.traits&secret != 0
}
