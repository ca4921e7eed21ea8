package suggest

import (
	"container/heap"
	"math"
	"strings"
	"unicode/utf8"

	"github.com/shoal/shoal/engine/modules/search/text"
)

// exactScore replaces the score of an entry that is the prefix itself.
const exactScore = float32(math.MaxInt32)

// A candidate is an entry with its rank, or a subtree with a rank that nothing in it exceeds.
type candidate struct {
	*entry
	rank    float32
	subtree bool
	after   *entry // Nothing in the candidate sorts before it. It breaks ties, and may be nil.
	branch  branch
}

// A branch is the entries that start with prefix, which is some edits away from what was typed.
type branch struct {
	prefix string
	edits  int
}

// A lookup opens subtrees best first, so it stops long before it has seen every completion.
type lookup struct {
	queue       []*candidate
	typed       string // Folded.
	typedLength int    // In bytes, before folding, as Redis ranks by it.
}

// complete returns the best completions, at most limit, and how many subtrees it
// opened for them. Equal ranks are in the order of the dictionary.
func (d *dictionary) complete(prefix []byte, fuzzy bool, limit int) (found []*candidate, opened int) {
	l := lookup{typed: fold(prefix), typedLength: len(prefix)}
	exact := d.find(name{l.typed, l.typed})
	if exact != nil {
		heap.Push(&l, &candidate{entry: exact, after: exact, rank: l.rank(exactScore, int(exact.length), 0)})
	}
	l.addSubtree(d.root, nil, branch{prefix: l.typed})
	if fuzzy {
		f := text.NewFuzzy([]byte(l.typed), 1)
		d.nearPrefixes(f, f.Start(), "", func(near string) { l.addSubtree(d.root, nil, branch{near, 1}) })
	}
	for len(l.queue) > 0 && len(found) < limit {
		c := heap.Pop(&l).(*candidate)
		if !c.subtree {
			found = append(found, c)
			continue
		}
		opened++
		l.addSubtree(c.left, c.after, c.branch)
		l.addSubtree(c.right, c.entry, c.branch)
		// A true completion belongs to the branch without edits.
		if c.entry != exact && (c.branch.edits == 0 || !strings.HasPrefix(c.folded, l.typed)) {
			c.subtree, c.after, c.rank = false, c.entry, l.rank(c.score, int(c.length), c.branch.edits)
			heap.Push(&l, c)
		}
	}
	return found, opened
}

// rank lowers a score for each edit, and for the characters left to type.
func (l *lookup) rank(score float32, length, edits int) float32 {
	if edits > 0 {
		score = float32(float64(score) * math.Exp(-2*float64(edits)))
	}
	return float32(float64(score) / math.Sqrt(1+math.Abs(float64(length-l.typedLength))))
}

// addSubtree queues the part of a subtree that holds the branch.
func (l *lookup) addSubtree(e, after *entry, b branch) {
	for e != nil && !strings.HasPrefix(e.folded, b.prefix) {
		if e.folded < b.prefix {
			e, after = e.right, e
		} else {
			e = e.left
		}
	}
	if e != nil {
		bound := l.rank(max(e.best, 0), max(int(e.shortest), l.typedLength), b.edits)
		heap.Push(l, &candidate{entry: e, rank: bound, subtree: true, after: after, branch: b})
	}
}

// nearPrefixes visits the shortest continuations of prefix that f matches.
func (d *dictionary) nearPrefixes(f *text.Fuzzy, state text.FuzzyState, prefix string, visit func(string)) {
	if _, near := f.Distance(&state); near {
		visit(prefix)
		return
	}
	e := d.first(func(folded string) bool { return folded > prefix })
	for e != nil && strings.HasPrefix(e.folded, prefix) {
		r, size := utf8.DecodeRuneInString(e.folded[len(prefix):])
		longer, next := e.folded[:len(prefix)+size], state
		if f.Step(&next, r) {
			d.nearPrefixes(f, next, longer, visit)
		}
		e = d.first(func(folded string) bool { return folded > longer && !strings.HasPrefix(folded, longer) })
	}
}

func (l *lookup) Len() int      { return len(l.queue) }
func (l *lookup) Swap(i, j int) { l.queue[i], l.queue[j] = l.queue[j], l.queue[i] }
func (l *lookup) Push(c any)    { l.queue = append(l.queue, c.(*candidate)) }

func (l *lookup) Pop() any {
	last := l.queue[len(l.queue)-1]
	l.queue = l.queue[:len(l.queue)-1]
	return last
}

func (l *lookup) Less(i, j int) bool {
	switch a, b := l.queue[i], l.queue[j]; {
	case a.rank != b.rank:
		return a.rank > b.rank
	case a.after == b.after:
		return !a.subtree && b.subtree
	case a.after == nil || b.after == nil:
		return a.after == nil
	default:
		return a.after.compare(b.after.name) < 0
	}
}
