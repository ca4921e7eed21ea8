package hash

import (
	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/dict"
	"github.com/shoal/shoal/internal/arena"
	"github.com/shoal/shoal/internal/btree"
	"github.com/shoal/shoal/internal/table"
)

// order is a large hash with deadlines. A field that has one has a marked cell,
// and the deadline after its value. The others are as in a plain hash, so a
// first deadline costs the same in a hash of any size.
type order struct {
	dict.Index
	byDeadline btree.Tree[timer]
	// due repeats the first of byDeadline, which is dearer to read.
	due [deadlineBytes]byte
}

// timer is a field's deadline, in halves so that nothing is lost to alignment.
type timer struct {
	high, low uint32
	block     arena.Ref
}

func newTimer(deadline int64, block arena.Ref) timer {
	return timer{uint32(deadline >> 32), uint32(deadline), block}
}

func (t *timer) deadline() int64 { return int64(t.high)<<32 | int64(t.low) }

func timerAt(deadline int64, block arena.Ref) btree.Probe[timer] {
	return func(t *timer) int {
		if later := t.deadline() - deadline; later != 0 {
			return int(later)
		}
		return int(t.block) - int(block)
	}
}

func orderOf(v *engine.Value) *order { return arena.View[order](v.Bytes) }

func readCell(a *arena.Arena, cell table.Cell) (field []byte, held content) {
	block := dict.Entry(a, cell.Ref())
	field, at := dict.Cut(block, 0)
	if held.value, at = dict.Cut(block, at); cell.Marked() {
		held.deadline = readDeadline(block[at:])
	}
	return field, held
}

func blockSize(field []byte, held content) int {
	return dict.Size(field) + dict.Size(held.value) + held.timed()*deadlineBytes
}

func (o *order) find(a *arena.Arena, field []byte) (held content, ok bool) {
	cell := o.Find(a, table.Hash(field), field, dict.EntryName)
	if cell.Found() {
		_, held = readCell(a, cell)
	}
	return held, cell.Found()
}

// put may be given the field's own value.
func (o *order) put(a *arena.Arena, field []byte, held content) (added bool) {
	var old content
	var oldBlock arena.Ref
	hash, size := table.Hash(field), blockSize(field, held)
	cell := o.Find(a, hash, field, dict.EntryName)
	if cell.Found() {
		_, old = readCell(a, cell)
		oldBlock = cell.Ref()
	}
	block := oldBlock
	if block == 0 || arena.Round(size) != arena.Round(blockSize(field, old)) {
		block = a.Alloc(size)
	}
	if rest := dict.Put(dict.Put(a.Bytes(block, 0, size), field), held.value); held.deadline != 0 {
		writeDeadline(rest, held.deadline)
	}
	if oldBlock == 0 {
		cell = o.Insert(a, hash, block, dict.EntryName)
	} else if block != oldBlock {
		cell.Set(block)
		a.Free(oldBlock)
	}
	if cell.Mark(held.deadline != 0); block != oldBlock || held.deadline != old.deadline {
		o.stopTimer(a, old.deadline, oldBlock)
		o.startTimer(a, held.deadline, block)
	}
	return oldBlock == 0
}

func (o *order) stopTimer(a *arena.Arena, deadline int64, block arena.Ref) {
	if deadline == 0 {
		return
	}
	if o.byDeadline.Remove(a, timerAt(deadline, block)); deadline == readDeadline(o.due[:]) && o.byDeadline.Len() > 0 {
		writeDeadline(o.due[:], o.byDeadline.First(a).deadline())
	}
}

func (o *order) startTimer(a *arena.Arena, deadline int64, block arena.Ref) {
	if deadline == 0 {
		return
	}
	if o.byDeadline.Len() == 0 || deadline < readDeadline(o.due[:]) {
		writeDeadline(o.due[:], deadline)
	}
	o.byDeadline.Insert(a, timerAt(deadline, block), newTimer(deadline, block))
}

// putOrdered takes a hash in either large form.
func putOrdered(k *engine.Key, field []byte, held content) (added bool) {
	if k.Form == engine.Indexed {
		index := *arena.View[dict.Index](k.Bytes)
		*arena.View[order](k.Reform(ordered, arena.SizeOf[order]())) = order{Index: index}
	}
	if added = orderOf(&k.Value).put(k.Arena, field, held); held.deadline != 0 {
		k.NoteDue(held.deadline)
	}
	if settle(k); !added {
		k.MayShrink()
	}
	return added
}

func removeOrdered(k *engine.Key, field []byte) bool {
	o, a, hash := orderOf(&k.Value), k.Arena, table.Hash(field)
	cell := o.Find(a, hash, field, dict.EntryName)
	if !cell.Found() {
		return false
	}
	_, held := readCell(a, cell)
	block := cell.Ref()
	o.stopTimer(a, held.deadline, block)
	o.Delete(a, hash, cell, dict.EntryName)
	a.Free(block)
	settle(k)
	k.MayShrink()
	return true
}

// store makes o the key's value, which is plain if no field has a deadline.
func (o order) store(k *engine.Key) {
	if o.byDeadline.Len() == 0 {
		*arena.View[dict.Index](k.Reform(engine.Indexed, arena.SizeOf[dict.Index]())) = o.Index
	} else {
		*arena.View[order](k.Reform(ordered, arena.SizeOf[order]())) = o
	}
}

// settle ends a change.
func settle(k *engine.Key) {
	switch o := orderOf(&k.Value); {
	case o.Len() == 0:
		k.Delete()
	case o.byDeadline.Len() == 0:
		o.store(k)
	default:
		k.Changed()
	}
}
