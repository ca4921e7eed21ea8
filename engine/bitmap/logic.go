package bitmap

import (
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

// blockAt views a part of a source, or pads a copy of its end with zeros.
func blockAt(source []byte, at int, padded *block) *block {
	if source = source[min(at, len(source)):]; len(source) >= blockBytes {
		return (*block)(source)
	}
	clear(padded[copy(padded[:], source):])
	return padded
}

type operator struct {
	name                string
	leastKeys, mostKeys int
	// fold combines the sources after the first, and last puts the first and that together.
	fold, last gate
}

var operators = []operator{
	{"and", 1, 0, and, and},
	{"or", 1, 0, or, or},
	{"xor", 1, 0, xor, xor},
	{"not", 1, 1, nil, nil},
	{"diff", 2, 0, or, andNot},
	{"diff1", 2, 0, or, func(to, first, rest *block) { andNot(to, rest, first) }},
	{"andor", 2, 0, or, and},
	{"one", 1, 0, nil, nil},
}

// apply needs a buffer of size and three more blocks.
func (op operator) apply(buffer []byte, sources [][]byte, size int) []byte {
	padded, spare, result := (*block)(buffer), (*block)(buffer[blockBytes:]), buffer[2*blockBytes:]
	for at := 0; at < size; at += blockBytes {
		switch to := (*block)(result[at:]); {
		case op.name == "not":
			xor(to, blockAt(sources[0], at, padded), &uniform[1])
		case op.name == "one":
			var twice, both block
			clear(to[:])
			for _, source := range sources {
				next := blockAt(source, at, padded)
				and(&both, to, next)
				or(&twice, &twice, &both)
				or(to, to, next)
			}
			andNot(to, to, &twice)
		case len(sources) == 1:
			*to = *blockAt(sources[0], at, padded)
		default:
			rest := blockAt(sources[1], at, spare)
			for _, source := range sources[2:] {
				op.fold(spare, rest, blockAt(source, at, padded))
				rest = spare
			}
			op.last(to, blockAt(sources[0], at, padded), rest)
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
	buffer := slices.Grow(c.Scratch[:0], size+3*blockBytes)[:size+3*blockBytes]
	result := op.apply(buffer, sources, size)
	c.Recycle(buffer)
	k := c.WriteAny(c.DB, c.Args[2])
	if held := k.Held(); size > 0 {
		piecewise.Copy(k.Create(engine.String, engine.Edited, size), result)
		k.NotifyReplaced(held)
		k.Notify(engine.StringEvent, "set")
	} else {
		k.Store(engine.StringEvent, "set", func() {})
	}
	c.Reply.Int(size)
	return nil
}
