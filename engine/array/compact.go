package array

import (
	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/arena"
)

func (definition) Compact(v engine.Value, at arena.Cursor) bool {
	a := arrayOf(&v)
	if a.root != 0 && !a.compact(&a.root, &at[0]) {
		return false
	}
	at[0] = 0
	return true
}

// compact moves the nodes that cover the indexes from one on, which it advances.
func (a array) compact(link *arena.Ref, from *uint64) (done bool) {
	a.arena.Move(link)
	f := a.fork(*link)
	if f.shift() == 0 {
		if *from > f.first() {
			return true
		}
		for body := range a.leaf(*link).outside(0, f.len()) {
			if block := blockOf(body); a.arena.Move(&block) {
				setBlock(body, block)
			}
		}
		*from = f.first() + branches
		return *from == 0 || !a.arena.StepOver()
	}
	touched, rank := f.within(span{low: *from, high: maxIndex})
	for ; touched != 0; touched, rank = touched&(touched-1), rank+1 {
		if !a.compact(&f.children[rank], from) {
			return false
		}
	}
	return true
}
