package table

import (
	"math/bits"

	"github.com/shoal/shoal/internal/arena"
)

// A Probe follows a lookup ahead of time, one cache miss to a step, so that
// the misses of a batch overlap. It needs no lock: whatever it reads while the
// table changes can only make it prefetch the wrong line.
type Probe struct {
	segment segment
	home    uint8
	tag     byte
}

// Start prefetches the bucket for hash.
func (p *Probe) Start(a *arena.Arena, t *Table, hash uint64) {
	s := t.root
	if s.buckets == 0 {
		s = *arena.Glance[segment](a, s.ref, t.indexOf(position(hash))*uint32(arena.SizeOf[segment]()))
	}
	home := s.home(position(hash))
	*p = Probe{s, uint8(home), tagOf(hash)}
	a.Prefetch(s.ref, uint32(home)*bucketBytes)
}

// Candidate returns the reference that the lookup will most likely find, or 0.
func (p *Probe) Candidate(a *arena.Arena) arena.Ref {
	b := p.segment.bucket(a, int(p.home))
	cells := b.match(p.tag)
	if cells == 0 && b.passed != 0 {
		b = p.segment.bucket(a, p.segment.after(int(p.home)))
		cells = b.match(p.tag)
	}
	if cells == 0 {
		return 0
	}
	return b.refs[bits.TrailingZeros(cells)]
}
