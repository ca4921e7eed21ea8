package script

import (
	"fmt"
	"math/rand/v2"
	"testing"
)

func TestAMirrorHasWhatItsPrimaryHas(t *testing.T) {
	random, primary, replica := rand.New(rand.NewPCG(3, 4)), new(Engine), new(Engine)
	for term := range 4 {
		primary.NewTerm()
		for range 2000 {
			// The replica's own clients must not crowd the primary's scripts out.
			if _, err := replica.Load(fmt.Appendf(nil, "return -%d", random.IntN(2000)), false); err != nil {
				t.Fatal(err)
			}
			p, err := primary.Load(fmt.Appendf(nil, "return %d", random.IntN(900)), random.IntN(200) == 0)
			if err != nil {
				t.Fatal(err)
			}
			primary.LogScript(p, func(subcommand, arg string) {
				if err := replica.Mirror([][]byte{nil, []byte(subcommand), []byte(arg)}); err != nil {
					t.Fatal(err)
				}
			})
		}
		for _, script := range primary.cache.scripts {
			if !replica.Has([]byte(script.Name)) {
				t.Fatalf("term %d: the replica lacks %q", term, script.source)
			}
		}
		if own, inherited := primary.cache.evictable.Len(), replica.cache.inherited.Len(); own > maxEvaluated || inherited > maxEvaluated {
			t.Fatalf("term %d: the primary may evict %d scripts, and the replica has inherited %d", term, own, inherited)
		}
		primary, replica = replica, primary
	}
}
