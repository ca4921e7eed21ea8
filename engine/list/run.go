package list

import (
	"encoding/binary"

	"github.com/shoal/shoal/engine/dict"
	"github.com/shoal/shoal/internal/piecewise"
)

// A run is elements one after another, with a joint before each and after the last.
//
// An element's code is the first byte of its length as a varint. A joint is one
// byte, the XOR of the codes on its two sides, with 0 for none. So a run can be
// read from either end at one byte an element. Any further bytes of a length come
// both before their element and, reversed, after it.

// emptyRun is one joint.
var emptyRun = []byte{0}

// joint is a place in a run.
type joint struct {
	at int
	// left is the code of the element before it.
	left byte
}

func lastJoint(run []byte) joint { return joint{len(run) - 1, run[len(run)-1]} }

// right returns the code of the element after the joint.
func (j joint) right(run []byte) byte { return run[j.at] ^ j.left }

// entrySize is what an element adds to a run.
func entrySize(element []byte) int { return 2*dict.Size(element) - len(element) - 1 }

// putEntry fills b with an element and both its joints, given the codes beyond them.
func putEntry(b, element []byte, left, right byte) {
	n := binary.PutUvarint(b, uint64(len(element)))
	piecewise.Copy(b[n:], element)
	for i := range n {
		b[len(b)-1-i] = b[i]
	}
	b[0] ^= left
	b[len(b)-1] ^= right
}

// after returns the element after a joint, and the next joint.
func after(run []byte, j joint) (element []byte, next joint) {
	code, start := j.right(run), j.at+1
	if code < 0x80 {
		return run[start : start+int(code)], joint{start + int(code), code}
	}
	high, n := binary.Uvarint(run[start:])
	end := start + n + int(high)<<7 + int(code&0x7f)
	return run[start+n : end], joint{end + n, code}
}

// before returns the element before a joint, and the previous joint.
func before(run []byte, j joint) (element []byte, previous joint) {
	length, end := int(j.left&0x7f), j.at
	for digit, shift := j.left, 7; digit >= 0x80; shift += 7 {
		end--
		digit = run[end]
		length |= int(digit&0x7f) << (shift & 63)
	}
	at := end - length - (j.at - end) - 1
	return run[end-length : end], joint{at, run[at] ^ j.left}
}

// jointOf returns the joint before the nth of a run's count elements.
func jointOf(run []byte, count, n int) (j joint) {
	if n <= count/2 {
		for range n {
			_, j = after(run, j)
		}
		return j
	}
	for j = lastJoint(run); count > n; count-- {
		_, j = before(run, j)
	}
	return j
}

// appendRun joins two runs.
func appendRun(run, more []byte) []byte {
	run[len(run)-1] ^= more[0]
	return append(run, more[1:]...)
}

// removeFrom takes up to limit copies of an element out of a run, starting at
// one end. It returns the part of the run that the rest now fill.
func removeFrom(run, element []byte, from end, limit int) (start, stop, removed int) {
	if from == head {
		var read, kept joint
		for read.at < len(run)-1 && removed < limit {
			candidate, next := after(run, read)
			if string(candidate) == string(element) {
				removed++
			} else {
				if removed > 0 {
					run[kept.at] = kept.left ^ next.left
					copy(run[kept.at+1:], run[read.at+1:next.at])
				}
				kept = joint{kept.at + next.at - read.at, next.left}
			}
			read = next
		}
		run[kept.at] = kept.left ^ read.right(run)
		return 0, kept.at + 1 + copy(run[kept.at+1:], run[read.at+1:]), removed
	}
	read, keptAt, right := lastJoint(run), len(run)-1, byte(0)
	for read.at > 0 && removed < limit {
		candidate, previous := before(run, read)
		if string(candidate) == string(element) {
			removed++
		} else {
			size := read.at - previous.at
			if removed > 0 {
				run[keptAt] = read.left ^ right
				copy(run[keptAt-size+1:], run[previous.at+1:read.at])
			}
			keptAt, right = keptAt-size, read.left
		}
		read = previous
	}
	run[keptAt] = read.left ^ right
	return keptAt - copy(run[keptAt-read.at:], run[:read.at]), len(run), removed
}
