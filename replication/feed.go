package replication

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/shoal/shoal/replication/backlog"
	"github.com/shoal/shoal/replication/link"
)

const (
	heartbeatEvery = time.Second
	// pollEvery finds the entries of a writer that is too busy to Flush, before
	// the cluster blames the replica for lacking them.
	pollEvery = 100 * time.Millisecond
	// commitDelay is how long news of the commit point waits for data to ride on.
	commitDelay = 2 * time.Millisecond
	// handshakeTimeout bounds each side's wait for the other's first words.
	handshakeTimeout = 10 * time.Second
)

var (
	errRoleChanged = errors.New("the node's role changed")
	errReplaced    = errors.New("the replica opened a new link")
	errDropped     = errors.New("an operator closed the link")
)

type linkState struct {
	// serving is set while replicas may attach, and linked once the node has
	// had a replica or been one.
	serving, linked bool
	feeds           []*feed
	exports         []*export
	exporting       sync.WaitGroup
	upstream        *upstream
	failover        *failover
	// scratchFailed sends the next snapshot straight to its link.
	scratchFailed bool

	fullSyncs, partialSyncs, refusedPartialSyncs int64
}

// feed is a primary's side of one link.
type feed struct {
	Peer
	n      *Node
	conn   *link.Conn
	ctx    context.Context
	hangUp context.CancelCauseFunc
	wake   signal
	nudge  *time.Timer // raises overdue
	// overdue asks for a frame even if there is no data.
	overdue signal

	// Under n.mu.
	ack   link.Ack
	heard time.Time
	// catchingUp is since when the log has been coming from the disk, or zero.
	catchingUp time.Time
	// cursor is nil until the backlog is needed. Only the sender changes it.
	cursor *backlog.Cursor
	// The cursor has been at seenAt, with data ahead of it, since seenSince.
	seenAt    int64
	seenSince time.Time
	// The replica is to report once it has applied, and synced, this much.
	wantApplied, wantSynced int64
	nudging                 bool
	// told is what the replica was last sent.
	told link.Log
}

func (n *Node) feedOf(id string) *feed {
	for _, f := range n.feeds {
		if f.ID == id {
			return f
		}
	}
	return nil
}

func (f *feed) streaming() bool { return f.ack.Written != link.None }

func (f *feed) status() ReplicaStatus {
	return ReplicaStatus{Peer: f.Peer, Streaming: f.streaming(), Written: max(0, f.ack.Written), Received: f.ack.Received}
}

// noteCommit follows a move of the commit point. It needs n.mu.
func (f *feed) noteCommit() {
	switch {
	case !f.n.opts.Cluster:
		f.wake.raise()
	case !f.nudging:
		f.nudging = true
		f.nudge.Reset(commitDelay)
	}
}

// dropFeeds closes every link to a replica. Unless serving is off, more may come.
func (n *Node) dropFeeds() {
	n.locked(func() {
		for _, f := range n.feeds {
			f.hangUp(errRoleChanged)
		}
	})
	n.feeding.Wait()
}

// DropReplicas closes the links to replicas, which will dial again, and returns
// how many there were.
func (n *Node) DropReplicas() int {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, f := range n.feeds {
		f.hangUp(errDropped)
	}
	return len(n.feeds)
}

// ServeReplica implements Control.
func (n *Node) ServeReplica(conn net.Conn, peer Peer) {
	defer conn.Close()
	framed, hello, err := greet(conn)
	if err != nil {
		n.logger.Debug("a replica did not say hello", zap.Error(err))
		return
	}
	n.serve(framed, peer, hello)
}

func greet(conn net.Conn) (*link.Conn, link.Hello, error) {
	framed := link.New(conn)
	if err := conn.SetDeadline(time.Now().Add(handshakeTimeout)); err != nil {
		return nil, link.Hello{}, err
	}
	hello, err := framed.ReadHello()
	if err == nil && hello.Version != link.Version {
		err = fmt.Errorf("the replica speaks version %d, and the primary %d", hello.Version, link.Version)
		refuse(framed, err)
	}
	if err == nil {
		err = conn.SetDeadline(time.Time{})
	}
	return framed, hello, err
}

func refuse(conn *link.Conn, why error) {
	_ = conn.SendWelcome(link.Welcome{Refusal: why.Error()}) // the link closes either way
}

func (n *Node) serve(conn *link.Conn, peer Peer, hello link.Hello) {
	f := &feed{
		Peer: peer, n: n, conn: conn, wake: newSignal(), overdue: newSignal(), heard: time.Now(), seenAt: link.None,
		ack: link.Ack{Written: link.None, Synced: link.None, Applied: link.None},
	}
	f.nudge = time.AfterFunc(forever, f.overdue.raise)
	defer f.nudge.Stop()
	f.ctx, f.hangUp = context.WithCancelCause(n.ctx)
	defer f.hangUp(nil)
	if !n.addFeed(f) {
		refuse(conn, errors.New("the node is not a primary"))
		return
	}
	defer n.feeding.Done()
	context.AfterFunc(f.ctx, func() { conn.Close() })
	n.refreshRole()

	listening := make(chan struct{})
	go func() {
		defer close(listening)
		f.hangUp(f.listen())
	}()
	f.hangUp(f.send(hello))
	<-listening
	if f.cursor != nil {
		f.cursor.Close()
	}
	n.locked(func() {
		n.feeds = slices.DeleteFunc(n.feeds, func(other *feed) bool { return other == f })
		n.reconsider()
	})
	n.changed.raise()
	n.kick.raise()
	n.logger.Info("a replica's link closed", f.field(), zap.NamedError("cause", context.Cause(f.ctx)))
}

func (f *feed) field() zap.Field { return zap.Stringer("replica", Address{f.Host, f.Port}) }

func (n *Node) addFeed(f *feed) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	if !n.serving {
		return false
	}
	if old := n.feedOf(f.ID); old != nil {
		old.hangUp(errReplaced)
		n.feeds = slices.DeleteFunc(n.feeds, func(other *feed) bool { return other == old })
	}
	n.feeds, n.linked = append(n.feeds, f), true
	n.feeding.Add(1)
	n.reconsider()
	n.changed.raise()
	return true
}

// listen takes in acknowledgements.
func (f *feed) listen() error {
	n := f.n
	for {
		ack, err := f.conn.ReadAck()
		if err != nil {
			return err
		}
		if end := n.backlog.End(); max(ack.Written, ack.Synced, ack.Applied) > end {
			return fmt.Errorf("the replica acknowledged %+v of a log that ends at %d", ack, end)
		}
		now := time.Now()
		n.mu.Lock()
		was, before := f.streaming(), f.ack
		// Two of the replica's goroutines send them, so they may cross.
		f.ack = link.Ack{
			Written: max(before.Written, ack.Written), Synced: max(before.Synced, ack.Synced),
			Applied: max(before.Applied, ack.Applied), Received: max(before.Received, ack.Received),
		}
		f.heard = now
		began := !was && f.streaming()
		n.advance()
		n.mu.Unlock()
		if began {
			n.changed.raise()
			n.kick.raise()
		}
	}
}
