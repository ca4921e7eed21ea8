package server

import (
	"fmt"
	"os"
	"runtime"
	"runtime/metrics"

	"github.com/pbnjay/memory"

	"github.com/shoal/shoal/internal/arena"
	"github.com/shoal/shoal/shard"
)

// memoryUse is what INFO and MEMORY say of the node's memory, in bytes.
type memoryUse struct {
	shard.Stats
	arenas arena.Sizes
	// used is the keyspace and what is uncounted: the backlog, and keys saved for a snapshot.
	used, peak, uncounted, backlog int64
	// unacknowledged is the part of the backlog that some replica still needs.
	unacknowledged int64
	clients        int64
	// resident is 0 where the system does not say.
	resident int64
}

func (r *report) memoryUse() *memoryUse {
	m := &memoryUse{Stats: r.data(), backlog: r.replication.BacklogBytes(), clients: r.census().bufferBytes, resident: residentBytes()}
	m.uncounted = m.backlog + m.SnapshotBytes
	m.used = m.UsedBytes + m.uncounted
	m.peak = r.stats.notePeak(m.used)
	for _, sizes := range r.keyspace.LaneSizes() {
		m.arenas.Add(sizes)
	}
	links := r.replication.Replication()
	for _, replica := range links.Replicas {
		m.unacknowledged = max(m.unacknowledged, min(links.Offset-replica.Offset, m.backlog))
	}
	return m
}

// statm stays open, since opening it would be a third of INFO's work. It is nil where there is no such file.
var statm, _ = os.Open("/proc/self/statm")

func residentBytes() int64 {
	var line [128]byte
	n, _ := statm.ReadAt(line[:], 0)
	var virtual, pages int64
	if _, err := fmt.Sscan(string(line[:n]), &virtual, &pages); err != nil {
		return 0
	}
	return pages * int64(os.Getpagesize())
}

// dataset is the keys, values and their tables.
func (m *memoryUse) dataset() int64 { return m.UsedBytes - m.DirectoryBytes }

func ratio(part, whole int64) float64 { return float64(part) / float64(max(whole, 1)) }

// goHeap returns the bytes of Go's objects that were live at its last collection, and all that its runtime holds.
func goHeap() (objects, held int64) {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(samples)
	return int64(samples[0].Value.Uint64()), int64(samples[1].Value.Uint64() - samples[2].Value.Uint64())
}

func (r *report) memory() {
	m := r.memoryUse()
	r.size("used_memory", m.used)
	if m.resident > 0 {
		r.size("used_memory_rss", m.resident)
	}
	r.size("used_memory_peak", m.peak)
	r.textf("used_memory_peak_perc", "%.2f%%", 100*ratio(m.used, m.peak))
	r.bytes("used_memory_overhead", m.used-m.dataset())
	r.bytes("used_memory_startup", shard.EmptyBytes)
	r.bytes("used_memory_dataset", m.dataset())
	r.textf("used_memory_dataset_perc", "%.2f%%", 100*ratio(m.dataset(), m.used-shard.EmptyBytes))
	r.bytes("allocator_allocated", m.arenas.Blocks)
	r.bytes("allocator_active", m.arenas.Active)
	r.bytes("allocator_resident", m.arenas.Held)
	r.size("total_system_memory", int64(memory.TotalMemory()))
	r.scripts()
	r.size("maxmemory", r.cfg.MaxMemory)
	r.text("maxmemory_policy", r.cfg.MaxMemoryPolicy)
	r.textf("allocator_frag_ratio", "%.2f", ratio(m.arenas.Active, m.arenas.Blocks))
	r.number("allocator_frag_bytes", m.arenas.Active-m.arenas.Blocks)
	if m.resident > 0 {
		r.textf("mem_fragmentation_ratio", "%.2f", ratio(m.resident, m.used))
		r.number("mem_fragmentation_bytes", m.resident-m.used)
	}
	r.bytes("mem_not_counted_for_evict", m.uncounted)
	r.bytes("mem_replication_backlog", m.backlog)
	r.bytes("mem_clients_slaves", m.unacknowledged)
	r.bytes("mem_clients_normal", m.clients)
	r.text("mem_allocator", "shoal-arena")
	live, _ := goHeap()
	r.bytes("go_heap_live", live)
	r.count("go_goroutines", runtime.NumGoroutine())
	r.count("lazyfree_pending_objects", m.PendingFrees)
	r.total("lazyfreed_objects", m.LazilyFreed)
}

func (r *report) evictions() {
	current, total := r.keyspace.OverLimitFor()
	r.total("evicted_keys", r.data().Evicted)
	r.total("evicted_clients", r.stats.evictedClients.Load())
	r.total("evicted_scripts", r.keyspace.Scripts().CacheStats().Evicted)
	r.total("total_eviction_exceeded_time", total.Milliseconds())
	r.number("current_eviction_exceeded_time", current.Milliseconds())
}
