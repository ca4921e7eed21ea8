package stdlib

import (
	"fmt"
	"math"
	"math/bits"

	"github.com/shoal/shoal/internal/lua"
)

var bitLibrary = lua.Library{
	"tobit":   func(c lua.Call) int { return returnBits(c, bitsArg(c, 1)) },
	"bnot":    func(c lua.Call) int { return returnBits(c, ^bitsArg(c, 1)) },
	"bswap":   func(c lua.Call) int { return returnBits(c, bits.ReverseBytes32(bitsArg(c, 1))) },
	"band":    combine(func(a, b uint32) uint32 { return a & b }),
	"bor":     combine(func(a, b uint32) uint32 { return a | b }),
	"bxor":    combine(func(a, b uint32) uint32 { return a ^ b }),
	"lshift":  shift(func(a uint32, by int) uint32 { return a << by }),
	"rshift":  shift(func(a uint32, by int) uint32 { return a >> by }),
	"arshift": shift(func(a uint32, by int) uint32 { return uint32(int32(a) >> by) }),
	"rol":     shift(bits.RotateLeft32),
	"ror":     shift(func(a uint32, by int) uint32 { return bits.RotateLeft32(a, -by) }),
	"tohex":   tohex,
}

// bitsArg rounds and wraps a number. The sum has its units in its lowest bit.
func bitsArg(c lua.Call, index int) uint32 {
	return uint32(math.Float64bits(c.Number(index) + (1<<52 + 1<<51)))
}

func returnBits(c lua.Call, value uint32) int { return c.Return(lua.Int(int(int32(value)))) }

func combine(apply func(a, b uint32) uint32) lua.Native {
	return func(c lua.Call) int {
		value := bitsArg(c, 1)
		for i := c.Count(); i > 1; i-- {
			value = apply(value, bitsArg(c, i))
		}
		return returnBits(c, value)
	}
}

func shift(apply func(a uint32, by int) uint32) lua.Native {
	return func(c lua.Call) int { return returnBits(c, apply(bitsArg(c, 1), int(bitsArg(c, 2)&31))) }
}

func tohex(c lua.Call) int {
	value, digits, layout := bitsArg(c, 1), 8, "%08x"
	if c.Count() > 1 {
		if digits = int(int32(bitsArg(c, 2))); digits < 0 {
			digits, layout = -digits, "%08X"
		}
	}
	return c.Return(lua.String(fmt.Sprintf(layout, value)[8-min(digits, 8):]))
}
