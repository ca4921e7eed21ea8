// Package reshard is `shoal rebalance` and `shoal remove`.
//
// Both read the cluster, plan, and then move slots in batches by streamed
// migration. They keep no state: a batch is atomic and the cluster finishes it
// alone, so running a command again simply plans from where things stand.
package reshard

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/shoal/shoal/internal/remote"
	"github.com/shoal/shoal/internal/sleep"
)

// Cluster is a client of every node. It is safe for concurrent use.
type Cluster struct {
	seed remote.Server
	// patience is how long a step may keep failing, as it does during a failover.
	patience time.Duration

	mu      sync.Mutex
	clients map[string]*redis.Client
	// addresses are the nodes to ask for the layout, best first.
	addresses []string
}

// Connect dials nothing yet.
func Connect(seed remote.Server, patience time.Duration) *Cluster {
	return &Cluster{seed: seed, patience: patience, clients: map[string]*redis.Client{}, addresses: []string{seed.Address}}
}

// Close ends the connections.
func (c *Cluster) Close() {
	for _, client := range c.clients {
		client.Close()
	}
}

func (c *Cluster) at(address string) *redis.Client {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.clients[address] == nil {
		options := c.seed.At(address).Options()
		options.ReadTimeout = 10 * time.Second // A change may wait for the voters.
		c.clients[address] = redis.NewClient(options)
	}
	return c.clients[address]
}

// view asks the first node that answers.
func (c *Cluster) view(ctx context.Context) (view remote.View, err error) {
	c.mu.Lock()
	addresses := c.addresses
	c.mu.Unlock()
	for _, address := range addresses {
		if view, err = remote.Ask(ctx, c.at(address)); err != nil {
			err = fmt.Errorf("%s: %w", address, err)
			continue
		}
		known := []string{address}
		for _, member := range view {
			if !member.Failed && !member.Myself {
				known = append(known, member.Addr)
			}
		}
		c.mu.Lock()
		c.addresses = known
		c.mu.Unlock()
		return view, nil
	}
	return nil, err
}

// final marks an error that waiting cannot cure.
type final struct{ error }

// errWorking is a step's word that it is not done, and that nothing is wrong.
var errWorking = errors.New("still at work")

// persist repeats a step until it succeeds, or has failed for too long.
func (c *Cluster) persist(ctx context.Context, step func() error) error {
	const longestPause = 100 * time.Millisecond
	began := time.Now()
	for wellAt := began; ; {
		err := step()
		if _, hopeless := errors.AsType[final](err); err == nil || hopeless {
			return err
		} else if errors.Is(err, errWorking) {
			wellAt = time.Now()
		} else if time.Since(wellAt) > c.patience {
			return err
		}
		if sleep.For(ctx, min(time.Millisecond+time.Since(began)/32, longestPause)) != nil {
			return ctx.Err()
		}
	}
}

// Move has the shard of the node with an id import slots, which must have one owner.
// It sees that through takeovers on either side.
func (c *Cluster) Move(ctx context.Context, slots [][2]int, to string) error {
	var id string
	var target *redis.Client
	return c.persist(ctx, func() (err error) {
		if target == nil {
			view, err := c.view(ctx)
			if err != nil {
				return err
			}
			primary := view.PrimaryOf(to)
			if primary.ID == "" {
				return final{fmt.Errorf("node %s has left the cluster", to)}
			}
			target = c.at(primary.Addr)
		}
		if id == "" {
			id, err = startImport(ctx, target, slots)
		}
		if id != "" {
			err = checkImport(ctx, target, id)
		}
		if errors.Is(err, errForgotten) {
			id = ""
		} else if errors.Is(err, errWorking) {
			err = workingIfReady(target.ClusterInfo(ctx).Val())
		}
		if err != nil && !errors.Is(err, errWorking) {
			err = fmt.Errorf("%s: %w", target.Options().Addr, err)
			target = nil
		}
		return err
	})
}

// workingIfReady takes CLUSTER INFO. A migration waits for ever for a dead shard, or for the voters.
func workingIfReady(info string) error {
	for line := range strings.Lines(info) {
		if strings.HasPrefix(line, "cluster_ready:no") {
			return fmt.Errorf("a migration is held up, and goes on when the cluster is whole (%s)", strings.TrimSpace(line))
		}
	}
	return errWorking
}

var errForgotten = errors.New("the node does not know the migration")

// startImport returns no id and no error if the slots have arrived already.
func startImport(ctx context.Context, target *redis.Client, slots [][2]int) (string, error) {
	command := []any{"cluster", "migration", "import"}
	for _, r := range slots {
		command = append(command, r[0], r[1])
	}
	id, err := target.Do(ctx, command...).Text()
	says := func(text string) bool { return err != nil && strings.Contains(err.Error(), text) }
	switch {
	case says("already the owner"):
		return "", nil
	case says("overlapping import"), says("still deleting"):
		return "", errWorking
	case slices.ContainsFunc([]string{"OOM", "NOPERM", "different source", "no owner", "STABLE", "unknown subcommand"}, says):
		return "", final{err}
	}
	return id, err
}

func checkImport(ctx context.Context, target *redis.Client, id string) error {
	tasks, err := target.Do(ctx, "cluster", "migration", "status", "id", id).Slice()
	if err != nil {
		return err
	} else if len(tasks) == 0 {
		return errForgotten
	}
	status := remote.FieldsOf(tasks[0])
	switch state := status["state"]; state {
	case "completed":
		return nil
	case "failed", "canceled":
		return final{fmt.Errorf("migration %s has %v: %v", id, strings.Replace(state, "canceled", "been cancelled", 1), status["last_error"])}
	}
	return errWorking
}
