package index

import (
	"math"
	"slices"
	"strings"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/modules/search/query"
	"github.com/shoal/shoal/engine/modules/search/schema"
	"github.com/shoal/shoal/engine/modules/search/shape"
	"github.com/shoal/shoal/engine/modules/search/text"
)

// Options are what a command adds to its query.
type Options struct {
	Language text.Language
	Verbatim bool
	Expander Expander
	// Slop and InOrder apply to each intersection that has none of its own.
	Slop    int
	InOrder bool
	Fields  query.Mask

	// Scorer may be changed until the first Match.
	Scorer     Scorer
	TanhFactor int
	Payload    []byte
	// TagsOnlyFilter keeps tags from adding to a score.
	TagsOnlyFilter bool

	// A prefix needs MinPrefix bytes to match anything, and a pattern may stand for MaxExpansions words.
	MinPrefix, MaxExpansions int
}

// Expander says which other words a term stands for.
type Expander int

// The expanders, in the order of ExpanderNames.
const (
	everyExpander Expander = iota
	onlyStems
	onlySynonyms
	onlyPhonetics
)

// ExpanderNames is indexed by Expander.
var ExpanderNames = []string{"default", "sbstem", "synonym", "phonetic"}

func (e Expander) gives(only Expander) bool { return e == everyExpander || e == only }

// Plan is a query that is ready to run. If NeedsSurvey, every view must be surveyed before the first Match.
type Plan struct {
	Options
	// Nearest is set for a KNN query.
	Nearest *VectorQuery
	// Yields has the vector queries that name their distance.
	Yields []*VectorQuery

	schema *schema.Index
	root   *node
	// leaves has the nodes that look words up.
	leaves []*node
	// documents and length add up what has been surveyed.
	documents, length int64
	synonyms          int
	settled           bool
	// surveyed has each part's count of additions when it was.
	surveyed map[*Part]uint64
}

// node is a query.Node, with what has been worked out for it.
type node struct {
	*query.Node
	kind     query.Kind
	children []*node

	// tagField is the field whose tags the words are, or -1 for text.
	tagField int
	words    []word
	// pattern is set if the words are those that it expands to.
	pattern *pattern

	// slop is -1 unless positions matter.
	slop    int
	inOrder bool

	shape  *shape.Shape
	vector *VectorQuery
	// matched counts, for a profile.
	matched int64
}

type word struct {
	text string
	hash uint32
	// group is set if it stands for the query's word as a synonym.
	group *schema.Group
	mask  query.Mask
	// documents counts those that have it, in any field.
	documents int64
	// curve is its score's with a weight of 1, once the plan is settled.
	curve curve
}

func newWord(text string, mask query.Mask) word {
	return word{text: text, hash: hashOfString(text), mask: mask}
}

// Compile prepares a query. It keeps the tree.
func Compile(x *schema.Index, tree *query.Node, options Options) (p *Plan, err error) {
	p = &Plan{Options: options, schema: x}
	if tree.Kind == query.KNN {
		if p.Nearest, err = p.vectorQuery(tree); err != nil {
			return nil, err
		} else if len(tree.Children) > 0 {
			tree = tree.Children[0]
		} else {
			tree = &query.Node{Kind: query.All}
		}
	}
	p.root, err = p.compile(tree, nil)
	return p, err
}

// compile is given the field of the tag list that a node is in, if any.
func (p *Plan) compile(q *query.Node, tags *schema.Field) (n *node, err error) {
	n = &node{Node: q, kind: q.Kind, tagField: -1, slop: -1}
	switch q.Kind {
	case query.Term, query.Prefix, query.Suffix, query.Infix, query.Fuzzy, query.Wildcard:
		if p.compileLeaf(n, tags); p.synonyms > p.MaxExpansions {
			return nil, engine.Errorf("SEARCH_LIMIT_OVER The query has more than %d synonyms (search-max-prefix-expansions)", p.MaxExpansions)
		}
	case query.Tag:
		n.kind, tags = query.Or, p.schema.Fields[q.Field]
	case query.Phrase:
		n.kind, n.slop, n.inOrder = query.And, 0, true
	case query.And:
		if n.slop = p.Slop; q.Slop != query.NoSlop {
			n.slop = int(q.Slop)
		}
		if n.inOrder = q.InOrder == query.On || q.InOrder == query.Unset && p.InOrder; n.inOrder && n.slop < 0 {
			n.slop = math.MaxInt32
		}
	case query.Shape:
		if n.shape, err = shape.Parse(q.Text, p.schema.Fields[q.Field].System); err != nil {
			return nil, engine.Error("SEARCH_VALUE_BAD Error querying geoshape index: " + err.Error())
		}
	case query.VectorRange:
		n.vector, err = p.vectorQuery(q)
	default:
	}
	if p.schema.NoOffsets {
		n.slop = -1
	}
	n.children = make([]*node, len(q.Children))
	for i := 0; i < len(q.Children) && err == nil; i++ {
		n.children[i], err = p.compile(q.Children[i], tags)
	}
	return n, err
}

func (p *Plan) compileLeaf(n *node, tags *schema.Field) {
	value, mask := n.Text, n.Mask.And(p.Fields)
	if tags != nil {
		if n.tagField, mask = tags.Number, query.AllFields; !tags.CaseSensitive {
			value = text.Fold(value)
		}
	}
	n.kind, p.leaves = query.Term, append(p.leaves, n)
	if n.Kind != query.Term {
		n.pattern = newPattern(n.Node, value, mask, p.MinPrefix)
		return
	}
	n.words = append(make([]word, 0, 3), newWord(string(value), mask))
	if tags == nil && !p.Verbatim && !n.Verbatim && len(value) > 0 {
		n.words = p.expand(n.words, n.Phonetic)
	}
}

// expand appends to a list of one word the others that stand for it.
func (p *Plan) expand(list []word, phonetic query.Switch) []word {
	own, mask := list[0].text, list[0].mask
	for _, group := range p.schema.Synonyms[own] {
		if !p.Expander.gives(onlySynonyms) {
			break
		}
		start := len(list)
		if group.HasMarks {
			list = append(list, newWord(synonymMark+group.Name, mask))
		}
		for _, synonym := range group.Words {
			list = append(list, newWord(synonym, mask))
		}
		for i := range list[start:] {
			list[start+i].group = group
		}
		p.synonyms += len(list) - start
	}
	if _, fields := p.schema.TextMasks(); p.Expander.gives(onlyPhonetics) && phonetic != query.Off && fields.And(mask) != (query.Mask{}) {
		if code := text.Phonetic([]byte(own)); code != "" {
			list = append(list, newWord(phoneticMark+code, mask))
		}
	}
	if stemmed := mask.And(p.schema.Stemmed()); p.Expander.gives(onlyStems) && p.Language.HasStemmer() && stemmed != (query.Mask{}) {
		stem := p.Language.Stem(own)
		if list = append(list, newWord(stemMark+stem, stemmed)); stem != own {
			list = append(list, newWord(stem, stemmed))
		}
	}
	return list
}

var visibleMarks = strings.NewReplacer(stemMark, "+", synonymMark, "~", phoneticMark, "<")

func isMarked[T string | []byte](word T) bool { return len(word) > 0 && word[0] >= stemMark[0] }

// spelt returns a word as Redis shows it.
func spelt(word string) string {
	if isMarked(word) {
		return visibleMarks.Replace(word[:1]) + word[1:]
	}
	return word
}

// Explain returns the text of FT.EXPLAIN for the tree that was compiled.
func (p *Plan) Explain(tree *query.Node) string {
	explainer := query.Explainer{FieldName: func(number int) string { return p.schema.Fields[number].Name }}
	for _, f := range p.schema.TextFields {
		explainer.TextFields = append(explainer.TextFields, f.Name)
	}
	expansions := map[*query.Node][]string{}
	for _, leaf := range p.leaves {
		for _, w := range leaf.words[min(1, len(leaf.words)):] {
			if w.group != nil {
				w.text = synonymMark + w.group.Name
			}
			expansions[leaf.Node] = append(expansions[leaf.Node], spelt(w.text))
		}
	}
	explainer.Expand = func(term *query.Node) []string { return slices.Compact(expansions[term]) }
	return query.Explain(tree, explainer)
}

// Wanted returns a test of whether a document's word is one that the query asked for, and
// how rare that is. field is nil for text that is not indexed. The plan must have been surveyed.
func (p *Plan) Wanted() func(folded []byte, field *schema.Field) (weight float64, ok bool) {
	wanted := map[string][]word{}
	p.root.walkPositive(func(n *node) {
		for _, w := range n.words {
			if n.tagField < 0 {
				wanted[w.text] = append(wanted[w.text], w)
			}
		}
	})
	return func(folded []byte, field *schema.Field) (float64, bool) {
		forms := []string{string(folded)}
		if field == nil || !field.NoStem {
			forms = append(forms, stemMark+p.Language.Stem(forms[0]))
		}
		for _, group := range p.schema.Marked[forms[0]] {
			forms = append(forms, synonymMark+group)
		}
		if field != nil && field.Phonetic {
			forms = append(forms, phoneticMark+text.Phonetic(folded))
		}
		for _, form := range forms {
			if i := slices.IndexFunc(wanted[form], func(w word) bool {
				return field == nil || field.Kind != query.TextField || w.mask.Has(field.Bit)
			}); i >= 0 {
				return p.coarseRarity(&wanted[form][i]), true
			}
		}
		return 0, false
	}
}

// LastField returns the greatest number of a field that the query looks at.
func (p *Plan) LastField() (last int) {
	if p.Nearest != nil {
		last = p.Nearest.field.Number
	}
	if p.Scorer != NoScorer && len(p.schema.TextFields) > 0 { // Each of them adds to a document's length.
		last = max(last, p.schema.TextFields[len(p.schema.TextFields)-1].Number)
	}
	p.root.Walk(func(n *query.Node) bool {
		if last = max(last, n.Field); n.Kind == query.Tag || len(n.Children) > 0 {
			return n.Kind != query.Tag
		}
		for _, f := range slices.Backward(p.schema.TextFields) {
			if n.Kind >= query.Term && n.Kind <= query.Wildcard && n.Mask.Has(f.Bit) {
				last = max(last, f.Number)
				break
			}
		}
		return false
	})
	return last
}

// walkPositive visits the nodes that are under no negation.
func (n *node) walkPositive(visit func(*node)) {
	if visit(n); n.kind != query.Not {
		for _, child := range n.children {
			child.walkPositive(visit)
		}
	}
}
