package engine

import (
	"math/bits"
	"sync/atomic"

	"golang.org/x/sys/cpu"

	"github.com/shoal/shoal/internal/arena"
	"github.com/shoal/shoal/internal/hashslot"
	"github.com/shoal/shoal/internal/table"
)

// Store holds one lane's keys: of n lanes, those whose slot is its index
// modulo n.
type Store struct {
	arena     *arena.Arena
	laneShift uint8
	policy    Policy
	// reservedBytes stands for a directory of slots while there is none.
	reservedBytes int64
	directories   int
	// indexBytes is the heap that the indexers take.
	indexBytes int64

	// dbs has nil for a database that has never had a key here.
	dbs []*database
	// slotTables repeats each database's slots for those who hold no lock.
	slotTables []atomic.Uint32
	ghosts     ghosts

	// Stats may be read and reset by whoever holds the lane, or moved next to its lock.
	Stats *Stats
	// Observer, if set, is told of every change.
	Observer Observer
	mirror   mirror

	// Commands write what follows, while other cores read what is above to prefetch.
	_     cpu.CacheLinePad
	tally tally
	// reshapes counts insertions and deletions, which invalidate table cells.
	reshapes uint64
	snapshot *snapshot
	// retired holds flushed databases whose memory is yet to be freed.
	retired  []*database
	discards discards

	compaction compaction
	shrinking  shrinking

	// hidden marks tables by their index, or is nil.
	hidden  []bool
	flushes int

	expiryDB int
	aging    walk
	// roughSeconds is the time of the last Age or SetPolicy.
	roughSeconds int64
}

// Stats counts what has happened to a Store.
type Stats struct {
	Hits, Misses, Expired int64
	// Changes counts the commands' changes to keys.
	Changes int64
	// ExpiredParts counts hash fields. Those that no command met, but the sweep
	// did, are also in SweptParts, as such keys are in Swept.
	ExpiredParts, SweptParts, Swept int64
	// LazilyFreed counts the large values and flushed keys that no command waited to free one by one.
	Evicted, LazilyFreed int64
}

// Add adds another store's counts.
func (s *Stats) Add(more *Stats) {
	s.Hits += more.Hits
	s.Misses += more.Misses
	s.Expired += more.Expired
	s.Changes += more.Changes
	s.ExpiredParts += more.ExpiredParts
	s.SweptParts += more.SweptParts
	s.Swept += more.Swept
	s.Evicted += more.Evicted
	s.LazilyFreed += more.LazilyFreed
}

// Observer is the mutation hook. It runs under the lane's lock.
type Observer interface {
	// KeyChanged follows a write to a key, its deletion or its expiry.
	KeyChanged(db int, name []byte, by *Call)
	// Replacing comes before a database is flushed or swapped. has reports
	// whether a name is in it, either before or after.
	Replacing(db int, has func(name []byte) bool)
}

// database is one lane's share of a numbered database.
type database struct {
	slots          arena.Ref // an array of slotTable
	keys, volatile int
	// perishing counts the keys that have parts with deadlines.
	perishing int
	// dueSum adds up the dueTime of the volatile keys, for their mean.
	dueSum int64

	// largest counts the keys of the fullest slot, when the store's reshapes was measuredAt, or is 0.
	largest    int
	measuredAt uint64

	// parity is the parityBit of every record that no snapshot is waiting for.
	parity header
	// snapshotAs is the number that the running snapshot knows the database
	// by, or -1 if it has no more to take from it.
	snapshotAs int

	// sweep is the place of the search for expired keys or, once the database
	// is retired, of its freeing.
	sweep walk
}

// slotTable holds one slot's keys. Those with a deadline, of their own or on
// a part, have marked cells.
type slotTable struct {
	table.Table
	// due is at most the earliest dueTime in the slot, or 0 if there is none.
	due uint32
}

// walk is a place in a pass over a store.
type walk struct {
	db, slot int
	cursor   uint32
}

// NewStore makes an empty store for one of lanes lanes, a power of two.
func NewStore(lanes, databases int) (*Store, error) {
	a, err := arena.New()
	if err != nil {
		return nil, err
	}
	return &Store{
		arena: a, Stats: new(Stats), laneShift: uint8(bits.TrailingZeros(uint(lanes))),
		dbs: make([]*database, databases), slotTables: make([]atomic.Uint32, databases), reservedBytes: DirectoryBytes / int64(lanes),
	}, nil
}

// Arena returns the store's memory.
func (s *Store) Arena() *arena.Arena { return s.arena }

// Close frees the store. Nobody may be using it.
func (s *Store) Close() {
	s.abandonDiscards()
	s.arena.Close()
}

// DirectoryBytes is the size of a database's directories of slots, over all lanes.
const DirectoryBytes = hashslot.Count * 16

// UsedBytes returns the size of the store's blocks and indexes. It counts one directory
// from the start, so that a first key costs no more than the next.
func (s *Store) UsedBytes() int64 { return s.arena.Used() + s.reservedBytes + s.indexBytes }

// DirectoryBytes returns the part of UsedBytes that is directories.
func (s *Store) DirectoryBytes() int64 {
	return int64(max(1, s.directories)) * DirectoryBytes >> s.laneShift
}

func (s *Store) setDirectories(count int) {
	if s.directories, s.reservedBytes = count, 0; count == 0 {
		s.reservedBytes = s.DirectoryBytes()
	}
}

func (s *Store) slotCount() int { return hashslot.Count >> s.laneShift }

// tableAt returns a table by its index among the lane's slots.
func (s *Store) tableAt(slots arena.Ref, index int) *slotTable {
	return arena.Glance[slotTable](s.arena, slots, uint32(index*arena.SizeOf[slotTable]()))
}

func (s *Store) tableOf(slots arena.Ref, slot int) *slotTable {
	return s.tableAt(slots, slot>>(s.laneShift&63))
}

func (s *Store) setDatabase(index int, db *database) {
	s.dbs[index] = db
	if db == nil {
		s.slotTables[index].Store(0)
	} else {
		s.slotTables[index].Store(uint32(db.slots))
	}
}

func (s *Store) openDatabase(index int) *database {
	if s.dbs[index] == nil {
		slots := s.arena.AllocZeroed(s.slotCount() * arena.SizeOf[slotTable]())
		s.setDatabase(index, &database{slots: slots, snapshotAs: -1})
		s.setDirectories(s.directories + 1)
	}
	return s.dbs[index]
}

// tidy goes with each insertion. A database's tables all grow at about the same
// time, and the few that lag would pin the spans that the rest have left.
func (s *Store) tidy(db *database) {
	const every = 4
	if db.keys%every == 0 {
		s.tableAt(db.slots, db.keys/every&(s.slotCount()-1)).Relocate(s.arena)
	}
}

// step visits the next segment of a database, and reports whether there was
// one. visit must not insert or delete.
func (s *Store) step(db *database, at *walk, visit func(table.Cell)) bool {
	for ; at.slot < s.slotCount(); at.slot++ {
		if t := s.tableAt(db.slots, at.slot); t.Len() > 0 {
			if at.cursor = t.Sweep(s.arena, at.cursor, false, visit); at.cursor == 0 {
				at.slot++
			}
			return true
		}
		at.cursor = 0
	}
	return false
}

// Census counts a database's keys.
type Census struct {
	Keys, Volatile int
	// Perishing counts the hashes that have fields with deadlines.
	Perishing int
	dueSum    int64
}

// Count adds the store's share of a database to a census.
func (s *Store) Count(index int, census *Census) {
	if db := s.dbs[index]; db != nil {
		census.Keys += db.keys
		census.Volatile += db.volatile
		census.Perishing += db.perishing
		census.dueSum += db.dueSum
	}
}

// MeanTTL returns the volatile keys' mean milliseconds left, to about a second.
func (c *Census) MeanTTL(now int64) int64 {
	if c.Volatile == 0 {
		return 0
	}
	return max(0, c.dueSum/int64(c.Volatile)<<dueShift+1<<(dueShift-1)-now)
}
