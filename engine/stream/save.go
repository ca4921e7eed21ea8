package stream

import (
	"slices"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/arena"
	"github.com/shoal/shoal/internal/rdb"
)

type definition struct{}

func (definition) Name() string                                 { return "stream" }
func (definition) Encoding(engine.Value, *engine.Limits) string { return "stream" }
func (definition) Kind() rdb.Kind                               { return rdb.Stream }
func (definition) Free(v engine.Value)                          { streamOf(v).blocks(v.Arena.Free) }

func (definition) MemoryUsage(v engine.Value, _ int) (size int) {
	streamOf(v).blocks(func(block arena.Ref) { size += v.Arena.Size(block) })
	return size
}

// blocks visits every block, each after it was last needed.
func (s stream) blocks(visit func(arena.Ref)) {
	for c := range s.chunks.From(s.a, nil) {
		visit(c.block)
	}
	s.chunks.Blocks(s.a, visit)
	s.groups.allBlocks(s.a, visit, func(g *group) { g.blocks(s.a, visit) })
	s.receipts.blocks(s.a, visit)
}

// KindOf is the oldest encoding that holds all of the stream.
func (definition) KindOf(v engine.Value) rdb.Kind {
	s := streamOf(v)
	if s.receipts != (receipts{seconds: usualSeconds, entries: usualEntries}) {
		return rdb.ExtendedStream
	}
	for g := range s.groups.all(s.a) {
		if g.body.released > 0 {
			return rdb.ExtendedStream
		}
	}
	return rdb.Stream
}

func appendID(b []byte, id entryID) []byte    { return rdb.AppendID(b, rdb.StreamID(id)) }
func appendRawID(b []byte, id entryID) []byte { return rdb.AppendRawID(b, rdb.StreamID(id)) }

func (d definition) Save(b []byte, v engine.Value) []byte {
	s, extended := streamOf(v), d.KindOf(v) == rdb.ExtendedStream
	w := rdb.NodeWriter{Buf: rdb.AppendLen(b, s.chunks.Len())}
	for c := range s.chunks.From(s.a, nil) {
		c.save(&w, c.bytes(s.a))
	}
	b = appendID(appendID(appendID(rdb.AppendUint(w.Buf, uint64(s.length)), s.last), s.firstID()), s.maxDeleted)
	b = rdb.AppendLen(rdb.AppendUint(b, uint64(s.added)), s.groups.Len())
	for g := range s.groups.all(s.a) {
		b = g.body.save(rdb.AppendString(b, g.name(s.a)), s.a, extended)
	}
	if extended {
		b = s.saveReceipts(b)
	}
	return b
}

func saveText(w *rdb.NodeWriter, b []byte, at uint32) uint32 {
	text, integer, next := textAt(b, at)
	if text == nil {
		w.Int(integer)
	} else {
		w.Text(text)
	}
	return next
}

func (c *chunk) save(w *rdb.NodeWriter, b []byte) {
	names, at := varint(b, 0)
	w.Begin(rdb.StreamID(c.base), int(c.live), int(names))
	for range names {
		at = saveText(w, b, at)
	}
	w.EndNames()
	for e, found := c.liveFrom(b, c.head); found; e, found = c.liveFrom(b, e.end) {
		pairs, at := e.pairs(b)
		w.BeginEntry(rdb.StreamID(e.id), int(pairs), e.flags&shared != 0)
		for at < e.end {
			at = saveText(w, b, at)
		}
		w.EndEntry()
	}
	w.End()
}

func (g *group) save(b []byte, a *arena.Arena, extended bool) []byte {
	b = rdb.AppendLen(rdb.AppendUint(appendID(b, g.last), uint64(g.read)), g.pending.len())
	var released []delivery
	for p := range g.pending.from(a, minID) {
		b = rdb.AppendUint(rdb.AppendTime(appendRawID(b, p.id()), p.deliveredAt()), uint64(p.count))
		if p.owner == 0 {
			released = append(released, p.delivery)
		}
	}
	b = rdb.AppendLen(b, g.consumers.Len())
	for who := range g.consumers.all(a) {
		b = rdb.AppendTime(rdb.AppendTime(rdb.AppendString(b, who.name(a)), who.body.seenAt), who.body.activeAt)
		b = rdb.AppendLen(b, who.body.owned.len())
		for id := range who.body.owned.from(a, minID) {
			b = appendRawID(b, id)
		}
	}
	if extended {
		slices.SortFunc(released, delivery.compare)
		b = rdb.AppendLen(b, len(released))
		for _, d := range released {
			b = appendRawID(b, d.id)
		}
	}
	return b
}

func (s stream) saveReceipts(b []byte) []byte {
	r := &s.receipts
	b = rdb.AppendLen(rdb.AppendLen(rdb.AppendLen(b, int(r.seconds)), int(r.entries)), r.producers.Len())
	for p := range r.producers.all(s.a) {
		b = rdb.AppendLen(rdb.AppendString(b, p.name(s.a)), p.body.byAge.Len())
		for block := range p.body.byAge.From(s.a, nil) {
			b = appendID(rdb.AppendString(b, s.receipt(block).name(s.a)), s.receipt(block).body.id)
		}
	}
	return rdb.AppendUint(rdb.AppendUint(b, uint64(r.added)), uint64(r.duplicates))
}
