package engine

import (
	"slices"

	"github.com/shoal/shoal/internal/rdb"
	"github.com/shoal/shoal/internal/table"
)

// snapshot is one store's part in a snapshot.
//
// Beginning flips each database's parity, which leaves every record with the
// wrong one. Whoever first meets such a record, the walk or a writer, saves it
// and sets it right; new records are born right. So each key is saved once, as
// it was at the beginning.
type snapshot struct {
	// dbs are those left to walk. They may have been flushed or swapped since.
	dbs []*database
	at  walk

	// saved is RDB not yet collected. It starts by selecting a database, as it
	// may come to follow another store's.
	saved   []byte
	savedDB int
	// aside has more of it: a large value to a piece.
	aside     [][]byte
	abandoned bool
}

// A Lender holds a store's lane, and can let others use it for a while.
type Lender interface {
	// Aside runs work while only commands on single keys with other hashes may use the store.
	Aside(hash uint64, work func())
}

// asideBytes is the size from which a value takes about a millisecond to save.
const asideBytes = 1 << 20

// BeginSnapshot fixes the state that SnapshotStep will give.
func (s *Store) BeginSnapshot() {
	s.snapshot = &snapshot{}
	for index, db := range s.dbs {
		if db != nil && db.keys > 0 {
			db.parity ^= parityBit
			db.snapshotAs = index
			s.snapshot.dbs = append(s.snapshot.dbs, db)
		}
	}
}

// AbandonSnapshot stops the saving. The steps must still be run to the end.
func (s *Store) AbandonSnapshot() {
	if s.snapshot != nil {
		s.snapshot.abandoned = true
	}
}

// SnapshotBytes returns the memory held by keys saved but not yet collected.
func (s *Store) SnapshotBytes() int {
	if s.snapshot == nil {
		return 0
	}
	bytes := cap(s.snapshot.saved)
	for _, piece := range s.snapshot.aside {
		bytes += cap(piece)
	}
	return bytes
}

// SnapshotStep walks on a short way. It returns the RDB of the keys saved since
// the last step, taking spare in exchange, and whether the snapshot is over. It
// saves a large value aside, unless lender is nil.
func (s *Store) SnapshotStep(spare []byte, lender Lender) (saved []byte, done bool) {
	const stepKeys, stepBytes = 2048, 128 << 10
	snap := s.snapshot
	if snap == nil {
		return spare[:0], true
	}
	for keys, enough := 0, len(snap.saved)+stepBytes; len(snap.dbs) > 0 && keys < stepKeys && len(snap.saved) < enough && len(snap.aside) == 0; {
		var large record
		db, from := snap.dbs[0], snap.at
		if before := db.keys; slices.Contains(s.retired, db) {
			// Its freeing may have begun, and so takes the walk's place.
			s.freeSegment(db, true)
			keys += before - db.keys
		} else if !s.step(db, &snap.at, func(cell table.Cell) {
			keys++
			switch r := readRecord(s.arena, cell.Ref()); {
			case r.header&parityBit == db.parity:
			case lender != nil && s.savesAside(&r):
				large = r
			default:
				s.save(db, &r)
			}
		}) {
			snap.finish(db)
		}
		if large.ref != 0 {
			snap.at = from // The segment may have others.
			s.saveAside(db, &large, lender)
		}
	}
	if last := len(snap.aside) - 1; last >= 0 {
		saved = snap.aside[last]
		snap.aside = slices.Delete(snap.aside, last, last+1)
		return saved, false
	}
	saved, snap.saved = snap.saved, spare[:0]
	if len(snap.dbs) == 0 {
		s.snapshot = nil
	}
	return saved, s.snapshot == nil
}

// finish follows the saving of a database's last key.
func (snap *snapshot) finish(db *database) {
	i := slices.Index(snap.dbs, db)
	if db.snapshotAs, snap.dbs = -1, slices.Delete(snap.dbs, i, i+1); i == 0 {
		snap.at = walk{}
	}
}

// preserve saves the key if a snapshot still needs it.
func (k *Key) preserve() {
	if k.Exists() && k.record.header&parityBit != k.db.parity {
		k.store.save(k.db, &k.record)
	}
}

// Snapshotting reports whether a snapshot is under way.
func (s *Store) Snapshotting() bool { return s.snapshot != nil }

// PreserveAside goes before a write. If the key has a large value that the
// snapshot still needs, it saves that without holding up the other keys.
func (s *Store) PreserveAside(index int, at *Location, lender Lender) {
	db := s.dbs[index]
	if db == nil || db.snapshotAs < 0 {
		return
	}
	if cell := s.tableOf(db.slots, at.Slot).Find(s.arena, at.Hash, at.Name, recordName); cell.Found() {
		if r := readRecord(s.arena, cell.Ref()); r.header&parityBit != db.parity && s.savesAside(&r) {
			s.saveAside(db, &r, lender)
		}
	}
}

func (s *Store) savesAside(r *record) bool {
	size := int(r.valueBytes)
	if t, _ := r.header.kind(); t.Definition().Kind().IsModule() {
		return false // An extension counts on its lane.
	} else if t != String {
		size += t.Definition().MemoryUsage(r.value(s.arena), 1)
	}
	return size >= asideBytes && !s.snapshot.abandoned
}

func (s *Store) saveAside(db *database, r *record, lender Lender) {
	r.setHeader(s.arena, r.header^parityBit)
	v := r.value(s.arena)
	piece := s.appendKey(rdb.AppendSelectDB(nil, db.snapshotAs), r, v)
	lender.Aside(table.Hash(r.name(s.arena)), func() { piece = v.Type.Definition().Save(piece, v) })
	s.snapshot.aside = append(s.snapshot.aside, piece)
}

func (s *Store) save(db *database, r *record) {
	r.setHeader(s.arena, r.header^parityBit)
	snap := s.snapshot
	if snap.abandoned {
		return
	}
	b := snap.saved
	if len(b) == 0 || snap.savedDB != db.snapshotAs {
		b, snap.savedDB = rdb.AppendSelectDB(b, db.snapshotAs), db.snapshotAs
	}
	v := r.shownValue(s.arena)
	snap.saved = v.Type.Definition().Save(s.appendKey(b, r, v), v)
}

// appendKey appends all that comes before a value.
func (s *Store) appendKey(b []byte, r *record, v Value) []byte {
	if deadline := r.deadline(s.arena); deadline != 0 {
		b = rdb.AppendDeadline(b, deadline)
	}
	switch p := &s.policy; p.Order {
	case LeastRecent, LeastModified:
		b = rdb.AppendIdle(b, r.header.idleSeconds(s.roughSeconds))
	case LeastFrequent:
		b = rdb.AppendFrequency(b, uint8(p.frequency(r.header, s.roughSeconds)))
	}
	return rdb.AppendString(rdb.AppendKind(b, v.kind()), r.name(s.arena))
}
