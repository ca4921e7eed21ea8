package engine

import (
	"slices"

	"github.com/shoal/shoal/internal/table"
)

// Databases returns how many databases there are.
func (s *Store) Databases() int { return len(s.dbs) }

// FlushDB empties the current database. Its memory is freed later. Without lazy,
// that is before the reply: see AwaitsFreeing.
func (c *Call) FlushDB(lazy bool) {
	lazy = c.beginFlush(lazy)
	for _, s := range c.Stores {
		s.retire(c, c.DB)
		s.release(lazy)
	}
	if c.DB == 0 {
		c.dropDefinitions()
	}
}

// FlushAll empties every database.
func (c *Call) FlushAll(lazy bool) {
	lazy = c.beginFlush(lazy)
	for _, s := range c.Stores {
		for index := range s.dbs {
			s.retire(c, index)
		}
		s.release(lazy)
	}
	c.dropDefinitions()
}

// beginFlush reports whether the freeing can wait until the lanes are released.
func (c *Call) beginFlush(lazy bool) bool {
	c.changed, c.AwaitsFreeing = true, !lazy && !c.Scripted && !c.Transacting
	return lazy || c.AwaitsFreeing
}

// SwapDB exchanges two databases.
func (c *Call) SwapDB(a, b int) {
	c.changed = true
	for _, s := range c.Stores {
		first, second := s.dbs[a], s.dbs[b]
		s.replacing(c, a, first, second)
		s.replacing(c, b, first, second)
		s.setDatabase(a, second)
		if s.setDatabase(b, first); a == 0 || b == 0 {
			s.resetIndexers()
		}
	}
	c.Stores[0].Stats.Changes++
}

func (s *Store) replacing(c *Call, index int, dbs ...*database) {
	if s.Observer == nil {
		return
	}
	s.Observer.Replacing(index, func(name []byte) bool {
		var at Location
		at.Locate(name)
		return slices.ContainsFunc(dbs, func(db *database) bool {
			if db == nil {
				return false
			}
			cell := s.tableOf(db.slots, at.Slot).Find(s.arena, at.Hash, name, recordName)
			if !cell.Found() {
				return false
			}
			r := readRecord(s.arena, cell.Ref())
			return !c.Expired(r.deadline(s.arena))
		})
	})
}

// retire detaches a database, so that a running snapshot can still walk it.
func (s *Store) retire(c *Call, index int) {
	s.flushes++
	s.replacing(c, index, s.dbs[index])
	if db := s.dbs[index]; db != nil {
		s.Stats.Changes += int64(db.keys)
		s.setDatabase(index, nil)
		db.sweep = walk{}
		s.retired = append(s.retired, db)
	}
	if index == 0 {
		s.resetIndexers()
	}
}

func (s *Store) release(lazy bool) {
	if len(s.retired) > 0 && s.snapshot == nil && !slices.ContainsFunc(s.dbs, func(db *database) bool { return db != nil }) {
		if lazy {
			s.Stats.LazilyFreed += int64(s.PendingFrees())
		}
		s.retired = nil
		s.abandonDiscards()
		s.ghosts.free(s.arena)
		s.arena.Reset()
		s.setDirectories(0)
	}
	for more := !lazy; more; {
		more = s.freeFlushed(false)
	}
}

// freeFlushed frees some keys of a flushed database that no snapshot needs, and
// reports whether it found any work.
func (s *Store) freeFlushed(lazily bool) bool {
	i := slices.IndexFunc(s.retired, func(db *database) bool { return db.snapshotAs < 0 })
	if i >= 0 {
		s.freeKeys(s.retired[i], lazily)
	}
	return i >= 0
}

func (s *Store) freeKeys(db *database, lazily bool) {
	const stepKeys = 512
	for until := db.keys - stepKeys; db.keys > until && s.freeSegment(db, lazily); {
	}
}

// freeSegment frees the next segment of a retired database, having saved what a
// snapshot needs of it. If none is left, it frees the database and returns false.
func (s *Store) freeSegment(db *database, lazily bool) (more bool) {
	if s.step(db, &db.sweep, func(cell table.Cell) {
		r := readRecord(s.arena, cell.Ref())
		if r.header&parityBit != db.parity {
			s.save(db, &r)
		}
		if !s.discard(r.value(s.arena)) && lazily {
			s.Stats.LazilyFreed++
		}
		s.arena.Free(r.ref)
		db.keys--
	}) {
		return true
	}
	if db.snapshotAs >= 0 {
		s.snapshot.finish(db)
	}
	for index := range s.slotCount() {
		s.tableAt(db.slots, index).Free(s.arena)
	}
	s.arena.Free(db.slots)
	s.setDirectories(s.directories - 1)
	s.retired = slices.DeleteFunc(s.retired, func(other *database) bool { return other == db })
	return false
}
