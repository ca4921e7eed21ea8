package hash

import (
	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/dict"
	"github.com/shoal/shoal/internal/arena"
	"github.com/shoal/shoal/internal/table"
)

func (definition) Compact(v engine.Value, at arena.Cursor) bool {
	if v.Form != ordered {
		return dict.Storage{}.Compact(v, at)
	}
	o, a := orderOf(&v), v.Arena
	return at.InTurn(
		func(at arena.Cursor) bool { return o.Compact(a, at, func(cell table.Cell) { o.move(a, cell) }) },
		func(at arena.Cursor) bool { return o.byDeadline.Compact(a, at, nil) },
	)
}

// move also replaces the field's timer, which is ordered by its block.
func (o *order) move(a *arena.Arena, cell table.Cell) {
	const timerWork = 16
	if old := cell.Ref(); cell.Move(a) && cell.Marked() {
		_, held := readCell(a, cell)
		o.startTimer(a, held.deadline, cell.Ref())
		o.stopTimer(a, held.deadline, old)
		a.Spend(timerWork)
	}
}

func (definition) IsSmall(v engine.Value, limits *engine.Limits) bool {
	return limitOf(limits).FindsSmall(length(&v), dict.Pairs.All(&v))
}

func (d definition) Shrink(k *engine.Key, limits *engine.Limits) {
	old := k.Detached()
	dict.Clear(k)
	for field, held := range (entries{&old}).all {
		put(k, field, held, limits)
	}
	d.Free(old)
}
