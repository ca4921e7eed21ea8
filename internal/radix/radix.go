// Package radix sorts by a number, with far fewer mispredicted branches than comparing takes.
package radix

import (
	"math"
	"math/bits"
	"slices"
)

// entry stands for an item. Keys are ordered as the numbers are.
type entry struct {
	key   uint64
	index int
}

// Sort orders items by their numbers, none of them NaN, and those with equal ones by tie.
func Sort[T any](items []T, number func(*T) float64, tie func(a, b T) int) {
	var few [256]entry
	room := slices.Grow(few[:0], 2*len(items))[:2*len(items)]
	entries := room[:len(items)]
	for i := range items {
		entries[i] = entry{keyOf(number(&items[i])), i}
	}
	sortEntries(entries, room[len(items):])
	for start := range entries {
		first, at := items[start], start
		for from := entries[at].index; from != start; from = entries[at].index {
			items[at], entries[at].index, at = items[from], at, from
		}
		items[at], entries[at].index = first, at
	}
	for from, to := 0, 1; from < len(entries); to++ {
		if to == len(entries) || entries[to].key != entries[from].key {
			if to-from > 1 {
				slices.SortFunc(items[from:to], tie)
			}
			from = to
		}
	}
}

func keyOf(number float64) uint64 {
	const sign = 1 << 63
	raw := math.Float64bits(number)
	if raw&sign != 0 {
		return -raw // Which makes the two zeros equal.
	}
	return raw | sign
}

// sortEntries deals the entries into piles by the first eight bits of their range.
func sortEntries(entries, spare []entry) {
	const fewEntries = 24
	if len(entries) <= fewEntries {
		insertionSort(entries)
		return
	}
	least, most := entries[0].key, entries[0].key
	for _, e := range entries {
		least, most = min(least, e.key), max(most, e.key)
	}
	if least == most {
		return
	}
	shift := uint(max(0, bits.Len64(most-least)-8))
	var ends [256]int
	for _, e := range entries {
		ends[uint8((e.key-least)>>shift)]++
	}
	start, largest := 0, 0
	for pile, size := range &ends {
		ends[pile], start, largest = start, start+size, max(largest, size)
	}
	for _, e := range entries {
		end := &ends[uint8((e.key-least)>>shift)]
		spare[*end] = e
		*end++
	}
	if copy(entries, spare); largest <= fewEntries {
		insertionSort(entries)
		return
	}
	start = 0
	for _, end := range &ends {
		sortEntries(entries[start:end], spare[start:end])
		start = end
	}
}

func insertionSort(entries []entry) {
	for i, e := range entries {
		for ; i > 0 && entries[i-1].key > e.key; i-- {
			entries[i] = entries[i-1]
		}
		entries[i] = e
	}
}
