package engine

import (
	"sync/atomic"

	"github.com/shoal/shoal/internal/arena"
)

// ghosts remembers how often lately evicted keys were used, in about a byte for
// each live key. Without it, a key that is wanted a little less often than new
// keys are kept would start from nothing every time.
//
// A byte has five bits of a key's hash above a count from 1 to 7. It has no
// other place, so keys displace each other, and one new key in 32 is mistaken.
type ghosts struct {
	// These are atomic for prefetch, which holds no lock.
	block, size atomic.Uint32
	// The latest key waits here while its byte is fetched.
	latestHash uint64
	latestUses int
}

const ghostUsesMask = 7

func (g *ghosts) place(hash uint64) (arena.Ref, uint32) {
	return arena.Ref(g.block.Load()), uint32(hash >> 32 * uint64(g.size.Load()) >> 32)
}

func (g *ghosts) prefetch(a *arena.Arena, hash uint64) {
	if block, offset := g.place(hash); block != 0 {
		a.Prefetch(block, offset)
	}
}

func (g *ghosts) at(a *arena.Arena, hash uint64) (ghost *byte, print byte) {
	block, offset := g.place(hash)
	return &a.Bytes(block, int(offset), 1)[0], byte(hash>>8) &^ ghostUsesMask
}

// add starts afresh if the number of live keys has changed much.
func (g *ghosts) add(a *arena.Arena, hash uint64, uses, liveKeys int) {
	const slack = 64
	if size := int(g.size.Load()); size == 0 || size > 2*liveKeys+slack || size < liveKeys/2 {
		g.free(a)
		size = arena.Round(liveKeys + 1)
		g.block.Store(uint32(a.AllocZeroed(size)))
		g.size.Store(uint32(size))
	}
	// A much used key is only worn down by those of a scan.
	switch ghost, print := g.at(a, g.latestHash); {
	case g.latestUses == 0:
	case int(*ghost&ghostUsesMask) > g.latestUses:
		*ghost--
	default:
		*ghost = print | byte(g.latestUses)
	}
	g.latestHash, g.latestUses = hash, min(uses, ghostUsesMask)
	g.prefetch(a, hash)
}

// take returns the count that a key had, or 0.
func (g *ghosts) take(a *arena.Arena, hash uint64) (uses int) {
	if g.size.Load() == 0 {
		return 0
	}
	if hash == g.latestHash {
		uses, g.latestUses = g.latestUses, 0
	} else if ghost, print := g.at(a, hash); *ghost&^ghostUsesMask == print {
		uses, *ghost = int(*ghost&ghostUsesMask), 0
	}
	return uses
}

func (g *ghosts) free(a *arena.Arena) {
	if g.size.Swap(0) != 0 {
		a.Free(arena.Ref(g.block.Swap(0)))
	}
}
