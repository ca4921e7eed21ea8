package load

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"

	"github.com/shoal/shoal/internal/words"
)

// A command is written as redis-cli takes it, with these placeholders. Each
// has a fixed width, so a request is a copy of its template with holes patched.
//
//	{item}      the item's number, 10 digits
//	{other}     the number of any item, 10 digits
//	{key}       the number of its collection, 10 digits
//	{field}     its place in that collection, the last 5 digits
//	{conn}      the connection's number, 5 digits
//	{serial}    10 digits that rise with each item that the connection sends
//	{int}       a scattered 10-digit int32, distinct for each item
//	{score}     a random 7-digit number
//	{random:N}  N random letters, new for each request
//	{value:N}   N random letters, chosen once
var placeholder = regexp.MustCompile(`\{([a-z]+)(?::(\d+))?\}`)

type holeKind uint8

const (
	holeItem holeKind = iota
	holeOther
	holeKey
	holeField
	holeConn
	holeSerial
	holeInt
	holeScore
	holeRandom
	holeValue
)

type hole struct {
	kind      holeKind
	at, width int
}

var holesByName = map[string]hole{
	"item": {kind: holeItem, width: 10}, "key": {kind: holeKey, width: 10}, "field": {kind: holeField, width: 5},
	"other": {kind: holeOther, width: 10}, "int": {kind: holeInt, width: 10}, "score": {kind: holeScore, width: 7},
	"conn": {kind: holeConn, width: 5}, "serial": {kind: holeSerial, width: 10},
	"random": {kind: holeRandom}, "value": {kind: holeValue},
}

type template struct {
	request []byte
	holes   []hole
}

func compile(command string, rng *rand.PCG) (template, error) {
	split, err := words.Split([]byte(command))
	if err != nil {
		return template{}, err
	}
	t := template{request: fmt.Appendf(nil, "*%d\r\n", len(split))}
	for _, raw := range split {
		word := string(raw)
		var text []byte
		var holes []hole
		for {
			match := placeholder.FindStringSubmatch(word)
			if match == nil {
				break
			}
			h, ok := holesByName[match[1]]
			if !ok {
				return t, fmt.Errorf("unknown placeholder %s", match[0])
			}
			if width, err := strconv.Atoi(match[2]); err == nil {
				h.width = width
			}
			before, after, _ := strings.Cut(word, match[0])
			h.at = len(text) + len(before)
			text, word = append(append(text, before...), make([]byte, h.width)...), after
			if h.kind == holeValue {
				putLetters(text[h.at:], rng)
			} else {
				holes = append(holes, h)
			}
		}
		text = append(text, word...)
		t.request = fmt.Appendf(t.request, "$%d\r\n", len(text))
		for _, h := range holes {
			h.at += len(t.request)
			t.holes = append(t.holes, h)
		}
		t.request = append(append(t.request, text...), "\r\n"...)
	}
	return t, nil
}

// position says which item a connection is at.
type position struct{ item, conn, serial uint32 }

// appendTo appends the request for one item.
func (t *template) appendTo(out []byte, at position, items, collectionSize uint32, rng *rand.PCG) []byte {
	start, item := len(out), at.item
	out = append(out, t.request...)
	for _, h := range t.holes {
		field := out[start+h.at:][:h.width]
		switch h.kind {
		case holeItem:
			putDigits(field, item)
		case holeOther:
			putDigits(field, uint32(rng.Uint64()>>32*uint64(items)>>32))
		case holeKey:
			putDigits(field, item/collectionSize)
		case holeField:
			putDigits(field, item%collectionSize)
		case holeConn:
			putDigits(field, at.conn)
		case holeSerial:
			putDigits(field, 1e9+at.serial)
		case holeInt:
			// Both steps permute 30-bit numbers; the shift makes the gaps uneven.
			mixed := item * 0x9e3779b1 % (1 << 30)
			putDigits(field, 1e9+(mixed^mixed>>15)*0x85ebca6b%(1<<30))
		case holeScore:
			putDigits(field, 1e6+below(9e6, rng))
		default:
			putLetters(field, rng)
		}
	}
	return out
}

func below(n uint32, rng *rand.PCG) uint32 { return uint32(rng.Uint64() >> 32 * uint64(n) >> 32) }

var digitPairs = func() (pairs [100]uint16) {
	for n := range pairs {
		pairs[n] = uint16('0'+n/10)<<8 | uint16('0'+n%10)
	}
	return pairs
}()

func putDigits(field []byte, n uint32) {
	end := len(field)
	for ; end >= 2; end, n = end-2, n/100 {
		binary.BigEndian.PutUint16(field[end-2:], digitPairs[n%100])
	}
	if end == 1 {
		field[0] = byte('0' + n%10)
	}
}

func putLetters(field []byte, rng *rand.PCG) {
	const letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
	var bits uint64
	for i := range field {
		if i%8 == 0 {
			bits = rng.Uint64()
		}
		field[i], bits = letters[bits%64], bits>>8
	}
}
