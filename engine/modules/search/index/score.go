package index

import (
	"math"
	"math/bits"
	"slices"

	"github.com/shoal/shoal/engine/modules/search/query"
)

// Scorer is a way to score documents, as Redis defines it.
type Scorer uint8

// The scorers, in the order of ScorerNames.
const (
	NoScorer Scorer = iota
	BM25Std
	BM25StdNorm // The caller divides by the best score.
	BM25StdTanh
	BM25
	TFIDF
	TFIDFDocNorm
	DisMax
	DocScore
	Hamming
)

// ScorerNames is indexed by Scorer.
var ScorerNames = []string{"", "bm25std", "bm25std.norm", "bm25std.tanh", "bm25", "tfidf", "tfidf.docnorm", "dismax", "docscore", "hamming"}

func (s Scorer) usesTotals() bool { return s >= BM25Std && s <= TFIDFDocNorm }
func (s Scorer) isStandard() bool { return s >= BM25Std && s <= BM25StdTanh }

// Redis has these in single precision.
const (
	saturation  = float64(float32(1.2))
	lengthShare = 0.75
)

func (p *Plan) meanLength() float64 { return float64(p.length) / float64(max(1, p.documents)) }

func (p *Plan) rarity(w *word) float64 {
	if !p.Scorer.isStandard() {
		return p.coarseRarity(w)
	}
	having := float64(w.documents)
	return math.Log(1 + (max(float64(p.documents), having)-having+0.5)/(having+0.5))
}

// coarseRarity is the inverse document frequency of the older scorers.
func (p *Plan) coarseRarity(w *word) float64 {
	return math.Logb(1 + float64(p.documents+1)/float64(max(1, w.documents)))
}

// curve is what a word adds to a score: gain·f / (slope·f + floor + perLength·length), for a frequency f.
type curve struct{ gain, slope, floor, perLength float64 }

func (c curve) at(frequency, length uint32) float64 {
	f := float64(frequency)
	return c.gain * f / (float64(c.slope*f) + c.floor + float64(c.perLength*float64(length)))
}

func (p *Plan) curve(weight, rarity float64) curve {
	switch mean := p.meanLength(); {
	case p.Scorer.isStandard() && mean == 0:
		return curve{weight * rarity * (saturation + 1), 1, saturation, 0}
	case p.Scorer.isStandard():
		return curve{weight * rarity * (saturation + 1), 1, saturation * (1 - lengthShare), saturation * lengthShare / mean}
	case p.Scorer == BM25:
		return curve{weight * rarity, 1, saturation * (0.5 + 0.5*mean), 0}
	case p.Scorer == DisMax:
		return curve{weight, 0, 1, 0}
	}
	return curve{weight * rarity, 0, 1, 0}
}

// zeroScores returns an array by document, which goes back to e.scores. Only the entries of docs mean anything.
func (e *evaluator) zeroScores(docs set) []float64 {
	scores := e.scores.take(func() []float64 { return nil })
	if len(scores) < e.size {
		scores = make([]float64, min(segmentDocs, 2*e.size))
	}
	for _, doc := range docs {
		scores[doc] = 0
	}
	return scores
}

// addScores adds a node's part to the scores of documents that match it, which for a Term they need not.
func (e *evaluator) addScores(scores []float64, n *node, docs set, weight float64) {
	p := e.plan
	if n.Kind == query.Tag && p.TagsOnlyFilter {
		return
	}
	switch weight *= n.Weight; n.kind {
	case query.Term:
		e.addWords(scores, n, docs, weight)
	case query.And:
		for _, child := range n.children {
			e.addScores(scores, child, docs, weight)
		}
	case query.Or, query.Optional:
		e.addAlternatives(scores, n, docs, weight)
	case query.Not:
	default:
		if p.Scorer.isStandard() && n.kind != query.All || weight == 0 {
			return
		}
		c := p.curve(weight, 1)
		for _, doc := range docs {
			scores[doc] += c.at(1, e.docs[doc].length)
		}
		e.spend(len(docs))
	}
}

func (e *evaluator) addWords(scores []float64, n *node, docs set, weight float64) {
	if e.plan.Scorer != DisMax {
		e.eachTerm(n, docs, func(w *word, _ []byte, postings []posting) { e.addPostings(scores, w, weight, postings) })
		return
	}
	best := e.zeroScores(docs)
	e.eachTerm(n, docs, func(_ *word, _ []byte, postings []posting) {
		for _, p := range postings {
			best[p.doc] = max(best[p.doc], weight*float64(p.frequency))
		}
	})
	e.pour(scores, best, docs)
}

func (e *evaluator) addPostings(scores []float64, w *word, weight float64, postings []posting) {
	c, entries, warmth := w.curve, e.docs, uint32(0)
	c.gain *= weight
	for run := range slices.Chunk(postings, wordsAtOnce) {
		for i := range run {
			warmth += entries[run[i].doc].length
		}
		for _, p := range run {
			scores[p.doc] += c.at(p.frequency, entries[p.doc].length)
		}
	}
	e.warmth += warmth
}

func (e *evaluator) pour(scores, from []float64, docs set) {
	for _, doc := range docs {
		scores[doc] += from[doc]
	}
	e.scores.give(from)
}

func (e *evaluator) addAlternatives(scores []float64, n *node, docs set, weight float64) {
	onlyBest := e.plan.Scorer == DisMax
	var best []float64
	if onlyBest {
		best = e.zeroScores(docs)
		defer e.pour(scores, best, docs)
	}
	for _, child := range n.children {
		if child.kind == query.Term && !onlyBest {
			e.addScores(scores, child, docs, weight)
			continue
		}
		own := e.find(child, docs)
		if len(own) > 0 && onlyBest {
			parts := e.zeroScores(own)
			e.addScores(parts, child, own, weight)
			for _, doc := range own {
				best[doc] = max(best[doc], parts[doc])
			}
			e.scores.give(parts)
		} else if len(own) > 0 {
			e.addScores(scores, child, own, weight)
		}
		e.sets.give(own)
	}
}

// finalScores returns the scores of the plan's matches, in an array that goes back to e.scores.
func (e *evaluator) finalScores(docs set) []float64 {
	p, scores := e.plan, e.zeroScores(docs)
	if p.settle(); p.Scorer <= DisMax {
		e.addScores(scores, p.root, docs, 1)
	}
	if p.Scorer == DisMax || p.isPlainSum() {
		return scores
	}
	for i := 0; i < len(docs) && e.spend(4); i++ {
		scores[docs[i]] = e.finish(docs[i], scores[docs[i]])
	}
	if p.Scorer.usesTotals() && !p.Scorer.isStandard() && len(p.root.children) > 1 && !p.schema.NoOffsets {
		e.eachSpread(p.root, docs, 0, func(doc uint16, lists [][]spot) { scores[doc] /= spread(lists) })
	}
	return scores
}

func (p *Plan) isPlainSum() bool {
	return p.Scorer == BM25Std && p.schema.ScoreField == nil && p.schema.Score == 1
}

// soleLeaf returns the node that is all there is to the query, if one is.
func (p *Plan) soleLeaf() *node {
	n := p.root
	if n.Kind == query.Tag && len(n.children) == 1 && n.Weight == 1 && !p.TagsOnlyFilter {
		n = n.children[0]
	}
	if n.kind != query.Term || !p.isPlainSum() {
		return nil
	}
	return n
}

// visitWords matches and scores a soleLeaf in one pass.
func (e *evaluator) visitWords(n *node, visit func(Batch) error) {
	if len(e.sums) < e.size {
		e.sums = make([]float64, min(segmentDocs, 2*e.size))
	}
	found := e.newUnion()
	e.eachTerm(n, nil, func(w *word, _ []byte, postings []posting) {
		e.addPostings(e.sums, w, n.Weight, postings)
		found.addPostings(postings)
	})
	docs := found.result()
	if n.matched += int64(len(docs)); n != e.plan.root {
		e.plan.root.matched = n.matched
	}
	if len(docs) > 0 && e.err == nil {
		e.err = visit(Batch{Segment{e.segment}, docs, e.sums})
	}
	for _, doc := range docs {
		e.sums[doc] = 0
	}
	e.sets.give(docs)
}

func (e *evaluator) finish(doc uint16, words float64) float64 {
	const workInLookup = 64
	own := &e.facts[doc]
	per := func(norm uint32) float64 {
		if norm == 0 {
			return 0
		}
		return own.score * words / float64(norm)
	}
	switch e.plan.Scorer {
	case BM25StdTanh:
		return math.Tanh(own.score * words / float64(e.plan.TanhFactor))
	case TFIDF:
		return per(own.maxFrequency)
	case TFIDFDocNorm:
		return per(e.docs[doc].length)
	case DocScore:
		return own.score
	case Hamming:
		e.work += workInLookup
		return likeness(e.host.Payload(e.name(doc)), e.plan.Payload)
	default:
		return own.score * words
	}
}

func likeness(a, b []byte) float64 {
	if len(a) == 0 || len(a) != len(b) {
		return 0
	}
	distance := 0
	for i := range a {
		distance += bits.OnesCount8(a[i] ^ b[i])
	}
	return 1 / float64(distance+1)
}
