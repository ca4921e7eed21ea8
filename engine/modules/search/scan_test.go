package search_test

import (
	"flag"
	"strconv"
	"testing"
	"time"

	"github.com/shoal/shoal/engine/enginetest"
	"github.com/shoal/shoal/engine/modules/search/searchtest"
)

var (
	seeds = flag.Uint64("seeds", 6, "how many random indexes to compare with a scan")
	keys  = flag.Int("keys", 600, "the keys of each")
)

func TestQueriesAgreeWithAScan(t *testing.T) {
	for seed := range *seeds {
		t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) {
			n := enginetest.New(t)
			// Without background work, queries must catch up by themselves, and meet more dead documents.
			n.ManualSteps = seed%3 == 2
			wait := func(d time.Duration) { n.Call.SetNow(n.Call.Now() + d.Milliseconds()) }
			searchtest.New(t, searchtest.Server{Do: n.Do, Wait: wait}, seed, *keys).Run(4, 40)
		})
	}
}
