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
	saved     []byte
	savedDB   int
	abandoned bool
}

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
	return cap(s.snapshot.saved)
}

// SnapshotStep walks on a short way. It returns the RDB of the keys saved since
// the last step, taking spare in exchange, and whether the snapshot is over.
func (s *Store) SnapshotStep(spare []byte) (saved []byte, done bool) {
	const stepKeys, stepBytes = 2048, 128 << 10
	snap := s.snapshot
	if snap == nil {
		return spare[:0], true
	}
	for keys, enough := 0, len(snap.saved)+stepBytes; len(snap.dbs) > 0 && keys < stepKeys && len(snap.saved) < enough; {
		db := snap.dbs[0]
		if before := db.keys; slices.Contains(s.retired, db) {
			// Its freeing may have begun, and so takes the walk's place.
			s.freeSegment(db, true)
			keys += before - db.keys
		} else if !s.step(db, &snap.at, func(cell table.Cell) {
			keys++
			if r := readRecord(s.arena, cell.Ref()); r.header&parityBit != db.parity {
				s.save(db, &r)
			}
		}) {
			snap.finish(db)
		}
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
	if deadline := r.deadline(s.arena); deadline != 0 {
		b = rdb.AppendDeadline(b, deadline)
	}
	switch p := &s.policy; p.Order {
	case LeastRecent, LeastModified:
		b = rdb.AppendIdle(b, r.header.idleSeconds(s.roughSeconds))
	case LeastFrequent:
		b = rdb.AppendFrequency(b, uint8(p.frequency(r.header, s.roughSeconds)))
	}
	v := r.shownValue(s.arena)
	definition := v.Type.Definition()
	snap.saved = definition.Save(rdb.AppendString(rdb.AppendKind(b, v.kind()), r.name(s.arena)), v)
}
