package zset

import (
	"iter"

	"github.com/shoal/shoal/engine"
)

// Between yields the items whose scores are in [low, high) and pass a test. It
// reads no other item's member. The loop must not change the set.
func Between(v *engine.Value, low, high float64, passes func(score float64) bool) iter.Seq2[[]byte, float64] {
	return func(yield func([]byte, float64) bool) {
		if v.Form == packed {
			for member, score := range allItems(v) {
				if score >= high || score >= low && passes(score) && !yield(member, score) {
					return
				}
			}
			return
		}
		for p := treeOf(v).seek(v.Arena, &bound{score: low}); p.leaf != 0; {
			leaf := nodeAt(v.Arena, p.leaf)
			for i := p.index; i < int(leaf.n); i++ {
				score := leaf.scores[i]
				if score >= high {
					return
				}
				if v.Arena.Prefetch(leaf.entries[i], 0); passes(score) && !yield(memberOf(v.Arena, leaf.entries[i]), score) {
					return
				}
			}
			p = place{leaf.next, 0}
		}
	}
}
