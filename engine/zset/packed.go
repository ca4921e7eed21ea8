package zset

import (
	"bytes"
	"encoding/binary"
	"math"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/dict"
)

// packedSet is a small sorted set, in its key's record: a 16-bit count, then
// each item in order, as a stored string and eight bytes of score.
type packedSet []byte

const (
	countBytes, scoreBytes = 2, 8
	// maxPackedBytes holds whatever the limits say, to keep a change cheap.
	maxPackedBytes = 64 << 20
)

func (p packedSet) len() int { return int(binary.NativeEndian.Uint16(p)) }

func (p packedSet) addToLen(n int) { binary.NativeEndian.PutUint16(p, uint16(p.len()+n)) }

func (p packedSet) read(at int) (member []byte, score float64, next int) {
	member, at = dict.Cut(p, at)
	return member, math.Float64frombits(binary.NativeEndian.Uint64(p[at:])), at + scoreBytes
}

func packedSize(member []byte) int { return dict.Size(member) + scoreBytes }

func writePacked(b, member []byte, score float64) {
	if score == 0 {
		score = 0 // Redis's compact form has no negative zero.
	}
	binary.NativeEndian.PutUint64(dict.Put(b, member), math.Float64bits(score))
}

// skip returns the offset n items after another.
func (p packedSet) skip(at, n int) int {
	for range n {
		_, at = dict.Cut(p, at)
		at += scoreBytes
	}
	return at
}

// find returns a member's offset, or 0, and its rank.
func (p packedSet) find(member []byte) (at, rank int) {
	return dict.Search(p, countBytes, member, scoreBytes)
}

// seek returns the offset, from a given one on, at which a new item belongs.
func (p packedSet) seek(at int, member []byte, score float64) int {
	for at < len(p) {
		other, otherScore, next := p.read(at)
		if otherScore > score || otherScore == score && bytes.Compare(other, member) > 0 {
			break
		}
		at = next
	}
	return at
}

func (p packedSet) rescore(at int, member []byte, score float64) {
	_, old, next := p.read(at)
	size := next - at
	var to int
	if score > old {
		to = p.seek(next, member, score) - size
		copy(p[at:to], p[next:])
	} else {
		to = p.seek(countBytes, member, score)
		copy(p[to+size:next], p[to:])
	}
	writePacked(p[to:], member, score)
}

func addPacked(k *engine.Key, member []byte, score float64) {
	writePacked(k.Splice(packedSet(k.Bytes).seek(countBytes, member, score), 0, packedSize(member)), member, score)
	packedSet(k.Bytes).addToLen(1)
}

func removePacked(k *engine.Key, at, count int) {
	k.Splice(at, packedSet(k.Bytes).skip(at, count)-at, 0)
	packedSet(k.Bytes).addToLen(-count)
}

func (p packedSet) walk(from, to int, backward bool, yield func([]byte, float64) bool) {
	var buffer [128]int32
	at, offsets := p.skip(countBytes, from), buffer[:0]
	for range to - from {
		member, score, next := p.read(at)
		if backward {
			offsets = append(offsets, int32(at))
		} else if !yield(member, score) {
			return
		}
		at = next
	}
	for i := len(offsets) - 1; i >= 0; i-- {
		if member, score, _ := p.read(int(offsets[i])); !yield(member, score) {
			return
		}
	}
}
