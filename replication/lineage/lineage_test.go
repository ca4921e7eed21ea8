package lineage

import (
	"math/rand/v2"
	"slices"
	"testing"
)

// In the model every byte ever written is different.
type node struct {
	line    Lineage
	log     []int
	leading bool
}

func (n *node) end() int64 { return int64(len(n.log)) }

func TestSharedIsTheCommonPrefix(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		first := New().Begin(1, 0)
		nodes := []*node{{line: first, leading: true}, {line: first}, {line: first}}
		for step := range 60 {
			a, b := nodes[random.IntN(3)], nodes[random.IntN(3)]
			common := int64(0)
			for common < min(a.end(), b.end()) && a.log[common] == b.log[common] {
				common++
			}
			shared, related := a.line.Shared(a.end(), b.line, b.end())
			if !related || shared != common {
				t.Fatalf("seed %d: shared %d (%v) of %v and %v", seed, shared, related, a, b)
			}
			switch random.IntN(6) {
			case 0:
				a.line, a.leading = a.line.Begin(uint64(random.IntN(3)), a.end()), true
			case 1: // a power loss
				a.log, a.leading = a.log[:random.Int64N(a.end()+1)], false
			case 2: // b follows a, for a while
				if a != b && a.leading {
					*b = node{line: a.line, log: slices.Clone(a.log[:shared+random.Int64N(a.end()-shared+1)])}
				}
			default:
				if a.leading {
					a.log = append(a.log, step)
				}
			}
		}
	}
}

func TestUnloggedChangesEndEveryRelation(t *testing.T) {
	before := New().Begin(1, 0)
	if _, related := before.Unlogged().Begin(1, 5).Shared(5, before, 5); related {
		t.Fatal("a replica could continue over changes that it never saw")
	}
}
