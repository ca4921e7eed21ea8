package shard

import (
	"errors"
	"fmt"
	"io"
	"runtime"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/rdb"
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

// Load adds a file's functions, definitions and keys, expired or not: a log may yet prolong them.
func (k *Keyspace) Load(from *rdb.Reader) error { return k.load(from, false) }

// Merge is Load that replaces the keys and functions which exist.
func (k *Keyspace) Merge(from *rdb.Reader) error { return k.load(from, true) }

func (k *Keyspace) load(from *rdb.Reader, replaces bool) error {
	s := k.NewSession(nil)
	s.replaying, s.call.Located = true, new(engine.Location)
	s.forgetTime()
	from.Library = func(source []byte) (err error) {
		k.Freeze(func() { err = k.scripts.LoadStored(source, replaces) })
		return err
	}
	from.Warn = k.warn
	from.Field = func(name, value []byte) error {
		if string(name) == rdb.DefinitionsField {
			return k.loadDefinitions(value)
		} else if k.clustered {
			k.scripts.LoadField(name, value)
		}
		return nil
	}
	fillings := make([]engine.Filling, len(k.lanes))
	k.eachLane(func(l *lane) { l.store.Arena().ExpectGrowth(true) })
	defer k.eachLane(func(l *lane) { l.store.Arena().ExpectGrowth(false) })
	for {
		entry, err := from.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := s.load(entry, fillings, replaces); err != nil {
			if _, described := errors.AsType[*rdb.Error](err); !described {
				err = &rdb.Error{Offset: from.Offset(), Key: entry.Key, Err: err}
			}
			return err
		}
	}
}

func (s *Session) load(entry *rdb.Entry, fillings []engine.Filling, replaces bool) error {
	k, c := s.keyspace, &s.call
	if databases := k.stores[0].Databases(); entry.DB < 0 || entry.DB >= databases {
		return fmt.Errorf("it is in database %d, and this node has %d", entry.DB, databases)
	}
	c.Located.Locate(entry.Key)
	index := k.laneOf(c.Located.Slot)
	_ = s.hold(&k.lanes[index], nil) // A replaying session is never refused.
	defer s.release()
	if s.held.store.Arena().NearlyFull() {
		return errLaneFull
	}
	c.CloseAll()
	key := c.WriteAny(entry.DB, entry.Key)
	if replaces {
		key.Delete()
	} else if key.Exists() {
		return errors.New("it appears twice")
	}
	err := key.Load(entry.Value, entry.Deadline)
	if key.Exists() && entry.IdleSeconds >= 0 {
		key.SetIdleSeconds(entry.IdleSeconds)
	}
	if key.Exists() && entry.Frequency >= 0 {
		key.SetFrequency(uint8(entry.Frequency))
	}
	fillings[index].Loaded(key)
	return err
}

// Clear empties every database, drops the functions, and logs nothing.
func (k *Keyspace) Clear() {
	s := k.NewSession(nil)
	s.lock(k.allLanes())
	defer k.finishFreeing()
	defer k.unlock(k.allLanes())
	s.call.FlushAll(false)
	k.scripts.FlushLibraries()
}
