package replication

import (
	"context"
	"errors"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/replication/lineage"
)

// FailoverOptions are the arguments of a standalone node's FAILOVER.
type FailoverOptions struct {
	// To is the replica to promote. The zero Address means the first to catch up.
	To Address
	// Timeout, unless zero, ends the wait for it: with an abort, or with Force by
	// promoting it as it is.
	Timeout time.Duration
	Force   bool
}

// failover is a FAILOVER in progress.
type failover struct {
	abort context.CancelFunc
	done  chan struct{}
	// promoting is set, under mu, once the wait for the replica is over.
	promoting bool
}

const errFailoverInCluster engine.Error = "ERR FAILOVER not allowed in cluster mode."

// Failover starts to hand the lead to a replica, pausing writes meanwhile.
func (n *Node) Failover(opts FailoverOptions) error {
	n.turn.Lock()
	defer n.turn.Unlock()
	ctx, abort := context.WithCancel(n.ctx)
	job := &failover{abort: abort, done: make(chan struct{})}
	var err error
	n.locked(func() {
		if err = n.checkFailover(opts); err == nil {
			n.failover = job
		}
	})
	if err != nil {
		abort()
		return err
	}
	n.Pause(true)
	go func() {
		defer close(job.done)
		defer abort()
		if err := n.handOver(ctx, job, opts); err != nil {
			n.logger.Warn("FAILOVER was aborted", zap.Error(err))
		}
		n.locked(func() { n.failover = nil })
	}()
	return nil
}

func (n *Node) checkFailover(opts FailoverOptions) error {
	target := slices.IndexFunc(n.feeds, func(f *feed) bool { return Address{f.Host, f.Port} == opts.To })
	switch named := opts.To != (Address{}); {
	case n.opts.Cluster:
		return errFailoverInCluster
	case n.failover != nil:
		return engine.Error("ERR FAILOVER already in progress.")
	case !n.term.leading:
		return engine.Error("ERR FAILOVER is not valid when server is a replica.")
	case len(n.feeds) == 0:
		return engine.Error("ERR FAILOVER requires connected replicas.")
	case opts.Force && (!named || opts.Timeout == 0):
		return engine.Error("ERR FAILOVER with force option requires both a timeout and target HOST and IP.")
	case named && target < 0:
		return engine.Error("ERR FAILOVER target HOST and PORT is not a replica.")
	case named && !n.feeds[target].streaming():
		return engine.Error("ERR FAILOVER target replica is not online.")
	}
	return nil
}

// AbortFailover is FAILOVER ABORT.
func (n *Node) AbortFailover() error {
	var job *failover
	n.locked(func() { job = n.failover })
	switch {
	case n.opts.Cluster:
		return errFailoverInCluster
	case job == nil:
		return engine.Error("ERR No failover in progress.")
	}
	job.abort()
	<-job.done
	return nil
}

func (n *Node) handOver(ctx context.Context, job *failover, opts FailoverOptions) error {
	patience := ctx
	if opts.Timeout > 0 {
		var cancel context.CancelFunc
		patience, cancel = context.WithTimeout(ctx, opts.Timeout)
		defer cancel()
	}
	target := opts.To
	err := n.until(patience, func() bool {
		return slices.ContainsFunc(n.feeds, func(f *feed) bool {
			at := Address{f.Host, f.Port}
			ready := f.ack.Written == n.backlog.End() && (opts.To == at || opts.To == Address{})
			if ready {
				target = at
			}
			return ready
		})
	})
	if err != nil && (!opts.Force || ctx.Err() != nil) {
		n.Pause(false)
		return err
	}

	n.turn.Lock()
	n.locked(func() { job.promoting = true })
	up := n.followAddress(target, true)
	n.turn.Unlock()
	var rejected bool
	err = n.until(ctx, func() bool {
		rejected = up.rejected
		return rejected || !up.promote
	})
	if err == nil && !rejected {
		return nil
	}
	if err == nil {
		err = errors.New("the replica refused or could not be reached")
	}
	n.turn.Lock()
	defer n.turn.Unlock()
	return errors.Join(err, n.leadAlone(lineage.Lineage.Begin))
}
