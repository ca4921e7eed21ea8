package sketch

import "encoding/binary"

// Hash32 is Austin Appleby's MurmurHash2, which Redis's saved sketches depend on.
func Hash32(item []byte, seed uint32) uint32 {
	var hash [1]uint32
	Hashes32(hash[:], item, seed)
	return hash[0]
}

// Hashes32 fills hashes with the Hash32 for each seed from first on, in one pass over the item.
func Hashes32(hashes []uint32, item []byte, first uint32) {
	const m = 0x5bd1e995
	for i := range hashes {
		hashes[i] = (first + uint32(i)) ^ uint32(len(item))
	}
	for ; len(item) >= 4; item = item[4:] {
		word := binary.LittleEndian.Uint32(item) * m
		word = (word ^ word>>24) * m
		for i, h := range hashes {
			hashes[i] = h*m ^ word
		}
	}
	tail, factor := uint32(0), uint32(1)
	for i, b := range item {
		tail, factor = tail|uint32(b)<<(8*i&31), m
	}
	for i, h := range hashes {
		h = (h ^ tail) * factor
		h = (h ^ h>>13) * m
		hashes[i] = h ^ h>>15
	}
}

// RowBatch is how many rows Cells places at a time.
const RowBatch = 16

// Cells returns an item's place in each of the next rows of a table, from row on.
func Cells(room *[RowBatch]uint32, item []byte, row, width, depth uint32) []uint32 {
	cells := room[:min(RowBatch, depth-row)]
	Hashes32(cells, item, row)
	for i, hash := range cells {
		cells[i] = (row+uint32(i))*width + hash%width
	}
	return cells
}
