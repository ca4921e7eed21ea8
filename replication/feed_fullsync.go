package replication

import (
	"context"
	"io"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/shoal/shoal/replication/folder"
	"github.com/shoal/shoal/replication/link"
)

const spillEvery = 20 * time.Millisecond

// fullSync sends a snapshot, and leaves the cursor where the replica is.
//
// The log that grows meanwhile would fill the backlog, and then either stop the
// writers or cost the replica its link and so another full sync. It overflows
// into a file instead.
func (f *feed) fullSync() error {
	n := f.n
	pinned := make(chan struct{})
	ctx, stop := context.WithCancel(f.ctx)
	overflow := spill{f: f}
	defer overflow.discard()
	var helpers sync.WaitGroup
	helpers.Go(func() { overflow.fill(ctx, pinned) })
	helpers.Go(func() { f.ping(ctx) })

	err := f.sendSnapshot(func(offset int64) {
		if f.cursor == nil && f.pin(offset) {
			close(pinned)
		}
	})
	if err == nil {
		err = n.until(f.ctx, f.streaming)
	}
	stop()
	helpers.Wait()
	if err != nil {
		return err
	}
	return overflow.drain()
}

// ping keeps the replica from timing out while the snapshot is made.
func (f *feed) ping(ctx context.Context) {
	ticker := time.NewTicker(heartbeatEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			if f.conn.SendPing() != nil {
				return
			}
		case <-ctx.Done():
			return
		}
	}
}

// sendSnapshot goes through a file, since writers pay in memory for as long as
// a snapshot is open. A node whose disk has failed sends straight to the link.
func (f *feed) sendSnapshot(pin func(offset int64)) error {
	n, out := f.n, link.SnapshotWriter{Conn: f.conn}
	file, err := folder.NewScratch(n.dir)
	if err == nil {
		defer file.Discard()
	}
	var diskFailed bool
	n.locked(func() { diskFailed = err != nil || n.diskErr() != nil || n.scratchFailed })
	var sink io.Writer = file
	if diskFailed {
		sink = out
	}

	if err := n.beginSnapshots(f.ctx); err != nil {
		return err
	}
	from, err := n.writeSnapshot(f.ctx, sink, pin)
	n.endSnapshots()
	if f.ctx.Err() == nil {
		n.locked(func() { n.scratchFailed = err != nil })
	}
	switch {
	case err != nil:
		return err
	case f.cursor == nil:
		return errRoleChanged
	case !n.opts.Cluster && from.term.leading:
		if err := n.untilCommitted(f.ctx, from.term, from.Offset); err != nil {
			return err
		}
	}
	if !diskFailed {
		if _, err := io.CopyBuffer(out, io.NewSectionReader(file, 0, file.Written()), make([]byte, link.MaxData)); err != nil {
			return err
		}
	}
	return out.Close()
}

// spill holds the part of the log that lies between a replica and its cursor.
type spill struct {
	f    *feed
	file *folder.Draft
	// The file holds the log from start on, and size bytes of it.
	start, size int64
	failed      bool
}

func (s *spill) discard() {
	if s.file != nil {
		s.file.Discard()
	}
}

// fill keeps the cursor from lagging until ctx ends.
func (s *spill) fill(ctx context.Context, pinned <-chan struct{}) {
	select {
	case <-pinned:
	case <-ctx.Done():
		return
	}
	ticker := time.NewTicker(spillEvery)
	defer ticker.Stop()
	for ctx.Err() == nil {
		if s.take(link.MaxData) {
			continue
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
		}
	}
}

// take moves up to limit bytes from the cursor to the file, if the cursor lags.
func (s *spill) take(limit int64) bool {
	n, cursor := s.f.n, s.f.cursor
	if s.failed || n.backlog.End()-cursor.Offset() <= n.Settings().BacklogLimitBytes/8 {
		return false
	}
	var err error
	if s.file == nil {
		s.file, err = folder.NewScratch(n.dir)
		s.start = cursor.Offset()
	}
	data := cursor.Peek(cursor.Offset() + limit)
	if err == nil {
		_, err = s.file.Write(data)
	}
	if err != nil {
		s.failed = true
		n.logger.Warn("cannot set the log aside during a full sync", s.f.field(), zap.Error(err))
		return false
	}
	s.size += int64(len(data))
	cursor.Skip(len(data))
	n.locked(n.advance)
	return true
}

// drain sends the file. It takes in one byte for every two that it sends, so it
// ends however fast the writers are: at worst they slow to half the link's speed.
func (s *spill) drain() error {
	var buffer []byte
	if s.size > 0 {
		buffer = make([]byte, link.MaxData)
	}
	for sent := int64(0); sent < s.size; {
		data := buffer[:min(link.MaxData, s.size-sent)]
		if _, err := s.file.ReadAt(data, sent); err != nil {
			return err
		}
		if err := s.f.sendOld(s.start+sent, data); err != nil {
			return err
		}
		if sent += int64(len(data)); sent < s.size {
			s.take(int64(len(data)) / 2)
		}
	}
	return nil
}
