package pipeline

import (
	"strings"

	"github.com/shoal/shoal/engine/modules/search/expr"
)

// grouping is a compiled GROUPBY.
type grouping struct {
	positions []int
	reducers  []reducer
}

type group struct {
	id     string // The encoding of its values.
	values []expr.Value
	states []state
}

// What a group takes beside its values, and each state when empty.
const (
	groupBytes = 128
	stateBytes = 80
)

// groups is the sink of a GROUPBY.
type groups struct {
	*grouping
	meter  *meter
	byID   map[string]*group
	list   []*group
	id     []byte
	values []expr.Value // Those of the group in hand.
}

func newGroups(g *grouping, m *meter) *groups {
	return &groups{grouping: g, meter: m, byID: map[string]*group{}, values: make([]expr.Value, len(g.positions))}
}

// find returns the group of some values, which it makes if need be.
func (g *groups) find(values []expr.Value) *group {
	g.id = g.id[:0]
	for i := range values {
		g.id = values[i].Append(g.id)
	}
	if found := g.byID[string(g.id)]; found != nil {
		return found
	}
	g.meter.grow(groupBytes + len(g.id) + expr.RowBytes(values) + stateBytes*len(g.reducers))
	made := &group{string(g.id), expr.CloneRow(values), make([]state, len(g.reducers))}
	for i := range g.reducers {
		made.states[i] = g.reducers[i].newState(&g.reducers[i], g.meter)
	}
	g.byID[made.id], g.list = made, append(g.list, made)
	return made
}

func (g *groups) admits(row) bool { return true }

func (g *groups) add(r row) { g.spread(r, 0) }

// spread adds a row to a group for each combination of its arrays' items.
func (g *groups) spread(r row, from int) {
	for i := from; i < len(g.positions); i++ {
		v := &r[g.positions[i]]
		switch kind := v.Kind(); {
		case kind == expr.KindArray && len(v.Items()) > 0:
			for _, g.values[i] = range v.Items() {
				if g.meter.tick(1); g.meter.err != nil {
					return
				}
				g.spread(r, i+1)
			}
			return
		case kind == expr.KindArray || kind == expr.KindMissing:
			g.values[i] = expr.Null()
		default:
			g.values[i] = *v
		}
	}
	for i, s := range g.find(g.values).states {
		s.add(&r[g.reducers[i].positions[0]], r)
	}
}

func (g *groups) export(yield func([]expr.Value)) {
	var piece []expr.Value
	for _, each := range g.list {
		piece = append(piece[:0], each.values...)
		for _, s := range each.states {
			piece = append(piece, expr.Array(s.save()))
		}
		yield(piece)
	}
}

func (g *groups) absorb(piece []expr.Value) bool {
	keys := len(g.positions)
	if len(piece) != keys+len(g.reducers) {
		return false
	}
	for i, s := range g.find(piece[:keys]).states {
		if !s.merge(piece[keys+i].Items()) {
			return false
		}
	}
	return true
}

func (g *groups) finish() [][]expr.Value {
	sortMetered(g.meter, g.list, func(a, b *group) int {
		if order := expr.CompareRows(a.values, b.values); order != 0 {
			return order
		}
		return strings.Compare(a.id, b.id)
	})
	rows := make([][]expr.Value, 0, len(g.list))
	for _, each := range g.list {
		if g.meter.tick(1); g.meter.err != nil {
			break
		}
		values := append(make([]expr.Value, 0, len(each.values)+len(each.states)), each.values...)
		for _, s := range each.states {
			values = append(values, s.result())
		}
		rows = append(rows, values)
	}
	g.byID, g.list = nil, nil
	return rows
}
