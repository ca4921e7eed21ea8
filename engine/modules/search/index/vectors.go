package index

import (
	"bytes"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/shoal/shoal/engine/modules/hnsw"
	"github.com/shoal/shoal/engine/modules/search/document"
	"github.com/shoal/shoal/engine/modules/search/schema"
)

// vectorStore has one field's vectors for a whole part, so that a graph outlives the
// segments. They are in single precision; the exact ones stay in the keys.
type vectorStore struct {
	*schema.Vector
	// graph has no links for a FLAT field.
	graph  *hnsw.Index
	owners []place // by node

	singles []float32
	encoded []byte
}

func graphOptions(v *schema.Vector) hnsw.Options {
	options := hnsw.Options{Dim: v.Dim, M: hnsw.MinM, Metric: v.Metric}
	if v.Graph {
		options.M = max(v.M, hnsw.MinM)
	}
	return options
}

func (s *vectorStore) bytes() int64 {
	const ownerBytes = 16 + 24 + 8
	if s == nil {
		return 0
	}
	return int64(s.graph.Size() + s.graph.BlockBytes() + ownerBytes*len(s.owners))
}

// encode takes components whose length is finite in single precision. The result is valid until the next call.
func (s *vectorStore) encode(components []float64) hnsw.Vector {
	s.singles = s.singles[:0]
	for _, x := range components {
		s.singles = append(s.singles, float32(x))
	}
	v, _ := s.graph.Encode(s.singles, s.encoded)
	s.encoded = v.Data
	return v
}

func (at place) nodes(field int) *[]hnsw.ID {
	if at.segment != nil {
		if nodes := at.segment.column(field).nodes; int(at.doc) < len(nodes) {
			return &nodes[at.doc]
		}
	}
	return new([]hnsw.ID)
}

// putVectors gives a new document its vectors, taking over the nodes of those that the old one had too.
func (p *Part) putVectors(old, now place, r *document.Record) {
	for i := range r.Values {
		f := r.Values[i].Field
		if f.Vector == nil {
			continue
		}
		s := p.openStore(f)
		v, spare := s.encode(r.Values[i].Vector), old.nodes(f.Number)
		var id hnsw.ID
		switch {
		case len(*spare) > 0 && s.holds((*spare)[0], v):
			id, *spare = (*spare)[0], (*spare)[1:]
			s.owners[id] = now
		case s.Graph:
			id, s.owners = s.graph.Add(v, xxh3.HashSeed(r.Name, uint64(i)), s.EFConstruction), append(s.owners, now)
		default:
			id, s.owners = s.graph.Append(v, 0), append(s.owners, now)
		}
		c := &now.segment.columns[f.Number]
		if len(c.nodes) <= int(now.doc) {
			c.nodes = append(padded(c.nodes, now.doc, nil), nil)
		}
		c.nodes[now.doc] = append(c.nodes[now.doc], id)
	}
}

func (s *vectorStore) holds(id hnsw.ID, v hnsw.Vector) bool {
	held := s.graph.Vector(id)
	return held.Norm == v.Norm && bytes.Equal(held.Data, v.Data)
}

func (p *Part) openStore(f *schema.Field) *vectorStore {
	for len(p.vectors) <= f.Number {
		p.vectors = append(p.vectors, nil)
	}
	if p.vectors[f.Number] == nil {
		p.vectors[f.Number] = &vectorStore{Vector: f.Vector, graph: hnsw.New(nil, graphOptions(f.Vector))}
	}
	return p.vectors[f.Number]
}

func (p *Part) dropVectors(at place) {
	for field, s := range p.vectors {
		if s == nil {
			continue
		}
		for nodes := at.nodes(field); len(*nodes) > 0; {
			id, last := (*nodes)[0], hnsw.ID(len(s.owners)-1)
			if *nodes = (*nodes)[1:]; id != last {
				moved := *s.owners[last].nodes(field)
				moved[slices.Index(moved, last)] = id
			}
			s.graph.Remove(id)
			s.owners = hnsw.Vacate(s.owners, id)
		}
	}
}
