package hyperloglog

import "golang.org/x/sys/cpu"

var kernel vectors

func usesVectors() bool { return cpu.X86.HasAVX2 && !vectorsOff.Load() }

// vectors does what portable does, 32 registers at a time if it can.
type vectors struct{}

func (vectors) merge(r *registers, s *denseSketch) {
	if usesVectors() {
		mergeAVX2(r, s)
	} else {
		portable{}.merge(r, s)
	}
}

func (vectors) pack(r *registers, s *denseSketch) {
	if usesVectors() {
		packAVX2(r, s)
	} else {
		portable{}.pack(r, s)
	}
}

// count stops at the highest rank, which is seldom over 30.
func (vectors) count(r *registers) (h histogram) {
	if !usesVectors() {
		return portable{}.count(r)
	}
	for first, left := 0, registerCount; left > 0; first += 4 {
		four := (*[4]int)(h[first:])
		countAVX2(r, first, four)
		left -= four[0] + four[1] + four[2] + four[3]
	}
	return h
}

//go:noescape
func mergeAVX2(r *registers, s *denseSketch)

//go:noescape
func packAVX2(r *registers, s *denseSketch)

// countAVX2 counts the registers of four ranks from first on.
//
//go:noescape
func countAVX2(r *registers, first int, counts *[4]int)
