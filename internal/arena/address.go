package arena

// Address is where a block lies until it is moved. It is good only for prefetching.
type Address uint64

// Address returns a block's, even if it has a mapping of its own.
func (a *Arena) Address(ref Ref) Address { return Address(uintptr(a.pointer(ref))) }

// Prefetch asks the processor for the cache line at offset bytes on. Any address is safe.
func (at Address) Prefetch(offset uint64) { prefetch(uintptr(uint64(at) + offset)) }
