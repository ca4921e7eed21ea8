package replication

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/shoal/shoal/internal/effects"
	"github.com/shoal/shoal/internal/psync"
	"github.com/shoal/shoal/internal/rdb"
	"github.com/shoal/shoal/replication/aof"
	"github.com/shoal/shoal/replication/disklog"
	"github.com/shoal/shoal/replication/folder"
	"github.com/shoal/shoal/replication/lineage"
)

// errHalted ends a link for good, since every attempt would cost the primary a
// full sync and fail in the same way.
var errHalted = errors.New("stopped following until REPLICAOF is repeated")

// redisSession follows a Redis or Valkey server. That has a stream with offsets of
// its own, so this node writes its log as a primary would, from what it applies.
type redisSession struct {
	*session
	link *psync.Link
	// applied is the offset in the primary's stream.
	applied, synced atomic.Int64
}

func (s *session) followRedis() error {
	n, up, settings := s.n, s.up, s.n.Settings()
	conn, err := n.Dial(s.ctx, Address{up.Host, up.Port})
	if err != nil {
		return err
	}
	defer conn.Close()
	context.AfterFunc(s.ctx, func() { conn.Close() })
	request := psync.Request{Port: settings.Port, Timeout: settings.Timeout}
	n.locked(func() { request.From = up.redis })
	r := &redisSession{session: s}
	if r.link, err = psync.Attach(conn, request); err != nil {
		return err
	}
	if r.link.Full {
		spool, err := folder.NewScratch(n.dir)
		if err != nil {
			return fmt.Errorf("%w: %w", errUnusable, err)
		}
		defer spool.Discard()
		if err := r.fullSync(spool); err != nil {
			return err
		}
	}
	return r.stream()
}

func (r *redisSession) fullSync(spool *folder.Draft) error {
	n := r.n
	r.setState(LinkSync)
	file, logging, err := n.newIncoming()
	if err != nil {
		return err
	}
	defer file.Discard()
	sink := &notingWriter{Draft: file}
	if err := r.link.ReadSnapshot(sink); sink.err != nil {
		return fmt.Errorf("%w: %w", errUnusable, sink.err)
	} else if err != nil {
		return err
	}
	defer r.link.SetAside(spool)()
	ctx, stop := context.WithCancel(r.ctx)
	defer stop()
	go r.keepAcknowledging(ctx)

	db, err := r.vet(file)
	if err != nil {
		return err
	}
	var line lineage.Lineage
	end := n.backlog.End()
	n.locked(func() { line, r.up.redis = n.line.Unlogged().Begin(n.line.At(noLimit).Epoch+1, end), psync.Position{} })
	err = r.install(file, logging, &origin{Mark: disklog.Mark{Offset: end, DB: db}, Lineage: line})
	if errors.Is(err, errUnusable) && n.ctx.Err() == nil {
		return fmt.Errorf("%w: %w", errHalted, err)
	}
	return err
}

// vet reads a snapshot before it replaces any data, and returns the database
// that the stream starts in.
func (r *redisSession) vet(file folder.File) (db int, err error) {
	n := r.n
	content, err := folder.Reader(file)
	if err != nil {
		return 0, err
	}
	header, err := rdb.NewReader(content)
	if err != nil {
		return 0, fmt.Errorf("%w: its snapshot: %w", errHalted, err)
	}
	if err := n.store.Update(func(m *disklog.Manifest) { m.RedisFormat = header.Version() }); err != nil {
		return 0, err
	}
	db, _ = strconv.Atoi(header.Aux("repl-stream-db"))
	if n.keys.KeyCount() == 0 {
		return max(db, 0), nil
	}
	if content, err = folder.Reader(file); err != nil {
		return 0, err
	}
	survey, err := rdb.Check(content)
	if err != nil {
		return 0, fmt.Errorf("%w: its snapshot: %w", errHalted, err)
	}
	var emptied bool
	n.locked(func() {
		emptied = len(survey.Keys) == 0 && n.line.Upstream == r.adopt(n.line).Upstream && r.up.redis.ID != r.link.ID
		r.up.guarded = emptied
	})
	if emptied {
		return 0, r.errGuarded()
	}
	return max(db, 0), nil
}

func (r *redisSession) keepAcknowledging(ctx context.Context) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for r.link.Ack(r.applied.Load(), r.synced.Load()) == nil {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		var syncs bool
		r.n.locked(func() { syncs = r.n.logging && r.n.settings.AppendFsync != FsyncNo })
		if applied := r.applied.Load(); syncs && applied > r.synced.Load() && r.n.Sync() == nil {
			r.synced.Store(applied)
		}
	}
}

// stream applies and logs the primary's commands until the link breaks.
func (r *redisSession) stream() error {
	n := r.n
	r.advanceTo(r.link.Offset)
	ctx, stop := context.WithCancel(r.ctx)
	defer stop()
	go r.keepAcknowledging(ctx)
	r.streamed = true
	r.setState(LinkConnected)
	n.refreshRole()
	defer n.dropFeeds()
	defer r.setState(LinkConnect)

	var log []byte
	for reader := r.link.Effects(); ; {
		commands, err := reader.Next()
		if err == nil {
			log, err = r.apply(commands, log[:0])
		}
		if _, final := errors.AsType[*effects.Error](err); final {
			return fmt.Errorf("%w: its stream: %w", errHalted, err)
		} else if err != nil {
			return err
		}
		if cap(log) > maxIdlePendingBytes {
			log = nil
		}
	}
}

// apply logs only what has run, so that the log can always be loaded.
func (r *redisSession) apply(commands []effects.Command, log []byte) ([]byte, error) {
	n := r.n
	n.playing.Lock()
	p := n.player
	log, done, failed := aof.Apply(p.applier, commands, log, p.mark.Offset)
	p.mark = disklog.Mark{Offset: n.backlog.Extend(log), DB: p.applier.DB()}
	n.visible.Store(p.mark.Offset)
	n.applied.Store(p.mark.Offset)
	n.playing.Unlock()
	if failed != nil && commands[done].Kind == effects.Multi {
		defer n.outrunLog()
	}

	var asked bool
	for _, c := range commands[:done] {
		asked = asked || c.Kind == effects.GetAck
		if c.Kind >= effects.Publish && n.opts.Publish != nil {
			n.opts.Publish(c.Kind == effects.ShardPublish, c.Args[1], c.Args[2])
		}
	}
	if done == 0 {
		return log, failed
	}
	end := commands[done-1].End
	n.locked(func() { r.up.redis.Offset, r.up.heard = end, time.Now() })
	if err := n.writeNow(n.syncEach.Load()); err != nil {
		return log, errors.Join(failed, err)
	}
	if r.advanceTo(end); asked && failed == nil {
		return log, r.link.Ack(end, r.synced.Load())
	}
	return log, failed
}

// advanceTo says that the log holds the primary's stream up to an offset.
func (r *redisSession) advanceTo(offset int64) {
	n := r.n
	r.applied.Store(offset)
	n.locked(func() {
		r.up.redis = psync.Position{ID: r.link.ID, Offset: offset}
		n.commit(n.backlog.End())
		n.advance()
	})
}

// handover is the point at which a node that followed Redis began to lead. If
// that server has taken no write since, it needs only the log from there on.
type handover struct {
	redis psync.Position
	from  origin
}

// takeOver is REPLICAOF NO ONE on a replica. It needs turn.
func (n *Node) takeOver() error {
	var up *upstream
	n.locked(func() { up = n.upstream })
	n.stepDown()
	n.playing.Lock()
	at := n.mark()
	n.playing.Unlock()
	err := n.leadAlone(lineage.Lineage.Promote)
	if up != nil {
		n.locked(func() { n.handover = handover{up.redis, origin{Mark: at, term: n.term}} })
	}
	return err
}

// outrunLog follows a transaction that failed halfway, and so changed the data
// but not the log.
func (n *Node) outrunLog() {
	var line lineage.Lineage
	n.locked(func() {
		line, n.upstream.redis = n.line.Unlogged(), psync.Position{}
		if n.logging {
			n.rewriteInBackground()
		}
	})
	if err := n.setLineage(line); err != nil {
		n.logger.Error("cannot note that the log lacks a write", zap.Error(err))
	}
}
