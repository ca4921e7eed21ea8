package index

import (
	"sync"

	"github.com/bits-and-blooms/bitset"
)

// Host is what a query needs of the lane's keys. Its methods are called under the lane.
type Host interface {
	// Pause may let writers in, or end the query with an error. A view reads on for a little
	// after that, so a Pause that has lost the lane must panic, for the view's owner to recover.
	Pause() error
	// Vectors appends the components of each vector that a key now has in a field.
	Vectors(to []float64, name string, field int) []float64
	// Payload returns a key's, valid until the next call.
	Payload(name string) []byte
}

// View is a part's documents at one moment, for one query. It must be closed.
// Its methods return the error of Host.Pause.
type View struct{ *evaluator }

// evaluator is the state of a view, and the buffers that it reuses.
type evaluator struct {
	part   *Part
	host   Host
	slices []slice
	// added is the part's, when the view began.
	added uint64
	// slice is the one being searched.
	slice
	plan *Plan
	// work counts the documents looked at since the last pause. After an error, searches find nothing.
	work int
	err  error

	decoded []posting
	// sums is all zeros between uses. warmth keeps loads that only fill the cache.
	sums   []float64
	warmth uint32
	sets   spares[set]
	marks  spares[*bitset.BitSet]
	scores spares[[]float64]
	spots  spares[[]spot]
	floats []float64
}

// slice is what a view has of a segment.
type slice struct {
	*segment
	visible *bitset.BitSet
	// size counts all the documents that it had, and count the visible ones.
	size, count int
	length      int64
}

var evaluators = sync.Pool{New: func() any { return new(evaluator) }}

// View shows the live documents.
func (p *Part) View(host Host) View {
	e := evaluators.Get().(*evaluator)
	e.part, e.host, e.err, e.work = p, host, nil, 0
	e.added = p.added
	p.views.Add(1)
	for _, s := range p.segments {
		s.pins++
		e.slices = append(e.slices, slice{s, s.live, len(s.docs), s.liveCount, s.liveLength})
	}
	return View{e}
}

// Narrow keeps the documents for which show holds. With nil it keeps all.
func (v View) Narrow(show func(s Segment, doc uint16) bool) error {
	e := v.evaluator
	for i := 0; show != nil && i < len(e.slices); i++ {
		s := &e.slices[i]
		shown := s.visible.Clone()
		for doc := range s.visible.EachSet() {
			if !e.spend(8) {
				break
			} else if !show(Segment{s.segment}, uint16(doc)) {
				shown.Clear(doc)
				s.count, s.length = s.count-1, s.length-int64(s.docs[doc].length)
			}
		}
		s.unpin()
		s.visible = shown
	}
	return e.err
}

func (s *slice) unpin() {
	if s.live == s.visible {
		s.pins--
	}
}

// Close ends the view. held says whether the caller still has the lane.
func (v View) Close(held bool) {
	if v.part.views.Add(-1); !held {
		return // Its buffers may have been left half used.
	}
	for i := range v.slices {
		v.slices[i].unpin()
	}
	clear(v.slices)
	v.part, v.host, v.plan, v.slices, v.slice = nil, nil, nil, v.slices[:0], slice{}
	evaluators.Put(v.evaluator)
}

// spend counts work, pauses when there has been enough, and reports whether to go on.
func (e *evaluator) spend(work int) bool {
	const pauseEvery = 8192
	if e.work += work; e.work >= pauseEvery && e.err == nil {
		e.work, e.err = 0, e.host.Pause()
	}
	return e.err == nil
}

// Count returns the number of documents.
func (v View) Count() (count int) {
	for _, s := range v.slices {
		count += s.count
	}
	return count
}

// Each visits every document. visit may pause.
func (v View) Each(visit func(s Segment, doc uint16) error) error {
	for _, s := range v.slices {
		for doc := range s.visible.EachSet() {
			if err := visit(Segment{s.segment}, uint16(doc)); err != nil {
				return err
			}
		}
	}
	return nil
}

// Batch is a segment's matches. It is valid until the visit returns.
type Batch struct {
	Segment
	Docs []uint16
	// Scores is by document, and nil unless the plan has a scorer.
	Scores []float64
}

// Match visits the documents that match a plan, or for a KNN query its filter. visit may pause.
func (v View) Match(plan *Plan, visit func(Batch) error) error {
	v.begin(plan)
	for _, v.slice = range v.slices {
		if leaf := plan.soleLeaf(); leaf != nil {
			v.visitWords(leaf, visit)
			continue
		}
		docs := v.match(plan.root, nil)
		if len(docs) > 0 && v.err == nil {
			v.visit(docs, visit)
		}
		v.sets.give(docs)
	}
	return v.err
}

func (e *evaluator) visit(docs set, visit func(Batch) error) {
	batch := Batch{Segment: Segment{e.segment}, Docs: docs}
	if e.plan.Scorer != NoScorer {
		batch.Scores = e.finalScores(docs)
		defer e.scores.give(batch.Scores)
	}
	if e.err == nil {
		e.err = visit(batch)
	}
}

// Score returns a document's, or 0 without a scorer.
func (b *Batch) Score(doc uint16) float64 {
	if b.Scores == nil {
		return 0
	}
	return b.Scores[doc]
}
