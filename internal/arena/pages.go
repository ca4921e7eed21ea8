package arena

import (
	"math/bits"

	"golang.org/x/sys/unix"
)

const (
	pageShift    = 13
	pageBytes    = 1 << pageShift
	pageRefShift = pageShift - unitShift
	maxPages     = uint32(Capacity >> pageShift)

	// A chunk is one huge page.
	chunkBytes = 2 << 20
	chunkPages = chunkBytes / pageBytes

	// From this size on, a chunk starts out as a huge page: the unused part of
	// the last one is then under 3% of the arena.
	eagerHugeChunks = 32
	// From this size on it does so in an arena that is filling fast.
	fillingHugeChunks = 4
)

// pageHeap hands out runs of pages, lowest address first, which keeps the
// live data dense and the free pages together.
type pageHeap struct {
	memory []byte
	info   []page // one for each page of the chunks opened so far
	inUse  uint32

	// Bitmaps over info. resident and idle are subsets of free: pages that may
	// still take memory, and those of them that already did at the last trim.
	free, resident, idle []uint64
	firstFreeWord        int
	// loose counts the resident pages, and untrimmed the chunks that a trim has yet to reach.
	loose, untrimmed int
	// noRunOf is a length that no free run reaches, or 0 if none is known.
	noRunOf uint32

	huge []bool // by chunk
	// Either of these has a new chunk start as a huge page, which costs far less than
	// filling it and then moving it. filling is set if one was opened since the last trim.
	growing, filling bool
	// limited is set if there is no memory to spare for that.
	limited bool
}

func (h *pageHeap) init(memory []byte) {
	*h = pageHeap{memory: memory, limited: h.limited}
}

func (h *pageHeap) reset() {
	if len(h.info) > 0 {
		release(h.memory[:len(h.info)*pageBytes])
	}
	h.init(h.memory)
}

func (h *pageHeap) take(count uint32) uint32 {
	first, ok := h.findRun(count)
	for !ok {
		h.openChunk()
		first, ok = h.findRun(count)
	}
	for p := first; p < first+count; p++ {
		bit := uint64(1) << (p % 64)
		h.free[p/64] &^= bit
		h.loose -= bits.OnesCount64(h.resident[p/64] & bit)
		h.resident[p/64] &^= bit
		h.idle[p/64] &^= bit
	}
	h.inUse += count
	return first
}

func (h *pageHeap) give(first, count uint32) {
	for p := first; p < first+count; p++ {
		h.free[p/64] |= 1 << (p % 64)
		h.resident[p/64] |= 1 << (p % 64)
	}
	h.inUse, h.loose = h.inUse-count, h.loose+int(count)
	h.firstFreeWord = min(h.firstFreeWord, int(first/64))
	h.noRunOf = 0
}

func (h *pageHeap) findRun(count uint32) (first uint32, ok bool) {
	for h.firstFreeWord < len(h.free) && h.free[h.firstFreeWord] == 0 {
		h.firstFreeWord++
	}
	from := h.firstFreeWord
	if h.noRunOf != 0 && count >= h.noRunOf {
		// Only the chunks opened since then can help.
		from = max(from, len(h.free)-int(count+chunkPages)/64-1)
	}
	for first, length := range runs(h.free, from) {
		if length >= count {
			return first, true
		}
	}
	h.noRunOf = count
	return 0, false
}

// runs yields the start and length of each run of set bits from a word on.
func runs(bitmap []uint64, fromWord int) func(yield func(first, length uint32) bool) {
	return func(yield func(first, length uint32) bool) {
		var first, length uint32
		for w := fromWord; w < len(bitmap); w++ {
			for word := bitmap[w]; word != 0; {
				low := bits.TrailingZeros64(word)
				ones := bits.TrailingZeros64(^(word >> low))
				word &^= (1<<ones - 1) << low
				if start := uint32(w*64 + low); start != first+length {
					if length > 0 && !yield(first, length) {
						return
					}
					first, length = start, 0
				}
				length += uint32(ones)
			}
		}
		if length > 0 {
			yield(first, length)
		}
	}
}

func (h *pageHeap) chunk(index int) []byte {
	return h.memory[index*chunkBytes:][:chunkBytes]
}

func (h *pageHeap) openChunk() {
	if uint32(len(h.info)) >= maxPages {
		panic("arena: out of address space")
	}
	index := len(h.huge)
	must(unix.Mprotect(h.chunk(index), unix.PROT_READ|unix.PROT_WRITE))
	eager := index >= eagerHugeChunks || index > 0 && h.growing || index >= fillingHugeChunks && h.filling && !h.limited
	h.filling = true
	var spare uint64
	if eager {
		faultHugePage(h.chunk(index))
		spare, h.loose = ^spare, h.loose+chunkPages // Let a trim take back what the growth does not reach.
	}
	h.huge = append(h.huge, eager)
	h.info = append(h.info, make([]page, chunkPages)...)
	for range chunkPages / 64 {
		h.free = append(h.free, ^uint64(0))
		h.resident = append(h.resident, spare)
		h.idle = append(h.idle, 0)
	}
	if index == 0 {
		h.free[0] &^= 1 // The zero Ref names nothing.
	}
}

// ExpectGrowth has even a small arena grow by whole huge pages, which is quicker.
func (a *Arena) ExpectGrowth(expect bool) { a.pages.growing = expect }

// NextPromotion returns a function that moves one well-filled chunk to a huge
// page, or nil if there is none to move. The function takes about a
// millisecond, and needs no lock so long as the arena is not closed.
func (a *Arena) NextPromotion() func() {
	h := &a.pages
	for index, huge := range h.huge {
		if huge {
			continue
		}
		free, resident := wordsOf(h.free, index), wordsOf(h.resident, index)
		// The free pages become resident, and must not be so many that a trim would undo this.
		if loose := h.loose + countBits(free) - countBits(resident); countBits(free) <= chunkPages/32 && h.areFew(loose) {
			h.loose = loose
			copy(resident, free)
			h.huge[index] = true
			chunk := h.chunk(index)
			return func() { collapseHugePage(chunk) }
		}
	}
	return nil
}
