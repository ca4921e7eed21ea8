package consensus

import (
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/shoal/shoal/cluster/topology"
)

func TestTopologyIsWholeAtStartAcrossSnapshots(t *testing.T) {
	dir := t.TempDir()
	var latest atomic.Pointer[topology.Topology]
	start := func(store *Store) *Node {
		node, err := Start(Options{
			Store: store, Logger: zap.NewNop(), Changed: latest.Store,
			Timeout: func() time.Duration { return 500 * time.Millisecond },
		})
		if err != nil {
			t.Fatal(err)
		}
		return node
	}
	store := founded(t, dir)
	node := start(store)
	const slots = snapshotEvery + 20
	for slot := range slots {
		if err := node.Submit(t.Context(), topology.Command{AddSlots: &topology.AddSlots{Node: store.ID(), Slots: []topology.Range{{First: slot, Last: slot}}}}); err != nil {
			t.Fatal(err)
		}
	}
	node.Close()
	latest.Store(nil)

	store, err := Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	if len(store.entries) >= snapshotEvery {
		t.Errorf("the file still holds %d entries", len(store.entries))
	}
	defer start(store).Close()
	if spans := latest.Load().Spans(); len(spans) != 1 || spans[0].Len() != slots {
		t.Errorf("it came back with %v", spans)
	}
}

func TestChooseVoters(t *testing.T) {
	// Each word is a node: its zone, in capitals if it votes, then + if it is
	// fit, ? if it is briefly silent or - if it is dead.
	for nodes, want := range map[string][]uint64{
		"A+ a+":                {0},
		"A+ a+ a+ a+":          {0, 1, 2},
		"A+ a+ a+ b+ b+ c+ c+": {0, 1, 3, 4, 5},
		"A+ A+ A+ A+ A+ b+":    {0, 1, 2, 3, 5},
		"A+ A? A+ a+":          {0, 1, 2},
		"A+ A- A+ a? a+":       {0, 2, 4},
		"A+ A- A+":             {0, 1, 2},
		"A+ A- A- A+ A+":       {0, 3, 4},
	} {
		var candidates []candidate
		for i, word := range strings.Fields(nodes) {
			candidates = append(candidates, candidate{id: uint64(i), domain: strings.ToLower(word[:1]), voter: word[0] < 'a', fit: word[1] == '+', dead: word[1] == '-'})
		}
		if got := slices.Sorted(slices.Values(chooseVoters(candidates))); !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", nodes, got, want)
		}
	}
}
