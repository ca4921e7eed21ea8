package index

import (
	"cmp"
	"math"
	"slices"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/modules/hnsw"
	"github.com/shoal/shoal/engine/modules/search/query"
	"github.com/shoal/shoal/engine/modules/search/schema"
)

// VectorQuery is a vector to measure from.
type VectorQuery struct {
	*query.Vector
	isRange    bool
	field      *schema.Field
	components []float64
	probe      hnsw.Vector
}

func (p *Plan) vectorQuery(n *query.Node) (*VectorQuery, error) {
	const refusal = "SEARCH_QUERY_BAD Error parsing vector similarity query: "
	q := &VectorQuery{Vector: n.Vector, isRange: n.Kind == query.VectorRange, field: p.schema.Fields[n.Field]}
	v := q.field.Vector
	switch {
	case len(q.Blob) != v.BlobBytes():
		return nil, engine.Errorf(refusal+"query vector blob size (%d) does not match index's expected size (%d).", len(q.Blob), v.BlobBytes())
	case q.Radius < 0:
		return nil, engine.Errorf(refusal+"negative radius (%g) given in a range query", q.Radius)
	case !v.Graph && (q.EFRuntime != 0 || q.Epsilon != 0):
		return nil, engine.Error("SEARCH_OPTION_INVALID Invalid option: EF_RUNTIME and EPSILON are for HNSW fields")
	}
	q.components = v.Decode(nil, q.Blob)
	if !schema.Measurable(q.components) {
		return nil, engine.Error(refusal + "the vector's length is not finite")
	}
	q.probe = (&vectorStore{graph: hnsw.New(nil, graphOptions(v))}).encode(q.components)
	if q.As == "" {
		return q, nil
	} else if p.schema.Field([]byte(q.As)) != nil {
		return nil, engine.Errorf("SEARCH_INDEX_EXISTS Property `%s` already exists in schema", engine.Quotable([]byte(q.As)))
	} else if slices.ContainsFunc(p.Yields, func(other *VectorQuery) bool { return other.As == q.As }) {
		return nil, engine.Errorf("SEARCH_FIELD_DUP Property `%s` specified more than once", engine.Quotable([]byte(q.As)))
	}
	p.Yields = append(p.Yields, q)
	return q, nil
}

// Field returns the number of the field that is searched.
func (q *VectorQuery) Field() int { return q.field.Number }

// Distance measures exactly to the nearest of a key's vectors, as Host.Vectors gives them.
// It fails if there is none, or none within a range query's radius.
func (q *VectorQuery) Distance(vectors []float64) (distance float64, ok bool) {
	distance = math.Inf(1)
	for vector := range slices.Chunk(vectors, len(q.components)) {
		distance = min(distance, q.field.Vector.Distance(q.components, vector))
	}
	return distance, len(vectors) > 0 && (!q.isRange || distance <= q.Radius)
}

func (e *evaluator) exactDistance(q *VectorQuery, name string) (distance float64, ok bool) {
	e.floats = e.host.Vectors(e.floats[:0], name, q.field.Number)
	e.work += 64 + len(e.floats)
	return q.Distance(e.floats)
}

// estimate is the range in which a document's exact distance lies.
type estimate struct {
	place
	low, high float64
}

// estimateOf allows for the rounding of a sum in single precision.
func (s *vectorStore) estimateOf(q *VectorQuery, hit hnsw.Hit) estimate {
	slack := 1e-6 + 2e-8*float64(s.Dim)
	switch a, b := float64(q.probe.Norm), float64(s.graph.Vector(hit.ID).Norm); s.Metric {
	case hnsw.InnerProduct:
		slack *= 1 + a*b
	case hnsw.SquaredL2:
		slack *= (a + b) * (a + b)
	case hnsw.Cosine:
	}
	if distance := float64(hit.Distance); math.Abs(distance) < math.MaxFloat32 {
		return estimate{s.owners[hit.ID], distance - slack, distance + slack}
	}
	return estimate{s.owners[hit.ID], math.Inf(-1), math.Inf(1)}
}

func (e *evaluator) storeOf(q *VectorQuery) *vectorStore {
	if q.field.Number < len(e.part.vectors) {
		return e.part.vectors[q.field.Number]
	}
	return nil
}

// scanVectors visits an estimate for each vector of some documents. visit must not pause.
func (e *evaluator) scanVectors(q *VectorQuery, docs set, visit func(estimate)) {
	const docsInStep = 128
	var ids []hnsw.ID
	var hits []hnsw.Hit
	for run := range slices.Chunk(docs, docsInStep) {
		ids = ids[:0]
		nodes := e.column(q.field.Number).nodes
		for _, doc := range run {
			if !e.live.Test(uint(doc)) { // It has changed during a pause, and only its key can say.
				visit(estimate{place{e.segment, doc}, math.Inf(-1), math.Inf(1)})
			} else if int(doc) < len(nodes) {
				ids = append(ids, nodes[doc]...)
			}
		}
		if s := e.storeOf(q); len(ids) > 0 {
			hits = s.graph.Measure(hits[:0], q.probe, ids)
			for _, hit := range hits {
				visit(s.estimateOf(q, hit))
			}
		}
		if !e.spend(len(run) + len(ids)*(2+len(q.components)/16)) {
			return
		}
	}
}

// worthWalking reports whether the graph would find count of some documents sooner than a scan of them.
func (s *vectorStore) worthWalking(q *VectorQuery, count, among int) bool {
	// A walk never pauses, so a long one is not made.
	const nodesInStep, longestWalk = 24, 2048
	if s == nil || !s.Graph || q.HybridPolicy == "ADHOC_BF" || among == 0 {
		return false
	}
	steps := float64(max(count, cmp.Or(q.EFRuntime, s.EFRuntime))) * float64(s.graph.Len()) / float64(among)
	return steps <= longestWalk && steps*nodesInStep < float64(among)
}

func (e *evaluator) matchVectors(q *VectorQuery, within set) set {
	docs, found := e.copyOf(within), e.newUnion()
	defer e.sets.give(docs)
	take := func(at estimate) {
		if at.segment != e.segment || at.low > q.Radius {
			return
		}
		if at.high <= q.Radius {
			found.add(at.doc)
		} else if _, ok := e.exactDistance(q, e.name(at.doc)); ok {
			found.add(at.doc)
		}
	}
	s := e.storeOf(q)
	for count := 16; s.worthWalking(q, count, max(len(docs), e.count/4)*len(e.slices)); count *= 4 {
		hits := s.graph.Search(nil, q.probe, hnsw.Query{Count: count, EF: max(2*count, s.EFRuntime)})
		if len(hits) == count && float64(hits[count-1].Distance) > q.Radius*(1+cmp.Or(q.Epsilon, s.Epsilon)) {
			for _, hit := range hits {
				take(s.estimateOf(q, hit))
			}
			return found.result().sift(docs, true)
		}
	}
	e.scanVectors(q, docs, take)
	return found.result()
}

// Nearest offers the documents of a KNN query that may be among its K nearest, with their scores.
// bound returns the distance beyond which none is of use any more. offer may pause.
func (v View) Nearest(plan *Plan, bound func() float64, offer func(s Segment, doc uint16, score, distance float64) error) error {
	v.begin(plan)
	q, matches, total := plan.Nearest, make([]set, len(v.slices)), 0
	for i := range v.slices {
		v.slice = v.slices[i]
		if plan.root.kind == query.All {
			total += v.count
		} else {
			matches[i] = v.match(plan.root, nil)
			total += len(matches[i])
			defer v.sets.give(matches[i])
		}
	}
	if q.K == 0 || v.err != nil {
		return v.err
	}
	candidates := v.walk(q, matches, total)
	if candidates == nil {
		candidates = v.scanAll(q, matches, bound())
	}
	slices.SortFunc(candidates, func(a, b estimate) int { return cmp.Compare(a.low, b.low) })
	offered := map[place]bool{}
	for _, at := range candidates {
		if at.low > bound() || !v.spend(1) {
			break
		} else if offered[at.place] || !v.at(plan, Segment{at.segment}, at.doc) {
			continue
		}
		offered[at.place] = true
		if distance, ok := v.exactDistance(q, v.name(at.doc)); ok && distance <= bound() {
			v.visit(set{at.doc}, func(b Batch) error { return offer(b.Segment, at.doc, b.Score(at.doc), distance) })
		}
	}
	return v.err
}

// walk returns nil unless the graph gives K documents.
func (e *evaluator) walk(q *VectorQuery, matches []set, total int) (found []estimate) {
	s := e.storeOf(q)
	if !s.worthWalking(q, q.K, total) {
		return nil
	}
	search := hnsw.Query{Count: q.K, EF: cmp.Or(q.EFRuntime, s.EFRuntime)}
	search.Effort = 4 * max(q.K, search.EF) * (1 + s.graph.Len()/total)
	search.Accept = func(id hnsw.ID) bool {
		at := s.owners[id]
		i := slices.IndexFunc(e.slices, func(s slice) bool { return s.segment == at.segment })
		if i < 0 || matches[i] == nil {
			return i >= 0 && e.slices[i].visible.Test(uint(at.doc))
		}
		_, ok := slices.BinarySearch(matches[i], at.doc)
		return ok
	}
	if e.plan.root.kind == query.All && total == len(e.part.places) && e.unchanged() {
		search.Accept = nil
	}
	// A document with several vectors may come more than once.
	for distinct := map[place]bool{}; len(distinct) < q.K; search.Count *= 4 {
		if found = found[:0]; !s.worthWalking(q, search.Count, total) {
			return nil
		}
		for _, hit := range s.graph.Search(nil, q.probe, search) {
			found, distinct[s.owners[hit.ID]] = append(found, s.estimateOf(q, hit)), true
		}
	}
	return found
}

// unchanged reports whether the view shows all that lives now.
func (e *evaluator) unchanged() bool {
	return slices.EqualFunc(e.slices, e.part.segments, func(a slice, b *segment) bool { return a.segment == b && a.visible == b.live })
}

// scanAll returns the estimates that may be among the K nearest documents.
func (e *evaluator) scanAll(q *VectorQuery, matches []set, bound float64) (kept []estimate) {
	room := 2*min(q.K, 1<<20) + 64
	prune := func() {
		slices.SortFunc(kept, func(a, b estimate) int { return cmp.Compare(a.high, b.high) })
		distinct := map[place]bool{}
		for i := 0; i < len(kept) && len(distinct) < q.K; i++ {
			if distinct[kept[i].place] = true; len(distinct) == q.K {
				bound = min(bound, kept[i].high)
			}
		}
		kept = slices.DeleteFunc(kept, func(at estimate) bool { return at.low > bound })
		room = max(room, 2*len(kept))
	}
	for i := range e.slices {
		e.slice = e.slices[i]
		docs := e.copyOf(matches[i])
		e.scanVectors(q, docs, func(at estimate) {
			if at.low > bound {
				return
			}
			if kept = append(kept, at); len(kept) >= room {
				prune()
			}
		})
		e.sets.give(docs)
	}
	return kept
}
