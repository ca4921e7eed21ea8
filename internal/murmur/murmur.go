// Package murmur is Austin Appleby's MurmurHash64A, which several of Redis's formats depend on.
package murmur

import "encoding/binary"

// Sum64 hashes an item.
func Sum64(item []byte, seed uint64) uint64 {
	const multiplier, shift = 0xc6a4a7935bd1e995, 47
	h, rest := seed^uint64(len(item))*multiplier, item
	for ; len(rest) >= 8; rest = rest[8:] {
		word := binary.LittleEndian.Uint64(rest) * multiplier
		h = (h ^ (word^word>>shift)*multiplier) * multiplier
	}
	if len(rest) > 0 {
		var tail uint64
		if len(item) >= 8 {
			tail = binary.LittleEndian.Uint64(item[len(item)-8:]) >> (64 - 8*len(rest))
		} else {
			for i, b := range rest {
				tail |= uint64(b) << (8 * i)
			}
		}
		h = (h ^ tail) * multiplier
	}
	h = (h ^ h>>shift) * multiplier
	return h ^ h>>shift
}
