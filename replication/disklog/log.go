package disklog

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/shoal/shoal/replication/folder"
)

// Log appends to one generation of segments. Append and Rewind are for one
// goroutine at a time; the other methods may run beside them, until Close.
type Log struct {
	store      *Store
	generation uint64
	opened     int64 // the offset it began at
	end        atomic.Int64
	synced     atomic.Int64

	// The writer's.
	current        segment
	sequence       uint64
	position, size int64 // in file
	scratch        []byte

	syncing sync.Mutex // taken before mu
	syncErr error

	// Until Close, mu is never held across a call to the disk: heartbeats can
	// be waiting for it.
	mu       sync.Mutex
	file     folder.File
	segments []segment
	// full holds the earlier segments that have yet to be synced.
	full []folder.File
	// renamed is set while the current segment's name has yet to be synced.
	renamed bool
	spares  []spare
	spared  int // counts the spares ever made, to name them
}

func newLog(store *Store, generation uint64, segments []segment, end int64) *Log {
	l := &Log{store: store, generation: generation, opened: end, segments: slices.Clone(segments)}
	if len(segments) > 0 {
		l.sequence = segments[len(segments)-1].sequence
	}
	l.end.Store(end)
	l.synced.Store(end)
	return l
}

// End returns how much of the log has been written.
func (l *Log) End() int64 { return l.end.Load() }

// Synced returns how much of the log would survive a power loss.
func (l *Log) Synced() int64 { return l.synced.Load() }

// Append writes as much of p as it can. What is left may be tried again.
func (l *Log) Append(p []byte) (written int, err error) {
	for written < len(p) {
		if l.size-l.position <= headerBytes {
			if err := l.rotate(); err != nil {
				return written, err
			}
		}
		n := int(min(int64(len(p)-written), maxPayloadBytes, l.size-l.position-headerBytes))
		l.scratch = l.current.appendRecord(l.scratch[:0], record{l.end.Load(), l.synced.Load(), p[written : written+n]})
		if _, err := l.file.WriteAt(l.scratch, l.position); err != nil {
			return written, err
		}
		l.position += int64(len(l.scratch))
		l.end.Add(int64(n))
		written += n
	}
	return written, nil
}

// rotate starts a segment at the log's end, in a spare file if there is one.
func (l *Log) rotate() error {
	dir := l.store.dir
	next := newSegment(l.generation, l.sequence+1, l.end.Load())
	var file folder.File
	var err error
	size := l.nextSize()
	if reused, found := l.takeSpare(); !found {
		file, err = dir.Create(next.name())
	} else {
		size = reused.size
		if file, err = dir.Edit(reused.name); err == nil {
			if err = dir.Rename(reused.name, next.name()); err != nil {
				file.Close()
			}
		}
	}
	if err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.file != nil {
		l.full = append(l.full, l.file)
	}
	l.file, l.current, l.position, l.size = file, next, 0, size
	l.sequence, l.segments, l.renamed = next.sequence, append(l.segments, next), true
	return nil
}

// Rewind voids the log from offset on, which must not be before the snapshot.
// After an error the Log must not be continued.
func (l *Log) Rewind(offset int64) error {
	if offset >= l.end.Load() {
		return nil
	}
	l.syncing.Lock()
	l.end.Store(offset)
	l.synced.Store(min(offset, l.synced.Load()))
	err := l.rotate()
	l.syncing.Unlock()
	if err != nil {
		return err
	}
	return l.Sync()
}

// Sync makes all that has been written durable. Once it has failed it always
// fails, because the system may have thrown the unwritten pages away.
func (l *Log) Sync() error {
	l.syncing.Lock()
	defer l.syncing.Unlock()
	if l.syncErr != nil {
		return l.syncErr
	}
	l.mu.Lock()
	end, file, full, renamed := l.end.Load(), l.file, l.full, l.renamed
	l.full, l.renamed = nil, false
	l.mu.Unlock()

	var err error
	for _, f := range full {
		err = errors.Join(err, f.Sync(), f.Close())
	}
	if err == nil && end > l.synced.Load() {
		err = file.Sync()
	}
	if err == nil && renamed {
		err = l.store.dir.Sync()
	}
	if err != nil {
		l.syncErr = fmt.Errorf("syncing the log: %w", err)
		return l.syncErr
	}
	l.synced.Store(end)
	return nil
}

// Checkpoint makes snapshot the log's base and frees the segments before it,
// except those from keepFrom on. The log must have been synced up to the snapshot.
func (l *Log) Checkpoint(snapshot *folder.Draft, at Mark, keepFrom int64) error {
	if at.Offset > l.Synced() {
		panic(fmt.Sprintf("disklog: a checkpoint at %d in a log synced to %d", at.Offset, l.Synced()))
	}
	l.store.mu.Lock()
	err := l.store.publish(snapshot, at, func(*Manifest) {})
	l.store.mu.Unlock()
	if err != nil {
		return err
	}
	l.mu.Lock()
	// A segment that starts right at the snapshot may not be durable yet.
	keep := max(0, holding(l.segments, min(at.Offset, keepFrom, l.Synced()-1)))
	outdated := l.segments[:keep]
	l.segments = l.segments[keep:]
	l.mu.Unlock()
	for _, seg := range outdated {
		l.recycle(seg)
	}
	return nil
}

// Close closes the files without syncing them, and removes the spares.
func (l *Log) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, f := range append(l.full, l.file) {
		if f != nil {
			f.Close()
		}
	}
	for _, s := range l.spares {
		_ = l.store.dir.Remove(s.name) // or else Tidy will
	}
	l.full, l.file, l.spares = nil, nil, nil
}
