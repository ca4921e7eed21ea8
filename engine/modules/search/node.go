// Package search indexes hashes and JSON keys, and has the FT commands. See docs/search.md.
//
// Each lane has its own part of every index, which changes under the lane with its
// keys. A query visits the lanes in turn, on every primary.
//
// Invariant: a query sees a lane only after that has read all its keys, and has read
// again those that have expired in whole or in part.
package search

import (
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/extension"
	"github.com/shoal/shoal/engine/modules/search/document"
	"github.com/shoal/shoal/engine/modules/search/index"
	"github.com/shoal/shoal/engine/modules/search/pipeline"
)

const moduleName = "search"

var nodes = extension.NewIndexer(moduleName, func(lanes int) *node {
	n := &node{lanes: make([]laneState, lanes)}
	n.catalog.Store(new(catalog))
	return n
})

// node is the module's engine.Indexer.
type node struct {
	catalog atomic.Pointer[catalog]
	lanes   []laneState
	cursors pipeline.Cursors
	// stamp orders the writes to documents, about by the clock so that shards agree.
	stamp atomic.Uint64
	// lastChores is when Chores was last called.
	lastChores int64
}

// laneState is guarded by its lane.
type laneState struct {
	reader document.Reader
	bytes  int64
	name   []byte
}

// contents is what all versions of an index share.
type contents struct {
	parts []*part
	// dropped is guarded by every lane.
	dropped bool

	uses, lastUse atomic.Int64
	dialects      [maxDialect]atomic.Bool
}

// part is an index in one lane, and is guarded by that.
type part struct {
	*index.Part
	// current is the version that keys are read by.
	current *liveIndex
	scan    *scan
	waiting waiting
	failures
}

// Bytes returns the heap that it takes.
func (p *part) Bytes() int64 { return p.Part.Bytes() + p.waiting.bytes }

// scan is a pass over the keys that the lane had before the definition.
type scan struct {
	// firstField is the first that it is for. Queries on those before it need not wait.
	firstField int
	cursor     uint64
	ended      bool
	pending    []string
	seen       int
}

// failures counts the keys that could not be indexed.
type failures struct {
	last    failure
	byField map[int]failure
}

type failure struct {
	Count      int64
	Cause, Key string
}

func (f *failures) note(key []byte, cause *document.Failure) {
	if f.byField == nil {
		f.byField = map[int]failure{}
	}
	f.last = failure{f.last.Count + 1, cause.Cause.Error(), string(key)}
	f.byField[cause.Field.Number] = failure{f.byField[cause.Field.Number].Count + 1, f.last.Cause, f.last.Key}
}

func (n *node) Install(definitions map[string]string) (follow bool) {
	old := n.catalog.Load()
	next := old.next(definitions)
	for _, x := range next.list {
		n.adopt(x, old.indexes[x.name])
	}
	for _, x := range old.list {
		if now := next.indexes[x.name]; now == nil || now.contents != x.contents {
			n.drop(x)
		}
	}
	n.catalog.Store(next)
	return len(next.list) > 0
}

func (n *node) adopt(x, old *liveIndex) {
	if x == old {
		return
	}
	if old == nil || old.id != x.id || old.err != nil {
		x.contents = &contents{parts: make([]*part, len(n.lanes))}
		for lane := range x.parts {
			x.parts[lane] = newPart(x, !x.SkipInitialScan || x.scans > 0)
		}
		return
	}
	if x.contents = old.contents; maps.EqualFunc(x.Marked, old.Marked, slices.Equal) {
		x.seed = old.seed
	}
	for _, p := range x.parts {
		if p.current, p.Schema = x, x.Index; x.scans == old.scans {
			continue
		} else if p.scan == nil {
			p.scan = &scan{firstField: len(old.Fields)}
		} else {
			p.scan = &scan{firstField: p.scan.firstField}
		}
	}
}

func newPart(x *liveIndex, scans bool) *part {
	p := &part{Part: index.NewPart(x.Index), current: x}
	if scans {
		p.scan = new(scan)
	}
	return p
}

func (n *node) drop(x *liveIndex) {
	for lane, p := range x.parts {
		n.lanes[lane].bytes -= p.Bytes()
	}
	x.dropped = true
	n.cursors.Drop(x.id)
}

func (n *node) Wants(name []byte) (wanted bool) {
	n.catalog.Load().each(name, func(*liveIndex) { wanted = true })
	return wanted
}

func (n *node) Refresh(c *engine.Call, lane int, k *engine.Key) {
	n.catalog.Load().each(k.Name(), func(x *liveIndex) {
		if n.read(c, lane, x.parts[lane], k) && x.IdleSeconds > 0 {
			x.lastUse.Store(c.Now())
		}
	})
}

// read brings a part up to date with a key, and reports whether it has the key.
func (n *node) read(c *engine.Call, lane int, p *part, k *engine.Key) (indexed bool) {
	state, x, before := &n.lanes[lane], p.current, p.Bytes()
	state.reader.Style = document.FirstMatch // A query may have left another.
	opened, due := state.reader.Open(x.Index, k, c.Now()), int64(0)
	if opened && state.reader.Passes(x.filter) {
		record, failure := state.reader.Record(x.seed)
		if indexed = failure == nil; indexed {
			p.Put(record, n.nextStamp(c.Now()))
		} else {
			p.note(k.Name(), failure)
		}
	}
	if !indexed {
		if p.Delete(k.Name()); opened {
			due = state.reader.FieldsDue()
		}
	}
	p.waiting.set(k.Name(), due)
	state.bytes += p.Bytes() - before
	return indexed
}

// nextStamp stays within the integers that a float64 holds.
func (n *node) nextStamp(now int64) uint64 {
	const stampsInMillisecond = 2048
	if floor := uint64(now) * stampsInMillisecond; n.stamp.Load() < floor {
		n.stamp.Store(floor)
	}
	return n.stamp.Add(1)
}

func (n *node) readByName(c *engine.Call, lane int, p *part, name string) {
	state := &n.lanes[lane]
	state.name = append(state.name[:0], name...)
	k := c.Glimpse(state.name)
	defer k.Close()
	n.read(c, lane, p, k)
}

func (n *node) Reset(lane int) {
	for _, x := range n.catalog.Load().list {
		x.parts[lane] = newPart(x, true)
	}
	n.lanes[lane].bytes = 0
}

func (n *node) Step(c *engine.Call, lane int) (more bool) {
	const stepTime = 200 * time.Microsecond
	if lane == 0 {
		n.cursors.Expire(c.Now())
	}
	began := time.Now()
	for _, x := range n.catalog.Load().list {
		for p := x.parts[lane]; n.catchUp(c, lane, p, true) || n.tidy(c, lane, p); {
			if time.Since(began) > stepTime {
				return true
			}
		}
	}
	return false
}

// catchUp does a little of what a query may have to wait for, and reports whether there was any.
func (n *node) catchUp(c *engine.Call, lane int, p *part, scanning bool) bool {
	switch s := p.scan; {
	case s == nil || !scanning:
		name, ok := p.Overdue(c.Now())
		if !ok {
			name, ok = p.waiting.overdue(c.Now())
		}
		if ok {
			n.readByName(c, lane, p, name)
		}
		return ok
	case len(s.pending) > 0:
		n.readByName(c, lane, p, s.pending[0])
		s.pending = s.pending[1:]
	case s.ended:
		p.scan = nil
	default:
		s.cursor = c.ScanLane(lane, s.cursor, func(name []byte) {
			s.seen++
			n.catalog.Load().each(name, func(x *liveIndex) {
				if x == p.current {
					s.pending = append(s.pending, string(name))
				}
			})
		})
		s.ended = s.cursor == 0
	}
	return true
}

func (n *node) tidy(c *engine.Call, lane int, p *part) bool {
	name, ok := p.Straggler()
	if ok {
		n.readByName(c, lane, p, name)
	}
	return ok
}

func (n *node) Bytes(lane int) int64 { return n.lanes[lane].bytes }

func (n *node) LooseBytes() int64 { return int64(n.cursors.Bytes()) }
