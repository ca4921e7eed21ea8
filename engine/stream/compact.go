package stream

import (
	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/arena"
)

const (
	// A consumer or producer that more blocks refer to stays where it is. The page
	// that it may pin is small beside them.
	mostReferrers = 2048
	searchWork    = 8
)

func (definition) Compact(v engine.Value, at arena.Cursor) bool {
	s := streamOf(v)
	return at.InTurn(
		func(at arena.Cursor) bool {
			return s.chunks.Compact(s.a, at, func(c *chunk, _ arena.Cursor) bool {
				s.a.Move(&c.block)
				return true
			})
		},
		func(at arena.Cursor) bool { return s.groups.Compact(s.a, at, s.compactGroup) },
		func(at arena.Cursor) bool { return s.receipts.producers.Compact(s.a, at, s.compactProducer) },
		func(at arena.Cursor) bool { return s.receipts.byAge.Compact(s.a, at, nil) },
	)
}

func moveNamed[T any](a *arena.Arena, block *arena.Ref) (n *named[T], moved bool) {
	moved = a.Move(block)
	n = arena.At[named[T]](a, *block)
	n.block = *block
	return n, moved
}

func (s stream) compactGroup(block *arena.Ref, at arena.Cursor) bool {
	n, _ := moveNamed[group](s.a, block)
	g := &n.body
	return at.InTurn(
		func(at arena.Cursor) bool { return g.pending.compact(s.a, at) },
		func(at arena.Cursor) bool { return g.byTime.Compact(s.a, at, nil) },
		func(at arena.Cursor) bool {
			return g.consumers.Compact(s.a, at, func(block *arena.Ref, at arena.Cursor) bool {
				return g.moveConsumer(s.a, block).body.owned.compact(s.a, at)
			})
		},
	)
}

func (g *group) moveConsumer(a *arena.Arena, block *arena.Ref) *consumer {
	if who := arena.At[consumer](a, *block); who.body.owned.len() > mostReferrers {
		return who
	}
	who, moved := moveNamed[consumerState](a, block)
	if moved {
		for id := range who.body.owned.from(a, minID) {
			p := g.pending.get(a, id)
			p.owner = who.block
			g.pending.put(a, p)
			a.Spend(searchWork)
		}
	}
	return who
}

func (s stream) compactProducer(block *arena.Ref, at arena.Cursor) bool {
	p := s.moveProducer(block)
	return at.InTurn(
		func(at arena.Cursor) bool {
			return p.body.tokens.Compact(s.a, at, func(block *arena.Ref, _ arena.Cursor) bool {
				s.moveReceipt(p, block)
				return true
			})
		},
		func(at arena.Cursor) bool { return p.body.byAge.Compact(s.a, at, nil) },
	)
}

func (s stream) moveProducer(block *arena.Ref) *producer {
	if p := arena.At[producer](s.a, *block); p.body.tokens.Len() > mostReferrers {
		return p
	}
	p, moved := moveNamed[producerState](s.a, block)
	if moved {
		for r := range p.body.tokens.all(s.a) {
			r.body.producer = p.block
			s.a.Spend(1)
		}
	}
	return p
}

// moveReceipt takes it out of the trees by age meanwhile, since their branches refer to it too.
func (s stream) moveReceipt(p *producer, block *arena.Ref) {
	if s.a.Spend(1); s.a.Leaving(*block) {
		s.unlist(p, s.receipt(block))
		r, _ := moveNamed[receiptState](s.a, block)
		s.list(p, r)
		s.a.Spend(4 * searchWork)
	}
}
