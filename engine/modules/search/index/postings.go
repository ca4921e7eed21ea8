package index

import (
	"encoding/binary"

	"github.com/shoal/shoal/engine/modules/search/query"
)

// A term has a posting for each of its documents, in order:
//
//	document (16 bits), bytes of occurrences (7), frequency (5), field + 1 or severalFields (4), occurrences
//
// If those three do not fit, the frequency is 0 and they follow as varints. An occurrence is
// a varint: twice the gap from the last position, plus one if its field follows as a byte.
const (
	severalFields = 0
	skipEvery     = 64
)

// skip is where a posting starts in a long list.
type skip struct {
	at  uint32
	doc uint16
}

func (d *dictionary) addPosting(t *term, doc uint16, frequency uint32, field byte, occurrences []byte) {
	if t.count++; t.size > maxShort && t.count%skipEvery == 0 {
		const skipBytes = 10
		long := &d.lists.long[t.at]
		long.skips, d.lists.held = append(long.skips, skip{t.size - t.wordBytes, doc}), d.lists.held+skipBytes
	}
	head := binary.LittleEndian.AppendUint32(make([]byte, 0, 20), uint32(doc))
	if size := uint32(len(occurrences)); size < 1<<7 && frequency < 1<<5 && field < 1<<4 {
		binary.LittleEndian.PutUint16(head[2:], uint16(size|frequency<<7|uint32(field)<<12))
	} else {
		for _, n := range [...]uint32{size, frequency, uint32(field)} {
			head = binary.AppendUvarint(head, uint64(n))
		}
	}
	room := d.lists.extend(&t.list, len(head)+len(occurrences))
	copy(room[copy(room, head):], occurrences)
}

// postingList is a term's postings, until the next pause. The zero value has none.
type postingList struct {
	data  []byte
	skips []skip
	count int
}

func (d *dictionary) postingsOf(id termID) (l postingList) {
	if id == 0 {
		return l
	}
	t := d.term(id)
	if l.data, l.count = d.lists.bytes(t.list)[t.wordBytes:], int(t.count); t.size > maxShort {
		l.skips = d.lists.long[t.at].skips
	}
	return l
}

// posting is one that has been decoded. With four members it can stay in registers.
type posting struct {
	occurring
	frequency uint32
	doc       uint16
	field     byte
}

// occurring says where its occurrences lie.
type occurring struct{ from, to uint32 }

func decode(data []byte, at uint32) posting {
	head := binary.LittleEndian.Uint32(data[at:])
	return posting{occurring{at + 4, at + 4 + head>>16&127}, head >> 23 & 31, uint16(head), byte(head >> 28)}
}

// widened completes a posting whose frequency is 0.
func widened(data []byte, p posting) posting {
	var members [3]uint32
	for i := range members {
		n, size := binary.Uvarint(data[p.from:])
		members[i], p.from = uint32(n), p.from+uint32(size)
	}
	p.to, p.frequency, p.field = p.from+members[0], members[1], byte(members[2])
	return p
}

// appendPostings appends those of the documents within a set that have the term in one of some fields.
func (e *evaluator) appendPostings(out []posting, l *postingList, mask query.Mask, within set) []posting {
	data, skips, anyField := l.data, l.skips, mask == query.AllFields
	everyDoc := within == nil && e.count == len(e.docs)
	// Each posting says where the next is, so their cache misses would come one after another.
	const lineBytes, warmedBytes = 64, 2048
	for at := 0; at < min(len(data), warmedBytes); at += lineBytes {
		e.warmth += uint32(data[at])
	}
	for at := uint32(0); int(at) < len(data); {
		for within != nil && len(skips) > 0 && skips[0].doc <= within[0] {
			at, skips = max(at, skips[0].at), skips[1:]
		}
		p := decode(data, at)
		if p.frequency == 0 {
			p = widened(data, p)
		}
		switch at = p.to; {
		case everyDoc:
		case within == nil:
			if !e.visible.Test(uint(p.doc)) {
				continue
			}
		case p.doc < within[0]:
			continue
		default:
			if within = within.from(p.doc); len(within) == 0 {
				return out
			} else if within[0] != p.doc {
				continue
			}
		}
		out = append(out, p)
		if anyField {
			continue
		} else if p.field != severalFields {
			// Whether it is in the mask goes either way at random, so this has no branch.
			bit := (p.field - 1) & 127
			out = out[:len(out)-1+int(mask[bit>>6]>>(bit&63)&1)]
		} else if !p.occursIn(data, mask) {
			out = out[:len(out)-1]
		}
	}
	return out
}

func (p posting) occursIn(data []byte, mask query.Mask) bool {
	for field := range p.occurrences(data) {
		if mask.Has(field) {
			return true
		}
	}
	return false
}

// occurrences yields fields and positions.
func (p posting) occurrences(data []byte) func(yield func(int, uint32) bool) {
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
