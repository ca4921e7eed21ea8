package drill

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/shoal/shoal/internal/launch"
	"github.com/shoal/shoal/internal/localcluster"
	"github.com/shoal/shoal/internal/remote"
)

// A throwaway cluster has one replica for each shard.
const (
	shardCount = 3
	nodeCount  = 2 * shardCount
)

// member is a node, named by the address that clients use.
type member struct {
	id, addr string
	shard    int
	primary  bool
}

func (m member) role() string {
	if m.primary {
		return "primary"
	}
	return "replica"
}

func (m member) String() string {
	return fmt.Sprintf("%s, the %s of shard %d", m.addr, m.role(), m.shard+1)
}

type shardLayout struct {
	primary  member
	replicas []member
}

func (s shardLayout) members() []member { return append([]member{s.primary}, s.replicas...) }

func (r *run) members() (all []member) {
	for _, shard := range r.layout {
		all = append(all, shard.members()...)
	}
	return all
}

// with lends a new connection, which cannot have been broken by an earlier fault.
func with[T any](server remote.Server, use func(*redis.Client) (T, error)) (T, error) {
	node := server.Connect()
	defer node.Close()
	value, err := use(node)
	if err != nil {
		err = fmt.Errorf("%s: %w", server, err)
	}
	return value, err
}

func (r *run) send(ctx context.Context, addr string, args ...any) error {
	_, err := with(r.access.At(addr), func(node *redis.Client) (any, error) { return node.Do(ctx, args...).Result() })
	return err
}

func (r *run) viewFrom(ctx context.Context, addr string) (remote.View, error) {
	return with(r.access.At(addr), func(node *redis.Client) (remote.View, error) { return remote.Ask(ctx, node) })
}

// open starts the cluster unless one was named, and learns its nodes and shards.
func (r *run) open(ctx context.Context, dir string) error {
	seed := r.addr
	if seed == "" {
		if err := r.start(ctx, dir); err != nil {
			return err
		}
		seed = r.addrs[0]
	}
	view, err := r.viewFrom(ctx, seed)
	if err != nil {
		return err
	}
	for _, node := range view {
		if len(node.Slots) > 0 {
			r.slots = append(r.slots, node.Slots[0][0])
		}
		if r.addr != "" && !node.Failed {
			r.addrs = append(r.addrs, node.Addr)
		}
	}
	slices.Sort(r.slots)
	if len(r.slots) == 0 {
		return fmt.Errorf("%s knows of no node that serves slots", seed)
	}
	return r.settle(ctx)
}

func (r *run) start(ctx context.Context, dir string) error {
	ports := r.ports
	for len(ports) < nodeCount {
		port, err := launch.FreePort()
		if err != nil {
			return err
		}
		ports = append(ports, port)
	}
	settings := append([]string{"--enable-debug-command", "yes"}, r.settings...)
	if r.peer {
		return r.startPeers(ctx, dir, ports, settings)
	}
	cluster, err := localcluster.Start(ctx, localcluster.Options{Binary: r.server, Ports: ports, Replicas: 1, Dir: dir, Args: settings})
	if err != nil {
		return err
	}
	for _, server := range cluster.Nodes {
		r.adopt(server)
	}
	return nil
}

func (r *run) adopt(server *launch.Server) {
	r.addrs, r.servers[server.Addr()] = append(r.addrs, server.Addr()), server
}

// settle waits until the cluster is whole.
func (r *run) settle(ctx context.Context) error {
	return r.await(ctx, func() error { return r.survey(ctx) })
}

// survey updates the layout if all nodes agree on it, are ready and are in sync.
// Otherwise it says what is amiss.
func (r *run) survey(ctx context.Context) error {
	views := make([]remote.View, len(r.addrs))
	for i, addr := range r.addrs {
		if server := r.servers[addr]; server != nil && hasEnded(server) {
			return final{fmt.Errorf("%s has ended:\n%s", addr, server.LogTail())}
		}
		var err error
		if views[i], err = r.viewFrom(ctx, addr); err != nil {
			return err
		}
	}
	layout, err := r.arrange(views)
	if err != nil {
		return err
	}
	for _, shard := range layout {
		for _, node := range shard.members() {
			if err := r.checkReady(ctx, node, shard); err != nil {
				return err
			}
		}
	}
	r.layout = layout
	return nil
}

func hasEnded(server *launch.Server) bool {
	select {
	case <-server.Exited():
		return true
	default:
		return false
	}
}

// arrange places each node by its own word.
func (r *run) arrange(views []remote.View) ([]shardLayout, error) {
	layout := make([]shardLayout, len(r.slots))
	for shard, slot := range r.slots {
		for i, view := range views {
			if view.Owner(slot).ID != views[0].Owner(slot).ID {
				return nil, fmt.Errorf("%s and %s disagree on the primary of shard %d", r.addrs[0], r.addrs[i], shard+1)
			}
			self := view.Self()
			if node := (member{self.ID, r.addrs[i], shard, self.Owns(slot)}); node.primary {
				layout[shard].primary = node
			} else if view.Holds(slot) {
				layout[shard].replicas = append(layout[shard].replicas, node)
			}
		}
		if layout[shard].primary.id == "" {
			return nil, fmt.Errorf("shard %d has no primary", shard+1)
		}
		wanted := min(1, len(r.servers))
		if r.layout != nil {
			wanted = len(r.layout[shard].replicas)
		}
		if len(layout[shard].replicas) < wanted {
			return nil, fmt.Errorf("shard %d lacks a replica", shard+1)
		}
	}
	return layout, nil
}

// status returns the fields of CLUSTER INFO and INFO replication.
func (r *run) status(ctx context.Context, addr string) (map[string]string, error) {
	return with(r.access.At(addr), func(node *redis.Client) (map[string]string, error) {
		cluster, replication := node.ClusterInfo(ctx), node.Info(ctx, "replication")
		fields := map[string]string{}
		for line := range strings.Lines(cluster.Val() + replication.Val()) {
			name, value, _ := strings.Cut(strings.TrimSpace(line), ":")
			fields[name] = value
		}
		return fields, errors.Join(cluster.Err(), replication.Err())
	})
}

func (r *run) checkReady(ctx context.Context, node member, shard shardLayout) error {
	fields, err := r.status(ctx, node.addr)
	if err != nil {
		return err
	}
	for _, want := range [][2]string{{"cluster_ready", "yes"}, {"cluster_state", "ok"}, {"master_link_status", "up"}} {
		if value, present := fields[want[0]]; present && value != want[1] {
			return fmt.Errorf("%v, has %s:%s", node, want[0], value)
		}
	}
	inSync, present := fields["cluster_my_shard_in_sync"]
	for _, other := range shard.members() {
		if present && !strings.Contains(inSync, other.id) {
			return fmt.Errorf("%v, is not in sync", other)
		}
	}
	return nil
}
