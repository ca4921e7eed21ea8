package stream

import (
	"errors"
	"math"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/rdb"
)

var (
	errEntries  = errors.New("a stream's entries disagree with their order or totals")
	errGroups   = errors.New("a stream's groups, consumers and pending entries disagree")
	errReceipts = errors.New("a stream's idempotent ids are damaged")
)

// loader builds a stream from stored parts, and checks that they agree. Each
// stored node becomes one chunk, so that shared names are not multiplied.
type loader struct {
	stream
	names [][]byte
	chunk *chunk // nil until the node has an entry
	g     *group
	who   *consumer
	// unplaced counts the pending entries that are yet to be owned or released.
	unplaced int
	producer *producer
}

func (definition) Load(k *engine.Key, from *rdb.Value, _ *engine.Limits) error {
	l := loader{stream: create(k)}
	if from.ReadStream(l.take); from.Err() != nil {
		return from.Err()
	}
	l.dropIdleProducer()
	return unless(l.unplaced == 0, errGroups)
}

func unless(sound bool, err error) error {
	if sound {
		return nil
	}
	return err
}

func (l *loader) take(part rdb.StreamPart) error {
	switch p := part.(type) {
	case *rdb.StreamNode:
		l.names, l.chunk = p.Names, nil
	case *rdb.StreamEntry:
		return l.takeEntry(p)
	case *rdb.StreamTotals:
		if p.Length != uint64(l.length) || entryID(p.Last).less(l.last) {
			return errEntries
		}
		if c := l.chunks.Last(l.a); c != nil {
			c.seal(l.a)
		}
		l.last, l.maxDeleted, l.added = entryID(p.Last), entryID(p.MaxDeleted), int64(p.Added)
	case *rdb.StreamGroup:
		g, made := l.groups.obtain(l.a, p.Name)
		l.g = &g.body
		if l.g.last, l.g.read = entryID(p.Last), p.Read; !p.HasRead {
			l.g.read = l.countUpTo(l.g.last)
		}
		return unless(made, errGroups)
	case *rdb.StreamPending:
		d := delivery{entryID(p.ID), max(0, p.DeliveredAt)}
		l.unplaced++
		l.g.released++
		_, twice := l.g.pending.put(l.a, pending{d, int64(min(p.Deliveries, math.MaxInt64)), 0})
		return unless(!twice, errGroups)
	case *rdb.StreamConsumer:
		var made bool
		l.who, made = l.g.meet(l.a, p.Name, p.SeenAt)
		l.who.body.activeAt = p.ActiveAt
		return unless(made, errGroups)
	case *rdb.StreamOwned:
		return l.place(entryID(p.ID), l.who)
	case *rdb.StreamReleased:
		return l.place(entryID(p.ID), nil)
	case *rdb.StreamWindow:
		l.receipts.seconds, l.receipts.entries = uint32(p.Seconds), uint32(p.Entries)
		return unless(p.Seconds-1 < mostSeconds && p.Entries-1 < mostEntries, errReceipts)
	case *rdb.StreamProducer:
		var made bool
		l.dropIdleProducer()
		l.producer, made = l.receipts.producers.obtain(l.a, p.Name)
		return unless(made, errReceipts)
	case *rdb.StreamReceipt:
		return unless(l.issue(l.producer, p.Name, entryID(p.ID)), errReceipts)
	case *rdb.StreamReceiptTotals:
		l.receipts.added, l.receipts.duplicates = int64(p.Added), int64(p.Duplicates)
	}
	return nil
}

func (l *loader) takeEntry(e *rdb.StreamEntry) error {
	id := entryID(e.ID)
	if !l.last.less(id) {
		return errEntries
	}
	if l.chunk == nil {
		l.chunk = l.startChunk(id, l.names, 1)
	}
	size := int64(l.chunk.used) + int64(textsBytes(e.Fields[1:], 2))
	if !e.Shared {
		size += int64(textsBytes(e.Fields, 2))
	}
	if size > 2*maxEntryBytes {
		return errEntries
	}
	l.chunk.add(l.a, id, e.Fields, e.Shared)
	l.last = id
	l.length++
	return nil
}

// place gives a pending entry to its consumer or, with none, releases it.
func (l *loader) place(id entryID, who *consumer) error {
	p, found := l.g.pending.find(l.a, id)
	if !found || p.owner != 0 || p.delivery.at < 0 {
		return errGroups
	}
	if l.unplaced--; who == nil {
		l.g.release(l.a, id, p.count)
	} else {
		l.g.assign(l.a, p.delivery, p.count, who.block)
	}
	return nil
}

func (l *loader) dropIdleProducer() {
	if l.producer != nil && l.producer.body.tokens.Len() == 0 {
		l.receipts.producers.drop(l.a, l.producer)
	}
}
