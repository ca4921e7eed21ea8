package drill

import (
	"context"
	"errors"
	"time"

	"github.com/shoal/shoal/internal/drill/traffic"
)

type scenario struct {
	name, summary string
	play          func(ctx context.Context, r *run) error
	shoalOnly     bool
}

var scenarios = []scenario{
	onPrimary(crash, "kill -9 a primary, and start it again after the failover"),
	onPrimary(freeze, "stop a primary with SIGSTOP, and thaw it after the failover"),
	onPrimary(partition, "cut a primary off from the other nodes, but not from its clients"),
	onPrimary(partitionIn, "one way: the primary hears no other node"),
	onPrimary(partitionOut, "one way: no other node hears the primary"),
	onPrimary(partitionShard, "cut only the link between a primary and its replica"),
	onPrimary(restart, "kill -9 a primary and start it at once, as a supervisor would"),
	onPrimary(wipe, "kill -9 a primary and start it with an empty folder"),
	onPrimary(busy, "keep a primary in one command for 1.5 s"),
	{name: "lag", summary: "stall a replica; then its primary dies, and later returns", play: playLag},
	{name: "rolling", summary: "restart every node in turn with SIGTERM", play: playRolling},
	{name: "kill-all", summary: "kill -9 every node and start them again", play: playKillAll},
	whileMoving("migrate", "stream a slot to and fro; a side or the Raft leader fails each time", (*run).stream, 50_000),
	whileMoving("migrate-keys", "the same, key by key as redis-cli does it", (*run).moveKeyByKey, 300),
	{name: "chaos", summary: "a seeded stream of those faults, on any node and overlapping", play: playChaos},
	onPrimary(outside, "break a primary of a running cluster with a command of yours"),
}

// episode runs faults, waits until the cluster is whole, and marks the time for measuring.
func (r *run) episode(ctx context.Context, name string, shard int, faults func() error) error {
	entry := episode{Name: name, Shard: shard + 1, Start: seconds(r.traffic.Now())}
	err := faults()
	if err == nil {
		err = r.awaitCalm(ctx)
	}
	if err == nil {
		r.note("every node is in sync; %s is the primary of shard %d", r.layout[shard].primary.addr, shard+1)
	}
	entry.End = seconds(r.traffic.Now())
	r.result.Episodes = append(r.result.Episodes, entry)
	return err
}

// onPrimary keeps a fault in place until its shard has served again for a while.
func onPrimary(f fault, summary string) scenario {
	return scenario{name: f.name, summary: summary, shoalOnly: f.shoalOnly, play: func(ctx context.Context, r *run) error {
		victim := r.layout[attacked].primary
		return r.episode(ctx, f.name, attacked, func() error {
			err := f.inject(r, ctx, victim)
			if err == nil {
				err = r.awaitRecovery(ctx, victim)
			}
			if ctx.Err() != nil && r.addr == "" {
				return ctx.Err()
			}
			return errors.Join(err, f.heal(r, ctx, victim))
		})
	}}
}

// awaitRecovery looks twice, since a fault may take a moment to bite.
func (r *run) awaitRecovery(ctx context.Context, victim member) error {
	for range 2 {
		if err := r.await(ctx, r.serves(victim.shard)); err != nil {
			return err
		}
		traffic.Sleep(ctx, calm)
	}
	return nil
}

// playLag leaves the primary dead long enough for its stale replica to be
// promoted, if the server would do that.
func playLag(ctx context.Context, r *run) error {
	absence := 1500 * time.Millisecond
	if r.peer {
		absence = 30 * time.Second
	}
	primary, replica := r.layout[attacked].primary, r.layout[attacked].replicas[0]
	death := r.against(primary, crash)
	return r.episode(ctx, "lag", attacked, func() error {
		if err := r.freeze(ctx, replica); err != nil {
			return err
		}
		if err := steps((*run).flood, (*run).awaitRecovery, death.inject)(r, ctx, primary); err != nil {
			return err
		}
		if err := r.thaw(ctx, replica); err != nil {
			return err
		}
		if poll(ctx, absence, r.serves(attacked)) == nil {
			traffic.Sleep(ctx, calm)
		}
		return death.heal(r, ctx, primary)
	})
}

// playRolling takes the replicas first, so that every shard hands over once.
func playRolling(ctx context.Context, r *run) error {
	for _, shard := range r.layout {
		for _, node := range []member{shard.replicas[0], shard.primary} {
			if err := r.episode(ctx, "sigterm "+node.role(), node.shard, func() error {
				return steps(terminate.inject, terminate.heal)(r, ctx, node)
			}); err != nil {
				return err
			}
		}
	}
	return nil
}

func playKillAll(ctx context.Context, r *run) error {
	return r.episode(ctx, "kill-all", attacked, r.killAll)
}
