package index

import (
	"cmp"
	"slices"

	"github.com/shoal/shoal/engine/modules/search/query"
	"github.com/shoal/shoal/engine/modules/search/shape"
)

// match returns the documents within a set that match a node. The result goes back to e.sets.
func (e *evaluator) match(n *node, within set) set {
	docs := e.find(n, within)
	n.matched += int64(len(docs))
	return docs
}

func (e *evaluator) find(n *node, within set) set {
	if !e.spend(32 + len(within)/4) {
		return e.newSet()
	}
	switch n.kind {
	case query.All, query.Optional:
		e.spend(e.count / 4)
		return e.copyOf(within)
	case query.Term:
		return e.matchWords(n, within)
	case query.And:
		return e.matchAll(n, within)
	case query.Or:
		return e.matchAny(n, within)
	case query.Not:
		excluded := e.match(n.children[0], within)
		defer e.sets.give(excluded)
		e.spend(e.count / 4)
		return e.copyOf(within).sift(excluded, false)
	case query.Numeric:
		return e.matchPoints(n.Field, n.Range, nil, within)
	case query.Geo:
		return e.matchCircle(n.Field, n.Circle, within)
	case query.Shape:
		return e.matchShapes(n, within)
	case query.Missing:
		return e.restrict(append(e.newSet(), e.column(n.Field).missing...), within)
	case query.VectorRange:
		return e.matchVectors(n.vector, within)
	default:
		return e.newSet()
	}
}

// eachTerm visits a leaf's words that the segment has, with their postings within a set.
func (e *evaluator) eachTerm(n *node, within set, visit func(w *word, data []byte, postings []posting)) {
	d := e.dictionaryOf(n.tagField)
	for i := 0; i < len(n.words) && e.spend(16); i++ {
		w := &n.words[i]
		if list := d.postingsOf(find(d, w.text, w.hash)); list.count > 0 {
			e.decoded = e.appendPostings(e.decoded[:0], &list, w.mask, within)
			visit(w, list.data, e.decoded)
			e.spend(list.count)
		}
	}
}

func (e *evaluator) matchWords(n *node, within set) set {
	found := e.newUnion()
	e.eachTerm(n, within, func(_ *word, _ []byte, postings []posting) { found.addPostings(postings) })
	return found.result()
}

func (e *evaluator) matchAny(n *node, within set) set {
	if len(n.children) == 1 {
		return e.match(n.children[0], within)
	}
	found := e.newUnion()
	for _, child := range n.children {
		docs := e.match(child, within)
		for _, doc := range docs {
			found.add(doc)
		}
		e.sets.give(docs)
	}
	return found.result()
}

// matchAll begins with the child that looks the cheapest, and has the others look only at what is left.
func (e *evaluator) matchAll(n *node, within set) set {
	type costed struct {
		*node
		cost int
	}
	order := make([]costed, 0, 8)
	for _, child := range n.children {
		order = append(order, costed{child, e.cost(child)})
	}
	slices.SortStableFunc(order, func(a, b costed) int { return cmp.Compare(a.cost, b.cost) })
	docs := e.match(order[0].node, within)
	for i := 1; i < len(order) && len(docs) > 0; i++ {
		fewer := e.match(order[i].node, docs)
		e.sets.give(docs)
		docs = fewer
	}
	if n.slop >= 0 && len(docs) > 0 {
		docs = e.keepClose(n, docs)
	}
	return docs
}

// cost guesses how many documents a node would go through.
func (e *evaluator) cost(n *node) (sum int) {
	const wordsToAsk = 16
	switch n.kind {
	case query.Term:
		if len(n.words) > wordsToAsk {
			return e.size
		}
		d := e.dictionaryOf(n.tagField)
		for i := range n.words {
			sum += d.postingsOf(find(d, n.words[i].text, n.words[i].hash)).count
		}
	case query.Or:
		if len(n.children) > wordsToAsk {
			return e.size
		}
		for _, child := range n.children {
			sum += e.cost(child)
		}
	case query.And:
		sum = e.cost(n.children[0])
	case query.Numeric, query.Geo, query.Missing:
		// These cost the same wherever they come, so they may as well narrow the others.
		sum = e.size / 64
	case query.Nothing:
	default:
		sum = 2 * segmentDocs
	}
	return sum
}

// matchPoints finds the values in a range, or those of them that pass a test.
func (e *evaluator) matchPoints(field int, r query.Range, test func(point) bool, within set) set {
	const pointsInStep = 4096
	found, points := e.newUnion(), e.column(field).points
	for from, more := (point{value: r.Min}), points != nil; more && e.err == nil; {
		seen := 0
		more = false
		points.Ascend(from, func(p point) bool {
			if seen++; p.value > r.Max || r.MaxOpen && p.value == r.Max {
				return false
			} else if seen > pointsInStep {
				from, more = p, true
				return false
			}
			if (!r.MinOpen || p.value != r.Min) && (test == nil || test(p)) {
				found.add(p.doc)
			}
			return true
		})
		e.spend(seen)
	}
	return e.restrict(found.result(), within)
}

func (e *evaluator) matchCircle(field int, circle *query.Circle, within set) set {
	center, meters, s := shape.Point{Lon: circle.Lon, Lat: circle.Lat}, circle.Meters(), e.segment
	box := center.Around(meters)
	return e.matchPoints(field, query.Range{Min: box.MinY, Max: box.MaxY}, func(p point) bool {
		at := shape.Point{Lon: s.columns[field].lons[p.lon], Lat: p.value}
		return box.Has(at) && center.Meters(at) <= meters
	}, within)
}

func (e *evaluator) matchShapes(n *node, within set) set {
	const workInTest = 512
	candidates, found := e.copyOf(within), e.newSet()
	defer e.sets.give(candidates)
	for _, placed := range e.column(n.Field).shapes {
		if candidates = candidates.from(placed.doc); len(candidates) == 0 || !e.spend(4) {
			break
		} else if candidates[0] != placed.doc {
			continue
		}
		holds := n.Relation == query.Disjoint
		if placed.shape.Box().Intersects(n.shape.Box()) {
			holds = related(placed.shape, n.Relation, n.shape)
			e.spend(workInTest + placed.shape.Bytes())
		}
		if holds {
			found = append(found, placed.doc)
		}
	}
	return found
}

func related(a *shape.Shape, relation query.Relation, b *shape.Shape) bool {
	switch relation {
	case query.Within:
		return a.Within(b)
	case query.Contains:
		return a.Contains(b)
	case query.Intersects:
		return a.Intersects(b)
	default:
		return a.Disjoint(b)
	}
}
