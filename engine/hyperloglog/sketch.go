// Package hyperloglog estimates how many different elements it has seen, to
// 0.81%, in a string of Redis's format.
//
// The string is a 16-byte header, then 16,384 registers. The header is "HYLL",
// the encoding, three unused bytes, and the last estimate, whose top bit is set
// once that is out of date. Dense registers take six bits each, low bits first.
// Sparse ones are runs:
//
//	00llllll            up to 64 zeros
//	01llllll llllllll   up to 16,384 zeros
//	1vvvvvll            up to 4 of a value up to 32
//
// Lengths and values are stored less one. Clients can write any string, so
// every sparse one is checked as it is read.
package hyperloglog

import (
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/murmur"
)

const (
	indexBits     = 14
	registerCount = 1 << indexBits
	// maxRank is the register of a hash whose other bits are all zero.
	maxRank = 64 - indexBits + 1

	headerBytes, encodingAt, cacheAt = 16, 4, 8
	denseBytes                       = headerBytes + registerCount*6/8
	dense, sparse                    = 0, 1
	staleBit                         = 1 << 63

	errNotSketch engine.Error = "WRONGTYPE Key is not a valid HyperLogLog string value."
	errCorrupt   engine.Error = "INVALIDOBJ Corrupted HLL object detected"
)

type registers [registerCount]uint8

func isSketch(s []byte) bool {
	return len(s) >= headerBytes && string(s[:4]) == "HYLL" && (s[encodingAt] == sparse || s[encodingAt] == dense && len(s) == denseBytes)
}

func cache(s []byte) uint64 { return binary.LittleEndian.Uint64(s[cacheAt:]) }

func markStale(k *engine.Key) {
	k.Bytes[headerBytes-1] |= 0x80
	k.Changed()
}

// locate hashes an element with MurmurHash64A, as the format requires.
func locate(element []byte) (index int, rank uint8) {
	h := murmur.Sum64(element, 0xadc83b19)
	return int(h % registerCount), uint8(bits.TrailingZeros64(h>>indexBits|1<<(maxRank-1))) + 1
}

// raiseDense reports whether the register was lower.
func raiseDense(s []byte, index int, rank uint8) bool {
	// Four registers share three bytes.
	group, shift := s[headerBytes+index/4*3:][:3], index%4*6
	word := uint32(group[0]) | uint32(group[1])<<8 | uint32(group[2])<<16
	if uint8(word>>shift&63) >= rank {
		return false
	}
	word = word&^(63<<shift) | uint32(rank)<<shift
	group[0], group[1], group[2] = byte(word), byte(word>>8), byte(word>>16)
	return true
}

// merge raises each register to that of a sketch.
func (r *registers) merge(s []byte) error {
	if s[encodingAt] == sparse {
		return eachRun(s, func(first int, next run) {
			for i := first; next.value > 0 && i < first+next.length; i++ {
				r[i] = max(r[i], next.value)
			}
		})
	}
	kernel.merge(r, (*denseSketch)(s))
	return nil
}

// toDense rewrites a sketch, keeping its header.
func toDense(k *engine.Key, r *registers) {
	k.Splice(headerBytes, len(k.Bytes)-headerBytes, denseBytes-headerBytes)
	k.Bytes[encodingAt] = dense
	kernel.pack(r, (*denseSketch)(k.Bytes))
}

// estimate is the improved estimator of Otmar Ertl's "New cardinality
// estimation algorithms for HyperLogLog sketches".
func (r *registers) estimate() uint64 {
	histogram := kernel.count(r)
	z := registerCount * tau(1-float64(histogram[maxRank])/registerCount)
	for rank := maxRank - 1; rank > 0; rank-- {
		z = (z + float64(histogram[rank])) / 2
	}
	z += registerCount * sigma(float64(histogram[0])/registerCount)
	return uint64(min(math.Round(1/(2*math.Ln2)*registerCount*registerCount/z), 1<<62))
}

func sigma(x float64) float64 {
	if x == 1 {
		return math.Inf(1)
	}
	sum := x
	for weight, before := 1.0, -1.0; sum != before; weight *= 2 {
		x *= x
		before, sum = sum, sum+x*weight
	}
	return sum
}

func tau(x float64) float64 {
	if x == 0 || x == 1 {
		return 0
	}
	sum := 1 - x
	for weight, before := 0.5, -1.0; sum != before; weight /= 2 {
		x = math.Sqrt(x)
		before, sum = sum, sum-(1-x)*(1-x)*weight
	}
	return sum / 3
}
