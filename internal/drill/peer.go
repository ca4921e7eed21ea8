package drill

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/shoal/shoal/internal/launch"
	"github.com/shoal/shoal/internal/remote"
)

// identify returns a server's name and version, and whether it is Redis or the like.
func identify(ctx context.Context, server string) (name string, peer bool, err error) {
	output, err := exec.CommandContext(ctx, server, "--version").Output()
	if err != nil {
		return "", false, fmt.Errorf("cannot run %s --version: %w", server, err)
	}
	name, _, _ = strings.Cut(strings.TrimSpace(string(output)), " sha=")
	name, _, _ = strings.Cut(name, ",")
	return strings.Replace(name, "server v=", "", 1), !strings.HasPrefix(name, "Shoal"), nil
}

// startPeers forms a Redis cluster as redis-cli would.
func (r *run) startPeers(ctx context.Context, dir string, ports []int, settings []string) error {
	const slotCount = 16384
	// By default a first sync waits five seconds for more replicas to come.
	base := []string{"--cluster-enabled", "yes", "--repl-diskless-sync-delay", "0"}
	if password := os.Getenv("SHOAL_PASSWORD"); password != "" {
		base = append(base, "--requirepass", password, "--masterauth", password)
	}
	for i, port := range ports {
		server, err := launch.Start(launch.Options{Binary: r.server, Port: port, Dir: filepath.Join(dir, strconv.Itoa(port)), Args: slices.Concat(base, settings)})
		if err != nil {
			return err
		}
		r.adopt(server)
		if err := r.send(ctx, server.Addr(), "cluster", "set-config-epoch", i+1); err != nil {
			return err
		}
		if i < shardCount {
			if err := r.send(ctx, server.Addr(), "cluster", "addslotsrange", i*slotCount/shardCount, (i+1)*slotCount/shardCount-1); err != nil {
				return err
			}
		}
	}
	for i, addr := range r.addrs {
		if err := r.meet(ctx, addr, r.addrs[:i]); err != nil {
			return err
		}
	}
	for shard, replica := range r.addrs[shardCount:] {
		if err := r.replicate(ctx, replica, shard*slotCount/shardCount); err != nil {
			return err
		}
	}
	return r.awaitGossip(ctx)
}

func (r *run) meet(ctx context.Context, addr string, others []string) error {
	for _, other := range others {
		host, port, _ := net.SplitHostPort(other)
		if err := r.send(ctx, addr, "cluster", "meet", host, port); err != nil {
			return err
		}
	}
	return nil
}

// replicate makes a node the replica of a slot's primary, once it has heard of that.
func (r *run) replicate(ctx context.Context, addr string, slot int) error {
	return r.await(ctx, func() error {
		view, err := r.viewFrom(ctx, addr)
		if err != nil {
			return err
		}
		return r.send(ctx, addr, "cluster", "replicate", view.Owner(slot).ID)
	})
}

// awaitGossip waits until every node knows every other's slots or primary. Redis's
// primaries vote only for a node that they know to be a replica.
func (r *run) awaitGossip(ctx context.Context) error {
	return r.await(ctx, func() error {
		for _, addr := range r.addrs {
			view, err := r.viewFrom(ctx, addr)
			if err != nil {
				return err
			}
			placed := slices.DeleteFunc(view, func(m remote.Member) bool { return m.Failed || m.Follows == "" && len(m.Slots) == 0 })
			if len(placed) < nodeCount {
				return fmt.Errorf("%s knows the place of only %d nodes", addr, len(placed))
			}
		}
		return nil
	})
}

// readmit does what an operator must when a Redis node has lost its folder.
func (r *run) readmit(ctx context.Context, node member) error {
	others := slices.DeleteFunc(slices.Clone(r.addrs), func(addr string) bool { return addr == node.addr })
	if err := r.meet(ctx, node.addr, others); err != nil {
		return err
	}
	if err := r.replicate(ctx, node.addr, r.slots[node.shard]); err != nil {
		return err
	}
	r.note("CLUSTER MEET and REPLICATE on %s", node.addr)
	return r.awaitGossip(ctx)
}
