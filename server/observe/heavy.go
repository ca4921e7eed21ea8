package observe

import (
	"cmp"
	"maps"
	"slices"
)

// Heavy finds the names with the most weight in a stream, in bounded memory.
// It is not safe for concurrent use.
//
// When its table fills, every weight falls by the median and those that reach
// zero go (Misra and Gries's summary, a batch at a time). A name's count is
// thus never too high, and too low by at most 2/heavyNames of all the weight.
type Heavy struct {
	names map[string]*heavyWeight
	bytes int
}

type heavyWeight struct {
	// seen is all since the name last entered, and left what the falls leave of it.
	seen, left int64
}

const heavyNames, heavyBytes = 4096, 16 << 20

// Weighed is a name and its weight.
type Weighed struct {
	Name   string
	Weight int64
}

// Add gives a name more weight.
func (h *Heavy) Add(name []byte, weight int64) {
	w := h.names[string(name)]
	if w == nil {
		if h.names == nil {
			h.names = map[string]*heavyWeight{}
		}
		if len(h.names) >= heavyNames || h.bytes > heavyBytes {
			h.thin()
		}
		w = new(heavyWeight)
		h.names[string(name)], h.bytes = w, h.bytes+len(name)
	}
	w.seen, w.left = w.seen+weight, w.left+weight
}

func (h *Heavy) thin() {
	weights := make([]int64, 0, len(h.names))
	for _, w := range h.names {
		weights = append(weights, w.left)
	}
	slices.Sort(weights)
	for name, w := range h.names {
		if w.left -= weights[len(weights)/2]; w.left <= 0 {
			delete(h.names, name)
			h.bytes -= len(name)
		}
	}
}

// Top returns up to count names, the heaviest first.
func (h *Heavy) Top(count int) (top []Weighed) {
	names := slices.SortedFunc(maps.Keys(h.names), func(a, b string) int {
		return cmp.Or(cmp.Compare(h.names[b].seen, h.names[a].seen), cmp.Compare(a, b))
	})
	for _, name := range names[:min(count, len(names))] {
		top = append(top, Weighed{name, h.names[name].seen})
	}
	return top
}
