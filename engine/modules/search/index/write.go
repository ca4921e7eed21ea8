package index

import (
	"encoding/binary"
	"math"
	"sync"

	"github.com/shoal/shoal/engine/extension"
	"github.com/shoal/shoal/engine/modules/search/document"
	"github.com/shoal/shoal/engine/modules/search/query"
	"github.com/shoal/shoal/engine/modules/search/schema"
	"github.com/shoal/shoal/engine/modules/search/text"
)

// Words that stand for others are indexed behind a mark. No word that is UTF-8 starts with one,
// and any other that does is left out.
const (
	stemMark     = "\xfd"
	synonymMark  = "\xfe"
	phoneticMark = "\xff"
)

const (
	wordsAtOnce = 64
	// valueGap parts the values of one field, so that no phrase spans two.
	valueGap = 99
	// stemShare is how much less a stem counts than a word.
	stemShare = 0.2
)

// writer gathers the words of the document that is being added.
type writer struct {
	*segment
	schema   *schema.Index
	language text.Language

	tallies     []tally
	occurrences []occurrence
	position    uint32
	length      uint32

	tokenizer text.Tokenizer
	splitter  text.TagSplitter
	scratch   []byte
	// These are the words that wait to be looked up: their bytes, where each ends, and their hashes.
	waiting []byte
	ends    []int
	hashes  []uint32
	warmth  uint32
}

// tally is a term's occurrences, as a chain.
type tally struct {
	id                     termID
	first, last, frequency uint32
	field                  byte
}

type occurrence struct {
	position, next uint32
	field          byte
}

var writers = sync.Pool{New: func() any { return new(writer) }}

func (s *segment) add(x *schema.Index, stamp uint64, r *document.Record) (doc uint16) {
	const (
		documentBytes = 54 // in the columns, with their room to grow
		placeBytes    = 40
		recordBytes   = 8
		pooledWords   = 1 << 16
	)
	w := writers.Get().(*writer)
	w.segment, w.schema, w.language, w.position, w.length = s, x, r.Language, 0, 0
	if more := len(x.Fields) - len(s.columns); more > 0 {
		s.columns = append(s.columns, make([]column, more)...)
		s.sizes.DocumentBytes += int64(more * extension.SizeOf[column]())
	}
	doc, before := uint16(len(s.docs)), s.sizes.Records
	s.count(&s.words, -1)
	for i := range r.Values {
		v := &r.Values[i]
		repeats := i > 0 && r.Values[i-1].Field == v.Field
		if repeats && v.Field.Kind == query.TextField {
			w.position += valueGap
		}
		if v.Field.Sortable && !repeats {
			w.addSortable(doc, v)
		}
		if !v.Field.NoIndex {
			w.addValue(doc, v)
		}
	}
	for _, field := range r.Missing {
		s.columns[field].missing = append(s.columns[field].missing, doc)
		s.sizes.PostingBytes += 3
	}
	maxFrequency := w.flush(doc)
	s.count(&s.words, 1)
	weight := documentBytes + placeBytes + recordBytes*uint32(s.sizes.Records-before)
	s.names.Write(r.Name)
	s.docs = append(s.docs, entry{stamp, w.length, uint32(s.names.Len())})
	s.facts = append(s.facts, facts{r.Fingerprint, 0, r.Score, maxFrequency, weight, uint16(extension.Slot(r.Name))})
	s.sizes.DocumentBytes += documentBytes
	s.sizes.KeyBytes += int64(placeBytes + len(r.Name)*9/8)
	s.weight += float64(weight)
	s.setLive(doc, true)
	s.setDue(doc, r.Due)
	if w.segment, w.schema = nil, nil; cap(w.occurrences)+cap(w.waiting)+cap(w.scratch) <= pooledWords {
		writers.Put(w)
	}
	return doc
}

func (w *writer) addSortable(doc uint16, v *document.Value) {
	c := &w.columns[v.Field.Number]
	if v.Field.Kind == query.NumericField {
		c.numbers = append(padded(c.numbers, doc, math.NaN()), v.Number)
		w.sizes.SortableBytes += 10
		return
	}
	value := v.Text
	if !v.Field.Unnormalized {
		value = text.Fold(value)
	}
	c.spans = append(padded(c.spans, doc, span{}), span{uint32(len(c.texts)), uint32(len(c.texts) + len(value) + 1)})
	c.texts = append(c.texts, value...)
	w.sizes.SortableBytes += int64(10 + len(value)*9/8)
}

func (w *writer) addValue(doc uint16, v *document.Value) {
	const pointBytes = 24
	f := v.Field
	switch c := &w.columns[f.Number]; f.Kind {
	case query.TextField:
		w.addText(f, v.Text)
	case query.TagField:
		if c.tags == nil {
			c.tags = new(dictionary)
		}
		w.addTags(c.tags, doc, f, v.Text)
	case query.NumericField:
		c.addPoint(point{value: v.Number, doc: doc})
		w.sizes.PostingBytes += pointBytes
		w.sizes.Records++
	case query.GeoField:
		c.addPoint(point{v.Point.Lat, uint32(len(c.lons)), doc})
		c.lons = append(c.lons, v.Point.Lon)
		w.sizes.PostingBytes += pointBytes + 10
		w.sizes.Records++
	case query.ShapeField:
		c.shapes = append(c.shapes, placedShape{v.Shape, doc})
		w.sizes.ShapeBytes += int64(v.Shape.Bytes())
	case query.VectorField: // The part keeps those.
	}
}

// count adds a dictionary's size to the segment's, or with -1 takes it away.
func (s *segment) count(d *dictionary, sign int64) {
	s.sizes.TermBytes += sign * d.tableBytes()
	s.sizes.PostingBytes += sign * d.lists.held
}

func (w *writer) addTags(d *dictionary, doc uint16, f *schema.Field, value []byte) {
	w.count(d, -1)
	defer w.count(d, 1)
	for w.splitter.Reset(value, f.Separator, !f.CaseSensitive); w.splitter.Next(); {
		tag := w.splitter.Tag
		if len(tag) == 0 && !f.IndexEmpty {
			continue
		}
		if t := d.term(d.open(tag, hashOf(tag), true)); t.pending != uint32(doc)+1 {
			t.pending = uint32(doc) + 1
			d.addPosting(t, doc, 1, 1, nil)
			w.sizes.Records++
		}
	}
}

func countOf(weight float64) uint32 { return uint32(min(max(1, weight), 1<<16)) }

func (w *writer) addText(f *schema.Field, value []byte) {
	if len(value) == 0 && f.IndexEmpty {
		w.note(w.openMarked("", ""), f, countOf(f.Weight))
	}
	for w.tokenizer.Reset(value, w.language, w.schema.StopWords); w.tokenizer.Next(); {
		word := w.tokenizer.Word
		if isMarked(word) {
			continue
		}
		w.waiting = append(w.waiting, word...)
		if w.ends, w.hashes = append(w.ends, len(w.waiting)), append(w.hashes, hashOf(word)); len(w.ends) == wordsAtOnce {
			w.addWaiting(f)
		}
	}
	w.addWaiting(f)
}

func (w *writer) addWaiting(f *schema.Field) {
	weight, stemWeight := countOf(f.Weight), countOf(f.Weight*stemShare)
	stems, start := !f.NoStem && w.language.HasStemmer(), 0
	w.warmth += w.words.warm(w.hashes)
	for i, end := range w.ends {
		word := w.waiting[start:end]
		start, w.length = end, saturated(w.length, weight)
		w.position++
		id := w.words.open(word, w.hashes[i], true)
		if w.note(id, f, weight); stems && len(word) >= text.MinStemLength {
			if stem := w.stemOf(id, word); stem != id {
				w.note(stem, f, stemWeight)
			}
		}
		if len(w.schema.Marked) > 0 {
			for _, group := range w.schema.Marked[string(word)] {
				w.note(w.openMarked(synonymMark, group), f, weight)
			}
		}
		if f.Phonetic && len(word) >= text.MinPhoneticLength {
			if code := text.Phonetic(word); code != "" {
				w.note(w.openMarked(phoneticMark, code), f, weight)
			}
		}
	}
	w.waiting, w.ends, w.hashes = w.waiting[:0], w.ends[:0], w.hashes[:0]
}

func saturated(a, b uint32) uint32 { return a + min(b, math.MaxUint32-a) }

func (w *writer) openMarked(mark, word string) termID {
	w.scratch = append(append(w.scratch[:0], mark...), word...)
	return w.words.open(w.scratch, hashOf(w.scratch), false)
}

func (w *writer) stemOf(id termID, word []byte) (stem termID) {
	usual := w.language == w.schema.Language
	if stem = w.words.term(id).stem; usual && stem != 0 {
		return stem
	}
	stem = id
	if root := w.language.Stem(string(word)); root != string(word) {
		stem = w.openMarked(stemMark, root)
	}
	if usual {
		w.words.term(id).stem = stem
	}
	return stem
}

func (w *writer) note(id termID, f *schema.Field, weight uint32) {
	t, at, field := w.words.term(id), uint32(len(w.occurrences)), byte(f.Bit)
	w.occurrences = append(w.occurrences, occurrence{position: w.position, field: field})
	if t.pending == 0 {
		w.tallies = append(w.tallies, tally{id, at, at, weight, field + 1})
		t.pending = uint32(len(w.tallies))
		return
	}
	sum := &w.tallies[t.pending-1]
	w.occurrences[sum.last].next, sum.last, sum.frequency = at, at, saturated(sum.frequency, weight)
	if sum.field != field+1 {
		sum.field = severalFields
	}
}

func (w *writer) flush(doc uint16) (maxFrequency uint32) {
	for _, sum := range w.tallies {
		if list := w.words.lists.bytes(w.words.term(sum.id).list); len(list) > 0 {
			w.warmth += uint32(list[len(list)-1])
		}
	}
	for _, sum := range w.tallies {
		encoded, field, position := w.scratch[:0], sum.field-1, uint32(0)
		for at := sum.first; ; at = w.occurrences[at].next {
			o := w.occurrences[at]
			if w.schema.NoOffsets {
				o.position = 0
			}
			if gap := uint64(o.position-position) << 1; o.field != field {
				encoded = append(binary.AppendUvarint(encoded, gap|1), o.field)
			} else if !w.schema.NoOffsets {
				encoded = binary.AppendUvarint(encoded, gap)
			}
			if field, position = o.field, o.position; at == sum.last {
				break
			}
		}
		if maxFrequency = max(maxFrequency, sum.frequency); w.schema.NoFrequencies {
			sum.frequency = 1
		}
		t := w.words.term(sum.id)
		w.words.addPosting(t, doc, sum.frequency, sum.field, encoded)
		w.sizes.OffsetBytes += int64(len(encoded))
		w.scratch, t.pending = encoded, 0
	}
	w.sizes.Records += int64(len(w.tallies))
	w.sizes.Offsets += int64(len(w.occurrences))
	w.tallies, w.occurrences = w.tallies[:0], w.occurrences[:0]
	return maxFrequency
}
