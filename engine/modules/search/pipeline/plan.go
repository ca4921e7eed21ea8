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

	steps     []step
	words     int
	withCount bool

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

// Parse reads the step at the start of args, and returns how many words it
// took: none, if the first starts no step. It keeps nothing of args.
func (p *Plan) Parse(args [][]byte) (taken int, err error) {
	a := Args(args)
	switch {
	case a.Accept("load"):
		err = p.parseLoad(&a)
	case a.Accept("apply"):
		err = p.parseExpr(&a, false)
	case a.Accept("filter"):
		err = p.parseExpr(&a, true)
	case a.Accept("groupby"):
		err = p.parseGroup(&a)
	case a.Accept("sortby"):
		err = p.parseSort(&a)
	case a.Accept("limit"):
		err = p.parseLimit(&a)
	case a.Accept("withcount"):
		p.withCount = true
	case a.Accept("withoutcount"):
		p.withCount = false
	}
	taken = len(args) - len(a)
	if p.words += taken; err == nil && p.words > MaxWords {
		err = engine.Errorf("SEARCH_LIMIT_OVER The steps of a query may have at most %d arguments", MaxWords)
	}
	return taken, err
}

// WithCount reports whether WITHCOUNT was given. Totals are exact without it too.
func (p *Plan) WithCount() bool { return p.withCount }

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

// propertyName takes the @ off a name.
func (p *Plan) propertyName(word, option string) (string, error) {
	name, found := strings.CutPrefix(word, "@")
	if p.StrictNames && !found && !strings.HasPrefix(word, "$") {
		return "", parseError("Missing prefix: name requires '@' prefix, JSON path require '$' prefix, got: " + word + " in " + option)
	}
	return name, nil
}

func (p *Plan) parseLoad(a *Args) error {
	if a.Accept("*") {
		p.steps = append(p.steps, &loadStep{all: true})
		return nil
	}
	if len(*a) > 0 {
		if _, err := engine.Int((*a)[0]); err != nil {
			return badArguments("LOAD", "Expected number of fields or `*`")
		}
	}
	list, err := a.List("LOAD")
	if err != nil {
		return err
	}
	s := new(loadStep)
	for len(list) > 0 {
		word, _ := list.Word("LOAD")
		path, err := p.propertyName(word, "LOAD")
		if err != nil {
			return err
		}
		name := path
		if list.Accept("as") {
			if list.Accept("as") {
				return parseError("Alias for LOAD cannot be `AS`")
			}
			if name, err = list.Word("AS"); err != nil {
				return parseError("LOAD path AS name - must be accompanied with NAME")
			}
		}
		s.fields = append(s.fields, loaded{path, name})
	}
	p.steps = append(p.steps, s)
	return nil
}

func (p *Plan) parseExpr(a *Args, isFilter bool) error {
	text, err := a.Word("APPLY/FILTER")
	if err != nil {
		return err
	}
	name := text
	if !isFilter && a.Accept("as") {
		if name, err = a.Word("AS"); err != nil {
			return parseError("AS needs argument")
		}
	}
	p.steps = append(p.steps, &exprStep{text, name, isFilter})
	return nil
}

func (p *Plan) parseGroup(a *Args) error {
	list, err := a.List("GROUPBY")
	if err != nil {
		return err
	}
	s := new(groupStep)
	for _, word := range list {
		name, found := strings.CutPrefix(string(word), "@")
		if !found {
			return badArguments("GROUPBY", "Unknown property `"+name+"`. Did you mean `@"+name+"`?")
		}
		s.names = append(s.names, name)
	}
	for a.Accept("reduce") {
		r, err := p.parseReducer(a)
		if err != nil {
			return err
		}
		s.reducers = append(s.reducers, r)
	}
	p.steps = append(p.steps, s)
	return nil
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

func (p *Plan) parseSort(a *Args) error {
	list, err := a.List("SORTBY")
	if err != nil {
		return err
	}
	var keys []sortKey
	for _, word := range list {
		name, isName := strings.CutPrefix(string(word), "@")
		switch {
		case isName && len(keys) == MaxSortKeys:
			return engine.Errorf("SEARCH_LIMIT_OVER Cannot sort by more than %d fields", MaxSortKeys)
		case isName:
			keys = append(keys, sortKey{name: name})
		case len(keys) > 0 && (engine.Is(word, "asc") || engine.Is(word, "desc")):
			keys[len(keys)-1].isDescending = engine.Is(word, "desc")
		default:
			return parseError("MISSING ASC or DESC after sort field (" + name + ")")
		}
	}
	most := 0
	if a.Accept("max") {
		if most, err = a.Count("MAX"); err != nil {
			return err
		}
	}
	if len(keys) == 0 && most == 0 {
		return nil
	}
	s := p.arrangement()
	if s.keys != nil {
		return parseError("Multiple SORTBY steps are not allowed. Sort multiple fields in a single step")
	}
	if s.keys = keys; most > 0 {
		s.count, s.isCounted = min(most, MaxRows), true
	}
	return nil
}

func (p *Plan) parseLimit(a *Args) error {
	if len(*a) < 2 {
		return parseError("LIMIT requires two arguments")
	}
	offset, err1 := a.Count("LIMIT")
	count, err2 := a.Count("LIMIT")
	switch {
	case err1 != nil || err2 != nil:
		return parseError("LIMIT needs two numeric arguments")
	case count == 0 && offset != 0:
		return engine.Error("SEARCH_LIMIT_OVER The `offset` of the LIMIT must be 0 when `num` is 0")
	case count > MaxRows:
		return engine.Errorf("SEARCH_LIMIT_OVER LIMIT exceeds maximum of %d", MaxRows)
	case offset > MaxRows:
		return engine.Errorf("SEARCH_LIMIT_OVER OFFSET exceeds maximum of %d", MaxRows)
	}
	s := p.arrangement()
	s.offset, s.count, s.isCounted = offset, count, true
	return nil
}
