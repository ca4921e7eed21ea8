package replication

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"go.uber.org/zap"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/replication/disklog"
	"github.com/shoal/shoal/replication/folder"
)

const (
	// retryAfter spaces the automatic attempts at a snapshot that failed.
	retryAfter = 5 * time.Second
	// commitPatience is how long a finished dump waits for its writes to commit.
	commitPatience = 2 * time.Second

	errSaving engine.Error = "ERR Background save already in progress"
)

var errUncommitted = errors.New("the latest writes have not committed")

// occasion says why a dump file is written.
type occasion int

const (
	onRequest occasion = iota
	inBackground
	atShutdown
)

type saveState struct {
	saves, rewrites job
	lastSave        time.Time
	// savedChanges is the keyspace's count of writes as of the dump file.
	savedChanges int64
	// saveErr is the last background save's, until any save succeeds.
	saveErr error
	// retired is set while a log that is no longer written is the newest copy.
	retired bool
	// The log on disk continues a snapshot of baseBytes, from baseOffset.
	baseOffset, baseBytes int64
}

// job records the runs of a task that runs one at a time.
type job struct {
	running  time.Time // since when, or zero
	finished time.Time
	took     time.Duration
	count    int64
	err      error
}

// start reports whether the job was free to start.
func (j *job) start() bool {
	free := j.running.IsZero()
	if free {
		j.running = time.Now()
	}
	return free
}

// startJob runs j in the background, unless it is running. It needs mu.
func (n *Node) startJob(j *job, run func()) bool {
	return n.ctx.Err() == nil && j.start() && n.spawn(run)
}

func (j *job) finish(err error) {
	j.finished, j.err = time.Now(), err
	j.took, j.running = j.finished.Sub(j.running), time.Time{}
	j.count++
}

// ready reports whether the job may be started automatically.
func (j *job) ready() bool {
	return j.running.IsZero() && (j.err == nil || time.Since(j.finished) >= retryAfter)
}

// Save is SAVE: it writes the dump file, while other clients go on.
func (n *Node) Save(ctx context.Context) error { return n.saveNow(ctx, onRequest) }

func (n *Node) saveNow(ctx context.Context, why occasion) error {
	var started bool
	if n.locked(func() { started = n.saves.start() }); !started {
		return errSaving
	}
	if err := n.save(ctx, why); err != nil {
		return fmt.Errorf("ERR cannot save: %s", rootCause(err))
	}
	return nil
}

// SaveForShutdown is Save, after any save that is under way. Writes that cannot
// commit do not stop it.
func (n *Node) SaveForShutdown(ctx context.Context) error {
	for {
		if err := n.saveNow(ctx, atShutdown); !errors.Is(err, errSaving) {
			return err
		}
		if err := n.until(ctx, func() bool { return n.saves.running.IsZero() }); err != nil {
			return err
		}
	}
}

// BackgroundSave is BGSAVE. It waits its turn behind other snapshots, so
// SCHEDULE adds nothing.
func (n *Node) BackgroundSave() error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if !n.saveInBackground() {
		return errSaving
	}
	return nil
}

// saveInBackground needs mu.
func (n *Node) saveInBackground() bool {
	return n.startJob(&n.saves, func() { _ = n.save(n.ctx, inBackground) })
}

// LastSave returns when the dump file was last written, or the node started.
func (n *Node) LastSave() time.Time {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.lastSave
}

// save runs the job that its caller has started.
func (n *Node) save(ctx context.Context, why occasion) error {
	changes, err := n.writeDump(ctx, why)
	n.locked(func() {
		n.saves.finish(err)
		switch {
		case err == nil:
			n.lastSave, n.savedChanges, n.saveErr = time.Now(), changes, nil
		case why == inBackground && !errors.Is(err, errUncommitted):
			n.saveErr = err
		}
		n.advance()
	})
	n.refreshRole()
	if err == nil {
		n.logger.Info("saved the dump file")
	} else if n.ctx.Err() == nil {
		n.logger.Error("cannot save the dump file", zap.Error(err))
	}
	return err
}

func (n *Node) writeDump(ctx context.Context, why occasion) (changes int64, err error) {
	draft, err := folder.NewDraft(n.dir)
	if err != nil {
		return 0, err
	}
	defer draft.Discard()
	if err := n.beginSnapshots(ctx); err != nil {
		return 0, err
	}
	// These stay as they are while the snapshot is made.
	generation := n.store.Manifest().Generation
	var retired bool
	n.locked(func() { retired = n.retired && !n.logging })
	changes = n.keys.Changes()
	from, err := n.writeSnapshot(ctx, draft, nil)
	n.endSnapshots()

	if err == nil {
		err = draft.Finish()
	}
	if err == nil && from.term.leading && why != atShutdown {
		patience, cancel := context.WithTimeout(ctx, commitPatience)
		defer cancel()
		if n.untilCommitted(patience, from.term, from.Offset) != nil {
			err = errUncommitted
		}
	}
	if err != nil {
		return 0, err
	}
	return changes, n.publishDump(draft, retired, generation)
}

// publishDump names the dump file. If the log of that generation had been retired
// before the dump was made, it goes.
func (n *Node) publishDump(draft *folder.Draft, retired bool, generation uint64) error {
	hasLog := n.store.Manifest().Generation != 0
	if hasLog {
		if err := n.noteDump(draft); err != nil {
			return err
		}
	}
	if err := draft.Publish(n.Settings().DBFilename); err != nil || !hasLog {
		return err
	}
	if !retired {
		// Should an earlier dump file appear again, somebody has restored it.
		return n.store.Update(func(m *disklog.Manifest) { m.Dumps = m.Dumps[:min(len(m.Dumps), 1)] })
	}
	n.storing.Lock()
	defer n.storing.Unlock()
	var enabled bool
	if n.locked(func() { enabled = n.logging || n.enabling }); enabled || n.store.Manifest().Generation != generation {
		return nil
	}
	if err := n.store.Drop(); err != nil {
		return err
	}
	n.locked(func() { n.retired = false })
	return nil
}

// fingerprint tells RDB files apart by their size and checksum.
func fingerprint(dump folder.File) (string, error) {
	size, err := dump.Size()
	if err != nil {
		return "", err
	}
	sum := make([]byte, min(size, 8))
	_, err = dump.ReadAt(sum, size-int64(len(sum)))
	return fmt.Sprintf("%d-%x", size, sum), err
}

// noteDump records that the log is no older than this dump file.
func (n *Node) noteDump(dump folder.File) error {
	id, err := fingerprint(dump)
	if err != nil {
		return err
	}
	return n.store.Update(func(m *disklog.Manifest) {
		// The one before stays in place if this one is never published.
		m.Dumps = append([]string{id}, m.Dumps[:min(len(m.Dumps), 3)]...)
	})
}

// supersedeDump records that a log about to begin is newer than the dump file.
func (n *Node) supersedeDump() error {
	dump, err := n.dir.Open(n.Settings().DBFilename)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer dump.Close()
	return n.noteDump(dump)
}
