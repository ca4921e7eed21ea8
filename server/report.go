package server

import (
	"fmt"
	"os"
	"runtime"
	"strconv"
	"sync"
	"time"

	"github.com/shoal/shoal/cluster/relay"
	"github.com/shoal/shoal/internal/config"
	"github.com/shoal/shoal/internal/version"
	"github.com/shoal/shoal/replication"
	"github.com/shoal/shoal/server/observe"
	"github.com/shoal/shoal/server/web"
	"github.com/shoal/shoal/shard"
)

// report is an INFO being written. Each of its sections lists its fields.
type report struct {
	*Server
	fields []web.Field
	cfg    *config.Config
	now    time.Time
	// data waits for the lanes, so only the sections that need it ask.
	data    func() shard.Stats
	counted func() []*observe.Counts
	census  func() clientCensus
}

func newReport(s *Server) *report {
	return &report{Server: s, fields: make([]web.Field, 0, 48), cfg: s.config.Load(), now: time.Now(),
		data: sync.OnceValue(s.keyspace.Stats), counted: sync.OnceValue(s.calls.Sum), census: sync.OnceValue(s.countClients)}
}

var ownPath = sync.OnceValues(os.Executable)

// secondsSince is -1 for the zero time.
func (r *report) secondsSince(t time.Time) int64 {
	if t.IsZero() {
		return -1
	}
	return int64(max(0, r.now.Sub(t).Seconds()))
}

func (r *report) server() {
	executable, _ := ownPath()
	r.text("redis_version", version.Redis)
	r.text("shoal_version", version.Shoal)
	r.text("redis_mode", r.mode())
	r.text("os", runtime.GOOS+" "+runtime.GOARCH)
	r.count("arch_bits", strconv.IntSize)
	r.text("go_version", runtime.Version())
	r.count("process_id", os.Getpid())
	r.text("run_id", r.runID)
	r.count("tcp_port", r.cfg.Port)
	r.number("server_time_usec", r.now.UnixMicro())
	r.number("uptime_in_seconds", r.secondsSince(r.began))
	r.number("uptime_in_days", r.secondsSince(r.began)/(24*60*60))
	r.text("executable", executable)
	r.text("config_file", r.cfg.File)
}

func (r *report) clients() {
	census := r.census()
	r.count("connected_clients", census.connected)
	r.count("maxclients", r.maxClients(r.cfg))
	r.count("blocked_clients", census.blocked)
	r.count("tracking_clients", census.tracking)
	r.count("pubsub_clients", census.subscribed)
	r.count("watching_clients", census.watching)
	r.count("total_watched_keys", r.data().WatchedKeys)
	r.count("total_blocking_keys", r.data().AwaitedKeys)
	r.count("total_blocking_keys_on_nokey", r.data().MindedKeys)
}

func (r *report) persistence() {
	p := r.replication.Persistence()
	r.flag("loading", p.Loading || r.whileLoading() != nil)
	r.flag("async_loading", false)
	r.number("rdb_changes_since_last_save", p.ChangesSinceSave)
	r.number("rdb_last_save_time", p.LastSave.Unix())
	r.number("rdb_last_load_keys_loaded", p.KeysLoaded)
	r.job(p.Saves, "rdb_bgsave_in_progress", "rdb_saves", "rdb_last_bgsave_status", "rdb_last_bgsave_time_sec", "rdb_current_bgsave_time_sec")
	r.flag("aof_enabled", p.AppendOnly)
	r.job(p.Rewrites, "aof_rewrite_in_progress", "aof_rewrites", "aof_last_bgrewrite_status", "aof_last_rewrite_time_sec", "aof_current_rewrite_time_sec")
	r.flag("aof_rewrite_scheduled", false) // One that waits its turn counts as in progress.
	r.status("aof_last_write_status", p.DiskErr)
	r.count("durability_weakened", len(r.cfg.Weakened()))
	if p.AppendOnly {
		r.bytes("aof_current_size", p.CurrentBytes)
		r.bytes("aof_base_size", p.BaseBytes)
		r.bytes("aof_buffer_length", p.UnwrittenBytes)
		r.number("aof_unsynced_bytes", p.UnsyncedBytes)
	}
	if p.Loading {
		done := float64(p.LoadedBytes) / float64(max(p.LoadBytes, p.LoadedBytes, 1))
		r.number("loading_start_time", p.LoadBegan.Unix())
		r.number("loading_total_bytes", p.LoadBytes)
		r.number("loading_loaded_bytes", p.LoadedBytes)
		r.textf("loading_loaded_perc", "%.2f", 100*done)
		r.number("loading_eta_seconds", int64(r.now.Sub(p.LoadBegan).Seconds()*(1-done)/max(done, 0.001)))
	}
}

func (r *report) job(job replication.JobInfo, running, count, status, lastTook, runningFor string) {
	r.flag(running, !job.Running.IsZero())
	r.total(count, job.Count)
	r.status(status, job.LastErr)
	r.number(lastTook, int64(job.LastTook.Seconds())-int64(bit(job.Count == 0)))
	r.number(runningFor, r.secondsSince(job.Running))
}

func (r *report) counts() {
	census, data, links := r.census(), r.data(), r.replication.Replication()
	commands, in, out := r.stats.sinceReset(&census)
	r.total("total_connections_received", r.stats.acceptedClients.Load())
	r.total("total_commands_processed", census.commands)
	r.number("instantaneous_ops_per_sec", int64(commands))
	r.total("total_net_input_bytes", census.bytesIn)
	r.total("total_net_output_bytes", census.bytesOut)
	r.textf("instantaneous_input_kbps", "%.2f", in)
	r.textf("instantaneous_output_kbps", "%.2f", out)
	r.total("rejected_connections", r.stats.rejectedClients.Load())
	r.total("sync_full", links.FullSyncs)
	r.total("sync_partial_ok", links.PartialSyncs)
	r.total("sync_partial_err", links.RefusedPartialSyncs)
	r.total("expired_subkeys", data.ExpiredParts)
	r.total("expired_subkeys_active", data.SweptParts)
	r.total("expired_keys", data.Expired)
	r.total("expired_keys_active", data.Swept)
	r.evictions()
	r.total("keyspace_hits", data.Hits)
	r.total("keyspace_misses", data.Misses)
	r.count("pubsub_channels", r.registry.Topics(relay.Channel))
	r.count("pubsub_patterns", r.registry.Topics(relay.Pattern))
	r.count("pubsubshard_channels", r.registry.Topics(relay.ShardChannel))
	r.count("migrate_cached_sockets", r.migrations.count())
	tracked := r.keyspace.TrackingStats()
	r.count("tracking_total_keys", tracked.Keys)
	r.count("tracking_total_items", tracked.Readers)
	r.count("tracking_total_prefixes", tracked.Prefixes)
	r.total("total_error_replies", census.errors)
	r.total("total_reads_processed", census.reads)
	r.total("total_writes_processed", census.writes)
	r.total("client_query_buffer_limit_disconnections", r.stats.queryLimitCloses.Load())
	r.total("client_output_buffer_limit_disconnections", r.stats.outputLimitCloses.Load())
	r.slowAndDenied()
}

func (r *report) links() {
	state := r.replication.Replication()
	following, up := state.Primary != replication.Address{}, state.Link == replication.LinkConnected
	r.text("role", []string{"master", "slave"}[bit(following)])
	if following {
		r.text("master_host", state.Primary.Host)
		r.count("master_port", state.Primary.Port)
		r.text("master_link_status", []string{"down", "up"}[bit(up)])
		r.number("master_last_io_seconds_ago", r.secondsSince(state.LastHeard))
		r.flag("master_sync_in_progress", state.Link == replication.LinkSync)
		r.number("slave_read_repl_offset", state.Received)
		r.number("slave_repl_offset", state.Offset)
		if r.flag("slave_read_only", true); !up {
			r.number("master_link_down_since_seconds", r.secondsSince(state.DownSince))
		}
		if state.LinkErr != nil {
			r.textf("master_link_error", "%.400q", state.LinkErr)
		}
	}
	if r.count("connected_slaves", len(state.Replicas)); r.cfg.MinReplicasToWrite > 0 {
		r.count("min_slaves_good_slaves", state.GoodReplicas)
	}
	for i, replica := range state.Replicas {
		r.textf("slave"+strconv.Itoa(i), "ip=%s,port=%d,state=%s,offset=%d,lag=%d", replica.Host, replica.Port, replica.State, replica.Offset, int64(replica.Lag.Seconds()))
	}
	r.text("master_failover_state", state.FailoverState)
	r.text("master_replid", state.ID)
	r.text("master_replid2", state.PreviousID)
	r.number("master_repl_offset", state.Offset)
	r.number("second_repl_offset", state.PreviousEnd)
	r.number("committed_repl_offset", state.Committed)
	r.flag("repl_backlog_active", state.BacklogActive)
	r.bytes("repl_backlog_size", r.cfg.ReplBacklogSize)
	r.number("repl_backlog_first_byte_offset", state.BacklogStart)
	r.bytes("repl_backlog_histlen", state.Received-state.BacklogStart)
}

func (r *report) cpu() {
	now := thisMoment()
	r.put(web.Total, "used_cpu_sys", fmt.Sprintf("%.6f", now.system.Seconds()))
	r.put(web.Total, "used_cpu_user", fmt.Sprintf("%.6f", now.user.Seconds()))
}

func (r *report) clusterMode() { r.flag("cluster_enabled", r.cfg.ClusterEnabled) }

func (r *report) databases() {
	for db, census := range r.data().Databases {
		if census.Keys > 0 {
			r.textf("db"+strconv.Itoa(db), "keys=%d,expires=%d,avg_ttl=%d,subexpiry=%d", census.Keys, census.Volatile, census.MeanTTL(r.now.UnixMilli()), census.Perishing)
		}
	}
}
