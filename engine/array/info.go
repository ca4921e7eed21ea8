package array

import "github.com/shoal/shoal/engine"

var infoCommands = []engine.Command{
	{Name: "arinfo", Arity: -2, Flags: engine.ReadOnly, Keys: readKey, Run: cmdInfo,
		Syntax: "key [FULL]", Summary: "Describes an array, and how its elements are spread."},
}

func cmdInfo(c *engine.Call) error {
	full := len(c.Args) > 2
	if full && (len(c.Args) > 3 || !engine.Is(c.Args[2], "full")) {
		return engine.ErrSyntax
	}
	a, err := read(c)
	if err != nil {
		return err
	}
	if a.count == 0 {
		return engine.ErrNoSuchKey
	}
	field := func(name string, n uint64) {
		c.Reply.BulkString(name)
		replyIndex(c.Reply, n)
	}
	average := func(name string, total, count uint64) {
		c.Reply.BulkString(name)
		c.Reply.Double(float64(total) / float64(max(count, 1)))
	}
	next, directory := a.next, 1
	if next > maxIndex {
		next = 0
	}
	if a.slices > 1 {
		directory = a.node(a.root).len()
	}
	if full {
		c.Reply.Map(12)
	} else {
		c.Reply.Map(7)
	}
	field("count", a.count)
	field("len", a.length())
	field("next-insert-index", next)
	field("slices", uint64(a.slices))
	field("directory-size", uint64(directory))
	field("super-dir-entries", 0) // The tree needs no second kind of directory.
	field("slice-size", sliceSize)
	if full {
		dense, sparse := a.census()
		field("dense-slices", dense.slices)
		field("sparse-slices", sparse.slices)
		average("avg-dense-size", dense.width, dense.slices)
		average("avg-dense-fill", dense.elements, dense.width)
		average("avg-sparse-size", sparse.elements, sparse.slices)
	}
	return nil
}

// spread sums up slices. A slice's width runs from its first element to its last.
type spread struct{ slices, elements, width uint64 }

// census sorts the slices by whether they hold more elements than Redis calls sparse.
func (a array) census() (dense, sparse spread) {
	const maxSparse = 10
	var first, last, elements uint64
	finish := func() {
		kind := &sparse
		if elements > maxSparse {
			kind = &dense
		}
		*kind, elements = spread{kind.slices + 1, kind.elements + elements, kind.width + last - first + 1}, 0
	}
	for index := range a.elements(everything) {
		if elements > 0 && index/sliceSize != first/sliceSize {
			finish()
		}
		if elements++; elements == 1 {
			first = index
		}
		last = index
	}
	finish()
	return dense, sparse
}
