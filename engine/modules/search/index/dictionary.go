package index

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"

	"github.com/tidwall/btree"
)

// dictionary has a segment's words, or one field's tags. There are millions of
// them, so it keeps almost no pointers for the collector to follow.
type dictionary struct {
	// cells is a hash table with linear probing. A cell is a hash and a termID, or 0.
	cells []uint64
	terms []term
	lists lists
	// sorted leaves out the words that are marked.
	sorted *btree.BTreeG[sortKey]
	// pivot is the word of the sortKey whose id is 0.
	pivot []byte
}

// termID is one more than an index in terms.
type termID = uint32

// term is a word or a tag. Its list has the word, and then the postings.
type term struct {
	list
	wordBytes, count uint32
	// stem is the word's in the index's language, the term itself if they are the same, or 0 if not known yet.
	stem termID
	// pending is the writer's.
	pending uint32
}

// sortKey spares most comparisons a look at the word.
type sortKey struct {
	start uint64
	id    termID
}

func sortKeyOf(word []byte, id termID) sortKey {
	var start [8]byte
	copy(start[:], word)
	return sortKey{binary.BigEndian.Uint64(start[:]), id}
}

var seed = maphash.MakeSeed()

func hashOf(word []byte) uint32       { return uint32(maphash.Bytes(seed, word)) }
func hashOfString(word string) uint32 { return uint32(maphash.String(seed, word)) }

func (d *dictionary) term(id termID) *term { return &d.terms[id-1] }

func (d *dictionary) word(id termID) []byte {
	if id == 0 {
		return d.pivot
	}
	t := d.term(id)
	return d.lists.bytes(t.list)[:t.wordBytes]
}

// find returns 0 for a word that is not there.
func find[T string | []byte](d *dictionary, word T, hash uint32) termID {
	for at, mask := hash, uint32(len(d.cells)-1); len(d.cells) > 0; at++ {
		cell := d.cells[at&mask]
		if id := termID(cell); id == 0 || uint32(cell>>32) == hash && string(d.word(id)) == string(word) {
			return id
		}
	}
	return 0
}

// open finds or adds a word. Pointers to terms are invalid afterwards.
func (d *dictionary) open(word []byte, hash uint32, sorted bool) termID {
	if id := find(d, word, hash); id != 0 {
		return id
	}
	if 8*len(d.terms) >= 5*len(d.cells) {
		old := d.cells
		d.cells = make([]uint64, max(8, 2*len(old)))
		for _, cell := range old {
			if cell != 0 {
				d.place(cell)
			}
		}
	}
	t := term{wordBytes: uint32(len(word))}
	copy(d.lists.extend(&t.list, len(word)), word)
	d.terms = append(d.terms, t)
	id := termID(len(d.terms))
	if d.place(uint64(hash)<<32 | uint64(id)); !sorted {
		return id
	} else if d.sorted == nil {
		// The dictionary must not move from now on.
		d.sorted = btree.NewBTreeGOptions(func(a, b sortKey) bool {
			return a.start < b.start || a.start == b.start && bytes.Compare(d.word(a.id), d.word(b.id)) < 0
		}, btree.Options{NoLocks: true})
	}
	d.sorted.Set(sortKeyOf(word, id))
	return id
}

func (d *dictionary) place(cell uint64) {
	at, mask := uint32(cell>>32), uint32(len(d.cells)-1)
	for d.cells[at&mask] != 0 {
		at++
	}
	d.cells[at&mask] = cell
}

// warm brings what open will read for some hashes into the cache, so that the misses overlap.
// Its result means nothing, but must be kept for the loads to be made.
func (d *dictionary) warm(hashes []uint32) (sum uint32) {
	if len(d.terms) == 0 {
		return 0
	}
	var ids [wordsAtOnce]termID
	for i, hash := range hashes {
		ids[i] = max(1, termID(d.cells[hash&uint32(len(d.cells)-1)]))
	}
	for _, id := range ids[:len(hashes)] {
		sum += d.term(id).size
	}
	for _, id := range ids[:len(hashes)] {
		t := d.term(id)
		if sum += d.term(max(1, t.stem)).size; t.size > 0 {
			sum += uint32(d.lists.bytes(t.list)[0])
		}
	}
	return sum
}

// ascend visits the sorted words from one on, while visit holds.
func (d *dictionary) ascend(from []byte, visit func(id termID, word []byte) bool) {
	if d.sorted != nil {
		d.pivot = from
		d.sorted.Ascend(sortKeyOf(from, 0), func(key sortKey) bool { return visit(key.id, d.word(key.id)) })
		d.pivot = nil
	}
}

// tableBytes leaves out the lists.
func (d *dictionary) tableBytes() int64 {
	const termBytes, keyBytes = 24, 24
	total := 8*len(d.cells) + termBytes*cap(d.terms)
	if d.sorted != nil {
		total += keyBytes * d.sorted.Len()
	}
	return int64(total)
}
