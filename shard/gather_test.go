package shard

import (
	"slices"
	"testing"

	"github.com/shoal/shoal/engine"
	"github.com/shoal/shoal/internal/hashslot"
	"github.com/shoal/shoal/internal/resp"
)

func TestSpans(t *testing.T) {
	var slots hashslot.Set
	for _, slot := range []int{0, 63, 64, 65, hashslot.Count - 1} {
		slots.Add(slot)
	}
	if got := spansOf(slots); !slices.Equal(got, []Span{{0, 1}, {63, 66}, {hashslot.Count - 1, hashslot.Count}}) {
		t.Errorf("got %v", got)
	}
}

// threeRounds returns a run of a query that enters each of eight lanes three times.
func threeRounds(t testing.TB) func() {
	k, err := New(Options{Lanes: 8})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(k.Close)
	s := k.NewSession(new(resp.Writer))
	command := &engine.Command{Flags: engine.ReadOnly, Gather: &engine.Gather{Lead: func(c *engine.Call, shards engine.Shards) (err error) {
		lanes, _ := shards.Local()
		for i := 0; i < 3*len(c.Stores) && err == nil; i++ {
			err = lanes.Enter(i & (len(c.Stores) - 1))
		}
		return err
	}}}
	return func() {
		if s.AdmitGather(command) != nil || s.Lead(command, nil, nil, nil) != nil {
			t.Fatal("the query was refused")
		}
	}
}

func TestLocalQueryAllocatesNothing(t *testing.T) {
	if count := testing.AllocsPerRun(100, threeRounds(t)); count != 0 {
		t.Errorf("it allocates %v times", count)
	}
}

func BenchmarkLocalQuery(b *testing.B) {
	for run := threeRounds(b); b.Loop(); {
		run()
	}
}
