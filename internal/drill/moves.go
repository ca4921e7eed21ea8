package drill

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/shoal/shoal/internal/drill/traffic"
	"github.com/shoal/shoal/internal/remote"
	"github.com/shoal/shoal/internal/reshard"
)

// mover takes the attacked slot to the shard of a node, whatever fails meanwhile.
type mover func(r *run, ctx context.Context, to member) error

// whileMoving sends the attacked slot to another shard and back, in each round with a
// fault on the source, the target or the Raft leader. cargo is how many keys make that last.
func whileMoving(name, summary string, move mover, cargo int) scenario {
	return scenario{name: name, summary: summary, shoalOnly: true, play: func(ctx context.Context, r *run) error {
		if err := r.eachCargo(ctx, cargo, "set", "cargo"); err != nil {
			return err
		}
		var took time.Duration
		err := r.episode(ctx, name, attacked, func() error {
			began := time.Now()
			defer func() { took = time.Since(began) }()
			return r.thereAndBack(ctx, move)
		})
		for round := 0; round < r.faults && err == nil; round++ {
			f := []fault{crash, restart, freeze, partition}[r.random.IntN(4)]
			victim, part := r.party(ctx, round%3)
			f = r.against(victim, f)
			err = r.episode(ctx, f.name+" "+part, attacked, func() error {
				moved := make(chan error, 1)
				go func() { moved <- r.thereAndBack(ctx, move) }()
				traffic.Sleep(ctx, time.Duration(r.random.Int64N(int64(took))))
				err := f.inject(r, ctx, victim)
				traffic.Sleep(ctx, time.Duration(r.random.Int64N(int64(time.Second))))
				return errors.Join(err, f.heal(r, ctx, victim), <-moved)
			})
		}
		return cmp.Or(err, r.eachCargo(ctx, cargo, "getdel"))
	}}
}

func (r *run) thereAndBack(ctx context.Context, move mover) error {
	home, away := r.layout[attacked].primary, r.layout[attacked+1].primary
	if err := move(r, ctx, away); err != nil {
		return err
	}
	return move(r, ctx, home)
}

// party returns one of the three nodes that a move depends on.
func (r *run) party(ctx context.Context, which int) (member, string) {
	fields, _ := r.status(ctx, r.addrs[0])
	if i := slices.IndexFunc(r.members(), func(m member) bool { return m.id == fields["cluster_raft_leader"] }); which == 2 && i >= 0 {
		return r.members()[i], "Raft leader"
	}
	return r.layout[attacked+which%2].primary, []string{"owner", "other side"}[which%2]
}

// eachCargo runs a command on each key that pads the attacked slot. None may reply with a null.
func (r *run) eachCargo(ctx context.Context, count int, command string, args ...any) error {
	_, err := with(r.access.At(r.layout[attacked].primary.addr), func(node *redis.Client) ([]redis.Cmder, error) {
		return node.WithTimeout(r.patience).Pipelined(ctx, func(p redis.Pipeliner) error {
			for i := range count {
				p.Do(ctx, append([]any{command, fmt.Sprint(r.traffic.Stem(attacked), ":", i, ":cargo")}, args...)...)
			}
			return nil
		})
	})
	if errors.Is(err, redis.Nil) {
		return errors.New("a key that was only moved is missing")
	}
	return err
}

func (r *run) stream(ctx context.Context, to member) error {
	seed, err := new(remote.Flags).Parse(r.layout[attacked+2].replicas[0].addr)
	if err != nil {
		return err
	}
	cluster := reshard.Connect(seed, r.patience)
	defer cluster.Close()
	return cluster.Move(ctx, [][2]int{{r.slots[attacked], r.slots[attacked]}}, to.id)
}

// moveKeyByKey takes redis-cli's steps, and starts them again after any error.
func (r *run) moveKeyByKey(ctx context.Context, to member) error {
	slot, asked := r.slots[attacked], 0
	return r.await(ctx, func() error {
		asked++
		view, err := r.viewFrom(ctx, r.addrs[asked%len(r.addrs)])
		if err != nil {
			return err
		}
		source, target := view.Owner(slot), view.PrimaryOf(to.id)
		if source.ID != target.ID {
			err = r.send(ctx, target.Addr, "cluster", "setslot", slot, "importing", source.ID)
			if err == nil {
				err = r.send(ctx, source.Addr, "cluster", "setslot", slot, "migrating", target.ID)
			}
			if err == nil {
				err = r.migrateKeys(ctx, slot, source.Addr, target.Addr)
			}
		}
		if err != nil {
			return err
		}
		// The node that was asked may be behind, and the target is not.
		return r.send(ctx, target.Addr, "cluster", "setslot", slot, "node", target.ID)
	})
}

func (r *run) migrateKeys(ctx context.Context, slot int, source, target string) error {
	const batch, timeoutMillis = 20, 1000
	host, port, _ := net.SplitHostPort(target)
	_, err := with(r.access.At(source), func(node *redis.Client) (any, error) {
		for {
			keys, err := node.ClusterGetKeysInSlot(ctx, slot, batch).Result()
			if err != nil || len(keys) == 0 {
				return nil, err
			}
			command := []any{"migrate", host, port, "", 0, timeoutMillis}
			if password := node.Options().Password; password != "" {
				command = append(command, "auth", password)
			}
			command = append(command, "keys")
			for _, key := range keys {
				command = append(command, key)
			}
			if err := node.Do(ctx, command...).Err(); err != nil {
				return nil, err
			}
		}
	})
	return err
}
