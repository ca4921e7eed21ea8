// Package arena allocates blocks outside Go's heap and names them by 32-bit
// references.
//
// An arena reserves one range of addresses and cuts it into pages. A span is a
// run of pages that holds blocks of one size class. Blocks above the largest
// class get mappings of their own.
//
// Invariants:
//   - A block stays where it is until it is freed or its owner moves it.
//   - The reserved range stays readable until Close, whatever is freed, so
//     Glance may be used without the owner's lock.
//
// Nothing here locks. Blocks must not hold Go pointers.
package arena

import (
	"fmt"
	"unsafe"

	"golang.org/x/sys/cpu"
	"golang.org/x/sys/unix"
)

// Ref names a block. It is an offset in 4-byte units or, from firstLargeRef
// up, the index of a mapping. The zero Ref names nothing.
type Ref uint32

const (
	unitShift     = 2
	firstLargeRef = Ref(0xFFF0_0000)
	largeBits     = 10
	largeMask     = 1<<largeBits - 1

	// Capacity is how many bytes of spans an arena can hold.
	Capacity = int64(firstLargeRef) << unitShift

	// reservedBytes covers every Ref, with room to align and to read past one.
	reservedBytes = 1<<(32+unitShift) + 2*chunkBytes
)

// Arena is one owner's memory.
type Arena struct {
	// Other cores read base to prefetch, so it lies apart from what changes.
	base unsafe.Pointer
	_    cpu.CacheLinePad
	used int64
	// BeforeFree, if set, is called as each Free begins, and may use the arena.
	BeforeFree func()
	// Scratch is for a function that must return a number's bytes, which lie in no block.
	Scratch [20]byte

	pages pageHeap
	// open starts each class's list of spans with room, by their first pages.
	open   [classCount]uint32
	spares spares

	// large never moves an element, so the reader of one block needs no lock.
	large      [1 << largeBits]*[1 << largeBits][]byte
	largeCount Ref
	freeLarge  []Ref
	largeBytes int64

	evacuation evacuation
	objects    objects
	slackLimit int64

	reservation []byte
}

// New reserves an arena. It takes no memory until blocks are written.
func New() (*Arena, error) {
	reservation, err := unix.Mmap(-1, 0, reservedBytes, unix.PROT_READ, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_NORESERVE)
	if err != nil {
		return nil, fmt.Errorf("reserving %d GiB of address space (is ulimit -v set?): %w", reservedBytes>>30, err)
	}
	forbidHugePages(reservation)
	aligned := reservation[-uintptr(unsafe.Pointer(&reservation[0]))%chunkBytes:]
	a := &Arena{base: unsafe.Pointer(&aligned[0]), reservation: reservation}
	a.pages.init(aligned)
	return a, nil
}

// Close unmaps the arena. Nobody may be using it, even through Glance.
func (a *Arena) Close() {
	a.Reset()
	must(unix.Munmap(a.reservation))
	a.base, a.reservation = nil, nil
}

// Reset frees every block at once and returns the memory to the system.
func (a *Arena) Reset() {
	for i := range a.largeCount {
		if mapping := *a.mapping(firstLargeRef + i); mapping != nil {
			must(unix.Munmap(mapping))
		}
	}
	clear(a.large[:])
	a.objects = objects{}
	a.largeCount, a.freeLarge, a.used, a.largeBytes = 0, nil, 0, 0
	a.open, a.spares, a.evacuation = [classCount]uint32{}, spares{}, evacuation{}
	a.pages.reset()
}

// Used returns the total size of the live blocks.
func (a *Arena) Used() int64 { return a.used + a.objects.bytes }

// NearlyFull reports that the owner should stop adding data: what is left of
// Capacity is a margin for the commands already under way.
func (a *Arena) NearlyFull() bool { return a.pages.inUse > maxPages/16*15 }

// Size returns how many bytes the block can hold.
func (a *Arena) Size(ref Ref) int {
	if ref >= firstLargeRef {
		return len(*a.mapping(ref))
	}
	return int(classes[a.pages.info[ref>>pageRefShift].class].size)
}

func (a *Arena) pointer(ref Ref) unsafe.Pointer {
	if ref >= firstLargeRef {
		return unsafe.Pointer(unsafe.SliceData(a.large[ref>>largeBits&largeMask][ref&largeMask]))
	}
	return unsafe.Add(a.base, uintptr(ref)<<unitShift)
}

// Bytes returns n bytes of a block from offset on. The caller keeps within it.
func (a *Arena) Bytes(ref Ref, offset, n int) []byte {
	return (*[1 << 40]byte)(unsafe.Add(a.pointer(ref), offset))[:n:n]
}

// At views the start of a block as a T.
func At[T any](a *Arena, ref Ref) *T { return (*T)(a.pointer(ref)) }

// Slice views the start of a block as n values of T.
func Slice[T any](a *Arena, ref Ref, n int) []T { return unsafe.Slice((*T)(a.pointer(ref)), n) }

// View views the start of b as a T, which must hold no pointers.
func View[T any](b []byte) *T {
	_ = b[SizeOf[T]()-1]
	return (*T)(unsafe.Pointer(&b[0]))
}

// SizeOf returns the bytes that a T takes.
func SizeOf[T any]() int {
	var value T
	return int(unsafe.Sizeof(value))
}

// Glance views the memory at offset bytes past ref without the owner's lock.
// Any ref is safe to read through, but what is there may be torn, stale or
// another block's, so it is good only for choosing what to prefetch.
func Glance[T any](a *Arena, ref Ref, offset uint32) *T {
	return (*T)(unsafe.Add(a.base, (uintptr(ref)<<unitShift+uintptr(offset))%(1<<(32+unitShift))))
}

// Prefetch asks the processor for the cache line at offset bytes past ref.
// Any ref is safe.
func (a *Arena) Prefetch(ref Ref, offset uint32) {
	prefetch(uintptr(a.base) + uintptr(ref)<<unitShift + uintptr(offset))
}

func must(err error) {
	if err != nil {
		panic("arena: " + err.Error())
	}
}
