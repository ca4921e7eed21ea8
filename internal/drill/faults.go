package drill

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/shoal/shoal/internal/drill/traffic"
)

// fault is something that is done to a node and then undone.
type fault struct {
	name         string
	inject, heal step
	// shoalOnly marks a fault that needs DEBUG PARTITION.
	shoalOnly bool
	// fatal marks one that ends the process.
	fatal bool
}

type step func(r *run, ctx context.Context, node member) error

var (
	crash     = fault{name: "crash", fatal: true, inject: (*run).kill, heal: (*run).restart}
	restart   = fault{name: "restart", fatal: true, inject: steps((*run).kill, (*run).restart), heal: steps()}
	freeze    = fault{name: "freeze", inject: (*run).freeze, heal: (*run).thaw}
	busy      = fault{name: "busy", inject: (*run).occupy, heal: steps()}
	wipe      = fault{name: "wipe", fatal: true, inject: (*run).wipe, heal: (*run).rejoin}
	terminate = fault{name: "sigterm", fatal: true, inject: (*run).terminate, heal: (*run).restart}
	outside   = fault{name: "attach", inject: (*run).injectOutside, heal: (*run).healOutside}

	partition      = cut("partition", "to and from every node", everyone, everyone)
	partitionIn    = cut("partition-in", "from every node", everyone, nobody)
	partitionOut   = cut("partition-out", "to every node", nobody, everyone)
	partitionShard = cut("partition-shard", "within its shard", ownShard, ownShard)
)

// against returns the fault that a node gets: one that is spared freezes rather than ends.
func (r *run) against(node member, f fault) fault {
	if f.fatal && slices.Contains(r.spared, node.addr) {
		return freeze
	}
	return f
}

func steps(all ...step) step {
	return func(r *run, ctx context.Context, node member) error {
		for _, step := range all {
			if err := step(r, ctx, node); err != nil {
				return err
			}
		}
		return nil
	}
}

func (r *run) kill(_ context.Context, node member) error {
	server := r.servers[node.addr]
	if hasEnded(server) {
		return fmt.Errorf("%s has ended by itself:\n%s", node.addr, server.LogTail())
	}
	r.note("kill -9 %v", node)
	server.Kill()
	return nil
}

func (r *run) restart(_ context.Context, node member) error {
	r.note("start %s", node.addr)
	return r.servers[node.addr].Restart()
}

func (r *run) terminate(_ context.Context, node member) error {
	r.note("SIGTERM to %v", node)
	return r.servers[node.addr].Stop()
}

func (r *run) freeze(_ context.Context, node member) error {
	r.note("freeze %v", node)
	return r.servers[node.addr].Signal(syscall.SIGSTOP)
}

func (r *run) thaw(_ context.Context, node member) error {
	r.note("thaw %s", node.addr)
	return r.servers[node.addr].Signal(syscall.SIGCONT)
}

// occupy outlasts the default failover-timeout three times over.
func (r *run) occupy(ctx context.Context, node member) error {
	r.note("DEBUG SLEEP 1.5 on %v", node)
	// Under other faults the reply may be late, or the node may close its connections.
	if err := r.send(ctx, node.addr, "debug", "sleep", 1.5); traffic.IsReply(err) {
		return err
	}
	return nil
}

func (r *run) wipe(ctx context.Context, node member) error {
	if err := r.kill(ctx, node); err != nil {
		return err
	}
	r.note("empty the folder of %s", node.addr)
	if err := r.servers[node.addr].Wipe(); err != nil || r.peer {
		return err
	}
	return r.restart(ctx, node)
}

// rejoin starts a wiped Redis node only after the failover, and by hand: an empty
// node at the old address can keep the others from ever flagging the old one.
func (r *run) rejoin(ctx context.Context, node member) error {
	if !r.peer {
		return nil
	}
	if err := r.await(ctx, r.serves(node.shard)); err != nil {
		return err
	}
	return steps((*run).restart, (*run).readmit)(r, ctx, node)
}

func everyone(_, _ member) bool        { return true }
func nobody(_, _ member) bool          { return false }
func ownShard(node, other member) bool { return node.shard == other.shard }

// cut has a node drop its bus traffic from and to some others. Clients still reach it.
func cut(name, what string, from, to func(node, other member) bool) fault {
	return fault{
		name: name, shoalOnly: true,
		inject: func(r *run, ctx context.Context, node member) error {
			ids := func(match func(node, other member) bool) string {
				var ids []string
				for _, other := range r.members() {
					if other != node && match(node, other) {
						ids = append(ids, other.id)
					}
				}
				return strings.Join(ids, ",")
			}
			r.note("drop traffic %s at %v", what, node)
			return r.block(ctx, node, ids(from), ids(to))
		},
		heal: func(r *run, ctx context.Context, node member) error {
			r.note("reconnect %s", node.addr)
			return r.block(ctx, node, "", "")
		},
	}
}

// block asks until it is answered, since a primary that is deposed closes its connections.
func (r *run) block(ctx context.Context, node member, from, to string) error {
	return r.await(ctx, func() error {
		err := r.send(ctx, node.addr, "debug", "partition", from, to)
		if traffic.IsReply(err) {
			return final{err}
		}
		return err
	})
}

// killAll signals every node before waiting for any, so that none outlives another by much.
func (r *run) killAll() error {
	r.note("kill -9 every node")
	addrs := slices.DeleteFunc(slices.Clone(r.addrs), func(addr string) bool { return slices.Contains(r.spared, addr) })
	failures := make([]error, len(addrs))
	for i, addr := range addrs {
		failures[i] = r.servers[addr].Signal(syscall.SIGKILL)
	}
	if err := errors.Join(failures...); err != nil {
		return err
	}
	r.note("start every node")
	var starting sync.WaitGroup
	for i, addr := range addrs {
		starting.Go(func() { failures[i] = r.servers[addr].Restart() })
	}
	starting.Wait()
	return errors.Join(failures...)
}

// flood writes more than a stalled replica's socket can hold. Otherwise the
// kernel would deliver everything that the replica had missed.
func (r *run) flood(ctx context.Context, primary member) error {
	const megabytes = 12
	key, value := r.traffic.Stem(primary.shard)+":ballast", slices.Repeat([]byte{'x'}, 1<<20)
	for range megabytes {
		if err := r.await(ctx, func() error { return r.send(ctx, primary.addr, "set", key, value) }); err != nil {
			return err
		}
	}
	r.note("wrote %d MB to %s", megabytes, primary.addr)
	return r.await(ctx, func() error { return r.send(ctx, primary.addr, "del", key) })
}

func (r *run) injectOutside(ctx context.Context, node member) error {
	r.note("run --inject for %v", node)
	return r.shell(ctx, r.inject, node)
}

// healOutside runs even after Ctrl-C, since the cluster is not ours to leave broken.
func (r *run) healOutside(ctx context.Context, node member) error {
	if r.heal == "" {
		return nil
	}
	r.note("run --heal for %s", node.addr)
	return r.shell(context.WithoutCancel(ctx), r.heal, node)
}

// shell passes the node in the environment, so that what a server says never becomes code.
func (r *run) shell(ctx context.Context, script string, node member) error {
	ctx, cancel := context.WithTimeout(ctx, r.patience)
	defer cancel()
	host, port, _ := net.SplitHostPort(node.addr)
	command := exec.CommandContext(ctx, "sh", "-c", script)
	command.Env = append(os.Environ(), "DRILL_HOST="+host, "DRILL_PORT="+port, "DRILL_ID="+node.id)
	command.Stdout, command.Stderr = os.Stderr, os.Stderr
	command.SysProcAttr, command.WaitDelay = &syscall.SysProcAttr{Setpgid: true}, time.Second
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
	if err := command.Run(); err != nil {
		return fmt.Errorf("the command %q failed: %w", script, err)
	}
	return nil
}
