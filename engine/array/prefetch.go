package array

import (
	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/arena"
	"github.com/shoal/shoal/internal/num"
)

// Follow prefetches the root, then the leaf, then the element. Forks are few,
// and likely to be in the cache. Whatever it reads may be torn.
func (definition) Follow(t *engine.Trail, stage int, member []byte) (more bool) {
	switch stage {
	case 0:
		index, _ := num.ParseInt(member)
		t.Ref, t.Goal = arena.Glance[header](t.Arena, t.Ref, t.Offset).root, uint64(index)
		t.Arena.Prefetch(t.Ref, 0)
	case 1:
		for above := uint64(aboveRoot); above > levelBits; {
			f := arena.Glance[fork](t.Arena, t.Ref, 0)
			if f.shift() == 0 {
				break
			}
			t.Ref, above = f.children[f.rank(f.branch(t.Goal))%branches], min(f.shift(), above-levelBits)
		}
		t.Arena.Prefetch(t.Ref, 0)
		t.Arena.Prefetch(t.Ref, nodeBytes+uint32(t.Goal%branches))
	default:
		n := arena.Glance[node](t.Arena, t.Ref, 0)
		l, rank := leaf{arena.Glance[[maxLeafBytes]byte](t.Arena, t.Ref, 0), n.len()}, n.rank(t.Goal)
		offset := l.offset(rank)
		t.Arena.Prefetch(t.Ref, uint32(offset))
		t.Arena.Prefetch(t.Ref, uint32(offset+l.size(rank)))
	}
	return true
}

var _ engine.Follower = definition{}
