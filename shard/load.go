package shard

import (
	"errors"
	"fmt"
	"io"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/rdb"
)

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
