package health

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strings"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/shoal/shoal/internal/remote"
)

const askedAtOnce = 64

// Gather asks a node, and then every other member of its cluster. It fails only if the first cannot be asked.
func Gather(ctx context.Context, seed remote.Server) ([]Report, error) {
	first := Ask(ctx, seed)
	if first.Failure != "" {
		return nil, fmt.Errorf("%s: %s", seed, first.Failure)
	}
	view, err := remote.ParseView(first.ClusterNodes)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", seed, err)
	}
	var others []remote.Member
	for _, member := range view {
		if !member.Myself && !strings.HasPrefix(member.Addr, ":") {
			others = append(others, member)
		}
	}
	reports := append([]Report{first}, make([]Report, len(others))...)
	var asking errgroup.Group
	asking.SetLimit(askedAtOnce)
	for i, member := range others {
		asking.Go(func() error {
			report := Ask(ctx, seed.At(member.Addr))
			if own, _ := remote.ParseView(report.ClusterNodes); report.Failure == "" && own.Self().ID != member.ID && !strings.Contains(report.Info, "\nloading:1") {
				report = Report{Addr: member.Addr, Failure: "another node answers at its address"}
			}
			report.ID = member.ID
			reports[i+1] = report
			return nil
		})
	}
	return reports, cmp.Or(asking.Wait(), ctx.Err())
}

// Ask returns one node's report, which names any failure.
func Ask(ctx context.Context, server remote.Server) Report {
	client := server.Connect()
	defer client.Close()
	report := Report{Addr: server.Address, Settings: map[string]string{}}
	fail := func(err error) Report {
		if cause, ok := errors.AsType[*net.OpError](err); ok {
			err = cause.Err // Without the addresses.
		}
		_, refused := errors.AsType[redis.Error](err)
		return Report{Addr: server.Address, Failure: strings.TrimPrefix(err.Error(), "connect: "), Refused: refused}
	}
	var err error
	if report.Info, err = client.Info(ctx).Result(); err != nil {
		return fail(err)
	}
	// A user may lack the right to CONFIG, and an older server the list of migrations.
	batch := client.Pipeline()
	var settings []*redis.MapStringStringCmd
	for _, name := range Settings {
		settings = append(settings, batch.ConfigGet(ctx, name))
	}
	if info := remote.ParseInfo(report.Info); info["cluster_enabled"] == "1" {
		state, nodes, tasks := batch.ClusterInfo(ctx), batch.ClusterNodes(ctx), batch.Do(ctx, "cluster", "migration", "status", "all")
		_, _ = batch.Exec(ctx)
		if err := cmp.Or(state.Err(), nodes.Err()); err != nil && info["loading"] != "1" {
			return fail(err)
		}
		report.ClusterInfo, report.ClusterNodes, report.Migrations = state.Val(), nodes.Val(), runningMigrations(tasks)
	} else {
		_, _ = batch.Exec(ctx)
	}
	for i, name := range Settings {
		if value, known := settings[i].Val()[name]; known {
			report.Settings[name] = value
		}
	}
	return report
}

func runningMigrations(reply *redis.Cmd) (running []Migration) {
	tasks, _ := reply.Slice()
	for _, task := range tasks {
		fields := remote.FieldsOf(task)
		if state := fields["state"]; state == "completed" || state == "failed" || state == "canceled" {
			continue
		}
		m := Migration{From: fields["source"], To: fields["dest"], LastError: fields["last_error"]}
		for span := range strings.FieldsSeq(fields["slots"]) {
			var first, last int
			if _, err := fmt.Sscanf(span, "%d-%d", &first, &last); err == nil {
				m.Slots = append(m.Slots, [2]int{first, last})
			}
		}
		running = append(running, m)
	}
	return running
}
