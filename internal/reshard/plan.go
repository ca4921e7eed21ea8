package reshard

import (
	"cmp"
	"slices"

	"github.com/shoal/shoal/internal/hashslot"
	"github.com/shoal/shoal/internal/remote"
)

// tolerance is the part of its share by which a shard's memory may be over before any of it moves.
const tolerance = 50

// pairing makes a spare the replica of a new shard's primary.
type pairing struct{ replica, primary remote.Member }

// move is all the slots that go from one shard to another.
type move struct {
	from, to *shard
	slots    []int
}

// group returns the shards that are to serve, with as many new ones as the spares can
// staff. It finishes those that were begun first, and spreads each over failure domains.
func (l *layout) group(replicas int, domainOf func(remote.Member) string) (shards []*shard, pairings []pairing, spares []*shard) {
	shards = l.serving()
	idle := slices.DeleteFunc(slices.Clone(l.shards), func(s *shard) bool { return len(s.slots) > 0 || s.primary.Failed })
	slices.SortStableFunc(idle, func(a, b *shard) int { return cmp.Compare(len(b.replicas), len(a.replicas)) })
	domains := map[string]string{}
	for _, s := range idle {
		for _, member := range append(slices.Clone(s.replicas), s.primary) {
			domains[member.ID] = domainOf(member)
		}
	}
	for len(idle) > 0 {
		s := idle[0]
		free := slices.DeleteFunc(slices.Clone(idle[1:]), func(other *shard) bool { return len(other.replicas) > 0 })
		if idle = idle[1:]; len(s.replicas)+len(free) < replicas {
			spares = append(spares, s)
			continue
		}
		for members := append(slices.Clone(s.replicas), s.primary); len(members) <= replicas; {
			neighbours := func(spare *shard) int {
				return len(slices.DeleteFunc(slices.Clone(members), func(m remote.Member) bool { return domains[m.ID] != domains[spare.primary.ID] }))
			}
			best := slices.MinFunc(free, func(a, b *shard) int { return neighbours(a) - neighbours(b) })
			taken := func(other *shard) bool { return other == best }
			free, idle = slices.DeleteFunc(free, taken), slices.DeleteFunc(idle, taken)
			members, pairings = append(members, best.primary), append(pairings, pairing{best.primary, s.primary})
		}
		shards = append(shards, s)
	}
	return shards, pairings, spares
}

// weights returns what is to be evened out. By memory, empty slots still count for a little.
func (l *layout) weights(byMemory bool) (weights [hashslot.Count]int64) {
	for slot := range weights {
		if weights[slot] = 1; byMemory {
			weights[slot] += l.bytes[slot]
		}
	}
	return weights
}

// balance evens out the weights over shards, moving runs of slots so that ranges stay
// few. With drained, a shard that is not among them, it moves only that one's slots.
func balance(shards []*shard, drained *shard, weights *[hashslot.Count]int64, byMemory bool) (moves []*move) {
	var total int64
	for _, weight := range weights {
		total += weight
	}
	surplus := map[*shard]int64{}
	for _, s := range shards {
		for _, slot := range s.slots {
			surplus[s] += weights[slot]
		}
	}
	// What does not divide evenly stays with the heaviest.
	count, lighter := int64(len(shards)), func(a, b *shard) int { return cmp.Compare(surplus[a], surplus[b]) }
	donors := slices.SortedStableFunc(slices.Values(shards), func(a, b *shard) int { return lighter(b, a) })
	for i, s := range donors {
		surplus[s] -= (total + count - 1 - int64(i)) / count
	}
	if drained != nil {
		donors = []*shard{drained}
	}
	for _, from := range donors {
		if byMemory && from != drained && surplus[from] <= total/count/tolerance {
			continue
		}
		var to *shard
		for _, slot := range slices.Backward(from.slots) {
			weight := weights[slot]
			if to == nil || -2*surplus[to] < weight {
				to = slices.MinFunc(shards, lighter)
			}
			if from != drained && (2*surplus[from] < weight || surplus[from]-surplus[to] <= weight) {
				continue
			}
			surplus[from], surplus[to] = surplus[from]-weight, surplus[to]+weight
			i := slices.IndexFunc(moves, func(m *move) bool { return m.from == from && m.to == to })
			if i < 0 {
				i, moves = len(moves), append(moves, &move{from: from, to: to})
			}
			moves[i].slots = append(moves[i].slots, slot)
		}
	}
	for _, m := range moves {
		slices.Reverse(m.slots)
	}
	return moves
}

// size adds up some slots.
func (l *layout) size(slots []int) (keys, bytes int64) {
	for _, slot := range slots {
		keys, bytes = keys+l.keys[slot], bytes+l.bytes[slot]
	}
	return keys, bytes
}

// batches cuts slots into migrations that are short to repeat, and show progress.
func (l *layout) batches(slots []int) (batches [][]int) {
	const batchKeys, batchBytes = 200_000, 256 << 20
	for len(slots) > 0 {
		n := 0
		for keys, bytes := int64(0), int64(0); n < len(slots) && keys < batchKeys && bytes < batchBytes; n++ {
			keys, bytes = keys+l.keys[slots[n]], bytes+l.bytes[slots[n]]
		}
		batches, slots = append(batches, slots[:n]), slots[n:]
	}
	return batches
}

func rangesOf(slots []int) (ranges [][2]int) {
	for _, slot := range slots {
		if last := len(ranges) - 1; last >= 0 && ranges[last][1] == slot-1 {
			ranges[last][1] = slot
		} else {
			ranges = append(ranges, [2]int{slot, slot})
		}
	}
	return ranges
}
