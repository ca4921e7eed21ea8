package hyperloglog

import (
	"encoding/binary"
	"sync/atomic"
)

// vectorsOff is PFDEBUG's switch.
var vectorsOff atomic.Bool

type denseSketch [denseBytes]byte

// histogram has the number of registers of each rank.
type histogram [64]int

// portable goes through all registers, eight at a time.
type portable struct{}

// merge raises each register to that of the sketch.
func (portable) merge(r *registers, s *denseSketch) {
	// Each load starts two bytes early, so that the last one stays within the string.
	packed := s[headerBytes-2:]
	for i := range registerCount / 8 {
		eight := r[8*i:][:8]
		binary.LittleEndian.PutUint64(eight, greater(binary.LittleEndian.Uint64(eight), spread(binary.LittleEndian.Uint64(packed[6*i:][:8])>>16)))
	}
}

// pack sets the sketch's registers.
func (portable) pack(r *registers, s *denseSketch) {
	for i := range registerCount / 8 {
		x, six := pack(binary.LittleEndian.Uint64(r[8*i:][:8])), s[headerBytes+6*i:][:6]
		binary.LittleEndian.PutUint32(six, uint32(x))
		binary.LittleEndian.PutUint16(six[4:], uint16(x>>32))
	}
}

func (portable) count(r *registers) (h histogram) {
	// Most registers are alike, so with one counter for each rank every step would wait for the last.
	var counts [8][64]uint16
	for i := range registerCount / 8 {
		x := binary.LittleEndian.Uint64(r[8*i:][:8])
		counts[0][x&63]++
		counts[1][x>>8&63]++
		counts[2][x>>16&63]++
		counts[3][x>>24&63]++
		counts[4][x>>32&63]++
		counts[5][x>>40&63]++
		counts[6][x>>48&63]++
		counts[7][x>>56&63]++
	}
	for i := range counts {
		for rank, count := range &counts[i] {
			h[rank] += int(count)
		}
	}
	return h
}

// spread gives each of eight packed registers a byte.
func spread(x uint64) uint64 {
	x = x&0xffffff | x>>24<<32
	x = x&0x00000fff_00000fff | x&0x00fff000_00fff000<<4
	return x&0x003f003f_003f003f | x&0x0fc00fc0_0fc00fc0<<2
}

// pack undoes spread.
func pack(x uint64) uint64 {
	x = x&0x003f003f_003f003f | x>>2&0x0fc00fc0_0fc00fc0
	x = x&0x00000fff_00000fff | x>>4&0x00fff000_00fff000
	return x&0xffffff | x>>32<<24
}

// greater takes the larger of each pair of bytes, all under 128.
func greater(a, b uint64) uint64 {
	const tops = 0x80808080_80808080
	atLeast := ((a | tops) - b) & tops
	return b ^ (a^b)&(atLeast-atLeast>>7)
}
