package index

import (
	"encoding/binary"
	"slices"
)

// lists holds byte strings that only grow. Short ones share pages, and move to
// a larger block when they outgrow theirs. Long ones have a slice each.
type lists struct {
	pages [][]byte
	// free has a chain of blocks for each class, by one more than their addresses.
	free [len(blockSizes)]uint32
	long []longList
	held int64
}

// list is a block's page and offset, or an index in long.
type list struct{ at, size uint32 }

type longList struct {
	data  []byte
	skips []skip
}

const (
	pageBits = 16
	maxShort = 1024
)

var blockSizes = [...]uint32{16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512, 768, maxShort}

// classes is by eighths of a size, rounded up.
var classes = func() (table [maxShort/8 + 1]uint8) {
	for i := range table {
		class, _ := slices.BinarySearch(blockSizes[:], uint32(8*i))
		table[i] = uint8(class)
	}
	return table
}()

func classOf(size uint32) uint8 { return classes[(size+7)/8] }

func (l *lists) block(at uint32) []byte { return l.pages[at>>pageBits][uint16(at):] }

// bytes is valid until the list is extended.
func (l *lists) bytes(s list) []byte {
	switch {
	case s.size > maxShort:
		return l.long[s.at].data
	case s.size == 0:
		return nil
	}
	return l.block(s.at)[:s.size]
}

// extend adds some bytes to a list, and returns them.
func (l *lists) extend(s *list, more int) []byte {
	old := *s
	switch s.size += uint32(more); {
	case more == 0:
		return nil
	case old.size > maxShort:
		long := &l.long[s.at]
		l.held -= int64(cap(long.data))
		long.data = slices.Grow(long.data, more)[:s.size]
		l.held += int64(cap(long.data))
		return long.data[old.size:]
	case s.size > maxShort:
		const listBytes = 48
		data := slices.Grow([]byte(nil), int(s.size+s.size/4))[:s.size]
		s.at, l.long, l.held = uint32(len(l.long)), append(l.long, longList{data: data}), l.held+int64(cap(data)+listBytes)
	case old.size == 0 || classOf(s.size) != classOf(old.size):
		s.at = l.allocate(classOf(s.size))
	default:
		return l.block(s.at)[old.size:s.size]
	}
	data := l.bytes(*s)
	if copy(data, l.bytes(old)); old.size > 0 {
		chain := &l.free[classOf(old.size)]
		binary.LittleEndian.PutUint32(l.block(old.at), *chain)
		*chain = old.at + 1
	}
	return data[old.size:]
}

func (l *lists) allocate(class uint8) (at uint32) {
	if chain := &l.free[class]; *chain != 0 {
		at = *chain - 1
		*chain = binary.LittleEndian.Uint32(l.block(at))
		return at
	}
	size, last := int(blockSizes[class]), len(l.pages)-1
	if last < 0 || len(l.pages[last])+size > cap(l.pages[last]) {
		// Pages start small, since most dictionaries stay so.
		last++
		l.pages = append(l.pages, make([]byte, 0, max(size, 128<<min(last, pageBits-7))))
		l.held += int64(cap(l.pages[last]))
	}
	used := len(l.pages[last])
	l.pages[last] = l.pages[last][:used+size]
	return uint32(last<<pageBits | used)
}
