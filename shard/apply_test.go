package shard

import (
	"maps"
	"strconv"
	"strings"
	"testing"

	"github.com/shoal/shoal/engine"
)

func TestSketchesReplayWhateverTheSparseLimit(t *testing.T) {
	for _, sparseBytes := range [][2]int{{30, 3000}, {3000, 30}} {
		var nodes [2]*Keyspace
		for i := range nodes {
			limits := engine.DefaultLimits()
			limits.SparseBytes, nodes[i] = sparseBytes[i], newKeyspace(t, Options{Databases: 1})
			nodes[i].SetLimits(limits)
		}
		journal := &memoryJournal{}
		nodes[0].SetRole(Role{Journal: journal})
		u := newUser(nodes[0])
		for i := range 20 {
			u.do("PFADD", "added", strconv.Itoa(i))
			u.do("EXPIRE", "added", "1000", "NX")
			u.do("PFADD", "one"+strconv.Itoa(i), strconv.Itoa(i))
			u.do("PFMERGE", "merged", "one"+strconv.Itoa(i))
		}
		if _, err := nodes[1].NewApplier(0).Apply(journal.log, 0); err != nil || !maps.Equal(contents(nodes[0]), contents(nodes[1])) {
			t.Errorf("with limits of %v the copy differs: %v", sparseBytes, err)
		}
	}
}

func TestFollowerCompactsAsItApplies(t *testing.T) {
	const limit = 16 << 20
	primary, follower, journal := newCache(t, "allkeys-random", limit), newCache(t, "allkeys-random", limit).keyspace, &memoryJournal{}
	primary.keyspace.SetRole(Role{Journal: journal})
	follower.SetRole(Role{Follower: true})
	applier, applied := follower.NewApplier(0), 0
	for _, size := range []int{200, 900, 400, 3000} {
		for i := range limit / size {
			name := strconv.Itoa(i*4096 + size)
			primary.do("SET", name, name+strings.Repeat("v", size))
		}
		primary.keyspace.SetPaused(true)
		for end := int(journal.End()); applied < end; {
			used, err := applier.Apply(journal.log[applied:min(end, applied+64<<10)], int64(applied))
			if held := follower.compaction.held.Load(); err != nil || held > limit*115/100+8<<20 {
				t.Fatalf("%d bytes are held with values of %d: %v", held, size, err)
			}
			applied += used
		}
		primary.keyspace.SetPaused(false)
	}
	primary.keyspace.SetPaused(true)
	if _, err := applier.Apply(journal.log[applied:journal.End()], int64(applied)); err != nil || !maps.Equal(contents(primary.keyspace), contents(follower)) {
		t.Errorf("the copy differs: %v", err)
	}
}
