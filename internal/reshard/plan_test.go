package reshard

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/shoal/shoal/internal/hashslot"
	"github.com/shoal/shoal/internal/remote"
)

func randomLayout(random *rand.Rand) *layout {
	l := new(layout)
	for i := range 2 + random.IntN(8) {
		l.shards = append(l.shards, &shard{primary: remote.Member{ID: strconv.Itoa(i)}})
	}
	owner := l.shards[0]
	for slot := range hashslot.Count {
		if random.IntN(2000) == 0 {
			owner = l.shards[random.IntN(len(l.shards))]
		}
		owner.slots = append(owner.slots, slot)
		l.bytes[slot] = random.Int64N(1000) << random.IntN(8) * int64(slot/4096)
	}
	return l
}

func carryOut(moves []*move) (moved int) {
	for _, m := range moves {
		m.from.slots = slices.DeleteFunc(slices.Clone(m.from.slots), func(slot int) bool {
			_, found := slices.BinarySearch(m.slots, slot)
			return found
		})
		m.to.slots = slices.Sorted(slices.Values(slices.Concat(m.to.slots, m.slots)))
		moved += len(m.slots)
	}
	return moved
}

func TestBalanceEvensOutAndThenRests(t *testing.T) {
	for seed := range uint64(60) {
		l, byMemory := randomLayout(rand.New(rand.NewPCG(seed, 0))), seed%2 == 1
		weights, share, needed := l.weights(byMemory), hashslot.Count/len(l.shards), 0
		for _, s := range l.shards {
			needed += max(0, len(s.slots)-share)
		}
		moved := carryOut(balance(l.shards, nil, &weights, byMemory))
		var counts, sizes []int64
		for _, s := range l.shards {
			_, bytes := l.size(s.slots)
			counts, sizes = append(counts, int64(len(s.slots))), append(sizes, bytes)
		}
		if byMemory && slices.Max(sizes) > slices.Min(sizes)*11/10 || !byMemory && (slices.Max(counts)-slices.Min(counts) > 1 || moved > needed) {
			t.Errorf("seed %d: moving %d slots gives %d slots of %d bytes", seed, moved, counts, sizes)
		}
		if again := carryOut(balance(l.shards, nil, &weights, byMemory)); again > 0 {
			t.Errorf("seed %d: a second run moves %d slots", seed, again)
		}
		drained, had := l.shards[0], len(l.shards[0].slots)
		if moved := carryOut(balance(l.shards[1:], drained, &weights, byMemory)); moved != had || len(drained.slots) > 0 {
			t.Errorf("seed %d: draining %d slots moves %d", seed, had, moved)
		}
	}
}

func TestGroupSpreadsNewShardsAndFinishesBegunOnes(t *testing.T) {
	node := func(id string) remote.Member { return remote.Member{ID: id} }
	l := &layout{shards: []*shard{
		{primary: node("a0"), slots: []int{1}}, {primary: node("a1")}, {primary: node("a2")}, {primary: node("b1")}, {primary: node("c1")},
		{primary: remote.Member{ID: "d1", Failed: true}}, {primary: node("b2"), replicas: []remote.Member{node("c2")}}, {primary: node("a3")},
	}}
	shards, pairings, spares := l.group(2, func(m remote.Member) string { return m.ID[:1] })
	var got []string
	for _, p := range pairings {
		got = append(got, p.replica.ID+">"+p.primary.ID)
	}
	if text := fmt.Sprint(len(shards), got, len(spares)); text != "3 [a1>b2 b1>a2 c1>a2] 1" {
		t.Error(text)
	}
}
