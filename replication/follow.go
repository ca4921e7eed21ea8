package replication

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/shoal/shoal/internal/psync"
	"github.com/shoal/shoal/internal/remote"
	"github.com/shoal/shoal/internal/sleep"
	"github.com/shoal/shoal/replication/lineage"
	"github.com/shoal/shoal/replication/link"
)

const (
	minRedial = 10 * time.Millisecond
	// A cluster's primary may be only moments from leading.
	maxClusterRedial = 100 * time.Millisecond
	maxRedial        = time.Second
	// Full syncs that cannot be used are spaced further and further apart.
	minResync, maxResync = time.Second, 5 * time.Minute
)

// errUnusable marks what another attempt is unlikely to cure.
var errUnusable = errors.New("the primary's data cannot be used")

// upstream is a replica's side of the link, across reconnections.
type upstream struct {
	Source
	// promote asks the source, a replica of this node, to lead.
	promote bool
	cancel  context.CancelFunc
	done    chan struct{}

	// Under n.mu.
	state LinkState
	// streamed is set once the link has been up.
	streamed bool
	// asked is set once the source may have been promoted, and rejected once it
	// is known that it was not.
	asked, rejected bool
	// guarded is set while an unrelated or older data set is being turned down.
	guarded bool
	// isRedis is set if the source is Redis or Valkey, and redis is then how much
	// of its stream the log holds.
	isRedis bool
	redis   psync.Position
	// failure is why the link is down.
	failure          error
	heard, downSince time.Time
	hangUp           context.CancelCauseFunc // nil between links
}

func (n *Node) streaming() bool { return n.upstream != nil && n.upstream.state == LinkConnected }

// DropPrimary is DropReplicas for the link to the node's primary.
func (n *Node) DropPrimary() int {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.upstream == nil || n.upstream.hangUp == nil {
		return 0
	}
	n.upstream.hangUp(errDropped)
	return 1
}

// follow needs turn.
func (n *Node) follow(up *upstream) {
	n.stepDown()
	ctx, cancel := context.WithCancel(n.ctx)
	up.cancel, up.done, up.state = cancel, make(chan struct{}), LinkConnect
	n.locked(func() {
		n.upstream, n.linked, n.handover = up, true, handover{}
		n.reconsider()
	})
	n.logger.Info("following", zap.Stringer("primary", Address{up.Host, up.Port}))
	go func() {
		defer close(up.done)
		n.keepLinked(ctx, up)
	}()
}

func (n *Node) keepLinked(ctx context.Context, up *upstream) {
	redial, resync, longest := minRedial, minResync, maxRedial
	if n.opts.Cluster {
		longest = maxClusterRedial
	}
	var reported string
	for {
		s := &session{n: n, up: up}
		err := s.run(ctx)
		if ctx.Err() != nil {
			return
		}
		halted := errors.Is(err, errHalted)
		if n.locked(func() { up.failure, up.guarded = err, up.guarded || halted }); halted {
			n.logger.Error("cannot follow the primary", zap.Stringer("primary", Address{up.Host, up.Port}), zap.Error(err))
			return
		}
		if s.streamed {
			redial, reported = minRedial, ""
		}
		pause := redial
		redial = min(2*redial, longest)
		if errors.Is(err, errUnusable) {
			pause, resync = resync, min(2*resync, maxResync)
		}
		if cause := rootCause(err); cause != reported {
			reported = cause
			n.logger.Warn("no link to the primary", zap.Stringer("primary", Address{up.Host, up.Port}), zap.Error(err))
		}
		if sleep.For(ctx, pause) != nil {
			return
		}
	}
}

// session is one connection to the primary.
type session struct {
	n        *Node
	up       *upstream
	conn     *link.Conn
	ctx      context.Context
	hangUp   context.CancelCauseFunc
	streamed bool

	received atomic.Int64
	// The primary wants to hear once wanted is applied, and has heard of reported.
	wanted, reported atomic.Int64
}

func (s *session) setState(state LinkState) {
	n, up := s.n, s.up
	n.locked(func() {
		if up.state == LinkConnected {
			up.downSince = time.Now()
		}
		up.state, up.heard, up.hangUp = state, time.Now(), s.hangUp
		if state == LinkConnect {
			up.hangUp = nil
		}
		n.serving = state == LinkConnected && !n.opts.Cluster
		up.streamed = up.streamed || state == LinkConnected
		n.advance()
	})
}

func (s *session) run(ctx context.Context) error {
	n := s.n
	s.ctx, s.hangUp = context.WithCancelCause(ctx)
	defer s.hangUp(nil)
	var stuck error
	if n.locked(func() { stuck = n.diskStuck() }); stuck != nil {
		return stuck
	}
	s.setState(LinkConnecting)
	defer s.setState(LinkConnect)
	conn, err := s.up.Dial(s.ctx)
	isRedis := errors.Is(err, remote.ErrUnknownCommand) && !s.up.promote
	if isRedis || err == nil {
		n.locked(func() {
			if s.up.isRedis = isRedis; !isRedis {
				s.up.redis = psync.Position{}
			}
		})
	}
	if isRedis {
		return s.end(s.followRedis())
	}
	if err != nil {
		n.locked(func() { s.up.rejected = !s.up.asked })
		return err
	}
	defer conn.Close()
	context.AfterFunc(s.ctx, func() { conn.Close() })
	s.conn = link.New(conn)

	if err = s.join(); err == nil {
		err = s.stream()
	}
	return s.end(err)
}

// end returns why the link broke.
func (s *session) end(err error) error {
	if errors.Is(err, errUnusable) || errors.Is(err, errHalted) {
		return err
	}
	s.hangUp(err)
	return context.Cause(s.ctx)
}

// join makes this node's log a prefix of the primary's.
func (s *session) join() error {
	n, up := s.n, s.up
	hello := link.Hello{Version: link.Version, End: n.backlog.End(), ID: n.id}
	n.locked(func() {
		hello.Lineage, hello.Port, hello.Promote = n.line, n.settings.Port, up.promote
		up.asked = true
	})
	if err := s.conn.SendHello(hello); err != nil {
		return err
	}
	welcome, err := s.conn.ReadWelcome()
	if err != nil {
		return err
	}
	n.locked(func() { up.rejected, up.promote = welcome.Refusal != "", up.promote && welcome.Refusal != "" })
	if err := s.vet(hello, welcome); err != nil {
		return err
	}
	if welcome.Full {
		return s.fullSync()
	}
	return n.setLineage(s.adopt(welcome.Lineage))
}

// adopt returns the primary's lineage as this node keeps it.
func (s *session) adopt(line lineage.Lineage) lineage.Lineage {
	if line.Upstream = ""; !s.n.opts.Cluster {
		line.Upstream = Address{s.up.Host, s.up.Port}.String()
	}
	return line
}

// vet decides whether to take what the primary offers.
func (s *session) vet(hello link.Hello, welcome link.Welcome) error {
	n, ours, theirs := s.n, hello.Lineage, welcome.Lineage
	if welcome.Refusal != "" {
		return fmt.Errorf("it refused: %.200s", welcome.Refusal)
	}
	shared, related := theirs.Shared(welcome.End, ours, hello.End)
	continues := related && shared == hello.End
	epoch, ownEpoch := theirs.At(welcome.End).Epoch, ours.At(hello.End).Epoch
	// Where settings allow a loss, a primary that has lost its last writes is routine.
	// And whoever promotes a replica has chosen its copy.
	settings := n.Settings()
	durable := settings.AppendOnly && (settings.AppendFsync == FsyncAuto || settings.AppendFsync == FsyncAlways)
	setBack := related && !continues && durable && !theirs.Fork(ours).Promoted
	guarded := (ours.History != theirs.History || setBack) && ours.Upstream != "" && ours.Upstream == s.adopt(theirs).Upstream && n.keys.KeyCount() > 0
	n.locked(func() { s.up.guarded = guarded })
	switch {
	case !welcome.Full && !continues:
		return errors.New("it offered to continue a log that is not its own")
	case epoch < s.up.Epoch:
		return fmt.Errorf("it leads in epoch %d, before %d", epoch, s.up.Epoch)
	case n.opts.Cluster && !continues && ours.History == theirs.History && epoch < ownEpoch:
		return fmt.Errorf("it leads in epoch %d, and this log has reached %d", epoch, ownEpoch)
	case guarded:
		return s.errGuarded()
	case !continues && ours.History == theirs.History:
		n.logger.Warn("giving up the writes that the primary lacks", zap.Int64("log_bytes", hello.End-shared))
	}
	return nil
}

func (s *session) errGuarded() error {
	return fmt.Errorf("%w: it has lost or replaced its data, so this replica is keeping its own. "+
		"Run REPLICAOF NO ONE here to serve this copy, or REPLICAOF %s %d to give it up", errUnusable, s.up.Host, s.up.Port)
}
