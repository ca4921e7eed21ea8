// Package localcluster runs a whole cluster on this machine, as child processes.
package localcluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/shoal/shoal/internal/config"
	"github.com/shoal/shoal/internal/health"
	"github.com/shoal/shoal/internal/launch"
)

const (
	maxNodes     = 100
	readyTimeout = time.Minute
)

// Options describe a cluster.
type Options struct {
	Binary string
	// Ports has one port for each node. The first nodes start as the primaries.
	Ports    []int
	Replicas int
	// HTTPPort is the first node's, and the others follow it. Zero means none.
	HTTPPort int
	// Dir gets a folder for each node, named by its port.
	Dir string
	// Args are more settings for every node.
	Args []string
}

// Cluster is the running nodes.
type Cluster struct {
	Nodes    []*launch.Server
	password string
}

// Start returns once every node serves.
func Start(ctx context.Context, options Options) (*Cluster, error) {
	seeds := make([]string, len(options.Ports))
	for i, port := range options.Ports {
		seeds[i] = "127.0.0.1:" + strconv.Itoa(port)
	}
	args := slices.Concat([]string{
		"--cluster-enabled", "yes", "--cluster-seeds", strings.Join(seeds, ","), "--cluster-replicas", strconv.Itoa(options.Replicas),
	}, options.Args)
	settings, err := config.FromArgs(args)
	if err != nil {
		return nil, err
	}
	c, failures := &Cluster{make([]*launch.Server, len(seeds)), settings.RequirePass}, make([]error, len(seeds))
	var starting sync.WaitGroup
	for i, port := range options.Ports {
		args := args
		if options.HTTPPort != 0 {
			args = append(slices.Clip(args), "--http-port", strconv.Itoa(options.HTTPPort+i))
		}
		starting.Go(func() {
			c.Nodes[i], failures[i] = launch.Start(launch.Options{
				Binary: options.Binary, Port: port, Dir: filepath.Join(options.Dir, strconv.Itoa(port)), Args: args,
				Env: []string{"SHOAL_PASSWORD=" + os.Getenv("SHOAL_PASSWORD")},
			})
		})
	}
	starting.Wait()
	c.Nodes = slices.DeleteFunc(c.Nodes, func(node *launch.Server) bool { return node == nil })
	if err = cmp.Or(failures...); err == nil {
		err = c.AwaitReady(ctx)
	}
	if err != nil {
		_ = c.Stop()
		return nil, err
	}
	return c, nil
}

// AwaitReady returns once every node serves, and every replica is in sync.
func (c *Cluster) AwaitReady(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, readyTimeout)
	defer cancel()
	for _, node := range c.Nodes {
		if err := c.awaitNode(ctx, node); err != nil {
			return err
		}
	}
	return nil
}

func (c *Cluster) awaitNode(ctx context.Context, node *launch.Server) error {
	for {
		client := health.ConnectWith(node.Addr(), c.password)
		err := health.Check(context.WithoutCancel(ctx), client)
		if _ = client.Close(); err == nil {
			return nil
		}
		select {
		case <-node.Exited():
			return fmt.Errorf("the node at %s ended:\n%s", node.Addr(), node.LogTail())
		case <-ctx.Done():
			return fmt.Errorf("the node at %s is not ready (its log is in %s): %w", node.Addr(), node.Dir, err)
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// Stop shuts down the nodes that still run.
func (c *Cluster) Stop() error {
	failures := make([]error, len(c.Nodes))
	var stopping sync.WaitGroup
	for i, node := range c.Nodes {
		select {
		case <-node.Exited():
		default:
			stopping.Go(func() { failures[i] = node.Stop() })
		}
	}
	stopping.Wait()
	return errors.Join(failures...)
}

// ports checks a layout, and returns its nodes' ports.
func ports(first, shards, replicas int) ([]int, error) {
	const lastPort = 65535 - config.BusPortOffset
	switch {
	case shards < 1:
		return nil, errors.New("--shards must be at least 1")
	case replicas < 0:
		return nil, errors.New("--replicas cannot be negative")
	case shards > maxNodes || replicas >= maxNodes || shards*(replicas+1) > maxNodes:
		return nil, fmt.Errorf("a local cluster has at most %d nodes", maxNodes)
	}
	all := make([]int, shards*(replicas+1))
	if first < 1 || first > lastPort-len(all)+1 {
		return nil, fmt.Errorf("--port must be from 1 to %d, since each node also uses its port plus %d", lastPort-len(all)+1, config.BusPortOffset)
	}
	for i := range all {
		all[i] = first + i
	}
	return all, nil
}
