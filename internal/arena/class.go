package arena

import (
	"iter"
	"math/bits"
)

// Sizes go up in steps of 4 bytes to 128, then in 16 steps to each doubling,
// so a block wastes at most 3 bytes or 6%. A multiple of 64 rounds to a
// multiple of 64, which keeps such blocks aligned to cache lines
// unless the arena is crowded.
const (
	maxFineBytes  = 128
	maxClassBytes = 4 << 20
	classCount    = 1 + maxFineBytes/4 + 16*15
)

type class struct {
	size   uint32
	blocks uint16 // in one span
	pages  uint16 // in one span
}

func (c class) spanBytes() int64 { return int64(c.pages) * pageBytes }

var classes = func() (all [classCount]class) {
	for size := 4; size <= maxClassBytes; size = Round(size + 1) {
		// Each class in use leaves a span partly empty, so large blocks put up with
		// more waste at its end to keep it short.
		pages, wasteShare := (size+pageBytes-1)/pageBytes, 64
		if size > 1024 {
			wasteShare = 24
		}
		for pages*pageBytes%size > pages*pageBytes/wasteShare {
			pages++
		}
		all[classOf(size)] = class{uint32(size), uint16(pages * pageBytes / size), uint16(pages)}
	}
	return all
}()

func classOf(size int) int {
	if size <= maxFineBytes {
		return (size + 3) >> 2
	}
	shift := bits.Len(uint(size-1)) - 5
	return (shift-2)*16 + (size-1)>>(shift&63) + 1
}

// hostsOf yields the classes that may take the blocks of one: those up to twice as large.
func hostsOf(class int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for host := class + 1; host < classCount && classes[host].size <= 2*classes[class].size && yield(host); host++ {
		}
	}
}

// Round returns the size of the block that Alloc gives for size bytes.
func Round(size int) int {
	step := 4
	if size > maxFineBytes {
		step = 1 << ((bits.Len(uint(size-1)) - 5) & 63)
	}
	return (size + step - 1) & -step
}
