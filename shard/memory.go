package shard

import (
	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/arena"
)

// The replies to a command that would add data.
const (
	ErrOOM      engine.Error = "OOM command not allowed when used memory > 'maxmemory'."
	errLaneFull engine.Error = "OOM command not allowed: this key's share of the node is at its limit of 15 GiB"
)

// EmptyBytes is the size of a keyspace that has no keys.
const EmptyBytes = engine.DirectoryBytes

// A lane adds its size to the node's only when that has moved by reportBytes, so
// that writers on different cores seldom share a cache line. Under a limit it
// also shows its exact size, which is read only close to the limit.
const reportBytes = 8 << 10

// report runs before a lane is released. It brings the indexers and the node's size up to date.
func (k *Keyspace) report(l *lane) {
	l.store.Refresh()
	used := l.store.UsedBytes()
	if moved := used - l.reportedBytes; uint64(moved+reportBytes) > 2*reportBytes {
		l.reportedBytes = used
		k.roughlyUsed.Add(moved)
	}
	if l.limited {
		l.show(used)
		k.showHeld(l)
	}
}

func (l *lane) show(used int64) {
	if used != l.exactBytes.Load() {
		l.exactBytes.Store(used)
	}
	if freeing := l.store.CanFree(); freeing != l.freeing.Load() {
		l.freeing.Store(freeing)
	}
}

// RoughBytes returns the size of the data to within a few pages, without waiting.
func (k *Keyspace) RoughBytes() int64 { return k.roughlyUsed.Load() }

// doubt is how far RoughBytes can be out.
func (k *Keyspace) doubt() int64 { return int64(len(k.lanes)) * reportBytes }

// excess returns how far the data is past a limit. Only its sign is exact.
func (k *Keyspace) excess(limit int64) int64 {
	if over := k.roughlyUsed.Load() - limit; over < -k.doubt() || over > k.doubt() {
		return over
	}
	return k.exactBytes() - limit
}

// exactBytes is known only under a limit.
func (k *Keyspace) exactBytes() (used int64) {
	for i := range k.lanes {
		used += k.lanes[i].exactBytes.Load()
	}
	return used
}

// finishFreeing frees what has been flushed, letting others at the lanes between steps.
func (k *Keyspace) finishFreeing() {
	for more := true; more; {
		more = false
		k.eachLane(func(l *lane) {
			more = l.store.FreeRetired() || more
			k.report(l)
		})
	}
}

// Purge frees what is pending, and returns every free page to the system.
func (k *Keyspace) Purge() {
	k.finishFreeing()
	k.eachLane(func(l *lane) {
		l.store.Arena().Trim()
		l.store.Arena().Trim() // The first only marks the pages freed lately.
	})
}

// LaneSizes returns the memory of each lane's arena.
func (k *Keyspace) LaneSizes() (sizes []arena.Sizes) {
	k.survey(func(l *lane) { sizes = append(sizes, l.store.Arena().Sizes()) })
	return sizes
}

// Room returns how many more bytes fit under maxmemory, if that is set. A cache is
// always full, and makes room by evicting.
func (k *Keyspace) Room() (bytes int64, limited bool) {
	limit := k.maxMemory.Load()
	switch {
	case limit == 0:
		return 0, false
	case !k.evicts.Load():
		return max(0, -k.excess(limit)), true
	case k.evictsVolatile.Load():
		return max(0, limit-k.lastingBytes()), true
	}
	return limit, true
}

// lastingBytes estimates the size of the keys without deadlines from their number.
func (k *Keyspace) lastingBytes() int64 {
	stats := k.Stats()
	var keys, lasting int
	for _, db := range stats.Databases {
		keys, lasting = keys+db.Keys, lasting+db.Keys-db.Volatile
	}
	return int64(float64(stats.UsedBytes) * float64(lasting) / float64(max(keys, 1)))
}
