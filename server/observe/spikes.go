package observe

import (
	"cmp"
	"slices"
	"sync"
	"time"
)

const maxSpikes = 160

// Spike is the longest delay of one kind within one second.
type Spike struct{ UnixSeconds, Millis int64 }

// Series is the recent spikes of one kind, oldest first. It is never empty.
type Series struct {
	Event       string
	Spikes      []Spike
	WorstMillis int64
}

// Spikes is the latency monitor. Its zero value is ready.
type Spikes struct {
	mu     sync.Mutex
	series []Series
}

// Add notes a delay.
func (s *Spikes) Add(event string, at time.Time, took time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	i, found := slices.BinarySearchFunc(s.series, event, func(series Series, event string) int { return cmp.Compare(series.Event, event) })
	if !found {
		s.series = slices.Insert(s.series, i, Series{Event: event})
	}
	series, spike := &s.series[i], Spike{at.Unix(), took.Milliseconds()}
	if last := len(series.Spikes) - 1; last >= 0 && series.Spikes[last].UnixSeconds == spike.UnixSeconds {
		series.Spikes[last].Millis = max(series.Spikes[last].Millis, spike.Millis)
	} else {
		series.Spikes = append(series.Spikes[max(0, len(series.Spikes)-maxSpikes+1):], spike)
	}
	series.WorstMillis = max(series.WorstMillis, spike.Millis)
}

// All returns each event's series, by name.
func (s *Spikes) All() []Series {
	s.mu.Lock()
	defer s.mu.Unlock()
	all := slices.Clone(s.series)
	for i := range all {
		all[i].Spikes = slices.Clone(all[i].Spikes)
	}
	return all
}

// Of returns an event's series, if it has one.
func (s *Spikes) Of(event string) (Series, bool) {
	for _, series := range s.All() {
		if series.Event == event {
			return series, true
		}
	}
	return Series{}, false
}

// Reset forgets some events, or with none all, and counts them.
func (s *Spikes) Reset(events []string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	before := len(s.series)
	s.series = slices.DeleteFunc(s.series, func(series Series) bool { return len(events) == 0 || slices.Contains(events, series.Event) })
	return before - len(s.series)
}
