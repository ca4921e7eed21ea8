package observe

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"
)

func TestHistogramAgreesWithASortedList(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var h Histogram
	var all []time.Duration
	for range 20000 {
		d := time.Duration(math.Exp2(random.Float64() * 40))
		h.Add(d)
		all = append(all, d)
	}
	slices.Sort(all)
	for _, percent := range []float64{0, 1, 25, 50, 99, 99.9, 100} {
		want := all[max(0, int(math.Ceil(percent/100*float64(len(all))))-1)]
		if got := h.Percentile(percent); got <= want || got > want+want/16+64 {
			t.Errorf("p%v is %v, want just over %v", percent, got, want)
		}
	}
	for d := time.Duration(1024); d < time.Hour; d *= 2 {
		if want, _ := slices.BinarySearch(all, d); h.Under(d) != int64(want) {
			t.Errorf("%d are under %v, want %d", h.Under(d), d, want)
		}
	}
	if h.Add(math.MaxInt64); h.Total() != int64(len(all))+1 {
		t.Errorf("the total is %d", h.Total())
	}
}

func TestHeavyFindsTheHotNamesAmongManyColdOnes(t *testing.T) {
	zipf := rand.NewZipf(rand.New(rand.NewPCG(3, 4)), 1.1, 1, 1e7)
	var h Heavy
	model, total := map[string]int64{}, int64(0)
	for i := range int64(200000) {
		name, weight := strconv.FormatUint(zipf.Uint64(), 10), 1+i%7
		h.Add([]byte(name), weight)
		model[name], total = model[name]+weight, total+weight
	}
	for rank, got := range h.Top(8) {
		if want := model[got.Name]; got.Name != strconv.Itoa(rank) || got.Weight > want || got.Weight < want-2*total/heavyNames {
			t.Errorf("rank %d is %v, whose true weight is %d", rank, got, want)
		}
	}
	if len(h.names) > heavyNames {
		t.Errorf("it holds %d names", len(h.names))
	}
}

func TestErrorCodesAreBounded(t *testing.T) {
	var e Errors
	for i := range 1000 {
		e.Add("nospace")
		e.Add(fmt.Sprintf("E%d text", i))
	}
	if counts := e.ByCode(); len(counts) != maxErrorCodes || counts["ERR"] != 1000 {
		t.Errorf("%d codes, ERR %d times", len(counts), counts["ERR"])
	}
}

func TestSpikesKeepTheWorstOfEachRecentSecond(t *testing.T) {
	var s Spikes
	for second := range int64(200) {
		s.Add("command", time.Unix(second, 0), time.Duration(300-second)*time.Millisecond)
		s.Add("command", time.Unix(second, 1), time.Millisecond)
	}
	series, _ := s.Of("command")
	if len(series.Spikes) != maxSpikes || series.Spikes[0] != (Spike{40, 260}) || series.WorstMillis != 300 {
		t.Errorf("got %+v", series)
	}
}
