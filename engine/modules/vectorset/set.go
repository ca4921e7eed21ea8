// Package vectorset is Redis's vector set: named vectors with JSON attributes, searched by similarity.
//
// Nothing depends on chance: an element's level in the graph comes from its name. So commands
// are logged as they came, and a replica's graph is its primary's.
package vectorset

import (
	"encoding/binary"
	"sync/atomic"

	"github.com/zeebo/xxh3"

	"github.com/shoal/shoal/engine/extension"
	"github.com/shoal/shoal/engine/modules/hnsw"
)

// set numbers its elements as its index does.
type set struct {
	index      *hnsw.Index
	arena      *extension.Arena
	projection projection

	// labels has a block for each element: the lengths of its name and attributes, and then those.
	labels     []extension.Ref
	labelBytes int
	attributed int
	order      order
	uid        int64
}

const labelHeaderBytes = 8

var setsMade atomic.Int64

func newSet(a *extension.Arena, options hnsw.Options) *set {
	return &set{index: hnsw.New(a, options), arena: a, uid: setsMade.Add(1) - 1}
}

func (s *set) len() int { return len(s.labels) }

func (s *set) label(id hnsw.ID) (name, attributes []byte) {
	header := s.arena.Bytes(s.labels[id], 0, labelHeaderBytes)
	nameBytes, attributeBytes := int(binary.LittleEndian.Uint32(header)), int(binary.LittleEndian.Uint32(header[4:]))
	text := s.arena.Bytes(s.labels[id], 0, labelHeaderBytes+nameBytes+attributeBytes)[labelHeaderBytes:]
	return text[:nameBytes], text[nameBytes:]
}

func (s *set) name(id hnsw.ID) []byte {
	name, _ := s.label(id)
	return name
}

func (s *set) attributes(id hnsw.ID) []byte {
	_, attributes := s.label(id)
	return attributes
}

func (s *set) newLabel(name, attributes []byte) extension.Ref {
	size := labelHeaderBytes + len(name) + len(attributes)
	ref := s.arena.Alloc(size)
	block := s.arena.Bytes(ref, 0, size)
	binary.LittleEndian.PutUint32(block, uint32(len(name)))
	binary.LittleEndian.PutUint32(block[4:], uint32(len(attributes)))
	copy(block[labelHeaderBytes+copy(block[labelHeaderBytes:], name):], attributes)
	s.labelBytes += s.arena.Size(ref)
	s.attributed += min(1, len(attributes))
	return ref
}

func (s *set) freeLabel(id hnsw.ID) {
	s.attributed -= min(1, len(s.attributes(id)))
	s.labelBytes -= s.arena.Size(s.labels[id])
	s.arena.Free(s.labels[id])
}

func (s *set) setAttributes(id hnsw.ID, attributes []byte) {
	ref := s.newLabel(s.name(id), attributes)
	s.freeLabel(id)
	s.labels[id] = ref
}

// find may be called on the nil set of a missing key.
func (s *set) find(name []byte) (id hnsw.ID, found bool) {
	if s == nil {
		return 0, false
	}
	at, found := s.seek(name)
	if !found {
		return 0, false
	}
	return *s.order.cell(at), true
}

// enrol names the index's next node, unless the name is taken.
func (s *set) enrol(name, attributes []byte) (id hnsw.ID, added bool) {
	at, found := s.seek(name)
	if found {
		return *s.order.cell(at), false
	}
	id = hnsw.ID(s.len())
	s.labels = append(s.labels, s.newLabel(name, attributes))
	s.order.insert(at, id)
	return id, true
}

// put adds an element or changes its vector, and its attributes unless they are nil.
func (s *set) put(name []byte, v hnsw.Vector, attributes []byte, ef int) (added bool) {
	id, added := s.enrol(name, attributes)
	if added {
		s.index.Add(v, xxh3.Hash(name), ef)
		return true
	}
	s.index.Update(id, v, ef)
	if attributes != nil {
		s.setAttributes(id, attributes)
	}
	return false
}

func (s *set) remove(id hnsw.ID) {
	at, _ := s.seek(s.name(id))
	s.order.remove(at)
	if last := hnsw.ID(s.len() - 1); last != id {
		at, _ = s.seek(s.name(last))
		*s.order.cell(at) = id
	}
	s.freeLabel(id)
	s.labels = hnsw.Vacate(s.labels, id)
	s.index.Remove(id)
}

func (s *set) Size() int {
	return extension.SizeOf[set]() + s.index.Size() + s.order.size() + 4*cap(s.labels) + 4*cap(s.projection.weights)
}

func (s *set) BlockBytes() int { return s.labelBytes + s.index.BlockBytes() }

func (s *set) Free(a *extension.Arena) {
	for _, ref := range s.labels {
		a.Free(ref)
	}
	s.index.Free()
}

func (s *set) Compact(a *extension.Arena, at extension.Cursor) (done bool) {
	return at.InTurn(s.index.Compact, func(at extension.Cursor) bool {
		return hnsw.CompactBlocks(a, at, s.labels, &s.labelBytes, func(int) {})
	})
}
