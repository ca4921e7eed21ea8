package shard

import (
	"github.com/shoal/shoal/engine"
)

// Stats describes the keyspace at about one moment.
type Stats struct {
	engine.Stats
	Databases []engine.Census
	// UsedBytes is the size of every block of data and of its tables.
	UsedBytes int64
	// DirectoryBytes is the part of that which does not depend on the keys.
	DirectoryBytes int64
	PendingFrees   int
	// SnapshotBytes is held by keys that writers have saved for a snapshot.
	SnapshotBytes int64
	WatchedKeys   int
	// AwaitedKeys have blocked clients, and MindedKeys some that care about their deletion.
	AwaitedKeys, MindedKeys int
}

// Stats waits for each lane in turn.
func (k *Keyspace) Stats() Stats {
	stats := Stats{Databases: make([]engine.Census, k.stores[0].Databases())}
	k.survey(func(l *lane) {
		s := l.store
		stats.Add(&l.stats)
		stats.UsedBytes += s.UsedBytes()
		stats.DirectoryBytes += s.DirectoryBytes()
		stats.PendingFrees += s.PendingFrees()
		stats.SnapshotBytes += int64(s.SnapshotBytes())
		stats.WatchedKeys += len(l.watches)
		stats.AwaitedKeys += len(l.queues)
		stats.MindedKeys += len(l.minding)
		for db := range stats.Databases {
			s.Count(db, &stats.Databases[db])
		}
	})
	return stats
}

// ResetStats zeroes the hits, misses, expiries and evictions.
func (k *Keyspace) ResetStats() {
	k.scripts.ResetStats()
	k.eviction.overSince.Store(0)
	k.eviction.overMillis.Store(0)
	k.eachLane(func(l *lane) { l.stats = engine.Stats{Changes: l.stats.Changes} })
}

// KeyCount returns the number of keys in all databases.
func (k *Keyspace) KeyCount() (count int64) {
	for _, census := range k.Stats().Databases {
		count += int64(census.Keys)
	}
	return count
}

// Changes returns a running count of changes to keys.
func (k *Keyspace) Changes() int64 { return k.Stats().Changes }

// SlotSizes returns the number of keys in each of some slots and, if asked to weigh
// them, their bytes, which for a large slot come from a sample.
func (k *Keyspace) SlotSizes(slots []int, weigh bool) (keys, bytes []int64) {
	const sampledKeys, sampledItems = 1024, 5
	keys, bytes = make([]int64, len(slots)), make([]int64, len(slots))
	call := &engine.Call{Stores: k.stores}
	for i, slot := range slots {
		var seen int64
		k.lanes[k.laneOf(slot)].survey(func(*lane) {
			if keys[i] = int64(call.SlotKeyCount(slot)); !weigh {
				return
			}
			call.WalkSlot(slot, 0, sampledKeys, func(key *engine.Stored) {
				seen++
				bytes[i] += int64(key.MemoryUsage(sampledItems))
			})
		})
		bytes[i] = bytes[i] * keys[i] / max(seen, 1)
	}
	return keys, bytes
}
