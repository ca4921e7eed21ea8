package index

import (
	"cmp"
	"math"
	"strings"

	"github.com/bits-and-blooms/bitset"
	"github.com/tidwall/btree"

	"github.com/shoal/shoal/engine/modules/hnsw"
	"github.com/shoal/shoal/engine/modules/search/shape"
)

const (
	segmentDocs = 1 << 16
	// segmentBytes closes a segment of large documents early, which bounds each step of a query.
	segmentBytes = 64 << 20
)

// segment is a run of documents, numbered from 0.
type segment struct {
	// serial is greater than that of the part's earlier segments.
	serial uint32
	docs   []entry
	facts  []facts
	names  strings.Builder

	// live is copied before a change if any view has pinned it.
	live            *bitset.BitSet
	pins, liveCount int
	liveLength      int64
	// weight adds up the documents' own, and so says what share of sizes is live.
	weight, liveWeight float64

	words   dictionary
	columns []column // by field; one that came later may have none
	// deadlines has each live document whose due is set.
	deadlines btree.Map[deadline, struct{}]

	sizes Census
}

// entry is what most queries need of a document.
type entry struct {
	stamp uint64
	// length counts its words, by their fields' weights.
	length  uint32
	nameEnd uint32
}

// facts is what few queries need of a document.
type facts struct {
	fingerprint uint64
	// due is when the key must be read again, or 0.
	due          int64
	score        float64
	maxFrequency uint32
	weight       uint32
	slot         uint16
}

// deadline is a time and a document. A time past the year 10,000 counts as that.
type deadline uint64

func deadlineOf(due int64, doc uint16) deadline {
	return deadline(min(due, 1<<48-1))<<16 | deadline(doc)
}

// column is what a segment has of one field, apart from its words.
type column struct {
	tags    *dictionary
	points  *btree.BTreeG[point]
	lons    []float64
	shapes  []placedShape
	missing set
	// These are by document, and end at the last that has a value. NaN and nil stand for none.
	numbers []float64
	nodes   [][]hnsw.ID
	spans   []span
	// texts is what spans refer to.
	texts []byte
}

// point is a number, or a latitude and the index of its longitude.
type point struct {
	value float64
	lon   uint32
	doc   uint16
}

// span is a part of column.texts. Its end is one too great, so that the zero span is none.
type span struct{ start, end uint32 }

type placedShape struct {
	shape *shape.Shape
	doc   uint16
}

func (s *segment) full() bool { return len(s.docs) == segmentDocs || s.sizes.Total() > segmentBytes }

func (s *segment) name(doc uint16) string {
	start := uint32(0)
	if doc > 0 {
		start = s.docs[doc-1].nameEnd
	}
	return s.names.String()[start:s.docs[doc].nameEnd]
}

var noWords dictionary

func (s *segment) dictionaryOf(tagField int) *dictionary {
	if tagField < 0 {
		return &s.words
	}
	return cmp.Or(s.column(tagField).tags, &noWords)
}

func (s *segment) liveBytes() int64 { return int64(float64(s.sizes.Total()) * s.liveWeight / s.weight) }

var noColumn column

func (s *segment) column(field int) *column {
	if field < len(s.columns) {
		return &s.columns[field]
	}
	return &noColumn
}

func (s *segment) setLive(doc uint16, alive bool) {
	if s.pins > 0 {
		s.live, s.pins = s.live.Clone(), 0
	}
	s.live.SetTo(uint(doc), alive)
	sign := -1
	if alive {
		sign = 1
	}
	s.liveCount += sign
	s.liveLength += int64(sign) * int64(s.docs[doc].length)
	s.liveWeight += float64(sign) * float64(s.facts[doc].weight)
}

func (s *segment) kill(doc uint16) {
	s.setLive(doc, false)
	s.setDue(doc, 0)
}

func (s *segment) setDue(doc uint16, due int64) {
	const entryBytes = 12
	old := &s.facts[doc].due
	if *old == due {
		return
	}
	if *old != 0 {
		s.deadlines.Delete(deadlineOf(*old, doc))
		s.sizes.DocumentBytes -= entryBytes
	}
	if *old = due; due != 0 {
		s.deadlines.Set(deadlineOf(due, doc), struct{}{})
		s.sizes.DocumentBytes += entryBytes
	}
}

func (s *segment) popOverdue(now int64) (doc uint16, ok bool) {
	first, _, ok := s.deadlines.Min()
	if doc = uint16(first); !ok || s.facts[doc].due >= now {
		return 0, false
	}
	s.setDue(doc, 0)
	return doc, true
}

func (c *column) addPoint(p point) {
	if c.points == nil {
		c.points = btree.NewBTreeGOptions(func(a, b point) bool {
			return a.value < b.value || a.value == b.value && (a.doc < b.doc || a.doc == b.doc && a.lon < b.lon)
		}, btree.Options{NoLocks: true})
	}
	c.points.Set(p)
}

// padded extends a column that is kept by document, so that the next value appended is doc's.
func padded[T any](values []T, doc uint16, none T) []T {
	for len(values) < int(doc) {
		values = append(values, none)
	}
	return values
}

// Segment is a segment as a query's results refer to it.
type Segment struct{ s *segment }

// Name returns a document's key.
func (s Segment) Name(doc uint16) string { return s.s.name(doc) }

// Stamp returns what Part.Put was given when the document last changed.
func (s Segment) Stamp(doc uint16) uint64 { return s.s.docs[doc].stamp }

// Slot returns the hash slot of that key.
func (s Segment) Slot(doc uint16) int { return int(s.s.facts[doc].slot) }

// Lives reports whether the document still stands for its key.
func (s Segment) Lives(doc uint16) bool { return s.s.live.Test(uint(doc)) }

// Number returns a document's value for a NUMERIC field that is SORTABLE.
func (s Segment) Number(field int, doc uint16) (x float64, ok bool) {
	if numbers := s.s.column(field).numbers; int(doc) < len(numbers) {
		return numbers[doc], !math.IsNaN(numbers[doc])
	}
	return 0, false
}

// Text returns a document's value for any other field that is SORTABLE.
func (s Segment) Text(field int, doc uint16) (text []byte, ok bool) {
	if c := s.s.column(field); int(doc) < len(c.spans) && c.spans[doc].end > 0 {
		return c.texts[c.spans[doc].start : c.spans[doc].end-1], true
	}
	return nil, false
}
