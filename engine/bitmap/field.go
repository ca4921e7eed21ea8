package bitmap

import (
	"bytes"
	"slices"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/collection"
	"github.com/shoal/shoal/engine/str"
	"github.com/shoal/shoal/internal/num"
)

var fieldCommands = []engine.Command{
	{Name: "bitfield", Arity: -2, Flags: collection.Grows, Keys: engine.OneKeyAsAsked(engine.RW|engine.Access|engine.Update, fieldKeyFlags), Run: cmdBitfield,
		Syntax:  "key [GET type offset|SET type offset value|INCRBY type offset increment|OVERFLOW WRAP|SAT|FAIL ...]",
		Summary: "Reads and changes integers of any width at any bit."},
	{Name: "bitfield_ro", Arity: -2, Flags: collection.ReadsFast, Keys: collection.Accesses, Run: cmdBitfield,
		Syntax: "key [GET type offset ...]", Summary: "BITFIELD with only GET, which a replica can run."},
}

func fieldKeyFlags(args [][]byte) engine.KeyFlags {
	for args = args[2:]; len(args) > 0; {
		switch {
		case engine.Is(args[0], "get") && len(args) >= 3:
			args = args[3:]
		case engine.Is(args[0], "overflow") && len(args) >= 2:
			args = args[2:]
		default:
			return engine.RW | engine.Access | engine.Update
		}
	}
	return engine.RO | engine.Access
}

// field is an integer within a string.
type field struct {
	offset int64
	width  uint
	signed bool
}

// wrap cuts a number down to the field's width.
func (f field) wrap(n int64) int64 {
	if n <<= 64 - f.width; f.signed {
		return n >> (64 - f.width)
	}
	return int64(uint64(n) >> (64 - f.width))
}

func (f field) limits() (least, most int64) {
	if f.signed {
		return -1 << (f.width - 1), ^(-1 << (f.width - 1))
	}
	return 0, ^(-1 << f.width)
}

// pieces yields each byte that the field touches, with the bits that it has
// there, and how far the lowest of those is from the byte's and the field's ends.
func (f field) pieces(visit func(index int64, mask byte, inByte, inField uint)) {
	for at, left := f.offset, f.width; left > 0; {
		n := min(left, 8-uint(at&7))
		inByte := 8 - uint(at&7) - n
		left -= n
		visit(at>>3, byte(1<<n-1)<<inByte, inByte, left)
		at += int64(n)
	}
}

func (f field) read(data []byte) (n int64) {
	f.pieces(func(index int64, mask byte, inByte, inField uint) {
		if index < int64(len(data)) {
			n |= int64(data[index]&mask>>inByte) << inField
		}
	})
	return f.wrap(n)
}

func (f field) write(data []byte, n int64) {
	f.pieces(func(index int64, mask byte, inByte, inField uint) {
		data[index] = data[index]&^mask | byte(n>>inField)<<inByte&mask
	})
}

type verb int

const (
	get verb = iota
	set
	incrby
	overflow
)

type overflowRule int

const (
	wrap overflowRule = iota
	saturate
	fail
)

type step struct {
	field
	verb    verb
	rule    overflowRule
	operand int64
}

// result returns what a write leaves in the field, or false if it fails.
func (s *step) result(old int64) (int64, bool) {
	n, fits := s.operand, true
	// An unsigned field takes a negative value for a huge one.
	upward := n > 0 || s.verb == set && !s.signed
	if s.verb == incrby {
		n, fits = num.Add(old, s.operand)
	}
	switch least, most := s.limits(); {
	case fits && n >= least && n <= most || s.rule == wrap:
		return s.wrap(n), true
	case upward:
		return most, s.rule == saturate
	default:
		return least, s.rule == saturate
	}
}

func wordIndex(arg []byte, words ...string) int {
	return slices.IndexFunc(words, func(word string) bool { return engine.Is(arg, word) })
}

func parseField(c *engine.Call, kind, offset []byte) (f field, err error) {
	digits, signed := bytes.CutPrefix(kind, []byte("i"))
	digits, unsigned := bytes.CutPrefix(digits, []byte("u"))
	width, ok := num.ParseInt(digits)
	if signed == unsigned || !ok || width < 1 || width > 64 || width == 64 && unsigned {
		return f, engine.Error("ERR Invalid bitfield type. Use something like i16 u8. Note that u64 is not supported but i64 is.")
	}
	unit := int64(1)
	offset, inFields := bytes.CutPrefix(offset, []byte("#"))
	if inFields {
		unit = width
	}
	f.width, f.signed = uint(width), signed
	f.offset, err = offsetArg(c, offset, unit)
	return f, err
}

func parseSteps(c *engine.Call, steps []step) (_ []step, err error) {
	rule := wrap
	for args := c.Args[2:]; len(args) > 0; {
		v := verb(wordIndex(args[0], "get", "set", "incrby", "overflow"))
		if v < 0 || len(args) < [...]int{3, 4, 4, 2}[v] {
			return nil, engine.ErrSyntax
		}
		if v == overflow {
			if rule, args = overflowRule(wordIndex(args[1], "wrap", "sat", "fail")), args[2:]; rule < 0 {
				return nil, engine.Error("ERR Invalid OVERFLOW type specified")
			}
			continue
		}
		s := step{verb: v, rule: rule}
		if s.field, err = parseField(c, args[1], args[2]); err != nil {
			return nil, err
		}
		if args = args[3:]; v != get {
			if s.operand, err = engine.Int(args[0]); err != nil {
				return nil, err
			}
			args = args[1:]
		}
		steps = append(steps, s)
	}
	return steps, nil
}

func cmdBitfield(c *engine.Call) error {
	var buffer [8]step
	steps, err := parseSteps(c, buffer[:0])
	if err != nil {
		return err
	}
	size, lookup := 0, c.Read
	for _, s := range steps {
		if s.verb != get {
			size, lookup = max(size, int(s.offset+int64(s.width)+7)/8), c.Write
		}
	}
	if size > 0 && c.Command.Flags&engine.Write == 0 {
		return engine.Error("ERR BITFIELD_RO only supports the GET subcommand")
	}
	if size > engine.MaxStringBytes {
		return errOffset // The field starts within the longest string, but ends past it.
	}
	k, err := lookup(c.Args[1], engine.String)
	if err != nil {
		return err
	}
	grows, changed := size > len(k.Bytes), false
	if size > 0 {
		str.Extend(k, size)
	}
	c.Reply.Array(len(steps))
	for _, s := range steps {
		reply := s.read(k.Bytes)
		if s.verb != get {
			next, ok := s.result(reply)
			if !ok {
				c.Reply.Null()
				continue
			}
			if next != reply || grows {
				s.write(k.Bytes, next)
				changed = true
			}
			if s.verb == incrby {
				reply = next
			}
		}
		c.Reply.Int64(reply)
	}
	if changed {
		k.Changed()
		k.Notify(engine.StringEvent, "setbit")
	}
	return nil
}
