package stream

import (
	"cmp"
	"math"

	"github.com/shoal/shoal/internal/arena"
	"github.com/shoal/shoal/internal/btree"
)

// unknown is a count of entries that deletions have made impossible to tell.
const unknown = -1

type group struct {
	// read counts the entries ever added up to last, the latest one delivered.
	last      entryID
	read      int64
	pending   idTree[pending, shortPending]
	consumers directory[consumerState]
	// byTime orders pending by delivery. Only XREADGROUP CLAIM needs it, so
	// it is kept from the first such request on.
	byTime btree.Tree[delivery]
	timed  bool
	// released counts the pending entries with no owner, and releases all that there have been.
	released uint32
	releases int64
}

type consumerState struct {
	seenAt, activeAt int64
	owned            idTree[entryID, shortID]
}

type consumer = named[consumerState]

// delivery says when an entry was last handed out. A released entry has a
// negative time instead, which sorts it first and in the order of release.
type delivery struct {
	id entryID
	at int64
}

// pending is a delivery that has not been acknowledged.
type pending struct {
	delivery delivery
	count    int64
	owner    arena.Ref // a consumer, or 0
}

func (p pending) id() entryID        { return p.delivery.id }
func (p pending) deliveredAt() int64 { return max(0, p.delivery.at) }

// shortPending is in halves, so that it takes 20 bytes and not 24. Its state is a
// bit for a released entry, the time or the number of the release, and the count.
type shortPending struct {
	id, state [2]uint32
	owner     arena.Ref
}

const (
	countBits = 19
	// fatalCount stands for the largest count, which XNACK FATAL gives.
	fatalCount  = 1<<countBits - 1
	releasedBit = 1 << 63
)

func halves(n uint64) [2]uint32 { return [2]uint32{uint32(n), uint32(n >> 32)} }
func whole(n [2]uint32) uint64  { return uint64(n[0]) | uint64(n[1])<<32 }

func (p pending) narrowed() (short shortPending, fits bool) {
	id, fits := p.id().narrowed()
	at, count := uint64(p.delivery.at), uint64(p.count)
	fits = fits && at&^releasedBit < releasedBit>>countBits && (count < fatalCount || count == math.MaxInt64)
	return shortPending{halves(uint64(id)), halves(at&releasedBit | at<<countBits | count&fatalCount), p.owner}, fits
}

func (s shortPending) key() shortID { return shortID(whole(s.id)) }

func (s shortPending) widened() pending {
	state := whole(s.state)
	p := pending{delivery{s.key().widened(), int64(state&releasedBit | state&^releasedBit>>countBits)}, int64(state & fatalCount), s.owner}
	if p.count == fatalCount {
		p.count = math.MaxInt64
	}
	return p
}

// nextCount is the count after one more delivery.
func (p pending) nextCount() int64 { return min(p.count, math.MaxInt64-1) + 1 }

// idleFor reports whether the entry has waited that long. A released one always has.
func (p pending) idleFor(millis, now int64) bool {
	return millis <= 0 || p.owner == 0 || now-p.deliveredAt() >= millis
}

func (p pending) ownerName(a *arena.Arena) []byte {
	if p.owner == 0 {
		return nil
	}
	return arena.At[consumer](a, p.owner).name(a)
}

func (d delivery) compare(other delivery) int {
	return cmp.Or(cmp.Compare(d.at, other.at), d.id.compare(other.id))
}

func deliveryAt(d delivery) btree.Probe[delivery] {
	return func(other *delivery) int { return other.compare(d) }
}

// group returns the group of that name, or nil.
func (s stream) group(name []byte) *group {
	if s.exists() {
		if g := s.groups.get(s.a, name); g != nil {
			return &g.body
		}
	}
	return nil
}

// meet returns a consumer, made if need be, and notes that it has been seen.
func (g *group) meet(a *arena.Arena, name []byte, now int64) (who *consumer, made bool) {
	if who, made = g.consumers.obtain(a, name); made {
		who.body.activeAt = -1
	}
	who.body.seenAt = now
	return who, made
}

// assign makes an entry pending, or changes how it is.
func (g *group) assign(a *arena.Arena, d delivery, count int64, owner arena.Ref) {
	if old, replaced := g.pending.put(a, pending{d, count, owner}); replaced {
		g.unlink(a, old)
	}
	if owner == 0 {
		g.released++
	} else {
		arena.At[consumer](a, owner).body.owned.put(a, d.id)
	}
	if g.timed {
		g.byTime.Insert(a, deliveryAt(d), d)
	}
}

// release makes an entry pending with no owner.
func (g *group) release(a *arena.Arena, id entryID, count int64) {
	g.releases++
	g.assign(a, delivery{id, math.MinInt64 + g.releases}, count, 0)
}

func (g *group) unlink(a *arena.Arena, p pending) {
	if p.owner == 0 {
		g.released--
	} else {
		arena.At[consumer](a, p.owner).body.owned.remove(a, p.id())
	}
	if g.timed {
		g.byTime.Remove(a, deliveryAt(p.delivery))
	}
}

// acknowledge reports whether the entry was pending.
func (g *group) acknowledge(a *arena.Arena, id entryID) bool {
	p, found := g.pending.remove(a, id)
	if found {
		g.unlink(a, p)
	}
	return found
}

func (g *group) keepTimes(a *arena.Arena) {
	if g.timed {
		return
	}
	g.timed = true
	for p := range g.pending.from(a, minID) {
		g.byTime.Insert(a, deliveryAt(p.delivery), p.delivery)
	}
}

func (g *group) blocks(a *arena.Arena, visit func(arena.Ref)) {
	g.pending.blocks(a, visit)
	g.byTime.Blocks(a, visit)
	g.consumers.allBlocks(a, visit, func(who *consumerState) { who.owned.blocks(a, visit) })
}

// hasGapsFrom reports whether an entry from that id on may have been deleted.
func (s stream) hasGapsFrom(id entryID) bool {
	return s.length > 0 && s.maxDeleted != minID && !s.maxDeleted.less(id)
}

// countUpTo returns how many entries have ever been added up to an id, or unknown.
func (s stream) countUpTo(id entryID) int64 {
	first := s.firstID()
	switch {
	case s.added == 0 || s.length == 0 && !s.last.less(id):
		return s.added
	case id != minID && id.less(s.maxDeleted):
		return unknown
	case id == s.last:
		return s.added
	case s.last.less(id) || s.hasGapsFrom(first) || first.less(id):
		return unknown
	case id == first:
		return s.added - s.length + 1
	}
	return s.added - s.length
}

// advance notes that a group has been given its next entry. first is the stream's.
func (s stream) advance(g *group, id, first entryID) {
	if g.read != unknown && !g.last.less(first) && !s.hasGapsFrom(g.last) {
		g.read++
	} else if s.added != 0 {
		g.read = s.countUpTo(id)
	}
	g.last = id
}

// lag returns how many entries the group has yet to be given, if that can be told.
func (s stream) lag(g *group) (lag int64, known bool) {
	switch first := s.firstID(); {
	case s.added == 0 || s.length == 0:
		return 0, true
	case g.last.less(first) && s.maxDeleted.less(first):
		return s.length, true
	case g.read != unknown && !s.hasGapsFrom(g.last):
		return s.added - g.read, true
	}
	read := s.countUpTo(g.last)
	return s.added - read, read != unknown
}
