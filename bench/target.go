package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/shoal/shoal/bench/load"
	"github.com/shoal/shoal/internal/launch"
)

// target is a contender that is running.
type target struct {
	contender
	nodes     []*node // The primary, then its replica.
	generator *load.Generator
}

type node struct {
	*launch.Server
	control *redis.Client
}

// startAll starts the contenders together, since a cluster takes seconds to form.
func startAll(contenders []contender) ([]*target, error) {
	targets, errs := make([]*target, len(contenders)), make([]error, len(contenders))
	var starting sync.WaitGroup
	for i, c := range contenders {
		targets[i] = &target{contender: c}
		starting.Go(func() { errs[i] = targets[i].blame(targets[i].start()) })
	}
	starting.Wait()
	if err := errors.Join(errs...); err != nil {
		closeAll(targets)
		return nil, err
	}
	return targets, nil
}

func closeAll(targets []*target) {
	for _, t := range targets {
		if t.generator != nil {
			t.generator.Close()
		}
		for _, n := range t.nodes {
			n.control.Close()
			n.Close()
		}
	}
}

func (t *target) primary() *node { return t.nodes[0] }

// blame adds the contender's name and log to an error.
func (t *target) blame(err error) error {
	switch {
	case err == nil:
		return nil
	case len(t.nodes) == 0:
		return fmt.Errorf("%s: %w", t.name, err)
	}
	return fmt.Errorf("%s: %w\nIts log ends:\n%s", t.name, err, t.primary().LogTail())
}

func (t *target) start() error {
	var err error
	if t.replicated {
		err = t.startShard()
	} else {
		err = t.addNode(0, *serverCPU, nil)
	}
	if err == nil {
		t.generator, err = load.Dial(t.primary().Port, *connections, *resp3)
	}
	return err
}

func (t *target) addNode(port, cpu int, args []string) error {
	server, err := launch.Start(launch.Options{Binary: t.binary, Port: port, Args: slices.Concat(t.args, args), CPUs: []int{cpu}})
	if err != nil {
		return err
	}
	control := redis.NewClient(&redis.Options{Addr: server.Addr(), Protocol: 2, ReadTimeout: time.Minute, DisableIdentity: true})
	t.nodes = append(t.nodes, &node{server, control})
	return nil
}

func (t *target) startShard() error {
	first, firstErr := launch.FreePort()
	second, secondErr := launch.FreePort()
	if err := errors.Join(firstErr, secondErr); err != nil {
		return err
	}
	args := []string{"--cluster-enabled", "yes"}
	if !t.isPeer {
		args = append(args, "--cluster-replicas", "1", "--cluster-seeds", fmt.Sprintf("127.0.0.1:%d,127.0.0.1:%d", first, second))
	}
	if err := errors.Join(t.addNode(first, *serverCPU, args), t.addNode(second, *loadCPU, args)); err != nil {
		return err
	}
	ctx := context.Background()
	primary, replica := t.nodes[0].control, t.nodes[1].control
	if t.isPeer {
		id, err := primary.ClusterMyID(ctx).Result()
		err = errors.Join(err, primary.ClusterAddSlotsRange(ctx, 0, 16383).Err(), replica.ClusterMeet(ctx, "127.0.0.1", strconv.Itoa(first)).Err())
		if err != nil {
			return err
		}
		if err := eventually(func() error { return replica.ClusterReplicate(ctx, id).Err() }); err != nil {
			return err
		}
	}
	return eventually(func() error { return errors.Join(primary.Del(ctx, "probe").Err(), t.checkReplica()) })
}

// checkReplica fails if the figures would be those of a primary on its own.
func (t *target) checkReplica() error {
	if !t.replicated {
		return nil
	}
	return t.primary().expectInfo("replication", "state=online")
}

func (n *node) expectInfo(section string, wanted ...string) error {
	info, err := n.control.Info(context.Background(), section).Result()
	for _, text := range wanted {
		if err == nil && !strings.Contains(info, text) {
			err = fmt.Errorf("INFO lacks %q:\n%s", text, info)
		}
	}
	return err
}

// eventually retries until try succeeds, for up to a minute.
func eventually(try func() error) error {
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		if err := try(); err == nil || time.Now().After(deadline) {
			return err
		}
	}
}

// preload does what a workload asks for beforehand.
func (t *target) preload(w workload, items int) error {
	for _, job := range []load.Job{
		{Commands: []string{w.first}, Items: 1, Depth: 1, Once: true},
		{Commands: []string{w.setup}, Items: *connections, Depth: 1, Once: true},
		{Commands: slices.DeleteFunc([]string{w.fill, w.then}, func(c string) bool { return c == "" }), Items: items, CollectionSize: w.collectionSize, Depth: max(1, min(64, 1<<20 / *valueBytes)), Once: true, MayRefuse: w.mayRefuse},
	} {
		if len(job.Commands) == 0 || job.Commands[0] == "" {
			continue
		}
		if _, err := t.generator.Run(context.Background(), job); err != nil {
			return err
		}
	}
	if w.listeners > 0 {
		if err := t.generator.Subscribe(t.primary().Port, w.listeners, channel, *resp3); err != nil {
			return err
		}
	}
	return t.settle()
}

// settle waits, for a few seconds at most, until the nodes have finished the
// work that they put off, which would otherwise go uncounted and slow a rival.
func (t *target) settle() error {
	const window = 20 * time.Millisecond
	before := -time.Hour
	for range 500 {
		var used time.Duration
		for _, n := range t.nodes {
			cpu, err := cpuTime(n.PID())
			if err != nil {
				return err
			}
			used += cpu
		}
		if used-before < window/5 {
			break
		}
		before = used
		time.Sleep(window)
	}
	return nil
}
