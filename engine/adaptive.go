package engine

import (
	"math"
	"math/bits"
	"math/rand/v2"
	"sync/atomic"
)

// The Adaptive order measures which kinds of key get hits, and evicts the kinds
// that get fewest. docs/memory.md has the reasoning and the results.
//
// A stamp is a logarithmic count of uses (4 bits) above the tick of the last use
// (16 bits). Ticks follow insertions rather than time, so the policy works at
// any rate of requests. A key's cohort is its count and its rough age in ticks.
// Stores count each cohort's hits, and the samples that eviction draws anyway
// give its size.
const (
	tickBits = 16
	tickMask = 1<<tickBits - 1
	maxUses  = 15
	// ticksPerTurnover pass while as many keys are inserted as there are.
	ticksPerTurnover = 512
	// Ticks slow down while there are no hits, since going unused through a scan
	// says nothing about a key.
	scanSlowdown, mostCredit = 16, 48
	// oldestAge is where an age stops, well before it would wrap round.
	oldestAge = 1 << (tickBits - 1)
	ageSteps  = 2*(tickBits-1) + 1
)

type cohorts[T any] [maxUses + 1][ageSteps]T

// learner is what the stores share.
type learner struct {
	tick atomic.Uint32
	_    [64]byte
	keys atomic.Int64
	// began has the Unix second at which each tick did, for OBJECT IDLETIME.
	began     [1 << tickBits]atomic.Uint32
	evictedAt atomic.Int64

	// The rest is the Evictor's. hits and sampled fade as time goes on.
	hits, sampled cohorts[float32]
	// worth is the rate of hits that keeping a key may yet bring.
	worth                 cohorts[float32]
	freshSamples, lessons int
}

// tally is a store's share of the learning.
type tally struct {
	hits *cohorts[uint32]
	// keys is the store's part of learner.keys.
	keys, untilTick int64
	// credit is how many insertions the latest hits pay for.
	credit int
}

func newLearner(now int64) *learner {
	l := new(learner)
	for i := range l.began {
		l.began[i].Store(uint32(now))
	}
	l.learn()
	return l
}

// ageStep has two steps to each doubling.
func ageStep(age uint32) int {
	shift := bits.Len32(age|2) - 2
	return 2*shift + int(age>>(shift&31))
}

func usesOf(h header) int { return int(h >> tickBits & maxUses) }

func ageOf(h header, tick uint32) uint32 { return min((tick-uint32(h))&tickMask, oldestAge) }

func adaptiveStamp(uses int, tick uint32) header {
	return header(uses<<tickBits) | header(tick&tickMask)
}

func (l *learner) aged(h header) header {
	tick := l.tick.Load()
	return adaptiveStamp(usesOf(h), tick-ageOf(h, tick))
}

func (l *learner) idleSeconds(h header, now int64) int64 {
	return max(0, now-int64(l.began[l.aged(h)&tickMask].Load()))
}

func (l *learner) advance(now int64) {
	l.began[(l.tick.Load()+1)&tickMask].Store(uint32(now))
	l.tick.Add(1)
}

// keepTime ticks each second, so that idle times are exact, until keys are being
// evicted. Then ticks are too precious: a slow cache must tell days apart.
func (l *learner) keepTime(now int64) {
	const day, slowSeconds = 24 * 60 * 60, 60
	since := now - int64(l.began[l.tick.Load()&tickMask].Load())
	if since >= slowSeconds || since > 0 && now-l.evictedAt.Load() > day {
		l.advance(now)
	}
}

// oneIn is the odds against a use raising each count. The first few are exact.
// A new key has a count of 1, or 0 if it comes in a run with no hits.
var oneIn = [maxUses]uint32{1, 1, 1, 1, 1, 2, 2, 4, 4, 8, 16, 32, 64, 128, 256}

func (s *Store) noteHit(h header, random *rand.Rand) header {
	uses, tick := usesOf(h), s.policy.learner.tick.Load()
	s.tally.hits[uses][ageStep(ageOf(h, tick))]++
	s.tally.credit = min(s.tally.credit+2, mostCredit)
	if uses < maxUses && (oneIn[uses] == 1 || random.Uint32N(oneIn[uses]) == 0) {
		uses = max(uses, 1) + 1
	}
	return adaptiveStamp(uses, tick)
}

func (s *Store) noteInsertion(hash uint64, now int64) header {
	l, t := s.policy.learner, &s.tally
	uses := s.ghosts.take(s.arena, hash)
	if uses > 0 || t.credit > 0 {
		uses++
	}
	if t.untilTick--; t.credit > 0 {
		t.credit, t.untilTick = t.credit-1, t.untilTick-(scanSlowdown-1)
	}
	if t.untilTick <= 0 {
		t.untilTick = s.shareKeyCount() * scanSlowdown / ticksPerTurnover
		l.advance(now)
	}
	return adaptiveStamp(uses, l.tick.Load())
}

// shareKeyCount returns about how many keys all the stores have.
func (s *Store) shareKeyCount() int64 {
	var census Census
	for db := range s.dbs {
		s.Count(db, &census)
	}
	more := int64(census.Keys) - s.tally.keys
	s.tally.keys += more
	return s.policy.learner.keys.Add(more)
}

// urge ranks a key for eviction: by its cohort, and within that by age.
func (l *learner) urge(h header, isSample bool) uint64 {
	age := ageOf(h, l.tick.Load())
	uses, step := usesOf(h), ageStep(age)
	if isSample {
		l.sampled[uses][step]++
		l.freshSamples++
	}
	return uint64(^math.Float32bits(l.worth[uses][step]))<<tickBits | uint64(age)
}

// due reports whether there are enough new samples to learn from.
func (l *learner) due() bool { return l.freshSamples >= max(2048, int(l.keys.Load()/8)) }

func (l *learner) collect(s *Store) {
	// The hits from before the first eviction have no samples to go with them.
	for uses := 0; l.lessons > 1 && uses <= maxUses; uses++ {
		for step, hits := range &s.tally.hits[uses] {
			l.hits[uses][step] += float32(hits)
		}
	}
	clear(s.tally.hits[:])
}

// learn works out each cohort's worth: the best rate of hits that its keys would
// give if they were kept to any later age.
func (l *learner) learn() {
	const fade, trust = 0.95, 0.125
	allHits, allSampled := float32(1), float32(1)
	for uses := range l.hits {
		for step := range ageSteps {
			allHits, allSampled = allHits+l.hits[uses][step], allSampled+l.sampled[uses][step]
		}
	}
	meanUses := float32(1)
	for uses := range l.hits {
		if uses > 1 {
			meanUses += float32(oneIn[uses-1])
		}
		var hits, sampled [ageSteps]float32
		for step := range ageSteps {
			// A few made-up hits rank the cohorts that have no real ones by uses over age.
			guess := allHits / allSampled * meanUses / float32(16+int(1)<<(step/2))
			sampled[step] = l.sampled[uses][step] + 1
			hits[step] = l.hits[uses][step] + trust*guess*sampled[step]
			l.hits[uses][step] *= fade
			l.sampled[uses][step] *= fade
		}
		for step := range ageSteps {
			var best, sumHits, sumSampled float32
			for until := step; until < ageSteps; until++ {
				sumHits, sumSampled = sumHits+hits[until], sumSampled+sampled[until]
				best = max(best, sumHits/sumSampled)
			}
			l.worth[uses][step] = best
		}
	}
	l.freshSamples, l.lessons = 0, l.lessons+1
}
