package replication

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/shoal/shoal/replication/folder"
	"github.com/shoal/shoal/replication/lineage"
	"github.com/shoal/shoal/replication/link"
)

// newIncoming starts the file for a primary's snapshot.
func (n *Node) newIncoming() (file *folder.Draft, logging bool, err error) {
	n.locked(func() { logging = n.logging })
	if logging {
		file, err = n.store.NewSnapshot()
	} else {
		file, err = folder.NewScratch(n.dir)
	}
	if err != nil {
		return nil, false, fmt.Errorf("%w: %w", errUnusable, err)
	}
	return file, logging, nil
}

// fullSync takes the whole snapshot in before it touches the data it has.
func (s *session) fullSync() error {
	n := s.n
	s.setState(LinkSync)
	file, logging, err := n.newIncoming()
	if err != nil {
		return err
	}
	defer file.Discard()

	ctx, stop := context.WithCancel(s.ctx)
	defer stop()
	go s.reportProgress(ctx)
	sink := &notingWriter{Draft: file}
	err = s.conn.ReadSnapshot(sink, func(size int) {
		s.received.Add(int64(size))
		n.locked(func() { s.up.heard = time.Now() })
	})
	if sink.err != nil {
		return fmt.Errorf("%w: %w", errUnusable, sink.err)
	}
	if err != nil {
		return err
	}
	return s.install(file, logging, nil)
}

// notingWriter tells a failure of the disk from one of the link.
type notingWriter struct {
	*folder.Draft
	err error
}

func (w *notingWriter) Write(p []byte) (n int, err error) {
	n, w.err = w.Draft.Write(p)
	return n, w.err
}

func (s *session) reportProgress(ctx context.Context) {
	ticker := time.NewTicker(pollEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		ack := link.Ack{Written: link.None, Synced: link.None, Applied: link.None, Received: s.received.Load()}
		if s.conn.SendAck(ack) != nil {
			return
		}
	}
}

// install replaces the data by a snapshot. Only Close interrupts it, so that a
// change of role finds either the old data or the new. A snapshot of Redis's needs
// to be given its place in the log.
func (s *session) install(file *folder.Draft, durable bool, given *origin) error {
	n := s.n
	if err := n.beginSnapshots(s.ctx); err != nil {
		return err
	}
	defer n.endSnapshots()
	var logging bool
	if n.locked(func() { logging = n.logging }); logging != durable {
		return errors.New("appendonly changed during a full sync")
	}
	if err := n.Sync(); err != nil {
		return err
	}
	n.startLoading()
	n.storing.Lock()
	n.closeDisk()
	n.storing.Unlock()
	n.keys.Clear()
	from, err := n.loadSnapshot(n.ctx, file)
	if given != nil {
		from = *given
	}
	if err == nil && from.Lineage.At(from.Offset).ID == "" {
		err = errors.New("it does not say where in the log it belongs")
	}
	if err != nil {
		n.restore(logging)
		return fmt.Errorf("%w: loading its snapshot: %w", errUnusable, err)
	}
	n.moveTo(from.Mark, s.adopt(from.Lineage))
	if logging {
		n.storing.Lock()
		err = n.replaceLog(file, from.Mark, n.backlog.Open(from.Offset))
		n.storing.Unlock()
	}
	n.finishLoading()
	n.locked(func() { n.savedChanges -= n.keysLoaded }) // the dump file lacks them
	n.refreshRole()
	n.logger.Info("loaded the primary's snapshot", zap.Int64("bytes", file.Written()), zap.Int64("offset", from.Offset))
	return err
}

// restore goes back to the data on disk after a snapshot failed to load.
func (n *Node) restore(logging bool) {
	n.keys.Clear()
	if n.ctx.Err() != nil {
		return
	}
	if logging {
		recovery, err := n.loadLog(n.ctx)
		if err != nil {
			n.logger.Error("cannot reload the log; serving nothing until a full sync succeeds", zap.Error(err))
			n.moveTo(origin{}.Mark, lineage.New())
			return
		}
		n.resumeLog(recovery)
	} else {
		n.moveTo(origin{}.Mark, lineage.New())
	}
	n.finishLoading()
	n.refreshRole()
}
