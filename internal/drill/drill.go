// Package drill injects faults into a cluster under checked traffic, and reports
// what its clients saw.
//
// A run starts a cluster or attaches to one, starts the clients, plays a
// scenario, waits until the cluster is whole again, and judges the history.
// One goroutine does all of that; only the clients run beside it.
package drill

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"github.com/shoal/shoal/internal/drill/history"
	"github.com/shoal/shoal/internal/drill/traffic"
	"github.com/shoal/shoal/internal/launch"
	"github.com/shoal/shoal/internal/remote"
)

const (
	// attacked is the shard with the most writers.
	attacked = 0
	// calm is how long traffic runs undisturbed before and after a fault.
	calm = 300 * time.Millisecond
)

// options are the command line.
type options struct {
	scenario scenario
	server   string
	// peer is set when server is not Shoal.
	peer     bool
	settings []string
	faults   int
	keep     bool
	patience time.Duration
	// The cluster to attach to, and the shell commands that break and mend it.
	addr, inject, heal string
	// access is how to get into any node.
	access remote.Server
	// reportPath is where to draw the drill, if anywhere.
	reportPath string
	// The rest is for a Siege. Its cluster lasts beyond a run, and has chosen ports.
	lasting bool
	ports   []int
	// pauses slows the clients down by that factor.
	pauses int
	// spared are the addresses of the nodes that no fault ends.
	spared []string
}

// run is one pass through a scenario.
type run struct {
	options
	random *rand.Rand
	// addrs has every node. servers has those that are our children.
	addrs   []string
	servers map[string]*launch.Server
	// slots has one slot of each shard.
	slots []int
	// layout is the shards as they stood when the cluster last settled.
	layout  []shardLayout
	traffic *traffic.Traffic
	result  result
}

// perform returns an error only if there is nothing to report.
func perform(ctx context.Context, options options, seed uint64) (result, error) {
	dir, err := os.MkdirTemp("", "shoal-drill-")
	if err != nil {
		return result{}, err
	}
	r := &run{options: options, random: rand.New(rand.NewPCG(seed, 0)), servers: map[string]*launch.Server{}}
	r.result.Seed = seed
	err = r.conduct(ctx, dir)
	for _, server := range r.servers {
		server.Kill()
	}
	if ctx.Err() != nil {
		err = errors.New("the drill was interrupted")
	}
	if !r.keep && (err != nil || r.result.Passed) {
		return r.result, errors.Join(err, os.RemoveAll(dir))
	}
	if err != nil {
		return r.result, fmt.Errorf("%w (the logs are in %s)", err, dir)
	}
	r.result.Logs = dir
	return r.result, r.result.save(dir)
}

func (r *run) conduct(ctx context.Context, dir string) error {
	if err := r.open(ctx, dir); err != nil {
		return err
	}
	return r.exercise(ctx)
}

// exercise plays the scenario under traffic, and judges the history.
func (r *run) exercise(ctx context.Context) error {
	stopFilming := r.film(ctx)
	r.traffic = traffic.Start(ctx, r.access, r.addrs, r.slots, max(1, r.pauses))
	r.result.Began = r.traffic.Began
	if err := r.awaitCalm(ctx); err != nil {
		stopFilming()
		r.traffic.Stop()
		return fmt.Errorf("before any fault: %w", err)
	}
	err := r.scenario.play(ctx, r)
	stopFilming()
	record := r.traffic.Stop()
	r.result.complain(err)
	if r.result.measure(record); r.reportPath != "" {
		r.result.sumTraffic(record)
	}

	r.result.Findings.Verdict = history.Undecided
	lists, err := r.readBack(ctx)
	if r.result.complain(err); err == nil {
		r.result.judge(ctx, record, lists)
	}
	if r.result.Passed && (r.addr != "" || r.lasting) {
		return r.removeKeys(ctx, lists)
	}
	return nil
}

// note adds to the timeline.
func (r *run) note(format string, args ...any) {
	r.result.Timeline = append(r.result.Timeline, event{seconds(r.traffic.Now()), fmt.Sprintf(format, args...), "action"})
}

// await polls until condition returns nil, or patience runs out.
func (r *run) await(ctx context.Context, condition func() error) error {
	return poll(ctx, r.patience, condition)
}

// final marks an error that waiting cannot cure.
type final struct{ error }

func poll(ctx context.Context, limit time.Duration, condition func() error) error {
	deadline := time.Now().Add(limit)
	for {
		err := condition()
		if _, hopeless := errors.AsType[final](err); err == nil || hopeless {
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("after %v, %w", limit, err)
		}
		if !traffic.Sleep(ctx, 30*time.Millisecond) {
			return ctx.Err()
		}
	}
}

// serves returns a condition: the shard has acknowledged a write that began after this call.
func (r *run) serves(shard int) func() error {
	since := r.traffic.Now()
	return func() error {
		if !r.traffic.ServedSince(shard, since) {
			return fmt.Errorf("shard %d takes no writes", shard+1)
		}
		return nil
	}
}

// awaitCalm returns once the cluster is whole and has served for a while.
func (r *run) awaitCalm(ctx context.Context) error {
	for shard := range r.slots {
		if err := r.await(ctx, r.serves(shard)); err != nil {
			return errors.Join(err, r.survey(ctx))
		}
	}
	// A node that has just thawed may not know yet what it has missed.
	if err := r.settle(ctx); err != nil {
		return err
	}
	traffic.Sleep(ctx, calm)
	return r.settle(ctx)
}

// save writes the report beside the nodes' logs.
func (r result) save(dir string) error {
	err := os.WriteFile(filepath.Join(dir, "report.txt"), []byte(r.String()), 0o600)
	if err != nil || r.Findings.Witness == nil {
		return err
	}
	page, err := os.Create(filepath.Join(dir, "history.html"))
	if err != nil {
		return err
	}
	return errors.Join(r.Findings.Witness.Draw(page), page.Close())
}
