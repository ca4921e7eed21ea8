package hyperloglog

import (
	"encoding/binary"
	"math"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/collection"
)

// Commands are all of the package's.
var Commands = engine.Family(engine.InHyperLogLog, []engine.Command{
	{Name: "pfadd", Arity: -2, Flags: collection.GrowsFast, Keys: collection.Inserts, Run: cmdPfadd,
		Syntax: "key [element ...]", Summary: "Adds elements to a HyperLogLog."},
	{Name: "pfcount", Arity: -2, Flags: collection.Reads | engine.MayReplicate, Keys: []engine.KeySpec{engine.KeyRange(1, -1, 1, engine.RW|engine.Access)}, Run: cmdPfcount,
		Syntax: "key [key ...]", Summary: "Estimates how many different elements the HyperLogLogs have seen."},
	{Name: "pfmerge", Arity: -2, Flags: collection.Grows, Run: cmdPfmerge,
		Keys:   []engine.KeySpec{engine.KeyAt(1, engine.RW|engine.Access|engine.Insert), engine.KeyRange(2, -1, 1, engine.RO|engine.Access)},
		Syntax: "destination [key ...]", Summary: "Adds HyperLogLogs to another."},
})

func open(name []byte, lookup func([]byte, engine.Type) (*engine.Key, error)) (*engine.Key, error) {
	k, err := lookup(name, engine.String)
	if err == nil && k.Exists() && !isSketch(k.Bytes) {
		err = errNotSketch
	}
	return k, err
}

// sparseLimit does not bind a log, whose writer may have had another setting.
// That writer logs the whole sketch when it turns dense.
func sparseLimit(c *engine.Call) int {
	if c.Expiry == engine.Ignore {
		return math.MaxInt
	}
	return c.Limits.SparseBytes
}

func logIfTurnedDense(c *engine.Call, k *engine.Key, wasSparse bool) {
	if wasSparse && k.Bytes[encodingAt] == dense {
		c.Effect("SET", k.Name(), k.Bytes, []byte("KEEPTTL"))
	}
}

func cmdPfadd(c *engine.Call) error {
	k, err := open(c.Args[1], c.Write)
	if err != nil {
		return err
	}
	changed := !k.Exists()
	if changed {
		create(k)
	}
	wasSparse := k.Bytes[encodingAt] == sparse
	if wasSparse && len(c.Args) > 2 && eachRun(k.Bytes, func(int, run) {}) != nil {
		return errCorrupt
	}
	for _, element := range c.Args[2:] {
		index, rank := locate(element)
		changed = raise(k, index, rank, sparseLimit(c)) || changed
	}
	if c.Reply.Flag(changed); changed {
		markStale(k)
		k.Notify(engine.StringEvent, "pfadd")
		logIfTurnedDense(c, k, wasSparse)
	}
	return nil
}

// union also reports whether any of the sketches is dense.
func union(c *engine.Call, names [][]byte, all *registers) (anyDense bool, err error) {
	for _, name := range names {
		k, err := open(name, c.Read)
		if err == nil && k.Exists() {
			anyDense, err = anyDense || k.Bytes[encodingAt] == dense, all.merge(k.Bytes)
		}
		if k.Close(); err != nil {
			return false, err
		}
	}
	return anyDense, nil
}

func cmdPfcount(c *engine.Call) error {
	if len(c.Args) > 2 {
		return countUnion(c)
	}
	k, err := open(c.Args[1], c.Read)
	if err != nil || !k.Exists() {
		c.Reply.Int(0)
		return err
	}
	count := cache(k.Bytes)
	if count&staleBit != 0 {
		if count, err = recount(c, k); err != nil {
			return err
		}
	}
	c.Reply.Int64(int64(count))
	return nil
}

// recount keeps the estimate in the string, on a node that may change it.
func recount(c *engine.Call, k *engine.Key) (uint64, error) {
	var all registers
	if err := all.merge(k.Bytes); err != nil {
		return 0, err
	}
	count := all.estimate()
	if c.Expiry != engine.Hide {
		k = c.WriteAny(c.DB, k.Name())
		binary.LittleEndian.PutUint64(k.Bytes[cacheAt:], count)
		k.Changed()
		c.Effect("SETRANGE", k.Name(), c.Digits(cacheAt), k.Bytes[cacheAt:headerBytes])
	}
	return count, nil
}

func countUnion(c *engine.Call) error {
	var all registers
	_, err := union(c, c.Args[1:], &all)
	c.Reply.Int64(int64(all.estimate()))
	return err
}

func cmdPfmerge(c *engine.Call) error {
	var all registers
	anyDense, err := union(c, c.Args[1:], &all)
	if err != nil {
		return err
	}
	k := c.WriteAny(c.DB, c.Args[1])
	if !k.Exists() {
		create(k)
	}
	if anyDense {
		toDense(k, &all)
	}
	for index := 0; index < registerCount && !anyDense; index++ {
		if rank := all[index]; rank > 0 {
			raise(k, index, rank, sparseLimit(c))
		}
	}
	markStale(k)
	k.Notify(engine.StringEvent, "pfadd")
	logIfTurnedDense(c, k, !anyDense)
	c.Reply.OK()
	return nil
}
