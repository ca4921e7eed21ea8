package reshard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sync/errgroup"

	"github.com/shoal/shoal/internal/progress"
	"github.com/shoal/shoal/internal/remote"
	"github.com/shoal/shoal/internal/terminal"
)

// job is one run of either command.
type job struct {
	*Cluster
	*layout
	options
	// out takes the plan and the outcome, and bar the progress.
	out, bar io.Writer
	steps    []step
}

// outcome is what --json prints.
type outcome struct {
	DryRun bool   `json:"dry_run"`
	Steps  []step `json:"steps"`
}

// step is a line of the plan. Its action is replicate, move, forget, leave-spare or leave-alone.
type step struct {
	Action string `json:"action"`
	Node   string `json:"node"`
	// To is the primary that gets the slots or the replica, unless the cluster picks it.
	To    string   `json:"to,omitempty"`
	Slots [][2]int `json:"slots,omitempty"`
	Keys  int64    `json:"keys,omitempty"`
	Bytes int64    `json:"bytes,omitempty"`
}

func (j *job) announce(s step, format string, args ...any) {
	j.steps = append(j.steps, s)
	terminal.Linef(j.out, format, args...)
}

func (j *job) rebalance(ctx context.Context) error {
	if j.replicas < 0 {
		j.replicas = j.usualReplicas()
	}
	shards, pairings, spares := j.group(j.replicas, func(m remote.Member) string { return j.domainOf(ctx, m) })
	for _, p := range pairings {
		j.announce(step{Action: "replicate", Node: p.replica.Addr, To: p.primary.Addr}, "Make %s a replica of %s", p.replica.Addr, p.primary.Addr)
	}
	for _, s := range spares {
		j.announce(step{Action: "leave-spare", Node: s.primary.Addr}, "Leave %s without slots: a shard takes %d nodes (see --replicas)", s.primary.Addr, j.replicas+1)
	}
	moves := j.plan(shards, nil)
	if len(moves)+len(pairings) == 0 {
		fmt.Fprintf(j.out, "The %d shards are even already.\n", len(shards))
		return nil
	} else if err := j.checkRoom(ctx, moves); err != nil || j.dryRun {
		return err
	}
	for _, p := range pairings {
		if err := j.persist(ctx, func() error { return j.at(p.replica.Addr).ClusterReplicate(ctx, p.primary.ID).Err() }); err != nil {
			return fmt.Errorf("making %s a replica: %w", p.replica.Addr, err)
		}
	}
	if err := j.awaitReplicas(ctx, shards, pairings); err != nil {
		return err
	}
	return j.perform(ctx, moves)
}

// awaitReplicas keeps a new shard from taking keys while it is only one node.
func (j *job) awaitReplicas(ctx context.Context, shards []*shard, pairings []pairing) error {
	var replicas []remote.Member
	for _, p := range pairings {
		replicas = append(replicas, p.replica)
	}
	for _, s := range shards {
		if len(s.slots) == 0 {
			replicas = append(replicas, s.replicas...)
		}
	}
	for _, replica := range replicas {
		if err := j.persist(ctx, func() error {
			info, err := j.at(replica.Addr).ClusterInfo(ctx).Result()
			if err == nil && !strings.Contains(info, "cluster_ready:yes") {
				err = errors.New("it is not in sync")
			}
			return err
		}); err != nil {
			return fmt.Errorf("waiting for %s: %w", replica.Addr, err)
		}
	}
	return nil
}

// plan prints the moves that it returns.
func (j *job) plan(shards []*shard, drained *shard) []*move {
	byMemory := j.by == "memory"
	moves := balance(shards, drained, new(j.weights(byMemory)), byMemory)
	for _, m := range moves {
		keys, bytes := j.size(m.slots)
		j.announce(step{"move", m.from.primary.Addr, m.to.primary.Addr, rangesOf(m.slots), keys, bytes},
			"Move %s from %s to %s", j.describe(m.slots), m.from.primary.Addr, m.to.primary.Addr)
	}
	return moves
}

func (l *layout) describe(slots []int) string {
	keys, bytes := l.size(slots)
	return fmt.Sprintf("%s slots (%s keys, %s)", humanize.Comma(int64(len(slots))), humanize.Comma(keys), humanize.IBytes(uint64(bytes)))
}

// perform has every source send at once, each one batch at a time.
func (j *job) perform(ctx context.Context, moves []*move) error {
	var all []int
	bySource := map[*shard][]*move{}
	for _, m := range moves {
		all, bySource[m.from] = append(all, m.slots...), append(bySource[m.from], m)
	}
	if len(all) == 0 {
		return nil
	}
	total, _ := j.size(all)
	bar, began := progress.New(j.bar, "Moving", total, "keys"), time.Now()
	var done atomic.Int64
	sources, running := errgroup.WithContext(ctx)
	sources.SetLimit(parallelSources)
	for _, own := range bySource {
		sources.Go(func() error {
			for _, m := range own {
				for _, batch := range j.batches(m.slots) {
					if err := j.Move(running, rangesOf(batch), m.to.primary.ID); err != nil {
						return err
					}
					keys, _ := j.size(batch)
					bar.Set(done.Add(keys))
				}
			}
			return nil
		})
	}
	err := sources.Wait()
	if bar.Close(); err == nil {
		fmt.Fprintf(j.out, "Moved %s in %v.\n", j.describe(all), time.Since(began).Round(time.Millisecond))
	}
	return err
}

// parallelSources keeps one target within the migrations that it may take part in.
const parallelSources = 4

// checkRoom refuses a plan that would stop halfway. Each batch is checked again by its target.
func (j *job) checkRoom(ctx context.Context, moves []*move) error {
	gains := map[*shard]int64{}
	for _, m := range moves {
		_, bytes := j.size(m.slots)
		gains[m.to] += bytes
	}
	for s, gain := range gains {
		var limit int64
		_, _ = fmt.Sscan(j.at(s.primary.Addr).InfoMap(ctx, "memory").Item("Memory", "maxmemory"), &limit)
		if _, held := j.size(s.slots); limit > 0 && held+gain > limit {
			return fmt.Errorf("%s would hold %s, and its maxmemory is %s; nothing was moved", s.primary.Addr, humanize.IBytes(uint64(held+gain)), humanize.IBytes(uint64(limit)))
		}
	}
	return nil
}

func (j *job) remove(ctx context.Context, name string) error {
	named := slices.DeleteFunc(slices.Clone(j.layout.view), func(m remote.Member) bool {
		return m.Addr != name && (len(name) < shortestID || !strings.HasPrefix(m.ID, strings.ToLower(name)))
	})
	if len(named) > 1 {
		return fmt.Errorf("%q names %d nodes; give the whole id from CLUSTER NODES", name, len(named))
	} else if len(named) == 0 {
		return j.removeUnlisted(ctx, name)
	}
	node := named[0]
	own := j.shards[slices.IndexFunc(j.shards, func(s *shard) bool { return s.primary.ID == cmp.Or(node.Follows, node.ID) })]
	others := slices.DeleteFunc(j.serving(), func(s *shard) bool { return s.primary.ID == node.ID })
	var moves []*move
	switch {
	case len(others) == 0:
		return fmt.Errorf("%s is the primary of the only shard; add one with `shoal rebalance`, or promote a replica with CLUSTER FAILOVER", node.Addr)
	case node.Follows == "":
		moves = j.plan(others, own)
		for _, replica := range own.replicas {
			j.announce(step{Action: "replicate", Node: replica.Addr}, "Make %s a replica of the shard that has fewest", replica.Addr)
		}
	case len(own.replicas) == 1 && len(own.slots) > 0:
		j.announce(step{Action: "leave-alone", Node: own.primary.Addr}, "Leave %s without a replica", own.primary.Addr)
	}
	j.announce(step{Action: "forget", Node: node.Addr}, "Forget %s (%s)", node.Addr, node.ID)
	if err := j.checkRoom(ctx, moves); err != nil || j.dryRun {
		return err
	}
	if err := j.perform(ctx, moves); err != nil {
		return err
	}
	if err := j.persist(ctx, func() error { return j.forget(ctx, node, others[0]) }); err != nil {
		return fmt.Errorf("forgetting %s: %w", node.Addr, err)
	}
	terminal.Linef(j.out, "Removed %s. Stop it, and empty its folder before it joins again.", node.Addr)
	return nil
}

// removeUnlisted tells a node that is gone from a mistake. It asks a node for its
// id, since that may be listed at another address.
func (j *job) removeUnlisted(ctx context.Context, name string) error {
	id := name
	if strings.Contains(name, ":") {
		id = j.at(name).ClusterMyID(ctx).Val()
	}
	switch {
	case id == "":
	case j.layout.view.PrimaryOf(id).ID != "":
		return j.remove(ctx, id)
	case j.dryRun:
	case j.forget(ctx, remote.Member{ID: id}, j.serving()[0]) == nil: // Only for a node that it remembers.
		terminal.Linef(j.out, "%s has been removed already.", name)
		return nil
	}
	return fmt.Errorf("the cluster has no node %q; it was removed already, or CLUSTER NODES has another name for it", name)
}

// shortestID keeps a slip of the hand from naming a node.
const shortestID = 8

// forget asks a shard that stays, since a node forgets neither itself nor its primary.
func (j *job) forget(ctx context.Context, node remote.Member, by *shard) error {
	view, err := j.Cluster.view(ctx)
	if err != nil {
		return err
	}
	return j.at(view.PrimaryOf(by.primary.ID).Addr).ClusterForget(ctx, node.ID).Err()
}
