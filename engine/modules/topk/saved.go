package topk

import (
	"encoding/binary"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/extension"
	"github.com/shoal/shoal/engine/modules/sketch"
)

const typeName = "TopK-TYPE"

// The heap is saved as a fingerprint, a length, eight bytes, a count and padding for each
// rank. Redis ignores those eight bytes, so the first rank's carry the generator's state.
const savedRankBytes, randomAt, countAt = 24, 8, 16

func save(to *extension.Encoder, v engine.Value) {
	l := keeperOf(v).leaders(v.Arena)
	to.Uint(uint64(l.k))
	to.Uint(uint64(l.width))
	to.Uint(uint64(l.depth))
	to.Float64(l.decay)
	to.Bytes(l.buckets.Bytes(v.Arena))
	saved := make([]byte, int(l.k)*savedRankBytes)
	for rank := range l.k {
		e, b := l.at(rank), saved[rank*savedRankBytes:]
		binary.LittleEndian.PutUint32(b, e.print)
		binary.LittleEndian.PutUint32(b[4:], e.length)
		binary.LittleEndian.PutUint32(b[countAt:], e.count)
	}
	binary.LittleEndian.PutUint64(saved[randomAt:], l.random)
	to.Bytes(saved)
	for rank := range l.k {
		saved = append(append(saved[:0], l.name(l.at(rank))...), 0)
		to.Bytes(saved)
	}
}

func load(from *extension.Decoder, key *engine.Key) error {
	if from.Version() != 0 {
		return sketch.ErrVersion(typeName, from)
	}
	k, width, depth, decay := from.Uint(), from.Uint(), from.Uint(), from.Float64()
	// The next field shows whether k is true, and reading it ends this one's life.
	buckets := append([]byte(nil), from.Bytes()...)
	ranks := from.Bytes()
	if !isDecay(decay) || !sketch.IsTable(buckets, width, depth, bucketBytes) || !sketch.IsTable(ranks, k, 1, savedRankBytes) {
		return engine.ErrBadData
	}
	l := create(key, uint32(k), uint32(width), uint32(depth), decay).leaders(key.Arena)
	copy(l.buckets.Bytes(key.Arena), buckets)
	l.random = binary.LittleEndian.Uint64(ranks[randomAt:])
	counts := make([]uint32, k)
	for rank := range counts {
		counts[rank] = binary.LittleEndian.Uint32(ranks[rank*savedRankBytes+countAt:])
	}
	for rank, count := range counts {
		item := from.Bytes()
		if len(item) == 0 {
			return engine.ErrBadData
		}
		if item = item[:len(item)-1]; count != 0 {
			l.replace(&l.entries[rank], item, fingerprint(item), count)
		}
	}
	return nil
}
