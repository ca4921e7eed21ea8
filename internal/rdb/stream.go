package rdb

import (
	"encoding/binary"
	"errors"
	"math"

	"github.com/shoal/shoal/internal/num"
)

// StreamID names a stream's entry.
type StreamID struct{ Millis, Sequence uint64 }

// StreamPart is a pointer to one of the types below. They come in the order in
// which they are declared, and each belongs to the node, group or consumer
// before it. Only their encoding has been checked, not that they agree.
type StreamPart interface{ streamPart() }

type part struct{}

func (part) streamPart() {}

type (
	// StreamNode begins a run of entries, which may share its field names.
	StreamNode struct {
		part
		Names [][]byte
	}
	// StreamEntry is an entry that has not been deleted.
	StreamEntry struct {
		part
		ID StreamID
		// Fields alternates names and values, and has at least one of each.
		Fields [][]byte
		// Shared is set if the names are known to be the node's.
		Shared bool
	}
	// StreamTotals follows the last entry.
	StreamTotals struct {
		part
		Length, Added    uint64
		Last, MaxDeleted StreamID
	}
	// StreamGroup begins a consumer group.
	StreamGroup struct {
		part
		Name []byte
		Last StreamID
		// Read counts the entries up to Last, or is -1. Old formats lack it.
		Read    int64
		HasRead bool
	}
	// StreamPending is an entry that the group has not acknowledged.
	StreamPending struct {
		part
		ID          StreamID
		DeliveredAt int64
		Deliveries  uint64
	}
	// StreamConsumer begins a consumer.
	StreamConsumer struct {
		part
		Name             []byte
		SeenAt, ActiveAt int64
	}
	// StreamOwned is a pending entry that the consumer holds.
	StreamOwned struct {
		part
		ID StreamID
	}
	// StreamReleased is a pending entry that nobody holds. The oldest is first.
	StreamReleased struct {
		part
		ID StreamID
	}
	// StreamWindow says how long, and how many, idempotent ids are kept.
	StreamWindow struct {
		part
		Seconds, Entries uint64
	}
	// StreamProducer begins a producer's idempotent ids.
	StreamProducer struct {
		part
		Name []byte
	}
	// StreamReceipt is an idempotent id, and the entry that was added under it.
	StreamReceipt struct {
		part
		Name []byte
		ID   StreamID
	}
	// StreamReceiptTotals follows the last producer.
	StreamReceiptTotals struct {
		part
		Added, Duplicates uint64
	}
)

// An entry's flags.
const (
	entryDeleted = 1
	entryShared  = 2
)

const rawIDBytes = 16

var errStreamNode = errors.New("damaged stream node")

type streamReader struct {
	*Value
	visit func(StreamPart) error
	node  StreamNode
	entry StreamEntry
	// These hold what the listpack stores as integers.
	nameDigits, fieldDigits []byte
}

// ReadStream shows visit each part of a Stream, valid until visit returns. It
// stops at the first error, its own or visit's, and leaves that for Err.
func (v *Value) ReadStream(visit func(StreamPart) error) {
	r, in := &streamReader{Value: v, visit: visit}, v.in
	r.repeat(r.readNode)
	totals := StreamTotals{Length: in.length(), Last: r.id()}
	if totals.Added = totals.Length; v.typ >= typeStream2 {
		r.id() // the first entry's
		totals.MaxDeleted, totals.Added = r.id(), in.length()
	}
	r.emit(&totals)
	r.repeat(r.readGroup)
	if v.typ >= typeStream4 {
		r.emit(&StreamWindow{Seconds: in.length(), Entries: in.length()})
		r.repeat(func() {
			r.emit(&StreamProducer{Name: in.string(&v.member)})
			r.repeat(func() { r.emit(&StreamReceipt{Name: in.keptString(&v.member), ID: r.id()}) })
		})
		r.emit(&StreamReceiptTotals{Added: in.length(), Duplicates: in.length()})
	}
	v.left, v.packed = 0, packed{}
}

func (r *streamReader) emit(p StreamPart) {
	if r.in.err == nil {
		if err := r.visit(p); err != nil {
			r.in.fail(err)
		}
	}
}

// repeat reads a count, and that many of something.
func (r *streamReader) repeat(read func()) {
	for n := r.in.length(); n > 0 && r.in.err == nil; n-- {
		read()
	}
}

func (r *streamReader) id() StreamID { return StreamID{r.in.length(), r.in.length()} }

func (r *streamReader) rawID() StreamID {
	return StreamID{binary.BigEndian.Uint64(r.in.fixed(8)), binary.BigEndian.Uint64(r.in.fixed(8))}
}

func (r *streamReader) time() int64 { return signed(r.in.fixed(8)) }

func (r *streamReader) readGroup() {
	group := StreamGroup{Name: r.in.keptString(&r.member), Last: r.id(), HasRead: r.typ >= typeStream2}
	if group.HasRead {
		group.Read = int64(r.in.length())
	}
	r.emit(&group)
	var pending StreamPending
	r.repeat(func() {
		pending = StreamPending{ID: r.rawID(), DeliveredAt: r.time(), Deliveries: r.in.length()}
		r.emit(&pending)
	})
	var owned StreamOwned
	r.repeat(func() {
		consumer := StreamConsumer{Name: r.in.keptString(&r.member), SeenAt: r.time()}
		if consumer.ActiveAt = consumer.SeenAt; r.typ >= typeStream3 {
			consumer.ActiveAt = r.time()
		}
		r.emit(&consumer)
		r.repeat(func() {
			owned.ID = r.rawID()
			r.emit(&owned)
		})
	})
	if r.typ >= typeStream5 {
		r.repeat(func() { r.emit(&StreamReleased{ID: r.rawID()}) })
	}
}

func (r *streamReader) check(sound bool) {
	if !sound {
		r.in.fail(errStreamNode)
	}
}

func (r *streamReader) number() int64 {
	n, ok := num.ParseInt(r.element(&r.second))
	r.check(ok)
	return n
}

// text returns an element that outlives the next ones.
func (r *streamReader) text(digits *[]byte) []byte {
	const longestInteger = 20
	text := r.element(&r.second)
	if len(text) > longestInteger {
		return text
	}
	*digits = append(*digits, text...)
	return (*digits)[len(*digits)-len(text):]
}

func (r *streamReader) readNode() {
	key := r.in.string(&r.member)
	if r.check(len(key) == rawIDBytes); r.in.err != nil {
		return
	}
	base := StreamID{binary.BigEndian.Uint64(key), binary.BigEndian.Uint64(key[8:])}
	if r.check(r.packed.open(listpack, r.in.string(&r.blob))); r.in.err != nil {
		return
	}
	live, deleted := r.number(), r.number()
	r.node.Names, r.nameDigits = r.node.Names[:0], r.nameDigits[:0]
	for n := r.number(); n > 0 && r.in.err == nil; n-- {
		r.node.Names = append(r.node.Names, r.text(&r.nameDigits))
	}
	r.check(r.number() == 0)
	r.emit(&r.node)
	for len(r.packed.rest) > 0 && r.in.err == nil {
		if r.readEntry(base) {
			live--
			r.emit(&r.entry)
		} else {
			deleted--
		}
	}
	r.check(live == 0 && deleted == 0)
}

func (r *streamReader) readEntry(base StreamID) (live bool) {
	e, flags := &r.entry, r.number()
	e.ID = StreamID{base.Millis + uint64(r.number()), base.Sequence + uint64(r.number())}
	e.Fields, e.Shared, r.fieldDigits = e.Fields[:0], flags&entryShared != 0, r.fieldDigits[:0]
	pairs := int64(len(r.node.Names))
	if !e.Shared {
		pairs = r.number()
	}
	for i := int64(0); i < pairs && r.in.err == nil; i++ {
		if e.Shared {
			e.Fields = append(e.Fields, r.node.Names[i], r.text(&r.fieldDigits))
		} else {
			e.Fields = append(e.Fields, r.text(&r.fieldDigits), r.text(&r.fieldDigits))
		}
	}
	r.check(pairs > 0 && pairs < math.MaxInt32 && r.number() == entryElements(pairs, e.Shared))
	return flags&entryDeleted == 0
}

// entryElements is the number that ends an entry, for walking backwards.
func entryElements(pairs int64, shared bool) int64 {
	if shared {
		return 3 + pairs
	}
	return 4 + 2*pairs
}
