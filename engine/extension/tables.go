package extension

import (
	"github.com/shoal/shoal/internal/arena"
	"github.com/shoal/shoal/internal/murmur"
)

// Address is where a block lies until it is moved. A value that keeps one lets
// Type.Follow prefetch in a block of any size; a Ref reaches only those up to 4 MB.
type Address = arena.Address

// Murmur64 is MurmurHash64A. It is the same on every node, so saved values may depend on it.
func Murmur64(item []byte, seed uint64) uint64 { return murmur.Sum64(item, seed) }
