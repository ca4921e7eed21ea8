package arena

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// spares are the spans that emptied last. They stay open, so that a block
// which comes and goes does not take and return pages each time. There are few,
// since a growing value leaves an empty span in every class that it passes.
type spares struct {
	heads [4]uint32
	next  uint8
}

// page describes one page. Only head and class are kept for a page that is
// not the first of its span.
type page struct {
	head  uint32
	class uint16
	live  uint16
	// free chains the freed blocks. When it is empty, the blocks in use are
	// exactly the first live ones, so a new span needs no setting up.
	free       Ref
	prev, next uint32
}

// Alloc returns a block of Round(size) bytes, or more in a crowded arena, with
// arbitrary contents. size must be positive. It panics if the system refuses the memory.
func (a *Arena) Alloc(size int) Ref {
	if size > maxClassBytes {
		return a.allocLarge(Round(size))
	}
	index := classOf(size)
	head := a.open[index]
	if head == 0 {
		head = a.findSpan(index)
	}
	span := &a.pages.info[head]
	class := classes[span.class]
	if span.live == 0 {
		a.spares.forget(head)
	}
	ref := span.free
	if ref != 0 {
		span.free = *Glance[Ref](a, ref, 0)
	} else {
		ref = Ref(head<<pageRefShift + uint32(span.live)*(class.size>>unitShift))
	}
	if span.live++; span.live == class.blocks {
		a.unlink(span)
	}
	a.used += int64(class.size)
	return ref
}

// AllocZeroed is Alloc with the first size bytes cleared.
func (a *Arena) AllocZeroed(size int) Ref {
	ref := a.Alloc(size)
	if ref < firstLargeRef { // A new mapping is zero already.
		clear(a.Bytes(ref, 0, size))
	}
	return ref
}

// Free releases a block.
func (a *Arena) Free(ref Ref) {
	if a.BeforeFree != nil {
		a.BeforeFree()
	}
	if ref >= firstLargeRef {
		a.freeMapping(ref)
		return
	}
	head := a.pages.info[ref>>pageRefShift].head
	span := &a.pages.info[head]
	if span.live == 0 {
		panic(fmt.Sprintf("arena: block %#x is not allocated", ref))
	}
	class := classes[span.class]
	a.used -= int64(class.size)
	*Glance[Ref](a, ref, 0) = span.free
	span.free = ref
	if span.live == class.blocks {
		a.link(head)
	}
	if span.live--; span.live > 0 {
		return
	}
	if span.prev == leaving {
		span.prev = 0
		a.pages.give(head, uint32(class.pages))
	} else if !a.affordsSpare(class) {
		a.unlink(span)
		a.pages.give(head, uint32(class.pages))
	} else {
		a.replaceSpare(head)
	}
}

// Relocate moves a block out of a span that is a quarter or more empty, so that the span
// can close, and returns where the block now is.
func (a *Arena) Relocate(ref Ref) Ref {
	if ref >= firstLargeRef {
		return ref
	}
	head := a.pages.info[ref>>pageRefShift].head
	span := &a.pages.info[head]
	class := classes[span.class]
	if int(span.live) > int(class.blocks)*3/4 || head == a.open[span.class] {
		return ref
	}
	return a.copyAndFree(ref, int(class.size))
}

func (a *Arena) copyAndFree(ref Ref, size int) Ref {
	moved := a.Alloc(size)
	copy(a.Bytes(moved, 0, size), a.Bytes(ref, 0, size))
	a.Free(ref)
	return moved
}

// findSpan is for a class that has no span with room.
func (a *Arena) findSpan(class int) uint32 {
	if a.evacuation.crowded && a.slack() > a.slackLimit {
		for host := range hostsOf(class) {
			if a.open[host] != 0 {
				return a.open[host]
			}
		}
	}
	return a.openSpan(class)
}

func (a *Arena) openSpan(class int) uint32 {
	count := uint32(classes[class].pages)
	head := a.pages.take(count)
	for p := head; p < head+count; p++ {
		a.pages.info[p] = page{head: head, class: uint16(class)}
	}
	a.link(head)
	return head
}

func (s *spares) forget(head uint32) {
	for i := range s.heads {
		if s.heads[i] == head {
			s.heads[i] = 0
		}
	}
}

// affordsSpare refuses long spans of several blocks, which seldom empty and fill
// by turns, and any that would take much of a limited slack.
func (a *Arena) affordsSpare(c class) bool {
	return (c.pages == 1 || c.blocks == 1) && (a.slackLimit == 0 || c.spanBytes()*2*int64(len(a.spares.heads)) <= a.slackLimit)
}

// replaceSpare closes the oldest spare to make room for another.
func (a *Arena) replaceSpare(head uint32) {
	oldest := &a.spares.heads[int(a.spares.next)%len(a.spares.heads)]
	if a.spares.next++; *oldest != 0 {
		span := &a.pages.info[*oldest]
		a.unlink(span)
		a.pages.give(*oldest, uint32(classes[span.class].pages))
	}
	*oldest = head
}

func (a *Arena) link(head uint32) {
	span := &a.pages.info[head]
	span.prev, span.next = 0, a.open[span.class]
	if span.next != 0 {
		a.pages.info[span.next].prev = head
	}
	a.open[span.class] = head
}

func (a *Arena) unlink(span *page) {
	if span.prev != 0 {
		a.pages.info[span.prev].next = span.next
	} else {
		a.open[span.class] = span.next
	}
	if span.next != 0 {
		a.pages.info[span.next].prev = span.prev
	}
	span.prev, span.next = 0, 0
}

func (a *Arena) allocLarge(size int) Ref {
	mapping, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	must(err)
	allowHugePages(mapping)
	a.used, a.largeBytes = a.used+int64(size), a.largeBytes+int64(size)
	ref := firstLargeRef + a.largeCount
	if last := len(a.freeLarge) - 1; last >= 0 {
		ref, a.freeLarge = a.freeLarge[last], a.freeLarge[:last]
	} else if a.largeCount++; ref&largeMask == 0 {
		a.large[ref>>largeBits&largeMask] = new([1 << largeBits][]byte)
	}
	*a.mapping(ref) = mapping
	return ref
}

func (a *Arena) mapping(ref Ref) *[]byte { return &a.large[ref>>largeBits&largeMask][ref&largeMask] }

func (a *Arena) freeMapping(ref Ref) {
	mapping := *a.mapping(ref)
	a.used, a.largeBytes = a.used-int64(len(mapping)), a.largeBytes-int64(len(mapping))
	must(unix.Munmap(mapping))
	*a.mapping(ref) = nil
	a.freeLarge = append(a.freeLarge, ref)
}

func (a *Arena) closeSpares() {
	for range a.spares.heads {
		a.replaceSpare(0)
	}
}
