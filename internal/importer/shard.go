package importer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/shoal/shoal/internal/hashslot"
	"github.com/shoal/shoal/internal/psync"
	"github.com/shoal/shoal/internal/rdb"
	"github.com/shoal/shoal/internal/remote"
	"github.com/shoal/shoal/internal/sleep"
)

// connections is how many a shard has to each of the target's primaries.
const connections = 4

// stage is how far a shard has come.
type stage = int32

const (
	copying stage = iota
	verifying
	// verified is the end or, under --follow, lasts while the shard follows.
	verified
)

// shard imports one part of the source: a file, a server, or a cluster's primary.
// One goroutine runs it, and others read only the atomic fields.
type shard struct {
	*importer
	slots hashslot.Set
	// partial is set unless it has every slot.
	partial bool
	writers []*writer
	// stale is set if the target may hold an earlier copy of the slots.
	stale bool
	follower

	address atomic.Pointer[string]
	// hangUp ends the link to the source.
	hangUp                          atomic.Pointer[context.CancelFunc]
	stage                           atomic.Int32
	total, copied, expired, checked atomic.Int64
	// applied is an offset in the source's stream, and lastWrite that of its last write.
	applied, lastWrite atomic.Int64

	cancel context.CancelFunc
	done   chan struct{}
}

func (im *importer) newShard(p part) *shard {
	s := &shard{importer: im, slots: p.slots, partial: p.slots != everySlot(), done: make(chan struct{})}
	s.address.Store(&p.address)
	for range connections {
		s.writers = append(s.writers, im.target.newWriter())
	}
	return s
}

func (s *shard) String() string { return *s.address.Load() }

func (s *shard) stop() {
	s.cancel()
	<-s.done
	for _, w := range s.writers {
		w.close()
	}
}

// importFile copies and verifies an RDB file.
func (s *shard) importFile(ctx context.Context, file io.ReaderAt) error {
	if err := s.replaceBy(ctx, file); err != nil {
		return err
	}
	if err := s.verifySnapshot(ctx, file); err != nil {
		return err
	}
	s.stage.Store(verified)
	return nil
}

// replaceBy makes the target's copy of the shard's slots equal to a snapshot.
func (s *shard) replaceBy(ctx context.Context, file io.ReaderAt) error {
	hadKeys := s.copied.Load() > 0 || s.lastWrite.Load() > 0
	survey, err := s.survey(ctx, file)
	if err != nil {
		return err
	}
	if s.stale && hadKeys && !s.expectsResync && len(survey.Keys) == 0 {
		return fmt.Errorf("%s has come back with no keys, so the target keeps its copy", s)
	}
	if s.stale {
		if err := s.target.purge(ctx, &s.slots, everyDB); err != nil {
			return fmt.Errorf("%s must be copied again, but %w", s, err)
		}
	}
	s.stale, s.follower = true, follower{}
	for _, counter := range []*atomic.Int64{&s.copied, &s.expired, &s.checked, &s.applied, &s.lastWrite} {
		counter.Store(0)
	}
	if err := s.copySnapshot(ctx, file, survey.Libraries); err != nil {
		return err
	}
	s.stage.Store(verifying)
	return nil
}

// lostLink is a failure of the source that another attempt may not meet.
type lostLink struct{ error }

func (e lostLink) Unwrap() error { return e.error }

// lost marks an error from the source, unless it is a refusal that will stand.
func lost(err error) error {
	refused, ok := errors.AsType[*remote.Refusal](err)
	if err == nil || ok && !strings.HasPrefix(refused.Reply, "-LOADING") && !strings.HasPrefix(refused.Reply, "-NOMASTERLINK") && !strings.HasPrefix(refused.Reply, "-BUSY") {
		return err
	}
	return lostLink{err}
}

// importServer reconnects until the import is over or fails for good.
func (s *shard) importServer(ctx context.Context) error {
	var reported string
	for alive := time.Now(); ; {
		attached, err := s.session(ctx)
		if attached {
			alive = time.Now()
		}
		if _, passing := errors.AsType[lostLink](err); !passing || ctx.Err() != nil {
			return err
		}
		if time.Since(alive) > patience {
			return fmt.Errorf("%s: %w", s, err)
		}
		if cause := err.Error(); cause != reported || attached {
			reported = cause
			s.say("%s: %s; connecting again", s, cause)
		}
		if err := sleep.For(ctx, 500*time.Millisecond); err != nil {
			return err
		}
	}
}

// session is one link to the source.
func (s *shard) session(ctx context.Context) (attached bool, err error) {
	linked, hangUp := context.WithCancel(ctx)
	defer hangUp()
	s.hangUp.Store(&hangUp)
	node := s.source.At(s.String())
	conn, err := dial(linked, node)
	if err != nil {
		return false, lost(err)
	}
	context.AfterFunc(linked, func() { conn.Close() })
	link, err := psync.Attach(conn, psync.Request{From: s.position, SnapshotOnly: !s.follows, Timeout: patience})
	if err != nil {
		return false, lost(fmt.Errorf("%s: %w", s, err))
	}
	var acked atomic.Int64
	if link.Full {
		s.position = psync.Position{}
		s.stage.Store(copying)
		file, err := download(link)
		if err != nil {
			return true, err
		}
		defer file.Close()
		if !s.follows {
			hangUp()
			return true, s.importFile(ctx, file)
		}
		spool, err := tempFile()
		if err != nil {
			return true, err
		}
		defer spool.Close()
		resume := link.SetAside(spool)
		go acknowledge(linked, link, &acked)
		err = s.replaceBy(ctx, file)
		if resume(); err != nil {
			return true, err
		}
		if header, err := rdb.NewReader(fromStart(file)); err == nil {
			s.db, _ = strconv.Atoi(header.Aux("repl-stream-db"))
		}
		file.Close()
	} else {
		go acknowledge(linked, link, &acked)
	}
	return true, s.follow(ctx, node, link, &acked)
}

func acknowledge(ctx context.Context, link *psync.Link, offset *atomic.Int64) {
	for link.Ack(offset.Load(), 0) == nil && sleep.For(ctx, time.Second) == nil {
	}
}

// tempFile has no name, so nothing is left behind.
func tempFile() (*os.File, error) {
	file, err := os.CreateTemp("", "shoal-import-")
	if err != nil {
		return nil, err
	}
	return file, os.Remove(file.Name())
}

func download(link *psync.Link) (*os.File, error) {
	file, err := tempFile()
	if err != nil {
		return nil, err
	}
	if err = link.ReadSnapshot(file); err == nil {
		return file, nil
	}
	if file.Close(); errors.As(err, new(*os.PathError)) {
		return nil, fmt.Errorf("%w; TMPDIR names the folder for the source's snapshot", err)
	}
	return nil, lost(err)
}
