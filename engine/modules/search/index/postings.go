package index

import (
	"encoding/binary"
	"slices"

	"github.com/tidwall/btree"

	"github.com/shoal/shoal/engine/modules/search/query"
)

// A term's postings are varints, for each document in order:
//
//	gap from the last document, frequency, field + 1 or severalFields, bytes of occurrences, occurrences
//
// An occurrence is twice the gap from the last position, plus one if its field follows as a byte.
const (
	severalFields = 0
	skipEvery     = 64
)

// term is a word or a tag, and the documents that have it.
type term struct {
	data []byte
	// skips has a place in data for every skipEvery postings.
	skips *[]skip
	// stem is the word's in the index's language, once stemmed is set. It is nil if they are the same.
	stem  *term
	count uint32
	// pending is one more than its index in the writer's tallies, while a document is being added.
	pending uint32
	last    uint16
	stemmed bool
}

// skip is where a posting starts, and the document before it.
type skip struct {
	at     uint32
	before uint16
}

// dictionary has a segment's words, or one field's tags.
type dictionary struct {
	terms  map[string]*term
	sorted btree.Set[string]
}

// termBytes is a term's struct, and its entries in the map and the tree.
const termBytes = 64 + 36 + 22

func (d *dictionary) open(word []byte, sizes *Census) *term {
	t := d.terms[string(word)]
	if t == nil {
		if d.terms == nil {
			d.terms = map[string]*term{}
		}
		t = new(term)
		text := string(word)
		d.terms[text] = t
		d.sorted.Insert(text)
		sizes.TermBytes += int64(termBytes + (len(word)+7)&^7)
	}
	return t
}

// add appends a posting, and returns the bytes by which the term has grown.
func (t *term) add(doc uint16, frequency uint32, field byte, occurrences []byte) (grown int) {
	if t.count > 0 && t.count%skipEvery == 0 {
		if t.skips == nil {
			t.skips = new([]skip)
		}
		*t.skips, grown = append(*t.skips, skip{uint32(len(t.data)), t.last}), 12
	}
	data := t.data
	if need := 8 + len(occurrences); cap(data)-len(data) < need {
		// Append would double it, and most terms are short.
		data = append(slices.Grow([]byte(nil), len(data)+max(need, len(data)/2)), data...)
	}
	for _, n := range [...]uint64{uint64(doc - t.last), uint64(frequency), uint64(field), uint64(len(occurrences))} {
		data = binary.AppendUvarint(data, n)
	}
	data = append(data, occurrences...)
	grown += cap(data) - cap(t.data)
	t.data, t.last = data, doc
	t.count++
	return grown
}

// posting is one that has been decoded. Its occurrences lie in term.data[from:to].
type posting struct {
	frequency, from, to uint32
	doc                 uint16
	field               byte
}

// postings returns a term's, for the documents within a set that have it in one of some fields.
// They are valid until the next call.
func (e *evaluator) postings(t *term, mask query.Mask, within set) []posting {
	out, data, anyField := e.decoded[:0], t.data, mask == query.AllFields
	var skips []skip
	if t.skips != nil && within != nil {
		skips = *t.skips
	}
	var p posting
	for at := 0; at < len(data); at = int(p.to) {
		for len(skips) > 0 && skips[0].before < within[0] {
			if int(skips[0].at) > at {
				at, p.doc = int(skips[0].at), skips[0].before
			}
			skips = skips[1:]
		}
		if head := binary.LittleEndian.Uint32(data[at:]); head&0x80808080 == 0 {
			p.doc += uint16(head & 0xff)
			p.frequency, p.field, p.from = head>>8&0xff, byte(head>>16), uint32(at+4)
			p.to = p.from + head>>24
		} else {
			p = decodeLong(data, at, p.doc)
		}
		if within == nil {
			if !e.visible.Test(uint(p.doc)) {
				continue
			}
		} else if within = within.from(p.doc); len(within) == 0 {
			break
		} else if within[0] != p.doc {
			continue
		}
		if anyField || p.isIn(data, mask) {
			out = append(out, p)
		}
	}
	e.decoded = out
	return out
}

func decodeLong(data []byte, at int, last uint16) posting {
	var head [4]uint32
	for i := range head {
		n, size := binary.Uvarint(data[at:])
		head[i], at = uint32(n), at+size
	}
	return posting{head[1], uint32(at), uint32(at) + head[3], last + uint16(head[0]), byte(head[2])}
}

func (p *posting) isIn(data []byte, mask query.Mask) bool {
	if p.field != severalFields {
		return mask.Has(int(p.field - 1))
	}
	for field := range p.occurrences(data) {
		if mask.Has(field) {
			return true
		}
	}
	return false
}

// occurrences yields fields and positions.
func (p *posting) occurrences(data []byte) func(yield func(int, uint32) bool) {
	return func(yield func(int, uint32) bool) {
		field, position := int(p.field)-1, uint32(0)
		for rest := data[p.from:p.to]; len(rest) > 0; {
			n, size := binary.Uvarint(rest)
			if position, rest = position+uint32(n>>1), rest[size:]; n&1 != 0 {
				field, rest = int(rest[0]), rest[1:]
			}
			if !yield(field, position) {
				return
			}
		}
	}
}
