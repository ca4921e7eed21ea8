package engine

import (
	"math/rand/v2"
	"slices"

	"github.com/shoal/shoal/internal/arena"
	"github.com/shoal/shoal/internal/notify"
	"github.com/shoal/shoal/internal/table"
)

// Evictor keeps the pool of keys that are next to go.
//
// It fills the pool in rounds. A round draws Samples times as many keys as the
// pool takes, evenly from every lane, database and slot, and keeps those with
// the highest urge. It draws whole buckets, so that one cache miss finds several
// keys and the misses on their records overlap.
//
// A round is Begin, Count for each store, Plan, Draw for each store, and Choose.
// The caller holds the lane of the store that it passes, and no other.
type Evictor struct {
	// pool[next:] are in the order of their lanes.
	pool []Candidate
	next int

	policy Policy
	census Census
	// One draw of so many buckets is made for each stride of keys.
	stride, buckets, wanted int
	// credit is the number of keys until the next draw.
	credit   int
	learning bool

	draws   []draw
	sampled []table.Place
	urges   []uint64
	name    []byte
}

// Candidate is the place of a key that was fit to go.
type Candidate struct {
	// urge has random low bits, which settle ties.
	urge     uint64
	place    table.Place
	db, slot uint16
}

// Slot returns the candidate's hash slot.
func (c *Candidate) Slot() int { return int(c.slot) }

type draw struct {
	table    *slotTable
	hash     uint64
	db, slot int
	// end is where its keys end in Evictor.sampled.
	end int
}

const (
	tieBits     = 16
	maxPoolKeys = 1024
)

// Next takes a candidate from the pool, or returns nil if it is empty.
func (e *Evictor) Next(stores []*Store) *Candidate {
	const ahead = 3
	if e.next == len(e.pool) {
		return nil
	}
	if e.next++; e.next+ahead < len(e.pool) {
		c := &e.pool[e.next+ahead]
		c.place.Prefetch(stores[c.Slot()&(len(stores)-1)].arena)
	}
	return &e.pool[e.next-1]
}

// Begin empties the pool.
func (e *Evictor) Begin() { e.pool, e.next, e.census = e.pool[:0], 0, Census{} }

// Count notes how many keys a store has.
func (e *Evictor) Count(s *Store) {
	e.policy = s.policy
	for db := range s.dbs {
		s.Count(db, &e.census)
	}
}

// Plan sizes the round, and reports whether the policy has any key to evict.
func (e *Evictor) Plan(random *rand.Rand) bool {
	const poolShare, leastSamples, mostDraws, mostBuckets = 32, 32, 4096, 64
	eligible, samples := e.census.Keys, e.policy.Samples
	if e.policy.Volatile {
		eligible = e.census.Volatile
	}
	switch {
	case eligible == 0 || e.policy.Order == NoEviction:
		return false
	case e.policy.Order == Random:
		samples = 1
	case e.policy.Order == Adaptive:
		samples *= 2 // Keys that are never read again then take a tenth of the room.
	}
	e.wanted, e.buckets = min(max(eligible/poolShare, 1), maxPoolKeys), min(e.census.Keys/eligible, mostBuckets)
	drawKeys := e.buckets * table.UsualBucketKeys
	e.stride = max(drawKeys, drawKeys*eligible/max(e.wanted*samples, leastSamples), e.census.Keys/mostDraws)
	e.credit, e.learning = random.IntN(e.stride), e.policy.Order == Adaptive && e.policy.learner.due()
	return true
}

// Draw samples a store, which is that of the given lane.
func (e *Evictor) Draw(c *Call, lane int) {
	s := c.Stores[lane]
	if s.policy != e.policy {
		return
	}
	if e.learning {
		e.policy.learner.collect(s)
	}
	e.draws, e.sampled = e.draws[:0], e.sampled[:0]
	for db := range s.dbs {
		e.chooseBuckets(s, lane, db, c.Random)
	}
	for i := range e.draws {
		d := &e.draws[i]
		e.sampled = d.table.Sample(s.arena, d.hash, e.buckets, e.policy.Volatile, e.sampled)
		d.end = len(e.sampled)
	}
	start, tie := 0, c.Random.Uint64()
	for _, d := range e.draws {
		for _, key := range e.sampled[start:d.end] {
			if urge, ok := s.urge(key.Ref, c.roughSeconds, true); ok {
				tie += 0x9e3779b97f4a7c15
				e.pool = append(e.pool, Candidate{urge<<tieBits | tie>>(64-tieBits), key, uint16(d.db), uint16(d.slot)})
			}
		}
		start = d.end
	}
}

// chooseBuckets gives each table draws in proportion to its size. One draw takes
// the whole of a small table, which so counts as having that many keys.
func (e *Evictor) chooseBuckets(s *Store, lane, index int, random *rand.Rand) {
	db, volatile := s.dbs[index], e.policy.Volatile
	if db == nil || db.keys == 0 || volatile && db.volatile == 0 {
		return
	}
	tables, credit, least := arena.Slice[slotTable](s.arena, db.slots, s.slotCount()), e.credit, e.buckets*table.UsualBucketKeys
	for i := range tables {
		t := &tables[i]
		if t.Len() == 0 || volatile && t.due == 0 || s.hides(i) {
			continue
		}
		for credit -= max(t.Len(), least); credit < 0; credit += e.stride {
			d := draw{table: t, hash: random.Uint64(), db: index, slot: i<<s.laneShift | lane}
			new(table.Probe).Start(s.arena, &t.Table, d.hash)
			e.draws = append(e.draws, d)
		}
	}
	e.credit = credit
}

// Choose ends a round. It finds the least urge to keep from a part of the sample.
func (e *Evictor) Choose(unixSeconds int64) {
	const sortedKeys = 128
	if l := e.policy.learner; l != nil {
		if l.evictedAt.Store(unixSeconds); e.learning {
			l.learn()
		}
	}
	if len(e.pool) <= e.wanted {
		return
	}
	e.urges = e.urges[:0]
	for i := 0; i < len(e.pool); i += 1 + len(e.pool)/sortedKeys {
		e.urges = append(e.urges, e.pool[i].urge)
	}
	slices.Sort(e.urges)
	least := e.urges[len(e.urges)-max(1, len(e.urges)*e.wanted/len(e.pool))]
	// Each is copied, kept or not, since a branch here could not be predicted.
	kept := 0
	for _, c := range e.pool {
		if e.pool[kept] = c; c.urge >= least {
			kept++
		}
	}
	e.pool = e.pool[:kept]
}

// urge returns 48 bits that are higher for a key that should go sooner, and
// whether the policy lets it go.
func (s *Store) urge(ref arena.Ref, now int64, isSample bool) (urge uint64, eligible bool) {
	const most = 1<<(64-tieBits) - 1
	p, h := &s.policy, *arena.At[header](s.arena, ref)
	switch p.Order {
	case NearestDeadline:
		r := readRecord(s.arena, ref)
		urge = most - uint64(min(max(r.deadline(s.arena), 0), most))
	case LeastRecent, LeastModified:
		urge = uint64(h.idleSeconds(now))
	case LeastFrequent:
		urge = most - uint64(p.frequency(h, now))
	case Adaptive:
		urge = p.learner.urge(h, isSample)
	}
	return urge, p.Order != NoEviction && (!p.Volatile || h.hasDeadline())
}

// Evict deletes the key at a candidate's place, unless it has become less fit to
// go. It gathers the effect, and returns the hash of the key's name.
func (e *Evictor) Evict(c *Call, candidate *Candidate) (hash uint64, evicted bool) {
	s := c.Stores[candidate.Slot()&(len(c.Stores)-1)]
	db := s.dbs[candidate.db]
	if db == nil || s.policy != e.policy {
		return 0, false
	}
	t := s.tableOf(db.slots, candidate.Slot())
	cell := t.At(s.arena, &candidate.place)
	if !cell.Found() {
		return 0, false
	}
	if urge, ok := s.urge(cell.Ref(), c.roughSeconds, false); !ok || urge < candidate.urge>>tieBits {
		return 0, false
	}
	r := readRecord(s.arena, cell.Ref())
	if cap(e.name) > largeValueBytes {
		e.name = nil
	}
	e.name = append(e.name[:0], r.name(s.arena)...)
	k := Key{
		Value: r.value(s.arena), record: r, deadline: r.deadline(s.arena), call: c, store: s, db: db, table: t,
		name: e.name, hash: table.Hash(e.name), slot: candidate.Slot(), dbIndex: int(candidate.db), cell: cell, reshapes: s.reshapes,
	}
	// No client made the change, so even one that tracks with NOLOOP hears of it.
	k.drop(nil, notify.Evicted, "evicted")
	if s.Stats.Evicted++; s.policy.Order == Adaptive {
		s.ghosts.add(s.arena, k.hash, max(1, usesOf(r.header)), int(s.tally.keys))
	}
	return k.hash, true
}
