package array

import (
	"encoding/binary"
	"iter"
	"math/bits"
	"strconv"

	"github.com/shoal/shoal/internal/arena"
	"github.com/shoal/shoal/internal/num"
	"github.com/shoal/shoal/internal/piecewise"
	"github.com/shoal/shoal/internal/resp"
)

// After its node, a leaf has a one-byte tag for each element, and then their
// bodies. A tag's low bits are the size of the body.
const (
	maxBodyBytes = 0x7f
	// tagCoded marks a body that is not the text itself. Up to 8 bytes of it are an integer.
	tagCoded = 0x80
	// tagOutside marks the body of a long element: a block's reference, and the length.
	tagOutside   = tagCoded | outsideBytes
	outsideBytes = 9

	maxLeafBytes = nodeBytes + branches*(1+maxBodyBytes)
)

// element is valid until the array changes. A fifth word would keep it out of registers.
type element struct {
	bytes   []byte // nil only for an integer
	integer int64
}

func (e element) isInteger() bool { return e.bytes == nil }

var bodyMasks = [16]uint64{0, 1<<8 - 1, 1<<16 - 1, 1<<24 - 1, 1<<32 - 1, 1<<40 - 1, 1<<48 - 1, 1<<56 - 1, 1<<64 - 1}

// integerBefore decodes the body of that size with which b ends.
func integerBefore(b *[8]byte, size byte) int64 {
	n := binary.BigEndian.Uint64(b[:]) & bodyMasks[size%16]
	return int64(n>>1) ^ -int64(n&1)
}

// digits is room to print an integer.
type digits [20]byte

func (e element) text(room *digits) []byte {
	if e.isInteger() {
		return strconv.AppendInt(room[:0], e.integer, 10)
	}
	return e.bytes
}

func (e element) reply(w *resp.Writer) {
	if e.isInteger() {
		w.BulkInt(e.integer)
	} else {
		w.Bulk(e.bytes)
	}
}

// encode returns the tag and the body of a value. It may take a block.
func encode(a *arena.Arena, value []byte, room *[outsideBytes]byte) (tag byte, body []byte) {
	if n, ok := num.ParseInt(value); ok {
		zigzag := uint64(n<<1 ^ n>>63)
		binary.BigEndian.PutUint64(room[:], zigzag)
		body = room[bits.LeadingZeros64(zigzag)/8 : 8]
		return tagCoded | byte(len(body)), body
	}
	if len(value) <= maxBodyBytes {
		return byte(len(value)), value
	}
	block := a.Alloc(len(value))
	piecewise.Copy(a.Bytes(block, 0, len(value)), value)
	setBlock(room[:], block)
	binary.NativeEndian.PutUint32(room[refBytes:], uint32(len(value)))
	return tagOutside, room[:]
}

// leaf views a leaf's block, and whatever lies after it.
type leaf struct {
	bytes *[maxLeafBytes]byte
	count int
}

func (a array) leaf(ref arena.Ref) leaf {
	return leaf{arena.At[[maxLeafBytes]byte](a.arena, ref), a.node(ref).len()}
}

func (l leaf) tag(rank int) byte { return l.bytes[nodeBytes+rank] }
func (l leaf) size(rank int) int { return int(l.tag(rank) & maxBodyBytes) }

// offset returns where a body starts, by adding up the tags before it eight at
// a time. Stored offsets would cost each element another byte.
func (l leaf) offset(rank int) int {
	const sizes, evenBytes, everyPair = 0x7f7f7f7f7f7f7f7f, 0x00ff00ff00ff00ff, 0x0001000100010001
	var sums uint64
	for left := rank; left > 0; left -= 8 {
		// The last word starts in the node, whose bytes are shifted out.
		word := binary.LittleEndian.Uint64(l.bytes[nodeBytes+left-8:]) & sizes >> (uint(max(8-left, 0)) * 8 % 64)
		sums += (word + word>>8) & evenBytes
	}
	return nodeBytes + l.count + int(sums*everyPair>>48)
}

func (l leaf) element(a *arena.Arena, rank, offset int) element {
	tag := l.tag(rank)
	body := l.bytes[offset : offset+int(tag&maxBodyBytes)]
	if tag == tagOutside {
		return element{bytes: a.Bytes(blockOf(body), 0, int(binary.NativeEndian.Uint32(body[refBytes:])))}
	}
	if tag >= tagCoded {
		return element{integer: integerBefore((*[8]byte)(l.bytes[offset+len(body)-8:]), tag-tagCoded)}
	}
	return element{bytes: body}
}

func blockOf(body []byte) arena.Ref { return arena.Ref(binary.NativeEndian.Uint32(body)) }

func setBlock(body []byte, block arena.Ref) { binary.NativeEndian.PutUint32(body, uint32(block)) }

// outside yields the bodies of the long elements between two ranks.
func (l leaf) outside(from, to int) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for rank := from; rank < to; rank++ {
			if l.tag(rank) == tagOutside && !yield(l.bytes[l.offset(rank):]) {
				return
			}
		}
	}
}

func (p part) each(a *arena.Arena, backward bool, yield func(uint64, element) bool) (more bool) {
	l, first, set, rank := p.leaf, p.first, p.set, p.rank
	if !backward {
		for offset := l.offset(rank); set != 0; set, rank, offset = set&(set-1), rank+1, offset+l.size(rank) {
			if !yield(first+uint64(bits.TrailingZeros64(set)), l.element(a, rank, offset)) {
				return false
			}
		}
		return true
	}
	rank += bits.OnesCount64(set)
	for offset := l.offset(rank); set != 0; {
		branch := bits.Len64(set) - 1
		set, rank, offset = set&^(1<<branch), rank-1, offset-l.size(rank-1)
		if !yield(first+uint64(branch), l.element(a, rank, offset)) {
			return false
		}
	}
	return true
}

// integers decodes a part in one tight loop, if all of it is integers.
func (p part) integers(room *[branches]int64) ([]int64, bool) {
	tags, offset := p.bytes[nodeBytes+p.rank:][:bits.OnesCount64(p.set)], p.offset(p.rank)
	for i, tag := range tags {
		size := tag - tagCoded
		if size > 8 {
			return nil, false
		}
		offset += int(size)
		room[i%branches] = integerBefore((*[8]byte)(p.bytes[offset-8:offset]), size)
	}
	return room[:len(tags)], true
}

// put stores an element in a leaf.
func (a array) put(link *arena.Ref, branch uint64, value []byte) {
	var room [outsideBytes]byte
	tag, body := encode(a.arena, value, &room)
	n, l := a.node(*link), a.leaf(*link)
	rank := n.rank(branch)
	switch {
	case !n.has(branch):
		l = a.splice(link, rank, rank, n.used|1<<branch, len(body))
		a.count++
	case l.size(rank) != len(body) || l.tag(rank) == tagOutside:
		l = a.splice(link, rank, rank+1, n.used, len(body))
	}
	l.bytes[nodeBytes+rank] = tag
	copy(l.bytes[l.offset(rank):], body)
}

// drop removes the elements of some neighbouring branches, the lowest of which has that rank.
func (a array) drop(link *arena.Ref, set uint64, rank int) {
	count := bits.OnesCount64(set)
	a.count -= uint64(count)
	if a.splice(link, rank, rank+count, a.node(*link).used&^set, 0).count == 0 {
		a.arena.Free(*link)
		*link = 0
	}
}

// splice frees the elements between two ranks, and gives the leaf a new set of
// branches. That may leave room for one element, with a body of that size.
func (a array) splice(link *arena.Ref, from, to int, used uint64, bodyBytes int) leaf {
	ref, old := *link, a.leaf(*link)
	for body := range old.outside(from, to) {
		a.arena.Free(blockOf(body))
	}
	// Three parts stay: the tags before, the tags after with the bodies before, and the bodies after.
	end := old.offset(old.count)
	middleAt, middleEnd, tailAt := nodeBytes+to, end, end
	if from < old.count {
		middleEnd, tailAt = old.offset(from), old.offset(to)
	}
	added := bits.OnesCount64(used) - old.count
	newTailAt := middleEnd + added + bodyBytes
	if size := a.resize(ref, newTailAt+end-tailAt, used, added); size != 0 {
		*link = a.arena.Alloc(size)
		copy(a.arena.Bytes(*link, 0, size), old.bytes[:nodeBytes+from])
	}
	a.node(*link).used = used
	l := a.leaf(*link)
	if added > 0 {
		copy(l.bytes[newTailAt:], old.bytes[tailAt:end])
	}
	if added != 0 || *link != ref {
		copy(l.bytes[middleAt+added:], old.bytes[middleAt:middleEnd])
	}
	if added <= 0 {
		copy(l.bytes[newTailAt:], old.bytes[tailAt:end])
	}
	if *link != ref {
		a.arena.Free(ref)
	}
	return l
}

// resize returns the size of a new block for a leaf that needs that many bytes,
// or 0 if its block will do.
func (a array) resize(ref arena.Ref, need int, used uint64, added int) int {
	have := a.arena.Size(ref)
	// A leaf that a long array is being appended to gets room to fill up.
	filling := added > 0 && used&(used+1) == 0 && used != ^uint64(0) && a.count >= branches
	switch {
	case filling && need > have:
		return need + need/2
	case filling || used == 0:
		return 0
	case need > have || added > 0 && arena.Round(need) < have || arena.Round(need) < have-have/8:
		return need
	}
	return 0
}
