// Package index finds and scores the documents of one search index in one lane.
//
// Documents are appended to segments of up to 65,536, and a changed one is appended
// again. A segment is never rewritten: once a part holds too many dead documents, the
// live ones of its emptiest segment are indexed again, and the segment is dropped.
//
// Invariants:
//   - A key has at most one live document.
//   - Apart from which documents live, a segment only grows. So a View can pause, and let writers in.
//   - No result depends on how documents are spread over segments and lanes, except HNSW's.
//
// The caller holds the lane.
package index

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"sync/atomic"

	"github.com/bits-and-blooms/bitset"
	"github.com/zeebo/xxh3"

	"github.com/shoal/shoal/engine/modules/search/document"
	"github.com/shoal/shoal/engine/modules/search/schema"
)

// Part is a lane's share of an index.
type Part struct {
	// Schema may be replaced by one that has the same fields, and more after them.
	Schema *schema.Index

	// segments is replaced, not changed, when one is dropped. Only the last takes documents.
	segments []*segment
	// places is by a hash of the key's name, too wide for any two to be alike.
	places map[xxh3.Uint128]address
	serial uint32
	// added counts the documents that it has ever taken.
	added   uint64
	vectors []*vectorStore // by field
	// leaving is the segment that is being emptied.
	leaving *segment
	views   atomic.Int32
	bytes   int64
}

type place struct {
	segment *segment
	doc     uint16
}

// address is a place without a pointer.
type address struct {
	serial uint32
	doc    uint16
}

var nameSeed = rand.Uint64()

func (p *Part) locate(name []byte) (key xxh3.Uint128, at place, ok bool) {
	key = xxh3.Hash128Seed(name, nameSeed)
	found, ok := p.places[key]
	if !ok {
		return key, at, false
	}
	// Serials may wrap around.
	first := p.segments[0].serial
	i, _ := slices.BinarySearchFunc(p.segments, found.serial-first, func(s *segment, age uint32) int { return cmp.Compare(s.serial-first, age) })
	return key, place{p.segments[i], found.doc}, true
}

// NewPart returns an empty part.
func NewPart(s *schema.Index) *Part { return &Part{Schema: s, places: map[xxh3.Uint128]address{}} }

// Put makes a record its key's document.
func (p *Part) Put(r *document.Record, stamp uint64) {
	key, old, had := p.locate(r.Name)
	if had && old.segment.facts[old.doc].fingerprint == r.Fingerprint {
		if stamp = old.segment.docs[old.doc].stamp; old.segment != p.leaving {
			old.segment.setDue(old.doc, r.Due)
			return
		}
	}
	p.added++
	s := p.openSegment()
	now := place{s, s.add(p.Schema, stamp, r)}
	p.places[key] = address{s.serial, now.doc}
	p.putVectors(old, now, r)
	if had {
		p.kill(old)
	}
	p.recount()
}

// Delete removes a key's document, if it has one.
func (p *Part) Delete(name []byte) {
	if key, at, ok := p.locate(name); ok {
		delete(p.places, key)
		p.kill(at)
		p.recount()
	}
}

func (p *Part) openSegment() *segment {
	if last := len(p.segments) - 1; last < 0 || p.segments[last].full() || p.segments[last] == p.leaving {
		p.serial++
		p.segments = append(p.segments, &segment{serial: p.serial, live: new(bitset.BitSet)})
	}
	return p.segments[len(p.segments)-1]
}

func (p *Part) kill(at place) {
	p.dropVectors(at)
	if at.segment.kill(at.doc); at.segment.liveCount > 0 {
		return
	}
	p.segments = slices.DeleteFunc(slices.Clone(p.segments), func(s *segment) bool { return s == at.segment })
	if p.leaving == at.segment {
		p.leaving = nil
	}
	if len(p.segments) == 0 {
		p.places, p.vectors = map[xxh3.Uint128]address{}, nil // A map never shrinks.
	}
}

// Overdue returns a key that must be read again, since it or one of its fields may have expired.
func (p *Part) Overdue(now int64) (name string, ok bool) {
	for _, s := range p.segments {
		if doc, ok := s.popOverdue(now); ok {
			return s.name(doc), true
		}
	}
	return "", false
}

// Straggler returns a key that should be read again, to free the room of dead documents.
func (p *Part) Straggler() (name string, ok bool) {
	if p.leaving == nil {
		p.leaving = p.emptiest()
	}
	// A paused view would lose track of the vectors that move.
	if p.leaving == nil || p.views.Load() > 0 && p.vectors != nil {
		return "", false
	}
	doc, _ := p.leaving.live.NextSet(0)
	return p.leaving.name(uint16(doc)), true
}

// emptiest returns nil unless a third of the part is dead.
func (p *Part) emptiest() (worst *segment) {
	const harmlessBytes = 16 << 10
	var all, dead int64
	for _, s := range p.segments {
		all, dead = all+s.sizes.Total(), dead+s.sizes.Total()-s.liveBytes()
		if worst == nil || s.liveWeight*worst.weight < worst.liveWeight*s.weight {
			worst = s
		}
	}
	if dead < max(harmlessBytes, all/3) {
		return nil
	}
	return worst
}

// Bytes returns about how much heap the live documents take. Leaving the dead out,
// like an arena's free blocks, lets eviction see at once what it has gained.
func (p *Part) Bytes() int64 { return p.bytes }

func (p *Part) recount() {
	p.bytes = 0
	for _, s := range p.segments {
		p.bytes += s.liveBytes()
	}
	for _, store := range p.vectors {
		p.bytes += store.bytes()
	}
}

// Len counts the live documents.
func (p *Part) Len() int { return len(p.places) }

// Has reports whether a key has a document.
func (p *Part) Has(name []byte) bool {
	_, _, ok := p.locate(name)
	return ok
}
