package config

import (
	"fmt"
	"slices"
	"strings"
)

// meaningless names the directives of Redis and Valkey that tune or describe what
// Shoal lacks. They are passed over, whatever their values.
var meaningless = strings.Fields(`
	active-defrag-cycle-max active-defrag-cycle-min active-defrag-cycle-us active-defrag-ignore-bytes
	active-defrag-max-scan-fields active-defrag-threshold-lower active-defrag-threshold-upper
	always-show-logo aof-disable-auto-gc aof-load-broken aof-load-broken-max-size aof-load-corrupt-tail-max-size
	aof-rewrite-cpulist aof-timestamp-enabled aof_rewrite_cpulist availability-zone bgsave-cpulist bgsave_cpulist
	bind-source-addr bio-cpulist bio_cpulist cluster-allow-pubsubshard-when-down cluster-allow-reads-when-down
	cluster-allow-replica-migration cluster-announce-human-nodename cluster-blacklist-ttl
	cluster-compatibility-sample-ratio cluster-config-save-behavior cluster-link-sendbuf-limit
	cluster-manual-failover-timeout cluster-migration-barrier cluster-ping-interval cluster-replica-validity-factor
	cluster-slave-validity-factor cluster-slot-migration-log-max-len
	cluster-slot-migration-max-archived-tasks cluster-slot-migration-sync-buffer-drain-timeout
	commandlog-large-reply-max-len commandlog-large-request-max-len
	commandlog-reply-larger-than commandlog-request-larger-than crash-log-enabled crash-memcheck-enabled
	dual-channel-replication-enabled enable-debug-assert enable-module-command events-per-io-thread
	extended-redis-compatibility gopher-enabled hash-seed hide-user-data-from-log ignore-warnings
	io-threads-do-reads key-load-delay key-memory-histograms list-max-ziplist-entries list-max-ziplist-value
	loading-process-events-interval-bytes loadmodule locale-collate log-format log-timestamp-format lookahead
	lua-enable-deprecated-api lua-enable-insecure-api lua-replicate-commands max-new-connections-per-cycle
	max-new-tls-connections-per-cycle min-io-threads-avoid-copy-reply min-string-size-avoid-copy-reply
	min-string-size-avoid-copy-reply-threaded mptcp no-appendfsync-on-rewrite oom-score-adj oom-score-adj-values
	prefetch-batch-max-size proc-title-template propagation-error-behavior rdb-del-sync-files rdb-key-save-delay
	rdb-version-check rdma-bind rdma-completion-vector rdma-port rdma-rx-size repl-backlog-ttl
	repl-disable-tcp-nodelay repl-diskless-load repl-diskless-sync-max-replicas repl-mptcp repl-rdb-channel
	replica-announce-ip replica-announce-port replica-announced replica-full-sync-buffer-limit
	replica-ignore-disk-write-errors server-cpulist server_cpulist set-proc-title shutdown-timeout
	slave-announce-ip slave-announce-port slot-migration-max-failover-repl-bytes socket-mark-id supervised
	syslog-enabled syslog-facility syslog-ident tls-ciphersuites use-exit-on-panic
	vset-force-single-threaded-execution watchdog-period`)

// promise is a directive that Shoal lacks, and that with most values asks for
// something which users would then wrongly rely on.
type promise struct {
	// harmless has the values that ask for nothing.
	harmless []string
	instead  string
}

const useExternal = "use cluster-announce-ip, which takes a name too, or external-port"

var promises = map[string]promise{
	"rename-command":                   {nil, "deny the command with a user line, such as 'user default on -flushall'"},
	"cluster-replica-no-failover":      {[]string{"no"}, "any replica that is in sync may take over"},
	"cluster-slave-no-failover":        {[]string{"no"}, "any replica that is in sync may take over"},
	"cluster-databases":                {[]string{"1"}, "a cluster has one database"},
	"cluster-announce-hostname":        {[]string{""}, useExternal},
	"cluster-announce-client-ipv4":     {[]string{""}, useExternal},
	"cluster-announce-client-ipv6":     {[]string{""}, useExternal},
	"cluster-announce-client-port":     {[]string{"0"}, useExternal},
	"cluster-announce-client-tls-port": {[]string{"0"}, useExternal},
	"cluster-preferred-endpoint-type":  {[]string{"ip"}, useExternal},
	"import-mode":                      {[]string{"no"}, "CLIENT IMPORT-SOURCE needs no setting"},
	"shutdown-on-sigint":               {[]string{"default"}, "a signal does what SHUTDOWN does"},
	"shutdown-on-sigterm":              {[]string{"default"}, "a signal does what SHUTDOWN does"},
	"tls-auto-reload-interval":         {[]string{"0"}, "CONFIG SET tls-cert-file reloads certificates"},
	"tls-ciphers":                      {[]string{"", "default", "default:!medium", "high"}, "'tls-protocols TLSv1.3' leaves only the strongest"},
	"unixsocketgroup":                  {[]string{""}, "put the socket in a folder of that group, with the setgid bit"},
}

// valkeyNames are Valkey's for parameters that Shoal has.
var valkeyNames = map[string]string{
	"primaryauth":                       "masterauth",
	"primaryuser":                       "masteruser",
	"commandlog-execution-slower-than":  "slowlog-log-slower-than",
	"commandlog-slow-execution-max-len": "slowlog-max-len",
}

// passOver takes a line that names no parameter.
func (c *Config) passOver(typed string, values []string) error {
	name, value := strings.ToLower(typed), strings.ToLower(strings.Join(values, " "))
	p, promised := promises[name]
	switch {
	case promised && !slices.Contains(p.harmless, value):
		return fmt.Errorf("%q is a Redis setting that Shoal lacks, and cannot safely ignore: %s", name, p.instead)
	case name == "replica-priority" || name == "slave-priority":
		if value == "0" {
			return fmt.Errorf("%q is a Redis setting that Shoal lacks, and cannot safely ignore: it cannot keep Sentinel from promoting it", name)
		}
	case !promised && !slices.Contains(meaningless, name):
		return unknownParameter(typed)
	}
	if !slices.Contains(c.PassedOver, name) {
		c.PassedOver = append(c.PassedOver, name)
	}
	return nil
}
