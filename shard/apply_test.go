package shard

import (
	"maps"
	"strconv"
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
