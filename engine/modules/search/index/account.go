package index

import (
	"fmt"
	"slices"
	"strings"

	"github.com/shoal/shoal/engine/modules/search/query"
)

// Reason is a line of an account of a score or of a query's work, and the lines under it.
type Reason struct {
	Text  string
	Parts []Reason
}

// at turns to one document that has matched a plan. It fails if the view lacks the document.
func (v View) at(plan *Plan, s Segment, doc uint16) bool {
	i := slices.IndexFunc(v.slices, func(candidate slice) bool { return candidate.segment == s.s })
	if i < 0 || !v.slices[i].visible.Test(uint(doc)) {
		return false
	}
	v.plan, v.slice = plan, v.slices[i]
	return true
}

// ExplainScore says how a match got its score. It never pauses.
func (v View) ExplainScore(plan *Plan, s Segment, doc uint16) Reason {
	if !v.at(plan, s, doc) {
		return Reason{Text: "The document has changed"}
	}
	defer v.withoutPauses()()
	scores := v.finalScores(set{doc})
	defer v.scores.give(scores)
	reason := Reason{Text: fmt.Sprintf("Final %s %.2f : document score %.2f, length %d, mean length %.2f",
		strings.ToUpper(ScorerNames[plan.Scorer]), scores[doc], v.facts[doc].score, v.docs[doc].length, plan.meanLength())}
	if plan.Scorer <= DisMax {
		reason.Parts = v.explain(nil, plan.root, set{doc})
	}
	return reason
}

func (e *evaluator) withoutPauses() (restore func()) {
	work := e.work
	e.work = -1 << 62
	return func() { e.work = work }
}

func (e *evaluator) explain(reasons []Reason, n *node, doc set) []Reason {
	own := e.find(n, doc)
	if e.sets.give(own); len(own) == 0 {
		return reasons
	}
	scores := e.zeroScores(doc)
	e.addScores(scores, n, doc, 1)
	reason := Reason{Text: fmt.Sprintf("%s: %.2f with weight %.2f", kindNames[n.Kind], scores[doc[0]], n.Weight)}
	e.scores.give(scores)
	e.eachTerm(n, doc, func(w *word, _ []byte, postings []posting) {
		for _, p := range postings {
			rarity := e.plan.rarity(w)
			c := e.plan.curve(1, rarity)
			reason.Parts = append(reason.Parts, Reason{Text: fmt.Sprintf("%s: %.2f from IDF %.2f and frequency %d",
				spelt(w.text), c.at(p.frequency, e.docs[p.doc].length), rarity, p.frequency)})
		}
	})
	for _, child := range n.children {
		reason.Parts = e.explain(reason.Parts, child, doc)
	}
	return append(reasons, reason)
}

// MatchedWords returns the query's words and tags that a match has. It never pauses.
func (v View) MatchedWords(plan *Plan, s Segment, doc uint16) (found []string) {
	if !v.at(plan, s, doc) {
		return nil
	}
	defer v.withoutPauses()()
	plan.root.walkPositive(func(n *node) {
		v.eachTerm(n, set{doc}, func(w *word, _ []byte, postings []posting) {
			if len(postings) > 0 {
				found = append(found, spelt(w.text))
			}
		})
	})
	return found
}

var kindNames = map[query.Kind]string{
	query.Nothing: "EMPTY", query.All: "WILDCARD", query.Term: "TEXT", query.Prefix: "PREFIX", query.Suffix: "SUFFIX",
	query.Infix: "INFIX", query.Fuzzy: "FUZZY", query.Wildcard: "PATTERN", query.And: "INTERSECT", query.Phrase: "PHRASE",
	query.Or: "UNION", query.Not: "NOT", query.Optional: "OPTIONAL", query.Tag: "TAG", query.Numeric: "NUMERIC",
	query.Geo: "GEO", query.Shape: "GEO-SHAPE", query.Missing: "MISSING", query.VectorRange: "VECTOR",
}

// Work is how many documents a node of a query has let through.
type Work struct {
	Type, Term string
	Matched    int64
	Children   []Work
}

// Work returns that of the plan so far.
func (p *Plan) Work() Work { return p.root.work() }

func (n *node) work() Work {
	w := Work{Type: kindNames[n.Kind], Matched: n.matched}
	if n.kind == query.Term {
		w.Term = string(n.Text)
	}
	for _, child := range n.children {
		w.Children = append(w.Children, child.work())
	}
	return w
}
