package shard

import "github.com/shoal/shoal/engine"

// The replies to a command that would add data.
const (
	ErrOOM      engine.Error = "OOM command not allowed when used memory > 'maxmemory'."
	errLaneFull engine.Error = "OOM command not allowed: this key's share of the node is at its limit of 15 GiB"
)

// A lane reports its size only when that has moved by reportBytes, so that
// writers on different cores seldom share a cache line.
const reportBytes = 8 << 10

func (k *Keyspace) report(l *lane) {
	if moved := l.store.Arena().Used() - l.reportedBytes; uint64(moved+reportBytes) > 2*reportBytes {
		l.reportedBytes += moved
		k.roughlyUsed.Add(moved)
	}
}

// RoughBytes returns the size of the data to within a few pages, without waiting.
func (k *Keyspace) RoughBytes() int64 { return k.roughlyUsed.Load() }

// SetMaxMemory sets the size past which data is refused, or with 0 lifts it.
func (k *Keyspace) SetMaxMemory(bytes int64) {
	const emptyBytes = 1 << 10
	if bytes > 0 && bytes < emptyBytes {
		bytes = -1 // Even an empty keyspace is larger.
	}
	k.maxMemory.Store(bytes)
}

// OverLimit reports whether the data is larger than maxmemory. The caller holds
// no lane: close to the limit, it asks each for its exact size.
func (k *Keyspace) OverLimit() bool { return k.pastLimit(k.eachLane) }

func (k *Keyspace) pastLimit(eachLane func(visit func(*lane))) bool {
	limit := k.maxMemory.Load()
	if limit == 0 {
		return false
	}
	over, doubt := k.roughlyUsed.Load()-limit, int64(len(k.lanes))*reportBytes
	if over < -doubt || over > doubt {
		return over > 0
	}
	var used int64
	eachLane(func(l *lane) { used += l.store.Arena().Used() })
	return used > limit
}
