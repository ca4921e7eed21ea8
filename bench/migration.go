package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/shoal/shoal/internal/launch"
)

// thirds are the first slots of three shards, and the end of the last.
var thirds = []int{0, 5461, 10923, 16384}

// trio is a cluster of three primaries, whose first third of the slots goes to and fro.
type trio struct {
	nodes  []*node
	client *redis.ClusterClient
	// owner is the node that has that third.
	owner int
}

// ways to move it. Those on a cluster that is being written to report the longest wait of a write.
var migrations = []struct {
	name               string
	keyByKey, underUse bool
}{
	{name: "migrate"}, {name: "migrate-wait", underUse: true}, {name: "migrate-redis-cli", keyByKey: true},
}

func migrationSuite(products []product) error {
	// Valkey's atomic migration is another command.
	products = slices.DeleteFunc(slices.Clone(products), func(p product) bool { return strings.HasPrefix(p.name, "valkey") })
	results := &table{
		title:      fmt.Sprintf("Milliseconds to move a third of %d keys, on both cores", restartKeys()),
		contenders: configure(products, noPersistence, noPersistence+" --cluster-allow-replica-migration no"), lowerIsBetter: true,
	}
	defer fmt.Print(results)
	var trios []*trio
	for _, c := range results.contenders {
		t := new(trio)
		defer t.close()
		if err := t.start(c); err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
		trios = append(trios, t)
	}
	for _, m := range migrations {
		if !chosen(m.name) {
			continue
		}
		cells, rounds := make([]samples, len(trios)), min(*runCount, 5)
		if m.keyByKey {
			rounds = 1
		}
		for range rounds {
			for i, t := range trios {
				took, err := t.measure(m.keyByKey, m.underUse)
				if err != nil {
					return fmt.Errorf("%s: %w", results.contenders[i].name, err)
				}
				cells[i] = append(cells[i], took.Seconds()*1000)
			}
		}
		results.add(m.name, cells)
	}
	return nil
}

func (t *trio) start(c contender) error {
	ctx := context.Background()
	for i := range thirds[1:] {
		server, err := launch.Start(launch.Options{Binary: c.binary, Args: append(c.args, "--cluster-enabled", "yes"), CPUs: []int{*serverCPU, *loadCPU}})
		if err != nil {
			return err
		}
		control := redis.NewClient(&redis.Options{Addr: server.Addr(), ReadTimeout: time.Minute, DisableIdentity: true})
		t.nodes = append(t.nodes, &node{server, control})
		if err = control.ClusterAddSlotsRange(ctx, thirds[i], thirds[i+1]-1).Err(); err == nil && i > 0 {
			err = control.ClusterMeet(ctx, "127.0.0.1", strconv.Itoa(t.nodes[0].Port)).Err()
		}
		if err != nil {
			return err
		}
	}
	if err := t.await("cluster_state:ok", "cluster_slots_ok:16384"); err != nil {
		return err
	}
	t.client = redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{t.nodes[0].Addr()}, ReadTimeout: time.Minute})
	for first := 0; first < restartKeys(); first += 10_000 {
		if err := t.write(ctx, first, min(10_000, restartKeys()-first)); err != nil {
			return err
		}
	}
	return nil
}

func (t *trio) write(ctx context.Context, first, count int) error {
	_, err := t.client.Pipelined(ctx, func(p redis.Pipeliner) error {
		for i := range count {
			n := (first + i) % restartKeys()
			p.Set(ctx, fmt.Sprintf("key:%010d", n), fmt.Sprintf("v%0*x", *valueBytes-1, uint64(n)*0x9e3779b97f4a7c15), 0)
		}
		return nil
	})
	return err
}

// await waits for every node's CLUSTER INFO to have some lines.
func (t *trio) await(lines ...string) error {
	return eventually(func() error {
		for _, n := range t.nodes {
			info := n.control.ClusterInfo(context.Background()).Val()
			if i := slices.IndexFunc(lines, func(line string) bool { return !strings.Contains(info, line) }); i >= 0 {
				return fmt.Errorf("CLUSTER INFO lacks %s", lines[i])
			}
		}
		return nil
	})
}

func (t *trio) close() {
	if t.client != nil {
		t.client.Close()
	}
	closeAll([]*target{{nodes: t.nodes}})
}

func (t *trio) measure(keyByKey, underUse bool) (took time.Duration, err error) {
	if err := errors.Join(t.await("cluster_slot_migration_active_trim_running:0"), (&target{nodes: t.nodes}).settle()); err != nil {
		return 0, err
	}
	ctx := context.Background()
	from, to := t.nodes[t.owner], t.nodes[1-t.owner]
	t.owner = 1 - t.owner
	var moved atomic.Bool
	var longest time.Duration
	written := make(chan error, 1)
	go func() {
		var err error
		for n := 0; underUse && err == nil && !moved.Load(); n += 64 {
			began := time.Now()
			err = t.write(ctx, n, 64)
			longest = max(longest, time.Since(began))
		}
		written <- err
	}()
	began := time.Now()
	if keyByKey {
		err = reshard(ctx, from, to)
	} else {
		err = importThird(ctx, to)
	}
	took = time.Since(began)
	moved.Store(true)
	if err = errors.Join(err, <-written); underUse {
		took = longest
	}
	if err != nil {
		return 0, err
	}
	return took, eventually(func() error {
		var keys int64
		for _, n := range t.nodes {
			keys += n.control.DBSize(ctx).Val()
		}
		if first := to.control.ClusterCountKeysInSlot(ctx, 0).Val(); keys != int64(restartKeys()) || first == 0 && keys > 1e6 {
			return fmt.Errorf("the nodes hold %d keys, and the target %d in slot 0", keys, first)
		}
		return nil
	})
}

func importThird(ctx context.Context, to *node) error {
	id, err := to.control.Do(ctx, "cluster", "migration", "import", 0, thirds[1]-1).Text()
	if err != nil {
		return err
	}
	return eventually(func() error {
		if status := to.control.Do(ctx, "cluster", "migration", "status", "id", id); !strings.Contains(fmt.Sprint(status.Val()), "state:completed") {
			return errors.New(status.String())
		}
		return nil
	})
}

// reshard moves the source's lowest slots, which are that third.
func reshard(ctx context.Context, from, to *node) error {
	output, err := exec.CommandContext(ctx, "redis-cli", "--cluster", "reshard", from.Addr(), "--cluster-yes", "--cluster-slots", strconv.Itoa(thirds[1]),
		"--cluster-from", from.control.ClusterMyID(ctx).Val(), "--cluster-to", to.control.ClusterMyID(ctx).Val()).CombinedOutput()
	if err != nil {
		return fmt.Errorf("redis-cli: %w\n%s", err, output[max(0, len(output)-500):])
	}
	return nil
}
