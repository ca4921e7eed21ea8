// Package hashslot maps keys to the 16,384 hash slots of the cluster protocol.
package hashslot

import "encoding/binary"

// Count is the number of hash slots.
const Count = 16384

// crcTables[n][b] is the CRC-16/XMODEM of byte b followed by n zero bytes, so
// the lookups for eight bytes do not wait for one another.
var crcTables = func() (tables [8][256]uint16) {
	for b := range 256 {
		crc := uint16(b) << 8
		for n := range tables {
			for range 8 {
				crc = crc<<1 ^ 0x1021*(crc>>15)
			}
			tables[n][b] = crc
		}
	}
	return tables
}()

// Of returns the slot of key. Only the hash tag counts, if the key has one:
// the non-empty text between the first '{' and the next '}'.
func Of(key []byte) int {
	crc, mayHaveTag := checksum(key)
	if mayHaveTag {
		if tag := Tag(key); len(tag) > 0 {
			crc, _ = checksum(tag)
		}
	}
	return int(crc % Count)
}

// Tag returns the hash tag of key, which is empty if it has none.
func Tag(key []byte) []byte {
	start := -1
	for i, b := range key {
		switch {
		case start < 0 && b == '{':
			start = i + 1
		case start >= 0 && b == '}':
			return key[start:i]
		}
	}
	return nil
}

// checksum also reports whether data holds a '{', since it has the words at hand.
func checksum(data []byte) (crc uint16, hasBrace bool) {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	if len(data) < 8 {
		for _, b := range data {
			crc = crc<<8 ^ crcTables[0][byte(crc>>8)^b]
			hasBrace = hasBrace || b == '{'
		}
		return crc, hasBrace
	}
	// Leading zeros do not change this CRC, so the odd bytes go first, padded.
	odd := (len(data)-1)%8 + 1
	word := binary.BigEndian.Uint64(data) >> (uint(8-odd) * 8 & 63)
	var braces uint64
	for data = data[odd:]; ; data = data[8:] {
		x := word ^ '{'*ones
		braces |= (x - ones) &^ x
		word ^= uint64(crc) << 48
		t := &crcTables
		crc = t[7][word>>56] ^ t[6][byte(word>>48)] ^ t[5][byte(word>>40)] ^ t[4][byte(word>>32)] ^
			t[3][byte(word>>24)] ^ t[2][byte(word>>16)] ^ t[1][byte(word>>8)] ^ t[0][byte(word)]
		if len(data) < 8 {
			return crc, braces&highs != 0
		}
		word = binary.BigEndian.Uint64(data)
	}
}
