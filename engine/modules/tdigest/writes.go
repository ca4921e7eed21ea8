package tdigest

import (
	"cmp"
	"math"
	"slices"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/engine/extension"
	"github.com/shoal/shoal/engine/modules/sketch"
)

func init() {
	sketch.Register("tdigest", append([]engine.Command{
		{Name: "tdigest.create", Arity: -2, Flags: sketch.Writes | engine.Fast, Keys: sketch.Added, Run: cmdCreate,
			Syntax: "key [COMPRESSION compression]", Summary: "Creates a t-digest."},
		{Name: "tdigest.add", Arity: -3, Flags: sketch.Writes, Keys: sketch.Added, Run: cmdAdd,
			Syntax: "key value [value ...]", Summary: "Adds observations to a t-digest."},
		{Name: "tdigest.reset", Arity: 2, Flags: sketch.Writes | engine.Fast, Keys: engine.OneKey(engine.RW | engine.Delete), Run: cmdReset,
			Syntax: "key", Summary: "Empties a t-digest."},
		{Name: "tdigest.merge", Arity: -4, Flags: sketch.Writes, Keys: sketch.Merged, Run: cmdMerge,
			Syntax: "destination numkeys source [source ...] [COMPRESSION compression] [OVERRIDE]", Summary: "Merges t-digests into one."},
	}, readCommands...))
}

const (
	defaultCompression, maxCompression = 100, 10_000_000

	errMissing  engine.Error = "ERR T-Digest: key does not exist"
	errKeyword  engine.Error = "ERR T-Digest: wrong keyword"
	errOverflow engine.Error = "ERR T-Digest: overflow detected"
	errNoRoom   engine.Error = "ERR T-Digest: allocation failed"
)

const missing = sketch.Missing(errMissing)

// parseCompression refuses a digest that would not fit once it is full.
func parseCompression(c *engine.Call, arg []byte, noRoom engine.Error) (uint32, error) {
	n, err := sketch.Int(arg, 1, math.MaxInt64,
		"ERR T-Digest: error parsing compression parameter", "ERR T-Digest: compression parameter needs to be a positive integer")
	if err == nil && (n > maxCompression || c.Reserve(int64(capacity(uint32(n)))*nodeBytes) != nil) {
		err = noRoom
	}
	return uint32(n), err
}

func cmdCreate(c *engine.Call) error {
	if len(c.Args) != 2 && len(c.Args) != 4 {
		return engine.ErrArity(c.Command.Name)
	}
	k, err := c.Write(c.Args[1], digests)
	if err != nil || k.Exists() {
		return cmp.Or[error](err, engine.Error("ERR T-Digest: key already exists"))
	}
	compression := uint32(defaultCompression)
	if len(c.Args) == 4 {
		if !engine.Is(c.Args[2], "compression") {
			return errKeyword
		}
		if compression, err = parseCompression(c, c.Args[3], errNoRoom); err != nil {
			return err
		}
	}
	store(k, empty(compression), nil)
	return sketch.Done(c, k)
}

func cmdReset(c *engine.Call) error {
	k, err := missing.Check(c.Write(c.Args[1], digests))
	if err != nil {
		return err
	}
	d := digestOf(k.Value)
	block := d.Block
	*d = empty(d.compression)
	d.Block = block
	return sketch.Done(c, k)
}

func cmdAdd(c *engine.Call) error {
	k, err := missing.Check(c.Write(c.Args[1], digests))
	if err != nil {
		return err
	}
	values := make([]float64, 0, 8)
	for _, arg := range c.Args[2:] {
		value, ok := extension.ParseFloat(arg)
		if !ok {
			return engine.Error("ERR T-Digest: error parsing val parameter")
		}
		if !isFinite(value) {
			return engine.Error("ERR T-Digest: val parameter needs to be a finite number")
		}
		if value == 0 {
			value = 0 // Sorting does not tell -0 from it.
		}
		values = append(values, value)
	}
	d := digestOf(k.Value)
	if d.weight+float64(len(values)) >= maxWeight {
		return errOverflow
	}
	if most := min(int(d.count)+len(values), capacity(d.compression)-1); most*nodeBytes > int(d.Len) && c.Reserve(int64(d.grownBytes(most))) != nil {
		return errNoRoom
	}
	for _, value := range values {
		d.add(k.Arena, value)
	}
	return sketch.Done(c, k)
}

func cmdMerge(c *engine.Call) error {
	const noRoom = "ERR T-Digest: allocation of destination digest failed"
	k, err := c.Write(c.Args[1], digests)
	if err != nil {
		return err
	}
	count, err := sketch.Int(c.Args[2], 1, math.MaxInt64, "ERR T-Digest: error parsing numkeys", "ERR T-Digest: numkeys needs to be a positive integer")
	if err != nil {
		return err
	}
	if count > int64(len(c.Args)-3) {
		return engine.ErrArity(c.Command.Name)
	}
	names, compression, keeps := c.Args[3:3+count], uint32(0), k.Exists()
	for options := c.Args[3+count:]; len(options) > 0; options = options[1:] {
		switch {
		case engine.Is(options[0], "override"):
			keeps = false
		case !engine.Is(options[0], "compression"):
			return errKeyword
		case len(options) == 1:
			return engine.ErrArity(c.Command.Name)
		default:
			options = options[1:]
			if compression, err = parseCompression(c, options[0], noRoom); err != nil {
				return err
			}
		}
	}
	if keeps {
		names, compression = append(slices.Clone(names), c.Args[1]), cmp.Or(compression, digestOf(k.Value).compression)
	}
	sources, err := sourcesOf(c, names)
	if err != nil {
		return err
	}
	sum, nodeCount := empty(0), 0
	for _, s := range sources {
		d := digestOf(s.Value)
		sum.least, sum.most, sum.weight = min(sum.least, d.least), max(sum.most, d.most), sum.weight+float64(d.weight*float64(s.times))
		sum.compression, nodeCount = max(sum.compression, d.compression), nodeCount+int(d.count)*s.copies()
	}
	if sum.weight >= maxWeight {
		return errOverflow
	}
	if c.Reserve(int64(nodeCount)*nodeBytes) != nil {
		return engine.Error(noRoom)
	}
	sum.compression, sum.compressions = cmp.Or(compression, sum.compression), 1
	nodes := gather(sources, nodeCount)
	store(k, sum, compress(nodes[:0], nodes, sum.weight, sum.compression))
	return sketch.Done(c, k)
}

// source is a digest, and how often a merge names it.
type source struct {
	engine.Value
	times int
}

// copies is how many of each node a merge takes. Beyond a few it takes one heavier, and so costs no more than its data.
func (s source) copies() int {
	if s.times > 4 {
		return 1
	}
	return s.times
}

func sourcesOf(c *engine.Call, names [][]byte) (sources []source, _ error) {
	places := map[string]int{}
	for _, name := range names {
		if at, known := places[string(name)]; known {
			sources[at].times++
			continue
		}
		k, err := missing.Check(c.Read(name, digests))
		if err != nil {
			return nil, err
		}
		places[string(name)], sources = len(sources), append(sources, source{k.Value, 1})
	}
	return sources, nil
}

// gather returns the sources' nodes in order.
func gather(sources []source, count int) []node {
	nodes := make([]node, 0, count)
	for _, s := range sources {
		for _, n := range digestOf(s.Value).nodes(s.Arena) {
			for range s.copies() {
				nodes = append(nodes, node{n.mean, n.weight * float64(s.times/s.copies())})
			}
		}
	}
	slices.SortFunc(nodes, func(a, b node) int { return cmp.Or(byMean(a, b), cmp.Compare(a.weight, b.weight)) })
	return nodes
}
