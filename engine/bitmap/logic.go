package bitmap

import (
	"encoding/binary"
	"slices"
	"strings"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/collection"
	"github.com/shoal/shoal/internal/piecewise"
)

var logicCommands = []engine.Command{
	{Name: "bitop", Arity: -4, Flags: collection.Grows, Run: cmdBitop,
		Keys:   []engine.KeySpec{engine.KeyAt(2, engine.OW|engine.Update), engine.KeyRange(3, -1, 1, engine.RO|engine.Access)},
		Syntax: "AND|OR|XOR|NOT|DIFF|DIFF1|ANDOR|ONE destination key [key ...]", Summary: "Combines strings bit by bit, and stores the result."},
}

// The sources are combined a block at a time, which stays in the cache.
const blockWords = 128

type block [blockWords]uint64

func (b *block) read(source []byte, at int) {
	source = source[min(at, len(source)):]
	if len(source) < blockWords*8 {
		var padded [blockWords * 8]byte
		source = append(padded[:0], source...)[:len(padded)]
	}
	for i := range b {
		b[i] = binary.NativeEndian.Uint64(source[i*8:])
	}
}

// tally sums up the sources after the first, for each bit.
type tally struct{ some, all, odd, twice block }

func (t *tally) add(b *block) {
	for i, word := range b {
		t.twice[i] |= t.some[i] & word
		t.some[i] |= word
		t.all[i] &= word
		t.odd[i] ^= word
	}
}

type operator struct {
	name                string
	leastKeys, mostKeys int
	combine             func(first uint64, rest *tally, i int) uint64
}

var operators = []operator{
	{"and", 1, 0, func(x uint64, t *tally, i int) uint64 { return x & t.all[i] }},
	{"or", 1, 0, func(x uint64, t *tally, i int) uint64 { return x | t.some[i] }},
	{"xor", 1, 0, func(x uint64, t *tally, i int) uint64 { return x ^ t.odd[i] }},
	{"not", 1, 1, func(x uint64, _ *tally, _ int) uint64 { return ^x }},
	{"diff", 2, 0, func(x uint64, t *tally, i int) uint64 { return x &^ t.some[i] }},
	{"diff1", 2, 0, func(x uint64, t *tally, i int) uint64 { return t.some[i] &^ x }},
	{"andor", 2, 0, func(x uint64, t *tally, i int) uint64 { return x & t.some[i] }},
	{"one", 1, 0, func(x uint64, t *tally, i int) uint64 { return (x ^ t.some[i]) &^ t.twice[i] }},
}

func (op operator) apply(sources [][]byte, size int) []byte {
	result := make([]byte, size+blockWords*8)
	var first, other block
	for at := 0; at < size; at += blockWords * 8 {
		var rest tally
		for i := range rest.all {
			rest.all[i] = ^uint64(0)
		}
		for _, source := range sources[1:] {
			other.read(source, at)
			rest.add(&other)
		}
		first.read(sources[0], at)
		for i, word := range first {
			binary.NativeEndian.PutUint64(result[at+i*8:], op.combine(word, &rest, i))
		}
	}
	return result[:size]
}

func cmdBitop(c *engine.Call) error {
	i := slices.IndexFunc(operators, func(op operator) bool { return engine.Is(c.Args[1], op.name) })
	if i < 0 {
		return engine.ErrSyntax
	}
	op, names := operators[i], c.Args[3:]
	if len(names) < op.leastKeys {
		return engine.Errorf("ERR BITOP %s must be called with at least two source keys.", strings.ToUpper(op.name))
	}
	if op.mostKeys != 0 && len(names) > op.mostKeys {
		return engine.Error("ERR BITOP NOT must be called with a single source key.")
	}
	sources, size := make([][]byte, len(names)), 0
	for i, name := range names {
		k, err := c.Read(name, engine.String)
		if err != nil {
			return err
		}
		sources[i], size = k.Bytes, max(size, len(k.Bytes))
		k.Close()
	}
	result := op.apply(sources, size)
	k := c.WriteAny(c.DB, c.Args[2])
	k.Store(engine.StringEvent, "set", func() {
		if size > 0 {
			piecewise.Copy(k.Create(engine.String, engine.Edited, size), result)
		}
	})
	c.Reply.Int(size)
	return nil
}
