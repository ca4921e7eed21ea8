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

// Words that stand for others are indexed behind a mark. No folded word that is UTF-8 starts with one.
const (
	stemMark     = "\xfd"
	synonymMark  = "\xfe"
	phoneticMark = "\xff"
)

const (
	minStemBytes = 4
	// valueGap parts the values of one field, so that no phrase spans two.
	valueGap = 100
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
}

// tally is a term's occurrences, as a chain.
type tally struct {
	term                   *term
	first, last, frequency uint32
	field                  byte
}

type occurrence struct {
	position, next uint32
	field          byte
}

var writers = sync.Pool{New: func() any { return new(writer) }}

func (s *segment) add(x *schema.Index, name string, stamp uint64, r *document.Record) (doc uint16) {
	const (
		documentBytes = 80 // in the columns, with their room to grow
		placeBytes    = 52
		pooledWords   = 1 << 16
	)
	w := writers.Get().(*writer)
	w.segment, w.schema, w.language, w.position, w.length = s, x, r.Language, 0, 0
	if more := len(x.Fields) - len(s.columns); more > 0 {
		s.columns = append(s.columns, make([]column, more)...)
		s.sizes.DocumentBytes += int64(more * extension.SizeOf[column]())
	}
	doc, before := uint16(len(s.names)), s.sizes.PostingBytes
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
	weight := documentBytes + placeBytes + uint32(8*len(w.occurrences)) + uint32(s.sizes.PostingBytes-before)
	maxFrequency := w.flush(doc)
	s.names, s.lengths, s.stamps = append(s.names, name), append(s.lengths, w.length), append(s.stamps, stamp)
	s.facts = append(s.facts, facts{r.Fingerprint, 0, r.Score, maxFrequency, weight, uint16(extension.Slot(r.Name))})
	s.sizes.DocumentBytes += documentBytes
	s.sizes.KeyBytes += int64(placeBytes + (len(name)+7)&^7)
	s.weight += float64(weight)
	s.setLive(doc, true)
	s.setDue(doc, r.Due)
	if w.segment, w.schema = nil, nil; cap(w.occurrences) <= pooledWords {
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
	c.texts = append(padded(c.texts, doc, nil), append([]byte{}, value...))
	w.sizes.SortableBytes += int64(32 + len(value))
}

func (w *writer) addValue(doc uint16, v *document.Value) {
	const pointBytes = 24
	f := v.Field
	switch c := &w.columns[f.Number]; f.Kind {
	case query.TextField:
		w.addText(f, v.Text)
	case query.TagField:
		for w.splitter.Reset(v.Text, f.Separator, !f.CaseSensitive); w.splitter.Next(); {
			if len(w.splitter.Tag) == 0 && !f.IndexEmpty {
				continue
			}
			if t := c.tags.open(w.splitter.Tag, &w.sizes); t.count == 0 || t.last != doc {
				w.sizes.PostingBytes += int64(t.add(doc, 1, 1, nil))
				w.sizes.Records++
			}
		}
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

func (w *writer) addText(f *schema.Field, value []byte) {
	count := func(weight float64) uint32 { return uint32(min(max(1, weight), 1<<16)) }
	field, weight, stemWeight := byte(f.Bit), count(f.Weight), count(f.Weight*stemShare)
	if len(value) == 0 && f.IndexEmpty {
		w.note(w.words.open(nil, &w.sizes), field, weight)
	}
	stems := !f.NoStem && w.language.HasStemmer()
	for w.tokenizer.Reset(value, w.language, w.schema.StopWords); w.tokenizer.Next(); {
		word := w.tokenizer.Word
		w.position++
		w.length = saturated(w.length, weight)
		t := w.words.open(word, &w.sizes)
		if w.note(t, field, weight); stems && len(word) >= minStemBytes {
			if stem := w.stemOf(t, word); stem != nil {
				w.note(stem, field, stemWeight)
			}
		}
		if w.schema.Synonyms != nil {
			for _, group := range w.schema.Synonyms[string(word)] {
				w.note(w.openMarked(synonymMark, group), field, weight)
			}
		}
		if f.Phonetic && len(word) >= text.MinPhoneticLength {
			if code := text.Phonetic(word); code != "" {
				w.note(w.openMarked(phoneticMark, code), field, weight)
			}
		}
	}
}

func saturated(a, b uint32) uint32 { return a + min(b, math.MaxUint32-a) }

func (w *writer) openMarked(mark, word string) *term {
	w.scratch = append(append(w.scratch[:0], mark...), word...)
	return w.words.open(w.scratch, &w.sizes)
}

func (w *writer) stemOf(t *term, word []byte) (stem *term) {
	usual := w.language == w.schema.Language
	if usual && t.stemmed {
		return t.stem
	}
	if root := w.language.Stem(string(word)); root != string(word) {
		stem = w.openMarked(stemMark, root)
	}
	if usual {
		t.stem, t.stemmed = stem, true
	}
	return stem
}

func (w *writer) note(t *term, field byte, weight uint32) {
	at := uint32(len(w.occurrences))
	w.occurrences = append(w.occurrences, occurrence{position: w.position, field: field})
	if t.pending == 0 {
		w.tallies = append(w.tallies, tally{t, at, at, weight, field + 1})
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
		w.sizes.PostingBytes += int64(sum.term.add(doc, sum.frequency, sum.field, encoded))
		w.sizes.OffsetBytes += int64(len(encoded))
		w.scratch, sum.term.pending = encoded, 0
	}
	w.sizes.Records += int64(len(w.tallies))
	w.sizes.Offsets += int64(len(w.occurrences))
	clear(w.tallies)
	w.tallies, w.occurrences = w.tallies[:0], w.occurrences[:0]
	return maxFrequency
}
