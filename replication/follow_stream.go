package replication

import (
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/shoal/shoal/replication/backlog"
	"github.com/shoal/shoal/replication/lineage"
	"github.com/shoal/shoal/replication/link"
)

const (
	// applyLagBytes is how much a replica acknowledges ahead of applying it. That
	// sets the time it needs before it can lead.
	applyLagBytes = 8 << 20
	// One slow command or huge value must not make the replica look dead, so up
	// to maxApplyLagBytes it still takes a batch every trickleEvery.
	maxApplyLagBytes = 64 << 20
	trickleEvery     = 50 * time.Millisecond
)

// stream takes in the log until the link breaks, and then applies the rest.
func (s *session) stream() error {
	n := s.n
	// A second cursor stays at the last whole entry, where a snapshot would be.
	cursor, whole := n.backlog.Open(n.backlog.End()), n.backlog.Open(n.backlog.End())
	arrived, consumed := newSignal(), newSignal()
	result := make(chan error, 1)
	go func() {
		err := s.apply(cursor, whole, arrived, consumed)
		if err != nil {
			s.hangUp(err)
		}
		result <- err
	}()

	s.streamed = true
	s.setState(LinkConnected)
	n.refreshRole()
	n.changed.raise()
	err := s.receive(cursor, arrived, consumed)
	s.hangUp(err)
	s.setState(LinkConnect)
	n.changed.raise()
	n.dropFeeds()

	close(arrived)
	applyErr := <-result
	n.cutLog(n.dropPending())
	cursor.Close()
	whole.Close()
	if applyErr != nil {
		n.disown(applyErr)
		return fmt.Errorf("%w: %w", errUnusable, applyErr)
	}
	return err
}

// disown gives up on data that the log could not be applied to.
func (n *Node) disown(cause error) {
	n.logger.Error("cannot apply the primary's log; asking for a full sync", zap.Error(cause))
	var line lineage.Lineage
	n.locked(func() { line = n.line.Unlogged() })
	err := n.setShort(true)
	if err == nil {
		err = n.setLineage(line)
	}
	if err != nil {
		n.locked(func() { n.line = line })
		n.breakLog(err)
	}
}

// receive writes and acknowledges the log, a batch of frames at a time.
func (s *session) receive(cursor *backlog.Cursor, arrived, consumed signal) error {
	n := s.n
	var lastAck time.Time
	var batch link.Log
	for acked := int64(link.None); ; {
		end, now := n.backlog.End(), time.Now()
		if err := n.writeNow(batch.Sync || n.syncEach.Load()); err != nil {
			return err
		}
		n.mu.Lock()
		s.up.heard = now
		n.commit(min(batch.Committed, end))
		n.advance()
		n.mu.Unlock()
		if end > acked || batch.Sync || now.Sub(lastAck) >= heartbeatEvery/2 || s.owesReport() {
			if err := s.acknowledge(); err != nil {
				return err
			}
			acked, lastAck = end, now
		}
		if cursor.Offset() < end {
			arrived.raise()
		}
		if err := s.awaitApplier(end, cursor, consumed); err != nil {
			return err
		}

		batch.Sync = false
		for more := true; more; more = s.conn.Ready() {
			frame, err := s.conn.ReadLog()
			if err != nil {
				return err
			}
			if frame.Offset != end {
				return fmt.Errorf("the primary sent offset %d to a log that ends at %d", frame.Offset, end)
			}
			end = n.backlog.Extend(frame.Data)
			s.received.Add(int64(len(frame.Data)))
			s.wanted.Store(frame.Report)
			batch.Committed, batch.Sync = frame.Committed, batch.Sync || frame.Sync
		}
	}
}

// awaitApplier holds the link back while cursor is too far behind end.
func (s *session) awaitApplier(end int64, cursor *backlog.Cursor, consumed signal) error {
	var trickle <-chan time.Time
	for limit := int64(applyLagBytes); end-cursor.Offset() > limit; {
		if trickle == nil {
			trickle = time.After(trickleEvery)
		}
		select {
		case <-consumed:
		case <-trickle:
			limit = maxApplyLagBytes
		case <-s.ctx.Done():
			return s.ctx.Err()
		}
	}
	return nil
}

// apply runs the log as it arrives. Once arrived is closed it runs the rest.
func (s *session) apply(cursor, whole *backlog.Cursor, arrived, consumed signal) error {
	n := s.n
	for open := true; open; {
		_, open = <-arrived
		for data := cursor.Peek(noLimit); len(data) > 0; data = cursor.Peek(noLimit) {
			if err := n.play(data); err != nil {
				return err
			}
			cursor.Skip(len(data))
			whole.Skip(int(n.applied.Load() - whole.Offset()))
			consumed.raise()
			if s.owesReport() {
				_ = s.acknowledge() // the receiver notices a broken link
			}
		}
	}
	return nil
}

func (s *session) owesReport() bool {
	wanted := s.wanted.Load()
	return wanted > s.reported.Load() && s.n.applied.Load() > s.reported.Load()
}

func (s *session) acknowledge() error {
	n := s.n
	ack := link.Ack{Synced: link.None, Applied: n.applied.Load(), Received: s.received.Load()}
	n.mu.Lock()
	if ack.Written = n.backlog.End(); n.logging {
		ack.Written, ack.Synced = n.written, n.synced
	}
	n.mu.Unlock()
	s.reported.Store(ack.Applied)
	return s.conn.SendAck(ack)
}
