package hyperloglog

import "github.com/shoal/shoal/engine"

const maxSparseRank, maxValueRun, maxShortZeroRun = 32, 4, 64

// run is that many registers of one value.
type run struct {
	value  uint8
	length int
}

// readRun returns a size of 0 if the run is cut off.
func readRun(s []byte, at int) (r run, size int) {
	switch op := s[at]; {
	case op >= 0x80:
		return run{op>>2&31 + 1, int(op&3) + 1}, 1
	case op < 0x40:
		return run{0, int(op) + 1}, 1
	case at+1 < len(s):
		return run{0, int(op&63)<<8 | int(s[at+1]) + 1}, 2
	}
	return run{}, 0
}

func appendRun(b []byte, r run) []byte {
	n := r.length - 1
	switch {
	case r.length == 0:
		return b
	case r.value > 0:
		return append(b, 0x80|(r.value-1)<<2|byte(n))
	case r.length <= maxShortZeroRun:
		return append(b, byte(n))
	}
	return append(b, 0x40|byte(n>>8), byte(n))
}

// eachRun fails unless the runs cover the registers exactly.
func eachRun(s []byte, visit func(first int, r run)) error {
	first := 0
	for at := headerBytes; at < len(s); {
		r, size := readRun(s, at)
		if size == 0 || first+r.length > registerCount {
			return errCorrupt
		}
		visit(first, r)
		first, at = first+r.length, at+size
	}
	if first != registerCount {
		return errCorrupt
	}
	return nil
}

func create(k *engine.Key) {
	empty := appendRun([]byte("HYLL\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00"), run{0, registerCount})
	copy(k.Create(engine.String, engine.Edited, len(empty)), empty)
}

// raise reports whether a register of a sound sketch was lower. It turns a
// sparse one dense when the value or the size calls for that.
func raise(k *engine.Key, index int, rank uint8, sparseBytes int) bool {
	if k.Bytes[encodingAt] == dense {
		return raiseDense(k.Bytes, index, rank)
	}
	previous, at, first := headerBytes, headerBytes, 0
	r, size := readRun(k.Bytes, at)
	for first+r.length <= index {
		previous, at, first = at, at+size, first+r.length
		r, size = readRun(k.Bytes, at)
	}
	if r.value >= rank {
		return false
	}
	var buffer [5]byte
	split := appendRun(appendRun(appendRun(buffer[:0], run{r.value, index - first}), run{rank, 1}), run{r.value, first + r.length - index - 1})
	if grown := len(split) - size; rank > maxSparseRank || grown > 0 && len(k.Bytes)+grown > sparseBytes {
		var all registers
		_ = all.merge(k.Bytes)
		all[index] = rank
		toDense(k, &all)
		return true
	}
	copy(k.Splice(at, size, len(split)), split)
	joinRuns(k, previous)
	return true
}

// joinRuns puts equal neighbours together, among the few runs from an offset on.
func joinRuns(k *engine.Key, at int) {
	for left := 5; left > 0 && at+1 < len(k.Bytes); left-- {
		r, size := readRun(k.Bytes, at)
		if r.value > 0 {
			if next, _ := readRun(k.Bytes, at+1); next.value == r.value && r.length+next.length <= maxValueRun {
				appendRun(k.Splice(at, 2, 1)[:0], run{r.value, r.length + next.length})
				continue
			}
		}
		at += size
	}
}
