package rdb

import (
	"encoding/binary"
	"math"

	"github.com/zeebo/xxh3"
)

// Digest reads a value and returns a hash of what it holds, the same whichever
// server stored it and in whatever order. It leaves out hash fields whose
// deadlines lie before now, and is 0 if no item is left.
//
// Of a stream's groups it covers the positions and who holds which entry. Redis
// keeps the rest, such as times and delivery counts, apart on each replica.
func (v *Value) Digest(now int64) (uint64, error) {
	if v.Kind == Stream {
		return v.streamDigest(), v.Err()
	}
	var sum, count uint64
	for item, ok := v.Next(); ok; item, ok = v.Next() {
		if item.Deadline != 0 && item.Deadline < now {
			continue
		}
		var detail uint64
		switch v.Kind {
		case Hash:
			detail = xxh3.HashSeed(item.Value, uint64(item.Deadline))
		case SortedSet:
			if item.Score != 0 { // Compact encodings drop the sign of a zero.
				detail = math.Float64bits(item.Score)
			}
		case Array:
			detail = mix(v.array.next, v.array.index)
		case List:
			detail = count
		case String, Set:
		default:
			detail = mix(count, v.module.bits, math.Float64bits(item.Score))
		}
		sum += xxh3.HashSeed(item.Member, detail)
		count++
	}
	if count == 0 {
		return 0, v.Err()
	}
	return mix(sum, uint64(v.Kind)) | 1, v.Err()
}

func mix(numbers ...uint64) uint64 {
	b := make([]byte, 0, 32)
	for _, n := range numbers {
		b = binary.LittleEndian.AppendUint64(b, n)
	}
	return xxh3.Hash(b)
}

func (v *Value) streamDigest() uint64 {
	var sum, group, consumer uint64
	v.ReadStream(func(part StreamPart) error {
		switch p := part.(type) {
		case *StreamEntry:
			hash := mix(p.ID.Millis, p.ID.Sequence)
			for _, field := range p.Fields {
				hash = xxh3.HashSeed(field, hash)
			}
			sum += hash
		case *StreamTotals:
			sum += mix(p.Length, p.Last.Millis, p.Last.Sequence)
		case *StreamGroup:
			group = xxh3.HashSeed(p.Name, mix(p.Last.Millis, p.Last.Sequence))
			sum += group
		case *StreamConsumer:
			consumer = xxh3.HashSeed(p.Name, group)
		case *StreamOwned:
			sum += mix(consumer, p.ID.Millis, p.ID.Sequence)
		case *StreamReleased:
			sum += mix(group, p.ID.Millis, p.ID.Sequence)
		}
		return nil
	})
	return sum | 1
}
