package shard

import (
	"io"
	"runtime"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/shard/script"
)

// Snapshot is the keyspace as it was at one moment, though writes go on.
type Snapshot struct {
	keyspace    *Keyspace
	closed      bool
	libraries   []*script.Library
	scripts     script.Saved
	definitions engine.Definitions
	torn        bool
}

// BeginSnapshot waits for any earlier snapshot to close, and calls at while
// no command runs.
func (k *Keyspace) BeginSnapshot(at func()) *Snapshot {
	k.snapshotting.Lock()
	s := &Snapshot{keyspace: k}
	k.Freeze(func() {
		s.libraries, s.definitions, s.torn = k.scripts.Libraries(), k.extensions.Definitions(), k.gate.torn
		if k.clustered {
			s.scripts = k.scripts.Save()
		}
		for _, store := range k.stores {
			store.BeginSnapshot()
		}
		at()
	})
	return s
}

// WriteTo writes the body of an RDB file. It holds one lane at a time, briefly.
// Writers save keys into memory until it collects them, so w should be quick.
func (s *Snapshot) WriteTo(w io.Writer) (written int64, err error) {
	if s.torn {
		return 0, ErrAbandoned
	}
	n, err := w.Write(appendDefinitions(s.scripts.AppendTo(script.AppendLibraries(nil, s.libraries)), s.definitions))
	if err == nil {
		written, err = s.writeKeys(w)
	}
	return written + int64(n), err
}

func (s *Snapshot) writeKeys(w io.Writer) (written int64, err error) {
	var saved []byte
	for left := s.keyspace.allLanes(); left != 0; runtime.Gosched() {
		for i := range s.keyspace.lanes {
			l := &s.keyspace.lanes[i]
			var done bool
			l.Lock()
			if saved, done = l.store.SnapshotStep(saved, l); done {
				left &^= 1 << i
			}
			s.keyspace.report(l)
			l.Unlock()
			if len(saved) == 0 {
				continue
			}
			n, err := w.Write(saved)
			if written += int64(n); err != nil {
				return written, err
			}
		}
	}
	return written, nil
}

// lender is a session that saves a large value before it writes to it.
type lender struct{ *Session }

func (s lender) Aside(hash uint64, work func()) {
	if !s.call.Events.Empty() {
		s.postEvents() // They come before those of the borrowers.
	}
	s.held.Aside(hash, work)
	s.forgetTime()
}

// Close ends the snapshot, whether or not it was written.
func (s *Snapshot) Close() {
	if s.closed {
		return
	}
	s.closed = true
	s.keyspace.eachLane(func(l *lane) { l.store.AbandonSnapshot() })
	_, _ = s.writeKeys(io.Discard)
	s.keyspace.snapshotting.Unlock()
}
