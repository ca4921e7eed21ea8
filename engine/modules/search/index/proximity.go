package index

import (
	"math"
	"slices"

	"github.com/shoal/shoal/engine/modules/search/query"
)

// spot is a document and a position in it, so that spots sort by both.
type spot uint64

const positionBits = 40

func (s spot) doc() uint16 { return uint16(s >> positionBits) }

// spotsOf appends where a node's words stand in some documents. Positions run on
// from one field to the next, with fieldGap between them.
func (e *evaluator) spotsOf(spots []spot, n *node, docs set, fieldGap int) []spot {
	switch {
	case n.kind == query.Term && n.tagField < 0:
		e.eachTerm(n, docs, func(w *word, data []byte, postings []posting) {
			for i := range postings {
				for field, position := range postings[i].occurrences(data) {
					if w.mask.Has(field) {
						spots = append(spots, spot(postings[i].doc)<<positionBits+spot(position)+spot(field*fieldGap))
					}
				}
			}
		})
	case n.kind != query.Not:
		for _, child := range n.children {
			if n.kind == query.And || child.kind == query.Term {
				spots = e.spotsOf(spots, child, docs, fieldGap)
				continue
			}
			own := e.find(child, docs)
			if len(own) > 0 {
				spots = e.spotsOf(spots, child, own, fieldGap)
			}
			e.sets.give(own)
		}
	}
	return spots
}

// eachSpread visits each document with its spots, in a list for each child of n that has some there.
func (e *evaluator) eachSpread(n *node, docs set, fieldGap int, visit func(doc uint16, lists [][]spot)) {
	// A run of documents at a time keeps the spots few.
	const docsInRun = 1024
	all, ends := e.spots.take(func() []spot { return nil }), make([]int, len(n.children))
	rest, lists := make([][]spot, len(ends)), make([][]spot, 0, len(ends))
	for run := range slices.Chunk(docs, docsInRun) {
		all = all[:0]
		for i, child := range n.children {
			start := len(all)
			if all = e.spotsOf(all, child, run, fieldGap); !slices.IsSorted(all[start:]) {
				slices.Sort(all[start:])
			}
			ends[i] = len(all)
			e.spend(len(all) - start)
		}
		start := 0
		for i, end := range ends {
			rest[i], start = all[start:end], end
		}
		for _, doc := range run {
			lists = lists[:0]
			work := 0
			for i, spots := range rest {
				count := 0
				for count < len(spots) && spots[count].doc() == doc {
					count++
				}
				if rest[i], work = spots[count:], work+1+count*len(rest); count > 0 {
					lists = append(lists, spots[:count])
				}
			}
			if !e.spend(work) {
				return
			}
			visit(doc, lists)
		}
	}
	e.spots.give(all)
}

// keepClose drops the documents in which the children of n are too far apart, or out of order.
func (e *evaluator) keepClose(n *node, docs set) set {
	fieldGap := 0
	if n.Kind == query.Phrase {
		fieldGap = 1
	}
	kept := e.newSet()
	e.eachSpread(n, docs, fieldGap, func(doc uint16, lists [][]spot) {
		if len(lists) < 2 || n.inOrder && closeInOrder(lists, n.slop) || !n.inOrder && closeInAnyOrder(lists, n.slop) {
			kept = append(kept, doc)
		}
	})
	e.sets.give(docs)
	return kept
}

// closeInOrder reports whether one spot from each list can follow another, with at most slop words among them.
func closeInOrder(lists [][]spot, slop int) bool {
	for _, first := range lists[0] {
		last := first
		for i := 1; i < len(lists); i++ {
			for len(lists[i]) > 0 && lists[i][0] <= last {
				lists[i] = lists[i][1:]
			}
			if len(lists[i]) == 0 {
				return false
			}
			last = lists[i][0]
		}
		if int(last-first) < slop+len(lists) {
			return true
		}
	}
	return false
}

func closeInAnyOrder(lists [][]spot, slop int) bool {
	return narrowest(lists, slop+len(lists)-1) < slop+len(lists)
}

// narrowest returns the least span that has a spot of each list, or the first that is enough. It uses the lists up.
func narrowest(lists [][]spot, enough int) int {
	for best := math.MaxInt; ; {
		earliest, latest := 0, spot(0)
		for i, list := range lists {
			if latest = max(latest, list[0]); list[0] < lists[earliest][0] {
				earliest = i
			}
		}
		best = min(best, int(latest-lists[earliest][0]))
		if lists[earliest] = lists[earliest][1:]; best <= enough || len(lists[earliest]) == 0 {
			return best
		}
	}
}

// spread is what TFIDF and BM25 divide by: the length of the distances between the words, taken in pairs.
func spread(lists [][]spot) float64 {
	squares := 0.0
	for i := 0; i+1 < len(lists); i += 2 {
		distance := float64(narrowest(lists[i:i+2], 1))
		squares += distance * distance
	}
	if squares == 0 {
		return float64(max(1, len(lists)-1))
	}
	return math.Floor(math.Sqrt(squares))
}
