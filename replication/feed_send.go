package replication

import (
	"runtime"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/shoal/shoal/replication/disklog"
	"github.com/shoal/shoal/replication/link"
)

// send brings the replica up to date and keeps it so.
func (f *feed) send(hello link.Hello) error {
	n := f.n
	var welcome link.Welcome
	var log *disklog.Log
	var t *term
	n.locked(func() {
		welcome, t = link.Welcome{Lineage: n.line, End: n.backlog.End()}, n.term
		if n.disk != nil {
			log = n.disk.log
		}
	})
	shared, related := welcome.Lineage.Shared(welcome.End, hello.Lineage, hello.End)
	welcome.Full = !related || shared != hello.End || !f.pin(hello.End) && (log == nil || !log.Holds(hello.End))
	if welcome.Full && hello.End > 0 {
		// What the replica would give up may be all that is left of a commit,
		// until this node has shown that it may serve.
		if err := n.until(f.ctx, func() bool { return t.leased }); err != nil {
			return err
		}
	}
	if err := f.conn.SendWelcome(welcome); err != nil {
		return err
	}
	n.logger.Info("a replica attached", f.field(), zap.Bool("full_sync", welcome.Full), zap.Int64("its_offset", hello.End))
	n.locked(func() {
		if !welcome.Full {
			n.partialSyncs++
			return
		}
		if n.fullSyncs++; len(hello.Lineage.Spans) > 0 {
			n.refusedPartialSyncs++
		}
	})
	var err error
	if welcome.Full {
		err = f.fullSync()
	} else {
		err = f.catchUp(log, hello.End)
	}
	if err != nil {
		return err
	}
	return f.stream()
}

// pin opens the cursor, if the backlog holds offset.
func (f *feed) pin(offset int64) bool {
	cursor := f.n.backlog.Open(offset)
	f.n.locked(func() { f.cursor = cursor })
	return cursor != nil
}

// catchUp sends from the disk what the backlog no longer holds.
func (f *feed) catchUp(log *disklog.Log, offset int64) error {
	n := f.n
	n.locked(func() { f.catchingUp = time.Now() })
	defer n.locked(func() { f.catchingUp = time.Time{} })
	for {
		// The backlog would keep moving out of reach, so the last stretch pins it.
		if f.cursor == nil && !f.pin(offset) && n.backlog.End()-offset <= n.Settings().BacklogLimitBytes/4 {
			f.pin(log.End())
		}
		limit := int64(noLimit)
		if f.cursor != nil {
			limit = f.cursor.Offset()
		}
		if offset == limit {
			return nil
		}
		from := offset
		err := log.Read(from, limit, func(data []byte) error {
			offset += int64(len(data))
			return f.sendOld(offset-int64(len(data)), data)
		})
		if err != nil {
			return err
		}
		if offset == from {
			return disklog.ErrNotHeld
		}
	}
}

// sendOld sends log bytes that do not come from the cursor.
func (f *feed) sendOld(offset int64, data []byte) error {
	n := f.n
	if !n.opts.Cluster {
		if err := n.until(f.ctx, func() bool { return n.commitPoint() >= offset+int64(len(data)) }); err != nil {
			return err
		}
	}
	for piece := range slices.Chunk(data, link.MaxData) {
		frame, _ := f.nextFrame(offset)
		frame.Data = piece
		if err := f.sendFrame(frame); err != nil {
			return err
		}
		offset += int64(len(piece))
	}
	return nil
}

// nextFrame returns a frame without data, and how far data may go. A standalone
// replica gets only what has committed, so it never holds a write that its
// primary could lose, and its reads need not wait.
func (f *feed) nextFrame(offset int64) (frame link.Log, limit int64) {
	n := f.n
	n.mu.Lock()
	defer n.mu.Unlock()
	frame = link.Log{Offset: offset, Committed: n.commitPoint(), Report: f.wantApplied}
	if n.opts.Cluster {
		return frame, noLimit
	}
	return frame, frame.Committed
}

func (f *feed) sendFrame(frame link.Log) error {
	f.n.mu.Lock()
	if f.wantSynced > 0 && f.wantSynced <= frame.Offset+int64(len(frame.Data)) {
		frame.Sync, f.wantSynced = true, 0
	}
	f.told = link.Log{Committed: frame.Committed, Report: frame.Report}
	f.n.mu.Unlock()
	return f.conn.SendLog(frame)
}

// stream sends the log as it grows.
func (f *feed) stream() error {
	n := f.n
	period := heartbeatEvery
	if n.opts.Cluster {
		period = pollEvery
	}
	poll := time.NewTicker(period)
	defer poll.Stop()
	beatPolls := int(heartbeatEvery / period)
	for quietPolls, due := 0, true; ; {
		for {
			frame, limit := f.nextFrame(f.cursor.Offset())
			if frame.Data = f.cursor.Peek(limit); len(frame.Data) == 0 && !due {
				break
			}
			if err := f.sendFrame(frame); err != nil {
				return err
			}
			f.cursor.Skip(len(frame.Data))
			quietPolls, due = 0, false
		}
		select {
		case <-f.wake:
			// Connections that are ready to run go first, and so share the frame.
			runtime.Gosched()
		case <-f.overdue:
			n.locked(func() {
				f.nudging = false
				due = f.told.Committed < n.commitPoint() || f.told.Report < f.wantApplied || f.wantSynced > 0
			})
		case <-poll.C:
			quietPolls++
			due = quietPolls >= beatPolls
		case <-f.ctx.Done():
			return f.ctx.Err()
		}
	}
}
