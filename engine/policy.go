package engine

import "strings"

// Policy says which keys go when memory is short, and so what the stamp in a
// record's header means. The zero value evicts nothing.
type Policy struct {
	Order Order
	// Volatile spares the keys that have no deadline.
	Volatile bool
	// Samples is how many keys are looked at for each that goes.
	Samples int
	// LogFactor and DecayMinutes shape the counter of LeastFrequent.
	LogFactor, DecayMinutes int

	// learner is shared by the stores of an Adaptive policy.
	learner *learner
}

// Order ranks keys for eviction.
type Order uint8

// Up to LeastRecent, a stamp is the time of last use.
const (
	NoEviction Order = iota
	Random
	NearestDeadline
	LeastRecent
	LeastModified
	LeastFrequent
	Adaptive
)

// NamedPolicy returns the policy for a valid value of maxmemory-policy.
func NamedPolicy(name string) Policy {
	scope, order, _ := strings.Cut(name, "-")
	return Policy{Volatile: scope == "volatile", Order: map[string]Order{
		"random": Random, "ttl": NearestDeadline, "lru": LeastRecent, "lrm": LeastModified, "lfu": LeastFrequent, "adaptive": Adaptive,
	}[order]}
}

// SetPolicy gives all of a node's stores a policy. Stamps are not converted:
// each takes on its new meaning when its key is next used.
func SetPolicy(stores []*Store, p Policy, unixMillis int64) {
	if p.Order == Adaptive {
		if p.learner = stores[0].policy.learner; p.learner == nil {
			p.learner = newLearner(unixMillis / 1000)
		}
	}
	for _, s := range stores {
		if p.learner != s.policy.learner {
			s.ghosts.free(s.arena)
			s.tally = tally{}
			if p.learner != nil {
				s.tally.hits = new(cohorts[uint32])
			}
		}
		s.policy, s.roughSeconds = p, unixMillis/1000
	}
}

// Order returns that of the policy in force.
func (c *Call) Order() Order { return c.Stores[0].policy.Order }

func (k *Key) setStamp(stamp header) {
	if h := k.record.header; h&stampMask != stamp {
		k.record.setHeader(k.Arena, h&^stampMask|stamp)
	}
}

// noteUse stamps an existing key under an order past LeastRecent.
func (k *Key) noteUse() {
	switch p := &k.store.policy; p.Order {
	case LeastFrequent:
		now := k.call.roughSeconds
		k.setStamp(p.frequencyStamp(p.raise(p.frequency(k.record.header, now), k.call.Random), now))
	case Adaptive:
		k.setStamp(k.store.noteHit(k.record.header, k.call.Random))
	}
}

// writtenStamp returns the stamp for a record that is being written, under an
// order past LeastRecent.
func (k *Key) writtenStamp() header {
	switch p := &k.store.policy; {
	case p.Order == LeastModified:
		return k.call.stamp
	case k.Exists():
		return k.record.header & stampMask
	case p.Order == LeastFrequent:
		return p.frequencyStamp(newKeyFrequency, k.call.roughSeconds)
	}
	return k.store.noteInsertion(k.hash, k.call.roughSeconds)
}

// agedStamp returns a stamp of the same meaning that is far from wrapping round.
func (p *Policy) agedStamp(h header, now int64) header {
	switch p.Order {
	case LeastFrequent:
		return p.frequencyStamp(p.frequency(h, now), now)
	case Adaptive:
		return p.learner.aged(h)
	}
	if idle := h.idleSeconds(now); idle >= coarseAfter {
		return stampAt(now, idle)
	}
	return h & stampMask
}
