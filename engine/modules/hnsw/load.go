package hnsw

import (
	"cmp"
	"errors"
	"slices"
)

// ErrGraph refuses links that no index could have had.
var ErrGraph = errors.New("the links of the graph are inconsistent")

// SetLinks links the nodes that Append added. lists has each node's neighbours in turn, in each of its layers
// from 0 up. They need not be trusted. A node with too many loses those that have the most links themselves.
func (x *Index) SetLinks(lists [][]ID) error {
	first, total := make([]int, x.Len()+1), 0
	for id := range ID(x.Len()) {
		first[id+1] = first[id] + x.Level(id) + 1
	}
	if first[x.Len()] != len(lists) {
		return ErrGraph
	}
	for _, links := range lists {
		total += len(links)
	}
	sorted, store := make([][]ID, len(lists)), make([]ID, 0, total)
	for i, links := range lists {
		store = append(store, links...)
		sorted[i] = store[len(store)-len(links):]
		slices.Sort(sorted[i])
		if len(slices.Compact(sorted[i])) != len(links) {
			return ErrGraph
		}
	}
	for id := range ID(x.Len()) {
		for layer, links := range lists[first[id]:first[id+1]] {
			for _, to := range links {
				if to == id || int(to) >= x.Len() || first[to]+layer >= first[to+1] {
					return ErrGraph
				}
				if _, mutual := slices.BinarySearch(sorted[first[to]+layer], id); !mutual {
					return ErrGraph
				}
			}
		}
	}

	type link struct {
		low, high ID
		layer     int
	}
	dropped := map[link]bool{}
	for id := range ID(x.Len()) {
		for layer, links := range sorted[first[id]:first[id+1]] {
			if len(links) <= x.MaxLinks(layer) {
				continue
			}
			slices.SortStableFunc(links, func(a, b ID) int {
				return cmp.Compare(len(lists[first[a]+layer]), len(lists[first[b]+layer]))
			})
			for _, to := range links[x.MaxLinks(layer):] {
				dropped[link{min(id, to), max(id, to), layer}] = true
			}
		}
	}
	for id := range ID(x.Len()) {
		for layer, links := range lists[first[id]:first[id+1]] {
			kept := x.Links(id, layer)
			for _, to := range links {
				if len(dropped) == 0 || !dropped[link{min(id, to), max(id, to), layer}] {
					kept = append(kept, to)
				}
			}
			x.setLinks(id, layer, kept)
		}
	}
	return nil
}
