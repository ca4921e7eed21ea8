package index

import (
	"bytes"
	"slices"
	"strings"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/modules/search/query"
	"github.com/shoal/shoal/engine/modules/search/schema"
	"github.com/shoal/shoal/engine/modules/search/text"
)

// pattern stands for the words that fit it.
type pattern struct {
	// prefix is what they all start with. A nil fits matches nothing.
	prefix []byte
	// fits may also say that no word which starts with so many of this one's bytes does.
	fits func(word []byte) (ok bool, hopeless int)
	mask query.Mask
	// found has each word's index in node.words.
	found map[string]int
}

func newPattern(q *query.Node, value []byte, mask query.Mask, minPrefix int) *pattern {
	p := &pattern{mask: mask, found: map[string]int{}}
	test := func(fits func(word, value []byte) bool) {
		p.fits = func(word []byte) (bool, int) { return fits(word, value), 0 }
	}
	switch {
	case q.Kind == query.Fuzzy:
		fuzzy := text.NewFuzzy(value, int(q.Distance))
		p.fits = func(word []byte) (bool, int) {
			_, ok, hopeless := fuzzy.Match(word)
			return ok, hopeless
		}
	case q.Kind == query.Wildcard:
		p.prefix = text.WildcardPrefix(value)
		test(func(word, value []byte) bool { return text.MatchWildcard(value, word) })
	case len(value) < minPrefix:
	case q.Kind == query.Prefix:
		p.prefix = value
		test(bytes.HasPrefix)
	case q.Kind == query.Suffix:
		test(bytes.HasSuffix)
	default:
		test(bytes.Contains)
	}
	return p
}

// NeedsSurvey reports whether the plan has patterns to expand, or scores that depend on all documents.
func (p *Plan) NeedsSurvey() bool {
	return p.NeedsTotals() || p.hasPatterns()
}

func (p *Plan) hasPatterns() bool {
	return slices.ContainsFunc(p.leaves, func(n *node) bool { return n.pattern != nil })
}

// NeedsTotals reports whether scores depend on the surveys of all shards.
func (p *Plan) NeedsTotals() bool {
	return p.Scorer.usesTotals() && (len(p.leaves) > 0 || p.root.has(query.All))
}

func (n *node) has(kind query.Kind) bool {
	return n.kind == kind && n.Weight != 0 || slices.ContainsFunc(n.children, func(child *node) bool { return child.has(kind) })
}

// Survey counts the view's documents into a plan, and expands its patterns.
func (v View) Survey(p *Plan) error {
	if p.hasPatterns() {
		if p.surveyed == nil {
			p.surveyed = map[*Part]uint64{}
		}
		p.surveyed[v.part] = v.added
	}
	for _, v.slice = range v.slices {
		p.documents, p.length = p.documents+int64(v.count), p.length+v.length
		for _, leaf := range p.leaves {
			if leaf.pattern != nil {
				v.expand(leaf.tagField, leaf.pattern, query.AllFields, func(word string, documents int) {
					if err := p.note(leaf, word, int64(documents)); err != nil {
						v.err = err
					}
				})
			} else if p.Scorer.usesTotals() {
				v.countWords(leaf)
			}
		}
	}
	return v.err
}

func (e *evaluator) countWords(leaf *node) {
	d := e.dictionaryOf(leaf.tagField)
	e.warmWords(d, leaf.words)
	for i := 0; i < len(leaf.words) && e.spend(32); i++ {
		w := &leaf.words[i]
		w.documents += int64(e.documentsWith(d, find(d, w.text, w.hash), query.AllFields))
	}
}

func (e *evaluator) warmWords(d *dictionary, words []word) {
	hashes := make([]uint32, 0, 8)
	for i := 0; i < len(words) && i < cap(hashes); i++ {
		hashes = append(hashes, words[i].hash)
	}
	e.warmth += d.warm(hashes)
}

func (e *evaluator) documentsWith(d *dictionary, id termID, fields query.Mask) int {
	list := d.postingsOf(id)
	if e.count == len(e.docs) && fields == query.AllFields {
		return list.count
	}
	e.decoded = e.appendPostings(e.decoded[:0], &list, fields, nil)
	count := len(e.decoded)
	e.spend(list.count)
	return count
}

// expand visits the words that fit a pattern and that some visible document has in a counted field.
func (e *evaluator) expand(tagField int, p *pattern, counted query.Mask, visit func(word string, documents int)) {
	const wordsInStep, workInWord = 128, 16
	d := e.dictionaryOf(tagField)
	var fitting []termID
	// A pause may change the tree, so each step seeks its place again.
	for from, more := p.prefix, p.fits != nil; more && e.err == nil; {
		more, fitting = false, fitting[:0]
		seen := 0
		d.ascend(from, func(id termID, word []byte) bool {
			if !bytes.HasPrefix(word, p.prefix) {
				return false
			}
			ok, hopeless := p.fits(word)
			if seen++; ok {
				fitting = append(fitting, id)
			}
			if hopeless > 0 && word[hopeless-1] != 0xff {
				from, more = append(slices.Clip(word[:hopeless-1]), word[hopeless-1]+1), true
			} else if seen == wordsInStep {
				from, more = append(slices.Clip(word), 0), true
			}
			return !more
		})
		for _, id := range fitting {
			if documents := e.documentsWith(d, id, counted); documents > 0 && e.err == nil {
				visit(string(d.word(id)), documents)
			}
		}
		e.spend((seen + 4) * workInWord)
	}
}

func (p *Plan) note(leaf *node, text string, documents int64) error {
	at, known := leaf.pattern.found[text]
	if !known {
		if at = len(leaf.words); at >= p.MaxExpansions {
			return engine.Errorf("SEARCH_LIMIT_OVER '%s' stands for more than %d words (search-max-prefix-expansions)", engine.Quotable(leaf.Text), p.MaxExpansions)
		}
		leaf.pattern.found[text], leaf.words = at, append(leaf.words, newWord(text, leaf.pattern.mask))
	}
	leaf.words[at].documents += documents
	return nil
}

// Totals is what surveys have found.
type Totals struct {
	Documents, Length int64
	Words             []WordTotal
}

// WordTotal counts the documents that have a word of some leaf of the plan.
type WordTotal struct {
	Leaf      int
	Text      string
	Documents int64
}

// Totals returns what the plan has surveyed or absorbed.
func (p *Plan) Totals() Totals {
	totals := Totals{Documents: p.documents, Length: p.length}
	for i, leaf := range p.leaves {
		for _, w := range leaf.words {
			totals.Words = append(totals.Words, WordTotal{i, w.text, w.documents})
		}
	}
	return totals
}

// Absorb adds the totals of the same query on other nodes.
func (p *Plan) Absorb(totals Totals) error {
	p.documents, p.length = p.documents+totals.Documents, p.length+totals.Length
	next := 0
	for i, total := range totals.Words {
		if i > 0 && total.Leaf != totals.Words[i-1].Leaf {
			next = 0
		}
		if total.Leaf < 0 || total.Leaf >= len(p.leaves) {
			return engine.Error("SEARCH_INDEX_MISMATCH The shards read the query differently")
		}
		leaf := p.leaves[total.Leaf]
		if leaf.pattern != nil {
			if err := p.note(leaf, total.Text, total.Documents); err != nil {
				return err
			}
		} else if next < len(leaf.words) && leaf.words[next].text == total.Text {
			leaf.words[next].documents += total.Documents
		}
		next++
	}
	return nil
}

// begin readies a plan for the view. Documents that came after its survey may have more words for its patterns.
func (e *evaluator) begin(p *Plan) {
	if e.plan = p; p.hasPatterns() && p.surveyed[e.part] != e.added {
		for _, e.slice = range e.slices {
			for _, leaf := range p.leaves {
				e.expandAgain(leaf)
			}
		}
	}
	p.settle()
}

func (e *evaluator) expandAgain(leaf *node) {
	if leaf.pattern == nil {
		return
	}
	unknown := *leaf.pattern
	if unknown.fits != nil {
		unknown.fits = func(word []byte) (bool, int) {
			ok, hopeless := leaf.pattern.fits(word)
			if ok {
				_, known := unknown.found[string(word)]
				ok = !known
			}
			return ok, hopeless
		}
	}
	e.expand(leaf.tagField, &unknown, query.AllFields, func(word string, documents int) {
		e.plan.settled, e.err = false, e.plan.note(leaf, word, int64(documents))
	})
}

// settle ends the surveys. It puts expansions in order, so that scores add up to the same bits on any layout.
func (p *Plan) settle() {
	if p.settled {
		return
	}
	p.settled = true
	for _, leaf := range p.leaves {
		if leaf.pattern != nil {
			slices.SortFunc(leaf.words, func(a, b word) int { return strings.Compare(a.text, b.text) })
		}
		if p.synonyms > 0 {
			poolSynonyms(leaf.words)
		}
		for i := range leaf.words {
			leaf.words[i].curve = p.curve(1, p.rarity(&leaf.words[i]))
		}
	}
}

// poolSynonyms makes each word of a group as common as all of them, so that a rare one does not outrank the query's own.
func poolSynonyms(words []word) {
	sums := map[*schema.Group]int64{}
	for _, w := range words {
		sums[w.group] += w.documents
	}
	for i, w := range words {
		if w.group != nil {
			words[i].documents = sums[w.group]
		}
	}
}
