// Package shard is one node's keyspace: its lanes, and the running of commands
// on them.
//
// A lane is a lock and the engine.Store of the slots that are equal modulo the
// number of lanes. A command runs on its caller's goroutine, holding the lanes
// of its keys, taken in ascending order.
//
// Invariants:
//   - An effect reaches the Journal before its lanes are released, so the log
//     orders any two writes to a key as they ran.
//   - What a command is allowed to do is decided under its lanes, and changed
//     only under all of them.
//   - Nothing stored or logged depends on the number of lanes.
//
// It imports engine, and neither net nor replication, cluster or server.
package shard

import (
	"math/bits"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/builtin"
	"github.com/shoal/shoal/internal/hashslot"
	"github.com/shoal/shoal/shard/script"
)

// Options fix what a Keyspace cannot change later. The zero value is a
// standalone node's.
type Options struct {
	// Databases defaults to 16. A cluster's node has one.
	Databases int
	Clustered bool
	// Lanes is a power of two up to 64. The default follows the processors.
	Lanes int
	// Clock returns Unix milliseconds. The default is the system's.
	Clock func() int64
	// Events takes the keyspace events that the limits ask for.
	Events EventSink
	// Swept, if set, hears how long each search for expired keys held a lane.
	Swept func(time.Duration)
	// Evicted, if set, hears how long each spell of eviction took.
	Evicted func(time.Duration)
	// Warn, if set, hears of what a loaded file holds and the node cannot take.
	Warn func(string)
}

// Keyspace is safe for concurrent use.
type Keyspace struct {
	lanes          []lane
	stores         []*engine.Store
	commands       *engine.Index
	extensions     *engine.Extensions
	clustered      bool
	clock          func() int64
	swept, evicted func(time.Duration)
	warn           func(string)

	// gate is replaced under all lanes, and read under any.
	gate      *gate
	maxMemory atomic.Int64
	evicts    atomic.Bool
	// evictsVolatile is set if only keys with deadlines may go.
	evictsVolatile atomic.Bool
	importers      atomic.Int32
	busy           atomic.Pointer[Busy]
	// roughSeconds is the clock as of the last round of upkeep.
	roughSeconds   atomic.Int64
	onlyLazyExpiry atomic.Bool

	_ [64]byte
	// roughlyUsed is the sum of the lanes' reported sizes.
	roughlyUsed atomic.Int64
	_           [64]byte

	eviction   eviction
	compaction compaction
	_          [64]byte

	scripts       script.Engine
	scriptRunning atomic.Bool
	// loan is the running script's.
	loan *loan
	_    [64]byte

	// hollow marks the slots that a follower has only in part. Each is guarded by its lane.
	hollow [hashslot.Count]bool

	events       eventQueue
	snapshotting sync.Mutex
	stop         chan struct{}
	upkeep       sync.WaitGroup
}

// New makes an empty keyspace in the zero Role. On a cluster it has no slots.
func New(options Options) (*Keyspace, error) {
	if options.Lanes == 0 {
		options.Lanes = min(maxLanes, max(8, 4<<bits.Len(uint(runtime.GOMAXPROCS(0)-1))))
	}
	if options.Clustered {
		options.Databases = 1
	} else if options.Databases == 0 {
		options.Databases = 16
	}
	if options.Clock == nil {
		options.Clock = func() int64 { return time.Now().UnixMilli() }
	}
	k := &Keyspace{
		lanes:     make([]lane, options.Lanes),
		clustered: options.Clustered, clock: options.Clock, swept: options.Swept, evicted: options.Evicted, warn: options.Warn, gate: newGate(), stop: make(chan struct{}),
	}
	k.commands = engine.NewIndex(append(builtin.All(), engine.LoggedCommands, k.loggedCommands(), k.transferCommands())...)
	k.scripts.MemoryBytes.Store(script.DefaultMemoryBytes)
	for i := range k.lanes {
		store, err := engine.NewStore(options.Lanes, options.Databases)
		if err != nil {
			k.Close()
			return nil, err
		}
		store.Stats = &k.lanes[i].stats
		k.lanes[i].store, k.stores = store, append(k.stores, store)
	}
	k.extensions = engine.NewExtensions(k.stores, k.clustered, k.clock)
	k.roughSeconds.Store(k.clock() / 1000)
	k.events.sink, k.events.wake = options.Events, make(chan struct{}, 1)
	k.upkeep.Go(k.keepUp)
	k.upkeep.Go(k.stepIndexers)
	k.upkeep.Go(func() { k.events.run(k.stop) })
	return k, nil
}

// Close frees the data. Nothing may be using the keyspace.
func (k *Keyspace) Close() {
	close(k.stop)
	k.upkeep.Wait()
	for _, store := range k.stores {
		store.Close()
	}
}

// eachLane holds the lanes one at a time.
func (k *Keyspace) eachLane(visit func(*lane)) {
	for i := range k.lanes {
		l := &k.lanes[i]
		l.Lock()
		visit(l)
		l.Unlock()
	}
}

// Freeze calls during while no command runs.
func (k *Keyspace) Freeze(during func()) {
	k.lock(k.allLanes())
	defer k.unlock(k.allLanes())
	during()
}
