package stdlib

import (
	"encoding/binary"
	"math"

	"github.com/shoal/shoal/internal/lua"
)

const (
	// A table nested deeper than packDepth is packed as nil, as in Redis.
	packDepth   = 16
	unpackDepth = 4000
)

// The first bytes of MessagePack's formats. Wider forms follow each sized one.
const (
	fixMap, fixArray, fixString = 0x80, 0x90, 0xa0
	nilByte, falseByte          = 0xc0, 0xc2
	trueByte                    = 0xc3
	float32Byte, float64Byte    = 0xca, 0xcb
	uint8Byte, int8Byte         = 0xcc, 0xd0
	string8Byte                 = 0xd9
	array16Byte, map16Byte      = 0xdc, 0xde
	negativeFixInt              = 0xe0
)

func msgpackTable(s *lua.State) *lua.Table {
	t := s.Table(lua.Library{
		"pack":         msgpackPack,
		"unpack":       func(c lua.Call) int { return msgpackUnpack(c, 0, 0) },
		"unpack_one":   func(c lua.Call) int { return msgpackUnpack(c, 1, c.IntOr(2, 0)) },
		"unpack_limit": func(c lua.Call) int { return msgpackUnpack(c, c.Int(2), c.IntOr(3, 0)) },
	})
	t.RawSetString("_NAME", lua.String("cmsgpack"))
	t.RawSetString("_VERSION", lua.String("lua-cmsgpack 0.4.0"))
	return t
}

func msgpackPack(c lua.Call) int {
	c.Require(c.Count() > 0, 0, "MessagePack pack needs input.")
	out := c.Buffer()
	for i := 1; i <= c.Count(); i++ {
		out = pack(c, out, c.Arg(i), 0)
	}
	return c.Return(c.Finish(out))
}

func pack(c lua.Call, out []byte, value lua.Value, depth int) []byte {
	switch out = c.Grow(out, 9); value := value.(type) {
	case lua.Bool:
		if value {
			return append(out, trueByte)
		}
		return append(out, falseByte)
	case lua.Number:
		return packNumber(out, float64(value))
	case lua.String:
		if len(value) < 32 {
			return c.Append(append(out, fixString|byte(len(value))), string(value))
		}
		return c.Append(packSized(out, string8Byte, 0, uint64(len(value)), uint64(len(value))), string(value))
	case *lua.Table:
		if depth < packDepth {
			return packTable(c, out, value, depth+1)
		}
	}
	return append(out, nilByte)
}

// packSized writes bits in the first form that magnitude fits. The one that
// starts with first has 1<<scale bytes, and each later one twice as many.
func packSized(out []byte, first byte, scale int, magnitude, bits uint64) []byte {
	for ; scale < 3 && magnitude>>(8<<scale) != 0; scale++ {
		first++
	}
	var whole [8]byte
	binary.BigEndian.PutUint64(whole[:], bits)
	return append(append(out, first), whole[8-1<<scale:]...)
}

func packNumber(out []byte, n float64) []byte {
	switch whole := lua.Truncate(n); {
	case float64(whole) != n && float64(float32(n)) == n:
		return binary.BigEndian.AppendUint32(append(out, float32Byte), math.Float32bits(float32(n)))
	case float64(whole) != n:
		return binary.BigEndian.AppendUint64(append(out, float64Byte), math.Float64bits(n))
	case whole >= -32 && whole < fixMap:
		return append(out, byte(whole))
	case whole > 0:
		return packSized(out, uint8Byte, 0, uint64(whole), uint64(whole))
	default:
		return packSized(out, int8Byte, 0, uint64(^whole)<<1, uint64(whole))
	}
}

func packTable(c lua.Call, out []byte, t *lua.Table, depth int) []byte {
	count, last, positional := shape(c, t)
	isArray := positional && last == count
	fixed, sized := byte(fixMap), byte(map16Byte)
	if isArray {
		fixed, sized = fixArray, array16Byte
	}
	if count < 16 {
		out = append(out, fixed|byte(count))
	} else {
		out = packSized(out, sized, 1, uint64(count), uint64(count))
	}
	for key, value := range lua.All(t) {
		if !isArray {
			out = pack(c, out, key, depth)
		}
		out = pack(c, out, value, depth)
	}
	return out
}

// shape counts a table's keys. If all are positive integers, last is the greatest.
func shape(c lua.Call, t *lua.Table) (count, last int, positional bool) {
	positional = true
	for key := range lua.All(t) {
		n, _ := key.(lua.Number)
		at := lua.Truncate(float64(n))
		count, last, positional = count+1, max(last, int(at)), positional && at > 0 && lua.Number(at) == n
	}
	c.Spend(count)
	return count, last, positional
}

// msgpackUnpack returns all the values or, given a limit or an offset, the
// offset to go on from and then so many values.
func msgpackUnpack(c lua.Call, limit, offset int) int {
	data, all := c.Text(1), limit == 0 && offset == 0
	if offset < 0 || limit < 0 {
		c.Errorf("Invalid request to unpack with offset of %d and limit of %d.", offset, len(data))
	}
	if offset > len(data) {
		c.Errorf("Start offset %d greater than input length %d.", offset, len(data))
	}
	u := unpacker{c, data[offset:]}
	for c.Keep(0); u.rest != "" && (all || c.Count() < limit); {
		if c.Push(u.value(0)); c.Count() > lua.MaxResults {
			u.overflow()
		}
	}
	if !all && u.rest == "" {
		c.Insert(1, lua.Int(-1))
	} else if !all {
		c.Insert(1, lua.Int(len(data)-len(u.rest)))
	}
	return c.Count()
}

type unpacker struct {
	lua.Call
	rest string
}

func (u *unpacker) overflow() {
	u.Errorf("stack overflow (too many return values at once; use unpack_one or unpack_limit instead.)")
}

func (u *unpacker) take(n uint64) (taken string) {
	if n > uint64(len(u.rest)) {
		u.Errorf("Missing bytes in input.")
	}
	taken, u.rest = u.rest[:n], u.rest[n:]
	return taken
}

// bits reads 1<<scale bytes.
func (u *unpacker) bits(scale byte) (bits uint64) {
	for _, b := range []byte(u.take(1 << scale)) {
		bits = bits<<8 | uint64(b)
	}
	return bits
}

func (u *unpacker) value(depth int) lua.Value {
	if u.Spend(1); depth > unpackDepth {
		u.overflow()
	}
	switch first := u.take(1)[0]; {
	case first < fixMap || first >= negativeFixInt:
		return lua.Int(int(int8(first)))
	case first < fixArray:
		return u.pairs(uint64(first-fixMap), depth)
	case first < fixString:
		return u.list(uint64(first-fixArray), depth)
	case first < nilByte:
		return lua.String(u.take(uint64(first - fixString)))
	case first == nilByte:
		return lua.Nil
	case first == falseByte || first == trueByte:
		return lua.Bool(first == trueByte)
	case first == float32Byte:
		return lua.Number(math.Float32frombits(uint32(u.bits(2))))
	case first == float64Byte:
		return lua.Number(math.Float64frombits(u.bits(3)))
	case first-uint8Byte < 4: // As in Redis, one past 2^63 wraps.
		return lua.Int(int(u.bits(first - uint8Byte)))
	case first-int8Byte < 4:
		unused := 64 - 8<<(first-int8Byte)
		return lua.Number(int64(u.bits(first-int8Byte)<<unused) >> unused)
	case first-string8Byte < 3:
		return lua.String(u.take(u.bits(first - string8Byte)))
	case first-array16Byte < 2:
		return u.list(u.bits(first-array16Byte+1), depth)
	case first-map16Byte < 2:
		return u.pairs(u.bits(first-map16Byte+1), depth)
	}
	u.Errorf("Bad data format in input.")
	return nil
}

// presized is the most room that a claimed count gets in advance.
const presized = 64

// list keeps its nils in the array, as programs expect of # on such a list.
func (u *unpacker) list(count uint64, depth int) lua.Value {
	t := lua.NewTable(int(min(count, presized)), 0)
	for i := range int(count) {
		if value := u.value(depth + 1); value != lua.Nil {
			t.RawSetInt(i+1, value)
		}
	}
	return t
}

func (u *unpacker) pairs(count uint64, depth int) lua.Value {
	t := lua.NewTable(0, int(min(count, presized)))
	for range count {
		u.Set(t, u.value(depth+1), u.value(depth+1))
	}
	return t
}
