// Package array is the array type and its commands.
//
// An array maps 64-bit indexes to strings. It is a radix tree of 64 branches a
// node, in which a node stores only the branches in use and a path without a
// fork is left out. So a lookup takes at most 11 steps, and a gap takes neither
// memory nor time. A leaf packs the elements of 64 neighbouring indexes.
package array

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/arena"
	"github.com/shoal/shoal/internal/num"
	"github.com/shoal/shoal/internal/rdb"
	"github.com/shoal/shoal/internal/resp"
)

// Type is the array.
var Type = engine.Register(definition{})

// Commands are all of the package's.
var Commands = engine.Family(engine.InArray, slices.Concat(
	readCommands, writeCommands, cursorCommands, aggregateCommands, grepCommands, infoCommands))

const (
	// maxIndex leaves room for an array's length in 64 bits.
	maxIndex = math.MaxUint64 - 1

	errIndex engine.Error = "ERR invalid array index"
)

var (
	readKey   = engine.OneKey(engine.RO | engine.Access)
	updateKey = engine.OneKey(engine.RW | engine.Update)
	deleteKey = engine.OneKey(engine.RW | engine.Delete)
)

// header is what an array's record holds.
type header struct {
	root arena.Ref
	// slices counts the runs of sliceSize indexes that hold an element.
	slices uint32
	count  uint64
	// next is where ARINSERT writes. Past maxIndex, it can write no more.
	next uint64
}

// array is a view that is valid until its key is resized or deleted.
type array struct {
	*header
	arena *arena.Arena
}

// missing stands in for a key that does not exist. It is never written.
var missing header

func arrayOf(v *engine.Value) array {
	if v.Bytes == nil {
		return array{&missing, v.Arena}
	}
	return array{arena.View[header](v.Bytes), v.Arena}
}

// read looks up the command's key.
func read(c *engine.Call) (array, error) {
	k, err := c.Read(c.Args[1], Type)
	if err != nil {
		return array{}, err
	}
	return arrayOf(&k.Value), nil
}

// edit returns the array of a key that is about to gain an element.
func edit(k *engine.Key) array {
	if k.Changed(); !k.Exists() {
		clear(k.Create(Type, 0, arena.SizeOf[header]()))
	}
	return arrayOf(&k.Value)
}

// parseCursor reads a number up to maxIndex+1.
func parseCursor(arg []byte) (uint64, error) {
	if n, ok := num.ParseInt(arg); ok && n >= 0 {
		return uint64(n), nil
	}
	// Redis also takes leading spaces and zeros, and a sign unless it makes the number negative.
	text := strings.TrimLeft(string(arg), " \t\n\v\f\r")
	digits, negative := strings.CutPrefix(text, "-")
	if !negative {
		digits = strings.TrimPrefix(text, "+")
	}
	n, err := strconv.ParseUint(digits, 10, 64)
	if err != nil || negative && n != 0 {
		return 0, errIndex
	}
	return n, nil
}

func parseIndex(arg []byte) (uint64, error) {
	index, err := parseCursor(arg)
	if index > maxIndex {
		return 0, errIndex
	}
	return index, err
}

// checkIndexes checks every step'th argument, so that checkedIndex may read them.
func checkIndexes(args [][]byte, step int) error {
	for i := 0; i < len(args); i += step {
		if _, err := parseIndex(args[i]); err != nil {
			return err
		}
	}
	return nil
}

func checkedIndex(arg []byte) uint64 {
	index, _ := parseIndex(arg)
	return index
}

// span is the indexes from low to high, both included, in one direction.
type span struct {
	low, high uint64
	backward  bool
}

var everything = span{high: maxIndex}

func between(start, end uint64) span { return span{min(start, end), max(start, end), start > end} }

// parseSpan reads the two arguments after the key.
func parseSpan(c *engine.Call) (span, error) {
	start, err := parseIndex(c.Args[2])
	if err != nil {
		return span{}, err
	}
	end, err := parseIndex(c.Args[3])
	return between(start, end), err
}

func parseLimit(arg []byte) (int64, error) {
	limit, err := engine.Int(arg)
	if err == nil && limit <= 0 {
		err = engine.Error("ERR LIMIT must be positive")
	}
	return limit, err
}

// replyIndex writes a number that may be too large for an integer reply.
func replyIndex(w *resp.Writer, index uint64) {
	if index <= math.MaxInt64 {
		w.Int64(int64(index))
	} else {
		w.BigNumber(strconv.AppendUint(nil, index, 10))
	}
}

type definition struct{}

func (definition) Name() string                                 { return "array" }
func (definition) Kind() rdb.Kind                               { return rdb.Array }
func (definition) Encoding(engine.Value, *engine.Limits) string { return "sliced-array" }
func (definition) Free(v engine.Value)                          { arrayOf(&v).remove(everything) }

func (definition) MemoryUsage(v engine.Value, samples int) int {
	if samples == 0 {
		samples = math.MaxInt
	}
	a := arrayOf(&v)
	if a.root == 0 {
		return 0
	}
	bytes, elements := a.measure(a.root, &samples)
	return int(float64(bytes) * (float64(a.count) / float64(elements)))
}

func (definition) Clone(to, from engine.Value) {
	a, source := arrayOf(&to), arrayOf(&from)
	a.root = a.clone(source, source.root)
}

func (definition) Save(b []byte, v engine.Value) []byte {
	a := arrayOf(&v)
	b = rdb.AppendArrayHead(b, a.count, a.next)
	for index, e := range a.elements(everything) {
		if e.isInteger() {
			b = rdb.AppendArrayInt(b, index, e.integer)
		} else {
			b = rdb.AppendArrayString(b, index, e.bytes)
		}
	}
	return b
}

func (definition) Load(k *engine.Key, from *rdb.Value, _ *engine.Limits) error {
	for item, ok := from.Next(); ok; item, ok = from.Next() {
		a := edit(k)
		a.set(from.ArrayIndex(), item.Member)
		a.next = from.ArrayCursor()
	}
	return nil
}
