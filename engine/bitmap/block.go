package bitmap

import (
	"bytes"
	"crypto/subtle"
	"encoding/binary"
	"math/bits"
)

// Long strings are taken a block at a time, which stays in the cache.
const blockBytes = 1024

// runBytes is the most that one call counts, since the scheduler cannot interrupt assembly.
const runBytes = 64 * blockBytes

type block = [blockBytes]byte

// uniform has a block of clear bits and one of set ones.
var uniform = [2]block{1: block(bytes.Repeat([]byte{0xff}, blockBytes))}

// A gate sets one block from two. It may be either of them.
type gate func(to, a, b *block)

// kernels are the steps that a processor may have vector instructions for.
type kernels struct {
	and, or, andNot gate
	count           func(blocks []byte) int // Takes one whole block or more.
}

var portable = kernels{
	and:    func(to, a, b *block) { eachWord(to, a, b, func(a, b uint64) uint64 { return a & b }) },
	or:     func(to, a, b *block) { eachWord(to, a, b, func(a, b uint64) uint64 { return a | b }) },
	andNot: func(to, a, b *block) { eachWord(to, a, b, func(a, b uint64) uint64 { return a &^ b }) },
	count:  countWords,
}

// usable ends with the fastest.
var usable = append([]kernels{portable}, accelerated()...)

var fastest = usable[len(usable)-1]

var and, or, andNot, countBlocks = fastest.and, fastest.or, fastest.andNot, fastest.count

func xor(to, a, b *block) { subtle.XORBytes(to[:], a[:], b[:]) }

func eachWord(to, a, b *block, combine func(a, b uint64) uint64) {
	for at := 0; at < blockBytes; at += 8 {
		binary.NativeEndian.PutUint64(to[at:], combine(binary.NativeEndian.Uint64(a[at:]), binary.NativeEndian.Uint64(b[at:])))
	}
}

// countWords leaves out what follows the last multiple of 32 bytes.
func countWords(data []byte) (ones int) {
	for ; len(data) >= 32; data = data[32:] {
		ones += bits.OnesCount64(binary.NativeEndian.Uint64(data)) + bits.OnesCount64(binary.NativeEndian.Uint64(data[8:])) +
			bits.OnesCount64(binary.NativeEndian.Uint64(data[16:])) + bits.OnesCount64(binary.NativeEndian.Uint64(data[24:]))
	}
	return ones
}
