package pipeline

import (
	"slices"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/modules/search/expr"
)

// Source describes the rows that a query can give.
type Source struct {
	// Field looks an attribute up in the schema.
	Field func(name string) (exists, sortable bool)
	// Extra names the columns that the query yields, such as __score.
	Extra []string
	// Hidden is like Extra, but a reply shows these only if they are loaded.
	Hidden []string
	// IsRanked says that order keys are ranks, so ties keep their order even under DESC.
	IsRanked bool
	// Param, if set, returns the value of a parameter.
	Param func(name string) ([]byte, bool)
}

// InputKind says where the value of an Input comes from.
type InputKind uint8

const (
	// Attribute is the schema's field of that name. A numeric one is a number.
	Attribute InputKind = iota
	// Path is a hash field or JSON path that is no attribute's name.
	Path
	// Key is the name of the document's key.
	Key
	// All is what LOAD * shows, as an expr.Map.
	All
	// Extra is one of Source.Extra or Source.Hidden.
	Extra
	// Terms is an expr.Array of the query's terms that the document matched.
	Terms
)

// KeyName is the property that LOAD takes for the name of a document's key.
const KeyName = "__key"

// Input is a value that each row must bring. It is missing if the document lacks it.
type Input struct {
	Kind InputKind
	Name string
	// Loaded is set by LOAD, which wants a sortable attribute as it was
	// written. Other steps take it as it is sorted.
	Loaded bool
}

// Inputs lists the values of the rows that Part.Add takes, in their order.
func (p *Plan) Inputs() []Input { return p.inputs }

// EarlyInputs counts the first of the Inputs, which decide whether a row is kept.
func (p *Plan) EarlyInputs() int { return p.earlyInputs }

// stage is some expressions and a sink.
type stage struct {
	width   int // Of its rows, without the order key.
	exprs   []evaluation
	cost    int // Of a row, in the meter's ticks.
	arrange *arrangeStep
	group   *grouping // With neither, it keeps every row.
}

type evaluation struct {
	program  *expr.Program
	isFilter bool
	position int // Of the result.
}

// column is a property that steps may name. An input gets its position only
// when a step or the reply uses it.
type column struct {
	name     string
	input    Input
	position int
	isHidden bool
	// isImplied marks an attribute that a step named without LOAD.
	isImplied bool
}

const unused = -1

type compiler struct {
	Source
	plan      *Plan
	stage     *stage
	columns   []*column
	byName    map[string]*column
	positions map[Input]int // Of the inputs in use.
	loadsAll  bool
	isGrouped bool
	isCount   bool
}

// Compile binds the steps to a source, or says what they name in vain. Call it once.
func (p *Plan) Compile(source Source) error {
	c := &compiler{Source: source, plan: p, byName: map[string]*column{}, positions: map[Input]int{}}
	c.startStage(0)
	for i, name := range slices.Concat(source.Extra, source.Hidden) {
		if c.byName[name] != nil {
			return repeated(name)
		}
		c.declare(name, Input{Kind: Extra, Name: name}).isHidden = i >= len(source.Extra)
	}
	for _, s := range p.steps {
		isFirstStage := len(p.stages) == 1
		if err := s.compile(c); err != nil {
			return err
		}
		if isFirstStage {
			p.earlyInputs = len(p.inputs)
		}
	}
	p.output = c.layout()
	// Before the first GROUPBY, all stages see the same rows.
	ungrouped := p.stages
	if i := slices.IndexFunc(p.stages, func(s *stage) bool { return s.group != nil }); i >= 0 {
		ungrouped = p.stages[:i+1]
	}
	for _, s := range ungrouped {
		s.width = ungrouped[len(ungrouped)-1].width
	}
	return nil
}

func (c *compiler) startStage(width int) {
	c.stage = &stage{width: width, cost: 1}
	c.plan.stages = append(c.plan.stages, c.stage)
}

func (c *compiler) newPosition() int {
	c.stage.width++
	return c.stage.width - 1
}

func (c *compiler) declare(name string, input Input) *column {
	col := &column{name: name, input: input, position: unused}
	c.columns, c.byName[name] = append(c.columns, col), col
	return col
}

func (c *compiler) inputPosition(input Input) int {
	position, ok := c.positions[input]
	if !ok {
		position = c.newPosition()
		c.positions[input] = position
		c.plan.inputs, c.plan.inputPositions = append(c.plan.inputs, input), append(c.plan.inputPositions, position)
	}
	return position
}

func (c *compiler) use(col *column) int {
	if col.position == unused {
		col.position = c.inputPosition(col.input)
	}
	return col.position
}

// find returns a property's position. An attribute that was not loaded is
// there if it is sortable, or if the step may load it.
func (c *compiler) find(name string, mayLoad bool) (int, bool) {
	col := c.byName[name]
	if col == nil {
		exists, sortable := c.Field(name)
		if available := exists && (sortable || mayLoad || c.loadsAll); c.isGrouped || !available {
			return 0, false
		}
		col = c.declare(name, Input{Attribute, name, c.loadsAll})
		col.isImplied = true
	}
	return c.use(col), true
}

func notLoaded(name string) error {
	return engine.Errorf("SEARCH_PROP_NOT_FOUND Property not loaded nor in pipeline: `%s`", name)
}

func repeated(name string) error {
	return engine.Errorf("SEARCH_FIELD_DUP Property `%s` specified more than once", name)
}

func (c *compiler) layout() layout {
	l := layout{all: unused}
	if c.isCount {
		return l
	}
	for _, col := range c.columns {
		if !col.isHidden {
			l.names, l.positions = append(l.names, col.name), append(l.positions, c.use(col))
		}
	}
	if c.loadsAll && !c.isGrouped {
		l.all = c.inputPosition(Input{Kind: All})
	}
	return l
}

func (s *loadStep) compile(c *compiler) error {
	if c.isGrouped {
		return engine.Error("SEARCH_QUERY_BAD LOAD cannot be applied after projectors or reducers")
	}
	c.loadsAll = c.loadsAll || s.all
	for _, f := range s.fields {
		input := Input{Path, f.path, true}
		if exists, _ := c.Field(f.path); exists {
			input.Kind = Attribute
		} else if slices.Contains(c.Extra, f.path) || slices.Contains(c.Hidden, f.path) {
			input.Kind = Extra
		} else if f.path == KeyName {
			input.Kind = Key
		}
		col := c.byName[f.name]
		if col == nil {
			col = c.declare(f.name, input)
		} else if col.isImplied {
			*col = column{name: f.name, input: input, position: unused}
		}
		col.isHidden = false
	}
	return nil
}

func (s *exprStep) compile(c *compiler) error {
	scope := expr.Scope{Param: c.Param, Property: func(name string) (int, error) {
		position, ok := c.find(name, false)
		if !ok {
			return 0, notLoaded(name)
		}
		return position, nil
	}}
	if !c.isGrouped {
		scope.Terms = func() int { return c.inputPosition(Input{Kind: Terms}) }
	}
	program, err := expr.Compile(s.text, scope)
	if err != nil {
		return err
	}
	e := evaluation{program: program, isFilter: s.isFilter}
	if !s.isFilter {
		col := c.byName[s.name]
		if col == nil {
			col = c.declare(s.name, Input{})
		}
		e.position = c.newPosition()
		*col = column{name: s.name, position: e.position}
	}
	c.stage.exprs = append(c.stage.exprs, e)
	c.stage.cost += len(s.text) / 8
	return nil
}

func (s *arrangeStep) compile(c *compiler) error {
	for i := range s.keys {
		var ok bool
		if s.keys[i].position, ok = c.find(s.keys[i].name, true); !ok {
			return engine.Errorf("SEARCH_PROP_NOT_FOUND Property `%s` not loaded nor in schema", s.keys[i].name)
		}
	}
	if !s.isCounted {
		s.count = defaultSortRows
	}
	c.isCount = c.isCount || s.count == 0
	// As in Redis, tied documents follow the direction of the last key.
	s.tiesDescend = !c.isGrouped && !c.IsRanked && len(s.keys) > 0 && s.keys[len(s.keys)-1].isDescending
	c.stage.arrange = s
	c.startStage(c.stage.width)
	return nil
}

func (s *groupStep) compile(c *compiler) error {
	g := &grouping{reducers: s.reducers}
	names := slices.Clone(s.names)
	for _, name := range s.names {
		position, ok := c.find(name, true)
		if !ok {
			return engine.Errorf("SEARCH_PROP_NOT_FOUND No such property `%s`", name)
		}
		g.positions = append(g.positions, position)
	}
	for i := range s.reducers {
		r := &s.reducers[i]
		for j, name := range r.properties {
			var ok bool
			if r.positions[j], ok = c.find(name, true); !ok {
				return notLoaded(name)
			}
		}
		names = append(names, r.name)
	}
	c.stage.group = g
	c.columns, c.byName, c.isGrouped = nil, map[string]*column{}, true
	c.startStage(0)
	for _, name := range names {
		if c.byName[name] != nil {
			return repeated(name)
		}
		c.declare(name, Input{}).position = c.newPosition()
	}
	return nil
}
