package census

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/shoal/shoal/internal/health"
	"github.com/shoal/shoal/internal/remote"
	"github.com/shoal/shoal/internal/terminal"
)

const (
	inSteps    = "Ask for a smaller range at a time."
	offline    = "Keep the result up to date as the data changes, or work on smaller collections."
	listRemedy = "A sorted set finds an item without a walk."
)

// slowRead is how many entries of each SLOWLOG are read.
const slowRead = 1024

// remedies has the commands whose time grows with a collection or the keyspace, and what to do about each.
var remedies = map[string]string{
	"keys": "Use SCAN.", "hgetall": "Use HMGET or HSCAN.", "hkeys": "Use HSCAN.", "hvals": "Use HSCAN.", "smembers": "Use SISMEMBER or SSCAN.",
	"lrange": inSteps, "zrange": inSteps, "zrevrange": inSteps, "zrangebyscore": inSteps, "zrevrangebyscore": inSteps, "zrangebylex": inSteps,
	"zrevrangebylex": inSteps, "zremrangebyscore": inSteps, "zremrangebyrank": inSteps, "zremrangebylex": inSteps, "bitcount": inSteps,
	"xrange": "Give it a COUNT.", "xrevrange": "Give it a COUNT.",
	"lrem": listRemedy, "lpos": listRemedy, "linsert": listRemedy, "lindex": listRemedy, "lset": listRemedy,
	"sort": "Keep the items in a sorted set.", "sort_ro": "Keep the items in a sorted set.",
	"sunion": offline, "sinter": offline, "sdiff": offline, "sunionstore": offline, "sinterstore": offline, "sdiffstore": offline, "sintercard": offline,
	"zunion": offline, "zinter": offline, "zdiff": offline, "zunionstore": offline, "zinterstore": offline, "zdiffstore": offline, "zintercard": offline,
}

// survey reads every node's counters and slow log, and the sources' settings. A user may lack the right to the last two.
func (c *census) survey(ctx context.Context) error {
	costly := map[string]*Costly{}
	for node := range c.state.Nodes() {
		if node.Figures == nil {
			continue
		}
		client := c.serverOf(node).Connect()
		text, err := client.Info(ctx, "commandstats").Result()
		slow, _ := client.Do(ctx, "slowlog", "get", slowRead).Slice()
		c.settings[node] = client.ConfigGet(ctx, "*").Val()
		if client.Close(); err != nil {
			return fmt.Errorf("%s: %w", node.Addr, err)
		}
		stats := remote.ParseInfo(text)
		c.report.Traffic.add(node, stats)
		addCostly(costly, stats, slow)
	}
	c.report.Commands = []Costly{}
	for _, name := range slices.Sorted(maps.Keys(costly)) {
		c.report.Commands = rank(c.report.Commands, *costly[name], func(a, b Costly) int { return cmp.Compare(b.Micros, a.Micros) })
	}
	return nil
}

func (t *Traffic) add(node *health.Node, stats remote.Fields) {
	hits := node.Hits
	if node.Info["shoal_version"] == "" {
		// Redis counts what an earlier census asked as hits. Little else sends OBJECT ENCODING.
		calls := func(name string) int64 { return stats.Inner("cmdstat_" + name).Int("calls") }
		keys := calls("object|encoding")
		hits = max(hits-keys-min(keys, calls("pttl"))-min(keys, calls("type")), 0)
	}
	t.Hits, t.Misses = t.Hits+hits, t.Misses+node.Misses
	t.WrongType += node.Info.Inner("errorstat_WRONGTYPE").Int("count")
	t.UptimeSeconds = min(cmp.Or(t.UptimeSeconds, node.UptimeSeconds), node.UptimeSeconds)
	if node.Role == health.Primary {
		t.Evicted, t.Expired = t.Evicted+node.Evicted, t.Expired+node.Expired
	}
	for field := range stats {
		if !slices.Contains(ownCommands, strings.TrimPrefix(field, "cmdstat_")) {
			t.CommandMicros += stats.Inner(field).Int("usec")
		}
	}
}

// ownCommands take most of a census's time, which would hide the application's.
var ownCommands = []string{"scan", "object|encoding", "memory|usage", "pttl", "type"}

func addCostly(costly map[string]*Costly, stats remote.Fields, slowLog []any) {
	row := func(name string) *Costly {
		if costly[name] == nil {
			costly[name] = &Costly{Command: terminal.Name(strings.ToUpper(name))}
		}
		return costly[name]
	}
	seen := map[string]bool{}
	for _, entry := range slowLog {
		fields, _ := entry.([]any)
		if len(fields) < 4 {
			continue
		}
		micros, _ := fields[2].(int64)
		args, _ := redis.NewCmdResult(fields[3], nil).StringSlice()
		if len(args) == 0 {
			continue
		}
		name := strings.ToLower(args[0])
		if stats["cmdstat_"+name] == "" && len(args) > 1 && stats["cmdstat_"+name+"|"+strings.ToLower(args[1])] != "" {
			name += "|" + strings.ToLower(args[1])
		}
		command := row(name)
		if seen[name], command.Slow = true, command.Slow+1; micros > command.SlowestMicros {
			command.SlowestMicros = micros
			// Another command's first argument may be a script or a secret.
			if remedies[name] != "" && len(args) > 1 {
				command.SlowestOn = terminal.Name(args[1])
			}
		}
	}
	for field := range stats {
		if name := strings.TrimPrefix(field, "cmdstat_"); (seen[name] || remedies[name] != "") && stats.Inner(field).Int("calls") > 0 {
			row(name).Calls += stats.Inner(field).Int("calls")
			row(name).Micros += stats.Inner(field).Int("usec")
		}
	}
}
