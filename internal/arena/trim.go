package arena

import (
	"math/bits"
	"os"
)

const chunkWords = chunkPages / 64

// BeginTrim starts returning to the system the pages that have stayed free
// since the trim before, unless that is still under way.
func (a *Arena) BeginTrim() {
	a.pages.filling = false
	if a.closeSpares(); a.pages.untrimmed == 0 {
		a.pages.untrimmed = len(a.pages.huge)
	}
}

// TrimStep releases about a chunk's worth of pages, and reports whether the trim has more to do.
func (a *Arena) TrimStep() bool {
	// Releasing a page splits a huge one, so a few are left while they add up to little.
	const worthSplitting = chunkPages / 8
	h := &a.pages
	for released := 0; h.untrimmed > 0 && released < chunkPages/2; {
		h.untrimmed--
		index := h.untrimmed
		idle := wordsOf(h.idle, index)
		if !h.huge[index] || countBits(idle) >= worthSplitting || !h.areFew(h.loose) {
			released += h.releaseIdle(index)
		}
		copy(idle, wordsOf(h.resident, index))
	}
	return h.untrimmed > 0
}

func (h *pageHeap) areFew(pages int) bool { return pages <= int(h.inUse/64) }

// Trim is a whole trim at once.
func (a *Arena) Trim() {
	a.pages.untrimmed = 0
	for a.BeginTrim(); a.TrimStep(); {
	}
}

// Shed releases about a chunk's worth of the highest free pages without waiting
// for them to stay free, if there are more than keepBytes. It reports whether there were.
func (a *Arena) Shed(keepBytes int64) bool {
	h, released := &a.pages, 0
	for index := len(h.huge) - 1; index >= 0 && released < chunkPages/2 && int64(h.loose)*pageBytes > keepBytes; index-- {
		copy(wordsOf(h.idle, index), wordsOf(h.resident, index))
		released += h.releaseIdle(index)
	}
	return released > 0
}

func (h *pageHeap) releaseIdle(index int) (count int) {
	idle, resident := wordsOf(h.idle, index), wordsOf(h.resident, index)
	for first, length := range runs(idle, 0) {
		// The system's pages may be larger than ours, and it would round outward into live data.
		unit := uint32(os.Getpagesize())
		if from, to := (first*pageBytes+unit-1)&-unit, (first+length)*pageBytes&-unit; from < to {
			release(h.chunk(index)[from:to])
		}
		h.huge[index], count = false, count+int(length)
	}
	for w := range idle {
		resident[w], idle[w] = resident[w]&^idle[w], 0
	}
	h.loose -= count
	return count
}

func wordsOf(bitmap []uint64, chunk int) []uint64 { return bitmap[chunk*chunkWords:][:chunkWords] }

func countBits(bitmap []uint64) (count int) {
	for _, word := range bitmap {
		count += bits.OnesCount64(word)
	}
	return count
}
