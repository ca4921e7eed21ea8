package disklog

import (
	"fmt"

	"github.com/shoal/shoal/replication/folder"
)

// Segments grow with the log, so that an idle node takes little disk and a busy
// one rarely rotates. Tests shrink them.
var minSegmentBytes, maxSegmentBytes int64 = 1 << 20, 32 << 20

const maxSpares = 4

// A spare is a file that is ready to become a segment. Overwriting one syncs
// faster than appending would, and cannot run out of room, so a full disk shows
// before it stops a write.
type spare struct {
	name string
	size int64
}

func (l *Log) nextSize() int64 {
	return min(max(minSegmentBytes, (l.end.Load()-l.opened)&^(minSegmentBytes-1)), maxSegmentBytes)
}

// NeedsSpare reports whether Prepare has work to do.
func (l *Log) NeedsSpare() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.spares) == 0
}

// UnsyncedSegments returns how many full segments wait for a Sync.
func (l *Log) UnsyncedSegments() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.full)
}

// Prepare makes a spare. Writing it out is worth the time only if most writes
// to it will be synced; otherwise its room is merely reserved.
func (l *Log) Prepare(writeOut bool) error {
	size := l.nextSize()
	err := l.prepare(size, writeOut)
	if err != nil && size > minSegmentBytes {
		err = l.prepare(minSegmentBytes, writeOut)
	}
	return err
}

func (l *Log) prepare(size int64, writeOut bool) error {
	made := spare{l.spareName(), size}
	f, err := l.store.dir.Create(made.name)
	if err != nil {
		return err
	}
	defer f.Close()
	if err = f.Reserve(size); err == nil && writeOut {
		if err = folder.Fill(f, 0, size); err == nil {
			err = f.Sync()
		}
	}
	if err != nil {
		_ = l.store.dir.Remove(made.name) // or else Tidy will
		return err
	}
	l.addSpare(made)
	return nil
}

func (l *Log) spareName() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.spared++
	return fmt.Sprintf("%s%d-%d", sparePrefix, l.generation, l.spared)
}

func (l *Log) addSpare(s spare) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.spares = append(l.spares, s)
}

func (l *Log) takeSpare() (s spare, found bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if found = len(l.spares) > 0; found {
		s, l.spares = l.spares[0], l.spares[1:]
	}
	return s, found
}

// recycle turns an outdated segment into a spare, or removes it. One that stays
// is outdated again after a restart.
func (l *Log) recycle(seg segment) {
	dir := l.store.dir
	reused := spare{name: l.spareName()}
	if f, err := dir.Open(seg.name()); err == nil {
		reused.size, _ = f.Size()
		f.Close()
	}
	l.mu.Lock()
	wanted := len(l.spares) < maxSpares && reused.size > l.nextSize()/4
	l.mu.Unlock()
	if wanted && dir.Rename(seg.name(), reused.name) == nil {
		l.addSpare(reused)
		return
	}
	_ = dir.Remove(seg.name())
}
