package drill

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/shoal/shoal/internal/drill/traffic"
)

func TestOutagesAreChargedToTheirEpisodes(t *testing.T) {
	const s = seconds(time.Second)
	at := func(times ...time.Duration) []time.Duration {
		for i := range times {
			times[i] *= time.Second
		}
		return times
	}
	r := result{Episodes: []episode{{Name: "crash", Shard: 1, Start: 10 * s, End: 20 * s}, {Name: "crash", Shard: 2, Start: 21 * s, End: 40 * s}}}
	// The first pause precedes every fault, one spans two episodes, and the last never ends.
	r.measure(traffic.Record{Ended: 40 * time.Second, Acks: [][]time.Duration{
		at(0, 8, 9, 14, 17, 19, 26, 30, 34, 38),
		at(9, 11, 13, 15, 17, 19, 21, 25),
	}})
	all := report{Runs: []result{r}}
	all.sumUp()
	if want := []outage{{Fault: "crash", Count: 2, Median: 10 * s, Longest: 15 * s, Elsewhere: 7 * s}}; !slices.Equal(all.Outages, want) {
		t.Errorf("got %+v from %+v", all.Outages, r.Episodes)
	}
}

func TestPlansStayWithinWhatIsSurvived(t *testing.T) {
	overlaps := 0
	for seed := range uint64(2000) {
		limit, peer := 1+int(seed%3), seed%2 == 0
		p := drawPlan(rand.New(rand.NewPCG(seed, 0)), limit, peer)
		named, places := make([]int, len(p.blows)), map[member]bool{}
		for _, m := range p.moves {
			named[m.blow]++
		}
		for i, b := range p.blows {
			place := member{shard: b.shard, primary: b.primary}
			if named[i] != 2 || places[place] || peer && b.fault.shoalOnly || b.fault.name == wipe.name && p.moves[0].blow != i || i >= limit {
				t.Fatalf("seed %d: %+v", seed, p)
			}
			places[place] = true
		}
		if p.moves[0].blow != p.moves[1].blow {
			overlaps++
		}
	}
	if overlaps == 0 {
		t.Error("no faults overlap")
	}
}
