// Package pipeline runs the steps of FT.AGGREGATE over rows, on one shard or many.
//
// A Plan is cut into stages. Each runs some APPLY and FILTER steps on every row
// and ends in a sink, which groups, sorts or just keeps them. The first stage
// runs wherever the rows are, in Parts that merge; the others run on the node
// that replies.
//
// A result does not depend on how rows were split or in what order they came.
// Each row has an order key, such as its document's name, that breaks ties.
//
// The package knows nothing of indexes, and reads no clock.
package pipeline

import (
	"slices"
	"strings"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/modules/search/words"
)

// The limits of a plan.
const (
	// MaxWords counts the arguments of all its steps.
	MaxWords = 8192
	// MaxSortKeys limits one SORTBY.
	MaxSortKeys = 8
	// MaxRows limits both numbers of LIMIT.
	MaxRows = 1 << 31
	// MaxSample limits RANDOM_SAMPLE.
	MaxSample = 1000
)

// defaultSortRows is what SORTBY keeps without MAX or LIMIT.
const defaultSortRows = 10

// Plan is a list of steps. Its zero value has none. After Parse has read them,
// Compile binds them; from then on goroutines may share the Plan.
type Plan struct {
	// StrictNames demands the @ or $ that LOAD and REDUCE otherwise do without.
	StrictNames bool

	steps []step
	words int

	inputs         []Input
	inputPositions []int // In the rows of the first stage.
	earlyInputs    int
	stages         []*stage
	output         layout
}

type step interface {
	compile(c *compiler) error
}

type loadStep struct {
	all    bool
	fields []loaded
}

type loaded struct{ path, name string }

// exprStep is APPLY or FILTER.
type exprStep struct {
	text, name string
	isFilter   bool
}

// arrangeStep is SORTBY, LIMIT or both. Between two GROUPBYs there is only
// one, which stands where the first of them was written.
type arrangeStep struct {
	keys          []sortKey
	offset, count int
	isCounted     bool // LIMIT or MAX gave the count.
	tiesDescend   bool
}

type sortKey struct {
	name         string
	position     int
	isDescending bool
}

type groupStep struct {
	names    []string
	reducers []reducer
}

// Parse takes the step that comes next, and reports whether one does. It keeps nothing of the arguments.
func (p *Plan) Parse(a *words.Reader) bool {
	before := len(a.Rest)
	switch {
	case a.Take("load"):
		p.parseLoad(a)
	case a.Take("apply"):
		p.parseExpr(a, false)
	case a.Take("filter"):
		p.parseExpr(a, true)
	case a.Take("groupby"):
		p.parseGroup(a)
	case a.Take("sortby"):
		p.parseSort(a)
	case a.Take("limit"):
		p.parseLimit(a)
	case a.Take("withcount"), a.Take("withoutcount"): // Totals are always exact.
	default:
		return false
	}
	if p.words += before - len(a.Rest); p.words > MaxWords {
		a.Fail(engine.Errorf("SEARCH_LIMIT_OVER The steps of a query may have at most %d arguments", MaxWords))
	}
	return true
}

// LoadFirst moves every LOAD before the other steps, and reports whether there is one.
func (p *Plan) LoadFirst() bool {
	var loads, others []step
	for _, s := range p.steps {
		if _, ok := s.(*loadStep); ok {
			loads = append(loads, s)
		} else {
			others = append(others, s)
		}
	}
	p.steps = append(loads, others...)
	return len(loads) > 0
}

// LimitByDefault keeps ten rows of the output, unless it has a SORTBY or LIMIT.
func (p *Plan) LimitByDefault() { p.arrangement() }

// property takes a name, without its @.
func (p *Plan) property(a *words.Reader, option string) string {
	word := a.Need(words.Refusal("Missing arguments for " + option))
	name, found := strings.CutPrefix(word, "@")
	if p.StrictNames && !found && !strings.HasPrefix(word, "$") {
		a.Refuse("Missing prefix: name requires '@' prefix, JSON path require '$' prefix, got: " + word + " in " + option)
	}
	return name
}

func (p *Plan) parseLoad(a *words.Reader) {
	s := &loadStep{all: a.Take("*")}
	if p.steps = append(p.steps, s); s.all {
		return
	} else if a.More() && !a.StartsWithInt() {
		a.Bad("LOAD", "Expected number of fields or `*`")
	}
	list := &words.Reader{Rest: a.List("LOAD")}
	for list.More() {
		path := p.property(list, "LOAD")
		name := path
		if list.Take("as") {
			if list.Take("as") {
				list.Refuse("Alias for LOAD cannot be `AS`")
			}
			name = list.Need(words.Refusal("LOAD path AS name - must be accompanied with NAME"))
		}
		s.fields = append(s.fields, loaded{path, name})
	}
	a.Fail(list.Err)
}

func (p *Plan) parseExpr(a *words.Reader, isFilter bool) {
	text := a.Word("APPLY/FILTER")
	name := text
	if !isFilter && a.Take("as") {
		name = a.Need(words.Refusal("AS needs argument"))
	}
	p.steps = append(p.steps, &exprStep{text, name, isFilter})
}

func (p *Plan) parseGroup(a *words.Reader) {
	s := new(groupStep)
	for _, word := range a.List("GROUPBY") {
		name, found := strings.CutPrefix(string(word), "@")
		if !found {
			a.Bad("GROUPBY", "Unknown property "+words.Quote(name)+". Did you mean "+words.Quote("@"+name)+"?")
		}
		s.names = append(s.names, name)
	}
	for a.Take("reduce") {
		s.reducers = append(s.reducers, p.parseReducer(a))
	}
	p.steps = append(p.steps, s)
}

// arrangement returns the step that a SORTBY or LIMIT at this point belongs to.
func (p *Plan) arrangement() *arrangeStep {
	for _, s := range slices.Backward(p.steps) {
		if found, ok := s.(*arrangeStep); ok {
			return found
		}
		if _, ok := s.(*groupStep); ok {
			break
		}
	}
	s := new(arrangeStep)
	p.steps = append(p.steps, s)
	return s
}

func (p *Plan) parseSort(a *words.Reader) {
	var keys []sortKey
	for _, word := range a.List("SORTBY") {
		name, isName := strings.CutPrefix(string(word), "@")
		switch {
		case isName && len(keys) == MaxSortKeys:
			a.Fail(engine.Errorf("SEARCH_LIMIT_OVER Cannot sort by more than %d fields", MaxSortKeys))
		case isName:
			keys = append(keys, sortKey{name: name})
		case len(keys) > 0 && (engine.Is(word, "asc") || engine.Is(word, "desc")):
			keys[len(keys)-1].isDescending = engine.Is(word, "desc")
		default:
			a.Refuse("MISSING ASC or DESC after sort field (" + name + ")")
		}
	}
	most := 0
	if a.Take("max") {
		most = a.Count("MAX")
	}
	if len(keys) == 0 && most == 0 {
		return
	}
	s := p.arrangement()
	if s.keys != nil {
		a.Refuse("Multiple SORTBY steps are not allowed. Sort multiple fields in a single step")
	}
	if s.keys = keys; most > 0 {
		s.count, s.isCounted = min(most, MaxRows), true
	}
}

func (p *Plan) parseLimit(a *words.Reader) {
	s := p.arrangement()
	s.offset, s.count = a.Limit(MaxRows)
	s.isCounted = true
}
