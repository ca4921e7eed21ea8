package shard

import (
	"math/bits"
	"sync"
	"sync/atomic"

	"github.com/shoal/shoal/engine"
)

const maxLanes = 64

// lane guards its fields and its store.
type lane struct {
	// All that an ordinary command writes lies together, to pass between cores at once.
	sync.Mutex
	// latest is the greatest of floor and lastWrite.
	latest int64
	stats  engine.Stats

	loan  *loan
	store *engine.Store
	departures
	// reportedBytes is the lane's part of Keyspace.roughlyUsed.
	reportedBytes int64
	// While limited is set, anyone may read the store's size and whether it can free more.
	limited    bool
	exactBytes atomic.Int64
	freeing    atomic.Bool
	// heldBytes is the lane's part of compaction.held. trimmedAtBytes is its size at the last trim.
	heldBytes, trimmedAtBytes int64

	// allWhole is engine.Lanes.AllWhole under the gate surveyedAt.
	surveyedAt *gate
	allWhole   bool

	watches  watches
	listings []listener
	tracking
	waiting

	// These are log offsets that a read may have to wait for. lastWrite, by key
	// hash, is for the writes to one key; floor is for all the others.
	floor     int64
	lastWrite [1024]int64

	_ [40]byte // so that each lane starts a cache line
}

// updateObserver makes the lane its store's mutation hook while anyone listens.
func (l *lane) updateObserver() {
	if l.store.Observer = nil; len(l.watches) > 0 || len(l.trackers) > 0 || len(l.queues) > 0 || len(l.listings) > 0 {
		l.store.Observer = l
	}
}

func (l *lane) KeyChanged(db int, name []byte, by *engine.Call) {
	l.watches.keyChanged(db, name)
	l.keyChanged(name, by)
	l.wake(db, name)
	for _, list := range l.listings {
		list.keyChanged(db, name)
	}
}

func (l *lane) Replacing(db int, has func(name []byte) bool) {
	l.watches.replacing(db, has)
	l.allChanged()
	l.wakeAll(db)
	for _, list := range l.listings {
		list.replaced[list.lane] = list.replaced[list.lane] || list.db == db
	}
}

// laneSet has a bit for each lane.
type laneSet uint64

func (k *Keyspace) allLanes() laneSet { return 1<<len(k.lanes) - 1 }

func (k *Keyspace) laneOf(slot int) int { return slot & (len(k.lanes) - 1) }

func (k *Keyspace) in(set laneSet) func(func(*lane) bool) {
	return func(yield func(*lane) bool) {
		for ; set != 0 && yield(&k.lanes[bits.TrailingZeros64(uint64(set))]); set &= set - 1 {
		}
	}
}

func (k *Keyspace) lock(set laneSet) {
	for l := range k.in(set) {
		l.Lock()
	}
}

func (k *Keyspace) unlock(set laneSet) {
	for l := range k.in(set) {
		k.report(l)
		l.Unlock()
	}
}

// logged notes an entry that may have changed any key of the lanes.
func (k *Keyspace) logged(set laneSet, offset int64) {
	for l := range k.in(set) {
		l.latest, l.floor = offset, offset
	}
}

func (l *lane) loggedKey(hash uint64, offset int64) {
	l.latest, l.lastWrite[hash>>8%uint64(len(l.lastWrite))] = offset, offset
}

func (l *lane) lastWriteTo(hash uint64) int64 {
	return max(l.floor, l.lastWrite[hash>>8%uint64(len(l.lastWrite))])
}
