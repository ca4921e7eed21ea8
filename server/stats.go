package server

import (
	"sync"
	"sync/atomic"
	"time"
)

// stats holds the node's own counters, and what is sampled over time.
type stats struct {
	acceptedClients, rejectedClients    atomic.Int64
	queryLimitCloses, outputLimitCloses atomic.Int64
	peakMemory, evictedClients          atomic.Int64

	mu sync.Mutex
	// zero is what the clients' counters stood at when they were last reset.
	zero counters
	// samples are the last two, a sampleEvery apart.
	samples [2]sample
}

type sample struct {
	counters
	at time.Time
}

const sampleEvery = time.Second

// clientCensus sums up the clients at one moment.
type clientCensus struct {
	counters
	connected, blocked, tracking, watching, subscribed int
	bufferBytes                                        int64
}

func (s *Server) countClients() clientCensus {
	s.clientsMu.Lock()
	defer s.clientsMu.Unlock()
	census := clientCensus{counters: s.departed, connected: len(s.clients)}
	for _, c := range s.clients {
		c.mu.Lock()
		census.add(&c.shown.counters, 1)
		census.blocked += bit(c.shown.blocked)
		census.tracking += bit(c.shown.tracking != nil)
		census.subscribed += bit(c.subscriber.Active())
		census.watching += bit(c.shown.watching > 0)
		census.bufferBytes += c.heldBytes()
		c.mu.Unlock()
	}
	return census
}

func bit(set bool) int {
	if set {
		return 1
	}
	return 0
}

func (s *Server) resetStats() {
	s.keyspace.ResetStats()
	s.calls.Reset()
	s.keepSlotCosts(func(int) bool { return false })
	s.errors.Reset()
	s.denials.ResetCounts()
	st := &s.stats
	for _, counter := range []*atomic.Int64{&st.acceptedClients, &st.rejectedClients, &st.queryLimitCloses, &st.outputLimitCloses, &st.peakMemory, &st.evictedClients} {
		counter.Store(0)
	}
	now := s.countClients().counters
	st.mu.Lock()
	defer st.mu.Unlock()
	st.zero, st.samples = now, [2]sample{}
}

// notePeak returns the most memory that has been seen in use.
func (st *stats) notePeak(used int64) int64 {
	for {
		if peak := st.peakMemory.Load(); peak >= used || st.peakMemory.CompareAndSwap(peak, used) {
			return max(peak, used)
		}
	}
}

// tick does the server's periodic work. It takes no lane, so a long command
// does not stop it.
func (s *Server) tick() {
	const every = 200 * time.Millisecond
	ticker := time.NewTicker(every)
	defer ticker.Stop()
	var heap collector
	for n := -every; ; {
		select {
		case <-s.ctx.Done():
			return
		case <-s.clientMemory.over:
			s.evictClients()
			continue
		case <-ticker.C:
			n += every
		}
		now := time.Now()
		s.upSeconds.Store(int64(now.Sub(s.began) / time.Second))
		s.stats.notePeak(s.keyspace.RoughBytes())
		s.followMessages()
		heap.pace()
		if h := s.hotKeys.Load(); h != nil && h.duration > 0 && now.Sub(h.began.Time) >= h.duration {
			s.stopHotKeys(h)
		}
		if n%sampleEvery == 0 {
			heap.release(s.keyspace.RoughBytes() + s.clientMemory.total.Load())
			s.dropStalled(now)
			s.migrations.closeIdle(now.Add(-keepLinksFor))
			latest := sample{s.countClients().counters, now}
			s.stats.mu.Lock()
			s.stats.samples = [2]sample{s.stats.samples[1], latest}
			s.stats.mu.Unlock()
		}
	}
}

// sinceReset takes the last reset off a census, and returns the rates per second.
func (st *stats) sinceReset(census *clientCensus) (commands, kilobytesIn, kilobytesOut float64) {
	st.mu.Lock()
	defer st.mu.Unlock()
	census.add(&st.zero, -1)
	before, after := st.samples[0], st.samples[1]
	if before.at.IsZero() {
		return 0, 0, 0
	}
	after.add(&before.counters, -1)
	seconds := after.at.Sub(before.at).Seconds()
	return float64(after.commands) / seconds, float64(after.bytesIn) / 1024 / seconds, float64(after.bytesOut) / 1024 / seconds
}
