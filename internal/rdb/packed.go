package rdb

import (
	"encoding/binary"
	"errors"
	"math/bits"
)

// packing is a way of storing many elements in one string.
type packing uint8

const (
	unpacked packing = iota
	intset
	listpack
	ziplist
)

const (
	packedEnd     = 0xFF
	unknownCount  = 0xFFFF
	ziplistLong   = 0xFE // a five-byte back link follows
	listpackFixed = 0xF1 // the first of the fixed-width integers
)

var errPacked = [...]error{
	intset:   errors.New("damaged intset"),
	listpack: errors.New("damaged listpack"),
	ziplist:  errors.New("damaged ziplist"),
}

// packed walks the elements of one packed string.
type packed struct {
	packing packing
	rest    []byte
	// left is the number of elements that the header still promises; it is
	// negative if the header gave none.
	left  int
	width int // of an intset's integers
}

// open checks blob's header and reports whether it is sound.
func (p *packed) open(how packing, blob []byte) bool {
	*p = packed{packing: how}
	if how == intset {
		if len(blob) < 8 {
			return false
		}
		width, count := binary.LittleEndian.Uint32(blob), binary.LittleEndian.Uint32(blob[4:])
		if width != 2 && width != 4 && width != 8 || uint64(width)*uint64(count) != uint64(len(blob)-8) {
			return false
		}
		p.rest, p.left, p.width = blob[8:], int(count), int(width)
		return true
	}
	header := 6
	if how == ziplist {
		header = 10
	}
	if len(blob) <= header || uint64(binary.LittleEndian.Uint32(blob)) != uint64(len(blob)) || blob[len(blob)-1] != packedEnd {
		return false
	}
	p.rest, p.left = blob[header:len(blob)-1], int(binary.LittleEndian.Uint16(blob[header-2:]))
	if p.left == unknownCount {
		p.left = -1
	}
	return p.left <= 0 && len(p.rest) == 0 || p.left != 0 && len(p.rest) > 0
}

// next returns an element, formatting an integer in scratch, or false if the
// string is damaged or exhausted.
func (p *packed) next(scratch *[]byte) ([]byte, bool) {
	if len(p.rest) == 0 {
		return nil, false
	}
	var e element
	switch p.packing {
	case listpack:
		e = listpackElement(p.rest)
	case ziplist:
		e = ziplistElement(p.rest)
	default:
		e = element{form: integer, size: uint64(p.width)}
	}
	end := e.head + e.size
	if e.form == damaged || end+e.tail > uint64(len(p.rest)) {
		return nil, false
	}
	body := p.rest[e.head:end:end]
	p.rest = p.rest[end+e.tail:]
	p.left--
	switch e.form {
	case integer:
		body = formatInt(scratch, signed(body))
	case immediate:
		body = formatInt(scratch, e.value)
	default:
	}
	return body, p.left < 0 || (p.left == 0) == (len(p.rest) == 0)
}

type form uint8

const (
	damaged form = iota
	text
	integer   // the body is a little-endian integer
	immediate // the head held the value
)

// element is the layout of one element: a head, a body of size bytes, a tail.
type element struct {
	form             form
	head, size, tail uint64
	value            int64
}

func listpackElement(b []byte) element {
	var e element
	switch first := b[0]; {
	case first < 0x80:
		e = element{form: immediate, head: 1, value: int64(first)}
	case first < 0xC0:
		e = element{form: text, head: 1, size: uint64(first & 0x3F)}
	case len(b) < 2:
	case first < 0xE0:
		e = element{form: immediate, head: 2, value: int64(int16(binary.BigEndian.Uint16(b)<<3) >> 3)}
	case first < 0xF0:
		e = element{form: text, head: 2, size: uint64(binary.BigEndian.Uint16(b) & 0xFFF)}
	case first == 0xF0 && len(b) >= 5:
		e = element{form: text, head: 5, size: uint64(binary.LittleEndian.Uint32(b[1:]))}
	case first >= listpackFixed && first < listpackFixed+4:
		e = element{form: integer, head: 1, size: [...]uint64{2, 3, 4, 8}[first-listpackFixed]}
	}
	// Some servers move to the next size of tail one value early, and so start it with a zero.
	end := e.head + e.size
	if e.tail = listpackTail(end); end == 1<<(7*e.tail)-1 && e.tail > 1 && end < uint64(len(b)) && b[end] == 0 {
		e.tail++
	}
	return e
}

// listpackTail returns the bytes in which an element repeats its size, seven bits in each.
func listpackTail(size uint64) uint64 { return uint64(bits.Len64(size|1)+6) / 7 }

func ziplistElement(b []byte) element {
	link := uint64(1)
	if b[0] == ziplistLong {
		link = 5
	}
	if uint64(len(b)) <= link {
		return element{}
	}
	b = b[link:]
	switch first := b[0]; {
	case first < 0x40:
		return element{form: text, head: link + 1, size: uint64(first)}
	case first < 0x80 && len(b) >= 2:
		return element{form: text, head: link + 2, size: uint64(binary.BigEndian.Uint16(b) & 0x3FFF)}
	case first == 0x80 && len(b) >= 5:
		return element{form: text, head: link + 5, size: uint64(binary.BigEndian.Uint32(b[1:]))}
	case first >= 0xC0 && first&0x0F == 0:
		return element{form: integer, head: link + 1, size: [...]uint64{2, 4, 8, 3}[first>>4-0xC]}
	case first == 0xFE:
		return element{form: integer, head: link + 1, size: 1}
	case first > 0xF0 && first < 0xFE:
		return element{form: immediate, head: link + 1, value: int64(first - 0xF1)}
	}
	return element{}
}
