// Package bitmap has the commands that treat a string as bits. Bit 0 is the
// highest of the first byte, and bits past the end read as zero.
package bitmap

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/collection"
	"github.com/shoal/shoal/engine/str"
	"github.com/shoal/shoal/internal/num"
)

// Commands are all of the package's.
var Commands = engine.Family(engine.InBitmap, slices.Concat(bitCommands, fieldCommands, logicCommands))

var bitCommands = []engine.Command{
	{Name: "getbit", Arity: 3, Flags: collection.ReadsFast, Keys: collection.Accesses, Run: cmdGetbit,
		Syntax: "key offset", Summary: "Reads a bit."},
	{Name: "setbit", Arity: 4, Flags: collection.Grows, Keys: collection.Adjusts, Run: cmdSetbit,
		Syntax: "key offset value", Summary: "Sets or clears a bit, and returns what it was."},
	{Name: "bitcount", Arity: -2, Flags: collection.Reads, Keys: collection.Accesses, Run: cmdBitcount,
		Syntax: "key [start end [BYTE|BIT]]", Summary: "Counts the set bits."},
	{Name: "bitpos", Arity: -3, Flags: collection.Reads, Keys: collection.Accesses, Run: cmdBitpos,
		Syntax: "key bit [start [end [BYTE|BIT]]]", Summary: "Finds the first set or clear bit."},
}

const errOffset engine.Error = "ERR bit offset is not an integer or out of range"

// offsetArg reads an offset that is counted in units of that many bits.
func offsetArg(c *engine.Call, arg []byte, unit int64) (int64, error) {
	n, ok := num.ParseInt(arg)
	if !ok || n < 0 || n > (c.Limits.StringBytes*8-1)/unit {
		return 0, errOffset
	}
	return n * unit, nil
}

func bitAt(data []byte, offset int64) byte {
	if offset>>3 >= int64(len(data)) {
		return 0
	}
	return data[offset>>3] >> (7 - offset&7) & 1
}

func cmdGetbit(c *engine.Call) error {
	offset, err := offsetArg(c, c.Args[2], 1)
	if err != nil {
		return err
	}
	k, err := c.Read(c.Args[1], engine.String)
	if err == nil {
		c.Reply.Int(int(bitAt(k.Bytes, offset)))
	}
	return err
}

func cmdSetbit(c *engine.Call) error {
	offset, err := offsetArg(c, c.Args[2], 1)
	if err != nil {
		return err
	}
	if string(c.Args[3]) != "0" && string(c.Args[3]) != "1" {
		return engine.Error("ERR bit is not an integer or out of range")
	}
	k, err := c.Write(c.Args[1], engine.String)
	if err != nil {
		return err
	}
	grows := int(offset>>3) >= len(k.Bytes)
	str.Extend(k, int(offset>>3)+1)
	old := bitAt(k.Bytes, offset)
	if c.Reply.Int(int(old)); old != c.Args[3][0]-'0' {
		k.Bytes[offset>>3] ^= 0x80 >> (offset & 7)
		k.Changed()
	} else if !grows {
		return nil
	}
	k.Notify(engine.StringEvent, "setbit")
	return nil
}

// extent is "[start [end [BYTE|BIT]]]".
type extent struct {
	start, end int64
	// unit is the bits that start and end count in.
	unit int64
}

func parseUnit(args [][]byte) (int64, error) {
	switch {
	case len(args) < 3 || engine.Is(args[2], "byte"):
		return 8, nil
	case engine.Is(args[2], "bit"):
		return 1, nil
	}
	return 0, engine.ErrSyntax
}

// bits returns the half-open range of bits that the extent covers.
func (e extent) bits(data []byte) (from, to int64) {
	length := int64(len(data)) * 8 / e.unit
	first, last := engine.Ranks(e.start, max(e.end, -length), int(length))
	return int64(first) * e.unit, int64(last) * e.unit
}

func cmdBitcount(c *engine.Call) (err error) {
	e, args := extent{0, -1, 8}, c.Args[2:]
	if len(args) == 1 || len(args) > 3 {
		return engine.ErrSyntax
	}
	if len(args) > 0 {
		if e.start, err = engine.Int(args[0]); err != nil {
			return err
		}
		if e.end, err = engine.Int(args[1]); err != nil {
			return err
		}
		if e.unit, err = parseUnit(args); err != nil {
			return err
		}
	}
	k, err := c.Read(c.Args[1], engine.String)
	if err != nil {
		return err
	}
	if from, to := e.bits(k.Bytes); from < to && (e.start >= 0 || e.start <= e.end || e.end >= 0) {
		c.Reply.Int(count(k.Bytes, from, to))
	} else {
		c.Reply.Int(0)
	}
	return nil
}

func count(data []byte, from, to int64) (ones int) {
	data = data[from>>3 : (to+7)>>3]
	ones -= bits.OnesCount8(data[0]&^(0xff>>(from&7))) + bits.OnesCount8(data[len(data)-1]&(1<<(-to&7)-1))
	for len(data) >= blockBytes {
		run := min(len(data)&^(blockBytes-1), runBytes)
		ones, data = ones+countBlocks(data[:run]), data[run:]
	}
	ones, data = ones+countWords(data), data[len(data)&^31:]
	for _, b := range data {
		ones += bits.OnesCount8(b)
	}
	return ones
}

func cmdBitpos(c *engine.Call) error {
	wanted, err := engine.Int(c.Args[2])
	if err != nil {
		return err
	}
	if wanted != 0 && wanted != 1 {
		return engine.Error("ERR The bit argument must be 1 or 0.")
	}
	e, args := extent{0, -1, 8}, c.Args[3:]
	if len(args) > 3 {
		return engine.ErrSyntax
	}
	if len(args) > 0 {
		e.start, err = engine.Int(args[0])
	}
	if err == nil {
		e.unit, err = parseUnit(args)
	}
	if err == nil && len(args) > 1 {
		e.end, err = engine.Int(args[1])
	}
	if err != nil {
		return err
	}
	k, err := c.Read(c.Args[1], engine.String)
	if err != nil || !k.Exists() {
		c.Reply.Int64(-wanted)
		return err
	}
	from, to := e.bits(k.Bytes)
	at := find(k.Bytes, byte(wanted), from, to)
	// With no end given, the zeros past the string count.
	if at == to && (wanted == 1 || len(args) > 1 || from == to) {
		at = -1
	}
	c.Reply.Int64(at)
	return nil
}

// find returns to if there is no such bit.
func find(data []byte, wanted byte, from, to int64) int64 {
	for skip := -uint64(wanted ^ 1); from < to && bitAt(data, from) != wanted; {
		for from++; from&7 == 0 && from+8*blockBytes <= to && *(*block)(data[from>>3:]) == uniform[wanted^1]; {
			from += 8 * blockBytes
		}
		for from&7 == 0 && from+64 <= to && binary.NativeEndian.Uint64(data[from>>3:]) == skip {
			from += 64
		}
	}
	return from
}
