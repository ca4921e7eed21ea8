package disklog

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/shoal/shoal/replication/folder"
	"github.com/shoal/shoal/replication/lineage"
)

const (
	snapshotPrefix = "snapshot-"
	sparePrefix    = "spare-"
)

func snapshotName(number uint64) string { return fmt.Sprintf("%s%06d.rdb", snapshotPrefix, number) }

// Store is the log's folder. It is safe for concurrent use.
type Store struct {
	dir    folder.Folder
	bootID string
	// powerLost is set if what was written but not synced may be gone.
	powerLost bool
	existed   bool

	mu       sync.Mutex
	manifest Manifest
	// lastNumber is the highest that any generation or snapshot has had.
	lastNumber uint64
}

// Open reads the manifest, if there is one.
func Open(dir folder.Folder, bootID string) (*Store, error) {
	names, err := dir.List()
	if err != nil {
		return nil, err
	}
	s := &Store{dir: dir, bootID: bootID}
	for _, name := range names {
		var number uint64
		if seg, ok := parseSegment(name); ok {
			number = seg.generation
		} else {
			_, _ = fmt.Sscanf(name, snapshotPrefix+"%d", &number)
		}
		s.lastNumber = max(s.lastNumber, number)
	}
	s.manifest, err = readManifest(dir)
	switch {
	case errors.Is(err, os.ErrNotExist) && s.lastNumber > 0:
		return nil, &Damage{Path: dir.Path(manifestName), Cause: "it is missing"}
	case errors.Is(err, os.ErrNotExist):
		return s, nil
	case err != nil:
		return nil, err
	}
	s.existed = true
	s.powerLost = !s.manifest.Closed && (bootID == "" || bootID != s.manifest.BootID)
	s.manifest.Short = s.manifest.Short || s.powerLost || !s.manifest.Logging
	return s, nil
}

// Manifest returns the durable state, with Short set if this restart sets it.
func (s *Store) Manifest() Manifest {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.manifest
}

// Update durably changes the manifest. After an error, a restart may find
// either version.
func (s *Store) Update(change func(*Manifest)) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.update(change)
}

func (s *Store) update(change func(*Manifest)) error {
	next := s.manifest
	next.BootID, next.Closed, next.ClosedAt = s.bootID, false, 0
	change(&next)
	if err := writeManifest(s.dir, next); err != nil {
		return err
	}
	s.manifest, s.existed = next, true
	return nil
}

// OpenSnapshot opens the snapshot that the log continues, and names it.
func (s *Store) OpenSnapshot() (file folder.File, path string, err error) {
	name := snapshotName(s.Manifest().Snapshot)
	file, err = s.dir.Open(name)
	return file, s.dir.Path(name), err
}

// NewSnapshot starts a file for Begin or Checkpoint.
func (s *Store) NewSnapshot() (*folder.Draft, error) { return folder.NewDraft(s.dir) }

// Begin replaces the log with an empty one that continues the snapshot. The old
// Log must have been closed. After an error a restart may find either, so the
// old one must not be continued.
func (s *Store) Begin(snapshot *folder.Draft, at Mark, line lineage.Lineage) (*Log, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.existed {
		// From now on, data without a manifest is damage.
		if err := s.update(func(m *Manifest) { m.Logging = true }); err != nil {
			return nil, err
		}
	}
	s.lastNumber++
	log := newLog(s, s.lastNumber, nil, at.Offset)
	err := log.rotate()
	if err == nil {
		err = s.publish(snapshot, at, func(m *Manifest) {
			m.Generation, m.Lineage, m.Logging = log.generation, line, true
		})
	}
	if err != nil {
		log.Close()
		return nil, err
	}
	return log, nil
}

// publish makes snapshot the log's base, and removes what that outdates.
func (s *Store) publish(snapshot *folder.Draft, at Mark, change func(*Manifest)) error {
	s.lastNumber++
	if err := snapshot.Publish(snapshotName(s.lastNumber)); err != nil {
		return err
	}
	err := s.update(func(m *Manifest) {
		m.Snapshot, m.Mark = s.lastNumber, at
		change(m)
	})
	if err == nil {
		s.sweep()
	}
	return err
}

// Drop removes the log, once a dump file has taken its place.
func (s *Store) Drop() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	err := s.update(func(m *Manifest) { *m = Manifest{BootID: m.BootID, Short: m.Short} })
	if err == nil {
		s.sweep()
	}
	return err
}

// sweep removes the files that the manifest no longer needs. Whatever it fails
// to remove, the next sweep finds.
func (s *Store) sweep() {
	names, _ := s.dir.List()
	for _, name := range names {
		seg, isSegment := parseSegment(name)
		if isSegment && seg.generation != s.manifest.Generation ||
			strings.HasPrefix(name, snapshotPrefix) && name != snapshotName(s.manifest.Snapshot) {
			_ = s.dir.Remove(name)
		}
	}
}

// Tidy removes the drafts and spares of an earlier run.
func (s *Store) Tidy() error {
	names, err := s.dir.List()
	for _, name := range slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, sparePrefix) }) {
		err = errors.Join(err, s.dir.Remove(name))
	}
	return errors.Join(err, folder.RemoveDrafts(s.dir))
}
