package rdb

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strconv"
)

// Item is a string's content, or one element of a collection. Its slices are
// valid until the next call to Next.
type Item struct {
	// Member is the string, the list element, the member or the field.
	Member []byte
	// Value is a hash field's value.
	Value []byte
	// Score is a sorted set member's score, never NaN.
	Score float64
	// Deadline is a hash field's, in Unix milliseconds, or 0 if it has none.
	Deadline int64
}

// Value yields the items of one key, the same whichever encoding holds them.
// It neither looks for duplicates nor refuses an empty collection.
type Value struct {
	Kind Kind

	in      *input
	typ     byte
	packing packing
	// left counts unread items or, if they are packed, unread strings.
	left   uint64
	packed packed
	array  arrayState
	module moduleState
	// valkey is set if Valkey wrote the input in its own version of the format.
	valkey       bool
	baseDeadline int64

	blob, member, second, third []byte // scratch
}

// How a quicklist node is stored.
const (
	nodePlain  = 1
	nodePacked = 2
)

var errScore = errors.New("a score is not a number")

// encodings maps each supported type byte to what follows it.
var encodings = [...]struct {
	supported bool
	kind      Kind
	packing   packing
	counted   bool // a count of items or strings comes first
}{
	typeString:            {true, String, unpacked, false},
	typeList:              {true, List, unpacked, true},
	typeSet:               {true, Set, unpacked, true},
	typeSortedSetText:     {true, SortedSet, unpacked, true},
	typeHash:              {true, Hash, unpacked, true},
	typeSortedSet:         {true, SortedSet, unpacked, true},
	typeListZiplist:       {true, List, ziplist, false},
	typeSetIntset:         {true, Set, intset, false},
	typeSortedSetZiplist:  {true, SortedSet, ziplist, false},
	typeHashZiplist:       {true, Hash, ziplist, false},
	typeListQuicklist:     {true, List, ziplist, true},
	typeHashListpack:      {true, Hash, listpack, false},
	typeSortedSetListpack: {true, SortedSet, listpack, false},
	typeListQuicklist2:    {true, List, listpack, true},
	typeSetListpack:       {true, Set, listpack, false},
	typeValkeyTimedHash:   {true, Hash, unpacked, true},
	typeTimedHash:         {true, Hash, unpacked, true},
	typeTimedHashListpack: {true, Hash, listpack, false},
	typeStream:            {true, Stream, listpack, false},
	typeStream2:           {true, Stream, listpack, false},
	typeStream3:           {true, Stream, listpack, false},
	typeStream4:           {true, Stream, listpack, false},
	typeArray:             {true, Array, unpacked, true},
	typeStream5:           {true, Stream, listpack, false},
}

func (v *Value) open(typ byte) {
	if typ == typeModule {
		v.openModule()
		return
	}
	if int(typ) >= len(encodings) || !encodings[typ].supported || typ == typeValkeyTimedHash && !v.valkey {
		v.in.fail(fmt.Errorf("%s is %w", unsupportedName(typ), ErrUnsupported))
		return
	}
	encoding := &encodings[typ]
	v.Kind, v.typ, v.packing, v.left = encoding.kind, typ, encoding.packing, 1
	if typ == typeTimedHash || typ == typeTimedHashListpack {
		v.baseDeadline = signed(v.in.fixed(8))
	}
	if encoding.counted {
		v.left = v.in.length()
	}
	if typ == typeArray {
		v.openArray()
	}
}

// Err returns what made Next stop early, if anything did.
func (v *Value) Err() error { return v.in.err }

// Next returns the next item, or false after the last or after an error.
// It skips a stream, which has parts instead: see ReadStream.
func (v *Value) Next() (Item, bool) {
	var item Item
	switch {
	case v.done() || v.in.err != nil:
		return item, false
	case v.Kind == Stream:
		v.ReadStream(func(StreamPart) error { return nil })
		return item, false
	case v.packing != unpacked:
		return v.nextPacked()
	case v.typ == typeModule:
		return v.nextModuleField()
	case v.Kind == Hash:
		item = v.nextField()
	case v.Kind == Array:
		item.Member = v.arrayElement()
	case v.typ == typeSortedSet:
		item.Member = v.in.keptString(&v.member)
		item.Score = math.Float64frombits(binary.LittleEndian.Uint64(v.in.fixed(8)))
		if math.IsNaN(item.Score) {
			v.in.fail(errScore)
		}
	case v.typ == typeSortedSetText:
		item.Member = v.in.keptString(&v.member)
		item.Score = v.textScore()
	default:
		item.Member = v.in.string(&v.member)
	}
	v.left--
	return item, v.in.err == nil
}

func (v *Value) done() bool { return v.left == 0 && len(v.packed.rest) == 0 }

func (v *Value) nextPacked() (Item, bool) {
	for len(v.packed.rest) == 0 {
		if v.left == 0 || v.in.err != nil {
			return Item{}, false
		}
		v.left--
		if v.typ == typeListQuicklist2 {
			switch node := v.in.length(); node {
			case nodePlain:
				member := v.in.string(&v.member)
				return Item{Member: member}, v.in.err == nil
			case nodePacked:
			default:
				v.in.fail(fmt.Errorf("unknown list node format %d", node))
			}
		}
		if !v.packed.open(v.packing, v.in.string(&v.blob)) {
			v.in.fail(errPacked[v.packing])
			return Item{}, false
		}
	}
	item := Item{Member: v.element(&v.member)}
	switch v.Kind {
	case Hash:
		if item.Value = v.element(&v.second); v.typ == typeTimedHashListpack {
			item.Deadline = v.packedDeadline()
		}
	case SortedSet:
		item.Score = v.parseScore(v.element(&v.second))
	default:
	}
	return item, v.in.err == nil
}

func (v *Value) element(scratch *[]byte) []byte {
	element, ok := v.packed.next(scratch)
	if !ok {
		v.in.fail(errPacked[v.packing])
	}
	return element
}

func (v *Value) textScore() float64 {
	switch n := v.in.byte(); n {
	case 253:
		v.in.fail(errScore)
		return 0
	case 254:
		return math.Inf(1)
	case 255:
		return math.Inf(-1)
	default:
		return v.parseScore(v.in.bytes(uint64(n), &v.second))
	}
}

func (v *Value) parseScore(text []byte) float64 {
	score, err := strconv.ParseFloat(string(text), 64)
	if err != nil || math.IsNaN(score) {
		v.in.fail(errScore)
	}
	return score
}
