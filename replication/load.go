package replication

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/shoal/shoal/internal/rdb"
	"github.com/shoal/shoal/replication/aof"
	"github.com/shoal/shoal/replication/disklog"
	"github.com/shoal/shoal/replication/folder"
	"github.com/shoal/shoal/replication/lineage"
)

type loadState struct {
	// whole is set while the keyspace is fit to be saved, and loaded while it
	// is fit to be served.
	whole, loaded bool
	// started is set once Load has taken up a role.
	started bool
	// reloading is set while a primary reads its own files back.
	reloading  bool
	loadBegan  time.Time
	loadBytes  int64 // Node.progress counts up to this
	keysLoaded int64
	// beforeLoad is the position that the disk holds during a load.
	beforeLoad Position
}

func (n *Node) startLoading() {
	n.locked(func() {
		n.beforeLoad = n.position()
		n.whole, n.loaded, n.loadBegan, n.loadBytes = false, false, time.Now(), 0
	})
	n.progress.Store(0)
	n.refreshRole()
}

func (n *Node) finishLoading() {
	keys, changes := n.keys.KeyCount(), n.keys.Changes()
	n.locked(func() { n.whole, n.loaded, n.keysLoaded, n.savedChanges = true, true, keys, changes })
}

// Load fills the keyspace from the data folder and takes up the node's role. It
// changes no file unless it has read them all. A cluster must not start to steer
// the node before it has returned.
func (n *Node) Load(ctx context.Context) error {
	n.turn.Lock()
	defer n.turn.Unlock()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(n.ctx, cancel)()
	if err := n.beginSnapshots(ctx); err != nil {
		return err
	}
	began := time.Now()
	err := n.loadFolder(ctx)
	n.endSnapshots()
	if err != nil {
		n.locked(func() { n.whole = false })
		return err
	}
	short := n.store.Manifest().Short
	n.locked(func() { n.short = n.short || short })
	n.finishLoading()
	if keys := n.keys.KeyCount(); keys > 0 {
		n.logger.Info("loaded the data", zap.Int64("keys", keys), zap.Duration("took", time.Since(began)))
	}
	switch {
	case n.opts.Cluster:
	case n.opts.ReplicaOf != Address{}:
		n.followAddress(n.opts.ReplicaOf, false)
	default:
		err = n.leadAlone(lineage.Lineage.Begin)
	}
	n.locked(func() {
		n.started = true
		n.spawn(n.supervise)
	})
	n.refreshRole()
	return err
}

func (n *Node) loadFolder(ctx context.Context) error {
	settings, manifest := n.Settings(), n.store.Manifest()
	dumpPath := n.dir.Path(settings.DBFilename)
	dump, err := n.dir.Open(settings.DBFilename)
	var foreign bool
	if err == nil {
		defer dump.Close()
		var id string
		id, err = fingerprint(dump)
		foreign = !slices.Contains(manifest.Dumps, id)
	}
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}

	var redisLog aof.Files
	if manifest.Generation != 0 {
		recovery, err := n.loadLog(ctx)
		unused := err == nil && n.backlog.End() == 0 && n.keys.KeyCount() == 0 && len(n.keys.Scripts().Libraries()) == 0
		if unused {
			redisLog, err = n.findRedisLog(dump)
		}
		switch {
		case err != nil:
			return err
		case unused && (foreign || redisLog.Paths != nil):
			// The node ran once, took no write, and was then given data.
		case foreign && !settings.AppendOnly:
			return fmt.Errorf("both %s and the log in %s hold data, and neither came from the other: move away the one that should not be loaded",
				dumpPath, n.dir.Path(LogFolder))
		default:
			if foreign {
				n.logger.Warn("loaded the log and not the dump file, which came from elsewhere; to load that, stop the node and move the log's folder away",
					zap.String("dump", dumpPath), zap.String("log", n.dir.Path(LogFolder)))
			}
			return n.continueLog(recovery, settings.AppendOnly)
		}
	} else if redisLog, err = n.findRedisLog(dump); err != nil {
		return err
	}
	return n.startAfresh(ctx, dump, redisLog, settings, manifest)
}

// startAfresh loads Redis's log, or else the dump file, or nothing, and starts a new log from there.
func (n *Node) startAfresh(ctx context.Context, dump folder.File, redisLog aof.Files, settings Settings, manifest disklog.Manifest) error {
	dumpPath := n.dir.Path(settings.DBFilename)
	from := origin{Lineage: lineage.New()}
	if redisLog.Paths != nil {
		if err := n.loadRedisLog(ctx, redisLog); err != nil {
			return err
		}
	} else if dump != nil {
		own, err := n.loadSnapshot(ctx, dump)
		if err != nil {
			return fmt.Errorf("cannot load %s: %w", dumpPath, err)
		}
		// A new member's dump file may have been copied from any shard.
		if own.Lineage.History != "" && (!n.opts.Cluster || manifest.BootID != "") {
			from = own
		}
	}
	n.keepOriginal(dump, dumpPath)
	n.moveTo(from.Mark, from.Lineage)
	n.tidy()
	n.locked(func() { n.whole, n.retired = true, manifest.Generation != 0 && !settings.AppendOnly })
	if n.opts.Cluster && (dump != nil || redisLog.Paths != nil || !settings.AppendOnly) {
		// A dump file is older than what the node acknowledged, and a manifest
		// is what tells the next start that it is a restart.
		if err := n.setShort(manifest.BootID != ""); err != nil {
			return err
		}
	}
	if !settings.AppendOnly {
		return nil
	}
	err := n.supersedeDump()
	if err == nil {
		err = n.newLog()
	}
	if err != nil {
		return fmt.Errorf("cannot start the log in %s: %w", n.dir.Path(LogFolder), err)
	}
	return nil
}

func (n *Node) tidy() {
	if err := errors.Join(folder.RemoveDrafts(n.dir), n.store.Tidy()); err != nil {
		n.logger.Warn("cannot remove the leftovers of an earlier run", zap.Error(err))
	}
}

// moveTo says that the keyspace now holds another log, up to at.
func (n *Node) moveTo(at disklog.Mark, line lineage.Lineage) {
	n.playing.Lock()
	n.setPlayer(at)
	n.playing.Unlock()
	n.dropExports()
	n.backlog.Reset(at.Offset)
	n.locked(func() {
		n.line, n.committed, n.written, n.synced = line, 0, at.Offset, at.Offset
		n.advance()
	})
}

// loadLog fills the keyspace from the snapshot and the segments.
func (n *Node) loadLog(ctx context.Context) (*disklog.Recovery, error) {
	manifest, logDir := n.store.Manifest(), n.dir.Path(LogFolder)
	snapshot, path, err := n.store.OpenSnapshot()
	if err != nil {
		return nil, withRemedy(&disklog.Damage{Path: path, Cause: rootCause(err)}, logDir, false)
	}
	defer snapshot.Close()
	segmentBytes := n.store.SegmentBytes()
	n.locked(func() { n.loadBytes += segmentBytes })
	if _, err := n.loadSnapshot(ctx, snapshot); err != nil {
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		return nil, fmt.Errorf("cannot load %s: %w. %s", path, err, remedy(logDir))
	}
	n.moveTo(manifest.Mark, manifest.Lineage)
	recovery, err := n.store.Replay(n.opts.Salvage, func(data []byte) error {
		n.progress.Add(int64(len(data)))
		if err := n.play(data); err != nil {
			return fmt.Errorf("cannot load the log in %s: %w", logDir, err)
		}
		return ctx.Err()
	})
	if err != nil {
		return nil, withRemedy(err, logDir, true)
	}
	end := n.dropPending()
	n.backlog.Reset(end)
	if cut := recovery.Cut; cut != nil {
		n.logger.Warn("cut off the end of the log", zap.String("file", cut.Path), zap.Int64("offset", cut.Offset), zap.String("cause", cut.Cause))
	} else if end < recovery.End {
		n.logger.Warn("cut off an unfinished entry at the end of the log", zap.Int64("bytes", recovery.End-end))
	}
	size, err := snapshot.Size()
	n.locked(func() {
		n.whole, n.written, n.synced, n.baseOffset, n.baseBytes = true, end, end, manifest.Mark.Offset, size
		n.short = n.short || recovery.Cut != nil
	})
	return recovery, err
}

// continueLog goes on writing the log that was just loaded, or retires it.
func (n *Node) continueLog(recovery *disklog.Recovery, appendOnly bool) error {
	n.tidy()
	if !appendOnly {
		n.logger.Warn("appendonly is off, but the log holds the latest data: loaded it, and replacing it by a dump file")
		n.locked(func() { n.retired = true })
		return n.store.Update(func(m *disklog.Manifest) { m.Logging, m.Short = false, true })
	}
	n.resumeLog(recovery)
	return nil
}

// resumeLog leaves the node able to serve reads even if the disk is full.
func (n *Node) resumeLog(recovery *disklog.Recovery) {
	n.storing.Lock()
	defer n.storing.Unlock()
	end := n.backlog.End()
	log, err := n.store.Resume(recovery, end)
	if err != nil {
		n.locked(func() { n.logging = true })
		n.breakLog(err)
		return
	}
	n.startDisk(log, n.backlog.Open(end))
}

// loadSnapshot adds an RDB file's keys, and returns its origin if it has one.
func (n *Node) loadSnapshot(ctx context.Context, file folder.File) (origin, error) {
	var from origin
	content, err := folder.Reader(file)
	if err != nil {
		return from, err
	}
	n.locked(func() { n.loadBytes += content.Size() })
	reader, err := rdb.NewReader(progressReader{ctx, n, content})
	if err != nil {
		return from, err
	}
	if described := reader.Aux(originAux); described != "" {
		if err := json.Unmarshal([]byte(described), &from); err != nil || from.Offset < 0 || from.Offset > noLimit/2 {
			return from, fmt.Errorf("its %s field is damaged", originAux)
		}
	}
	return from, n.keys.Load(reader)
}

type progressReader struct {
	ctx context.Context
	n   *Node
	r   io.Reader
}

func (p progressReader) Read(b []byte) (int, error) {
	if err := p.ctx.Err(); err != nil {
		return 0, err
	}
	count, err := p.r.Read(b)
	p.n.progress.Add(int64(count))
	return count, err
}

func remedy(logDir string) string {
	return fmt.Sprintf("Nothing was changed. Restore %s from a backup, or move it away to start from the dump file or be filled by a primary", logDir)
}

// withRemedy adds to damage what an operator can do about it.
func withRemedy(err error, logDir string, salvageable bool) error {
	if _, damaged := errors.AsType[*disklog.Damage](err); !damaged {
		return err
	}
	if salvageable {
		return fmt.Errorf("%w. %s; or start once with --log-salvage yes to keep only the writes before the damage", err, remedy(logDir))
	}
	return fmt.Errorf("%w. %s", err, remedy(logDir))
}
